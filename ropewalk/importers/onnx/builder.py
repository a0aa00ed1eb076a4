"""Adds the vector unit's work to a graph. Views have ONNX's axes, whatever order those have in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ropewalk.dtypes import F32, INT8, Array, ElementType
from ropewalk.graph.operations import ModelGraph, constant
from ropewalk.graph.tensors import STILL, Tensor, View
from ropewalk.importers.onnx.nodes import Operand, Quantisation, Sizes, Value


def channels_last(rank: int) -> list[int]:
    return [0, *range(2, rank), 1]


def memory_order(view: View) -> list[int]:
    """Its axes, from the outermost. One that does not move comes first."""
    return sorted(range(len(view.shape)), key=lambda n: (view.strides[n] != 0, -view.strides[n]))


def laid_out(name: str, shape: Sizes, order: Sequence[int], **kind: Any) -> View:
    """Of a new tensor, which has these of the axes in this order. The others have one element."""
    tensor = Tensor(name, tuple(shape[n] for n in order) or (1,), **kind).whole
    return tensor.through(
        shape, tensor.starts, [(order.index(n), 1) if n in order else STILL for n in range(len(shape))]
    )


def table(name: str, values: Array, type: ElementType | None = None) -> View:
    return constant(name, values.shape, lambda: values, type)


class Builder:
    """`weights` is the type of float matrices. Without `integers`, a quantised matrix product is done in floats."""

    def __init__(self, weights: ElementType, *, integers: bool) -> None:
        self.graph, self.weights, self.integers = ModelGraph(), weights, integers
        self._padded: dict[object, View] = {}

    def compute(
        self,
        name: str,
        formula: str,
        *,
        along: int | None = None,
        reduces: bool = False,
        type: ElementType | None = None,
        into: View | None = None,
        **operands: Operand,
    ) -> Value:
        """`formula` has each operand's name in braces. Its rows run `along` that axis, of which it `reduces` to one."""
        shape = np.broadcast_shapes(*(x.shape for x in operands.values()))
        if not shape:
            raised: dict[str, Any] = {
                key: x.seen(x.view[None]) if isinstance(x, Value) else x[None] for key, x in operands.items()
            }
            return Value(self.compute(name, formula, along=0, type=type, **raised).view[0])
        values = {key: x for key, x in operands.items() if isinstance(x, Value)}
        whole = next((x.view for x in values.values() if x.shape == shape), None)
        order = [n for n in (memory_order(whole) if whole else range(len(shape))) if shape[n] != 1 and n != along]
        order += [along] if along is not None else [] if order else [0]

        texts, views = {}, {}
        for key, x in operands.items():
            texts[key], missing = key, (None,) * (len(shape) - len(x.shape))
            if isinstance(x, Value):
                views[key] = x.view[missing].transpose(*order)
                texts[key] = f"({key} + {float(-x.zero)})" if x.zero else key
                texts[key] = f"({texts[key]} * {float(x.scale)})" if x.scale != 1 else texts[key]
            elif x.size == 1 and values and not np.isnan(x):
                texts[key] = f"({float(x.item())})"
            else:
                # A mask's infinities become the largest floats, as a constant must be finite.
                finite = np.nan_to_num(x[missing].astype(np.float32), nan=np.nan)
                ones = tuple(n for n in range(len(shape)) if n not in order)
                views[key] = table(f"{name}.{key}", finite.transpose(*ones, *order)[(0,) * len(ones)], F32)
        result = tuple(1 if reduces and n == along else size for n, size in enumerate(shape))
        y = into or laid_out(name, result, order, type=type)
        self.graph.compute(name, formula.format_map(texts), into=y.transpose(*order), **views)
        return Value(y)

    def real(self, name: str, x: Operand) -> View:
        """With its scale and zero applied."""
        is_plain = isinstance(x, Value) and (x.scale, x.zero) == (1, 0) and x.view.type != INT8
        return x.view if isinstance(x, Value) and is_plain else self.compute(name, "{x}", x=x).view

    def quantised(self, name: str, x: Operand, to: Quantisation) -> View:
        if not isinstance(x, Value):
            return self.compute(name, "{x}", type=INT8, x=np.rint(x / to.scale) + to.zero).view
        if x.view.type == INT8 and (x.scale, x.zero) == to:
            return x.view
        # In this form it is one instruction. An offset that moves no result is left out.
        scale = x.scale / to.scale
        zero = x.zero - to.zero / scale
        return self.compute(name, "{x}", type=INT8, x=Value(x.view, scale, zero * (abs(zero * scale) > 1e-9))).view

    def copy(self, name: str, x: View, into: View) -> View:
        """The compiler leaves it out if `x` can be made there."""
        order = [n for n in memory_order(into) if into.shape[n] != 1]
        source, target = (view.transpose(*order) if order else view[None].transpose(0) for view in (x, into))
        self.graph.copy(name, source, target)
        return into

    def padded(self, name: str, x: View, pads: Sequence[tuple[int, int]], fill: float, order: Sequence[int]) -> View:
        """Inside a border, which is written once as the model is loaded, and with its axes in this order."""
        if not np.any(pads) and x.strides[order[-1]] <= 1:
            return x
        if (key := (x, *pads, fill, *order)) not in self._padded:
            element = x.type or F32
            shape = tuple(np.add(Value(x).shape, np.sum(pads, 1)).tolist())
            kind = {"role": "state", "fill": np.array(fill, element.storage).tobytes()} if np.any(pads) else {}
            self._padded[key] = whole = laid_out(f"{name}.padded", shape, order, type=element, **kind)
            inside = tuple(slice(before, before + size) for (before, _), size in zip(pads, x.shape, strict=True))
            self.copy(f"{name}.pad", x, whole[inside])
        return self._padded[key]
