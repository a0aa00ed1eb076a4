"""cocotb drivers for a design with `interface: axi`, for our bench and for yours."""

import logging
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiRam, AxiResp

from ropewalk.hardware.bus import PAGE_BYTES
from ropewalk.hardware.registers import COUNTERS, WAITING, WORD_BYTES, RegisterMap, flag
from ropewalk.sim.axi_monitor import AxiMonitor
from ropewalk.sim.drivers import PERIOD_NS, Watched, pauses
from ropewalk.sim.plan import FILLER, Waits

_SHARED = RegisterMap(())
_OFFSETS = _SHARED.all_offsets


class Ram(AxiRam):
    """An `AxiRam` on the pages given to `load`. It takes any number of addresses ahead, and errs where told to."""

    def __init__(self, dut: Any) -> None:
        super().__init__(AxiBus.from_prefix(dut, "m_axi", case_insensitive=False), dut.clk, dut.rst, size=PAGE_BYTES)
        self.read_errors = self.write_errors = range(0)
        self.load([], bytearray())
        self.read_if._read, self.write_if._write = self._serve, self._store
        for name, channel in _channels(self).items():
            if name != "r":
                channel.queue_occupancy_limit = -1

    def load(self, pages: Sequence[int], memory: bytearray) -> None:
        """`memory` holds the pages of these numbers, end to end. Writes change it."""
        view = memoryview(memory)
        self._pages = {page: view[n * PAGE_BYTES :][:PAGE_BYTES] for n, page in enumerate(pages)}

    def _bytes(self, address: int, length: int, errors: range) -> memoryview:
        if max(address, errors.start) < min(address + length, errors.stop):
            raise LookupError("AxiRam answers any exception with SLVERR")
        page, offset = divmod(address, PAGE_BYTES)
        return self._pages[page][offset:][:length] if page in self._pages else memoryview(bytearray([FILLER] * length))

    async def _serve(self, address: int, length: int) -> bytes:
        return bytes(self._bytes(address, length, self.read_errors))

    async def _store(self, address: int, data: bytes) -> None:
        self._bytes(address, len(data), self.write_errors)[:] = data


class AxiHarness(Watched):
    """Clock, reset, `ram` on the AXI4 port, `host` (an `AxiLiteMaster`) on the registers, and a `monitor` on both.

    With `stall`, each of the ten channels idles on about that share of cycles.
    """

    def __init__(self, dut: Any, *, stall: float = 0, seed: int = 0) -> None:
        super().__init__(dut)
        dut.rst.value = 1
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        # Started first, so that on each edge it runs before the drivers do.
        self.monitor = AxiMonitor(dut, self.fail)
        cocotb.start_soon(self.monitor.watch())
        self.ram = Ram(dut)
        self.host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil", case_insensitive=False), dut.clk, dut.rst)
        self.waits = Waits.NEVER
        Clock(dut.clk, PERIOD_NS, "ns").start(start_high=False)

        holds = {"m_axi_aw": self._holds_address, "m_axi_w": self._holds_data, "m_axi_r": self._holds_reads}
        for prefix, port in (("m_axi", self.ram), ("s_axil", self.host)):
            for name, channel in _channels(port, f"{prefix}_").items():
                idles = pauses(random.Random(f"{seed} {name}"), stall) if stall else repeat(False)
                if stall or name in holds:
                    channel.set_pause_generator(_either(idles, holds.get(name, bool)))

    async def reset(self, cycles: int = 1) -> None:
        self.dut.rst.value = 1
        await ClockCycles(self.dut.clk, cycles)
        self.dut.rst.value = 0

    async def write(self, offset: int, word: int) -> None:
        """A write that must succeed."""
        if (await self.host.write(offset, word.to_bytes(WORD_BYTES, "little"))).resp != AxiResp.OKAY:
            self.fail(f"the write to the register at {offset:#x} was refused")

    async def read(self, name: str) -> int:
        """A control or diagnostic register."""
        words = next(x.words for x in _SHARED.all if x.name == name)
        return int.from_bytes((await self.host.read(_OFFSETS[name], words * WORD_BYTES)).data, "little")

    async def counters(self) -> dict[str, int]:
        """The bus counters and `waiting`. Verilog from before they were added has none."""
        read = {x.name: await self.host.read(_OFFSETS[x.name], WORD_BYTES) for x in (*COUNTERS, WAITING)}
        return {name: int.from_bytes(x.data, "little") for name, x in read.items() if x.resp == AxiResp.OKAY}

    async def start(self, writes: Iterable[tuple[int, int]]) -> None:
        """Sets a job up with `RegisterMap.writes`, and starts it."""
        for offset, word in writes:
            await self.write(offset, word)
        self.monitor.expect_start()
        await self.write(_OFFSETS["control"], flag("control", "start"))

    async def wait(self) -> int:
        """The clock edges from the one that took the write of `start` to the first that saw `irq`."""
        await self.monitor.ended.wait()
        return self.monitor.cycles

    async def acknowledge(self) -> None:
        await self.write(_OFFSETS["state"], flag("state", "done"))
        if self.dut.irq.value != 0:
            self.fail("irq stays high after done is cleared")

    def _holds_address(self) -> bool:
        return self.waits is Waits.ADDRESS_FOR_DATA and self.monitor.bursts_shown <= self.monitor.memory["aw"].moved

    def _holds_data(self) -> bool:
        if self.waits is Waits.WRITES_FOR_READS:
            return self.monitor.memory["r"].moved < self.monitor.beats_asked
        return self.waits is Waits.DATA_FOR_ADDRESS and self.monitor.memory["aw"].moved <= self.monitor.bursts_sent

    def _holds_reads(self) -> bool:
        return self.waits is Waits.READS_FOR_WRITES and self.monitor.memory["aw"].moved > self.monitor.bursts_sent


def _channels(port: Any, prefix: str = "") -> dict[str, Any]:
    halves = ((port.write_if, ("aw", "w", "b")), (port.read_if, ("ar", "r")))
    return {prefix + name: getattr(half, f"{name}_channel") for half, names in halves for name in names}


def _either(idles: Iterator[bool], holds: Callable[[], bool]) -> Iterator[bool]:
    return (idle or holds() for idle in idles)
