"""The `Mapping` of guarded statements: a PE for each value of the space loops, and a token for each step of time."""

from collections.abc import Mapping as Table
from dataclasses import dataclass, replace
from functools import cached_property

from ropewalk.base.errors import located
from ropewalk.config.guards import check_guards
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Access, Bounds
from ropewalk.spacetime.fabric import Fabric
from ropewalk.spacetime.flows import Axis, Digit, Flow, Movement, Simd, stream_names
from ropewalk.spacetime.mapping import Cause, Hazard, Mapping
from ropewalk.spacetime.recurrence.datapaths import wire
from ropewalk.spacetime.recurrence.dependences import find_dependences
from ropewalk.spacetime.recurrence.placement import Placement
from ropewalk.spacetime.recurrence.timing import timed


@dataclass(frozen=True, kw_only=True)
class RecurrenceMapping(Mapping):
    """It is not tiled: its loops have greatest `bounds`, and the outermost of `loops` counts whole problems."""

    bounds: Bounds
    placed: Fabric
    spacing: Hazard

    @property
    def fabric(self) -> Fabric:
        return self.placed

    @property
    def exit_stage(self) -> int:
        return max(x.stage for x in self.placed.exits)

    @property
    def largest(self) -> Bounds:
        return self.bounds

    @property
    def macs(self) -> int:
        return len(self.placed.pes)

    @property
    def skew(self) -> int:
        return max(map(self.offset, self.placed.pes))

    @property
    def step_pitches(self) -> dict[int, int]:
        return {len(self.digits) - 1: 1}

    @cached_property
    def hazards(self) -> tuple[Hazard, ...]:
        return (self.spacing,) if self.spacing.min_steps > 1 else ()

    def command(self, bounds: Bounds, problems: int = 1) -> dict[str, int]:
        return super().command({self.loops[0]: problems, **bounds})


def place(kernel: Kernel, space: Table[str, int]) -> RecurrenceMapping:
    largest = replace(kernel, loops={**kernel.loops, **space})
    check_guards(largest)
    placement, dependences = Placement(largest, space), find_dependences(largest)
    shape, time, steps = placement.occupied.shape, placement.time, largest.loops[placement.time]

    def flow(name: str, access: Access, movement: Movement) -> Flow:
        along = placement.direction(access)
        return Flow(name, access, kernel.result_type, movement, along, lanes=shape[1 - along], words=1)

    reads = [access for name in kernel.inputs for access in largest.points.uses(name)]
    names = stream_names(reads, {*kernel.inputs, *kernel.outputs})
    with located(f"spacetime: with {' and '.join(space)} in space"):
        operands = tuple(flow(name, access, Movement.PASSED) for name, access in zip(names, reads, strict=True))
        outputs = tuple(flow(x, next(iter(largest.points.uses(x))), Movement.COLLECTED) for x in kernel.outputs)
        timing = timed(wire(placement, dependences, operands, outputs))
    problems = "problems"
    while problems in kernel.loops:
        problems += "_"
    loops = (*space, None)
    digits = (Digit(problems, 1), Digit(time, steps), Digit(time, 1, steps))
    return RecurrenceMapping(
        loops=(problems, time),
        statements=kernel.statements,
        axes=(Axis(loops[0], shape[0], timing.hops[0]), Axis(loops[1], shape[1], timing.hops[1])),
        simd=Simd(),
        digits=digits,
        operands=operands,
        outputs=outputs,
        bounds=largest.loops,
        placed=timing.fabric,
        spacing=Hazard(Cause.STEP, timing.slowest, len(digits), timing.interval),
    )
