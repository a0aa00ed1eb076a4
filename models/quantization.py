"""Between values and the bytes of a packed type."""

import numpy as np

from ropewalk.dtypes import Array, BlockType, ElementType
from ropewalk.dtypes.cells import join_cells, split_cells
from ropewalk.dtypes.elements import E8M0, Q4_0
from ropewalk.models.rounding import largest, round_to


def block_values(block: BlockType, stored: Array) -> tuple[Array, Array]:
    """Each block's elements, [..., blocks, 32], in float32; and the scale that multiplies them, in float64."""
    codes, scales = split_cells(block, stored)
    with np.errstate(invalid="ignore"):
        if block.element.is_float:
            elements = block.element.from_bits(np.arange(1 << block.bits)).astype(np.float32)[codes]
        else:
            elements = (codes.view(np.int8) - block.offset if block.offset else codes.view(np.int8)).astype(np.float32)
        return elements, block.scale.from_bits(scales).astype(np.float64) * 2.0**block.exponent


def dequantize(element: ElementType, stored: Array) -> Array:
    """All the values of whole cells, in `element.unpacked`. A block's are rounded to f32."""
    if not element.is_packed:
        return stored
    if isinstance(element, BlockType):
        elements, scales = block_values(element, stored)
        with np.errstate(all="ignore"):
            values = (elements * scales[..., None]).astype(np.float32)
    else:
        values = element.unpacked.from_bits(split_cells(element, stored)[0])
    return values.reshape(element.value_shape(stored.shape))


def quantize(element: ElementType, values: Array) -> Array:
    """The bytes for values of `element.unpacked`. Zeros fill the last cell."""
    if not element.is_packed:
        return values
    spare = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % element.per_cell)]
    cells = np.pad(values, spare).reshape(*values.shape[:-1], -1, element.per_cell)
    if not isinstance(element, BlockType):
        return join_cells(element, element.unpacked.to_bits(cells))
    with np.errstate(all="ignore"):
        return join_cells(element, *(_microscaled if element.scale == E8M0 else _linear)(element, cells))


def _linear(block: BlockType, values: Array) -> tuple[Array, Array]:
    """As llama.cpp, in f32. A block with an infinity or a NaN gets such a scale and zero elements, and so is NaN."""
    peak = np.take_along_axis(values, abs(values).argmax(axis=-1, keepdims=True), axis=-1)
    scale = peak / -8 if block == Q4_0 else abs(peak) / 127
    scaled = np.nan_to_num(values * (1 / scale), nan=0, posinf=0, neginf=0)
    if block == Q4_0:
        elements = np.minimum(np.trunc(scaled + 8.5), 15)
    else:
        elements = np.trunc(scaled + np.copysign(0.5, scaled, dtype=np.float64))
    return block.element.to_bits(elements.astype(block.element.storage)), block.scale.to_bits(
        scale[..., 0].astype(np.float16)
    )


def _microscaled(block: BlockType, values: Array) -> tuple[Array, Array]:
    """As OCP's MX specification. A block with an infinity or a NaN gets the scale that is NaN."""
    element, peak = block.element, abs(values).max(axis=-1)
    top = largest(element) * 2.0**block.exponent
    exponent = np.where(peak > 0, np.maximum(np.frexp(peak)[1] - np.frexp(top)[1], -E8M0.bias), -E8M0.bias)
    finite = np.isfinite(peak)
    scaled = np.ldexp(np.where(finite[..., None], values, 0), -(exponent[..., None] + block.exponent), dtype=np.float64)
    return element.to_bits(round_to(scaled, element)), np.where(finite, exponent + E8M0.bias, 255)
