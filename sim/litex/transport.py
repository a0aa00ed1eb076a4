"""A board as a transport."""

import json
import time

from ropewalk.base.errors import HardwareError, InputError
from ropewalk.design.memory import MemoryDesign
from ropewalk.hardware.board import DESCRIPTION_ADDRESS, DESCRIPTION_BYTES, FORMAT, REGISTERS_ADDRESS, Description
from ropewalk.hardware.bus import WORD_BITS, MemoryTiming
from ropewalk.hardware.registers import JOB_OFFSET, flag
from ropewalk.sim.litex.calibration import start_memory
from ropewalk.sim.litex.link import PATIENCE_SECONDS, Link
from ropewalk.sim.litex.memory import BoardMemory

_POLL_SECONDS = 0.002


class LitexTransport:
    """It refuses another design's bitstream, starts the memory if nobody has, and ends any job that was left running.

    `timing` is the nearest that the cycle models have to the board's memory.
    """

    def __init__(self, url: str, design: MemoryDesign, *, progress: bool = False) -> None:
        self._link, self._offsets = Link(url), design.registers.all_offsets
        self.close = self._link.close
        try:
            self.board = board = self._identify(design)
            self.memory = BoardMemory(self._link, board, progress=progress)
            start_memory(self.memory)
            self.reset()
        except BaseException:
            self.close()
            raise
        self.read, self.write, self.memory_bytes = self.memory.read, self.memory.write, board.memory_bytes
        self.timing = MemoryTiming(bandwidth=min(board.word_bytes / design.bus.bytes, 1) / board.word_cycles)

    @property
    def is_open(self) -> bool:
        return self._link.is_open

    def read_register(self, offset: int) -> int:
        return self._link[REGISTERS_ADDRESS + offset]

    def write_register(self, offset: int, word: int) -> None:
        if offset == self._offsets["control"]:
            self._awaited = self._counted = 0
        if offset < JOB_OFFSET:
            self._link[REGISTERS_ADDRESS + offset] = word
        else:
            self._link.set(REGISTERS_ADDRESS + offset, word)

    def wait(self, cycles: int) -> bool:
        """The interrupt does not reach the host, so this polls. The job's own counter tells the time."""
        self._awaited += cycles
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._counted < self._awaited:
            passed = (self._read("cycles") - self._counted) % (1 << WORD_BITS)
            if self._read("state") & flag("state", "done"):
                return True
            if passed:
                self._counted, deadline = self._counted + passed, time.monotonic() + PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise HardwareError(
                    f"{self._link.url}: the job stands still; run it again, or else reload the bitstream"
                )
            time.sleep(_POLL_SECONDS)
        return False

    def reset(self) -> None:
        """A job is stopped first, as a reset would leave its bursts open in the memory controller."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._read("state") & flag("state", "busy"):
            if time.monotonic() > deadline:
                raise HardwareError(f"{self._link.url}: a job hangs, and does not stop; load the bitstream again")
            self.write_register(self._offsets["control"], flag("control", "stop"))
            time.sleep(_POLL_SECONDS)
        self._link[self.board.csrs["host_reset"]] = 1

    def _read(self, name: str) -> int:
        return self.read_register(self._offsets[name])

    def _identify(self, design: MemoryDesign) -> Description:
        link, build, advice = self._link, self._read("build"), "load the one that ropewalk board makes for this config"
        # A SoC that is not ours may take a million cycles over each word.
        is_ours = link.read(DESCRIPTION_ADDRESS, 1).tobytes() == b'{"fo'
        fields = json.loads(link.read(DESCRIPTION_ADDRESS, DESCRIPTION_BYTES // 4).tobytes()) if is_ours else {}
        if fields.get("format") != FORMAT:
            raise InputError(f"{link.url}: wrong bitstream: it is not from this version of Ropewalk; {advice}")
        if build != design.build:
            held = f"{fields['design']}, of build {build:#010x}"
            raise InputError(
                f"{link.url}: wrong bitstream: it holds {held}, and {design.name} has {design.build:#010x}; {advice}"
            )
        return Description(**fields)
