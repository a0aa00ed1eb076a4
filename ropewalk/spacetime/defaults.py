"""Fills in `latency`, `tile` and `order`: the fewest predicted cycles, then the least memory.

All three serve one end, which is enough independent work to cover each hazard. So the search is over
how many steps of each parallel loop to interleave, and which loops go innermost.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod

from ropewalk.base import limits
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime.cycles import predict
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.schedule import Schedule, map_kernel, resident_factors

Interleave = dict[str, int]


def best_schedule(kernel: Kernel, given: Schedule, *, free_latency: bool, free_order: bool) -> Schedule:
    """`given`, with the keys that it leaves free chosen. Tiles that it names are kept."""
    plain = map_kernel(kernel, given)
    budget = max(limits.RING_BUDGET, plain.ring_depth)
    # Interleaving on several loops helps only until the longest hazard is covered.
    useful = 4 * max(plain.ring_latency, *given.space.values())
    orders = orders_to_try(kernel, given) if free_order else [given.order]

    best, least, enough = given, (predict(plain, kernel.loops).cycles, *_memory(plain)), budget
    for interleave in _interleaves(_options(kernel, given, free_latency, plain.drains), useful):
        size = prod(interleave.values())
        if size > enough:
            break
        if free_latency:
            tried = replace(given, latency=interleave)
        else:
            tried = replace(given, tile={x: given.least_tile(x) * n for x, n in interleave.items()} | {**given.tile})
        for order in orders:
            schedule = replace(tried, order=order)
            mapping = map_kernel(kernel, schedule)
            if mapping.ring_depth > budget:
                continue
            prediction = predict(mapping, kernel.loops)
            if (cost := (prediction.cycles, *_memory(mapping))) < least:
                best, least = schedule, cost
            if prediction.idle == 0:
                # More can still shorten a drain, by leaving a smaller last group.
                enough = min(enough, _whole_ram(max(size, useful) if mapping.drains and size > 1 else size))
    return best


def _whole_ram(words: int) -> int:
    return 1 << (words - 1).bit_length()


def _memory(mapping: Mapping) -> tuple[int, bool, int]:
    """A RAM's depth is a power of two. Filling it costs nothing, and divides more of the sizes that jobs have."""
    depth = _whole_ram(mapping.ring_depth)
    return depth, depth != mapping.ring_depth, mapping.accumulators


def orders_to_try(kernel: Kernel, given: Schedule) -> list[tuple[str, ...]]:
    """The nest's order, then for each resident input the order with the loops that it ignores last."""
    orders = [given.order]
    for access in resident_factors(kernel, given.space):
        orders.append(tuple(sorted(given.order, key=lambda loop: not access.uses(loop))))
    return list(dict.fromkeys(orders))


def _options(kernel: Kernel, given: Schedule, free_latency: bool, drains: bool) -> dict[str, list[int]]:
    """For each parallel loop, the counts above 1 that are worth trying."""
    options = {}
    counts = range(2, limits.RING_BUDGET + 1)
    for loop in kernel.parallel_loops:
        if loop not in given.tile:
            # Of the counts that cut a loop into equally many groups, the least idles the least.
            steps = -(-kernel.loops[loop] // given.least_tile(loop))
            options[loop] = [n for n in counts if n <= steps and (drains or -(-steps // n) < -(-steps // (n - 1)))]
        elif free_latency:
            options[loop] = [n for n in counts if given.tile[loop] // given.width(loop) % n == 0]
    return options


def _interleaves(options: dict[str, list[int]], useful: int) -> list[Interleave]:
    """Smallest first; inner loops win ties. With more than two loops to mix, only round counts are mixed."""
    loops = [loop for loop in reversed(options) if options[loop]]
    mixable = {
        loop: [n for n in counts if len(loops) <= 2 or n <= 4 or n.bit_count() == 1 or n == counts[-1]]
        for loop, counts in options.items()
    }

    def mixes(remaining: Sequence[str], room: int) -> Iterator[Interleave]:
        yield {}
        for position, loop in enumerate(remaining):
            for count in mixable[loop]:
                if count <= room:
                    yield from ({loop: count} | rest for rest in mixes(remaining[position + 1 :], room // count))

    singles = [{loop: count} for loop in loops for count in options[loop]]
    several = [mix for mix in mixes(loops, min(useful, limits.RING_BUDGET)) if len(mix) != 1]
    return sorted(singles + several, key=lambda mix: prod(mix.values()))
