"""The types that a tensor may have: a number format, and how its values lie in memory."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from ropewalk.dtypes.formats import Format, Specials

Array = np.ndarray[Any, np.dtype[Any]]
Tensors = dict[str, Array]

BLOCK = 32
INTEGER_BITS = range(2, 65)


@dataclass(frozen=True, repr=False)
class ElementType(Format):
    """Memory holds it in *cells* of whole bytes. A cell with several elements takes them along the last axis.

    Such a type `is_packed`, and numpy holds its tensors as their bytes.
    """

    numpy_name: str
    per_cell: int = field(default=1, kw_only=True)

    @cached_property
    def storage(self) -> np.dtype[Any]:
        if is_small_float(self.numpy_name):
            # That takes most of a second, which a design of other types is spared.
            import ml_dtypes  # noqa: F401
        return np.dtype(self.numpy_name)

    @property
    def is_packed(self) -> bool:
        return self.per_cell > 1

    @property
    def scale_bits(self) -> int:
        return 0

    @property
    def cell_bits(self) -> int:
        return self.per_cell * self.bits + self.scale_bits

    @property
    def cell_bytes(self) -> int:
        return self.cell_bits // 8 if self.is_packed else self.storage.itemsize

    @property
    def options(self) -> tuple["ElementType", ...]:
        """The types that a job may choose for a port of this one."""
        return (self,)

    @property
    def unpacked(self) -> "ElementType":
        """The type that holds the same values, one to a cell."""
        return integer(self.bits, signed=self.signed) if self.is_packed else self

    def stored_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        """Of the numpy array that holds a tensor."""
        return (*shape[:-1], -(-shape[-1] // self.per_cell) * self.cell_bytes) if self.is_packed else tuple(shape)

    def value_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        """Of the tensor that fills a numpy array."""
        return (*shape[:-1], shape[-1] // self.cell_bytes * self.per_cell) if self.is_packed else tuple(shape)

    def to_bits(self, values: Array) -> Array:
        """The bit pattern of each value, as uint32 or, for a wider type, uint64."""
        word: Any = np.uint32 if self.bits <= 32 else np.uint64
        return values.view(f"u{self.storage.itemsize}").astype(word) & word((1 << self.bits) - 1)

    def from_bits(self, bits: Array) -> Array:
        """The values whose patterns are the low bits of these integers."""
        if self.is_float:
            return bits.astype(f"u{self.storage.itemsize}").view(self.storage)
        spare = 64 - self.bits
        return (bits.astype(np.int64 if self.signed else np.uint64) << spare >> spare).astype(self.storage)


@dataclass(frozen=True, repr=False, kw_only=True)
class BlockType(ElementType):
    """A scale and then 32 elements. A value is scale x (element - `offset`) x 2^`exponent`.

    `code` stands for it in a register. With `listed`, it is the port of a tensor that may have any of those types.
    """

    element: ElementType
    scale: ElementType
    code: int
    offset: int = 0
    exponent: int = 0
    listed: tuple["BlockType", ...] = ()

    @property
    def is_float(self) -> bool:
        return True

    @property
    def scale_bits(self) -> int:
        return self.scale.bits

    @property
    def options(self) -> tuple["BlockType", ...]:
        return self.listed or (self,)

    @property
    def unpacked(self) -> ElementType:
        return F32


def is_small_float(numpy_name: str) -> bool:
    """Whether numpy has it only from `ml_dtypes`."""
    return numpy_name.startswith(("bfloat", "float8", "float4"))


@cache
def integer(bits: int, *, signed: bool = True) -> ElementType:
    """Past 64 bits it is only for values inside the hardware."""
    kind = "int" if signed else "uint"
    return ElementType(f"{kind}{bits}", bits, f"{kind}{max(8, 1 << (bits - 1).bit_length())}", signed=signed)


def any_of(types: Iterable[BlockType]) -> BlockType:
    """Wide enough for each, and the same in whatever order they come."""
    listed = tuple(sorted(set(types), key=lambda x: x.code))
    widest, scale = max(listed, key=lambda x: x.bits), max((x.scale for x in listed), key=lambda x: x.bits)
    return replace(widest, name=" or ".join(x.name for x in listed), scale=scale, listed=listed)


def _block(name: str, element: ElementType, scale: ElementType, code: int, **value: Any) -> BlockType:
    return BlockType(name, element.bits, "uint8", per_cell=BLOCK, element=element, scale=scale, code=code, **value)


INT4, INT8, INT16, INT32 = map(integer, (4, 8, 16, 32))
UINT8, UINT16 = (integer(bits, signed=False) for bits in (8, 16))
INT4X2 = ElementType("int4x2", 4, "uint8", per_cell=2)
F16 = ElementType("f16", 16, "float16", exponent_bits=5)
BF16 = ElementType("bf16", 16, "bfloat16", exponent_bits=8)
F32 = ElementType("f32", 32, "float32", exponent_bits=8)
FP8_E4M3 = ElementType("fp8_e4m3", 8, "float8_e4m3fn", exponent_bits=4, specials=Specials.ONE_NAN, saturates=True)
FP8_E5M2 = ElementType("fp8_e5m2", 8, "float8_e5m2", exponent_bits=5, saturates=True)
# Found only in blocks. E8M0 is 2^(pattern - 127), with no zero.
E2M1 = ElementType("e2m1", 4, "float4_e2m1fn", exponent_bits=2, specials=Specials.NONE, saturates=True)
E8M0 = ElementType("e8m0", 8, "float8_e8m0fnu", signed=False, exponent_bits=8, specials=Specials.ONE_NAN)
# A type that GGUF has keeps its number there as its code.
Q8_0 = _block("q8_0", INT8, F16, 8)
Q4_0 = _block("q4_0", integer(4, signed=False), F16, 2, offset=8)
MXFP4 = _block("mxfp4", E2M1, E8M0, 39)
MXINT8 = _block("mxint8", INT8, E8M0, 128, exponent=-6)
MXFP8 = _block("mxfp8", FP8_E4M3, E8M0, 129)

BLOCK_TYPES = (Q8_0, Q4_0, MXINT8, MXFP8, MXFP4)
# Besides these, there is an integer of every width in `INTEGER_BITS`.
TYPES = {
    x.name: x
    for x in (INT4, INT8, UINT8, INT16, UINT16, INT32, INT4X2, F16, BF16, F32, FP8_E4M3, FP8_E5M2, *BLOCK_TYPES)
}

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
    "float8_e4m3fn": FP8_E4M3,
    "float8_e5m2": FP8_E5M2,
}


def element_type(name: str) -> ElementType:
    """The type with this name, in our spelling or numpy's, in any letter case."""
    plain = name.lower().removeprefix("np.").removeprefix("numpy.")
    if (width := re.fullmatch(r"(u?)int([1-9][0-9]?)", plain)) and int(width[2]) in INTEGER_BITS:
        return integer(int(width[2]), signed=not width[1])
    found = (TYPES | _OTHER_SPELLINGS).get(plain)
    if found is None:
        others = ", ".join(x.name for x in TYPES.values() if x.is_float or x.is_packed)
        raise ValueError(f'no type named "{name}"; the types are int2 to int64, uint2 to uint64, {others}')
    return found
