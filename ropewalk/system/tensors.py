"""The tensors that a program declares, and where each lies."""

import builtins
import re
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.base.limits import NAME
from ropewalk.dtypes import UINT8, Array, ElementType, element_type
from ropewalk.isa.source import quoted

# Tensors start at multiples of the widest bus word, and a word that is in neither lies between two.
ALIGNMENT = 64
_DECLARATION = re.compile(r"(\S+)\s+(\S+)\s+([0-9]{1,9}(?:\s*x\s*[0-9]{1,9})*)(?:\s+below\s+([0-9]{1,9}))?", re.I)


def padded(size: int) -> int:
    """From the start of a tensor of this many bytes to the start of the next."""
    return ALIGNMENT * (-(-size // ALIGNMENT) + 1)


@dataclass(frozen=True)
class Declared:
    """Dense and row-major, `offset` bytes from the base. Seeded values of an input stay `below`, if that is given.

    `sizes` count elements. `shape` is numpy's, so of a packed type its last size counts bytes.
    """

    name: str
    type: str
    sizes: tuple[int, ...]
    offset: int
    is_input: bool
    below: int | None = None
    # Of a constant: the unit that made it and the text that it was given, and its bytes.
    source: tuple[str, str] | None = None
    data: builtins.bytes = b""

    def initial(self) -> Array:
        """Unless it is an input."""
        return np.frombuffer(self.data, self.dtype) if self.source else np.zeros(self.shape, self.dtype)

    @property
    def element(self) -> ElementType:
        return element_type(self.type)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.element.stored_shape(self.sizes)

    @property
    def held(self) -> ElementType:
        """The type of what numpy holds."""
        return UINT8 if self.element.is_packed else self.element

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element.storage

    @property
    def bytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    def __str__(self) -> str:
        if self.source:
            return f"DATA   {self.name} {' '.join(self.source)}"
        below = "" if self.below is None else f" below {self.below}"
        role = "INPUT" if self.is_input else "OUTPUT"
        return f"{role:6} {self.name} {self.type} {'x'.join(map(str, self.sizes))}{below}"


class Layout(dict[str, Declared]):
    """Tensors by name, end to end in the order of their declaration."""

    @property
    def bytes(self) -> int:
        return sum(padded(tensor.bytes) for tensor in self.values())

    def declare(self, name: str, type: str, shape: tuple[int, ...], *, is_input: bool, below: int | None) -> Declared:
        if not re.fullmatch(NAME, name) or len(name) > limits.NAME_LENGTH:
            raise InputError(f"{quoted(name)} is no name for a tensor; use letters, digits and underscores")
        if name in self:
            raise InputError(f"the tensor {name} is declared twice; rename one")
        if not 1 <= len(shape) <= limits.TENSOR_RANK or min(shape) < 1:
            raise InputError(f"{name} has shape {list(shape)}; give 1 to {limits.TENSOR_RANK} sizes, each from 1 up")
        limits.check_tensor(name, shape)
        limits.check("the number of tensors", len(self) + 1, limits.PROGRAM_TENSORS)
        try:
            element = element_type(type)
        except ValueError as error:
            raise InputError(f"{name}: {error}") from None
        tensor = Declared(name, element.name, shape, self.bytes, is_input, below)
        if below is not None and (element.is_float or element.is_packed or not 1 < below <= element.values.stop):
            raise InputError(
                f"{name}: below {below} does not suit {element}; it is for integers, from 2 to their range"
            )
        limits.check("the number of bytes in the tensors", tensor.offset + tensor.bytes, limits.PROGRAM_TENSOR_BYTES)
        self[name] = tensor
        return tensor

    def constant(self, name: str, unit: str, text: str, data: builtins.bytes) -> Declared:
        self[name] = replace(
            self.declare(name, "uint8", (len(data),), is_input=False, below=None), source=(unit, text), data=data
        )
        return self[name]

    def read(self, text: str, *, is_input: bool) -> None:
        """The rest of an `INPUT` or `OUTPUT` line."""
        if not (found := _DECLARATION.fullmatch(text.strip())):
            raise InputError("expected a name, a type and a shape, as in INPUT x bf16 8x576")
        shape = tuple(map(int, found[3].lower().split("x")))
        self.declare(found[1], found[2], shape, is_input=is_input, below=int(found[4]) if found[4] else None)
