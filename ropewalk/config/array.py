"""The sections of a systolic array."""

import re
from math import prod
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, WrapValidator, model_validator

from ropewalk.base import limits
from ropewalk.config.section import Bound, Name, OneOrMore, Section, TypeName, Whole, key
from ropewalk.dtypes import element_type


def _access_text(value: Any) -> Any:
    if not isinstance(value, str):
        raise ValueError(
            'expected a tensor with subscripts, such as "s[j]", or "s[0]" for one value that the input holds'
        )
    return value


def _body(value: Any) -> Any:
    lines = value if isinstance(value, list) else [value]
    if not 1 <= len(lines) <= limits.STATEMENTS or not all(isinstance(line, str) for line in lines):
        raise ValueError(
            f"expected a sum of products, or a list of 1 to {limits.STATEMENTS} statements, each on a line of its own "
            'after "- " and with no colon in it'
        )
    return value


def _preset(value: Any) -> str:
    match = re.fullmatch(r"(?:ST)?([0-9]{1,2})", str(value).upper())
    if match is None:
        raise ValueError("expected ST and a number, such as ST3")
    return f"ST{int(match[1])}"


def _one_or_listed(value: Any, _: object) -> str | list[str]:
    """Pydantic's own union would report a fault once for each of its members."""
    names = value if isinstance(value, list) else [value]
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError("expected a type, such as int8, or a list of block types, such as [q4_0, q8_0]")
    names = list(dict.fromkeys(element_type(name).name for name in names))
    return names if names[1:] else names[0]


NamedValue = Annotated[Whole, Field(ge=0, le=limits.BOUND)]

PeCount = Annotated[Whole, Field(ge=1, le=limits.PES_PER_AXIS)]

AccessText = Annotated[str, BeforeValidator(_access_text)]


class OutputSection(Section):
    bias: AccessText | None = key(
        'An input that is added to each sum, such as `"b[j]"`. Its subscripts are loops of the output, and it is f32 '
        "unless `types` names it.",
        None,
    )
    scale: AccessText | None = key(
        'An input that multiplies each sum, written as `bias` is. `"s[0]"` is one value for all sums.', None
    )
    relu: bool = key("Whether negative results become 0.", False)
    type: TypeName | None = key(
        "The type to [round to](../explanation/numerics.md#output-stage). By default it is the accumulator's.", None
    )
    shift: Whole | None = key(
        "In place of `scale`, an integer sum is divided by 2 to this power, with no float. `bias` is then an integer, "
        "by default of the accumulator's type.",
        None,
        ge=0,
        le=limits.SHIFT,
    )
    zero_point: AccessText | None = key("An input of `type` that is added after rounding and before saturation.", None)


class KernelSection(Section):
    """The loop nest that an array computes. It needs `spacetime`."""

    loops: dict[Name, Bound] = key(
        "Each loop's name and size, outermost first, as in `{i: 64, j: 64}`. A loop counts from 0. These sizes are "
        "the default job, and Ropewalk tunes its own choices for them.",
        min_length=limits.LOOPS[0],
        max_length=limits.LOOPS[-1],
    )
    body: Annotated[str | list[str], BeforeValidator(_body)] = key(
        "A product of two or three tensors with affine subscripts, as in `C[i, j] += A[i, k] * B[k, j]`, or a list of "
        "[guarded statements](recurrences.md). It is parsed, and never run as Python."
    )
    domain: str | None = key("Where a list of statements runs, as in `j >= k`.", None)
    types: dict[Name, Annotated[TypeName | list[TypeName], WrapValidator(_one_or_listed)]] = key(
        "Each tensor's type. They are all integers or all floats, [mixed freely](formats.md), and the output's is the "
        "accumulator's. With `axi`, a list of block types lets each job choose one, by default the first."
    )
    zero_points: dict[Name, AccessText] = key(
        'For a factor, an input of its type that is subtracted from it, such as `{X: "zx[0]", W: "zw[o]"}`.', {}
    )
    shapes: dict[Name, Annotated[list[Bound], OneOrMore]] = key(
        "A tensor's shape, if it is not the one that its subscripts imply. A read outside it gives 0.", {}
    )
    strides: dict[Name, Annotated[list[NamedValue], OneOrMore, Field(min_length=1)]] = key(
        "Names in the body, such as `s` and `d` in `X[s*r + p - d]`. A job sets each to one of its listed values, by "
        "default the first.",
        {},
    )
    accumulate: bool = key("Whether the output's initial value is an input. Otherwise sums start at zero.", False)
    output: OutputSection | None = key(
        "What becomes of a finished sum: (sum + bias) x scale, then ReLU, then rounding.", None
    )


