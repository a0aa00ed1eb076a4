"""The rest of a system, around its leading array: further arrays, RoPE, the vector unit and the sequencer."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import product
from math import prod, sqrt

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.design import build_design
from ropewalk.design.kinds import parse_config
from ropewalk.design.system import System
from ropewalk.design.unit import Unit
from ropewalk.explore.candidates import Budget, Candidate, Choice, Support, added, pareto_front, without
from ropewalk.explore.network import Network
from ropewalk.explore.search import grid_costs, search
from ropewalk.graph.operations import Operation, Rotation
from ropewalk.graph.sizes import evaluate, most
from ropewalk.graph.tensors import View
from ropewalk.hardware.bus import PAGE_BYTES, MemoryTiming, Traffic
from ropewalk.importers.workload import Workload
from ropewalk.rope.unit import TABLES

# A larger support must save more than this share of the cycles.
_WORTHWHILE = 0.03
# A larger operation is predicted for its first rows.
_SAMPLE = 1 << 18
# A line through two grids' costs may put the size that fits too low.
_LEEWAY = 1.15


def rank_systems(network: Network, budget: Budget, *, leaders: int, progress: bool) -> list[Candidate]:
    """Best first. The array is searched in the room that the most promising support leaves."""
    supports = sorted(_supports(network, budget, progress), key=lambda x: x.resources.luts)
    sizes = _affordable(network, budget, supports)
    if not (fitting := [x for x in supports if sizes[id(x)]]):
        cheapest = min(supports, key=lambda x: (x.resources.dsps, x.resources.luts))
        raise budget.refusal(added(cheapest.resources, *sorted(grid_costs(network, replace(budget, pes=1)))[:1]))
    meant = _smallest([(x.cycles + network.iterations / sizes[id(x)], x) for x in fitting])
    memory = budget.on_chip_bytes - meant.on_chip_bytes
    left = replace(
        budget,
        pes=sizes[id(meant)] if budget.part else budget.pes - meant.macs,
        on_chip_bytes=memory,
        taken=meant.resources,
    )
    ranked = search(network, left, leaders=leaders, progress=progress)

    def completed(array: Candidate) -> Candidate:
        """Each array gets the support that suits it."""
        macs, memory = array.tiling.mapping.macs, array.tiling.on_chip_bytes
        allowed = (x for x in supports if budget.allows(added(array.resources, x.resources)))
        allowed = (
            x for x in allowed if macs + x.macs <= budget.pes and memory + x.on_chip_bytes <= budget.on_chip_bytes
        )
        support = _smallest([(array.cycles + x.cycles, x) for x in allowed])
        resources = added(array.resources, support.resources)
        return replace(array, cycles=array.cycles + support.cycles, resources=resources, support=support)

    return sorted(map(completed, ranked), key=lambda x: x.rank)


def _smallest(options: Sequence[tuple[float, Support]]) -> Support:
    """The first of those that are nearly the quickest."""
    least = min(cycles for cycles, _ in options)
    return next(x for cycles, x in options if cycles <= least * (1 + _WORTHWHILE))


def _affordable(network: Network, budget: Budget, supports: Sequence[Support]) -> dict[int, int]:
    """By each support's identity, about how many multipliers fit beside it."""
    sizes = {id(x): budget.pes - x.macs for x in supports}
    is_limited = budget.part or (budget.dsps is not None and any(x.units for x in supports))
    if is_limited and (costs := [grid_costs(network, replace(budget, pes=n)) for n in (1, budget.pes)])[0]:
        least, most = (min(x) for x in costs)
        for support in supports:
            spare = without(budget.room, least, support.resources)
            # Packing may get two products from a Xilinx DSP.
            spare = spare._replace(dsps=spare.dsps * (1 + bool(budget.part and budget.family != "ecp5")))
            share = min(spare[n] / max(most[n] - least[n], 1e-3) for n in range(3))
            size = min(1 + int(share * _LEEWAY * budget.pes), sizes[id(support)])
            sizes[id(support)] = size * (min(spare) >= 0)
    return sizes


