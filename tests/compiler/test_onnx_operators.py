"""Small networks of odd sizes on the golden models, against onnxruntime with its optimisations off."""

import numpy as np
import pytest
from networks import Network, quantised, reference
from onnx import TensorProto
from onnxruntime.quantization import QuantType

import ropewalk

IMAGE = [1, 5, 11, 9]


def weights(*shape):
    rng = np.random.default_rng(shape)
    return rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)


def conv(add, x, *shape, **attributes):
    return add("Conv", x, weights(*shape), weights(shape[0]) / 4, **attributes)


def compare(add, folder, *, tolerance=0.03, quantise=None, design=None, opset=17, outputs=(), inputs=None):
    rng, path = np.random.default_rng(1), add.save(folder / "model.onnx", *outputs, opset=opset)
    shapes = {x.name: [n.dim_value for n in x.type.tensor_type.shape.dim] for x in add.inputs}
    samples = [{name: rng.normal(0.3, 1, x).astype(np.float32) for name, x in shapes.items()} for _ in range(4)]
    path = path if quantise is None else quantised(path, samples, **quantise)
    model, inputs = ropewalk.compile_model(path, folder / "compiled", design=design), inputs or samples[0]
    found, expected = ropewalk.Runtime(model, on="model").run(inputs), reference(path, inputs)
    assert {x: (y.shape, y.dtype) for x, y in found.items()} == {x: (y.shape, y.dtype) for x, y in expected.items()}
    for name, values in expected.items():
        assert np.linalg.norm(found[name] - values * 1.0) <= tolerance * np.linalg.norm(values)
    return model


def residual(add):
    x = add("Relu", conv(add, "x", 7, 5, 3, 3, pads=[1] * 4))
    y = add("Relu", add("Add", x, conv(add, x, 7, 7, 3, 3, pads=[1] * 4)))
    y = add("Flatten", add("GlobalAveragePool", add("MaxPool", y, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)))
    add("Softmax", add("Gemm", y, weights(13, 7), weights(13), transB=1))


def inception(add):
    x = conv(add, "x", 6, 5, 1, 1)
    pooled = [add(name, x, kernel_shape=[3, 3], pads=[1] * 4) for name in ("MaxPool", "AveragePool")]
    both = add("Concat", conv(add, x, 3, 6, 5, 5, pads=[2] * 4), x, *pooled, x, axis=1)
    conv(add, both, 4, 27, 3, 3, pads=[1] * 4)


def excitation(add):
    x = add("Clip", conv(add, "x", 10, 1, 3, 3, group=5), 0.0, 1.5)
    add("Mul", x, add("Sigmoid", conv(add, add("ReduceMean", x, axes=[2, 3]), 10, 10, 1, 1)))


def shuffle(add):
    x = add("Reshape", conv(add, "x", 6, 5, 1, 1), [1, 2, 3, 11, 9])
    x = add("Reshape", add("Transpose", x, perm=[0, 2, 1, 3, 4]), [1, -1, 11, 9])
    add("Gemm", add("Flatten", conv(add, x, 3, 6, 3, 3, strides=[3, 3])), weights(27, 5), alpha=0.5)


def attention(add):
    x = add("Transpose", add("Reshape", conv(add, "x", 6, 5, 3, 3, strides=[2, 2]), [1, 2, 3, 20]), perm=[0, 1, 3, 2])
    scores = add("Softmax", add("MatMul", x, add("Transpose", x, perm=[0, 1, 3, 2])))
    add("Add", add("MatMul", add("MatMul", scores, x), weights(3, 7)), weights(7))


def channels_last(add):
    x = add("Pad", add("Transpose", "x", perm=[0, 3, 1, 2]), [0, 0, 0, 0, 0, 0, 1, 1])
    add("Transpose", conv(add, x, 4, 9, 3, 3, strides=[2, 2]), perm=[0, 2, 3, 1])


QUANTISERS = {
    "int8": {},
    "by channel": {"per_channel": True},
    "uint8": {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8, "per_channel": True},
    "symmetric": {"extra_options": {"ActivationSymmetric": True}},
    "a pair for each reader": {"extra_options": {"DedicatedQDQPair": True, "AddQDQPairToWeight": True}},
}


@pytest.fixture(scope="module")
def vision():
    return ropewalk.load_design("vision")


@pytest.mark.parametrize("quantiser", QUANTISERS)
@pytest.mark.parametrize("build", [residual, inception, excitation, shuffle, attention, channels_last])
def test_quantised_networks(build, quantiser, vision, tmp_path):
    build(add := Network(x=IMAGE))
    compare(add, tmp_path, quantise=QUANTISERS[quantiser], design=vision)


