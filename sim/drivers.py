"""cocotb drivers for a design's ports, for our bench and for yours."""

import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, Event, RisingEdge
from cocotb.utils import get_sim_steps
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamMonitor, AxiStreamSink, AxiStreamSource

from ropewalk.hardware.command import COMMAND_PORT

PERIOD_NS = 10


class Watched:
    """The first fault sets `faulted` and leaves its description in `fault`."""

    def __init__(self, dut: Any) -> None:
        self.dut = dut
        self.fault: str | None = None
        self.faulted = Event()

    def fail(self, description: str) -> None:
        self.fault = self.fault or description
        self.faulted.set()


class Harness(Watched):
    """Clock, reset, a cocotbext-axi source on each input and a sink on each output.

    With `stall`, each port idles on about that share of cycles. A breach of the stream rules, or an X
    where a value is read, sets `faulted` and leaves its description in `fault`.
    """

    def __init__(
        self, dut: Any, inputs: Sequence[str], output: str | Sequence[str], *, stall: float = 0, seed: int = 0
    ) -> None:
        super().__init__(dut)
        dut.rst.value = 1
        self.sources = {prefix: self._attach(AxiStreamSource, prefix) for prefix in inputs}
        outputs = [output] if isinstance(output, str) else output
        self.sinks = {prefix: self._attach(AxiStreamSink, prefix) for prefix in outputs}
        self.sink = self.sinks[outputs[-1]]
        # For each job received, the clock edges from the first beat of `sink` to its last.
        self.spans: list[int] = []
        self.commands = self._attach(AxiStreamMonitor, COMMAND_PORT)
        Clock(dut.clk, PERIOD_NS, "ns").start(start_high=False)
        if stall:
            for prefix, port in (self.sources | self.sinks).items():
                idles = pauses(random.Random(f"{seed} {prefix}"), stall)
                port.set_pause_generator(_until_valid(idles, port.bus.tvalid) if prefix in outputs else idles)
            for prefix in outputs:
                cocotb.start_soon(self._watch_held_beats(prefix))

    def _attach(self, kind: Any, prefix: str) -> Any:
        harness = self

        class Reporting(kind):
            async def _run(self) -> None:
                try:
                    await super()._run()
                except ValueError:
                    harness.fail(f"the design drives X or Z on {prefix}")

        logging.getLogger(f"cocotb.{self.dut._name}.{prefix}").setLevel(logging.ERROR)
        bus = AxiStreamBus.from_prefix(self.dut, prefix, case_insensitive=False)
        return Reporting(bus, self.dut.clk, self.dut.rst, byte_lanes=1)

    async def reset(self, cycles: int = 1) -> None:
        """Resets the design, and drops whatever was queued or received."""
        self.dut.rst.value = 1
        await ClockCycles(self.dut.clk, cycles)
        for port in (*self.sources.values(), *self.sinks.values(), self.commands):
            port.clear()
        self.dut.rst.value = 0

    def send(self, beats: Mapping[str, Sequence[int]]) -> None:
        """Queues one job: for each input's prefix, its beats."""
        for prefix, words in beats.items():
            if words:
                self.sources[prefix].send_nowait(AxiStreamFrame(list(words)))

    async def receive(self) -> tuple[list[int], int]:
        """As `receive_all`, with the beats of the last output alone."""
        beats, cycles = await self.receive_all()
        return beats.popitem()[1], cycles

    async def receive_all(self) -> tuple[dict[str, list[int]], int]:
        """The next job's beats on each output, and the clock edges from its command to the last of them."""
        command, frames = await self.commands.recv(), {prefix: await sink.recv() for prefix, sink in self.sinks.items()}
        elapsed = max(frame.sim_time_end for frame in frames.values()) - command.sim_time_start
        period, last = get_sim_steps(PERIOD_NS, "ns"), next(reversed(frames.values()))
        self.spans.append((last.sim_time_end - last.sim_time_start) // period)
        return {prefix: list(x.tdata) for prefix, x in frames.items()}, elapsed // period

    async def _watch_held_beats(self, prefix: str) -> None:
        bus, held = self.sinks[prefix].bus, None
        while True:
            await RisingEdge(self.dut.clk)
            if self.dut.rst.value != 0:
                held = None
                continue
            offered = (bus.tdata.value, bus.tlast.value) if bus.tvalid.value == 1 else None
            if held is not None and offered != held:
                self.fail(f"{prefix} changed or withdrew a beat while tready was low")
            held = offered if bus.tready.value == 0 else None


def _until_valid(idles: Iterator[bool], valid: Any) -> Iterator[bool]:
    """A sink may wait for valid before it raises ready, so a design must not wait the other way round."""
    for cycle, is_idle in enumerate(idles):
        while cycle % 16 == 0 and valid.value != 1:
            yield True
        yield is_idle


def pauses(rng: random.Random, share: float) -> Iterator[bool]:
    """Mostly single cycles, and now and then a stretch that is long enough to fill a FIFO."""
    while True:
        yield from [rng.random() < share] * (rng.randint(2, 100) if rng.random() < 0.02 else 1)
