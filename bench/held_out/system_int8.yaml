name: system_int8
units:
  dense:
    kernel:
      loops: {o: 64, r: 112, c: 112, i: 21, p: 7, q: 1}
      body: Y[r, c, o] += X[r, c, p, q, i] * W[o, p, q, i]
      types: {X: int8, W: int8, Y: int32, bias: f32}
      zero_points: {X: 'zx[0]', W: 'zw[o]'}
      output: {bias: 'bias[o]', scale: 'scale[o]', type: int8, zero_point: 'zy[0]'}
    spacetime:
      space: {c: 2, i: 21}
      simd: {p: 3}
      latency: {o: 128, r: 7, c: 2}
      tile: {o: 128, r: 7, c: 4, i: 21, p: 3, q: 1}
      order: [o, r, c, i, p, q]
      pack: false
  vector:
    vector:
      lanes: 2
      shape: [2, 64]
      types: {x: f32, y: f32}
      body: [y = x]
      formats: [f32, int8]
sequencer:
  instructions: 16384
  registers: 64
  data: 16
  ttl_pins: 1
  divider: false
interface: axi
bus:
  width: 128
  address_bits: 32
  id_bits: 4
  max_burst: 256
