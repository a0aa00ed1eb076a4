"""Pipelined adders."""

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.dtypes import ElementType
from ropewalk.rtl.arith.bits import add_with_carry, leading_zeros, shift_left, shift_right_sticky
from ropewalk.rtl.arith.ieee import Unpacked, pack, special
from ropewalk.rtl.pipeline import Pipeline
from ropewalk.spacetime import latency


class Adder(wiring.Component):
    """`o = a + b`, wrapped or rounded to `element`: one sum a cycle, `latency` cycles later."""

    def __init__(self, element: ElementType) -> None:
        self.element = element
        self.latency = latency.add(element)
        super().__init__({"a": In(element.bits), "b": In(element.bits), "o": Out(element.bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline = Pipeline(m)
        # Signed, so that synthesis sees a narrow term as one, and feeds it to the carry chain with no LUT between.
        total = self._float(pipeline) if self.element.is_float else (self.a.as_signed() + self.b.as_signed())[:-1]
        pipeline.finish(self.o, total, latency=self.latency)
        return m

    def _float(self, pipeline: Pipeline) -> Value:
        m, element = pipeline.m, self.element
        a, b = Unpacked(self.a, element), Unpacked(self.b, element)

        # Order by magnitude, so that a difference is never negative.
        swap, subtract = ~(self.a[:-1] + ~self.b[:-1])[-1], a.sign ^ b.sign
        # b - a is ~(a + ~b), so the comparison and both differences share one row of inverters.
        gap = Mux(swap, ~(a.exponent + ~b.exponent), a.exponent - b.exponent)
        s = pipeline.cut(
            large=Mux(swap, b.significand, a.significand),
            small=Mux(swap, a.significand, b.significand),
            exponent=Mux(swap, b.exponent, a.exponent),
            gap=gap[: element.exponent_bits],
            subtract=subtract,
            sign=Mux(swap, b.sign, a.sign),
            nan=a.nan | b.nan | (a.not_finite & b.not_finite & subtract),
            infinite=a.not_finite | b.not_finite,
        )
        signs = {"subtract": s.subtract, "sign": s.sign, "nan": s.nan, "infinite": s.infinite}

        # Align, keeping guard, round and sticky bits.
        levels = (element.precision + 2).bit_length()
        gap = Mux(s.gap[levels:].any(), (1 << levels) - 1, s.gap[:levels])
        aligned, sticky = shift_right_sticky(s.small.shift_left(2), gap)
        # Inverted here, where the shifter's last level has a LUT input to spare.
        addend = Cat(sticky, aligned) ^ s.subtract.replicate(len(aligned) + 1)
        s = pipeline.cut(large=s.large, addend=addend, exponent=s.exponent, **signs)

        # A marker bit stops the count of leading zeros where the result turns subnormal.
        width = element.precision + 4
        total = add_with_carry(s.large.shift_left(3), Cat(s.addend, s.subtract), s.subtract)[:width]
        marker = Cat(s.exponent == width - 1 - bit for bit in range(width))
        signs = {name: getattr(s, name) for name in signs}
        s = pipeline.cut(total=total, marker=marker, exponent=s.exponent, **signs)

        zero = ~s.total.any()
        flags = special(m, sign=s.sign & ~(zero & s.subtract & ~s.infinite), nan=s.nan, infinite=s.infinite, zero=zero)
        counted = {
            "total": s.total,
            "zeros": leading_zeros(s.total | s.marker),
            "exponent": s.exponent,
            "flags": flags,
        }
        if self.latency - pipeline.depth > 2:
            counted = vars(pipeline.cut(**counted))
        s = pipeline.cut(
            total=shift_left(counted["total"], counted["zeros"]),
            base=(counted["exponent"] - counted["zeros"])[: element.exponent_bits],
            flags=counted["flags"],
        )
        return pack(element, s.flags, s.base, s.total[4:], s.total[3], s.total[:3].any())
