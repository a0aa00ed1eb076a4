"""Builds the `Mapping` of a kernel under one complete choice of grid, tiles and order."""

from collections.abc import Mapping as Table
from dataclasses import dataclass, field, replace
from math import gcd, lcm

from ropewalk.dtypes import BLOCK
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Access
from ropewalk.spacetime import latency
from ropewalk.spacetime.block_mapping import BlockMapping, add_cycles, along_blocks, block_hop
from ropewalk.spacetime.flows import Axis, Digit, Flow, Movement, Simd, stream_names
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.once import with_buffers
from ropewalk.spacetime.packing import paired
from ropewalk.spacetime.recurrence.place import place
from ropewalk.spacetime.sum_mapping import SumMapping


@dataclass(frozen=True)
class Schedule:
    """A loop missing from `latency` has 1; from `tile`, the least tile. `order` names every loop.

    `granules` are the kernel's. Each of `tile_shapes` is another tile that a job may choose, as its changes to `tile`.
    """

    space: Table[str, int]
    order: tuple[str, ...]
    simd: Simd = field(default_factory=Simd)
    latency: Table[str, int] = field(default_factory=dict)
    tile: Table[str, int] = field(default_factory=dict)
    pack: bool = False
    granules: Table[str, int] = field(default_factory=dict)
    tile_shapes: tuple[Table[str, int], ...] = ()
    once: tuple[str, ...] = ()

    def width(self, loop: str) -> int:
        return self.space.get(loop, 1) * (self.simd.lanes if self.simd.loop == loop else 1)

    def span(self, loop: str) -> int:
        """The values of a loop that one group covers."""
        return self.width(loop) * self.latency.get(loop, 1)

    def least_tile(self, loop: str) -> int:
        return lcm(self.span(loop), self.granules.get(loop, 1))

    def tile_of(self, loop: str) -> int:
        return self.tile.get(loop, self.least_tile(loop))


def map_kernel(kernel: Kernel, schedule: Schedule) -> Mapping:
    if not kernel.is_sum:
        return place(kernel, schedule.space)
    if kernel.granules:
        schedule = replace(schedule, granules=kernel.granules)
    (space, simd), blocks = (schedule.space, schedule.simd), kernel.block_loop
    if schedule.pack:
        space, simd = paired(kernel, space, simd)
    hops = dict.fromkeys(kernel.reduction_loops, latency.add(kernel.types[kernel.output.tensor]))
    if blocks:
        space, simd = along_blocks(blocks, space, simd)
        hops = dict.fromkeys(hops, add_cycles(blocks, simd)) | {blocks: block_hop(blocks, space.get(blocks, 1), simd)}
    axes = [Axis(loop, pes, hops.get(loop, 1)) for loop, pes in space.items()]
    grid = (axes[0], axes[1] if len(axes) > 1 else Axis(None, 1))
    digits, *others = _shapes(kernel, schedule)

    def flow(name: str, access: Access, like: Access | None = None) -> Flow:
        """It has the lanes of `like`, which is a factor with its zero point; or else it goes with the output."""
        movement, along = _movement(like or kernel.output, grid, schedule, is_output=like is None)
        across, uses, element = grid[1 - along], (like or access).uses, kernel.port_type(access.tensor)
        used = [level for level, digit in enumerate(digits) if uses(digit.loop)]
        return Flow(
            name,
            access,
            element,
            movement,
            along,
            lanes=across.pes if uses(across.loop) else 1,
            words=simd.lanes if uses(simd.loop) else 1,
            window=used[-1] + 1 if movement is Movement.RESIDENT else 0,
            group=gcd(simd.lanes, BLOCK) if element.scale_bits and _only_last(access, simd.loop) else 1,
        )

    offset = [kernel.zero_points[x.tensor] for x in kernel.statement.factors if x.tensor in kernel.zero_points]
    names = iter(stream_names((*kernel.statement.factors, *kernel.stage_accesses, *offset), kernel.types))
    pairs = zip(kernel.statement.factors, kernel.offset_factors, strict=True)
    factors = [(flow(next(names), access, like), like) for access, like in pairs]
    operands = {role: flow(next(names), x) for role, x in (kernel.stage.operands if kernel.stage else {}).items()}
    mapping = (BlockMapping if blocks else SumMapping)(
        loops=tuple(kernel.loops),
        statements=kernel.statements,
        axes=grid,
        simd=simd,
        digits=digits,
        shapes=(digits, *others) if others else (),
        operands=tuple(x for x, _ in factors),
        outputs=(flow(kernel.output.tensor, kernel.output),),
        reductions=kernel.reduction_loops,
        accumulate=kernel.accumulate,
        output_stage=kernel.stage,
        bias=operands.get("bias"),
        scale=operands.get("scale"),
        output_zero_point=operands.get("zero_point"),
        zero_points={
            x.name: flow(next(names), kernel.zero_points[x.access.tensor], like)
            for x, like in factors
            if x.access.tensor in kernel.zero_points
        },
        block_loop=blocks,
        packed=schedule.pack,
    )
    return with_buffers(kernel, mapping, schedule.once) if schedule.once else mapping


def resident_factors(kernel: Kernel, space: Table[str, int]) -> list[Access]:
    return [f for f in kernel.offset_factors if len(space) == 2 and all(map(f.uses, space))]


def _only_last(access: Access, loop: str | None) -> bool:
    return access.uses(loop) and not Access(access.tensor, access.subscripts[:-1]).uses(loop)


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


def _shapes(kernel: Kernel, schedule: Schedule) -> list[tuple[Digit, ...]]:
    """Every shape has the digits of a tile that holds them all, so that one set of counters serves."""
    if not schedule.tile_shapes:
        return [_digits(kernel, schedule)]
    tiles = [{x: shape.get(x, schedule.tile_of(x)) for x in kernel.loops} for shape in ({}, *schedule.tile_shapes)]
    widest = {x: max(tile[x] for tile in tiles) for x in kernel.loops}

    def fitted(digit: Digit, size: int) -> Digit:
        if digit.extent is None:
            return Digit(digit.loop, size)
        return replace(digit, extent=min(digit.extent, size // digit.weight))

    digits = _digits(kernel, replace(schedule, tile=widest))
    return [tuple(fitted(digit, tile[digit.loop]) for digit in digits) for tile in tiles]


def _digits(kernel: Kernel, schedule: Schedule) -> tuple[Digit, ...]:
    loops = sorted(schedule.order, key=lambda loop: not kernel.output.uses(loop))
    tiles = [Digit(loop, schedule.tile_of(loop)) for loop in loops]
    blocks = kernel.block_loop
    steps = {x: schedule.least_tile(x) if x == blocks else schedule.span(x) for x in loops}
    inner = [Digit(x, step, schedule.tile_of(x) // step) for x, step in steps.items()]
    inner += [Digit(x, schedule.width(x), schedule.latency.get(x, 1)) for x in loops if kernel.output.uses(x)]

    # What a resident input ignores goes innermost, so that one load serves as many steps as it can.
    residents = resident_factors(kernel, schedule.space)
    inner.sort(key=lambda digit: sum(not access.uses(digit.loop) for access in residents))
    if blocks:
        # A block is finished before any other term of its sum is begun.
        summing = (
            n for n, x in enumerate(inner) if x.loop in kernel.reduction_loops and (x.extent != 1 or x.loop == blocks)
        )
        inner.insert(max(summing) + 1, Digit(blocks, schedule.width(blocks), steps[blocks] // schedule.width(blocks)))
    return (*tiles, *(digit for digit in inner if digit.extent != 1))
