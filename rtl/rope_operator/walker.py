"""The addresses of a core's tasks in one tensor."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.base import limits
from ropewalk.rtl.rope_operator.split import SHARE, TASK


def visit_layout(address_bits: int) -> data.StructLayout:
    return data.StructLayout({"address": address_bits, "closes": 1, "opens": 1})


class Walker(wiring.Component):
    """From reset, visits `share` over the first `axes` of batch, seq and head, in two cycles a task.

    A task has a run at `bases[0]` and, with `paired`, one at `bases[1]`; its last run `closes` it. A run `opens` if
    it is the first of a token. With `seeks`, the walk first multiplies its indices by their strides, a bit a cycle;
    without, it starts at 0.
    """

    def __init__(self, address_bits: int, *, axes: int, seeks: bool) -> None:
        self.address_bits, self.axes, self.seeks = address_bits, axes, seeks
        super().__init__(
            {
                "share": In(SHARE),
                "ends": In(TASK),
                "strides": In(data.ArrayLayout(address_bits, axes)),
                "bases": In(data.ArrayLayout(address_bits, 2)),
                "paired": In(1),
                "o": Out(stream.Signature(visit_layout(address_bits))),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        share, leaves = self.share, self.o.ready | ~self.o.valid
        summing = Signal()
        # The idle cycle of a task closes up behind a stall, so that a run can follow the one before at once.
        moves = leaves | ~summing
        unsought = Signal(range(limits.BOUND_BITS + 1), init=limits.BOUND_BITS)
        seeking = unsought.any() if self.seeks else Const(0)
        ended = Signal()
        second = Signal()
        opens = Signal(init=1)
        walking = ~seeking & ~ended & ~share.empty
        with m.If(seeking):
            m.d.sync += unsought.eq(unsought - 1)

        # A task's first cycle compares the indices, and its second steps them.
        carry = walking & second & moves
        offsets: list[Value] = []
        at_last: list[Value] = []
        for axis in reversed(range(self.axes)):
            index = Signal(limits.BOUND_BITS, name=f"index{axis}")
            offset = Signal(self.address_bits, name=f"offset{axis}")
            wraps, is_last = (Signal(name=f"{name}{axis}", reset_less=True) for name in ("wraps", "is_last"))
            m.d.sync += [wraps.eq(index == self.ends[axis]), is_last.eq(index == share.last[axis])]
            adds = ~seeking | Cat(0, share.first[axis]).bit_select(unsought, 1)
            following = Mux(seeking, offset << 1, offset) + Mux(adds, self.strides[axis], 0)
            with m.If(seeking):
                m.d.sync += [index.eq(share.first[axis]), offset.eq(following)]
            with m.Elif(carry):
                m.d.sync += [index.eq(Mux(wraps, 0, index + 1)), offset.eq(Mux(wraps, 0, following))]
            if not offsets:
                ends_token = wraps
            offsets.append(offset)
            at_last.append(is_last)
            carry &= wraps
        with m.If(walking & moves):
            m.d.sync += [second.eq(~second), ended.eq(second & Cat(at_last).all()), opens.eq(second & ends_token)]

        flags = Signal(2, reset_less=True)
        inner, outer = (Signal(self.address_bits, name=name, reset_less=True) for name in ("inner", "outer"))
        run = Signal.like(self.o.payload, name="run", reset_less=True)
        with m.If(moves):
            m.d.sync += [
                summing.eq(walking & (self.paired | ~second)),
                inner.eq(offsets[0] + Mux(second, self.bases[1], self.bases[0])),
                outer.eq(sum(offsets[2:], offsets[1])),
                flags.eq(Cat(second | ~self.paired, opens)),
            ]
        with m.If(leaves):
            m.d.sync += [self.o.valid.eq(summing), run.eq(Cat((inner + outer)[: self.address_bits], flags))]
        m.d.comb += self.o.payload.eq(run)
        m.d.sync += self.done.eq((ended | share.empty) & ~summing & ~self.o.valid)
        return m