class AutoSection(Section):
    pes: Whole = key(
        "The most multiply-adds in a cycle, which is the PEs times the lanes of each.", ge=1, le=limits.AUTO_MACS
    )


class SpacetimeSection(Section):
    """How the nest lies on processing elements (PEs) and in time. Give one of `space`, `preset` and `auto`."""

    space: dict[Name, PeCount] | None = key(
        "The one or two loops that are spread over the grid, each with its number of PEs, as in `{i: 16, j: 16}`.",
        None,
        min_length=1,
        max_length=2,
    )
    preset: Annotated[str, BeforeValidator(_preset)] | None = key(
        "An array by its [number](array.md#legal-arrays), such as `ST3`. It needs `shape`.", None
    )
    shape: Annotated[list[PeCount], OneOrMore] | None = key(
        "The number of PEs along each axis of the preset.", None, min_length=1, max_length=2
    )
    auto: AutoSection | None = key(
        "Has Ropewalk search for the array with the [fewest predicted cycles](array.md#auto).", None
    )
    simd: dict[Name, Annotated[Whole, Field(ge=1, le=limits.SIMD_LANES)]] = key(
        "One loop, and how many of its steps each PE does side by side. Each has a multiplier, called a lane.", {}
    )
    latency: dict[Name, Bound] | None = key(
        "For a loop of the output, how many sums each PE interleaves. [By default](array.md#defaults) Ropewalk "
        "chooses.",
        None,
    )
    tile: dict[Name, Bound] = key(
        "How much of a loop is worked on at a time, a multiple of its PEs x `simd` x `latency`. It sizes the store of "
        "partial sums and, with `axi`, the tile memories. By default Ropewalk chooses.",
        {},
    )
    tile_shapes: list[dict[Name, Bound]] = key(
        "With `axi`, [other tiles](array-accelerator.md#a-tile-for-each-job) that a job may choose. Each is written "
        "as its changes to `tile`.",
        [],
        max_length=limits.TILE_SHAPES,
    )
    once: Annotated[list[Name], OneOrMore] = key(
        "On streams, the inputs that [cross their ports once](../how-to/filters.md), and are then held in buffers.",
        [],
    )
    order: list[Name] | None = key(
        "The order of the loops in time, outermost first. Any that are left out follow in the nest's order. By "
        "default Ropewalk chooses.",
        None,
    )
    pack: bool = key("Whether [two 8-bit products](array.md#packing) share one multiplier.", False)
    on_chip_bytes: Whole | None = key(
        "The most RAM for the [default tiles](array-accelerator.md#defaults) with `axi`, or for the buffers of `once`.",
        None,
        ge=1,
        le=limits.ON_CHIP_BYTES,
    )

    @model_validator(mode="after")
    def _one_choice_of_array(self) -> Self:
        if [self.space, self.preset, self.auto].count(None) != 2:
            raise ValueError("give exactly one of space, preset and auto")
        if (self.preset is None) != (self.shape is None):
            raise ValueError("preset and shape go together, as in {preset: ST3, shape: [16, 16]}")
        return self

    @property
    def most_macs(self) -> int:
        return self.auto.pes if self.auto else prod([*(self.shape or (self.space or {}).values()), *self.simd.values()])
