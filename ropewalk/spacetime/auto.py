"""`auto`: the array, grid and SIMD with the fewest predicted cycles.

Completing a schedule is slow, so arrays are taken in order of a lower bound on their cycles, and the search ends
when that bound passes the best count found.
"""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.dtypes import Array
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime import latency
from ropewalk.spacetime.block_mapping import fits_blocks
from ropewalk.spacetime.cycles import least_cycles, predict
from ropewalk.spacetime.dependence import candidates
from ropewalk.spacetime.flows import Simd
from ropewalk.spacetime.schedule import Schedule, map_kernel

# Checks a schedule's tiles, raising InputError, and fills in its defaults.
Completion = Callable[[Schedule], Schedule]


@dataclass(frozen=True)
class Finalist:
    """The best grid for one choice of space loops. A tie goes to the least hardware."""

    schedule: Schedule
    cycles: int
    macs: int
    accumulators: int

    @property
    def rank(self) -> tuple[int, ...]:
        return self.cycles, self.macs, self.schedule.simd.lanes, self.accumulators


def search(
    kernel: Kernel, given: Schedule, macs: int, complete: Completion, *, free_simd: bool, keep: int
) -> list[Finalist]:
    """The best array on each choice of space loops: the first `keep` of them, from the winner on."""
    best: dict[tuple[str, ...], Finalist] = {}
    refusal = InputError(f"spacetime.auto: {macs} multipliers are too few for {given.simd.lanes} SIMD lanes; raise pes")

    def to_beat(loops: tuple[str, ...] | None = None) -> float:
        counts = sorted(finalist.cycles for finalist in best.values())
        return min([*counts[keep - 1 : keep], best[loops].cycles if loops in best else np.inf])

    for bound, space, simd in _arrays(kernel, given.simd, macs, free_simd):
        loops, schedule = tuple(space), replace(given, space=space, simd=simd)
        if bound > to_beat():
            break
        try:
            if bound > to_beat(loops) or least_cycles(map_kernel(kernel, schedule), kernel.loops) > to_beat(loops):
                continue
            schedule = complete(schedule)
        except InputError as error:
            refusal = error
            continue
        mapping = map_kernel(kernel, schedule)
        found = Finalist(schedule, predict(mapping, kernel.loops).cycles, mapping.macs, mapping.accumulators)
        best[loops] = min(best.get(loops, found), found, key=lambda finalist: finalist.rank)
    if not best:
        raise refusal
    return sorted(best.values(), key=lambda finalist: finalist.rank)[:keep]


def grid_shapes(macs: int, lanes: Array) -> Array:
    """A column of rows, columns and lanes for each grid with at most `macs` multipliers."""
    pes = np.arange(1, limits.PES_PER_AXIS + 1)
    shapes = np.stack(np.meshgrid(pes, pes, lanes, indexing="ij")).reshape(3, -1)
    return shapes[:, shapes.prod(axis=0) <= macs]


def family_shapes(shapes: Array, loops: tuple[str, ...], simd_loop: str | None) -> Array:
    # A pair with one PE on an axis is a 1-D array, which is listed already.
    fits = (shapes[:2] > 1).all(axis=0) if len(loops) == 2 else shapes[1] == 1
    return shapes[:, fits & ((shapes[2] > 1) == (simd_loop is not None))]


def _arrays(kernel: Kernel, simd: Simd, macs: int, free_simd: bool) -> Iterator[tuple[float, dict[str, int], Simd]]:
    """Every array within the budget, in order of its compute steps plus its skew."""
    sizes = grid_shapes(macs, np.arange(1, limits.SIMD_LANES + 1) if free_simd else np.array([simd.lanes]))
    families = [
        _family(kernel, loops, simd_loop, sizes, free_simd)
        for loops in candidates(kernel)
        for simd_loop in ([None, *kernel.loops] if free_simd else [simd.loop])
    ]
    return heapq.merge(*families, key=lambda entry: entry[0])


def _family(
    kernel: Kernel, loops: tuple[str, ...], simd_loop: str | None, sizes: Array, free_simd: bool
) -> Iterator[tuple[float, dict[str, int], Simd]]:
    sizes = family_shapes(sizes, loops, simd_loop)
    parts = [*enumerate(loops), *([(2, simd_loop)] if simd_loop else [])]

    def steps(loop: str, sizes: Array) -> Array:
        return -(-kernel.loops[loop] // sizes[[row for row, x in parts if x == loop]].prod(axis=0))

    if kernel.block_loop:
        widths = sizes[[row for row, x in parts if x == kernel.block_loop]].prod(axis=0)
        sizes = sizes[:, np.isin(widths, [x for x in np.unique(widths).tolist() if fits_blocks(x)])]
    # A PE or a lane that saves no step only lengthens the pipeline, unless a block needs it.
    for row, loop in (x for x in (parts if free_simd else parts[: len(loops)]) if x[1] != kernel.block_loop):
        fewer = sizes.copy()
        fewer[row] = np.maximum(sizes[row] - 1, 1)
        sizes = sizes[:, (sizes[row] == 1) | (steps(loop, fewer) > steps(loop, sizes))]

    add = latency.add(kernel.types[kernel.output.tensor])
    hops = {loop: add for loop in kernel.reduction_loops if loop != kernel.block_loop}
    skew = sum((sizes[row] - 1) * hops.get(loop, 1) for row, loop in enumerate(loops))
    # Shaded down, so that rounding cannot lift it past the true count.
    bounds = (np.prod([steps(x, sizes) for x in kernel.loops], axis=0, dtype=np.float64) + skew) * (1 - 1e-14)
    for n in np.argsort(bounds, kind="stable"):
        *pes, lanes = sizes[:, n].tolist()
        yield float(bounds[n]), dict(zip(loops, pes, strict=False)), Simd(simd_loop, lanes)
