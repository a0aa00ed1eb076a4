"""A host's view of an accelerator's memory, over any transport."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from math import prod
from threading import RLock
from typing import Any

import numpy as np

from ropewalk.base.errors import InputError, ToolError
from ropewalk.dtypes import Array, element_type, whole
from ropewalk.hardware.bus import PAGE_BYTES
from ropewalk.sim.buffers import Allocator, Block, Buffer
from ropewalk.sim.transport import Transport


class DeviceMemory:
    """It connects at the first use, and again if the transport was lost while it held no buffer."""

    def __init__(self, address_bits: int, connect: Callable[[], Transport]) -> None:
        self.allocator, self._connect, self._lock = Allocator(address_bits), connect, RLock()
        self._transport: Transport | None = None
        self._allocated: set[Block] = set()

    @contextmanager
    def connected(self) -> Iterator[Transport]:
        """The transport, for one thread at a time."""
        with self._lock:
            if not (self._transport and self._transport.is_open):
                if self._allocated:
                    raise ToolError("this device has stopped, and its buffers are lost; make a new Device")
                self._transport = self._connect()
                self.allocator.memory_bytes = self._transport.memory_bytes
            yield self._transport

    def close(self) -> None:
        if self._transport:
            self._transport.close()

    def allocate(self, shape: int | Sequence[int], dtype: Any, values: Array | None = None) -> Buffer:
        sizes = tuple(whole("a size", x) for x in (shape if isinstance(shape, Sequence) else [shape]))
        if min(sizes, default=1) < 1:
            raise InputError(f"a buffer cannot have shape {list(sizes)}; give sizes from 1 up")
        sizes, storage = _stored(sizes, dtype)
        size = prod(sizes) * storage.itemsize
        with self.connected(), self.scratch(size) as block:
            try:
                zeros = np.zeros(sizes, storage)
            except (MemoryError, ValueError):
                raise InputError(f"this computer has no room for {size:,} bytes; allocate fewer") from None
            buffer = Buffer(block, block.start, zeros)
            self.write(buffer, zeros if values is None else values)
            self._allocated.add(block)
        return buffer

    @contextmanager
    def scratch(self, size: int) -> Iterator[Block]:
        """Pages for the length of the block, unless a buffer has been made of them."""
        block = self.allocator.take(size)
        try:
            yield block
        finally:
            if block not in self._allocated:
                self.allocator.blocks.remove(block)

    def free(self, buffer: Buffer) -> None:
        with self._lock:
            self.check(buffer)
            self.allocator.blocks.remove(buffer.block)
            self._allocated.remove(buffer.block)

    def check(self, buffer: Buffer, name: str = "the buffer") -> None:
        if not isinstance(buffer, Buffer):
            raise InputError(f"{name} is a {type(buffer).__name__}; give one from device.allocate")
        if buffer.block.allocator is not self.allocator:
            raise InputError(f"{name} belongs to another device; read it from that one, and write it to this")
        if buffer.block not in self.allocator.blocks:
            raise InputError(f"{name} has been freed; allocate another")

    def write(self, buffer: Buffer, values: Array) -> None:
        self.check(buffer)
        values = np.asarray(values)
        if (values.shape, values.dtype) != (buffer.shape, buffer.dtype):
            raise InputError(
                f"the values are {values.dtype} of shape {list(values.shape)}; "
                f"the buffer holds {buffer.dtype} of shape {list(buffer.shape)}"
            )
        with self.connected() as transport:
            if buffer.is_dense:
                data = values.ravel().view(np.uint8)
            else:
                data = transport.read(buffer.address, buffer.span)
                _elements(buffer, data)[...] = values
            transport.write(buffer.address, data)

    def read(self, buffer: Buffer) -> Array:
        self.check(buffer)
        with self.connected() as transport:
            return np.asarray(_elements(buffer, transport.read(buffer.address, buffer.span)), order="C")

    @contextmanager
    def lent(self, pages: Array) -> Iterator[Transport]:
        """For jobs that choose their own addresses. What buffers hold on these pages is put back afterwards."""
        with self.connected() as transport:
            starts = pages * np.uint64(PAGE_BYTES)
            taken = [at for x in self._allocated for at in starts[(x.start <= starts) & (starts < x.stop)].tolist()]
            saved = {address: transport.read(address, PAGE_BYTES) for address in taken}
            try:
                yield transport
            finally:
                for address in saved if transport.is_open else ():
                    transport.write(address, saved[address])


def _elements(buffer: Buffer, data: Array) -> Array:
    return np.ndarray(buffer.shape, buffer.dtype, data, strides=buffer.place.strides)


def _stored(sizes: tuple[int, ...], dtype: Any) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """As numpy holds a tensor of its own type, or of one that a config names."""
    if isinstance(dtype, str):
        with suppress(ValueError):
            element = element_type(dtype)
            return sizes and element.stored_shape(sizes), element.storage
    return sizes, _numeric(dtype)


def _numeric(dtype: Any) -> np.dtype[Any]:
    try:
        storage: np.dtype[Any] = np.dtype(dtype)
        if storage.isnative and np.can_cast(storage, np.float64):
            return storage
    except (TypeError, ValueError):
        pass
    raise InputError(f"a buffer cannot hold {dtype}; give a type of real number, such as np.int8 or 'bf16'")
