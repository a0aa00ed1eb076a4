# RMSNorm, as a language model has it before each product, with its result quantised for the array.
name: rmsnorm
vector:
  lanes: 2
  shape: [8, 576]
  shapes: {w: [576]}
  types: {x: bf16, w: bf16, y: q8_0}
  body:
    - y = x * rsqrt(mean(x * x) + 1e-5) * w
  formats: [bf16, f32, q8_0]
interface: axi
