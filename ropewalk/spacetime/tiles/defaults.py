"""Fills in `tile`, `latency` and `order` for `interface: axi`: the fewest predicted cycles that fit on the chip.

From the least tiles, it takes the best change of one choice for as long as that helps, and then the best trade of
one loop's tile against another's.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from math import inf, prod

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.hardware.bus import Bus
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime.defaults import best_schedule, orders_to_try
from ropewalk.spacetime.schedule import Schedule, map_kernel
from ropewalk.spacetime.tiles.tiling import Tiling, tile_kernel

_NEAREST = 3


def best_tiles(
    kernel: Kernel,
    given: Schedule,
    bus: Bus,
    cycles: Callable[[Schedule, Tiling], float],
    *,
    budget: int | None,
    free_latency: bool,
    free_order: bool,
    enough: float = 0,
) -> Schedule:
    """`given`, with the keys that it leaves free chosen. The search ends once it has few `enough` cycles."""

    def tile(schedule: Schedule) -> Tiling:
        return tile_kernel(kernel, map_kernel(kernel, schedule), bus)

    free = [loop for loop in kernel.loops if loop not in given.tile]
    orders = tile_orders(kernel, given) if free_order else [given.order]
    start = replace(given, tile={loop: given.tile_of(loop) for loop in kernel.loops})
    least = check_room(tile(start), budget)
    if budget is None:
        budget = limits.ON_CHIP_BUDGET if least <= limits.ON_CHIP_BUDGET else min(2 * least, limits.ON_CHIP_BYTES)
    costs: dict[str, tuple[float, int]] = {}

    def cost(schedule: Schedule) -> tuple[float, int]:
        if (key := repr(schedule)) not in costs:
            tiling = tile(schedule)
            fits = tiling.on_chip_bytes <= budget and tiling.mapping.ring_depth <= limits.RING_DEPTH
            costs[key] = cycles(schedule, tiling) if fits else inf, tiling.on_chip_bytes
        return costs[key]

    def resized(schedule: Schedule, loop: str, direction: int) -> list[Schedule]:
        """With the nearest larger or smaller tiles of one loop."""
        sizes = [x for x in _sizes(kernel, schedule, loop)[::direction] if (x - schedule.tile[loop]) * direction > 0]
        return [replace(schedule, tile={**schedule.tile, loop: size}) for size in sizes[:_NEAREST]]

    def changes(schedule: Schedule, latencies: Sequence[Mapping[str, int]]) -> Iterator[Schedule]:
        for loop in free:
            yield from (*resized(schedule, loop, 1), *resized(schedule, loop, -1))
        yield from (replace(schedule, order=order) for order in orders)
        for latency in latencies:
            changed = replace(schedule, latency=latency)
            sizes = {x: -(-schedule.tile[x] // changed.least_tile(x)) * changed.least_tile(x) for x in kernel.loops}
            if all(sizes[loop] == size for loop, size in given.tile.items()):
                yield replace(changed, tile=sizes)

    def trades(schedule: Schedule) -> Iterator[Schedule]:
        for grown, shrunk in permutations(free, 2):
            doubled = replace(schedule, tile={**schedule.tile, grown: 2 * schedule.tile[grown]})
            fits = doubled.tile[grown] <= kernel.loops[grown]
            for larger in [*resized(schedule, grown, 1)[:2], *[doubled] * fits]:
                yield from resized(larger, shrunk, -1)[:2]

    def descend(key: Callable[[Schedule], tuple[float, int]], latencies: Sequence[Mapping[str, int]]) -> Schedule:
        best = start
        while key(best)[0] > enough:
            better = min([best, *changes(best, latencies)], key=key)
            if better is best and (better := min([best, *trades(best)], key=key)) is best:
                break
            best = better
        return best

    if not free_latency:
        return descend(cost, [])
    # A larger tile makes a ring slower, so a tile may pay only if all of it is interleaved from the start.
    whole = interleaved(kernel, descend(lambda schedule: cost(interleaved(kernel, schedule)), []))
    if cost(whole)[0] <= enough:
        return whole
    return min(descend(cost, _latencies(kernel, given, free_order)), whole, key=cost)


def check_room(tiling: Tiling, budget: int | None) -> int:
    """Returns its bytes on chip."""
    if (needed := tiling.on_chip_bytes) > (most := budget or limits.ON_CHIP_BYTES):
        raise InputError(
            f"spacetime: this grid and its tiles need {needed:,} bytes on chip, past the limit of {most:,}; "
            f"make them smaller{', or raise spacetime.on_chip_bytes' if budget else ''}"
        )
    return needed


def interleaved(kernel: Kernel, schedule: Schedule) -> Schedule:
    """With `latency` covering the whole tile."""
    steps = {loop: schedule.tile[loop] // schedule.width(loop) for loop in kernel.parallel_loops}
    return replace(schedule, latency={loop: n for loop, n in steps.items() if n > 1})


def _sizes(kernel: Kernel, schedule: Schedule, loop: str) -> list[int]:
    """Powers of two, which keep rows aligned, and sizes that cut the loop evenly. Ascending."""
    least = schedule.least_tile(loop)
    steps = -(-kernel.loops[loop] // least)
    round_counts = [x for n in range(steps.bit_length() + 1) for x in (1 << n, 3 << n)]
    counts = {n for n in round_counts if n <= steps} | {-(-steps // -(-steps // n)) for n in round_counts}
    return sorted(least * n for n in counts if least * n <= limits.BOUND)


def tile_orders(kernel: Kernel, given: Schedule) -> list[tuple[str, ...]]:
    """Also, for each input, the order that keeps its box for longest."""
    keeping = (sorted(given.order, key=lambda loop: not x.uses(loop)) for x in kernel.statement.factors)
    return list(dict.fromkeys([*orders_to_try(kernel, given), *map(tuple, keeping)]))


def _latencies(kernel: Kernel, given: Schedule, free_order: bool) -> list[dict[str, int]]:
    """None; what the core alone would choose; and enough to cover its ring, as a power of two on any one loop."""
    alone = dict(best_schedule(kernel, given, free_latency=True, free_order=free_order).latency)
    if prod(alone.values()) == 1:
        return [{}]
    enough = 1 << (map_kernel(kernel, replace(given, latency=alone)).ring_latency - 1).bit_length()
    steps = {loop: -(-kernel.loops[loop] // given.width(loop)) for loop in kernel.parallel_loops}
    return [{}, alone, *({loop: min(enough, n)} for loop, n in steps.items() if n > 1)]
