"""The two halves of the AXI4 master. No output depends on an input within a cycle, and no valid waits for a ready."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.bus import Bus
from ropewalk.rtl.bus.runs import OpenRuns
from ropewalk.rtl.bus.signatures import master, reads, writes

# SLVERR and DECERR both have this bit.
_ERROR_BIT = 1
_UNANSWERED_BITS = 10


def _members(bus: Bus, *channels: str) -> dict[str, wiring.Member]:
    port = master(bus.channels).members
    return {name: port[name] for name in channels} | {"abort": In(1), "error": Out(1), "idle": Out(1)}


class Reader(wiring.Component):
    """One word a cycle, with `bus_timing.OPEN_RUNS` runs in flight. `error` pulses beside a word that came with one.

    Under `abort` it takes no run, and drops the words of those that it has taken.
    """

    def __init__(self, bus: Bus, run: data.StructLayout) -> None:
        self.bus, self.run = bus, run
        super().__init__({"engine": In(reads(bus, run)), **_members(bus, "ar", "r")})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.runs = runs = OpenRuns(self.bus, self.run)
        wiring.connect(m, wiring.flipped(self.engine.runs), runs.i)
        wiring.connect(m, runs.bursts, wiring.flipped(self.ar))

        words = self.engine.words
        moves = words.ready | ~words.valid | self.abort
        word = Signal.like(words.payload, reset_less=True)
        arrives = self.r.valid & self.r.ready
        m.d.comb += [
            runs.stop.eq(self.abort),
            self.r.ready.eq(runs.slots.valid & moves),
            runs.slots.ready.eq(arrives),
            words.payload.eq(word),
            self.idle.eq(runs.idle & ~words.valid),
        ]
        with m.If(moves):
            m.d.sync += [words.valid.eq(arrives & ~self.abort), word.eq(Cat(runs.slots.payload, self.r.payload.data))]
        m.d.sync += self.error.eq(arrives & self.r.payload.resp[_ERROR_BIT])
        return m


class Writer(wiring.Component):
    """One word a cycle. `idle` waits for the last response, and `error` pulses after a bad one.

    Under `abort` it takes no run, and completes the bursts of those that it has taken with zeros and no strobe set.
    """

    def __init__(self, bus: Bus, run: data.StructLayout) -> None:
        self.bus, self.run = bus, run
        super().__init__({"engine": In(writes(bus, run)), **_members(bus, "aw", "w", "b")})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.runs = runs = OpenRuns(self.bus, self.run)
        wiring.connect(m, wiring.flipped(self.engine.runs), runs.i)
        wiring.connect(m, runs.bursts, wiring.flipped(self.aw))

        words, slot = self.engine.words, runs.slots.payload
        beat = Signal.like(self.w.payload, reset_less=True)
        unanswered = Signal(_UNANSWERED_BITS + 1)
        moves = self.w.ready | ~self.w.valid
        wants = runs.slots.valid & moves & ~unanswered[-1]
        sends = wants & (words.valid | self.abort)
        m.d.comb += [
            runs.stop.eq(self.abort),
            words.ready.eq(wants),
            runs.slots.ready.eq(sends),
            self.w.payload.eq(beat),
            self.b.ready.eq(1),
            self.idle.eq(runs.idle & (unanswered == 0)),
        ]
        with m.If(moves):
            m.d.sync += [
                self.w.valid.eq(sends),
                beat.data.eq(Mux(self.abort, 0, words.payload)),
                beat.strb.eq(Mux(self.abort, 0, slot.keep)),
                beat.last.eq(slot.ends_burst),
            ]
        m.d.sync += [
            unanswered.eq(unanswered + (sends & slot.ends_burst) - self.b.valid),
            self.error.eq(self.b.valid & self.b.payload.resp[_ERROR_BIT]),
        ]
        return m
