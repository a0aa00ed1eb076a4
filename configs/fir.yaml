# A 16-tap FIR filter: each PE takes its tap and a sample on every cycle, and sums pass from one to the next.
# x holds n + 15 samples, so the first output already has a full window.
name: fir
kernel:
  loops: {n: 256, t: 16}
  body: y[n] += h[t] * x[n - t + 15]
  types: {h: int16, x: int16, y: int32}
spacetime:
  space: {t: 16}
