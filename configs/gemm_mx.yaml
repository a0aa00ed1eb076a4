# OCP's microscaling formats: mxfp8 activations by mxfp4 weights, summed in f32 and rounded to bf16.
name: gemm_mx
kernel:
  loops: {i: 16, j: 16, k: 128}
  body: C[i, j] += A[i, k] * B[j, k]
  types: {A: mxfp8, B: mxfp4, C: f32}
  output: {type: bf16}
spacetime:
  space: {i: 2, j: 2}
  simd: {k: 8}
