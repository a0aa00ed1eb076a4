name: conv_axi
kernel:
  loops: {o: 8, r: 7, c: 7, i: 8, p: 3, q: 3}
  body: Y[r, c, o] += X[s*r + p - 1, s*c + q - 1, i] * W[o, p, q, i]
  types: {X: int8, W: int8, Y: int32, b: int32, scale: f32}
  shapes: {X: [7, 7, 8]}
  strides: {s: [1, 2]}
  accumulate: false
  output: {bias: 'b[o]', scale: 'scale[o]', relu: true, type: int8}
spacetime:
  space: {o: 4, i: 4}
  simd: {}
  latency: {o: 1, r: 1, c: 7}
  tile: {o: 8, r: 2, c: 7, i: 8, p: 1, q: 3}
  order: [o, r, c, i, p, q]
  pack: false
interface: axi
bus:
  width: 64
  address_bits: 32
  id_bits: 4
  max_burst: 256
