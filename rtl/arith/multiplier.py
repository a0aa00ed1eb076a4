"""Pipelined multipliers."""

from amaranth import Cat, Const, Module, Mux, Shape, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.dtypes import ElementType
from ropewalk.rtl.arith.bits import add_with_carry, leading_zeros, typed
from ropewalk.rtl.arith.ecp5 import registered_product
from ropewalk.rtl.arith.ieee import Rounder, Unpacked, special
from ropewalk.rtl.pipeline import Pipeline, named
from ropewalk.rtl.replicate import uses_cells
from ropewalk.spacetime import latency

# One bit short of a DSP block's input, which is signed.
_LIMB = latency.DSP_BITS - 1


class Multiplier(wiring.Component):
    """`o = a * b`, wrapped or rounded to `result`: one product a cycle, `latency` cycles later.

    With `live` low the result is the one that changes no sum: 0, or -0 for floats, whatever the operands. With
    `spares_dsp`, the product of two short limbs is made of adders.
    """

    def __init__(self, a: ElementType, b: ElementType, result: ElementType, *, spares_dsp: bool = False) -> None:
        if not a.is_float == b.is_float == result.is_float:
            raise ValueError("a multiplier's types are all integers or all floats")
        self.a_type, self.b_type, self.result, self.spares_dsp = a, b, result, spares_dsp
        self.latency = latency.multiply(a, b)
        super().__init__({"a": In(a.bits), "b": In(b.bits), "live": In(1, init=1), "o": Out(result.bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if uses_cells(platform, "ecp5") and not (self.result.is_float or latency.is_split(self.a_type, self.b_type)):
            # The cell's registers cannot be merged with a neighbour's, so one mask is enough.
            m.d.comb += self.o.eq(registered_product(m, self._integers()[0], typed(self.b, self.b_type)))
            return m
        pipeline = Pipeline(m)
        product = self._float(pipeline) if self.result.is_float else self._integer(pipeline)
        pipeline.finish(self.o, product, latency=self.latency)
        return m

    def _integers(self) -> list[Value]:
        """Both are masked, so that neither's register can be merged with a neighbouring PE's, far from the DSP."""
        return [typed(Mux(self.live, self.a, 0), self.a_type), typed(Mux(self.live, self.b, 0), self.b_type)]

    def _integer(self, pipeline: Pipeline) -> Value:
        s = pipeline.cut(**dict(zip("ab", self._integers(), strict=True)))
        product, _ = self._product(pipeline, s.a, s.b)
        return _resized(product, min(len(product), self.result.bits))

    def _product(self, pipeline: Pipeline, a: Value, b: Value, **carried: Value) -> tuple[Value, dict[str, Value]]:
        """Factors too wide for a DSP block spend one stage on partial products."""
        if not latency.is_split(self.a_type, self.b_type):
            return a * b, carried
        partials = {
            (i, j): self._partial(pipeline.m, x, y) for i, x in enumerate(_limbs(a)) for j, y in enumerate(_limbs(b))
        }
        s = vars(pipeline.cut(**{f"partial{i}{j}": value for (i, j), value in partials.items()}, **carried))
        total = sum(s.pop(f"partial{i}{j}").shift_left(_LIMB * (i + j)) for i, j in partials)
        return _resized(total, len(a) + len(b)), s

    def _partial(self, m: Module, a: Value, b: Value) -> Value:
        if not self.spares_dsp or max(len(a), len(b)) > _LIMB // 2:
            return a * b
        rows = [Mux(bit, a, 0) for bit in b]
        for level in range((len(b) - 1).bit_length()):
            shift, pairs = 1 << level, enumerate(zip(rows[::2], rows[1::2], strict=False))
            sums = [Cat(x[:shift], named(m, x[shift:] + y, f"rows{level}_{n}")) for n, (x, y) in pairs]
            rows = sums + rows[2 * len(sums) :]
        return rows[0][: len(a) + len(b)]

    def _float(self, pipeline: Pipeline) -> Value:
        a_type, b_type = self.a_type, self.b_type
        a, b = Unpacked(self.a, a_type), Unpacked(self.b, b_type)
        rebias = self.result.bias - a_type.bias - b_type.bias
        least_base = 2 + rebias
        a_zeros, b_zeros = leading_zeros(a.significand), leading_zeros(b.significand)
        if least_base > 0:
            zeros, most_left = a_zeros + b_zeros, a_type.precision + b_type.precision - 2
        else:
            # A product of two subnormals never shifts left here, and in any other one count is 0.
            zeros, most_left = a_zeros | b_zeros, max(a_type.precision, b_type.precision) - 1
        rounder = Rounder(self.result, most_left.bit_length(), least_base)

        flags = special(
            pipeline.m,
            sign=(a.sign ^ b.sign) | ~self.live,
            nan=self.live & (a.nan | b.nan | (a.not_finite & b.zero) | (a.zero & b.not_finite)),
            infinite=self.live & (a.not_finite | b.not_finite),
            zero=a.zero | b.zero | ~self.live,
        )
        # A bias is one short of a power of two, so `rebias` is a carry and a change to the top bits.
        widths = [x.exponent_bits for x in (a_type, b_type, self.result)]
        total, low = add_with_carry(a.exponent, b.exponent, 1), min(widths) - 1
        high_bits = max(widths) + 2 - low
        base = Cat(total[:low], (total[low:] + Const((rebias - 1) >> low, high_bits))[:high_bits]).as_signed()
        # The count waits inverted, as the subtraction that follows wants it.
        s = pipeline.cut(a=a.significand, b=b.significand, base=base, not_zeros=~zeros, flags=flags)
        plan = rounder.plan(pipeline.m, s.flags, s.base, ~s.not_zeros)
        product, carried = self._product(pipeline, s.a, s.b, **plan)
        s = pipeline.cut(product=product, **carried)
        s = pipeline.cut(flags=s.flags, **rounder.shift(s.product, s.amount, s.base))
        return rounder.round(**vars(s))


def _limbs(value: Value) -> list[Value]:
    if len(value) <= _LIMB + value.shape().signed:
        return [value]
    return [value[:_LIMB], *_limbs(value[_LIMB:].as_signed() if value.shape().signed else value[_LIMB:])]


def _resized(value: Value, bits: int) -> Value:
    shape: Shape = value.shape()
    return value[:bits].as_signed() if shape.signed else value[:bits]
