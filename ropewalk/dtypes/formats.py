"""Number formats: what a pattern of bits means, with nothing about how it lies in memory."""

from dataclasses import KW_ONLY, dataclass
from enum import StrEnum


class Specials(StrEnum):
    """What a float's greatest exponent holds."""

    IEEE = "ieee"  # infinities and NaN
    ONE_NAN = "one_nan"  # numbers, except that all ones is NaN
    NONE = "none"  # numbers


@dataclass(frozen=True, repr=False)
class Format:
    """A two's complement integer or, with `exponent_bits`, a binary float with subnormals."""

    name: str
    bits: int
    _: KW_ONLY
    signed: bool = True
    exponent_bits: int = 0
    specials: Specials = Specials.IEEE
    # Rounding to this float gives its largest number in place of an infinity.
    saturates: bool = False

    def __repr__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return self.exponent_bits > 0

    @property
    def precision(self) -> int:
        """Significand bits, the hidden one included."""
        return self.bits - self.exponent_bits

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @property
    def largest_bits(self) -> int:
        """The pattern of a float's largest number."""
        reserved = {Specials.IEEE: 1 << (self.precision - 1), Specials.ONE_NAN: 1, Specials.NONE: 0}
        return (1 << (self.bits - 1)) - 1 - reserved[self.specials]

    @property
    def values(self) -> range:
        """What an integer type can hold."""
        low = -(1 << (self.bits - 1)) if self.signed else 0
        return range(low, low + (1 << self.bits))

    @property
    def signed_bits(self) -> int:
        """The width of the narrowest signed integer that holds this one."""
        return self.bits + (not self.signed)
