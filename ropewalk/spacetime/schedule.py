"""Builds the `Mapping` of a kernel under one complete choice of grid, tiles and order."""

from collections.abc import Mapping as Table
from dataclasses import dataclass, field

from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Access
from ropewalk.spacetime import latency
from ropewalk.spacetime.flows import Axis, Digit, Flow, Movement, Simd, stream_names
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.packing import paired
from ropewalk.spacetime.recurrence.place import place
from ropewalk.spacetime.sum_mapping import SumMapping


@dataclass(frozen=True)
class Schedule:
    """A loop missing from `latency` has 1; from `tile`, the least tile. `order` names every loop."""

    space: Table[str, int]
    order: tuple[str, ...]
    simd: Simd = field(default_factory=Simd)
    latency: Table[str, int] = field(default_factory=dict)
    tile: Table[str, int] = field(default_factory=dict)
    pack: bool = False

    def width(self, loop: str) -> int:
        return self.space.get(loop, 1) * (self.simd.lanes if self.simd.loop == loop else 1)

    def least_tile(self, loop: str) -> int:
        return self.width(loop) * self.latency.get(loop, 1)

    def tile_of(self, loop: str) -> int:
        return self.tile.get(loop, self.least_tile(loop))


def map_kernel(kernel: Kernel, schedule: Schedule) -> Mapping:
    if not kernel.is_sum:
        return place(kernel, schedule.space)
    hop = latency.add(kernel.types[kernel.output.tensor])
    space, simd = paired(kernel, schedule.space, schedule.simd) if schedule.pack else (schedule.space, schedule.simd)
    axes = [Axis(loop, pes, 1 if kernel.output.uses(loop) else hop) for loop, pes in space.items()]
    grid = (axes[0], axes[1] if len(axes) > 1 else Axis(None, 1))
    digits = _digits(kernel, schedule)

    def flow(name: str, access: Access, *, with_output: bool = False) -> Flow:
        movement, along = _movement(kernel.output if with_output else access, grid, schedule, is_output=with_output)
        across = grid[1 - along]
        used = [level for level, digit in enumerate(digits) if access.uses(digit.loop)]
        return Flow(
            name,
            access,
            kernel.types[access.tensor],
            movement,
            along,
            lanes=across.pes if access.uses(across.loop) else 1,
            words=simd.lanes if access.uses(simd.loop) else 1,
            window=used[-1] + 1 if movement is Movement.RESIDENT else 0,
        )

    names = iter(stream_names((*kernel.statement.factors, *kernel.stage_accesses), kernel.types))
    factors = tuple(flow(next(names), access) for access in kernel.statement.factors)
    operands = (kernel.stage.bias, kernel.stage.scale) if kernel.stage else (None, None)
    bias, scale = (flow(next(names), access, with_output=True) if access else None for access in operands)
    return SumMapping(
        loops=tuple(kernel.loops),
        statements=kernel.statements,
        axes=grid,
        simd=simd,
        digits=digits,
        operands=factors,
        outputs=(flow(kernel.output.tensor, kernel.output, with_output=True),),
        reductions=kernel.reduction_loops,
        accumulate=kernel.accumulate,
        output_stage=kernel.stage,
        bias=bias,
        scale=scale,
        packed=schedule.pack,
    )


def resident_factors(kernel: Kernel, space: Table[str, int]) -> list[Access]:
    return [f for f in kernel.statement.factors if len(space) == 2 and all(map(f.uses, space))]


def _movement(access: Access, grid: tuple[Axis, Axis], schedule: Schedule, *, is_output: bool) -> tuple[Movement, int]:
    ignored = [n for n, axis in enumerate(grid) if not access.uses(axis.loop)]
    if not ignored:
        # The shorter chain takes fewer steps to load or drain. Packing leaves the choice, and so the port, as it is.
        along = min((0, 1), key=lambda n: (schedule.space[grid[n].loop or ""], grid[n].hop))
        return Movement.DRAINED if is_output else Movement.RESIDENT, along
    if is_output:
        return Movement.SUMMED, ignored[0]
    if len(ignored) == 1:
        return Movement.PASSED, ignored[0]
    return Movement.SHARED, min((1, 0), key=lambda n: grid[n].hop)


def _digits(kernel: Kernel, schedule: Schedule) -> tuple[Digit, ...]:
    loops = sorted(schedule.order, key=lambda loop: not kernel.output.uses(loop))
    tiles = [Digit(loop, schedule.tile_of(loop)) for loop in loops]
    inner = [Digit(x, schedule.least_tile(x), schedule.tile_of(x) // schedule.least_tile(x)) for x in loops]
    inner += [Digit(loop, schedule.width(loop), schedule.latency.get(loop, 1)) for loop in loops]

    # What a resident input ignores goes innermost, so that one load serves as many steps as it can.
    residents = resident_factors(kernel, schedule.space)
    inner.sort(key=lambda digit: sum(not access.uses(digit.loop) for access in residents))
    return (*tiles, *(digit for digit in inner if digit.extent != 1))
