"""The bytes of a packed tensor, taken apart into bit patterns and put together again."""

import numpy as np

from ropewalk.dtypes.elements import Array, ElementType


def split_cells(element: ElementType, stored: Array) -> tuple[Array, Array]:
    """Each cell's elements, [..., cells, elements], and its scale, [..., cells].

    Of a cell's nibbles, the first half are the low ones. For a cell of one byte, that makes neighbours of them.
    """
    cells = stored.reshape(*stored.shape[:-1], -1, element.cell_bytes)
    size = element.scale_bits // 8
    cells = np.ascontiguousarray(cells)
    codes, scales = cells[..., size:], cells[..., :size].view(f"<u{size}")[..., 0] if size else cells[..., 0] * 0
    if element.bits == 4:
        # numpy moves a cell's bytes far sooner as one item.
        item = f"V{codes.shape[-1]}"
        codes = codes.view(item).copy().view(np.uint8)
        codes = np.concatenate([(codes & 15).view(item), (codes >> 4).view(item)], axis=-1).view(np.uint8)
    return codes, scales


def patterns(element: ElementType, stored: Array) -> tuple[Array, Array]:
    """The bits of each value of a tensor, and of the scale that it has, if any."""
    if not element.is_packed:
        return element.to_bits(stored), np.zeros(0)
    (codes, scales), shape = split_cells(element, stored), element.value_shape(stored.shape)
    return codes.reshape(shape), scales.astype(np.uint16).repeat(element.per_cell, axis=-1)


def join_cells(element: ElementType, codes: Array, scales: Array | int = 0) -> Array:
    codes = codes.astype(np.uint8)
    if element.bits == 4:
        low, high = np.split(codes, 2, axis=-1)
        codes = low | high << 4
    head = np.broadcast_to(scales, codes.shape[:-1])[..., None] >> 8 * np.arange(element.scale_bits // 8)
    return np.concatenate([head.astype(np.uint8), codes], axis=-1).reshape(*codes.shape[:-2], -1)
