# A linear layer of a quantised language model, on weights as a GGUF file holds them. Each job chooses W's type.
name: gemm_gguf
kernel:
  loops: {t: 4, o: 32, d: 256}
  body: Y[t, o] += X[t, d] * W[o, d]
  types: {X: q8_0, W: [q4_0, q8_0], Y: f32}
spacetime:
  space: {o: 1}
  simd: {d: 32}                     # a whole block a cycle
interface: axi
bus: {width: 128}
