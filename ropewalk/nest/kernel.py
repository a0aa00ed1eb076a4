"""What a loop nest computes, with nothing about how hardware runs it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

from ropewalk.dtypes import BlockType, ElementType
from ropewalk.dtypes.elements import any_of
from ropewalk.nest.points import Points
from ropewalk.nest.statements import Access, Affine, Bounds, Statement


@dataclass(frozen=True)
class OutputStage:
    """What becomes of a finished sum: (sum + bias) x scale, ReLU, rounding, + zero point, then saturation.

    `shift` divides by a power of two in place of `scale`.
    """

    type: ElementType
    bias: Access | None = None
    scale: Access | None = None
    relu: bool = False
    shift: int | None = None
    zero_point: Access | None = None

    @property
    def operands(self) -> dict[str, Access]:
        roles = {"bias": self.bias, "scale": self.scale, "zero_point": self.zero_point}
        return {role: access for role, access in roles.items() if access}

    @property
    def accesses(self) -> tuple[Access, ...]:
        return tuple(self.operands.values())

    def is_exact(self, accumulator: ElementType) -> bool:
        """Whether it stays in integers. Any other stage works in f32."""
        return self.shift is not None or not (self.bias or self.scale or accumulator.is_float or self.type.is_float)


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
    # By tensor: what is subtracted from it before the product.
    zero_points: Mapping[str, Access] = field(default_factory=dict)
    # By tensor: the types that each job chooses among. Its choice is in `types`.
    listed: Mapping[str, tuple[BlockType, ...]] = field(default_factory=dict)
    # Whether a job's `shapes` follow its bounds as `sizes` says, which they do in a design with `spacetime.once`.
    shapes_follow: bool = False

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
        """Each statement's operands and its output, then those of the output stage, then zero points."""
        own = (access for x in self.statements for access in x.accesses)
        return (*own, *self.stage_accesses, *self.zero_points.values())

    @cached_property
    def offset_factors(self) -> tuple[Access, ...]:
        """Each factor with the subscripts of its zero point too, as the difference varies with both."""
        return tuple(
            Access(x.tensor, x.subscripts + zero_point.subscripts) if zero_point else x
            for x, zero_point in ((x, self.zero_points.get(x.tensor)) for x in self.statement.factors)
        )

    def port_type(self, tensor: str) -> ElementType:
        """What the hardware is built for, whichever type a job chooses."""
        return any_of(self.listed[tensor]) if tensor in self.listed else self.types[tensor]

    @cached_property
    def block_loop(self) -> str | None:
        """If both factors are in blocks, the loop that runs along those. Each block's products are summed exactly."""
        blocks = [x for x in self.statement.factors if isinstance(self.types.get(x.tensor), BlockType)]
        return blocks[0].subscripts[-1].lone_loop if len(blocks) > 1 else None

    @cached_property
    def granules(self) -> dict[str, int]:
        """For each loop that runs along the cells of a packed tensor, the elements of a cell. No tile may split one."""
        cells = sorted(
            (self.types[x.tensor].per_cell, loop) for x in self.accesses for loop, _ in x.subscripts[-1].terms
        )
        return {loop: size for size, loop in cells if size > 1}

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

    def sizes(self, tensor: str) -> tuple[Affine, ...]:
        """A sum's tensor's shape as formulas of the bounds, each ending with the loop that mainly walks that axis.

        A given shape follows that loop alone, and keeps its difference from it.
        """
        found = []
        for axis, subscript in enumerate(next(x for x in self.accesses if x.tensor == tensor).subscripts):
            rising = [(loop, n) for loop, n in subscript.terms if n > 0]
            rising.sort(key=lambda term: (term[0] in self.parallel_loops, term[1] * self.loops[term[0]]))
            size = Affine(tuple(rising[-1:] if tensor in self.shapes else rising))
            found.append(Affine(size.terms, self.shape(tensor)[axis] - size.at(self.loops)))
        return tuple(found)


@dataclass(frozen=True)
class SumDigit:
    """One level of the order of summation: `loop` advances by `step`, `count` times or to its bound.

    A `tree` level is innermost; its terms are summed in neighbouring pairs before they join the sum.
    """

    loop: str
    step: int = 1
    count: int | None = None
    tree: bool = False
