"""Cuts runs of bytes into bursts, and into bus words."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.hardware.bus import Bus
from ropewalk.rtl.bus.signatures import slot_layout
from ropewalk.rtl.memory.queue import Queue
from ropewalk.spacetime import bus_timing

_INCR = 1
_BUFFERABLE_AND_MODIFIABLE = 0b0011


def _last_byte(bus: Bus, run: data.View) -> Value:
    """Counted from the start of the run's first word."""
    return (run.address[: bus.offset_bits] + run.length - 1)[:-1].as_unsigned()


class Bursts(wiring.Component):
    """One burst a cycle, a run's first two cycles after the run. Beats are of full width, and the ID is 0."""

    def __init__(self, bus: Bus, run: data.StructLayout) -> None:
        self.bus = bus
        address = data.StructLayout(bus.channels["ar"].fields)
        super().__init__({"i": In(stream.Signature(run)), "o": Out(stream.Signature(address)), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, run, burst = self.bus, self.i.payload, self.o.payload
        further = _last_byte(bus, run)[bus.offset_bits :]
        word = Signal(bus.address_bits - bus.offset_bits, reset_less=True)
        # As in AxLEN, both count the beats after the first.
        left, room = Signal.like(further, name="left", reset_less=True), ~word[: exact_log2(bus.burst_beats)]
        fits, moves = left <= room, self.o.ready | ~self.o.valid
        busy = Signal()

        m.d.comb += [self.i.ready.eq(~busy | (moves & fits)), self.idle.eq(~busy & ~self.o.valid)]
        with m.If(self.i.ready):
            m.d.sync += [busy.eq(self.i.valid), word.eq(run.address[bus.offset_bits :]), left.eq(further)]
        with m.Elif(moves):
            m.d.sync += [word.eq((word[len(room) :] + 1).shift_left(len(room))), left.eq(left - room - 1)]

        start = Signal.like(word, name="start")
        length = Signal(len(room), reset_less=True)
        with m.If(moves):
            m.d.sync += [self.o.valid.eq(busy), start.eq(word), length.eq(Mux(fits, left, room))]
        m.d.comb += [
            burst.addr.eq(start.shift_left(bus.offset_bits)),
            burst.len.eq(length),
            burst.size.eq(bus.offset_bits),
            burst.burst.eq(_INCR),
            burst.cache.eq(_BUFFERABLE_AND_MODIFIABLE),
        ]
        return m


class Slots(wiring.Component):
    """One slot a cycle for each bus word of each run, the first a cycle after the run."""

    def __init__(self, bus: Bus, run: data.StructLayout) -> None:
        self.bus = bus
        super().__init__({"i": In(stream.Signature(run)), "o": Out(stream.Signature(slot_layout(bus, run)))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, run, slot = self.bus, self.i.payload, self.o.payload
        # A word less in the same sum: the run comes from a block RAM, too late for two adders in a row.
        before_last = run.address[: bus.offset_bits] + run.length - (1 + bus.bytes)
        tag = Signal.like(run.tag, name="tag", reset_less=True)
        offset, end = (Signal(bus.offset_bits, name=name, reset_less=True) for name in ("offset", "end_offset"))
        beat = Signal(range(bus.burst_beats), reset_less=True)
        first = Signal(reset_less=True)
        # Ends at -1, so that `last` is a register's bit.
        left = Signal(signed(len(_last_byte(bus, run)[bus.offset_bits :]) + 1), reset_less=True)

        m.d.comb += self.i.ready.eq(~self.o.valid | (self.o.ready & slot.last))
        with m.If(self.i.ready):
            m.d.sync += [
                self.o.valid.eq(self.i.valid),
                Value.cast(tag).eq(run.tag),
                Cat(offset, beat).eq(run.address),
                Cat(end, left).eq(before_last),
                first.eq(1),
            ]
        with m.Elif(self.o.ready):
            m.d.sync += [beat.eq(beat + 1), first.eq(0), left.eq(left - 1)]
        m.d.comb += [
            Value.cast(slot.tag).eq(tag),
            slot.offset.eq(offset),
            slot.keep.eq(Cat(~(first & (offset > n)) & ~(slot.last & (end < n)) for n in range(bus.bytes))),
            slot.first.eq(first),
            slot.last.eq(left[-1]),
            slot.ends_burst.eq(slot.last | beat.all()),
        ]
        return m


class OpenRuns(wiring.Component):
    """Sends each run's bursts at once, and keeps the run until its slots are used. `stop` admits no more."""

    def __init__(self, bus: Bus, run: data.StructLayout) -> None:
        self.bus, self.run = bus, run
        super().__init__(
            {
                "i": In(stream.Signature(run)),
                "stop": In(1),
                "bursts": Out(stream.Signature(data.StructLayout(bus.channels["ar"].fields))),
                "slots": Out(stream.Signature(slot_layout(bus, run))),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus = self.bus
        within_burst = bus.offset_bits + exact_log2(bus.burst_beats)
        kept = data.StructLayout(self.run.members | {"address": within_burst})
        m.submodules.bursts = bursts = Bursts(bus, self.run)
        m.submodules.waiting = waiting = Queue(kept, depth=bus_timing.OPEN_RUNS)
        m.submodules.slots = slots = Slots(bus, kept)

        run, admits = self.i.payload, waiting.i.ready & ~self.stop
        m.d.comb += [
            self.i.ready.eq(bursts.i.ready & admits),
            bursts.i.valid.eq(self.i.valid & admits),
            bursts.i.payload.eq(run),
            waiting.i.valid.eq(self.i.valid & self.i.ready),
            waiting.i.payload.eq(Cat(run.address[:within_burst], run.length, run.tag)),
            self.idle.eq(bursts.idle & waiting.idle & ~slots.o.valid),
        ]
        wiring.connect(m, waiting.o, slots.i)
        wiring.connect(m, bursts.o, wiring.flipped(self.bursts))
        wiring.connect(m, slots.o, wiring.flipped(self.slots))
        return m
