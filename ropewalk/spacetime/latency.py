"""Pipeline depths in clock cycles. The RTL is built to these, and the cycle models add them up."""

from ropewalk.dtypes import BF16, F32, BlockType, ElementType, integer
from ropewalk.spacetime.decoded import Decoded, decoded, exact_type, nan_bits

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
# To subtract a zero point, or to decode a block.
DECODE = 1
# Two stages align an element of q8_0 with its scale, eight divide, and one rounds.
QUANTISING = 11

# A deeper ring has a registered read, so that it can be a block RAM.
LUT_RAM_DEPTH = 64


def is_split(a: ElementType, b: ElementType) -> bool:
    """Whether a multiplier sums partial products in a stage of their own."""
    return max(x.precision if x.is_float else x.signed_bits for x in (a, b)) > DSP_BITS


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


def dot(factors: tuple[Decoded, ...], terms: int) -> int:
    products = multiply(*(integer(x.significand_bits) for x in factors))
    return products + any(x.most_shift for x in factors) + (terms - 1).bit_length()


def scale_products(factors: tuple[Decoded, ...], terms: int) -> list[tuple[ElementType, ElementType]]:
    """The magnitude of an exact sum is multiplied by each scale that is no power of two, in turn."""
    bits, found = exact_type(factors, terms).bits - nan_bits(factors), []
    for precision in (x.scale_precision for x in factors if x.scale_precision):
        found.append((integer(bits, signed=False), integer(precision, signed=False)))
        bits += precision
    return found


def scale(factors: tuple[Decoded, ...], terms: int) -> int:
    """One stage takes the magnitude, and four normalise and round."""
    return 1 + sum(multiply(*pair) for pair in scale_products(factors, terms)) + 4


def dequantise(port: BlockType) -> int:
    return DECODE + scale((decoded(port),), 1)


def from_f32(element: ElementType) -> int:
    """To a scalar, or to the element of a block whose scale is known."""
    if not isinstance(element, BlockType):
        return convert(F32, element)
    return QUANTISING if element.scale.precision else multiply(F32, BF16) + 1 + convert(F32, element.element)


def credit_fifo_depth(transit: int) -> int:
    """Enough that words which take `transit` cycles to arrive never wait for a place."""
    return 1 << (transit + OUTPUT_FIFO).bit_length()


def store(depth: int, adders: int) -> int:
    """From the last adder of a ring back to its first; `adders` is the latency of all of them."""
    if depth == adders == 1:
        return 0
    return 2 if depth <= LUT_RAM_DEPTH else 3
