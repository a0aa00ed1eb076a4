"""Lets an array of blocks sum along the axis on which a cache grows, as attention does with its values.

A block's scale cannot follow values that are yet to come. So each position gets a scale of its own, which is folded
into the product's other factor, and its elements are written one by one into blocks whose scale is fixed.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.compiler.matching import match
from ropewalk.design.unit import Unit
from ropewalk.dtypes import BLOCK, F32, INT8, BlockType
from ropewalk.graph.operations import Compute, Contraction, ModelGraph, Operation
from ropewalk.graph.sizes import call, most, rounded_down
from ropewalk.graph.tensors import Tensor, View
from ropewalk.models.quantization import quantize

_LARGEST = INT8.values[-1]
# With 1, the scales of the other factor's blocks would be too small for f16 when attention is spread over a long text.
_FIXED_SCALE = 2**-14
_BODY = f"step = maximum(max(abs(x)), 1e-30) * {1 / _LARGEST}; y = x / step; scale = step * {1 / _FIXED_SCALE}"


def scale_positions(graph: ModelGraph, units: Mapping[str, Unit]) -> None:
    """For a state of [heads, size, positions], into which one operation copies a view, and which is a product's `b`."""
    growing = {x.outputs["y"].tensor: x for x in graph.operations if _appends(x)}
    changed: dict[Operation, list[Operation]] = {}
    for product in graph.operations:
        if isinstance(product, Contraction) and (cache := product.inputs["b"].tensor) in growing:
            block = match(product, units).types["b"][0]
            if not isinstance(block, BlockType):
                continue
            if block.element != INT8:
                raise InputError(
                    f"{product.name} needs an array that takes {cache.name} as q8_0 or mxint8, not {block}"
                )
            fullest = np.full(BLOCK, _LARGEST * _FIXED_SCALE, np.float32)
            cache.type, cache.fill = block, quantize(block, fullest).tobytes()
            scales = Tensor(f"{cache.name}.scales", (cache.shape[0], cache.shape[2]), "state", F32).whole
            changed[growing[cache]] = list(_pieces(growing[cache], block, scales))
            changed[product] = _folded(product, scales)
    graph.operations = [new for x in graph.operations for new in changed.get(x, [x])]


def _appends(operation: Operation) -> bool:
    written = operation.outputs["y"]
    return written.tensor.role == "state" and not isinstance(written.starts[-1], int)


def _pieces(store: Operation, block: BlockType, scales: View) -> Iterator[Compute]:
    """A job for each block that the new positions may reach, as a scale's bytes lie between two blocks' elements."""
    source, target = store.inputs["x"].transpose(0, 2, 1), store.outputs["y"]
    first, count, as_bytes = target.starts[-1], target.shape[-1], replace(target.tensor.whole, reads_as=INT8)
    for n in range(-(-(most(count) - 1) // BLOCK) + 1):
        edge = rounded_down(first, BLOCK) + n * BLOCK
        start = edge if n else first
        size = call("max", call("min", first + count, edge + BLOCK) - start, 0)
        byte = (call(">>", first, BLOCK.bit_length() - 1) + n + 1) * (block.cell_bytes - BLOCK) + start
        outputs = {
            "scale": scales[:, start : start + size, None],
            "y": as_bytes[:, :, byte : byte + size].transpose(0, 2, 1),
        }
        yield Compute(store.name, {"x": source[:, start - first : start - first + size]}, outputs, _BODY)


def _folded(product: Contraction, scales: View) -> list[Operation]:
    factor, head_and_position = product.inputs["a"], product.indices["b"][::2]
    axes = tuple(slice(None) if x in head_and_position else None for x in product.indices["a"])
    spread = scales[:, : factor.shape[-1]][axes]
    scaled = Tensor(f"{factor.tensor.name}.scaled", factor.shape).whole
    return [
        Compute(scaled.tensor.name, {"x": factor, "scale": spread}, {"y": scaled}, "y = x * scale"),
        replace(product, inputs=product.inputs | {"a": scaled}),
    ]