@pytest.mark.parametrize(
    ("image", "shape", "attributes", "unit"),
    [
        ([1, 3, 17, 15], (9, 3, 7, 7), {"strides": [2, 2], "pads": [3] * 4}, "dense"),
        (IMAGE, (33, 5, 3, 2), {"strides": [3, 1], "pads": [0, 1, 2, 0]}, "dense"),
        ([2, 5, 11, 9], (4, 5, 3, 3), {"dilations": [2, 3], "pads": [2, 1, 0, 3]}, "dense"),
        ([1, 6, 7, 8], (9, 2, 3, 3), {"group": 3, "auto_pad": "SAME_LOWER", "strides": [2, 2]}, "dense"),
        ([1, 35, 9, 10], (35, 1, 3, 3), {"group": 35, "auto_pad": "SAME_UPPER", "strides": [2, 2]}, "depthwise"),
        ([3, 9, 8, 7], (9, 1, 5, 4), {"group": 9, "pads": [2, 1, 2, 2]}, "depthwise"),
        ([1, 7, 11, 9], (7, 1, 3, 3), {"group": 7, "dilations": [2, 2], "strides": [3, 1]}, None),
        ([1, 1, 5, 5], (1, 1, 5, 5), {}, None),
        ([2, 3, 19], (5, 3, 4), {"strides": [2], "pads": [1, 2]}, "dense"),
        ([1, 3, 4, 5, 6], (5, 3, 2, 3, 2), {"pads": [1] * 6}, "dense"),
    ],
)
def test_convolutions(image, shape, attributes, unit, vision, tmp_path):
    add = Network(x=image)
    name = conv(add, "x", *shape, **attributes)
    model = compare(add, tmp_path, quantise={"per_channel": True}, design=vision, tolerance=0.002)
    assert unit is None or {x.unit for x in model.steps if x.name == name} == {unit}


