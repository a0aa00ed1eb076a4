# A 16-tap FIR filter in Q15 that takes one sample and gives one in each cycle. Samples before the first are zero.
name: fir_stream
kernel:
  loops: {n: 256, t: 16}
  body: y[n] += x[n - t] * h[t]
  types: {x: int16, h: int16, y: int40}
  shapes: {x: [256]}
  output: {shift: 15, type: int16}
spacetime:
  space: {t: 1}
  simd: {t: 16}
  once: [x, h]                      # x goes into a delay line, and h into registers
