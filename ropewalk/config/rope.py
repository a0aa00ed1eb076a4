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
    batch: Bound = key("sequences", 1)
    seq: Bound = key("tokens in each", 16)
    heads: Bound = key("heads of a token", 9)


class RopeSection(Section):
    """A [RoPE unit](rope.md). Its type, head size, lanes, rounding, cores and buffer are fixed at build."""

    dtype: Annotated[str, AfterValidator(_float_name)] = key("`f16`, `bf16` or `f32`")
    head_dim: Whole = key("even; on streams, the largest head that a job may have", ge=2, le=limits.HEAD_DIM)
    lanes: Whole = key("pairs rotated in a cycle", ge=1, le=limits.ROPE_LANES)
    style: Annotated[Literal["neox", "gptj"], AnyCase] = key(
        "`neox` pairs the two halves, `gptj` pairs neighbours", "neox"
    )
    rotary_dim: Whole | None = key(
        "how many elements rotate; by default up to the end of the head. The rest pass through", None, ge=2
    )
    rotary_offset: Whole = key("the first that rotates", 0, ge=0)
    rounding: Annotated[Rounding, AnyCase] = key(
        "after [each operation, or once](../explanation/numerics.md#rope)", "bang"
    )
    shape: Workload = key("the job, when no input is given", Workload())
    theta: float = key("gives the tables, when the input holds none", 10000.0, ge=1, le=1e30)
    scaling: Scaling | None = key("[stretches those tables](configs.md#scaling) for long contexts", None)
    inverse: bool = key("rotates the other way", False)
    cores: Whole = key("with `axi`: units that [share a job](rope.md#how-a-job-runs)", 1, ge=1, le=limits.ROPE_CORES)
    buffer_bytes: Whole | None = key(
        "with `axi`: the most of a head that a core holds at a time; by default 1,024", None, ge=1
    )
