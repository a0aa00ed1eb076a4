"""Checks a config's spacetime section against its kernel, and completes it to a `Schedule`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import gcd

from ropewalk.base import limits
from ropewalk.base.errors import InputError, LimitError, located
from ropewalk.config.array import SpacetimeSection
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime.auto import Finalist, search
from ropewalk.spacetime.buffers import KEEP
from ropewalk.spacetime.cycles import NEGLIGIBLE
from ropewalk.spacetime.defaults import best_schedule
from ropewalk.spacetime.dependence import blocking_distance, check_uniform, describe, presets
from ropewalk.spacetime.flows import Simd
from ropewalk.spacetime.recurrence.choice import check_untiled, ranked
from ropewalk.spacetime.schedule import Schedule, map_kernel

# Of `auto`'s arrays, those that are best for the stream core are tuned for another goal.
_SHORTLIST = 6


@dataclass(frozen=True)
class Goal:
    """Another measure than the stream core's cycles. `tune` takes the arguments of `best_schedule` after the kernel."""

    tune: Callable[..., Schedule]
    cycles: Callable[[Schedule], int]


def choose_schedule(
    kernel: Kernel, section: SpacetimeSection, goal: Goal | None = None
) -> tuple[Schedule, list[Finalist]]:
    """The schedule and, with `auto`, the finalists that it was chosen from."""
    check_uniform(kernel)
    _check_loops(kernel, section)
    given = Schedule(
        space={} if section.auto else _space(kernel, section),
        order=tuple(dict.fromkeys([*(section.order or ()), *kernel.loops])),
        simd=next((Simd(loop, lanes) for loop, lanes in section.simd.items() if lanes > 1), Simd()),
        latency=section.latency or {},
        tile=section.tile,
        pack=section.pack,
        granules=kernel.granules if kernel.is_sum else {},
    )
    if not kernel.is_sum:
        if section.once:
            raise InputError("spacetime.once: a recurrence takes its inputs as its steps need them; leave it out")
        check_untiled(kernel, section, given.space)
        finalists = ranked(kernel, section.auto.pes)[:2] if section.auto else []
        return finalists[0].schedule if finalists else given, finalists

    def complete(schedule: Schedule, tuned_for: Goal | None = None) -> Schedule:
        _check_tiles(kernel, schedule)
        tune = tuned_for.tune if tuned_for else partial(best_schedule, kernel)
        schedule = tune(schedule, free_latency=section.latency is None, free_order=section.order is None)
        # Only a design on memory has a goal, and it has no buffers.
        with located("spacetime.once"):
            return _with_once(kernel, schedule, section) if section.once and not goal else schedule

    if section.auto is None:
        return _with_shapes(kernel, complete(given, goal), section), []
    free_simd, keep = "simd" not in section.model_fields_set, _SHORTLIST if goal else 2
    finalists = search(kernel, given, section.auto.pes, complete, free_simd=free_simd, keep=keep)
    if goal:
        finalists = _reranked(finalists, lambda x: complete(replace(given, space=x.space, simd=x.simd), goal), goal)
    return _with_shapes(kernel, finalists[0].schedule, section), finalists[:2]


def _with_once(kernel: Kernel, schedule: Schedule, section: SpacetimeSection) -> Schedule:
    """Without an `order`, any parallel loop may go outermost. The nest's first stays free if it can."""
    schedule, most = replace(schedule, once=tuple(dict.fromkeys(section.once))), section.on_chip_bytes
    _check_once(kernel, schedule.once)
    firsts = [x for x in schedule.order if x in kernel.parallel_loops] or schedule.order
    orders = [tuple(dict.fromkeys([first, *schedule.order])) for first in firsts]
    costs, refusals = {}, {}
    for order in orders:
        try:
            mapping = map_kernel(kernel, replace(schedule, order=order))
            if (needed := sum(x.bytes for x in mapping.buffers)) > (most or limits.BUFFER_BYTES):
                largest = max(mapping.buffers, key=lambda x: x.bytes).flow.access
                raise LimitError(
                    f"with {order[0]} outermost, {largest} makes the buffers {needed:,} bytes, past the limit of "
                    f"{most or limits.BUFFER_BYTES:,} that spacetime.on_chip_bytes sets"
                )
            costs[order] = next(iter(kernel.loops)) in mapping.largest, needed
        except InputError as error:
            refusals[order] = error
    best = min(costs, key=costs.__getitem__, default=None)
    if best and not (section.order and orders[0] in refusals):
        return replace(schedule, order=orders[0] if section.order else best)
    remedy = f"spacetime.order: [{', '.join(best)}] would work" if best else "no other order of the loops would work"
    if not best and isinstance(refusals[orders[0]], LimitError):
        remedy += f", but a smaller tile or latency of {orders[0][0]} may" * (schedule.tile_of(orders[0][0]) > 1)
    raise type(refusals[orders[0]])(f"{refusals[orders[0]]}; {remedy}")


def _check_once(kernel: Kernel, tensors: Sequence[str]) -> None:
    if KEEP in kernel.loops:
        raise InputError(f"the command's last field is named {KEEP}; give that loop another name")
    for name in tensors:
        if name not in kernel.inputs:
            raise InputError(f'no input named "{name}"; the inputs are {", ".join(kernel.inputs)}')
        if kernel.types[name].scale_bits:
            raise InputError(f"{name} is in blocks, which a buffer does not hold; leave it out, or use interface: axi")
        if len({tuple(y for y in x.accesses if y.tensor == name) for (x,) in kernel.variants.values()}) > 1:
            raise InputError(f"a buffer is built for one stride of {name}; give one value in kernel.strides")
        if sum(x.tensor == name for x in kernel.accesses) > 1:
            raise InputError(f"{name} is read twice, through two ports; give its second use a name of its own")


