"""Two products from one multiplier."""

from amaranth import Cat, Module, Mux, Shape, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.dtypes import ElementType
from ropewalk.rtl.arith.bits import typed
from ropewalk.rtl.pipeline import Pipeline
from ropewalk.spacetime import latency


class PackedMultiplier(wiring.Component):
    """`o0 = a * b0` and `o1 = a * b1`, each as a `Multiplier` of integers gives it, from `a * ((b1 << n) + b0)`.

    With 8-bit types that is a product of 25 bits by 9, which one DSP48E1 takes.
    """

    def __init__(self, a: ElementType, b: ElementType, result: ElementType) -> None:
        self.a_type, self.b_type = a, b
        self.latency = latency.multiply(a, b)
        inputs = {"a": In(a.bits), "b0": In(b.bits), "b1": In(b.bits), "live": In(1, init=1)}
        super().__init__(inputs | {"o0": Out(result.bits), "o1": Out(result.bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline = Pipeline(m)
        a, b0, b1 = typed(self.a, self.a_type), typed(self.b0, self.b_type), typed(self.b1, self.b_type)
        each = Shape(len(a) + len(b0), signed=self.a_type.signed or self.b_type.signed)
        s = pipeline.cut(a=Mux(self.live, a, 0), pair=b1.shift_left(each.width) + b0)

        # Half the range is added to a signed low product, so that it never borrows from the high one.
        both = Signal(2 * each.width)
        pipeline.finish(both, (s.a * s.pair + (each.signed << each.width - 1))[: len(both)], latency=self.latency)
        low, high = both[: each.width], both[each.width :]
        if each.signed:
            low, high = Cat(low[:-1], ~low[-1]).as_signed(), high.as_signed()
        m.d.comb += [self.o0.eq(low), self.o1.eq(high)]
        return m
