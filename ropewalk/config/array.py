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
        'an input with subscripts in the parallel loops, such as `"b[j]"`; f32 unless in `types`', None
    )
    scale: AccessText | None = key('likewise; `"s[0]"` is one value for all', None)
    relu: bool = key("makes negative results 0", False)
    type: TypeName | None = key(
        "the type to [round to](../explanation/numerics.md#output-stage); by default the accumulator's", None
    )
    shift: Whole | None = key(
        "in place of `scale`, divides an integer sum by 2 to this power with no float. `bias` is then an integer, by "
        "default of the accumulator's type",
        None,
        ge=0,
        le=limits.SHIFT,
    )
    zero_point: AccessText | None = key("an input of `type`, added after rounding and before saturation", None)


class KernelSection(Section):
    """The loop nest of an array; needs `spacetime`."""

    loops: dict[Name, Bound] = key(
        "outermost first, each from 0, as in `{i: 64, j: 64}`: the default job, and what defaults are for",
        min_length=limits.LOOPS[0],
        max_length=limits.LOOPS[-1],
    )
    body: Annotated[str | list[str], BeforeValidator(_body)] = key(
        "a product of two or three tensors with affine subscripts, as in `C[i, j] += A[i, k] * B[k, j]`; or a "
        "list of [guarded statements](recurrences.md). It is parsed, never evaluated"
    )
    domain: str | None = key("for a list of statements: where they run, as in `j >= k`", None)
    types: dict[Name, Annotated[TypeName | list[TypeName], WrapValidator(_one_or_listed)]] = key(
        "by tensor; all integers or all floats, [mixed freely](formats.md). The output's is the accumulator's. With "
        "`axi`, a list of block types lets each job choose one; by default the first"
    )
    zero_points: dict[Name, AccessText] = key(
        'by factor: an input of its type that is subtracted from it, such as `{X: "zx[0]", W: "zw[o]"}`', {}
    )
    shapes: dict[Name, Annotated[list[Bound], OneOrMore]] = key(
        "by tensor, where it should not follow from the subscripts. A read outside it is 0", {}
    )
    strides: dict[Name, Annotated[list[NamedValue], OneOrMore, Field(min_length=1)]] = key(
        "names in the body, as in `X[s*r + p - d]`, that a job sets to a listed value; by default the first", {}
    )
    accumulate: bool = key("the output's initial value is an input; otherwise sums start at zero", False)
    output: OutputSection | None = key(
        "what becomes of a finished sum: (sum + bias) x scale, ReLU, then rounding", None
    )


class AutoSection(Section):
    pes: Whole = key("the most PEs x SIMD lanes", ge=1, le=limits.AUTO_MACS)


class SpacetimeSection(Section):
    """How that nest lies on PEs and in time; give one of `space`, `preset` and `auto`."""

    space: dict[Name, PeCount] | None = key(
        "one or two space loops, each with its PE count, as in `{i: 16, j: 16}`", None, min_length=1, max_length=2
    )
    preset: Annotated[str, BeforeValidator(_preset)] | None = key(
        "an array by its [number](array.md#legal-arrays), such as `ST3`; needs `shape`", None
    )
    shape: Annotated[list[PeCount], OneOrMore] | None = key("the preset's PE counts", None, min_length=1, max_length=2)
    auto: AutoSection | None = key("searches for the [fewest predicted cycles](array.md#auto)", None)
    simd: dict[Name, Annotated[Whole, Field(ge=1, le=limits.SIMD_LANES)]] = key("lanes in each PE, on one loop", {})
    latency: dict[Name, Bound] | None = key(
        "outputs interleaved in each PE, on parallel loops; [by default](array.md#defaults) the best", None
    )
    tile: dict[Name, Bound] = key(
        "a multiple of that loop's PEs x SIMD x latency. It sets the partial-sum store and, with `axi`, the tile "
        "memories; by default the best",
        {},
    )
    tile_shapes: list[dict[Name, Bound]] = key(
        "with `axi`, [other tiles](array-accelerator.md#a-tile-for-each-job) that a job may choose, each as its "
        "changes to `tile`",
        [],
        max_length=limits.TILE_SHAPES,
    )
    once: Annotated[list[Name], OneOrMore] = key(
        "on streams, the inputs that [cross their ports once](../how-to/filters.md), into buffers",
        [],
    )
    order: list[Name] | None = key(
        "of the time loops, with any left out following in nest order; by default the best", None
    )
    pack: bool = key("[two 8-bit products](array.md#packing) in one multiplier", False)
    on_chip_bytes: Whole | None = key(
        "the RAM that [default tiles](array-accelerator.md#defaults) may take with `axi`, or the buffers of `once`",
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
