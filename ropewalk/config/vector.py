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

    lanes: Annotated[Whole, AfterValidator(_lanes)] = key("How many elements it takes in a cycle: 1, 2, 4 or 8.")
    shape: Sizes = key("The job's shape when no input is given. It has 1 to 4 axes.")
    types: dict[Name, TypeName] = key(
        "Each tensor's type. A tensor that the body assigns is an output, and any other is an input."
    )
    body: Annotated[list[str], OneOrMore] = key(
        "The assignments, such as `y = x * sigmoid(x)`. They are parsed, and never run as Python.", min_length=1
    )
    shapes: dict[Name, Sizes] = key(
        "The shape of a random input that is smaller than `shape`, and is broadcast to it.", {}
    )
    formats: Annotated[list[TypeName], OneOrMore] | None = key(
        "The types that the unit can read and write. By default they are those in `types`.", None, min_length=1
    )
