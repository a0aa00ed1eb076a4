# A 16-tap filter in Q15 that keeps every fourth output, so four multipliers keep up with a sample in each cycle.
name: decimator
kernel:
  loops: {n: 64, t: 16}
  body: y[n] += x[4*n - t + 3] * h[t]
  types: {x: int16, h: int16, y: int40}
  shapes: {x: [256]}
  output: {shift: 15, type: int16}
spacetime:
  space: {t: 1}
  simd: {t: 4}
  once: [x, h]
