"""Starts a board's DRAM, finds when to sample its data, and tests it: the work of a BIOS, in a SoC with no CPU."""

import time
import zlib
from itertools import groupby

import numpy as np

from ropewalk.base.errors import HardwareError
from ropewalk.hardware.bus import PAGE_BYTES
from ropewalk.sim.litex.memory import BoardMemory

# Longer than any pause of the chip's sequence, of which the longest is 500 microseconds.
_PAUSE_SECONDS = 0.001
_PATTERN_BYTES = 64


def start_memory(memory: BoardMemory) -> None:
    """Once for each loading of the bitstream."""
    link, ready = memory.link, memory.board.csrs["host_ready"]
    if link[ready]:
        return
    for address, word in memory.board.startup:
        link[address] = word
        # Only an answer shows that the write has arrived.
        link.read(ready, 1)
        time.sleep(_PAUSE_SECONDS)
    if memory.board.lanes:
        _level_reads(memory)
    _test(memory)
    link[ready] = 1


def _level_reads(memory: BoardMemory) -> None:
    """Each lane takes the middle of its longest run of delays that read a pattern well. Writes need no such search."""
    link, board, every = memory.link, memory.board, (1 << memory.board.lanes) - 1
    pattern = np.random.default_rng(0).integers(0, 256, _PATTERN_BYTES, np.uint8)
    link.write(board.memory_address, pattern.view("<u4"))
    good = np.zeros((board.lanes, board.bitslips, board.delays), bool)
    for bitslip, delay in np.ndindex(board.bitslips, board.delays):
        _sample_at(memory, every, bitslip, delay)
        good[:, bitslip, delay] = (memory.read(0, _PATTERN_BYTES) == pattern).reshape(-1, board.lanes).all(0)
        if "ddrphy_burstdet_seen" in board.csrs:
            good[:, bitslip, delay] &= link[board.csrs["ddrphy_burstdet_seen"]] >> np.arange(board.lanes) & 1 > 0
    for lane, rows in enumerate(good):
        runs = [(n, list(x)) for n, row in enumerate(rows) for ok, x in groupby(range(len(row)), row.item) if ok]
        if not runs:
            raise HardwareError(
                f"{link.url}: memory fails its test: no delay lets byte lane {lane} read; check the board"
            )
        bitslip, delays = max(runs, key=lambda x: len(x[1]))
        _sample_at(memory, 1 << lane, bitslip, delays[len(delays) // 2])


def _sample_at(memory: BoardMemory, lanes: int, bitslip: int, delay: int) -> None:
    steps = ["rdly_dq_rst", "rdly_dq_bitslip_rst", *["rdly_dq_bitslip"] * bitslip, *["rdly_dq_inc"] * delay]
    # Selecting every lane for a moment puts the ECP5's strobe buffers back in step.
    ending = [("dly_sel", 0), ("dly_sel", 0xFF), ("dly_sel", 0), ("burstdet_clr", 1)]
    for name, word in [("dly_sel", lanes), *((step, 1) for step in steps), *ending]:
        if (address := memory.board.csrs.get(f"ddrphy_{name}")) is not None:
            memory.link[address] = word


def _test(memory: BoardMemory) -> None:
    """A page of random bytes tests the data pins, and a word at each power of two the address pins.

    What those words held is put back.
    """
    link, board, rng = memory.link, memory.board, np.random.default_rng(1)
    sizes = {0: PAGE_BYTES} | {
        1 << n: 4 for n in range(PAGE_BYTES.bit_length() - 1, board.memory_bytes.bit_length() - 1)
    }
    before = {address: memory.read(address, size) for address, size in sizes.items()}
    written = {address: rng.integers(0, 256, size, np.uint8) for address, size in sizes.items()}
    for address, data in written.items():
        link.write(board.memory_address + address, data.view("<u4"))
    for address, data in written.items():
        for at in np.flatnonzero((found := memory.read(address, len(data))) != data):
            cause = f"address {address + at:#x} holds {found[at]:#04x}, not {data[at]:#04x}"
            raise HardwareError(f"{link.url}: memory fails its test: {cause}; check the board")
    if memory.checksum(0, PAGE_BYTES) != zlib.crc32(written[0].data):
        raise HardwareError(f"{link.url}: memory fails its test when it is read at full speed; check the board")
    for address, data in before.items():
        link.write(board.memory_address + address, data.view("<u4"))
