# A FIR filter in Q15, the fixed point with 15 bits of fraction. 40 bits hold any sum of up to 511 taps.
name: fir_q15
kernel:
  loops: {n: 256, t: 16}
  body: y[n] += x[n - t + 15] * h[t]
  types: {x: int16, h: int16, y: int40}
  output: {shift: 15, type: int16}
spacetime:
  space: {t: 16}
