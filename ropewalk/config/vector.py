"""The section of a vector unit."""

from typing import Annotated

from pydantic import AfterValidator, Field

from ropewalk.base import limits
from ropewalk.config.section import Name, OneOrMore, Section, TypeName, Whole, key
from ropewalk.vector.values import AXES


def _lanes(value: int) -> int:
    if value not in limits.VECTOR_LANES:
        raise ValueError(f"{value} lanes do not divide a block; use {', '.join(map(str, limits.VECTOR_LANES))}")
    return value


Sizes = Annotated[
    list[Annotated[Whole, Field(ge=1, le=limits.VECTOR_SIZE)]], OneOrMore, Field(min_length=1, max_length=AXES)
]


class VectorSection(Section):
    """A [vector unit](vector.md). Only its lanes and formats are fixed at build."""

    lanes: Annotated[Whole, AfterValidator(_lanes)] = key("elements in a cycle: 1, 2, 4 or 8")
    shape: Sizes = key("the job when no input is given: 1 to 4 axes")
    types: dict[Name, TypeName] = key("by tensor. One that the body assigns is an output, and any other an input")
    body: Annotated[list[str], OneOrMore] = key(
        "assignments, such as `y = x * sigmoid(x)`. It is parsed, never evaluated", min_length=1
    )
    shapes: dict[Name, Sizes] = key("by input, where a seeded one should broadcast to `shape`", {})
    formats: Annotated[list[TypeName], OneOrMore] | None = key(
        "the types that it can read and write; by default those in `types`", None, min_length=1
    )
