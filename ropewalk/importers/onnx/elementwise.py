"""Operators on each element, and on each row."""

import math
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.dtypes import INT8
from ropewalk.importers.onnx.builder import Builder
from ropewalk.importers.onnx.movement import as_rows
from ropewalk.importers.onnx.nodes import Node, Quantisation, Value, first

_ROOT2 = math.sqrt(2)
# The operands are a, b and c. Any other name is an attribute.
FORMULAS = {
    "Abs": "abs({a})",
    "And": "{a} * {b}",
    "Equal": "{a} == {b}",
    "Exp": "exp({a})",
    "Greater": "{a} > {b}",
    "GreaterOrEqual": "{a} >= {b}",
    "HardSigmoid": "clip({a} * {alpha} + {beta}, 0, 1)",
    "HardSwish": "clip({a} / 6 + 0.5, 0, 1) * {a}",
    "IsNaN": "{a} != {a}",
    "LeakyRelu": "where({a} < 0, {a} * {alpha}, {a})",
    "Less": "{a} < {b}",
    "LessOrEqual": "{a} <= {b}",
    "Log": "log({a})",
    "Neg": "-{a}",
    "Not": "{a} == 0",
    "Or": "maximum({a}, {b})",
    "PRelu": "where({a} < 0, {a} * {b}, {a})",
    "Reciprocal": "recip({a})",
    "Sigmoid": "sigmoid({a})",
    "Sqrt": "sqrt({a})",
    "Tanh": "tanh({a})",
    "Where": "where({a}, {b}, {c})",
}
_ATTRIBUTES = {"HardSigmoid": {"alpha": 0.2, "beta": 0.5}, "LeakyRelu": {"alpha": 0.01}}
FOLDS = {"Max": "maximum({a}, {b})", "Min": "minimum({a}, {b})", "Sum": "{a} + {b}"}
SYMBOLS = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}
_POWERS = {1: "{a}", 2: "{a} * {a}", 3: "{a} * {a} * {a}", 0.5: "sqrt({a})", -0.5: "rsqrt({a})", -1: "recip({a})"}


def formula(builder: Builder, node: Node) -> Value:
    operands: dict[str, Any] = dict(zip("abc", node.inputs, strict=False))
    operands |= {name: np.array(node.attribute(name, x)) for name, x in _ATTRIBUTES.get(node.operator, {}).items()}
    return builder.compute(node.name, FORMULAS[node.operator], **operands)


def fold(builder: Builder, node: Node) -> Value:
    return reduce(lambda a, b: builder.compute(node.name, FOLDS[node.operator], a=a, b=b), node.inputs)


def arithmetic(builder: Builder, node: Node) -> Value:
    (a, b), symbol = node.inputs, SYMBOLS[node.operator]
    if symbol == "/" and node.dtype.kind in "iu":
        raise InputError("it divides integers")
    found = _with_number(symbol, a, b) if a.shape == node.shape else None
    found = found or (_with_number(symbol, b, a, swapped=True) if b.shape == node.shape else None)
    if found or not (isinstance(a, Value) and isinstance(b, Value)):
        return found or builder.compute(node.name, f"{{a}} {symbol} {{b}}", a=a, b=b)
    if symbol == "*" and (found := _gelu(builder, node, a, b) or _gelu(builder, node, b, a)):
        return found
    if symbol == "+" and a.is_quantised and b.is_quantised and node.target:
        # Every offset goes into b's, so that the sum and its quantisation are two instructions.
        zero, ratio = node.target.zero * node.target.scale / a.scale, b.scale / a.scale
        scaled = Value(b.view, ratio, b.zero + (a.zero - zero) / ratio)
        return Value(builder.compute(node.name, "{b} + {a}", a=Value(a.view), b=scaled).view, a.scale, zero)
    return builder.compute(node.name, f"{{a}} {symbol} {{b}}", a=a, b=b)


def _with_number(symbol: str, x: object, number: object, *, swapped: bool = False) -> Value | None:
    """The same view with another scale and zero, if f32 holds those well."""
    if not (isinstance(x, Value) and isinstance(number, np.ndarray) and number.size == 1) or (
        swapped and symbol == "/"
    ):
        return None
    scale, zero, n = x.scale, x.zero, float(number.item())
    if symbol in "*/":
        scale = scale * n if symbol == "*" else scale / (n or math.nan)
    else:
        zero -= (n if symbol == "+" else -n) / scale
        scale *= -1 if swapped and symbol == "-" else 1
    return replace(x, scale=scale, zero=zero) if 1e-12 < abs(scale) < 1e12 and abs(zero) < 1e12 else None


def erf(builder: Builder, node: Node) -> Value:
    """From the unit's GELU, which is x (1 + erf(x / sqrt 2)) / 2."""
    near, far = f"t * {2 / math.sqrt(math.pi)}", f"gelu(t * {_ROOT2}) * {_ROOT2} / t - 1"
    text = f"t = clip({{x}}, -5, 5); where(abs(t) < 0.01, {near}, {far})"
    return replace(builder.compute(node.name, text, x=node.inputs[0]), erf_of=node.inputs[0])


