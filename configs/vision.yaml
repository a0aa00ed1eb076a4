# The system that `ropewalk compile` builds quantised convolutional networks for: 288 multipliers in two arrays.
name: vision
units:
  dense:                            # X is a view of the image in which each output (r, c) has its own window
    kernel:
      loops: {o: 64, r: 8, c: 8, i: 64, p: 3, q: 1}
      body: Y[r, c, o] += X[r, c, p, q, i] * W[o, p, q, i]
      types: {X: int8, W: int8, Y: int32, bias: f32}
      zero_points: {X: "zx[0]", W: "zw[o]"}
      output: {bias: "bias[o]", scale: "scale[o]", zero_point: "zy[0]", type: int8}
    spacetime:
      space: {o: 32, i: 8}          # the 21 bytes in a row of a 7x7 stem's window fill three steps of 8
      tile: {o: 64, r: 7, c: 7, i: 128}
      tile_shapes:                  # each job takes the one that suits it; all fill the same memories
        - {r: 4, c: 14, i: 96}
        - {r: 1, c: 64, i: 96}
        - {r: 2, c: 16, p: 7, i: 24}
        - {o: 32, r: 8, c: 16, p: 3, i: 16}
      latency: {}
      order: [r, c, o, p, q, i]
  depthwise:                        # a lane for each channel; neighbouring windows share the tile's pixels
    kernel:
      loops: {r: 8, c: 8, o: 32, p: 3, q: 3}
      body: Y[r, c, o] += X[s*r + p, s*c + q, o] * W[p, q, o]
      types: {X: int8, W: int8, Y: int32, bias: f32}
      strides: {s: [1, 2]}
      zero_points: {X: "zx[0]", W: "zw[o]"}
      output: {bias: "bias[o]", scale: "scale[o]", zero_point: "zy[0]", type: int8}
    spacetime:
      space: {o: 32}
      tile: {r: 7, c: 7, o: 32, p: 3, q: 3}
      latency: {c: 7}
      order: [o, r, c, p, q]
  vector:
    vector:
      lanes: 8
      shape: [2, 576]
      types: {a: int8, b: int8, y: int8}
      body:
        - y = (a * 0.75 + b) * 0.5
      formats: [int8, f32]
sequencer: {instructions: 16384, registers: 64, data: 16, ttl_pins: 1, divider: false}
bus: {width: 128}
