"""From beats of a stream to runs of elements in memory."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.hardware.bus import Bus
from ropewalk.rtl.axis import beat
from ropewalk.rtl.memory.aligner import Aligner
from ropewalk.rtl.memory.queue import Queue
from ropewalk.rtl.pipeline import named

_WAITING_RUNS = 16


class Scatter(wiring.Component):
    """Lays the elements of `i` out as the bus words of runs, each `length` elements long.

    A run takes up where the one before ended, unless that one `closes` its packet and drops the rest of its beat.
    Its address goes on to `complete` once all its `words` are here, so the W channel never waits for them. `depth`
    must hold the longest run, and twice that for one beat a cycle.
    """

    def __init__(self, bus: Bus, element_bytes: int, *, elements: int, longest: int, depth: int) -> None:
        self.bus, self.element_bytes, self.elements, self.depth = bus, element_bytes, elements, depth
        super().__init__(
            {
                "length": In(range(longest // element_bytes + 1)),
                "runs": In(stream.Signature(data.StructLayout({"address": bus.address_bits, "closes": 1}))),
                "i": In(stream.Signature(data.ArrayLayout(8 * element_bytes, elements))),
                "complete": Out(stream.Signature(bus.address_bits)),
                "words": Out(beat(bus.width)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, size, run = self.bus, self.element_bytes, self.runs.payload
        m.submodules.aligner = aligner = Aligner(8 * size, inputs=self.elements, outputs=bus.bytes // size)
        m.submodules.waiting = waiting = Queue(bus.address_bits, depth=_WAITING_RUNS)
        m.submodules.buffer = buffer = Queue(self.words.payload.shape(), depth=self.depth)

        # Cuts each beat into the pieces that belong to one run.
        fresh = Signal(init=1)
        column = Signal(range(self.elements))
        rest = Signal.like(self.length, name="rest", reset_less=True)
        left, room = named(m, Mux(fresh, self.length, rest), "left"), (self.elements - column).as_unsigned()
        ends_run = named(m, left <= room, "ends_run")
        ends_beat = named(m, (left >= room) | run.closes, "ends_beat")
        moves = aligner.i.ready | ~aligner.i.valid
        cuts = named(m, self.runs.valid & self.i.valid & waiting.i.ready & moves, "cuts")
        piece = Signal.like(aligner.i.payload, name="piece", reset_less=True)
        with m.If(moves):
            m.d.sync += [
                aligner.i.valid.eq(cuts),
                piece.data.eq(self.i.payload),
                piece.start.eq(column),
                piece["count"].eq(Mux(ends_run, left, room)),
                piece.lead.eq(run.address[exact_log2(size) : bus.offset_bits]),
                piece.last.eq(ends_run),
            ]
        with m.If(cuts):
            m.d.sync += [fresh.eq(ends_run), rest.eq(left - room), column.eq(Mux(ends_beat, 0, column + left))]
        m.d.comb += [
            aligner.i.payload.eq(piece),
            self.i.ready.eq(cuts & ends_beat),
            self.runs.ready.eq(cuts & ends_run),
            waiting.i.valid.eq(self.runs.ready),
            waiting.i.payload.eq(run.address),
            buffer.i.valid.eq(aligner.o.valid),
            buffer.i.payload.eq(aligner.o.payload),
            aligner.o.ready.eq(buffer.i.ready),
        ]
        wiring.connect(m, buffer.o, wiring.flipped(self.words))

        # Runs that are whole in the buffer and not yet offered, and those that have not yet left it.
        whole = Signal(range(_WAITING_RUNS + 2))
        unsent = Signal(range(self.depth + _WAITING_RUNS + 2))
        stored, sent = (port.valid & port.ready & port.payload.last for port in (buffer.i, self.words))
        m.d.comb += [
            self.complete.valid.eq(waiting.o.valid & whole.any()),
            self.complete.payload.eq(waiting.o.payload),
            waiting.o.ready.eq(self.complete.valid & self.complete.ready),
            self.idle.eq(unsent == 0),
        ]
        m.d.sync += [whole.eq(whole + stored - waiting.o.ready), unsent.eq(unsent + self.runs.ready - sent)]
        return m
