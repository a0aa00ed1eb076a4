"""Number formats, the types that tensors have, and their files."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.dtypes.elements import (
    BF16,
    BLOCK,
    F16,
    F32,
    INT4,
    INT8,
    INT16,
    INT32,
    TYPES,
    UINT8,
    UINT16,
    Array,
    BlockType,
    ElementType,
    Tensors,
    element_type,
    integer,
)
from ropewalk.dtypes.formats import Format

__all__ = [
    "BF16", "BLOCK", "F16", "F32", "INT4", "INT8", "INT16", "INT32", "TYPES", "UINT8", "UINT16",
    "Array", "BlockType", "ElementType", "Format", "Outline", "Tensors", "element_type", "integer", "whole",
]  # fmt: skip


def whole(what: str, value: object) -> int:
    """A caller's number as a Python integer. One of numpy's would wrap in the sums that follow."""
    if isinstance(value, int | np.integer) or (isinstance(value, float | np.floating) and value.is_integer()):
        return int(value)
    raise InputError(f"{what} is {value.item() if isinstance(value, np.generic) else value!r}; give a whole number")


class Outline(np.ndarray[Any, Any]):
    """A tensor's shape and type, read as zeros that take no memory."""

    @classmethod
    def of(cls, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        return np.broadcast_to(np.zeros((), dtype), shape).view(cls)
