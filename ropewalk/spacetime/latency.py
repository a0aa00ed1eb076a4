"""Pipeline depths in clock cycles. The RTL is built to these, and the cycle models add them up."""

from typing import NamedTuple

from ropewalk.dtypes import F32, ElementType

# The widest factor that one FPGA multiplier takes.
DSP_BITS = 18

# From the command beat to the first token: bounds, counters, point register, token register.
FIRST_TOKEN = 4
# Bits of a quotient that one stage finds.
QUOTIENT_BITS = 2
# From a port to the corner PE: the edge's register and the PE's own.
ENTRY = 2
OUTPUT_FIFO = 2
NARROWING = 3
WIDENING = 2
INTEGER_TO_FLOAT = 4
FLOAT_TO_INTEGER = 4
CLAMP = 1
RELU = 1

# A deeper ring has a registered read, so that it can be a block RAM.
LUT_RAM_DEPTH = 64


def is_split(a: ElementType, b: ElementType) -> bool:
    """Whether a multiplier sums partial products in a stage of their own."""
    return max(a.precision, b.precision) > DSP_BITS


def multiply(a: ElementType, b: ElementType) -> int:
    return (4 if a.is_float else 2) + is_split(a, b)


def quotient_stages(element: ElementType) -> list[int]:
    """The bits of each. Beside the result's own, there is one that may be a leading zero, and the guard."""
    bits = element.precision + 2
    return [min(QUOTIENT_BITS, bits - done) for done in range(0, bits, QUOTIENT_BITS)]


def divide(element: ElementType) -> int:
    """Two stages normalise, and three round."""
    return 2 + len(quotient_stages(element)) + 3


def add(element: ElementType) -> int:
    if not element.is_float:
        return 1
    return 6 if element.bits > 16 else 5


def tree(element: ElementType, terms: int) -> int:
    return add(element) * (terms - 1).bit_length()


def convert(source: ElementType, result: ElementType) -> int:
    """Between two integer types, or between f32 and any type."""
    if source == result:
        return 0
    if not source.is_float:
        return INTEGER_TO_FLOAT if result.is_float else CLAMP
    if not result.is_float:
        return FLOAT_TO_INTEGER
    if result.bits < source.bits:
        return NARROWING
    return 0 if source.exponent_bits == result.exponent_bits else WIDENING


class StageTimes(NamedTuple):
    """When an output stage needs each operand and has its result, in cycles after the sum arrives.

    An operand that takes longer to convert than the sum does is needed before it.
    """

    bias: int
    scale: int
    result: int


def output_stage(
    accumulator: ElementType,
    working: ElementType,
    result: ElementType,
    *,
    bias: ElementType | None,
    scale: ElementType | None,
    relu: bool,
) -> StageTimes:
    converted = convert(accumulator, working)
    biased = converted + (add(F32) if bias else 0)
    scaled = biased + (multiply(F32, F32) if scale else 0)
    return StageTimes(
        bias=converted - convert(bias or F32, F32),
        scale=biased - convert(scale or F32, F32),
        result=scaled + relu * RELU + convert(working, result),
    )


def credit_fifo_depth(transit: int) -> int:
    """Enough that words which take `transit` cycles to arrive never wait for a place."""
    return 1 << (transit + OUTPUT_FIFO).bit_length()


def store(depth: int, adders: int) -> int:
    """From the last adder of a ring back to its first; `adders` is the latency of all of them."""
    if depth == adders == 1:
        return 0
    return 2 if depth <= LUT_RAM_DEPTH else 3
