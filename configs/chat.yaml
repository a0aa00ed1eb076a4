# The system that `ropewalk compile` builds language models for. It fits an ECP5-85F beside a memory controller.
name: chat
kernel:
  loops: {t: 16, o: 64, d: 576}
  body: Y[t, o] += X[t, d] * W[o, d]
  types: {X: q8_0, W: [q8_0, q4_0], Y: f32}
spacetime:
  space: {t: 2}
  simd: {d: 32}
  tile: {t: 16, o: 8, d: 1536}      # whole rows, so that the weights are one stream and X is read once
  order: [t, o, d]
rope:
  dtype: f32
  head_dim: 128
  lanes: 1
  shape: {seq: 2, heads: 3}
vector:
  lanes: 1
  shape: [2, 576]
  shapes: {w: [576]}
  types: {x: f32, w: f32, y: q8_0}
  body:
    - y = x * rsqrt(mean(x * x) + 1e-5) * w
  formats: [f32, int8, q8_0, q4_0]
sequencer: {instructions: 8192, registers: 64, data: 16, ttl_pins: 1, divider: false}
bus: {width: 128}
