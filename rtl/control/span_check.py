"""Checks, before a job touches memory, that its tensors are aligned and fit in the address space."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from ropewalk.rtl.control.engine import Span
from ropewalk.rtl.pipeline import delay, gated


class SpanCheck(wiring.Component):
    """Sums address + last index x stride for each tensor, one bit of an index a cycle.

    Runs from reset until `done`; `bus_timing.opening` counts the cycles. An aligned element that starts inside the
    address space ends inside it.
    """

    def __init__(self, spans: Sequence[Span], *, address_bits: int) -> None:
        self.spans, self.address_bits = spans, address_bits
        super().__init__({"done": Out(1), "wraps": Out(1), "misaligned": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        terms = [
            (n == 0, last, stride, Value.cast(span.element_bytes - 1))
            for span in self.spans
            for n, (last, stride) in enumerate([(Const(1), span.address), *span.axes])
        ]
        # One bit for each term, so that choosing its operands is an AND and an OR.
        term = Signal(len(terms) + 1, init=1)
        needed = [*(x for span in self.spans for x in span.needed or [Const(1)] * (1 + len(span.axes))), Const(1)]
        # A carry runs through the terms that are not needed.
        skipped = (
            delay(m, ~Cat(needed), 1, "skipped") if any(span.needed for span in self.spans) else Const(0, len(term))
        )
        following_term = ((term << 1) + skipped)[: len(term)] & ~skipped
        opens, last, step, low_bits = (gated((term[n], x[field]) for n, x in enumerate(terms)) for field in range(4))

        # The top bit of both says that the value has passed the address space.
        total, stride = (Signal(self.address_bits + 1, name=name, reset_less=True) for name in ("total", "stride"))
        index = Signal(len(last))
        below = Signal(3, reset_less=True)
        with m.If(index.any()):
            m.d.sync += [index.eq(index[1:]), stride.eq(Cat(0, stride[:-2], stride[-2:].any()))]
            with m.If((stride[:3] & below).any()):
                m.d.sync += self.misaligned.eq(1)
            with m.If(index[0]):
                following = total[:-1] + stride[:-1]
                m.d.sync += total.eq(Cat(following[:-1], following[-1] | stride[-1] | total[-1]))
        with m.Elif(~self.done):
            m.d.sync += [term.eq(Mux(term[-1], term, following_term)), self.done.eq(term[-1])]
            m.d.sync += [index.eq(last), stride.eq(step[: self.address_bits]), below.eq(low_bits)]
            with m.If(total[-1] & ~term[0]):
                m.d.sync += self.wraps.eq(1)
            with m.If(opens):
                m.d.sync += total.eq(0)
        return m
