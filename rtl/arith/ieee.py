"""Taking a float apart, and rounding one back together.

On the way to rounding, an exponent is a `base`: the biased exponent less one, and 0 for a subnormal.
The significand's top bit then adds the missing one, so subnormals need no case of their own.
"""

from dataclasses import dataclass

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data

from ropewalk.dtypes import ElementType
from ropewalk.dtypes.formats import Specials
from ropewalk.rtl.arith.bits import shift_right_sticky

# What overrides a computed magnitude. `nan` wins over `infinite`, which wins over `zero`.
SPECIAL = data.StructLayout({"sign": 1, "nan": 1, "infinite": 1, "zero": 1})


def special(m: Module, *, sign: Value, nan: Value, infinite: Value, zero: Value) -> Signal:
    flags = Signal(SPECIAL)
    m.d.comb += flags.eq(Cat(sign, nan, infinite, zero))
    return flags


def negated(value: Value, when: Value | int = 1) -> Value:
    return Cat(value[:-1], (value[-1] ^ when)[0])


class Unpacked:
    """The fields of a float. `exponent` is biased, and 1 for a subnormal."""

    def __init__(self, bits: Value, element: ElementType) -> None:
        fraction, field = bits[: element.precision - 1], bits[element.precision - 1 : -1]
        self.sign = bits[-1]
        self.normal = field.any()
        self.significand = Cat(fraction, self.normal)
        self.exponent = Cat(field[0] | ~self.normal, field[1:])
        self.zero = ~self.normal & ~fraction.any()
        reserved = {Specials.IEEE: field.all(), Specials.ONE_NAN: bits[:-1].all(), Specials.NONE: Const(0)}
        self.not_finite = reserved[element.specials]
        self.nan = self.not_finite & fraction.any()


def pack(element: ElementType, flags: data.View, base: Value, significand: Value, guard: Value, sticky: Value) -> Value:
    """Rounds to nearest even. A carry out of the fraction raises the exponent, at the top to infinity.

    A format that saturates has its largest number for that.
    """
    fraction_bits, top = element.precision - 1, (1 << element.exponent_bits) - 1
    fraction, hidden = significand[:-1], significand[-1]
    up = guard & (sticky | fraction[0])
    rounded = Cat(fraction, base[: element.exponent_bits]) + Cat(up, Const(0, fraction_bits - 1), hidden)
    if element.saturates:
        beyond = flags.infinite | (
            ~flags.zero & ((rounded > element.largest_bits) | base[element.exponent_bits :].any())
        )
        magnitude = Mux(beyond, element.largest_bits, Mux(flags.zero, 0, rounded[: element.bits - 1]))
        return Cat(magnitude | flags.nan.replicate(len(magnitude)), flags.sign)
    saturated = base[1 : element.exponent_bits].all() & (base[0] | hidden)
    overflow = ~flags.zero & (saturated | base[element.exponent_bits :].any())
    not_finite = flags.nan | flags.infinite | overflow
    # Each outer choice is of a constant, which a register's own set or reset makes for nothing.
    fraction = Mux(not_finite | flags.zero, Cat(Const(0, fraction_bits - 1), flags.nan), rounded[:fraction_bits])
    exponent = Mux(not_finite, top, Mux(flags.zero, 0, rounded[fraction_bits : element.bits - 1]))
    return Cat(fraction, exponent, flags.sign)


@dataclass(frozen=True)
class Rounder:
    """Rounds a wide significand into `element` in three steps, for a pipeline to cut between.

    The shift that normalises fits in `left_bits`; `least_base` is the lowest `base` that can arrive.
    """

    element: ElementType
    left_bits: int
    least_base: int

    @property
    def most_left(self) -> int:
        """All ones, so that taking a shift from it needs no adder."""
        return (1 << self.left_bits) - 1

    def plan(self, m: Module, flags: data.View, base: Value, zeros: Value) -> dict[str, Value]:
        """`base` is signed and goes with the significand's top bit; `zeros` or one more lead it."""
        normalised = base - zeros
        subnormal = normalised[-1]
        # Further right than its precision, a value rounds to zero, so the shifter need not go there.
        most_right = max(0, min(self.element.precision, -self.least_base))
        bits = (self.most_left + most_right).bit_length()
        left = Mux(subnormal, base, zeros)
        amount = Cat(~left[: self.left_bits], -left.shift_right(self.left_bits))[:bits]
        vanishes = base[-1] & ~(base[bits:].all() & base[self.left_bits : bits].any())
        return {
            "flags": special(m, sign=flags.sign, nan=flags.nan, infinite=flags.infinite, zero=flags.zero | vanishes),
            "amount": amount,
            "base": Mux(subnormal, 0, normalised[:-1][: self.element.exponent_bits + 4]),
        }

    def shift(self, significand: Value, amount: Value, base: Value) -> dict[str, Value]:
        """Leaves a window of the result's bits, a spare for the last leading zero, and the guard."""
        width = self.element.precision + 2
        below = len(significand) - self.most_left - width
        shifted, sticky = shift_right_sticky(significand.shift_left(max(0, -below)), amount)
        below = max(0, below)
        return {
            "window": shifted[below : below + width],
            "sticky": sticky | shifted[:below].any(),
            "base": base,
            "above_subnormal": base.any(),
        }

    def round(self, flags: data.View, *, window: Value, sticky: Value, base: Value, above_subnormal: Value) -> Value:
        once_more = above_subnormal & ~window[-1]
        kept = Mux(once_more, window[:-2], window[1:-1])
        # Shifted once more or not, the top bit of the window is what `base` still lacks.
        significand = Cat(kept[1:], window[-1])
        return pack(self.element, flags, base, significand, kept[0], sticky | (window[0] & ~once_more))