@pytest.mark.parametrize("quantise", [None, {"extra_options": {"ForceQuantizeNoInputCheck": True}}])
@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("MaxPool", {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1}),
        ("MaxPool", {"kernel_shape": [5, 2], "dilations": [2, 3], "pads": [2, 0, 1, 1]}),
        ("MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}),
        ("AveragePool", {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "count_include_pad": 1}),
        ("AveragePool", {"kernel_shape": [3, 4], "strides": [3, 3], "pads": [1, 1, 0, 0], "ceil_mode": 1}),
        ("AveragePool", {"kernel_shape": [4, 3], "strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ("GlobalAveragePool", {}),
        ("GlobalMaxPool", {}),
    ],
)
def test_pools(operator, attributes, quantise, vision, tmp_path):
    add = Network(x=[2, *IMAGE[1:]])
    add(operator, add("Add", "x", -1.0), **attributes)
    compare(add, tmp_path, quantise=quantise, design=vision, tolerance=0.01 if quantise else 1e-6)


FLOAT_CASES = {
    **{x: lambda add, x=x: add(x, "x") for x in ("Erf", "Tanh", "Sigmoid", "Relu", "HardSwish", "Abs", "Neg", "Exp")},
    "leaky": lambda add: add("HardSigmoid", add("LeakyRelu", "x", alpha=0.3)),
    "numbers": lambda add: add("Div", 2.0, add("Sub", 9.0, add("Div", add("Mul", -3.0, add("Add", "x", 1.0)), 7.0))),
    "times zero": lambda add: add("Add", add("Mul", "x", 0.0), 2.0),
    "powers": lambda add: add("Log", add("Pow", add("Add", add("Pow", "x", 2.0), 1.0), -0.5)),
    "where": lambda add: add("Where", add("Not", add("Less", "x", weights(7))), "x", weights(5, 1)),
    "boolean": lambda add: add("Cast", add("Greater", "x", 0.0), to=TensorProto.BOOL),
    "several": lambda add: add("Sum", add("Max", "x", weights(7), 0.1), "x", add("Min", "x", 0.0)),
    "clip below": lambda add: add("Clip", "x", "", 0.5),
    "softmax across": lambda add: add("Softmax", "x", axis=1),
    "layer norm": lambda add: add("LayerNormalization", "x", weights(5, 7), weights(5, 7), axis=2),
    "batch norm": lambda add: add("BatchNormalization", "x", *[weights(3) ** 2 + 0.5] * 4),
    "sum of all": lambda add: add("Exp", add("Mul", add("ReduceSum", "x", keepdims=0), 0.01)),
    "largest": lambda add: add("ReduceMax", add("Mul", "x", -2.0), axes=[1, -1], keepdims=0),
    "slices": lambda add: add("Slice", "x", [1, -6], [99, -1], [2, 3], [2, 3]),
    "split": lambda add: add("Sub", add("Split", "x", [1, 2], axis=1, name="s", outputs=2), "s.1"),
    "gather": lambda add: add("Expand", add("Gather", "x", -1, axis=2), [4, 1, 1, 1]),
    "five axes": lambda add: add("Add", add("Unsqueeze", "x", [2]), weights(4, 1, 1)),
    "concat": lambda add: add("Concat", "x", weights(2, 3, 1, 7), add("Mul", "x", 2.0), axis=-2),
    "pad": lambda add: add("Pad", "x", [0, 1, 0, 2, 1, 0, 0, 1], 1.5),
    "unchanged": lambda add: add("Dropout", add("Identity", "x")),
    "constant": lambda add: add("Cast", add("Shape", "x"), to=TensorProto.FLOAT),
}


@pytest.fixture(scope="module")
def chat():
    return ropewalk.load_design("chat")


@pytest.mark.parametrize("case", FLOAT_CASES)
def test_float_operators(case, chat, tmp_path):
    FLOAT_CASES[case](add := Network(x=[2, 3, 5, 7]))
    compare(add, tmp_path, design=chat, tolerance=1e-4)


def test_softmax_of_old_operator_sets_takes_all_later_axes(chat, tmp_path):
    (add := Network(x=[2, 3, 5]))("Softmax", "x")
    compare(add, tmp_path, design=chat, tolerance=1e-5, opset=11)


@pytest.mark.parametrize(
    ("a", "b"),
    [([5, 33], [33, 7]), ([2, 1, 3, 40], [4, 40, 5]), ([37], [2, 37, 3]), ([3, 37], [37]), ([3, 1], [1, 2])],
)
@pytest.mark.parametrize("constant", "ab-")
def test_float_products(a, b, constant, chat, tmp_path):
    shapes = {"a": a, "b": b}
    add = Network(**{name: shape for name, shape in shapes.items() if name != constant})
    add("MatMul", *(weights(*shape) if name == constant else name for name, shape in shapes.items()))
    compare(add, tmp_path, design=chat)


@pytest.mark.parametrize("design", ["chat", "vision"])
def test_a_quantised_perceptron_runs_on_either_config(design, request, tmp_path):
    add = Network(x=[3, 37])
    add("Gemm", add("Relu", add("Gemm", "x", weights(21, 37), weights(21), transB=1)), weights(21, 5), weights(5))
    compare(add, tmp_path, quantise={"per_channel": True}, design=request.getfixturevalue(design))


@pytest.mark.parametrize("form", ["half last", "half first", "half in the middle"])
def test_a_decomposed_gelu_is_one_function(form, chat, tmp_path):
    add = Network(x=[3, 7])
    gate = add("Add", add("Erf", add("Div", "x", 2**0.5)), 1.0)
    first, second, third = {"half last": ("x", gate, 0.5), "half first": ("x", 0.5, gate)}.get(form, (0.5, gate, "x"))
    add("Mul", add("Mul", first, second), third)
    (made,) = compare(add, tmp_path, design=chat, tolerance=1e-4).manifest.made
    assert made.text.count("gelu") == 1 and "where" not in made.text


def by_hand(add, x, scale, zero):
    return add("DequantizeLinear", add("QuantizeLinear", x, scale, zero), scale, zero)


def results(add, folder, values):
    model = ropewalk.compile_model(add.save(folder / "model.onnx"), folder / "compiled")
    (y,) = ropewalk.Runtime(model, on="model").run({"x": np.float32([[values]])}).values()
    return y.ravel().tolist()


def test_padding_is_the_zero_point_and_not_zero(tmp_path):
    add, taps = Network(x=[1, 1, 1]), np.int8([[[1, 1, 1]]])
    x = by_hand(add, "x", 1.0, np.uint8(128))
    by_hand(add, add("Conv", x, add("DequantizeLinear", taps, 1.0), pads=[1, 1]), 1.0, np.int8(0))
    assert results(add, tmp_path, [2]) == [2]


@pytest.mark.parametrize(("operator", "expected"), [("MaxPool", [-3, -3, -6]), ("AveragePool", [-4.5, -6, -7.5])])
def test_a_pool_of_negative_values_ignores_its_padding(operator, expected, tmp_path):
    add = Network(x=[1, 1, 3])
    by_hand(add, add(operator, by_hand(add, "x", 0.5, np.int8(3)), kernel_shape=[3], pads=[1, 1]), 0.5, np.int8(0))
    assert results(add, tmp_path, [-3, -6, -9]) == expected
