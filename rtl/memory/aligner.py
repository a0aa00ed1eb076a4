"""Moves packets of elements from words of one width, and any alignment, to words of another."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.rtl.axis import beat
from ropewalk.rtl.memory.skid import SkidBuffer
from ropewalk.rtl.memory.window import rotated
from ropewalk.rtl.pipeline import named


class Aligner(wiring.Component):
    """Joins pieces into packets. A piece is `count` elements of `data` from `start`; `last` ends a packet.

    A packet begins a new word of `o`, at the `lead` of its first piece. Elements around it are arbitrary. A piece
    enters and a word leaves on every cycle, three cycles apart, unless the other side is the slower. If `o` goes
    straight into a RAM, it need not be `registered`, and comes a cycle sooner.
    """

    def __init__(self, bits: int, *, inputs: int, outputs: int, registered: bool = True) -> None:
        self.bits, self.outputs, self.registered = bits, outputs, registered
        # A row is a whole number of output words, and so long that a piece completes one at most.
        self.row_words = -(-inputs // outputs)
        piece = data.StructLayout(
            {
                "data": data.ArrayLayout(bits, inputs),
                "start": range(inputs),
                "count": range(inputs + 1),
                "lead": range(outputs),
                "last": 1,
            }
        )
        super().__init__({"i": In(stream.Signature(piece)), "o": Out(beat(data.ArrayLayout(bits, outputs)))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        piece, columns = self.i.payload, self.row_words * self.outputs
        row = data.ArrayLayout(self.bits, columns)
        layout = data.StructLayout({"data": row, "last_word": range(self.row_words), "last": 1})
        made = taken = stream.Signature(layout).create(path=("row",))
        if self.registered:
            m.submodules.rows = rows = SkidBuffer(layout)
            made, taken = rows.i, rows.o

        def stage(value: Value, name: str, *, reset: bool = False) -> Signal:
            register = Signal(len(Value.cast(value)), name=name, reset_less=not reset)
            with m.If(self.i.ready):
                m.d.sync += register.eq(value)
            return register

        # Where the piece goes in the row.
        fresh = Signal(init=1)
        filled = Signal(range(columns), reset_less=True)
        at = named(m, Mux(fresh, piece.lead, filled), "at")
        end = named(m, at + piece.count, "end_column")
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += [fresh.eq(piece.last), filled.eq(Mux(end >= columns, end - columns, end))]
        turn = stage(Mux(at < piece.start, at + columns - piece.start, at - piece.start)[: len(filled)], "turn")
        kept, end = stage(Mux(fresh, 0, filled), "kept"), stage(end, "placed_end")
        last, elements = stage(piece.last, "placed_last"), stage(piece.data, "placed")

        padded = [
            *(elements.word_select(n, self.bits) for n in range(len(piece.data))),
            *[Const(0, self.bits)] * columns,
        ]
        turned = data.View(row, stage(Cat(rotated(padded[:columns], turn, -1, "placed")), "turned"))
        valid = stage(stage(self.i.valid, "placed_valid", reset=True), "turned_valid", reset=True)
        keeps = stage(Cat(kept > n for n in range(columns)), "keeps")
        emits, spills = stage(last | (end >= columns), "emits"), stage(last & (end > columns), "spills")
        tail = Mux(end > columns, end - columns, end)
        words = sum((tail > n for n in range(self.outputs, columns, self.outputs)), Const(0))
        last_word, last = stage(words, "last_word"), stage(last, "turned_last")

        # What spills past a packet's last full row leaves by itself, beside a piece that completes no row.
        held = Signal(row, reset_less=True)
        flushing = Signal()
        held_last_word, out = Signal.like(last_word, name="held_last_word"), made.payload
        m.d.comb += [
            self.i.ready.eq(~valid | Mux(emits, made.ready & ~flushing, made.ready | ~flushing)),
            made.valid.eq(flushing | (valid & emits)),
            out.last.eq(flushing | (last & ~spills)),
            out.last_word.eq(Mux(flushing, held_last_word, Mux(out.last, last_word, self.row_words - 1))),
            *(out.data[n].eq(Mux(flushing | keeps[n], held[n], turned[n])) for n in range(columns)),
        ]
        with m.If(valid & self.i.ready):
            m.d.sync += [flushing.eq(spills), held_last_word.eq(last_word)]
            m.d.sync += [held[n].eq(Mux(keeps[n] & ~emits, held[n], turned[n])) for n in range(columns)]
        with m.Elif(made.ready):
            m.d.sync += flushing.eq(0)

        whole = taken.payload
        word = Signal(range(self.row_words))
        ends_row = word == whole.last_word if self.row_words > 1 else Const(1)
        m.d.comb += [
            self.o.valid.eq(taken.valid),
            self.o.payload.data.eq(whole.data.as_value().word_select(word, self.bits * self.outputs)),
            self.o.payload.last.eq(whole.last & ends_row),
            taken.ready.eq(self.o.ready & ends_row),
        ]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += word.eq(Mux(ends_row, 0, word + 1))
        return m
