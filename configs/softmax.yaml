# Softmax over rows of bf16, on a vector unit. The body is a job: this build runs any other on these formats too.
name: softmax
vector:
  lanes: 4
  shape: [16, 128]
  types: {x: bf16, y: bf16}
  body:
    - e = exp(x - max(x))
    - y = e / sum(e)
  formats: [bf16, f32, q8_0]
interface: axi
