"""Operators that only move elements. Most become another view of the same tensor."""

from collections.abc import Callable
from math import prod

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.dtypes import INT8, Array
from ropewalk.graph.tensors import STILL, Move, Tensor, View
from ropewalk.importers.onnx.builder import Builder, laid_out, memory_order
from ropewalk.importers.onnx.nodes import Node, Sizes, Value, evaluate

MOVES = (
    *("Dropout", "Expand", "Flatten", "Gather", "GatherND", "Identity"),
    *("Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"),
)


def move(builder: Builder, node: Node) -> list[Value]:
    """Runs the operator on the numbers of its input's elements, and so sees where each one goes."""
    x, *others = node.inputs
    if any(isinstance(other, Value) for other in others):
        raise InputError("its indices or sizes must be constant, unless they are an input that picks a table's rows")
    numbers = np.arange(prod(x.shape), dtype=np.int32).reshape(x.shape)
    results = [numbers] if node.operator == "Dropout" else evaluate(node.proto, node.opset, [numbers, *others])
    return [_picked(builder, node.name, x, result) for result in results]


def reshaped(builder: Builder, name: str, x: Value, shape: Sizes) -> Value:
    return _picked(builder, name, x, np.arange(prod(shape), dtype=np.int32).reshape(shape))


def as_rows(builder: Builder, name: str, x: Value, axis: int, work: Callable[[Value], Value]) -> Value:
    """Does `work` with the axes from this one on as one."""
    rows = reshaped(builder, name, x, (*x.shape[:axis], prod(x.shape[axis:])))
    return reshaped(builder, name, work(rows), x.shape)


def _picked(builder: Builder, name: str, x: Value, numbers: Array) -> Value:
    """Where axes become one, a flat copy comes first."""
    if not numbers.size:
        raise InputError("its result is empty")
    if view := _view(x.view if x.shape else x.view[None], numbers):
        return x.seen(view)
    flat = Tensor(name, (prod(x.shape),), type=x.view.type).whole
    if not (view := _view(flat, numbers)):
        raise InputError("it takes elements at uneven steps, or backwards")
    builder.copy(name, x.view, flat.split(0, *x.shape))
    return x.seen(view)


def _view(x: View, numbers: Array) -> View | None:
    """If each axis of `numbers` goes along one of `x` at an even step."""
    shape = Value(x).shape
    first, moves, expected = np.array(np.unravel_index(numbers.flat[0], shape)), list[Move](), numbers.flat[0]
    last = first.copy()
    for size, index in zip(numbers.shape, np.ix_(*map(range, numbers.shape)), strict=True):
        second = numbers.flat[prod(numbers.shape[len(moves) + 1 :]) * (size > 1)]
        steps = np.unravel_index(second, shape) - first
        if np.count_nonzero(steps) > 1 or steps.min() < 0:
            return None
        moves.append((int(steps.argmax()), int(steps.max())) if steps.any() else STILL)
        expected, last = expected + index * (second - numbers.flat[0]), last + steps * (size - 1)
    return (
        x.through(numbers.shape, first.tolist(), moves)
        if np.all(last < shape) and np.all(expected == numbers)
        else None
    )


def concat(builder: Builder, node: Node) -> Value:
    axis, name, first = node.attribute("axis", 1) % len(node.shape), node.name, 0
    order = memory_order(max((x for x in node.inputs if isinstance(x, Value)), key=lambda x: prod(x.shape)).view)
    whole = laid_out(name, node.shape, order, type=INT8 if node.target else None)
    for x in (x for x in node.inputs if x.shape[axis]):
        part = builder.quantised(name, x, node.target) if node.target else builder.real(name, x)
        builder.copy(name, part, whole[(*[slice(None)] * axis, slice(first, first := first + x.shape[axis]))])
    return Value(whole, *node.target or ())


def pad(builder: Builder, node: Node) -> Value:
    x, amounts = node.inputs[0], np.reshape(node.setting(1, "pads"), (2, -1)).T.tolist()
    fill, rank = np.ravel(node.setting(2, "value", 0))[0], len(x.shape)
    if node.attribute("mode", "constant") != "constant" or np.min(amounts) < 0:
        raise InputError("only adding a border of one constant is supported")
    given = {axis % rank: tuple(pair) for axis, pair in zip(node.setting(3, "axes", range(rank)), amounts, strict=True)}
    x = x if x.is_quantised and fill == 0 else Value(builder.real(node.name, x))
    pads = [given.get(axis, (0, 0)) for axis in range(rank)]
    return x.seen(builder.padded(node.name, x.view, pads, fill + x.zero, memory_order(x.view)))
