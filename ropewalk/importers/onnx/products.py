"""Convolutions and matrix products."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.dtypes import INT8, Array
from ropewalk.graph.operations import Contraction
from ropewalk.graph.tensors import Tensor, View
from ropewalk.importers.onnx.builder import Builder, channels_last, laid_out, table
from ropewalk.importers.onnx.nodes import Node, Operand, Value, Weights, first
from ropewalk.importers.onnx.windows import bordered, windows

NOT_QUANTISED = (
    "a convolution runs in 8-bit integers, and this one's input, weights or output is not quantised; quantise the "
    "network with onnxruntime.quantization.quantize_static(model, result, calibration_reader, per_channel=True), "
    "in its default QDQ format"
)


class _Factor(NamedTuple):
    """A letter for each of its axes. `scale` and `zero` have its rank, and broadcast to it."""

    view: View
    letters: str
    scale: Array
    zero: Array

    @classmethod
    def of_value(cls, x: Value, letters: str) -> "_Factor":
        return cls(x.view, letters, *(np.full([1] * len(letters), number) for number in (x.scale, x.zero)))

    @classmethod
    def of_weights(cls, name: str, weights: Weights, letters: str) -> "_Factor":
        return cls(table(f"{name}.weights", weights.values, INT8), letters, weights.scale, weights.zero)


def convolution(builder: Builder, node: Node) -> Value:
    """A window is a view of the bordered input whose rows overlap, so nothing is copied."""
    x, _, bias = first(node.inputs, 3)
    if not (isinstance(x, Value) and x.is_quantised and 1 in node.weights and node.target) or isinstance(bias, Value):
        raise InputError(NOT_QUANTISED)
    (filters, channels, *taps), groups = node.weights[1].values.shape, node.attribute("group", 1)
    if channels * groups != x.shape[1] or filters % groups or len(taps) > 3:
        raise InputError(
            f"weights of shape {[filters, channels, *taps]} in {groups} groups do not suit {list(x.shape)}"
        )
    spans, rank = windows(node, taps), len(x.shape)
    places, within, counts = "rcz"[: len(taps)], "pqu"[: len(taps)], [w.outputs for w in spans]
    moves = [(0, 1), *((n, w.stride) for n, w in enumerate(spans, 2)), (1, channels)]
    moves += [*((n, w.dilation) for n, w in enumerate(spans, 2)), (1, 1)]
    seen = bordered(builder, node, x.view, spans, x.zero).through(
        (x.shape[0], *counts, groups, *taps, channels), [0] * rank, moves
    )

    def arranged(values: Array) -> Array:
        """With the groups next to the channels, they are the last axis of a depthwise layer's weights."""
        grouped = values.reshape(groups if len(values) > 1 else 1, -1, *values.shape[1:])
        return grouped.transpose(1, *range(3, rank + 1), 0, 2)

    y = laid_out(node.name, (x.shape[0], filters, *counts), channels_last(rank), type=INT8)
    a = _Factor.of_value(x.seen(seen), f"n{places}g{within}i")
    b = _Factor.of_weights(node.name, Weights(*map(arranged, node.weights[1])), f"o{within}gi")
    bias = None if bias is None else arranged(bias.reshape(-1, *[1] * (rank - 1)))
    _quantised(builder, node, a, b, bias, y.tensor.whole.split(rank - 1, groups, filters // groups), f"n{places}go")
    return Value(y, *node.target)


def _quantised(builder: Builder, node: Node, a: _Factor, b: _Factor, bias: Array | None, y: View, letters: str) -> None:
    """`bias` has the axes of `b`."""
    assert node.target
    unit = a.scale.item() * b.scale.astype(np.float64)
    if any(size > 1 and x not in letters for x, size in zip(b.letters, unit.shape, strict=True)):
        raise InputError("its weights have a scale for each input; quantise them by tensor or by output channel")
    scale = node.attribute("alpha", 1.0) * unit
    tables = {
        "a_zero": np.array(a.zero.item(), np.int8),
        "b_zero": b.zero.astype(np.int8),
        "bias": np.zeros(1) if bias is None else node.attribute("beta", 1.0) * bias / scale,
        "scale": scale / node.target.scale,
        "y_zero": np.array(node.target.zero, np.int8),
    }
    inputs, indices = {"a": a.view, "b": b.view}, {"a": a.letters, "b": b.letters, "y": letters}
    sizes = dict(zip(b.letters, Value(b.view).shape, strict=True))
    for role, values in tables.items():
        # Each has all of b's outputs or none, so that it keeps no two axes from becoming one.
        own = "".join(x for x in letters if x in sizes and values.size > 1)
        spread = np.broadcast_to(values, [sizes[x] if x in own else 1 for x in b.letters]) if own else values.reshape(1)
        spread = np.einsum(f"{b.letters}->{own}", spread) if own else spread
        inputs[role] = table(f"{node.name}.{role}", spread, INT8 if role.endswith("zero") else None)
        indices[role] = own or "_"
    builder.graph.operations.append(Contraction(node.name, inputs, {"y": y}, indices))


def matrix_product(builder: Builder, node: Node) -> Value:
    """Gemm and MatMul. Both factors get the axis of the sum last."""
    a, b, bias = first(node.inputs, 3)
    weights, name = node.weights.get(1), node.name
    swapped = (bool(node.attribute("transA")), not node.attribute("transB"))
    a, b = _rows(a, swapped[0]), _rows(b, swapped[1])
    if a.shape[-1] != b.shape[-1]:
        raise InputError(f"its factors have {a.shape[-1]} and {b.shape[-1]} terms for each sum")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    outer, result = "ABCDEFGH"[: len(batch)], (*batch, a.shape[-2], b.shape[-2])

    def letters(x: Operand) -> str:
        """An axis of one element is no axis of the product."""
        own = outer[len(outer) - len(x.shape) + 2 :]
        return "".join(letter if size > 1 else letter.lower() for letter, size in zip(own, x.shape, strict=False))

    left, right, last = letters(a) + "mk", letters(b) + "nk", outer + "mn"
    is_by_column = bias is None or (isinstance(bias, np.ndarray) and prod(bias.shape[:-1]) == 1)
    is_quantised = isinstance(a, Value) and a.is_quantised and (weights or (isinstance(b, Value) and b.is_quantised))
    if builder.integers and is_quantised and node.target and is_by_column:
        y = Tensor(name, result, type=INT8).whole
        if weights:
            other = _Factor.of_weights(name, Weights(*(_rows(x, swapped[1]) for x in weights)), right)
        else:
            other = _Factor.of_value(b, right)
        _quantised(
            builder, node, _Factor.of_value(a, left), other, bias if bias is None else bias.reshape(-1, 1), y, last
        )
        return Value(_shaped(y, node), *node.target)

    views = [
        builder.real(f"{name}.{key}", x) if isinstance(x, Value) else table(f"{name}.{key}", x.astype(np.float32), type)
        for key, x, type in (("a", a, None), ("b", b, builder.weights))
    ]
    y = builder.graph.contract(name, f"{left},{right}->{last}", *views, into=Tensor(name, result).whole)
    product = Value(_shaped(y, node), node.attribute("alpha", 1.0))
    if bias is None:
        return product
    beta = np.array(node.attribute("beta", 1.0))
    return builder.compute(f"{name}.bias", "{x} + {bias} * {beta}", x=product, bias=bias, beta=beta)


def _rows(x: Operand, swapped: bool) -> Any:
    """With at least two axes."""
    if isinstance(x, Value):
        rank = len(x.shape)
        return x.seen(
            x.view[None] if rank == 1 else x.view.transpose(*range(rank - 2), -1 - (not swapped), -1 - swapped)
        )
    return x[None] if x.ndim == 1 else x.swapaxes(-1, -2) if swapped else x


def _shaped(y: View, node: Node) -> View:
    """Without the axis that a factor of one axis was given."""
    ranks = [len(x.shape) for x in node.inputs[:2]]
    return y.transpose(
        *range(len(y.shape) - 2), *(axis for axis, rank in zip((-2, -1), ranks, strict=True) if rank > 1)
    )
