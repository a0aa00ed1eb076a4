name: pair
kernel:
  loops: {i: 3, k: 4}
  body: y[i] += A[i, k] * x[k]
  types: {A: int8, x: int8, y: int32}
  shapes: {}
  strides: {}
  accumulate: false
spacetime:
  space: {i: 2}
  simd: {}
  latency: {i: 1}
  tile: {i: 2, k: 4}
  order: [i, k]
  pack: false
rope:
  dtype: f16
  head_dim: 4
  lanes: 1
  style: neox
  rotary_offset: 0
  rounding: bang
  shape: {batch: 1, seq: 2, heads: 1}
  theta: 10000.0
  inverse: false
  cores: 1
interface: axi
bus:
  width: 32
  address_bits: 32
  id_bits: 4
  max_burst: 256
