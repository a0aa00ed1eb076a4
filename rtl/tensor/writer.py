"""From a stream to strided tensors in memory."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.rtl.axis import beat
from ropewalk.rtl.bus.runs import Slots
from ropewalk.rtl.bus.signatures import slot_layout, writes
from ropewalk.rtl.memory.aligner import Aligner
from ropewalk.rtl.memory.queue import Queue
from ropewalk.rtl.memory.skid import SkidBuffer
from ropewalk.rtl.pipeline import named
from ropewalk.rtl.tensor.descriptor import Elements, Pattern
from ropewalk.rtl.tensor.generator import AddressGenerator
from ropewalk.spacetime.tensor_timing import buffer_words

_WAITING_RUNS = 16


class TensorWriter(wiring.Component):
    """Writes each of `tensors`, and is `finished` after the one that ends the job.

    With `elements`, `i` takes those, each packet from a new beat. A run is offered once all its words are here, so
    the W channel never waits, and `last` marks its last word. Without, `i` takes a bus word for each of `slots`,
    and the engine must hold the whole tensor.
    """

    def __init__(self, pattern: Pattern, elements: Elements | None = None) -> None:
        self.pattern, self.elements = pattern, elements
        bus, run = pattern.bus, pattern.run
        ports = {"tensors": In(stream.Signature(pattern.descriptor)), "writes": Out(writes(bus, run))}
        if elements:
            ports |= {"i": In(stream.Signature(elements.layout)), "last": Out(1)}
        else:
            ports |= {"i": In(stream.Signature(bus.width)), "slots": Out(stream.Signature(slot_layout(bus, run)))}
        super().__init__(ports | {"idle": Out(1), "finished": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.addresses = addresses = AddressGenerator(self.pattern)
        wiring.connect(m, wiring.flipped(self.tensors), addresses.i)
        empty = self._scatter(m, addresses, self.elements) if self.elements else self._ask_for_words(m, addresses)
        m.d.comb += [self.idle.eq(addresses.idle & empty), self.finished.eq(addresses.ended & self.idle)]
        return m

    def _ask_for_words(self, m: Module, addresses: AddressGenerator) -> Value:
        m.submodules.runs = runs = SkidBuffer(self.pattern.run)
        m.submodules.word_slots = slots = Slots(self.pattern.bus, self.pattern.run)
        wiring.connect(m, addresses.o, runs.i)
        wiring.connect(m, slots.o, wiring.flipped(self.slots))
        wiring.connect(m, wiring.flipped(self.i), wiring.flipped(self.writes.words))
        # Each run goes to the bus and to the engine together.
        for one, other in ((self.writes.runs, slots.i), (slots.i, self.writes.runs)):
            m.d.comb += [one.valid.eq(runs.o.valid & other.ready), one.payload.eq(runs.o.payload)]
        m.d.comb += runs.o.ready.eq(self.writes.runs.ready & slots.i.ready)
        return ~runs.o.valid

    def _scatter(self, m: Module, addresses: AddressGenerator, elements: Elements) -> Value:
        bus, runs, run, shift = self.pattern.bus, addresses.o, addresses.o.payload, exact_log2(elements.size)
        depth = buffer_words(bus, self.pattern.longest, elements.ahead)
        # A row of several words takes as many cycles to leave, in which short beats must be able to fill the next.
        per_word = bus.bytes >> shift
        registered = elements.lanes > per_word
        aligner = Aligner(8 * elements.size, inputs=elements.lanes, outputs=per_word, registered=registered)
        m.submodules.aligner = aligner
        m.submodules.waiting = waiting = Queue(self.pattern.run, depth=_WAITING_RUNS)
        m.submodules.buffer = buffer = Queue(beat(bus.width).members["payload"].shape, depth=depth)

        # Cuts each beat into the pieces that belong to one run.
        fresh = Signal(init=1)
        column = Signal(range(elements.lanes))
        rest = Signal(len(run.length) - shift, reset_less=True)
        given, count = (
            (self.i.payload[x] for x in ("data", "count")) if elements.is_ragged else (self.i.payload, elements.lanes)
        )
        left, room = named(m, Mux(fresh, run.length[shift:], rest), "left"), (count - column).as_unsigned()
        ends_run = named(m, left <= room, "ends_run")
        ends_beat = named(m, (left >= room) | run.tag.closes, "ends_beat")
        moves = aligner.i.ready | ~aligner.i.valid
        cuts = named(m, runs.valid & self.i.valid & waiting.i.ready & moves, "cuts")
        piece = Signal.like(aligner.i.payload, name="piece", reset_less=True)
        with m.If(moves):
            m.d.sync += [
                aligner.i.valid.eq(cuts),
                piece.data.eq(given),
                piece.start.eq(column),
                piece["count"].eq(Mux(ends_run, left, room)),
                piece.lead.eq(run.address[shift : bus.offset_bits]),
                piece.last.eq(ends_run),
            ]
        with m.If(cuts):
            m.d.sync += [fresh.eq(ends_run), rest.eq(left - room), column.eq(Mux(ends_beat, 0, column + left))]
        m.d.comb += [aligner.i.payload.eq(piece), self.i.ready.eq(cuts & ends_beat), runs.ready.eq(cuts & ends_run)]
        m.d.comb += [waiting.i.valid.eq(runs.ready), waiting.i.payload.eq(run)]
        m.d.comb += [buffer.i.valid.eq(aligner.o.valid), buffer.i.payload.eq(aligner.o.payload)]
        m.d.comb += aligner.o.ready.eq(buffer.i.ready)

        # Runs that are whole in the buffer and not yet offered, and those that have not yet left it.
        whole = Signal(range(_WAITING_RUNS + 2))
        unsent = Signal(range(depth + _WAITING_RUNS + 2))
        stored, sent = (port.valid & port.ready & port.payload.last for port in (buffer.i, buffer.o))
        offer, words = self.writes.runs, self.writes.words
        m.d.comb += [offer.valid.eq(waiting.o.valid & whole.any()), offer.payload.eq(waiting.o.payload)]
        m.d.comb += [waiting.o.ready.eq(offer.valid & offer.ready), buffer.o.ready.eq(words.ready)]
        m.d.comb += [words.valid.eq(buffer.o.valid), words.payload.eq(buffer.o.payload.data)]
        m.d.comb += self.last.eq(buffer.o.payload.last)
        m.d.sync += [whole.eq(whole + stored - waiting.o.ready), unsent.eq(unsent + runs.ready - sent)]
        return unsent == 0
