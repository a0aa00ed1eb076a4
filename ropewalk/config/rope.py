"""The section of a RoPE unit."""

from contextlib import suppress
from typing import Annotated, Literal

from pydantic import AfterValidator

from ropewalk.base import limits
from ropewalk.config.scaling import Scaling
from ropewalk.config.section import AnyCase, Bound, Section, Whole, key
from ropewalk.dtypes import BF16, F16, F32, element_type
from ropewalk.rope.unit import Rounding


def _float_name(value: str) -> str:
    with suppress(ValueError):
        if element_type(value) in (F16, BF16, F32):
            return element_type(value).name
    raise ValueError(f'"{value[: limits.NAME_LENGTH]}" is no float type of 16 or 32 bits; use f16, bf16 or f32')


class Workload(Section):
    batch: Bound = key("The number of sequences.", 1)
    seq: Bound = key("The number of tokens in each sequence.", 16)
    heads: Bound = key("The number of heads of each token.", 9)


class RopeSection(Section):
    """A [rotary embedding (RoPE) unit](rope.md). Its type, head size, lanes, rounding, cores and buffer are fixed."""

    dtype: Annotated[str, AfterValidator(_float_name)] = key("The type of the elements: `f16`, `bf16` or `f32`.")
    head_dim: Whole = key(
        "The elements of a head, an even number. On streams, it is the largest head that a job may have.",
        ge=2,
        le=limits.HEAD_DIM,
    )
    lanes: Whole = key("How many pairs are rotated in a cycle.", ge=1, le=limits.ROPE_LANES)
    style: Annotated[Literal["neox", "gptj"], AnyCase] = key(
        "`neox` pairs the two halves of a head, and `gptj` pairs neighbours.", "neox"
    )
    rotary_dim: Whole | None = key(
        "How many elements rotate, by default up to the end of the head. The rest pass through.", None, ge=2
    )
    rotary_offset: Whole = key("The index of the first element that rotates.", 0, ge=0)
    rounding: Annotated[Rounding, AnyCase] = key(
        "Whether to round after [each operation, or once](../explanation/numerics.md#rope).", "bang"
    )
    shape: Workload = key("The job's size when no input is given.", Workload())
    theta: float = key(
        "The base of the frequencies. It gives the sin and cos tables when the input holds none.",
        10000.0,
        ge=1,
        le=1e30,
    )
    scaling: Scaling | None = key("How to [stretch those tables](configs.md#scaling) for long texts.", None)
    inverse: bool = key("Whether to rotate the other way.", False)
    cores: Whole = key(
        "With `axi`, how many units [share a job](rope.md#how-a-job-runs).", 1, ge=1, le=limits.ROPE_CORES
    )
    buffer_bytes: Whole | None = key(
        "With `axi`, the most bytes of a head that a core holds at a time. The default is 1,024.", None, ge=1
    )
