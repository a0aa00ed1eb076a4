"""The sliding windows of convolutions and pools, and pooling itself: a maximum or a sum of shifted views."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.dtypes import INT8, Array
from ropewalk.graph.tensors import View
from ropewalk.importers.onnx.builder import Builder, channels_last, memory_order
from ropewalk.importers.onnx.movement import reshaped
from ropewalk.importers.onnx.nodes import Node, Value

POOLS = ("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool")
REDUCTIONS = ("ReduceMax", "ReduceMean", "ReduceSum")


class Window(NamedTuple):
    """Along one axis of `size` elements, which has a border `before` and `after` them."""

    size: int
    taps: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    outputs: int = 1

    @property
    def pads(self) -> tuple[int, int]:
        """The last window may hang over the border that was asked for."""
        reach = (self.outputs - 1) * self.stride + (self.taps - 1) * self.dilation + 1
        return self.before, max(reach - self.before - self.size, 0)

    def terms(self, *, with_border: bool) -> Array:
        """How many elements each window has."""
        at = np.arange(self.outputs)[:, None] * self.stride + np.arange(self.taps) * self.dilation - self.before
        return np.sum((at >= -self.before * with_border) & (at < self.size + self.after * with_border), 1)


def windows(node: Node, taps: Sequence[int]) -> list[Window]:
    """One for each axis after the channels."""
    found, rank, mode = [], len(taps), node.attribute("auto_pad", "NOTSET")
    strides, dilations = (node.attribute(name, [1] * rank) for name in ("strides", "dilations"))
    pads = node.attribute("pads", [0] * 2 * rank)
    for n, size in enumerate(node.inputs[0].shape[2:]):
        span, stride, before, after = (taps[n] - 1) * dilations[n] + 1, strides[n], pads[n], pads[n + rank]
        if mode.startswith("SAME"):
            total = max((size - 1) // stride * stride + span - size, 0)
            before = (total + (mode == "SAME_LOWER")) // 2
            after = total - before
        room = before + size + after - span
        # With `ceil_mode` a window may end past the border, but not start in it.
        count = room // stride + 1
        count += bool(node.attribute("ceil_mode")) and room % stride > 0 and count * stride < before + size
        if min(count, stride, dilations[n]) < 1 or min(before, after) < 0:
            raise InputError(f"its window of {span} does not fit an axis of {size}")
        found.append(Window(size, taps[n], stride, dilations[n], before, after, count))
    return found


def bordered(builder: Builder, node: Node, x: View, spans: Sequence[Window], fill: float) -> View:
    return builder.padded(node.name, x, [(0, 0), (0, 0), *(w.pads for w in spans)], fill, channels_last(len(x.shape)))


def pool(builder: Builder, node: Node) -> Value:
    x, is_max = node.inputs[0], "Max" in node.operator
    spans = windows(node, node.attribute("kernel_shape", x.shape[2:]))
    x = x if x.is_quantised else Value(builder.real(node.name, x))
    view = bordered(builder, node, x.view, spans, (-128 if x.is_quantised else -np.inf) if is_max else x.zero)
    for axis, window in enumerate(spans, 2):
        view = _combined(builder, node.name, view, axis, window, is_max=is_max)
    if is_max:
        return x.seen(view)
    total = Value(view, x.scale, x.zero * int(np.prod([w.taps for w in spans])))
    counts = reduce(np.multiply.outer, (w.terms(with_border=bool(node.attribute("count_include_pad"))) for w in spans))
    if np.ptp(counts):
        return builder.compute(node.name, "{x} * {share}", x=total, share=1 / np.maximum(counts, 1))
    return Value(view, x.scale / max(int(counts.max()), 1), total.zero)


def reduction(builder: Builder, node: Node) -> Value:
    x, is_max = node.inputs[0], node.operator == "ReduceMax"
    rank, given = len(x.shape), node.setting(1, "axes")
    axes = {axis % rank for axis in given or range(rank * (not node.attribute("noop_with_empty_axes")))}
    x = x if x.scale > 0 else Value(builder.real(node.name, x))
    view, terms = x.view, 1 if is_max else int(np.prod([x.shape[axis] for axis in axes]))
    for axis in (axis for axis in memory_order(view) if axis in axes and x.shape[axis] > 1):
        if view.strides[axis] == 1:
            text = "max({x})" if is_max else "sum({x})"
            view = builder.compute(node.name, text, along=axis, reduces=True, x=Value(view)).view
        else:
            view = _combined(builder, node.name, view, axis, Window(x.shape[axis], x.shape[axis]), is_max=is_max)
    scale = x.scale / terms if node.operator == "ReduceMean" else x.scale
    return reshaped(builder, node.name, Value(view, scale, x.zero * terms), node.shape)


def _combined(builder: Builder, name: str, x: View, axis: int, window: Window, *, is_max: bool) -> View:
    """A job takes as many views as the unit has inputs. Those that follow add to its result in place."""
    shape = (*x.shape[:axis], window.outputs, *x.shape[axis + 1 :])
    moves = [(n, window.stride if n == axis else 1) for n in range(len(shape))]
    starts = np.outer(range(window.taps), np.arange(len(shape)) == axis) * window.dilation
    total, *rest = (x.through(shape, start, moves) for start in starts.tolist())
    for first in range(0, len(rest), limits.VECTOR_INPUTS - 1):
        taken = [total, *rest[first:][: limits.VECTOR_INPUTS - 1]]
        views: dict[str, Any] = {f"x{n}": Value(view) for n, view in enumerate(taken)}
        text = reduce(("maximum({}, {})" if is_max else "{} + {}").format, (f"{{{key}}}" for key in views))
        kept = INT8 if is_max and x.type == INT8 else None
        total = builder.compute(name, text, type=kept, into=total if first else None, **views).view
    return total
