"""A board's DRAM, as a host sees it. Addresses count from its start."""

import logging
import time
import zlib
from collections.abc import Callable

import numpy as np

from ropewalk.base.errors import HardwareError, InputError
from ropewalk.base.progress import progress_bar
from ropewalk.dtypes import Array
from ropewalk.hardware.board import Description
from ropewalk.sim.litex.link import PATIENCE_SECONDS, TRIES, Link

_log = logging.getLogger(__name__)

# Memory is compared in large parts, and one that differs in small ones, which a UART sends well within the patience.
_LARGE, _SMALL = 1 << 20, 1 << 14


class BoardMemory:
    """Each write is checked by the board's checksum, as Ethernet may drop it. What is there already is not sent."""

    def __init__(self, link: Link, board: Description, *, progress: bool = False) -> None:
        self.link, self.board, self.progress = link, board, progress
        self.grain = max(board.word_bytes, 4)

    def read(self, address: int, size: int) -> Array:
        start, stop = self._aligned(address, size, 4)
        words = self.link.read(self.board.memory_address + start, (stop - start) // 4)
        return words.view(np.uint8)[address - start :][:size]

    def write(self, address: int, data: Array) -> None:
        start, stop = self._aligned(address, len(data), self.grain)
        if (start, stop) != (address, end := address + len(data)):
            data = np.concatenate([self.read(start, address - start), data, self.read(end, stop - end)])
        sent = 0
        with progress_bar("loading bytes", len(data) * (self.progress and len(data) > _SMALL)) as advance:
            for first in range(0, len(data), _LARGE):
                sent += self._update(start + first, data[first : first + _LARGE], advance)
        if len(data) > _LARGE:
            _log.info("sent %s of %s bytes; the board held the rest already", f"{sent:,}", f"{len(data):,}")

    def checksum(self, address: int, size: int) -> int:
        """zlib's CRC-32 of whole words."""
        link, csrs, deadline = self.link, self.board.csrs, time.monotonic() + PATIENCE_SECONDS
        # Without the 0, a lost request could not be told from the last one, whose sum would then be taken.
        for name, value in (("words", 0), ("first", address), ("words", size)):
            link.set(csrs[f"host_checksum_{name}"], value // self.board.word_bytes)
        left = None
        while (now := link[csrs["host_checksum_left"]]) != 0:
            if now != left:
                left, deadline = now, time.monotonic() + PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise HardwareError(f"{link.url}: the memory controller has stopped; load the bitstream again")
        return link[csrs["host_checksum_crc"]]

    def read_rate(self, size: int) -> float:
        """The bytes a cycle at which the controller reads so many in sequence, which no job can exceed."""
        self.checksum(0, size)
        return size / self.link[self.board.csrs["host_checksum_cycles"]]

    def _update(self, address: int, data: Array, advance: Callable[[int], None]) -> int:
        """Returns how many bytes it had to send."""
        crc = zlib.crc32(data.data)
        for tries in range(TRIES + 1):
            if self.checksum(address, len(data)) == crc:
                advance(len(data))
                return len(data) * (tries > 0)
            if len(data) > _SMALL:
                return sum(
                    self._update(address + x, data[x : x + _SMALL], advance) for x in range(0, len(data), _SMALL)
                )
            if tries < TRIES:
                self.link.write(self.board.memory_address + address, data.view("<u4"))
        raise HardwareError(
            f"{self.link.url}: memory fails its test: after {TRIES} tries, {len(data):,} bytes at {address:#x} "
            "do not hold what was written; check the link, and load the bitstream again"
        )

    def _aligned(self, address: int, size: int, grain: int) -> tuple[int, int]:
        if address + size > self.board.memory_bytes:
            raise InputError(
                f"address {address + size - 1:#x} is past the board's memory of {self.board.memory_bytes:,} bytes; "
                "give a smaller job, or lower addresses"
            )
        return address // grain * grain, -(-(address + size) // grain) * grain
