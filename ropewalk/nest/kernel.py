"""What a loop nest computes, with nothing about how hardware runs it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

from ropewalk.dtypes import ElementType
from ropewalk.nest.points import Points
from ropewalk.nest.statements import Access, Bounds, Statement


@dataclass(frozen=True)
class OutputStage:
    """What becomes of a finished sum: (sum + bias) x scale, ReLU, then rounding to `type`."""

    type: ElementType
    bias: Access | None = None
    scale: Access | None = None
    relu: bool = False

    @property
    def accesses(self) -> tuple[Access, ...]:
        return tuple(access for access in (self.bias, self.scale) if access)

    def is_exact(self, accumulator: ElementType) -> bool:
        """Whether it stays in integers. Any other stage works in f32."""
        return not (self.accesses or accumulator.is_float or self.type.is_float)


@dataclass(frozen=True)
class Kernel:
    """Guarded statements in their order, inside loops, outermost first. A sum of products has one.

    A tensor that is only read is an input, and one that is only written, or only summed into, an output. The others
    stay on the chip. A sum's entry in `types` is the accumulator's; `result_type` is what leaves the `stage`.
    `shapes` holds only the shapes that the user gave.
    """

    loops: Bounds
    statements: tuple[Statement, ...]
    types: Mapping[str, ElementType]
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    accumulate: bool = False
    stage: OutputStage | None = None
    # Numbers in the body that each job chooses; the body for each choice of them; and the choice that `statements` is.
    strides: tuple[str, ...] = ()
    variants: Mapping[tuple[int, ...], tuple[Statement, ...]] = field(default_factory=dict)
    variant: tuple[int, ...] = ()

    @property
    def is_sum(self) -> bool:
        """Only a sum's terms may be taken in another order, and so only a sum can be tiled."""
        return len(self.statements) == 1 and bool(self.statement.factors)

    @property
    def statement(self) -> Statement:
        """A sum's only one."""
        return self.statements[0]

    @property
    def output(self) -> Access:
        return self.statement.output

    @property
    def result_type(self) -> ElementType:
        return self.stage.type if self.stage else self.types[self.output.tensor]

    @property
    def stage_accesses(self) -> tuple[Access, ...]:
        return self.stage.accesses if self.stage else ()

    @property
    def accesses(self) -> tuple[Access, ...]:
        """Each statement's operands and its output, then bias and scale."""
        return (*(access for x in self.statements for access in x.accesses), *self.stage_accesses)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The tensors that a job must supply."""
        written = {x.output.tensor for x in self.statements if not self.accumulate}
        return tuple(dict.fromkeys(access.tensor for access in self.accesses if access.tensor not in written))

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        read = {access.tensor for x in self.statements if not self.is_sum for access in x.reads}
        return tuple(dict.fromkeys(x.output.tensor for x in self.statements if x.output.tensor not in read))

    @property
    def parallel_loops(self) -> tuple[str, ...]:
        return tuple(loop for loop in self.loops if self.is_sum and self.output.uses(loop))

    @property
    def reduction_loops(self) -> tuple[str, ...]:
        return tuple(loop for loop in self.loops if self.is_sum and not self.output.uses(loop))

    @cached_property
    def points(self) -> Points:
        """For all but a sum, whose iterations are too many to list, and all alike."""
        return Points(self.loops, self.statements)

    @property
    def iterations(self) -> int:
        """Those in which a statement runs."""
        return prod(self.loops.values()) if self.is_sum else int(self.points.domain.sum())

    def shape(self, tensor: str) -> tuple[int, ...]:
        """The given shape, or else the least that holds every access."""
        if tensor in self.shapes:
            return self.shapes[tensor]
        if not self.is_sum:
            return self.points.shape(tensor)
        accesses = [access.subscripts for access in self.accesses if access.tensor == tensor]
        return tuple(max(s.reach(self.loops).stop for s in axis) for axis in zip(*accesses, strict=True))


@dataclass(frozen=True)
class SumDigit:
    """One level of the order of summation: `loop` advances by `step`, `count` times or to its bound.

    A `tree` level is innermost; its terms are summed in neighbouring pairs before they join the sum.
    """

    loop: str
    step: int = 1
    count: int | None = None
    tree: bool = False
