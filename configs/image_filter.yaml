# A 3x3 filter on a grey image of any height and up to 1,920 pixels wide, one pixel in each cycle. The border is zero.
name: image_filter
kernel:
  loops: {r: 4, c: 1920, p: 3, q: 3}
  body: Y[r, c] += X[r + p - 1, c + q - 1] * W[p, q]
  types: {X: uint8, W: int8, Y: int20}
  shapes: {X: [4, 1920]}
  output: {shift: 4, type: uint8}   # the weights count sixteenths
spacetime:
  space: {p: 3}
  simd: {q: 3}
  once: [X, W]
