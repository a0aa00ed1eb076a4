"""A job's memory: only the pages that its tensors lie on, end to end, so that addresses may be far apart."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.design.memory import Operand, Places
from ropewalk.dtypes import Array
from ropewalk.hardware.bus import PAGE_BYTES, Bus, Place

_LARGEST_IMAGE = 1 << 31


def extent(operand: Operand, place: Place) -> range:
    """From a tensor's first byte to its last."""
    operand, place = operand.unfolded(place)
    reach = sum((size - 1) * stride for size, stride in zip(operand.shape, place.strides, strict=True))
    return range(place.address, place.address + reach + operand.dtype.itemsize)


class _Blocks:
    """A tensor as equal blocks, none with a gap of a whole page in it. A dense tensor is one block."""

    def __init__(self, operand: Operand, place: Place) -> None:
        self.given = operand.shape
        operand, place = operand.unfolded(place)
        self.operand, self.bytes = operand, operand.dtype.itemsize
        shape = operand.shape
        strides = [stride if size > 1 else 0 for size, stride in zip(shape, place.strides, strict=True)]
        inner: list[int] = []
        outer: list[int] = []
        for axis in sorted(range(len(shape)), key=strides.__getitem__):
            if strides[axis] < self.bytes + PAGE_BYTES:
                inner.insert(0, axis)
                self.bytes += (shape[axis] - 1) * strides[axis]
            else:
                outer.append(axis)
        self.axes, self.shape, self.strides = outer + inner, [shape[x] for x in inner], [strides[x] for x in inner]
        steps = (np.arange(shape[axis], dtype=np.uint64) * np.uint64(strides[axis]) for axis in outer)
        self.starts: Array = reduce(np.add.outer, steps, np.array([place.address], np.uint64))

    def pages(self) -> Array:
        first, last = (self.starts.reshape(-1, 1) + np.uint64(byte) for byte in (0, self.bytes - 1))
        steps = np.arange(self.bytes // PAGE_BYTES + 2, dtype=np.uint64)
        return np.minimum(first // PAGE_BYTES + steps, last // PAGE_BYTES).reshape(-1)

    def windows(self, memory: Array) -> Array:
        """The block that would start at each byte."""
        shape = (len(memory) - self.bytes + 1, *self.shape)
        return np.ndarray(shape, f"<u{self.operand.dtype.itemsize}", memory, strides=(1, *self.strides))


class Image:
    """Says where each byte of each tensor is in a flat array of `bytes` bytes."""

    def __init__(self, operands: Mapping[str, Operand], places: Places, bus: Bus) -> None:
        for name, operand in operands.items():
            _check_place(name, operand, places.get(name), bus)
        self.extents = [extent(operand, places[name]) for name, operand in operands.items()]
        self._blocks = {name: _Blocks(operand, places[name]) for name, operand in operands.items()}
        self.pages = np.unique(np.concatenate([np.zeros(0, np.uint64), *(x.pages() for x in self._blocks.values())]))
        self.bytes = len(self.pages) * PAGE_BYTES
        limits.check("the number of bytes on the pages that the tensors touch", self.bytes, _LARGEST_IMAGE)

    def locate(self, addresses: Array) -> Array:
        """Each address's index in the flat array, or -1."""
        pages, offsets = np.divmod(addresses, np.uint64(PAGE_BYTES))
        index = np.minimum(np.searchsorted(self.pages, pages), len(self.pages) - 1)
        return np.where(self.pages[index] == pages, index * PAGE_BYTES + offsets.astype(np.int64), -1)

    def store(self, memory: Array, name: str, values: Array) -> None:
        blocks = self._blocks[name]
        windows = blocks.windows(memory)
        bits = values.astype(blocks.operand.dtype, copy=False).view(windows.dtype)
        bits = np.broadcast_to(bits, blocks.given).reshape(blocks.operand.shape)
        windows[self.locate(blocks.starts)] = bits.transpose(blocks.axes)

    def load(self, memory: Array, name: str) -> Array:
        blocks = self._blocks[name]
        bits = blocks.windows(memory)[self.locate(blocks.starts)][0]
        values = np.ascontiguousarray(bits.transpose(np.argsort(blocks.axes)))
        return values.view(blocks.operand.dtype).reshape(blocks.given)

    def mask(self, *names: str) -> Array:
        """True at the bytes of these tensors' elements."""
        memory = np.zeros(self.bytes, np.uint8)
        for blocks in (self._blocks[name] for name in names):
            windows = blocks.windows(memory)
            windows[self.locate(blocks.starts)] = np.iinfo(windows.dtype).max
        return memory.astype(bool)


def _check_place(name: str, operand: Operand, place: Place | None, bus: Bus) -> None:
    if place is None:
        raise InputError(f"{name} has no place; give one for each tensor of the job")
    if len(place.strides) != len(operand.shape) or min((place.address, *place.strides)) < 0:
        raise InputError(f"{name} has shape {list(operand.shape)}, so {place} needs as many strides, and none below 0")
    if (end := extent(operand, place).stop) > 1 << bus.address_bits:
        raise InputError(
            f"{name} would end at address {end:#x}, past what {bus.address_bits} bits reach; raise bus.address_bits"
        )
