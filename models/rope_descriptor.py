"""The checks that InfiniCore's RoPE operator makes on its tensors, with its status codes."""

from dataclasses import dataclass

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.dtypes import BF16, F16, F32, Array, whole
from ropewalk.hardware.status import Status
from ropewalk.rope.unit import Style


class RopeError(InputError):
    def __init__(self, code: Status, message: str) -> None:
        super().__init__(f"{message} ({code.name}, {code.value})")
        self.code = code


@dataclass(frozen=True)
class Descriptor:
    style: Style
    rotary_dim: int
    rotary_offset: int


def create(
    y: Array,
    x: Array,
    pos_ids: Array,
    sin: Array,
    cos: Array,
    algo: int,
    *,
    rotary_dim: int | None = None,
    rotary_offset: int = 0,
) -> Descriptor:
    """Checks types, shapes and strides, reading no value. Raises `RopeError`, whose `code` is the status."""
    if algo not in list(Style):
        raise RopeError(Status.BAD_PARAM, f"algo is {algo}; use 0 for GPT-J or 1 for NeoX")
    dtypes = [tensor.dtype for tensor in (x, y, sin, cos)]
    if len(set(dtypes)) > 1 or not any(x.dtype == element.storage for element in (F32, F16, BF16)):
        found = ", ".join(map(str, dtypes))
        raise RopeError(Status.BAD_TENSOR_DTYPE, f"x, y, sin and cos are {found}; give all one of f16, bf16, f32")
    check_layout(x, pos_ids)
    if y.shape != x.shape:
        raise RopeError(Status.BAD_TENSOR_SHAPE, f"y has shape {list(y.shape)}; it must equal x's {list(x.shape)}")
    rotary_dim, rotary_offset = check_rotary(x.shape[-1], rotary_dim, rotary_offset)
    if sin.shape != cos.shape or sin.shape[1:] != (rotary_dim // 2,):
        raise RopeError(
            Status.BAD_TENSOR_SHAPE,
            f"sin and cos have shapes {list(sin.shape)} and {list(cos.shape)}; "
            f"both must be [positions, {rotary_dim // 2}], half the rotary size",
        )
    if any(tensor.strides[-1] != tensor.itemsize for tensor in (x, y)):
        raise RopeError(Status.BAD_TENSOR_STRIDES, "the last stride of x and of y must be 1")
    if not (sin.flags.c_contiguous and cos.flags.c_contiguous):
        raise RopeError(Status.BAD_TENSOR_STRIDES, "sin and cos must be contiguous")
    return Descriptor(Style(algo), rotary_dim, rotary_offset)


def check_layout(x: Array, pos_ids: Array) -> None:
    if pos_ids.dtype.kind not in "iu":
        raise RopeError(Status.BAD_TENSOR_DTYPE, f"pos_ids is {pos_ids.dtype}; save it as an integer type")
    if x.ndim not in (3, 4) or x.size == 0:
        raise RopeError(
            Status.BAD_TENSOR_SHAPE,
            f"x has shape {list(x.shape)}; it must be [seq, heads, dim] or [batch, seq, heads, dim], none of them 0",
        )
    batch, seq = (1, *x.shape[:-2])[-2:]
    if pos_ids.shape not in ((seq,), (batch, seq)):
        raise RopeError(
            Status.BAD_TENSOR_SHAPE,
            f"pos_ids has shape {list(pos_ids.shape)}; for this x it must be [{seq}] or [{batch}, {seq}]",
        )


def check_rotary(head_dim: int, rotary_dim: int | None, rotary_offset: int) -> tuple[int, int]:
    """The rotary size, which by default runs from the offset to the end of the head, and the offset."""
    try:
        rotary_offset = whole("rotary_offset", rotary_offset)
        rotary_dim = None if rotary_dim is None else whole("rotary_dim", rotary_dim)
    except InputError as error:
        raise RopeError(Status.BAD_PARAM, str(error)) from None
    if rotary_dim is None:
        if rotary_offset > max(head_dim - 2, 0):
            raise RopeError(Status.BAD_TENSOR_SHAPE, f"offset {rotary_offset} leaves no pair in a head of {head_dim}")
        rotary_dim = max(head_dim - rotary_offset, 2)
    if rotary_dim % 2 or rotary_dim < 2:
        raise RopeError(Status.BAD_TENSOR_SHAPE, f"the rotary size is {rotary_dim}; pairs need an even size")
    if not 0 <= rotary_offset <= head_dim - rotary_dim:
        raise RopeError(
            Status.BAD_TENSOR_SHAPE,
            f"a rotary size of {rotary_dim} from offset {rotary_offset} does not fit in a head of {head_dim}",
        )
    return rotary_dim, rotary_offset


def check_positions(pos_ids: Array, rows: int) -> None:
    if not rows:
        raise RopeError(Status.BAD_PARAM, "sin and cos have no rows; give them one for each position, from 0 up")
    for position in (int(pos_ids.min()), int(pos_ids.max())):
        if not 0 <= position < rows:
            where = [int(n) for n in np.argwhere(pos_ids == position)[0]]
            raise RopeError(
                Status.BAD_PARAM,
                f"pos_ids{where} is position {position}, outside the table; use 0 to {rows - 1}",
            )
