"""The `Mapping`: the one description of an array that RTL, benches, cycle model and pictures read.

Time is a list of digits, outermost first. A *run at level n* is one sweep of `digits[n:]`, so level 0 is
the job and level `len(digits)` is a single step. A *group* is a run of the innermost parallel digits: it
visits each of its accumulators once. A *pass* is a run of the reduction digits around a group.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping as Table
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from math import prod
from typing import Self

from ropewalk.dtypes import BLOCK, F32, BlockType, ElementType, integer
from ropewalk.nest.kernel import OutputStage, SumDigit
from ropewalk.nest.statements import Bounds, Statement
from ropewalk.spacetime import latency
from ropewalk.spacetime.buffers import KEEP, Buffer, Store
from ropewalk.spacetime.decoded import decoded
from ropewalk.spacetime.fabric import Fabric, Position
from ropewalk.spacetime.finishing import Step, finishing_steps, operand_times
from ropewalk.spacetime.flows import Axis, Digit, Flow, Movement, Simd


class Cause(StrEnum):
    RING = "ring"
    LOAD = "load"
    DRAIN = "drain"
    STEP = "step"  # a statement computes on what it gave in the step before


@dataclass(frozen=True)
class Hazard:
    """A run at `level` takes at least `min_steps`; idle tokens make up the rest.

    RING spares a group that releases its sums. DRAIN counts only up to a pass's first release.
    """

    cause: Cause
    tensor: str
    level: int
    min_steps: int


@dataclass(frozen=True)
class Mapping(ABC):
    """What the arrays of both kinds of kernel have in common. `loops` are those whose bounds a job's command holds."""

    loops: tuple[str, ...]
    statements: tuple[Statement, ...]
    axes: tuple[Axis, Axis]
    simd: Simd
    digits: tuple[Digit, ...]
    operands: tuple[Flow, ...]
    outputs: tuple[Flow, ...]  # a sum's is in the accumulator's type
    reductions: tuple[str, ...] = ()
    accumulate: bool = False
    output_stage: OutputStage | None = None
    bias: Flow | None = None
    scale: Flow | None = None
    output_zero_point: Flow | None = None
    # By the name of their operand.
    zero_points: Table[str, Flow] = field(default_factory=dict)
    # If both factors are in blocks, the loop along those.
    block_loop: str | None = None
    # The cycles that the output stage takes over each beat of sums, as it has that many times fewer lanes.
    turns: int = 1
    # On memory, the digits that count tiles. Inputs come tile by tile, so none may be loaded more than a tile ahead.
    tile_levels: int = 0
    # If a job chooses the shape of its tiles, the `digits` of each choice. Stores are sized for the largest.
    shapes: tuple[tuple[Digit, ...], ...] = ()
    # Of the inputs that cross their ports once, and the greatest bound of each loop that sizes those.
    buffers: tuple[Buffer, ...] = ()
    sized_for: tuple[tuple[str, int], ...] = ()

    @property
    @abstractmethod
    def fabric(self) -> Fabric: ...

    @property
    @abstractmethod
    def exit_stage(self) -> int:
        """When the last result leaves a PE, in cycles after its operands arrive."""

    @property
    def largest(self) -> Bounds:
        """The greatest bound of each loop that has one."""
        return dict(self.sized_for)

    @property
    def output(self) -> Flow:
        """A sum's only one."""
        return self.outputs[0]

    @cached_property
    def shaped(self) -> tuple[Self, ...]:
        """With each of the `shapes`."""
        return tuple(replace(self, digits=digits) for digits in self.shapes) or (self,)

    def command(self, bounds: Bounds, problems: int = 1) -> dict[str, int]:
        keep = {KEEP: bounds.get(KEEP, 0)} if self.buffers else {}
        return {loop: bounds[loop] for loop in self.loops} | keep

    def buffer(self, flow: Flow) -> Buffer | None:
        return next((x for x in self.buffers if x.flow == flow), None)

    @property
    def buffer_cycles(self) -> int:
        """From a token's issue until its beats have left the buffers."""
        return max((1 + x.latency for x in self.buffers), default=0)

    @property
    def chains(self) -> bool:
        """Whether a job with `keep` can follow the last one with no cycle between their steps."""
        stores = {x.store for x in self.buffers}
        return Store.TAPS in stores and Store.RAM not in stores and not self.drains

    def offset(self, position: Position) -> int:
        """Cycles by which a PE lags the near corner."""
        return position[0] * self.axes[0].hop + position[1] * self.axes[1].hop

    def reduces(self, loop: str | None) -> bool:
        return loop in self.reductions

    def width(self, loop: str) -> int:
        """How many values of a loop one step covers."""
        pes = prod(axis.pes for axis in self.axes if axis.loop == loop)
        return pes * (self.simd.lanes if self.simd.loop == loop else 1)

    def pitch(self, axis: Axis) -> int:
        """How far a loop's index advances from one PE to the next."""
        return self.simd.lanes if self.simd.loop == axis.loop else 1

    def chain(self, flow: Flow) -> int:
        """The PEs that a flow's lane passes."""
        return self.axes[flow.along].pes

    @property
    def space(self) -> dict[str, int]:
        return {axis.loop: axis.pes for axis in self.axes if axis.loop}

    @cached_property
    def tiles(self) -> dict[str, int]:
        return {digit.loop: digit.weight for digit in self.digits if digit.extent is None}

    @property
    def macs(self) -> int:
        return self.axes[0].pes * self.axes[1].pes * self.simd.lanes

    @property
    def drains(self) -> bool:
        return self.output.movement is Movement.DRAINED

    @property
    def masked_loops(self) -> tuple[str, ...]:
        """Loops whose lanes past the bound would spoil a sum."""
        return tuple(loop for loop in self.loops if self.reduces(loop) and self.width(loop) > 1)

    @property
    def tree_terms(self) -> int:
        return self.simd.lanes if self.reduces(self.simd.loop) else 1

    @cached_property
    def reduction_levels(self) -> tuple[int, ...]:
        return tuple(n for n, digit in enumerate(self.digits) if self.reduces(digit.loop))

    @cached_property
    def group_level(self) -> int:
        return self.reduction_levels[-1] + 1 if self.reduction_levels else len(self.digits)

    @cached_property
    def pass_level(self) -> int:
        level = self.group_level
        while level - 1 in self.reduction_levels:
            level -= 1
        return level

    @cached_property
    def group_size(self) -> int:
        return max(prod(x.extent or 1 for x in digits[self.group_level :]) for digits in self.shapes or [self.digits])

    @cached_property
    def ring_pitches(self) -> dict[int, int]:
        """An accumulator's address is the sum of digit x pitch, over the levels here."""
        pitches, pitch = {}, 1
        for level in reversed(range(min(self.reduction_levels, default=len(self.digits)), len(self.digits))):
            if level not in self.reduction_levels:
                pitches[level] = pitch
                pitch *= self.digits[level].extent or 1
        return pitches

    @property
    def step_pitches(self) -> dict[int, int]:
        """As `ring_pitches`, for the step of a problem, which guards read."""
        return {}

    @cached_property
    def ring_depth(self) -> int:
        return max(prod(digits[n].extent or 1 for n in self.ring_pitches) for digits in self.shapes or [self.digits])

    @property
    def ring_pes(self) -> int:
        return 1 if self.drains else self.chain(self.output)

    @property
    def adding_pes(self) -> int:
        """Neighbours that share one adder of the ring, which is in the last of them."""
        return 1

    @property
    def add_cycles(self) -> int:
        """From a sum's arrival at that adder to its leaving the PE."""
        return latency.add(self.output.type)

    @cached_property
    def ring_adders(self) -> int:
        """The cycles from the first adder of a ring to its end."""
        return (self.ring_pes - self.adding_pes) * self.axes[self.output.along].hop + self.add_cycles

    @property
    def store_latency(self) -> int:
        return latency.store(self.ring_depth, self.ring_adders)

    @property
    def ring_latency(self) -> int:
        return self.ring_adders + self.store_latency

    @cached_property
    def block_level(self) -> int | None:
        """The digit that counts through a block, if that takes several steps. It is the last of the reduction."""
        return self.reduction_levels[-1] if self.block_loop and self.width(self.block_loop) < BLOCK else None

    @property
    def accumulators(self) -> int:
        """Words of storage for partial and finished sums, over the whole grid."""
        rings = self.axes[0].pes * self.axes[1].pes // self.ring_pes
        return rings * self.output.words * (self.ring_depth + self.drains * self.group_size)

    @cached_property
    def initial(self) -> Flow | None:
        """The output's first value, which enters the way the result leaves."""
        if not self.accumulate:
            return None
        if self.drains:
            window = max(self.pass_level, self.tile_levels)
            return replace(self.output, movement=Movement.RESIDENT, window=window, depth=self.group_size)
        return replace(self.output, movement=Movement.PASSED)

    @cached_property
    def factors(self) -> tuple[Flow, ...]:
        """The operands as the grid carries them, after the input stage."""

        def carried(flow: Flow) -> ElementType:
            if isinstance(flow.type, BlockType):
                return decoded(flow.type) if self.block_loop else F32
            return integer(flow.type.bits + 1) if flow.name in self.zero_points else flow.type.unpacked

        return tuple(flow if (x := carried(flow)) is flow.type else replace(flow, type=x) for flow in self.operands)

    @cached_property
    def input_cycles(self) -> int:
        """The input stage's latency."""
        blocks = [flow.type for flow in self.operands if isinstance(flow.type, BlockType)]
        if blocks and not self.block_loop:
            return latency.dequantise(blocks[0])
        return bool(blocks or self.zero_points) * latency.DECODE

    @property
    def inputs(self) -> tuple[Flow, ...]:
        """What a token may take a beat of. A zero point comes with its operand."""
        return (*self.operands, self.initial) if self.initial else self.operands

    @property
    def grid_inputs(self) -> tuple[Flow, ...]:
        return (*self.factors, self.initial) if self.initial else self.factors

    @cached_property
    def stage_operands(self) -> dict[str, Flow]:
        roles = {"bias": self.bias, "scale": self.scale, "zero_point": self.output_zero_point}
        return {role: flow for role, flow in roles.items() if flow}

    @cached_property
    def stage_inputs(self) -> tuple[Flow, ...]:
        return tuple(self.stage_operands.values())

    @property
    def input_ports(self) -> tuple[Flow, ...]:
        return (*self.inputs, *self.stage_inputs, *self.zero_points.values())

    @cached_property
    def output_ports(self) -> tuple[Flow, ...]:
        """The outputs in their final type."""
        return (replace(self.output, type=self.output_stage.type),) if self.output_stage else self.outputs

    @property
    def output_port(self) -> Flow:
        return self.output_ports[0]

    @property
    def working_type(self) -> ElementType:
        """What the output stage computes in."""
        exact = self.output_stage is None or self.output_stage.is_exact(self.output.type)
        return self.output.type if exact else F32

    @cached_property
    def stage_steps(self) -> tuple[Step, ...]:
        types = {role: flow.type for role, flow in self.stage_operands.items()}
        return finishing_steps(self.output_stage, self.output.type, types) if self.output_stage else ()

    @cached_property
    def operand_times(self) -> dict[str, int]:
        return operand_times(self.stage_steps, {role: flow.type for role, flow in self.stage_operands.items()})

    @property
    def stage_lanes(self) -> int:
        return -(-self.output.lanes * self.output.words // self.turns)

    @property
    def stage_lead(self) -> int:
        """The cycles by which the stage has its operands before it starts on their sums."""
        return self.grid_transit if self.turns == 1 else -min(0, *self.operand_times.values())

    @cached_property
    def stage_cycles(self) -> int:
        """From a beat of sums to the finished one. A shared stage has a queue before it, and picks each turn's sums."""
        shared = latency.OUTPUT_FIFO + self.turns + self.stage_lead if self.turns > 1 else 0
        return shared + sum(step.cycles for step in self.stage_steps)

    @property
    def queue_depth(self) -> int:
        """The beats of sums that can wait for the output: for a shared stage, all that a group releases."""
        if self.turns == 1:
            return latency.credit_fifo_depth(self.transit)
        burst = self.group_size * (self.chain(self.output) if self.drains else 1)
        return latency.credit_fifo_depth(self.grid_transit + burst - burst // self.turns)

    @cached_property
    def residents(self) -> tuple[Flow, ...]:
        return tuple(flow for flow in self.grid_inputs if flow.movement is Movement.RESIDENT)

    @cached_property
    def hazards(self) -> tuple[Hazard, ...]:
        output = self.output.name
        hazards = [Hazard(Cause.LOAD, f.name, f.window, self.chain(f) * f.depth) for f in self.residents]
        if self.reduction_levels:
            hazards.append(Hazard(Cause.RING, output, self.group_level, self.ring_latency))
        if self.drains:
            hazards.append(Hazard(Cause.DRAIN, output, self.pass_level, self.chain(self.output) * self.group_size))
        return tuple(hazard for hazard in hazards if hazard.min_steps > 1)

    @property
    def skew(self) -> int:
        """Cycles by which the farthest PE lags the near corner."""
        return self.offset((self.axes[0].pes - 1, self.axes[1].pes - 1))

    @cached_property
    def grid_transit(self) -> int:
        """From the issue of a token to the exit of its results from the grid."""
        return self.input_cycles + latency.ENTRY + self.skew + self.exit_stage

    @property
    def transit(self) -> int:
        """From the issue of a token to the arrival of its result at the output FIFO."""
        return self.buffer_cycles + self.grid_transit + self.stage_cycles

    @property
    def reduction_order(self) -> tuple[SumDigit, ...]:
        """The order in which terms join a sum, outermost first."""
        levels = [SumDigit(d.loop, d.weight, d.extent) for d in self.digits if self.reduces(d.loop)]
        levels += [SumDigit(x.loop, self.pitch(x), x.pes) for x in self.axes if x.loop and self.reduces(x.loop)]
        lanes = [SumDigit(self.simd.loop, 1, self.tree_terms)] if self.simd.loop else []
        if self.simd.loop == self.block_loop:
            levels, lanes = levels + lanes, []
        # A block's products are one term.
        levels = [_in_blocks(x) if x.loop == self.block_loop else x for x in levels]
        order: list[SumDigit] = []
        for level in (x for x in levels if x.count != 1):
            if order and order[-1].loop == level.loop:
                outer = order.pop().count
                level = SumDigit(level.loop, level.step, outer and level.count and outer * level.count)
            order.append(level)
        return (*order, *(replace(x, tree=True) for x in lanes if x.count != 1))


def _in_blocks(level: SumDigit) -> SumDigit:
    step = max(level.step, BLOCK)
    return SumDigit(level.loop, step, level.count and max(level.count * level.step // step, 1))
