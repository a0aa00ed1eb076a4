"""From runs of elements in memory to beats of a stream."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.bus import Bus
from ropewalk.rtl.axis import beat
from ropewalk.rtl.memory.aligner import Aligner
from ropewalk.rtl.memory.queue import Queue
from ropewalk.rtl.pipeline import gated
from ropewalk.spacetime.rope.operator_timing import most_words


class Gather(wiring.Component):
    """Buffers the bus words of runs, and sends their elements on, `elements` a beat. It never refuses a word.

    Pulse `reserve`, only while `has_room`, with the `offset` in its first word and the `length` in bytes of each run
    that is asked for. Its words come on `arrives`; `closes` marks the last of a packet, which may join several runs.
    """

    def __init__(self, bus: Bus, element_bytes: int, *, elements: int, longest: int, depth: int) -> None:
        self.bus, self.element_bytes, self.elements, self.depth = bus, element_bytes, elements, depth
        self.most_words = most_words(bus, longest)
        super().__init__(
            {
                "has_room": Out(1),
                "reserve": In(1),
                "offset": In(bus.offset_bits),
                "length": In(range(longest + 1)),
                "arrives": In(1),
                "word": In(bus.width),
                "keep": In(bus.bytes),
                "closes": In(1),
                "o": Out(beat(data.ArrayLayout(8 * element_bytes, elements))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, size = self.bus, self.element_bytes
        m.submodules.aligner = aligner = Aligner(8 * size, inputs=bus.bytes // size, outputs=self.elements)
        members = aligner.i.payload.shape().members
        stored = data.StructLayout({name: members[name] for name in ("data", "start", "count", "last")})
        m.submodules.words = words = Queue(stored, depth=self.depth)

        keep = self.keep[::size]
        start, stop = _position(keep & ~Cat(0, keep)), _position(Cat(0, keep) & ~Cat(keep, 0))
        entry = words.i.payload
        m.d.comb += [words.i.valid.eq(self.arrives), entry.data.eq(self.word), entry.last.eq(self.closes)]
        m.d.comb += [entry.start.eq(start), entry["count"].eq(stop - start)]
        m.d.comb += [aligner.i.valid.eq(words.o.valid), words.o.ready.eq(aligner.i.ready)]
        m.d.comb += [aligner.i.payload[name].eq(words.o.payload[name]) for name in stored.members]
        wiring.connect(m, aligner.o, wiring.flipped(self.o))

        free = Signal(range(self.depth + 1), init=self.depth)
        freed = Signal()
        needed = (self.offset + self.length + (bus.bytes - 1))[bus.offset_bits :]
        m.d.sync += [freed.eq(words.o.valid & words.o.ready), free.eq(free + freed - Mux(self.reserve, needed, 0))]
        m.d.comb += self.has_room.eq(free >= self.most_words)
        return m


def _position(one_hot: Value) -> Value:
    return gated((one_hot[n], n) for n in range(1, len(one_hot)))
