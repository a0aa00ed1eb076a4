"""From f32 to the scale and the elements of a block."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.dtypes import BF16, F16, F32, INT8, BlockType
from ropewalk.dtypes.elements import E8M0, Q8_0
from ropewalk.rtl.arith.converters import converted
from ropewalk.rtl.arith.ieee import Unpacked
from ropewalk.rtl.arith.multiplier import Multiplier
from ropewalk.rtl.pipeline import Pipeline, delay, named
from ropewalk.spacetime import latency
from ropewalk.vector.spec import SCALE_PRECISION


class BlockScale(wiring.Component):
    """From a block's largest magnitude to its scale in each type, `latency` cycles later."""

    latency = 3

    def __init__(self, blocks: Sequence[BlockType]) -> None:
        self.blocks = blocks
        super().__init__({"i": In(F32.bits - 1), "o": Out(self.layout(blocks))})

    @staticmethod
    def layout(blocks: Sequence[BlockType]) -> data.StructLayout:
        return data.StructLayout({x.name: x.scale_bits for x in blocks})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        field = self.i[-F32.exponent_bits :]
        for block in self.blocks:
            if block == Q8_0:
                self._over_127(Pipeline(m), Unpacked(Cat(self.i, 0), F32), field)
                continue
            element = block.element
            top = (element.largest_bits >> element.precision - 1) - element.bias if element.is_float else 0
            scale = Mux(field.all(), field, Mux(field > top, field - top, 0))[: E8M0.bits]
            m.d.comb += self.o[block.name].eq(delay(m, scale, self.latency, f"{block}_scale"))
        return m

    def _over_127(self, pipeline: Pipeline, peak: Unpacked, field: Value) -> None:
        """The first f16 above peak x (2^-7 + 2^-14 + 2^-21), which is just short of peak / 127."""
        top, kept = peak.significand[-SCALE_PRECISION:], F16.precision
        product = named(pipeline.m, top.shift_left(7) + top + top[7:], "product")
        # The biased exponent less one, if the product has not carried.
        base = (field - (F32.bias - F16.bias + 8))[:9].as_signed()
        s = pipeline.cut(product=product[-kept - 2 :][: kept + 1], base=base, zero=~peak.normal, nan=peak.nan)
        carried = s.product[-1]
        base = named(pipeline.m, s.base + carried, "base")
        significand = Mux(carried, s.product[1:], s.product[:-1])
        s = pipeline.cut(
            significand=Mux(base < -kept, 0, significand >> Mux(base < 0, -base, 0)[:4]),
            base=Mux(base < 0, 0, base[: F16.exponent_bits]),
            infinite=base >= (1 << F16.exponent_bits) - 2,
            zero=s.zero,
            nan=s.nan,
        )
        above = (s.base.shift_left(kept - 1) + s.significand + 1)[: F16.bits - 1]
        special = Cat(Const(0, kept - 2), s.nan, Const(-1, F16.exponent_bits))
        pipeline.finish(self.o[Q8_0.name], Mux(s.infinite, special, Mux(s.zero, 0, above)), latency=self.latency)


class Quantizer(wiring.Component):
    """`i` over the f16 `scale`, which it is at most 127 times, with halves away from zero: `latency` cycles later.

    It is 0 if the scale is 0 or not finite.
    """

    latency = latency.QUANTISING

    def __init__(self) -> None:
        super().__init__({"i": In(F32.bits), "scale": In(F16.bits), "o": Out(INT8.bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, x, scale = Pipeline(m), Unpacked(self.i, F32), Unpacked(self.scale, F16)
        # Twice the value, in units of the scale's last place, has this many bits.
        bits = F16.precision + INT8.bits
        amount = named(m, scale.exponent - x.exponent + (F32.bias - F16.bias + bits - F16.precision - 1), "amount")
        s = pipeline.cut(
            significand=x.significand[-bits:],
            amount=amount[:9],
            divisor=scale.significand,
            sign=x.sign,
            none=scale.not_finite | scale.zero,
        )
        vanishes = s.none | s.amount[5:].any()
        # Any divisor but 0 then gives 0.
        divisor = s.divisor | s.none
        s = pipeline.cut(
            rest=Mux(vanishes, 0, s.significand >> s.amount[:5]), divisor=divisor, sign=s.sign, quotient=Const(0, 0)
        )
        for n in reversed(range(INT8.bits)):
            high, low = s.rest[n:], s.rest[:n]
            difference = named(m, high - s.divisor, f"difference{n}")
            rest = Cat(low, Mux(difference[-1], high, difference)[: F16.precision])
            s = pipeline.cut(rest=rest, divisor=s.divisor, sign=s.sign, quotient=Cat(~difference[-1], s.quotient))
        # One carry chain both rounds and negates.
        rounded = (Cat(s.quotient[1:], 0) ^ s.sign.replicate(INT8.bits)) + (s.quotient[0] ^ s.sign)
        pipeline.finish(self.o, rounded[: INT8.bits], latency=self.latency)
        return m


def quantised(m: Module, block: BlockType, value: Value, scale: Value, name: str) -> Value:
    """An element's bits, `latency.from_f32` cycles later."""
    if block == Q8_0:
        m.submodules[name] = unit = Quantizer()
        m.d.comb += [unit.i.eq(value), unit.scale.eq(scale)]
        return unit.o
    # 2^-127 is a subnormal bf16.
    exponent = named(m, (2 * E8M0.bias - scale)[: BF16.exponent_bits], f"{name}_exponent")
    inverse = Cat(Const(0, BF16.precision - 2), exponent == 0, exponent, 0)
    m.submodules[f"{name}_scaled"] = unit = Multiplier(F32, BF16, F32)
    m.d.comb += [unit.a.eq(value), unit.b.eq(inverse), unit.live.eq(~scale.all())]
    is_finite = delay(m, ~scale.all(), unit.latency, f"{name}_is_finite")
    raised = unit.o[:-1] + (-block.exponent << F32.precision - 1)
    return converted(
        m, delay(m, Cat(raised[:-1], unit.o[-1] & is_finite), 1, f"{name}_raised"), F32, block.element, name
    )
