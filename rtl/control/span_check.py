"""Checks, before a job touches memory, that its tensors are aligned and fit in the address space."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from ropewalk.rtl.control.engine import Engine
from ropewalk.rtl.pipeline import delay, gated


class SpanCheck(wiring.Component):
    """Sums address + last index x stride for each tensor, one bit of an index a cycle.

    Runs from reset until `done`; `bus_timing.opening` counts the cycles. An aligned element that starts inside the
    address space ends inside it.
    """

    def __init__(self, engine: Engine) -> None:
        self.spans, self.address_bits = engine.spans, engine.bus.address_bits
        self.terms = [
            (n == 0, last, stride, Value.cast(span.element_bytes - 1))
            for span in self.spans
            for n, (last, stride) in enumerate([(Const(1), span.address), *span.axes])
        ]
        # Values cannot be compared, but their texts can.
        names = {repr(engine.job[x.name]): x.name for x in engine.registers.job}
        self.registers = {n: names[repr(x)] for n, (_, _, x, _) in enumerate(self.terms) if repr(x) in names}
        self.lookup = engine.lookup("checked", list(self.registers.values()))
        super().__init__({"done": Out(1), "wraps": Out(1), "misaligned": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        terms = self.terms
        # One bit for each term, so that choosing its operands is an AND and an OR.
        term = Signal(len(terms) + 1, init=1)
        needed = [*(x for span in self.spans for x in span.needed or [Const(1)] * (1 + len(span.axes))), Const(1)]
        # A carry runs through the terms that are not needed.
        skipped = (
            delay(m, ~Cat(needed), 1, "skipped") if any(span.needed for span in self.spans) else Const(0, len(term))
        )
        following_term = ((term << 1) + skipped)[: len(term)] & ~skipped
        opens, last, low_bits = (gated((term[n], x[field]) for n, x in enumerate(terms)) for field in (0, 1, 3))
        derived = gated((term[n], x[2]) for n, x in enumerate(terms) if n not in self.registers)
        m.d.comb += self.lookup.chosen.eq(Cat(term[n] for n in self.registers))

        index = Signal(len(last))
        with m.If(index.any()):
            m.d.sync += index.eq(index[1:])
        with m.Elif(~self.done):
            m.d.sync += [term.eq(Mux(term[-1], term, following_term)), self.done.eq(term[-1]), index.eq(last)]

        # The sum follows a cycle behind, as the look-up does. A stride's top bit says that it passed the address space.
        total = Signal(self.address_bits, reset_less=True)
        stride = Signal(self.address_bits + 1, reset_less=True)
        below = Signal(3, reset_less=True)
        step, low_bits = self.lookup.value | delay(m, derived, 1, "derived"), delay(m, low_bits, 1, "low_bits")
        opens, adds = delay(m, opens, 1, "opens"), delay(m, index[0], 1, "adds")
        with m.If(delay(m, index.any(), 1, "shifts", reset=True)):
            m.d.sync += stride.eq(Cat(0, stride[:-2], stride[-2:].any()))
            with m.If((stride[:3] & below).any()):
                m.d.sync += self.misaligned.eq(1)
            with m.If(adds):
                following = total + stride[:-1]
                m.d.sync += [total.eq(following), self.wraps.eq(self.wraps | following[-1] | stride[-1])]
        with m.Else():
            m.d.sync += [stride.eq(step[: self.address_bits]), below.eq(low_bits)]
            with m.If(opens):
                m.d.sync += total.eq(0)
        return m
