"""Reads what a core's unit consumes."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.rope.operator import OperatorSpec
from ropewalk.rtl.axis import beat
from ropewalk.rtl.bus.signatures import reads, run_layout
from ropewalk.rtl.memory.gather import Gather
from ropewalk.rtl.rope_operator.passes import chunk_layout
from ropewalk.rtl.rope_operator.walker import visit_layout
from ropewalk.spacetime.rope import operator_timing as timing

# What a read is for, in the order in which a token needs them.
TENSORS = ("sin", "cos", "x")
SIN, COS, X, POS_IDS = range(4)


def read_layout(spec: OperatorSpec) -> data.StructLayout:
    tag = data.StructLayout({"tensor": range(POS_IDS + 1), "closes": 1, "core": range(spec.cores)})
    return run_layout(spec.bus, longest=spec.chunk_bytes, tag=tag)


class Fetcher(wiring.Component):
    """Asks for each token's `rows` of sin and cos and then for its `heads`, as far ahead as there is room.

    It takes every word on the cycle that it is offered.
    """

    def __init__(self, spec: OperatorSpec) -> None:
        self.spec = spec
        bus, unit = spec.bus, spec.unit
        self.elements = {name: unit.lanes * (2 if name == "x" else 1) for name in TENSORS}
        super().__init__(
            {
                "chunk": In(chunk_layout(spec)),
                "heads": In(stream.Signature(visit_layout(bus.address_bits))),
                "rows": In(stream.Signature(bus.address_bits)),
                "reads": Out(reads(bus, read_layout(spec))),
            }
            | {name: Out(beat(data.ArrayLayout(unit.dtype.bits, n))) for name, n in self.elements.items()}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, chunk, head = self.spec, self.chunk, self.heads.payload
        runs, words = self.reads.runs, self.reads.words
        run = Signal.like(runs.payload, name="run", reset_less=True)
        waiting = Signal()
        moves, shift = ~waiting | (runs.valid & runs.ready), exact_log2(spec.element_bytes)

        table = Signal(range(X + 1), init=SIN)
        wants_row = head.opens & ~chunk.copies & (table != X)
        offers = self.heads.valid & (self.rows.valid | ~wants_row)
        m.d.comb += [
            self.heads.ready.eq(moves & ~wants_row),
            self.rows.ready.eq(moves & self.heads.valid & wants_row & (table == COS)),
            runs.payload.eq(run),
            words.ready.eq(1),
        ]
        with m.If(moves):
            m.d.sync += [
                waiting.eq(offers),
                run.address.eq(
                    Mux(wants_row, self.rows.payload + Mux(table == SIN, chunk.sin, chunk.cos), head.address)
                ),
                run.length.eq(Mux(wants_row, chunk.rotary_dim[1:], chunk.length).shift_left(shift)),
                run.tag.tensor.eq(Mux(wants_row, table, X)),
                run.tag.closes.eq(wants_row | head.closes),
            ]
            with m.If(offers):
                m.d.sync += table.eq(Mux(wants_row, table + 1, SIN))

        admitted, slot = [], words.payload.slot
        for tensor, (name, elements) in enumerate(self.elements.items()):
            longest, depth = timing.longest_run(spec, name), timing.buffer_words(spec, name)
            m.submodules[name] = gather = Gather(
                spec.bus, spec.element_bytes, elements=elements, longest=longest, depth=depth
            )
            admitted.append((run.tag.tensor == tensor) & gather.has_room)
            m.d.comb += [
                gather.reserve.eq(waiting & admitted[-1] & runs.ready),
                gather.offset.eq(run.address),
                gather.length.eq(run.length),
                gather.arrives.eq(words.valid & (slot.tag.tensor == tensor)),
                gather.word.eq(words.payload.data),
                gather.keep.eq(slot.keep),
                gather.closes.eq(slot.last & slot.tag.closes),
            ]
            wiring.connect(m, gather.o, wiring.flipped(getattr(self, name)))
        m.d.comb += runs.valid.eq(waiting & Cat(admitted).any())
        return m
