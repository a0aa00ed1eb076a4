name: gemm_axi
kernel:
  loops: {i: 512, j: 512, k: 512}
  body: C[i, j] += A[i, k] * B[k, j]
  types: {A: int8, B: int8, C: int32}
  shapes: {}
  strides: {}
  accumulate: false
spacetime:
  space: {i: 16, j: 16}
  simd: {}
  latency: {i: 2, j: 4}
  tile: {i: 32, j: 64, k: 32}
  order: [i, j, k]
  pack: false
interface: axi
bus:
  width: 128
  address_bits: 32
  id_bits: 4
  max_burst: 256
