"""Watches an accelerator's ports on every clock edge: the AXI rules that concern single cycles, and a trace.

The rules that concern whole bursts are applied to the trace, by `bus_rules`.
"""

from array import array
from collections.abc import Callable, Iterable
from typing import Any

from cocotb.triggers import Event, RisingEdge

from ropewalk.hardware.bus import LITE_CHANNELS, Bus
from ropewalk.sim.plan import EDGES, TRACED


class _Breach(Exception):
    pass


def _known(pin: Any) -> int:
    try:
        return int(pin.value)
    except ValueError:
        raise _Breach(f"the design drives X or Z on {pin._name}") from None


class _Channel:
    """`fields` are those that the design drives. `moved` counts handshakes, and `stalls` waits for the bench."""

    def __init__(self, dut: Any, name: str, fields: Iterable[str]) -> None:
        self.name, self.valid, self.ready = name, dut[f"{name}valid"], dut[f"{name}ready"]
        self.pins = {field: dut[f"{name}{field}"] for field in fields}
        self.held: dict[str, int] | None = None
        self.offers, self.moved, self.stalls = False, 0, 0

    def sample(self) -> dict[str, int] | None:
        """The payload, if it moves on this edge."""
        self.offers, ready = bool(_known(self.valid)), _known(self.ready)
        payload = {field: _known(pin) for field, pin in self.pins.items()} if self.offers else None
        if self.held is not None and payload != self.held:
            raise _Breach(f"{self.name} changed or withdrew its payload while {self.name}ready was low")
        self.held = None if ready else payload
        self.moved += ready and self.offers
        self.stalls += self.offers and not ready if self.pins else ready and not self.offers
        return payload if ready else None


class AxiMonitor:
    """After `expect_start`, the next register write opens a job. `irq` closes it, and sets `ended` and `cycles`."""

    def __init__(self, dut: Any, fail: Callable[[str], None]) -> None:
        self.dut, self.fail = dut, fail
        self.memory = {
            x: _Channel(dut, f"m_axi_{x}", c.fields if c.from_master else ()) for x, c in Bus().channels.items()
        }
        self.lite = {
            x: _Channel(dut, f"s_axil_{x}", () if c.from_master else c.fields) for x, c in LITE_CHANNELS.items()
        }
        self.trace = {name: array("Q") for name in (*TRACED, EDGES)}
        self.ended, self.cycles = Event(), 0
        # Write bursts whose data has begun to move, or is on offer; and those whose data is complete.
        self.bursts_shown = self.bursts_sent = 0
        self.beats_asked = 0
        self._starting = self._running = False
        self._ttl = getattr(dut, EDGES, None)

    @property
    def answers(self) -> tuple[int, int]:
        """The job's read beats and write responses."""
        return self.memory["r"].moved, self.memory["b"].moved

    @property
    def counts(self) -> list[int]:
        """What the design's `COUNTERS` should hold."""
        r, w = self.memory["r"], self.memory["w"]
        return [r.moved, w.moved, r.stalls, w.stalls]

    def expect_start(self) -> None:
        self.trace = {name: array("Q") for name in (*TRACED, EDGES)}
        for channel in self.memory.values():
            channel.moved = channel.stalls = 0
        self.bursts_shown = self.bursts_sent = self.beats_asked = 0
        self._starting = True
        self.ended.clear()

    async def watch(self) -> None:
        edge = RisingEdge(self.dut.clk)
        try:
            while True:
                await edge
                if self.dut.rst.value == 0:
                    self._sample_memory()
                    self._sample_registers()
                    continue
                self._starting = self._running = False
                for channel in (*self.memory.values(), *self.lite.values()):
                    channel.held, channel.moved, channel.stalls = None, 0, 0
        except _Breach as breach:
            self.fail(str(breach))

    def _sample_memory(self) -> None:
        self.cycles += self._running
        # The last job's value stands until the start has taken effect.
        if self._ttl is not None and self._running and self.cycles > 1:
            edges, level = self.trace[EDGES], _known(self._ttl)
            edges.extend((self.cycles, level) if level != (edges[-1] if edges else 0) else ())
        if _known(self.dut.irq) and self._running:
            self._running = False
            self.ended.set()
        for name, channel in self.memory.items():
            payload = channel.sample()
            if channel.offers and not self._running:
                raise _Breach(f"{channel.name}valid is high outside a job: before its start, or after its irq")
            if name == "w" and channel.offers:
                self.bursts_shown = self.bursts_sent + 1
                self.bursts_sent += bool(payload and payload["last"])
            if name == "ar" and payload:
                self.beats_asked += payload["len"] + 1
            if payload:
                self.trace[name].extend(payload[field] for field in TRACED[name])

    def _sample_registers(self) -> None:
        aw, w, b, ar, r = self.lite.values()
        writes, reads, answered = min(aw.moved, w.moved), ar.moved, (b.moved, r.moved)
        for channel in self.lite.values():
            channel.sample()
        for channel, asked, given in zip((b, r), (writes, reads), answered, strict=True):
            if channel.offers and given >= asked:
                raise _Breach(f"{channel.name}valid is high with no request to answer")
        if self._starting and min(aw.moved, w.moved) > writes:
            self._starting, self._running, self.cycles = False, True, 0
