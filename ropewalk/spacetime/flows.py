"""The terms of a `Mapping`: digits of time, axes of space, and how each tensor flows over the grid."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from enum import StrEnum

from ropewalk.dtypes import ElementType
from ropewalk.nest.statements import Access


@dataclass(frozen=True)
class Digit:
    """A loop's index is the sum of digit x weight. Its outermost digit has no extent: the job ends it."""

    loop: str
    weight: int
    extent: int | None = None


@dataclass(frozen=True)
class Axis:
    """`hop` is the cycles between neighbours. A 1-D array has a second axis of one PE and no loop."""

    loop: str | None
    pes: int
    hop: int = 1


@dataclass(frozen=True)
class Simd:
    loop: str | None = None
    lanes: int = 1


class Movement(StrEnum):
    PASSED = "passed"  # an input with a lane for each line of PEs
    SHARED = "shared"  # an input that enters at the corner and reaches every PE
    RESIDENT = "resident"  # an input that is loaded into its PE
    SUMMED = "summed"  # an output that each PE of a line adds to
    DRAINED = "drained"  # an output that stays in its PE until it is finished
    COLLECTED = "collected"  # an output that the PEs of a line take turns to give


@dataclass(frozen=True)
class Flow:
    """How one access crosses its port and the grid.

    An operand of the output stage meets the output at the grid's edge, beat for beat, and so has the output's movement.
    A factor and its zero point meet at the edge too, so both move as a tensor with the loops of either would.
    """

    name: str
    access: Access
    type: ElementType
    movement: Movement
    along: int  # the axis that its words travel on
    lanes: int  # lines of PEs with words of their own
    words: int  # elements per lane: the SIMD lanes, if it uses that loop
    window: int = 0  # resident: the level of the run that one load serves
    depth: int = 1  # resident: loads per PE and window
    group: int = 1  # in blocks: neighbouring words that are sure to have one scale

    @property
    def scales(self) -> int:
        """In a lane. They follow its words."""
        return self.words // self.group if self.type.scale_bits else 0

    @property
    def lane_bits(self) -> int:
        return self.words * self.type.bits + self.scales * self.type.scale_bits


def stream_names(reads: Iterable[Access], tensors: Container[str]) -> list[str]:
    """A tensor that is read twice has two ports: `A`, then `A_2`."""
    names: list[str] = []
    for access in reads:
        name, copy = access.tensor, 1
        while name in names or (copy > 1 and name in tensors):
            copy += 1
            name = f"{access.tensor}_{copy}"
        names.append(name)
    return names