def _gelu(builder: Builder, node: Node, x: Value, gate: Value) -> Value | None:
    """Exporters write x (1 + erf(x / sqrt 2)) / 2 with its factors in any order."""
    if not (inner := gate.erf_of) or gate.zero != -1 or (inner.view, inner.zero) != (x.view, x.zero):
        return None
    result = builder.compute(node.name, "gelu({x})", x=replace(inner, scale=round(inner.scale * _ROOT2, 12)))
    return replace(result, scale=_ROOT2 * gate.scale * x.scale / inner.scale)


def gelu(builder: Builder, node: Node) -> Value:
    function = "gelu_tanh" if node.attribute("approximate") == "tanh" else "gelu"
    return builder.compute(node.name, function + "({x})", x=node.inputs[0])


def power(builder: Builder, node: Node) -> Value:
    a, exponent = node.inputs
    if isinstance(exponent, Value) or exponent.size != 1 or exponent.item() not in _POWERS:
        raise InputError(f"its exponent must be one of {', '.join(map(str, _POWERS))}")
    return builder.compute(node.name, _POWERS[exponent.item()], a=a)


def clip(builder: Builder, node: Node) -> Value:
    """ReLU too. Saturation has done it already if the int8's range lies within the limits."""
    x, low = node.inputs[0], 0 if node.operator == "Relu" else np.ravel(node.setting(1, "min", -math.inf))[0]
    high = np.ravel(node.setting(2, "max", math.inf))[0]
    if x.is_quantised and low / x.scale + x.zero < -127.999 and high / x.scale + x.zero > 126.999:
        return x
    text = "maximum({x}, {low})" if low > -math.inf else "{x}"
    text = f"minimum({text}, {{high}})" if high < math.inf else text
    return builder.compute(node.name, text, x=x, low=np.array(low), high=np.array(high))


def cast(builder: Builder, node: Node) -> Value:
    """Every type is worked on as f32."""
    if node.dtype.kind in "iu" and node.dtypes[0].kind not in "iub":
        raise InputError("it turns floats into integers")
    is_test = node.dtype.kind == "b" and node.dtypes[0].kind != "b"
    return builder.compute(node.name, "{x} != 0", x=node.inputs[0]) if is_test else node.inputs[0]


def quantise(builder: Builder, node: Node) -> Value:
    x, scale, zero = first(node.inputs, 3)
    view = builder.quantised(node.name, x, Quantisation.of(scale, zero, node.dtype))
    return Value(view, 1, -128 * (node.dtype == np.uint8))


def dequantise(builder: Builder, node: Node) -> Value:
    x, scale, zero = first(node.inputs, 3)
    found, offset = Quantisation.of(scale, zero, node.dtypes[0]), -128 * (node.dtypes[0] == np.uint8)
    return Value(
        x.view if x.view.type == INT8 and x.scale == 1 else builder.quantised(node.name, x, Quantisation(1, offset)),
        *found,
    )


def batch_norm(builder: Builder, node: Node) -> Value:
    x, *learnt = node.inputs
    if any(isinstance(each, Value) for each in learnt) or node.attribute("training_mode"):
        raise InputError("its statistics must be constant; export the model in evaluation mode")
    gain, bias, mean, variance = (each.reshape(-1, *[1] * (len(x.shape) - 2)) for each in learnt)
    gain = gain / np.sqrt(variance + node.attribute("epsilon", 1e-5))
    return builder.compute(node.name, "{x} * {gain} + {bias}", x=x, gain=gain, bias=bias - mean * gain)


def softmax(builder: Builder, node: Node) -> Value:
    x, text = node.inputs[0], "e = exp({x} - max({x})); e / sum(e)"
    axis = node.attribute("axis", -1 if node.opset >= 13 else 1) % len(x.shape)
    if node.opset >= 13:
        return builder.compute(node.name, text, along=axis, x=x)
    return as_rows(builder, node.name, x, axis, lambda rows: builder.compute(node.name, text, along=axis, x=rows))


def layer_norm(builder: Builder, node: Node) -> Value:
    x, gain, bias = first(node.inputs, 3)
    axis = node.attribute("axis", -1) % len(x.shape)
    text = f"c = {{x}} - mean({{x}}); c * rsqrt(mean(c * c) + {node.attribute('epsilon', 1e-5)})"
    x = as_rows(builder, node.name, x, axis, lambda rows: builder.compute(node.name, text, along=axis, x=rows))
    learnt = {"gain": gain} if bias is None else {"gain": gain, "bias": bias}
    return builder.compute(node.name, "{x} * " + " + ".join(f"{{{name}}}" for name in learnt), x=x, **learnt)
