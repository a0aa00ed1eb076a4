name: system
kernel:
  loops: {t: 8, o: 576, d: 576}
  body: Y[t, o] += X[t, d] * W[o, d]
  types: {X: bf16, W: bf16, Y: f32}
  shapes: {}
  strides: {}
  accumulate: false
  output: {relu: false, type: bf16}
spacetime:
  space: {t: 8, o: 8}
  simd: {}
  latency: {t: 1, o: 8}
  tile: {t: 8, o: 64, d: 16}
  order: [t, o, d]
  pack: false
rope:
  dtype: bf16
  head_dim: 64
  lanes: 4
  style: neox
  rotary_offset: 0
  rounding: bang
  shape: {batch: 1, seq: 8, heads: 9}
  theta: 100000.0
  inverse: false
  cores: 1
sequencer:
  instructions: 4096
  registers: 256
  data: 1024
  ttl_pins: 8
  multiplier: true
  divider: true
  signed: true
interface: axi
bus:
  width: 256
  address_bits: 32
  id_bits: 4
  max_burst: 256
