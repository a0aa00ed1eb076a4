"""Two tiny ONNX networks, with odd sizes."""

import numpy as np
from networks import Network
from onnx import TensorProto, helper

IMAGE = {"x": np.random.default_rng(0).standard_normal((1, 3, 11, 9), np.float32)}


def weights(*shape):
    return np.random.default_rng(shape).normal(0, np.prod(shape[1:]) ** -0.5, shape)


def convolutional():
    add = Network(x=["batch", 3, 11, 9])
    x = add("Relu", add("Conv", "x", weights(7, 3, 3, 3), weights(7), name="stem", pads=[1, 0, 1, 2], strides=[2, 1]))
    x = add("Add", x, add("Conv", x, weights(7, 1, 3, 3), name="channels", pads=[1] * 4, group=7))
    x = add("Flatten", add("MaxPool", x, kernel_shape=[3, 3], strides=[3, 3]))
    add("Softmax", add("Gemm", x, weights(5, 42), transB=1), name="y")
    return add


def encoder():
    """One layer as torch exports it, with the arithmetic on shapes."""
    add = Network()
    add.inputs = [helper.make_tensor_value_info(x, TensorProto.INT64, ["batch", "tokens"]) for x in ("ids", "mask")]
    places = add("Slice", weights(20, 34), [0], add("Slice", add("Shape", "ids"), [1], [2]))
    x = add("Add", add("Gather", weights(50, 34), "ids"), places)
    centred = add("Sub", x, add("ReduceMean", x, axes=[-1]))
    x = add("Div", centred, add("Sqrt", add("Add", add("ReduceMean", add("Pow", centred, 2.0), axes=[-1]), 1e-12)))
    split = add("Concat", add("Shape", "ids"), [2, 17], axis=0)
    q, k, v = (
        add("Transpose", add("Reshape", add("MatMul", x, np.roll(weights(34, 34), n, 1)), split), perm=order)
        for n, order in enumerate(([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]))
    )
    hidden = add("Mul", add("Sub", 1.0, add("Cast", add("Unsqueeze", "mask", [1, 2]), to=TensorProto.FLOAT)), -3.4e38)
    shares = add("Softmax", add("Add", add("Div", add("MatMul", q, k), 17**0.5), hidden))
    add("Reshape", add("Transpose", add("MatMul", shares, v), perm=[0, 2, 1, 3]), [0, 0, -1], name="y")
    return add
