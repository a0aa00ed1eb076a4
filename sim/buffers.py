"""Tensors that stay in an accelerator's memory, and the record of which addresses are taken."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.design.memory import Operand
from ropewalk.dtypes import Array
from ropewalk.hardware.bus import PAGE_BYTES, Place
from ropewalk.sim.image import extent


@dataclass(eq=False)
class Block:
    """Whole pages, from `start` up to `stop`."""

    start: int
    stop: int
    allocator: "Allocator"


class Allocator:
    """First fit. Page 0 stays empty, so that an address that was never set points at no tensor."""

    def __init__(self, address_bits: int) -> None:
        self.address_bits, self.memory_bytes = address_bits, 1 << address_bits
        self.blocks: list[Block] = []

    def take(self, size: int) -> Block:
        size, start, index = -(-size // PAGE_BYTES) * PAGE_BYTES, PAGE_BYTES, 0
        while index < len(self.blocks) and self.blocks[index].start < start + size:
            start, index = self.blocks[index].stop, index + 1
        if start + size > 1 << self.address_bits:
            raise InputError(
                f"the device's memory is full: {size:,} more bytes would end at address {start + size:#x}, past what "
                f"{self.address_bits} bits reach; free a buffer, or raise bus.address_bits"
            )
        if start + size > self.memory_bytes:
            raise InputError(
                f"the board's memory is too small: {size:,} more bytes would end past its {self.memory_bytes:,}; "
                "free a buffer, or compile a smaller model or a shorter --context"
            )
        self.blocks.insert(index, Block(start, start + size, self))
        return self.blocks[index]


class Buffer:
    """A tensor in a `Device`'s memory, made by its `allocate`, `upload` or `load`.

    It has a `shape` and a `dtype`, and its `address` and `strides` are in bytes. Indices, ascending slices, `T`,
    `transpose` and `reshape` give views of the same bytes, as in numpy. A view that would need a copy is refused.
    """

    def __init__(self, block: Block, address: int, twin: Array) -> None:
        # numpy works out each view on `twin`, whose values are never touched, so that it takes no memory.
        self.block, self.address, self._twin = block, address, twin
        self.shape, self.dtype, self.strides, self.nbytes = twin.shape, twin.dtype, twin.strides, twin.nbytes
        self.is_dense = twin.flags.c_contiguous

    @property
    def place(self) -> Place:
        """Its address and strides, as a `Place`."""
        return Place(self.address, tuple(x * (size > 1) for size, x in zip(self.shape, self.strides, strict=True)))

    @property
    def span(self) -> int:
        """The bytes from its first to its last."""
        return len(extent(Operand(self.shape, self.dtype), self.place))

    @property
    def T(self) -> "Buffer":
        """A view with the axes in reverse order."""
        return self.transpose()

    def transpose(self, *axes: Any) -> "Buffer":
        """Returns a view with the axes in the given order, or by default reversed."""
        return self._view(lambda x: x.transpose(*axes))

    def reshape(self, *shape: Any) -> "Buffer":
        """Returns a view of the same elements in another shape."""
        return self._view(lambda x: x.reshape(*shape))

    def part(self, offset: int, operand: Operand) -> "Buffer":
        """The row-major tensor that starts `offset` bytes into a dense buffer."""
        return self._view(lambda x: np.ndarray(operand.shape, operand.dtype, x, offset))

    def overlaps(self, other: "Buffer") -> bool:
        return bool(np.shares_memory(self._twin, other._twin))

    def __getitem__(self, key: Any) -> "Buffer":
        key = key if isinstance(key, tuple) else (key,)
        # With an ellipsis, numpy gives a view even of one element.
        return self._view(lambda x: x[key if any(part is ... for part in key) else (*key, ...)])

    def __iter__(self) -> Any:
        return (self[n] for n in range(self.shape[0]))

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise InputError("a buffer's values are in its device; get them with device.read(buffer)")

    def __repr__(self) -> str:
        return f"<Buffer of {self.dtype} {list(self.shape)} at {self.address:#x}>"

    def _view(self, make: Callable[[Array], Array]) -> "Buffer":
        try:
            twin = make(self._twin)
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(f"{self} has no such view: {error}") from None
        view = Buffer(self.block, self.address + twin.ctypes.data - self._twin.ctypes.data, twin)
        if not np.may_share_memory(twin, self._twin) or min(view.place.strides, default=0) < 0:
            raise InputError(f"this view of {self} is empty, runs backwards or needs a copy; use slices that ascend")
        return view


@dataclass(frozen=True)
class LoadedJob:
    """A job in a device's memory: its tensors by name, and the values that `Device.start` runs it with."""

    buffers: dict[str, Buffer]
    registers: dict[str, int]
