name: system_blocks
kernel:
  loops: {t: 16, o: 576, i: 576}
  body: Y[t, o] += X[t, i] * W[o, i]
  types: {X: q8_0, W: [q4_0, q8_0], Y: f32}
spacetime:
  space: {o: 4}
  simd: {i: 16}
  latency: {t: 16, o: 14}
  tile: {t: 16, o: 56, i: 128}
  order: [o, t, i]
  pack: false
rope:
  dtype: f32
  head_dim: 64
  lanes: 1
  shape: {seq: 2, heads: 3}
vector:
  lanes: 4
  shape: [2, 64]
  types: {x: f32, y: f32}
  body: [y = x]
  formats: [f32, q8_0]
sequencer:
  instructions: 8192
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