def _supports(network: Network, budget: Budget, progress: bool) -> Iterator[Support]:
    workload, timing = network.workload, network.timing
    if not (workload.other_kernels or workload.helpers):
        yield Support()
        return
    options = {unit: _arrays(network, unit, budget, progress) for unit in workload.other_kernels}
    options |= {unit: list(_helpers(workload, unit, budget, timing)) for unit in workload.helpers}

    # What joins the units is the same whichever are chosen.
    tile = {x: network.kernel.granules.get(x, 1) for x in network.kernel.loops}
    grid = {"space": {network.kernel.parallel_loops[0]: 1}, "tile": tile, "latency": {}, "order": list(tile)}
    least = {"kernel": workload.kernel, "spacetime": grid}
    units = {workload.unit: least} | {unit: choices[0].sections for unit, choices in options.items()}
    keys = {"name": "system", "units": units, "sequencer": workload.sequencer, "bus": asdict(budget.bus)}
    system = build_design(parse_config(keys))
    assert isinstance(system, System)
    joints = without(system.cost(budget.family), *(x.cost(budget.family) for x in system.units.values()))
    for choices in product(*options.values()):
        yield Support(dict(zip(options, choices, strict=True)), joints)


def _arrays(main: Network, unit: str, budget: Budget, progress: bool) -> list[Choice]:
    """A further array's Pareto front. Arrays that take turns do best with sizes as the roots of their work."""
    workload, count = main.workload, len(main.workload.kernels)
    if budget.pes < count:
        raise InputError(f"--pes is {budget.pes}, and the workload needs {count} arrays; give at least that")
    roots = {x: sqrt(sum(layer.work for layer in workload.layers if layer.unit == x)) for x in workload.kernels}
    pes = 1 << max(int(budget.pes * roots[unit] / sum(roots.values())).bit_length() - 1, 0)
    network = Network(workload.led_by(unit), main.timing)
    ranked = search(
        network,
        replace(budget, pes=pes, on_chip_bytes=budget.on_chip_bytes // (count + 1)),
        leaders=1,
        progress=progress,
    )
    return [
        Choice(x.sections(network), x.resources, x.rows(network), x.tiling.mapping.macs, x.tiling.on_chip_bytes)
        for x in pareto_front(x for x in ranked if x.layers)
    ]


def _helpers(workload: Workload, name: str, budget: Budget, timing: MemoryTiming) -> Iterator[Choice]:
    """With more lanes for as long as that makes it quicker."""
    ((key, section),), tasks = workload.helpers[name].items(), [x for x in workload.tasks if x.unit == name]
    operations, before = {x.size: x.operation for x in tasks}, float("inf")
    for lanes in limits.VECTOR_LANES:
        sections = {key: section | {"lanes": lanes}}
        unit = build_design(parse_config({"name": name, "interface": "axi", "bus": asdict(budget.bus)} | sections))
        assert isinstance(unit, Unit)
        runs = {size: _run(unit, x, timing) for size, x in operations.items()}
        rows = [x.row(*runs[x.size]) for x in tasks]
        choice = Choice(sections, unit.cost(budget.family), rows)
        if choice.cycles > before * (1 - _WORTHWHILE):
            return
        before = choice.cycles
        yield choice


def _run(unit: Unit, operation: Operation, timing: MemoryTiming) -> tuple[Traffic, float]:
    """The traffic of the jobs that the compiler makes of it, and the cycles that their work would fill."""
    whole, texts = [*map(most, operation.shape)], list[str]()
    kept = [min(max(_SAMPLE // prod(whole[n + 1 :]), 1), size) for n, size in enumerate(whole[:-1])] + whole[-1:]

    def cut(name: str, view: View) -> View:
        """Operands broadcast, but for RoPE's: its positions follow the first axis, and its tables none."""
        sizes = kept if isinstance(operation, Rotation) else kept[-len(view.shape) :]
        is_table = isinstance(operation, Rotation) and name in TABLES
        return view if is_table else replace(view, shape=tuple(map(min, map(most, view.shape), sizes)))

    def constant(text: str) -> int:
        texts.append(text)
        return len(texts) * PAGE_BYTES

    sample = operation.with_views(cut)
    settings, *others = unit.lower(sample, {name: x.placed(0) for name, x in sample.views.items()}, constant)
    decoded = unit.decode({name: evaluate(x, {}) for name, x in settings.items()})
    made = {name: texts[x.address // PAGE_BYTES - 1] for name, x in decoded.places.items() if x.address}
    job = unit.decoded_job(decoded, {name: np.zeros(x.shape, x.dtype) for name, x in decoded.operands.items()}, made)
    one, times = unit.predict(job, decoded.places, timing), (1 + len(others)) * prod(whole) / prod(kept)
    cycles, read, written = (round(x * times) for x in (one.cycles, one.bytes_read, one.bytes_written))
    return Traffic(cycles, read, written, one.bottleneck), job.work * times / unit.macs
