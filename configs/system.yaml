# A whole system for a language model in bf16: an array for linear layers and the RoPE operator, under a sequencer.
name: system
kernel:
  loops: {t: 8, o: 576, d: 576}
  body: Y[t, o] += X[t, d] * W[o, d]
  types: {X: bf16, W: bf16, Y: f32}
  output: {type: bf16}              # so that one unit's output is the next one's input
spacetime:
  space: {t: 8, o: 8}
rope:
  dtype: bf16
  head_dim: 64
  lanes: 4
  shape: {seq: 8, heads: 9}
  theta: 100000
sequencer: {ttl_pins: 8}
bus: {width: 256}
