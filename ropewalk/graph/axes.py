"""The axes that an operation's loops run along, as the jobs of any unit see them."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ropewalk.graph.sizes import Size, most


class Axis(NamedTuple):
    """With its stride in each operand that has it."""

    size: Size
    strides: dict[str, int]


def joined(outer: Axis, inner: Axis) -> Axis | None:
    """The two as one, if they follow each other in every operand."""
    if isinstance(inner.size, int) and outer.strides == {name: inner.size * x for name, x in inner.strides.items()}:
        return Axis(outer.size * inner.size, inner.strides)
    return None


def offsets(axes: Sequence[Axis], operands: Sequence[str]) -> Iterator[dict[str, int]]:
    """Where each operand starts at each index of the axes that no loop takes. Each index is a job."""
    for index in product(*(range(most(x.size)) for x in axes)):
        yield {name: sum(n * x.strides.get(name, 0) for n, x in zip(index, axes, strict=True)) for name in operands}
