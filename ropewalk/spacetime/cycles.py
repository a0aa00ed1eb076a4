"""The array's cycle model: exact when no port stalls, and as quick for a large job as for a small one."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from math import lcm, prod
from typing import NamedTuple

from ropewalk.nest.statements import Bounds
from ropewalk.spacetime import latency
from ropewalk.spacetime.mapping import Cause, Hazard, Mapping

# The share of a job's cycles that a search does not try to save.
NEGLIGIBLE = 5e-4


@dataclass(frozen=True)
class Prediction:
    """A job's cycles, by what they are spent on."""

    compute: int
    idle: int
    load: int
    drain: int
    pipeline: int

    @property
    def cycles(self) -> int:
        return self.compute + self.idle + self.load + self.drain + self.pipeline


def predict(mapping: Mapping, bounds: Bounds) -> Prediction:
    bounds = mapping.command(bounds)
    compute = compute_steps(mapping, bounds)
    return Prediction(
        compute=compute,
        idle=_steps(mapping, bounds, mapping.hazards) - compute,
        load=first_load(mapping) + max((x.fill(bounds) for x in mapping.buffers), default=0),
        drain=last_drain(mapping, bounds),
        pipeline=_pipeline(mapping),
    )


def least_cycles(mapping: Mapping, bounds: Bounds) -> int:
    """No schedule that interleaves more on the same grid takes fewer."""

    def steps(loops: Iterable[str]) -> int:
        return prod(-(-bounds[loop] // mapping.width(loop)) for loop in loops)

    terms, results = steps(filter(mapping.reduces, mapping.loops)), steps(filter(mapping.output.access.uses, bounds))
    load, chain = first_load(mapping), mapping.drains * mapping.chain(mapping.output)
    least = [
        load + (terms - 1) * max(results, mapping.ring_latency) + results + chain,
        load + terms + results * chain,
        *(steps(filter(flow.access.uses, bounds)) * mapping.chain(flow) + chain for flow in mapping.residents),
    ]
    return max(least) + _pipeline(mapping)


def binding_hazard(mapping: Mapping, bounds: Bounds) -> Hazard | None:
    """The hazard that would cost the most idle tokens on its own, if any costs one."""
    bounds = mapping.command(bounds)
    steps = {hazard: _steps(mapping, bounds, [hazard]) for hazard in mapping.hazards}
    worst = max(steps, key=steps.__getitem__, default=None)
    return worst if worst and steps[worst] > _steps(mapping, bounds, []) else None


def compute_steps(mapping: Mapping, bounds: Bounds) -> int:
    return prod(-(-bounds[loop] // mapping.width(loop)) for loop in mapping.loops)


def first_load(mapping: Mapping) -> int:
    return max((mapping.chain(flow) * flow.depth for flow in mapping.residents), default=0)


def _pipeline(mapping: Mapping) -> int:
    # The last token's own cycle is counted among the steps.
    return latency.FIRST_TOKEN - 1 + mapping.transit + latency.OUTPUT_FIFO


def last_drain(mapping: Mapping, bounds: Bounds) -> int:
    """Steps for the results that the PEs hold at the end of a job."""
    left = dict(bounds)
    for digit in mapping.digits[: mapping.group_level]:
        left[digit.loop] = (left[digit.loop] - 1) % digit.weight + 1
    return mapping.drains * mapping.chain(mapping.output) * compute_steps(mapping, left)


def _steps(mapping: Mapping, bounds: Bounds, hazards: Sequence[Hazard]) -> int:
    counter = StepCounter(mapping, hazards)
    if not mapping.buffers:
        return counter.count(counter.job(bounds))
    # A run of the outermost digit also lasts until the buffers have taken their elements.
    parts = counter.parts(counter.job(bounds))
    starts = list(accumulate((count for count, _ in parts), initial=0))
    changes = {*starts, *(run for x in mapping.buffers for run in x.changes(bounds) if 0 < run < starts[-1])}
    # Beats that do not divide a run make its tokens vary, with this period.
    steps, period = 0, lcm(*(x.port_lanes for x in mapping.buffers))
    for first, end in pairwise(sorted(changes)):
        for run in range(first, end)[:period]:
            loads = (x.run_tokens(bounds, run, is_last=run + 1 == starts[-1]) for x in mapping.buffers)
            steps += len(range(run, end, period)) * max(counter.count(parts[bisect(starts, run) - 1][1]), *loads)
    return steps


class Run(NamedTuple):
    """One sweep of the digits from `level` inwards, over `sizes` of each loop."""

    level: int
    sizes: tuple[int, ...]
    releases: bool  # no outer reduction digit has values to come
    final: bool  # it ends the job
    wait: int  # steps before it may release


class StepCounter:
    """T(digit) = max(min_steps, the sum of T(next digit) over its full values and its clipped last one)."""

    def __init__(self, mapping: Mapping, hazards: Sequence[Hazard]) -> None:
        self._mapping = mapping
        self._digits = [(mapping.loops.index(digit.loop), digit.weight) for digit in mapping.digits]
        self._hazards = [[h for h in hazards if h.level == level] for level in range(len(mapping.digits) + 1)]
        self.count, self.parts = cache(self._count), cache(self._parts)

    def job(self, bounds: Bounds) -> Run:
        return Run(0, tuple(bounds[loop] for loop in self._mapping.loops), True, True, 0)

    def _count(self, run: Run) -> int:
        least, wait = self._limits(run)
        steps = wait + 1 if run.level == len(self._digits) else sum(n * self.count(x) for n, x in self.parts(run))
        return max(least, steps)

    def _parts(self, run: Run) -> list[tuple[int, Run]]:
        """The runs of the next level, each with its number: the first, those in the middle, and the last."""
        level, sizes, releases, final, _ = run
        (loop, weight), wait = self._digits[level], self._limits(run)[1]
        before, rest = divmod(sizes[loop] - 1, weight)
        full, clipped = ((*sizes[:loop], size, *sizes[loop + 1 :]) for size in (weight, rest + 1))
        head = []
        if before:
            early = releases and level not in self._mapping.reduction_levels
            head.append((1, Run(level + 1, full, early, False, wait * early)))
            head += [(before - 1, Run(level + 1, full, early, False, 0))] * (before > 1)
            wait = wait and max(wait - sum(n * self.count(part) for n, part in head), 0)
        return [*head, (1, Run(level + 1, clipped, releases, final, wait))]

    def _limits(self, run: Run) -> tuple[int, int]:
        """The least steps that the run takes, and the steps before it may release."""
        least, wait = 0, run.wait
        for hazard in self._hazards[run.level]:
            if hazard.cause is Cause.DRAIN:
                wait = hazard.min_steps - 1 if run.releases else 0
            elif not run.final and not (hazard.cause is Cause.RING and run.releases):
                least = max(least, hazard.min_steps)
        return least, wait
