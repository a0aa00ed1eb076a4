"""From strided tensors in memory to a stream."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.rtl.axis import beat
from ropewalk.rtl.bus.signatures import reads
from ropewalk.rtl.memory.aligner import Aligner
from ropewalk.rtl.memory.queue import Queue
from ropewalk.rtl.memory.skid import SkidBuffer
from ropewalk.rtl.memory.splitter import Splitter
from ropewalk.rtl.pipeline import gated
from ropewalk.rtl.tensor.descriptor import Elements, Pattern
from ropewalk.rtl.tensor.generator import AddressGenerator
from ropewalk.spacetime.tensor_timing import aligned_at_once, buffer_words, most_words


class TensorReader(wiring.Component):
    """Reads each of `tensors`. It is `idle` once it has asked for all their runs; `ends` is the generator's.

    With `elements`, `o` gives those, each packet from a new beat, and a run is asked for only once there is room
    for it. Without, `o` gives the bus words as they lie in memory, and the engine must have room for the tensor.
    A run with a `lead` in its tag is a packet of its own, which starts at that element of a beat.
    """

    def __init__(self, pattern: Pattern, elements: Elements | None = None) -> None:
        self.pattern, self.elements = pattern, elements
        port = reads(pattern.bus, pattern.run)
        super().__init__(
            {
                "tensors": In(stream.Signature(pattern.descriptor)),
                "reads": Out(port),
                "o": Out(beat(elements.layout)) if elements else port.members["words"].flip(),
                "ends": Out(len(pattern.counts) + 1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.addresses = addresses = AddressGenerator(self.pattern)
        wiring.connect(m, wiring.flipped(self.tensors), addresses.i)
        m.d.comb += [self.ends.eq(addresses.ends), self.idle.eq(addresses.idle & ~self.reads.runs.valid)]
        if self.elements:
            self._gather(m, addresses, self.elements)
        else:
            m.submodules.runs = runs = SkidBuffer(self.pattern.run)
            wiring.connect(m, addresses.o, runs.i)
            wiring.connect(m, runs.o, wiring.flipped(self.reads.runs))
            wiring.connect(m, wiring.flipped(self.reads.words), wiring.flipped(self.o))
        return m

    def _gather(self, m: Module, addresses: AddressGenerator, elements: Elements) -> None:
        bus, longest, size = self.pattern.bus, self.pattern.longest, elements.size
        depth, runs, arriving = buffer_words(bus, longest, elements.ahead), self.reads.runs, self.reads.words
        per_word, part = bus.bytes // size, aligned_at_once(bus.bytes // size, elements.lanes)
        m.submodules.aligner = aligner = Aligner(8 * size, inputs=part, outputs=elements.lanes)
        wiring.connect(m, aligner.o, wiring.flipped(self.o))
        taker = aligner.i
        if part < per_word:
            m.submodules.splitter = splitter = Splitter(taker.payload.shape(), inputs=per_word)
            wiring.connect(m, splitter.o, taker)
            taker = splitter.i
        stored = data.StructLayout(taker.payload.shape().members | ({} if "lead" in self.pattern.tags else {"lead": 0}))
        m.submodules.words = words = Queue(stored, depth=depth, never_full=True)

        slot = arriving.payload.slot
        keep, lead = slot.keep[::size], slot.tag.lead if "lead" in self.pattern.tags else Const(0)
        start, end = _position(keep & ~Cat(0, keep)), _position(keep & ~Cat(keep[1:], 0))
        entry = {"data": arriving.payload.data, "start": start, "end": end, "count": end - start + 1, "lead": lead}
        entry["last"] = slot.last & (slot.tag.closes | lead.any())
        m.d.comb += [words.i.valid.eq(arriving.valid), arriving.ready.eq(1)]
        m.d.comb += [taker.valid.eq(words.o.valid), words.o.ready.eq(taker.ready)]
        for name in stored.members:
            m.d.comb += [words.i.payload[name].eq(entry[name]), taker.payload[name].eq(words.o.payload[name])]

        free = Signal(range(depth + 1), init=depth)
        freed = Signal()
        run, has_room = addresses.o.payload, free >= most_words(bus, longest)
        needed = (run.address[: bus.offset_bits] + run.length + (bus.bytes - 1))[bus.offset_bits :]
        m.d.comb += [runs.valid.eq(addresses.o.valid & has_room), runs.payload.eq(run)]
        m.d.comb += addresses.o.ready.eq(runs.ready & has_room)
        m.d.sync += freed.eq(words.o.valid & words.o.ready)
        m.d.sync += free.eq(free + freed - Mux(runs.valid & runs.ready, needed, 0))


def _position(one_hot: Value) -> Value:
    return gated((one_hot[n], n) for n in range(1, len(one_hot)))
