"""The functions' tables, derived here from their definitions.

A table cuts its range into equal segments. At a share d of the way through one, the value is
(`start` + `slope` x d + `bow` x d x (1 - d)) x 2^`exponent`. That is exact at a segment's start, so exp(0) is 1.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple

# Bits after the point: of an argument in fixed point; of d; of d where it gives the bow's shape, and of that shape.
ARGUMENT_BITS, STEP_BITS, COARSE_BITS, SHAPE_BITS = 24, 17, 9, 12
# And of the coefficients. A result has as many as `start`.
START_BITS, SLOPE_BITS, BOW_BITS = 25, 22, 21
# An argument of 2^this or more is too large for `exp`, and so for any table.
WHOLE_BITS = 7


class Table(NamedTuple):
    """Its argument runs from 0 to 2^`whole_bits`, in 2^`index_bits` segments."""

    function: Callable[[float], float]
    whole_bits: int = 0
    index_bits: int = 6


class Segment(NamedTuple):
    start: int
    slope: int
    bow: int
    exponent: int


def _logit_of_normal(x: float) -> float:
    return math.log(math.erfc(-x / math.sqrt(2)) / math.erfc(x / math.sqrt(2)))


# The largest first, so that each starts at a multiple of its size. A pair has the case for an odd exponent, or for a
# negative argument, second. A ratio is a function over its argument.
TABLES = {
    "tanh_ratio": Table(lambda x: math.tanh(x) / x if x else 1, 3, 8),
    "gelu_ratio": Table(lambda x: _logit_of_normal(x) / x if x else math.sqrt(8 / math.pi), 4, 7),
    "gelu_tanh_ratio": Table(lambda x: math.sqrt(8 / math.pi) * (1 + 0.044715 * x * x), 4, 7),
    "exp": Table(lambda x: 2**x),
    "exp_negative": Table(lambda x: 2**-x),
    "sqrt": Table(lambda x: math.sqrt(1 + x)),
    "sqrt_odd": Table(lambda x: math.sqrt(2 + 2 * x)),
    "rsqrt": Table(lambda x: 1 / math.sqrt(1 + x)),
    "rsqrt_odd": Table(lambda x: 1 / math.sqrt(2 + 2 * x)),
    "recip": Table(lambda x: 1 / (1 + x)),
    "log_fraction": Table(lambda x: 1 + math.log2(1 + x)),
}
STARTS = dict(zip(TABLES, accumulate((1 << x.index_bits for x in TABLES.values()), initial=0), strict=False))
SHAPES = [round(n * ((1 << COARSE_BITS) - n) / (1 << 2 * COARSE_BITS - SHAPE_BITS)) for n in range(1 << COARSE_BITS)]


def _signed_digits(number: float, bits: int) -> Iterator[tuple[int, int]]:
    while abs(number) > 2.0**-bits:
        sign, shift = 1 if number > 0 else -1, -math.floor(math.log2(abs(number) * 4 / 3))
        yield sign, shift
        number -= sign * 2.0**-shift


# log2(e) as a sum of signs times 2^-shift, which takes adders and no multiplier.
LOG2_E = tuple(_signed_digits(math.log2(math.e), 28))


@cache
def segments() -> tuple[Segment, ...]:
    return tuple(_segment(table, n) for table in TABLES.values() for n in range(1 << table.index_bits))


def _segment(table: Table, index: int) -> Segment:
    """Through both ends and the middle, scaled to lie just above 1/2, so that the slope fits a DSP block."""
    width = 2.0 ** (table.whole_bits - table.index_bits)
    first, middle, last = (table.function((index + d) * width) for d in (0, 0.5, 1))
    exponent = math.floor(math.log2(max(first, last) * 1.8))
    first, middle, last = (math.ldexp(x, -exponent) for x in (first, middle, last))
    coefficients = ((first, START_BITS), (last - first, SLOPE_BITS), (4 * middle - 2 * (first + last), BOW_BITS))
    start, slope, bow = (round(math.ldexp(x, bits)) for x, bits in coefficients)
    return Segment(start, slope, bow, exponent)
