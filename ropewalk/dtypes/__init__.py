"""Element types: their bit layout, and the numpy type that holds their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ropewalk.base.errors import InputError

Array = np.ndarray[Any, np.dtype[Any]]
Tensors = dict[str, Array]


def learn_bfloat16() -> None:
    """Teaches numpy the type. That takes most of a second, which a design of other types is spared."""
    import ml_dtypes  # noqa: F401


@dataclass(frozen=True)
class ElementType:
    """A two's complement integer or, with `exponent_bits`, an IEEE 754 binary format."""

    name: str
    bits: int
    numpy_name: str
    signed: bool = True
    exponent_bits: int = 0

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def storage(self) -> np.dtype[Any]:
        if self.numpy_name == "bfloat16":
            learn_bfloat16()
        return np.dtype(self.numpy_name)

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
    def values(self) -> range:
        """What an integer type can hold."""
        low = -(1 << (self.bits - 1)) if self.signed else 0
        return range(low, low + (1 << self.bits))

    def to_bits(self, values: Array) -> Array:
        """The bit pattern of each value, as uint32."""
        return values.view(f"u{self.storage.itemsize}").astype(np.uint32) & np.uint32((1 << self.bits) - 1)

    def from_bits(self, bits: Array) -> Array:
        """The values whose patterns are the low bits of these integers."""
        if self.is_float:
            return bits.astype(f"u{self.storage.itemsize}").view(self.storage)
        low = self.values.start
        return ((bits.astype(np.int64) - low) % (1 << self.bits) + low).astype(self.storage)


INT4 = ElementType("int4", 4, "int8")
INT8 = ElementType("int8", 8, "int8")
UINT8 = ElementType("uint8", 8, "uint8", signed=False)
INT16 = ElementType("int16", 16, "int16")
UINT16 = ElementType("uint16", 16, "uint16", signed=False)
INT32 = ElementType("int32", 32, "int32")
F16 = ElementType("f16", 16, "float16", exponent_bits=5)
BF16 = ElementType("bf16", 16, "bfloat16", exponent_bits=8)
F32 = ElementType("f32", 32, "float32", exponent_bits=8)

TYPES = {t.name: t for t in (INT4, INT8, UINT8, INT16, UINT16, INT32, F16, BF16, F32)}

_OTHER_SPELLINGS = {
    "byte": INT8,
    "ubyte": UINT8,
    "short": INT16,
    "ushort": UINT16,
    "intc": INT32,
    "float16": F16,
    "half": F16,
    "fp16": F16,
    "bfloat16": BF16,
    "float32": F32,
    "single": F32,
    "fp32": F32,
}


def element_type(name: str) -> ElementType:
    """The type with this name, in our spelling or numpy's, in any letter case."""
    found = (TYPES | _OTHER_SPELLINGS).get(name.lower().removeprefix("np.").removeprefix("numpy."))
    if found is None:
        raise ValueError(f'no type named "{name}"; the types are {", ".join(TYPES)}')
    return found


def whole(what: str, value: object) -> int:
    """A caller's number as a Python integer. One of numpy's would wrap in the sums that follow."""
    if isinstance(value, int | np.integer) or (isinstance(value, float | np.floating) and value.is_integer()):
        return int(value)
    raise InputError(f"{what} is {value!r}; give a whole number")


class Outline(np.ndarray[Any, Any]):
    """A tensor's shape and type, read as zeros that take no memory."""

    @classmethod
    def of(cls, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        return np.broadcast_to(np.zeros((), dtype), shape).view(cls)
