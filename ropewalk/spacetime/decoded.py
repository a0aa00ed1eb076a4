"""Blocks as the grid carries them: small integers, and a scale that is a significand and an exponent."""

from dataclasses import dataclass
from functools import cache

from ropewalk.dtypes import BLOCK, BlockType, ElementType, integer
from ropewalk.dtypes.formats import Specials

# An exact sum counts its NaN elements in this many low bits, so that plain integer adders carry the count.
NAN_BITS = BLOCK.bit_length()
# An element that spans no more bits than this travels as one integer.
_PLAIN_BITS = 8


@dataclass(frozen=True, repr=False, kw_only=True)
class Decoded(ElementType):
    """A value is (`significand` << `shift`) x the scale's significand x 2^(its exponent + `least_exponent`).

    `value_bits` hold any shifted significand. A scale with a `scale_precision` of 0 is a power of two.
    """

    significand_bits: int
    most_shift: int
    has_nan: bool
    value_bits: int
    scale_precision: int
    least_exponent: int
    most_exponent: int

    @property
    def fields(self) -> dict[str, int]:
        return {"significand": self.significand_bits, "shift": self.most_shift.bit_length(), "nan": int(self.has_nan)}

    @property
    def scale_fields(self) -> dict[str, int]:
        exponent, is_float = (self.most_exponent - self.least_exponent).bit_length(), int(self.scale_precision > 0)
        return {"significand": self.scale_precision, "exponent": exponent, "sign": 1, "infinite": is_float, "nan": 1}

    @property
    def scale_bits(self) -> int:
        return sum(self.scale_fields.values())


def element_bits(block: BlockType) -> tuple[int, int]:
    """Of one type's elements: the bits of a signed significand, and the greatest shift that is left to do."""
    element = block.element
    if not element.is_float:
        return element.bits, 0
    bits, shift = element.precision + 1, (1 << element.exponent_bits) - 2
    return (bits + shift, 0) if bits + shift <= _PLAIN_BITS else (bits, shift)


def exponent_offset(block: BlockType) -> int:
    """From the biased exponent of a block's scale to the weight of the last bit of its decoded values."""
    element, scale = block.element, block.scale
    unit = 2 - element.bias - element.precision if element.is_float else block.exponent
    return unit - scale.bias - max(scale.precision - 1, 0)


@cache
def decoded(port: BlockType) -> Decoded:
    """What holds every type that a job may choose for this port."""
    bits, shifts = zip(*map(element_bits, port.options), strict=True)
    has_nan = any(x.element.is_float and x.element.specials is not Specials.NONE for x in port.options)
    return Decoded(
        f"decoded {port}",
        max(bits) + max(shifts).bit_length() + has_nan,
        "",
        significand_bits=max(bits),
        most_shift=max(shifts),
        has_nan=has_nan,
        value_bits=max(map(sum, map(element_bits, port.options))),
        scale_precision=max(x.scale.precision for x in port.options),
        least_exponent=min(map(exponent_offset, port.options)),
        most_exponent=max(exponent_offset(x) + (1 << x.scale.exponent_bits) - 1 for x in port.options),
    )


def nan_bits(factors: tuple[Decoded, ...]) -> int:
    return NAN_BITS * any(x.has_nan for x in factors)


def exact_type(factors: tuple[Decoded, ...], terms: int = BLOCK) -> ElementType:
    """Holds a sum of this many products."""
    return integer(sum(x.value_bits for x in factors) + (terms - 1).bit_length() + nan_bits(factors))
