# Every choice is written out, so emitting from this file gives the same Verilog.
name: gemm
kernel:
  loops: {i: 3, j: 3, k: 2}
  body: C[i, j] += A[i, k] * B[k, j]
  types: {A: int8, B: int8, C: int32}
  shapes: {}
  strides: {}
  accumulate: false
spacetime:
  space: {i: 2, j: 2}
  simd: {}
  latency: {i: 1, j: 1}
  tile: {i: 2, j: 2, k: 1}
  order: [i, j, k]
  pack: false
interface: stream
