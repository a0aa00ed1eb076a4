"""The grids worth tiling: for each array and SIMD loop, the shapes that take the fewest steps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ropewalk.dtypes import Array
from ropewalk.explore.network import Network
from ropewalk.spacetime import latency
from ropewalk.spacetime.auto import family_shapes, grid_shapes
from ropewalk.spacetime.block_mapping import fits_blocks
from ropewalk.spacetime.dependence import candidates
from ropewalk.spacetime.flows import Simd
from ropewalk.spacetime.schedule import Schedule

# How many grids to take with more than half of the multipliers allowed, with more than a quarter, and so on.
_QUOTAS = (240, 80, 50, 30)


class _Grid(NamedTuple):
    # Among its family's shapes of about this size.
    place: int
    steps: float
    macs: int
    schedule: Schedule


def promising_grids(network: Network, macs: int, lanes: int) -> list[Schedule]:
    """Every family's best shape comes before any family's second."""
    kernel = network.kernel
    shapes = grid_shapes(macs, np.arange(1, lanes + 1))
    found = [
        entry
        for loops in candidates(kernel)
        for simd_loop in (None, *kernel.loops)
        for entry in _family(network, loops, simd_loop, family_shapes(shapes, loops, simd_loop))
    ]
    most = max(grid.macs for grid in found)
    chosen: list[Schedule] = []
    for level, quota in enumerate(_QUOTAS):
        floor = most >> (level + 1) if level + 1 < len(_QUOTAS) else 0
        sized = sorted((x for x in found if floor < x.macs <= most >> level), key=lambda x: (x.place, x.steps, x.macs))
        chosen += [grid.schedule for grid in sized[:quota]]
    return chosen


def _family(network: Network, loops: tuple[str, ...], simd_loop: str | None, shapes: Array) -> Iterator[_Grid]:
    kernel = network.kernel
    widths = {loop: np.ones(shapes.shape[1], np.int64) for loop in kernel.loops}
    useful = np.ones(shapes.shape[1], bool)
    for row, loop in [*enumerate(loops), *([(2, simd_loop)] if simd_loop else [])]:
        widths[loop] = widths[loop] * shapes[row]
        useful &= (shapes[row] <= kernel.loops[loop]) & (widths[loop] < 2 * kernel.loops[loop])
    if kernel.block_loop:
        useful &= np.vectorize(fits_blocks, otypes=[bool])(widths[kernel.block_loop])
    add = latency.add(kernel.types[kernel.output.tensor])
    skew = sum((shapes[row] - 1) * (add if loop in kernel.reduction_loops else 1) for row, loop in enumerate(loops))
    steps = sum(
        job.repeats * (skew + np.prod([-(-n // widths[x]) for x, n in job.kernel.loops.items()], 0, np.float64))
        for job in network.jobs.values()
    )
    sizes, places = shapes.prod(axis=0), dict[int, int]()
    for n in np.lexsort((sizes, steps)):
        octave = int(sizes.max() // sizes[n]).bit_length()
        if useful[n] and (place := places.get(octave, 0)) < max(_QUOTAS) // 8:
            places[octave] = place + 1
            *pes, count = shapes[:, n].tolist()
            schedule = Schedule(
                dict(zip(loops, pes, strict=False)),
                tuple(kernel.loops),
                Simd(simd_loop, count),
                granules=kernel.granules,
            )
            yield _Grid(place, np.asarray(steps)[n], int(sizes[n]), schedule)