def _with_shapes(kernel: Kernel, schedule: Schedule, section: SpacetimeSection) -> Schedule:
    """A job's choice among them must change only its cycles."""
    if not section.tile_shapes:
        return schedule
    if section.latency is None:
        # The default was chosen for `tile` alone.
        steps = {
            x: [shape[x] // schedule.width(x) for shape in section.tile_shapes if x in shape] for x in kernel.loops
        }
        schedule = replace(schedule, latency={x: gcd(n, *steps[x]) for x, n in schedule.latency.items()})
    for n, shape in enumerate(section.tile_shapes):
        _check_tiles(kernel, replace(schedule, tile={**schedule.tile, **shape}), f"tile_shapes.{n}")
    mapping = map_kernel(kernel, schedule := replace(schedule, tile_shapes=tuple(section.tile_shapes)))
    if mapping.accumulate and mapping.drains:
        raise InputError("spacetime.tile_shapes: with accumulate, they need a reduction loop in space; leave them out")
    if mapping.output.type.is_float and len({x.reduction_order for x in mapping.shaped}) > 1:
        raise InputError(
            "spacetime.tile_shapes: they would add a float sum's terms in different orders; "
            f"give {', '.join(kernel.reduction_loops)} the same tile in all"
        )
    return schedule


def _reranked(finalists: list[Finalist], complete: Callable[[Schedule], Schedule], goal: Goal) -> list[Finalist]:
    tuned, refusals = [], []
    for finalist in finalists:
        try:
            schedule = complete(finalist.schedule)
        except InputError as error:
            refusals.append(error)
        else:
            tuned.append(replace(finalist, schedule=schedule, cycles=goal.cycles(schedule)))
            if tuned[-1].cycles <= finalists[0].cycles * (1 + NEGLIGIBLE):
                break
    if not tuned:
        raise refusals[0]
    return sorted(tuned, key=lambda finalist: finalist.rank)


def _check_loops(kernel: Kernel, section: SpacetimeSection) -> None:
    named = {key: getattr(section, key) or () for key in ("space", "simd", "latency", "tile", "order")}
    for key, loops in (named | {f"tile_shapes.{n}": x for n, x in enumerate(section.tile_shapes)}).items():
        for loop in loops:
            if loop not in kernel.loops:
                raise InputError(f'spacetime.{key}: no loop named "{loop}"; the loops are {", ".join(kernel.loops)}')
    if section.order and len(set(section.order)) < len(section.order):
        raise InputError("spacetime.order: a loop is repeated; name each once")
    if sum(lanes > 1 for lanes in section.simd.values()) > 1:
        raise InputError("spacetime.simd: lanes go on one loop only; keep one")
    for loop, outputs in (section.latency or {}).items():
        if outputs > 1 and loop in kernel.reduction_loops:
            raise InputError(
                f"spacetime.latency: {loop} is a reduction loop, so it has no outputs to interleave; "
                f"the parallel loops are {', '.join(kernel.parallel_loops) or 'none'}"
            )


def _space(kernel: Kernel, section: SpacetimeSection) -> dict[str, int]:
    arrays = presets(kernel)
    legal = "the legal arrays are " + ", ".join(f"{name} [{', '.join(x)}]" for name, x in arrays.items())
    if section.space:
        for loop in section.space:
            if distance := blocking_distance(kernel, loop):
                raise InputError(
                    f"spacetime.space: {loop} cannot be a space loop, as the sum into {kernel.output.tensor} "
                    f"has dependence distance {describe(distance)} and a link spans only 0 or 1; of the reduction "
                    f"loops only the first, {kernel.reduction_loops[0]}, can be one, so give {loop} lanes instead, "
                    f"with simd: {{{loop}: {section.space[loop]}}}; {legal}"
                )
        return section.space
    if section.preset not in arrays:
        raise InputError(f"spacetime.preset: this nest has no {section.preset}; {legal}")
    loops, shape = arrays[section.preset], section.shape or []
    if len(loops) == 1 and shape[1:] == [1]:
        shape = shape[:1]
    if len(shape) != len(loops):
        raise InputError(
            f"spacetime.shape: {section.preset} lays out [{', '.join(loops)}], which {shape} does not fit; "
            f"give one PE count for each loop, such as {[shape[0]] * len(loops)}"
        )
    return dict(zip(loops, shape, strict=True))


def _check_tiles(kernel: Kernel, given: Schedule, key: str = "tile") -> None:
    mapping = map_kernel(kernel, given)
    for loop in kernel.loops:
        if given.tile_of(loop) % given.least_tile(loop):
            cells = (
                f" and of the {given.granules[loop]} elements that share their bytes" if loop in given.granules else ""
            )
            raise InputError(
                f"spacetime.{key}.{loop}: {given.tile[loop]} is not a multiple of this loop's "
                f"PEs x SIMD x latency{cells}; use a multiple of {given.least_tile(loop)}"
            )
        if given.tile_of(loop) > limits.BOUND:
            raise InputError(f"spacetime.latency.{loop}: the tile is past the limit of {limits.BOUND:,}")
    depth = mapping.ring_depth
    if depth > limits.RING_DEPTH:
        raise InputError(
            f"spacetime: tile and latency need {depth:,} accumulators in each ring, past the limit of "
            f"{limits.RING_DEPTH:,}; make them smaller"
        )
