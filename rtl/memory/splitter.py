"""Narrows bus words before they are aligned, which makes the aligner as narrow as its beats."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.rtl.pipeline import named


class Splitter(wiring.Component):
    """Gives a `piece` for each part of a word that has any of the elements from `start` to `end`, a cycle later."""

    def __init__(self, piece: data.StructLayout, *, inputs: int) -> None:
        elements = data.ArrayLayout(piece["data"].shape.elem_shape, inputs)
        fields = {"data": elements, "start": range(inputs), "end": range(inputs), "lead": piece["lead"].shape}
        word = data.StructLayout(fields | {"last": 1})
        super().__init__({"i": In(stream.Signature(word)), "o": Out(stream.Signature(piece))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word, piece = self.i.payload, Signal.like(self.o.payload, name="piece", reset_less=True)
        bits = exact_log2(len(piece.data))
        fresh = Signal(init=1)
        following = Signal(len(word.start) - bits, reset_less=True)
        part = named(m, Mux(fresh, word.start[bits:], following), "part")
        ends_word, moves = named(m, part == word.end[bits:], "ends_word"), self.o.ready | ~self.o.valid
        start, end = Mux(fresh, word.start[:bits], 0), word.end[:bits] | (~ends_word).replicate(bits)
        m.d.comb += [self.i.ready.eq(moves & ends_word), self.o.payload.eq(piece)]
        with m.If(moves):
            m.d.sync += [
                self.o.valid.eq(self.i.valid),
                piece.data.eq(Cat(word.data).word_select(part, piece.data.shape().size)),
                piece.start.eq(start),
                piece["count"].eq(end - start + 1),
                piece.lead.eq(word.lead),
                piece.last.eq(word.last & ends_word),
            ]
            with m.If(self.i.valid):
                m.d.sync += [fresh.eq(ends_word), following.eq(part + 1)]
        return m
