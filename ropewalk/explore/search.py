"""Ranks designs for a network: all by a rough count, and the leaders and the Pareto front by the cycle model.

The effort is counted in steps of the model and not in seconds, so the result is the same on every machine.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from math import inf, prod
from statistics import median
from typing import TypeVar

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.base.progress import progress_bar
from ropewalk.explore.candidates import Budget, Candidate, pareto_front
from ropewalk.explore.grids import promising_grids
from ropewalk.explore.network import Network
from ropewalk.explore.screening import Screening
from ropewalk.hardware.bus import Bus
from ropewalk.hardware.resources import Resources
from ropewalk.spacetime.costs.array import dsps_per_mac, estimate
from ropewalk.spacetime.report import spacetime_keys
from ropewalk.spacetime.schedule import Schedule, map_kernel
from ropewalk.spacetime.tiles.defaults import best_tiles, interleaved, tile_orders
from ropewalk.spacetime.tiles.tiling import Tiling, tile_kernel

# In `Network.effort`'s units, of which a second holds some thousands.
_EFFORT = 30_000
# Each grid gets the best tiles for the whole memory allowed, for half of it, and so on.
_MEMORY_LEVELS = 4
_RUNNERS_UP = 24
# This many grids are screened again, around their best tiles.
_REFINED = 40
# How far behind the best a rough count may be and still hide a winner.
_MARGIN = 1.25
# A descent asks the model about this many times.
_DESCENT = 150
_PROBES = 8

# A rough count, and the schedule that it is for.
Lead = tuple[float, Schedule]
Item = TypeVar("Item")


def grid_costs(network: Network, budget: Budget) -> list[Resources]:
    """Of a few of the quickest grids, with their least tiles."""
    costs = []
    for grid in promising_grids(network, budget.pes, budget.lanes)[:_PROBES]:
        with suppress(InputError):
            tiling = tile_kernel(network.kernel, map_kernel(network.kernel, grid), budget.bus)
            costs.append(estimate(tiling, budget.family))
    return costs


def search(network: Network, budget: Budget, *, leaders: int, progress: bool = False) -> list[Candidate]:
    """Best first. The cycle model sees at least `leaders` of the quickest, if there are as many."""
    return _Search(network, budget, progress).ranked(leaders)


class _Search:
    def __init__(self, network: Network, budget: Budget, progress: bool) -> None:
        self.network, self.kernel, self.budget, self.progress = network, network.kernel, budget, progress
        self._advance: Callable[[int], None] = lambda steps: None
        self.found: dict[str, Candidate] = {}
        self.effort = 0
        # The model's count over the rough one, for each design that has both.
        self.ratios: list[float] = []
        # The designs that were refused for their cells alone.
        self.too_large: set[Resources] = set()
        # Why each grid that cannot be built at all was refused.
        self.refusals: list[InputError] = []

    def ranked(self, leaders: int) -> list[Candidate]:
        bus, memory = self.budget.bus, self.budget.on_chip_bytes
        grids = self._grids()
        screened = map(self._screen, self._tracked("screening grids", grids))
        leads = sorted(filter(None, screened), key=lambda tilings: tilings[0][0])
        if len(self.refusals) == len(grids):
            raise self.refusals[0]
        for tilings in self._tracked("refining tiles", leads[:_REFINED]):
            finer = list(Screening(self.network, tilings[0][1], bus, near=True).best(memory, _RUNNERS_UP))
            self._enter_first(finer, bus)
            tilings[:] = sorted([*finer, *tilings], key=lambda lead: lead[0])
        if not self.found:
            if self.too_large:
                raise self.budget.refusal(min(self.too_large, key=lambda x: (x.dsps, x.luts)))
            share = f", which is the share of the array {self.network.workload.unit}" * bool(
                self.network.workload.other_kernels
            )
            raise InputError(f"no design fits in {memory:,} bytes on chip{share}; raise --max-memory")
        for candidate in self._tracked("modelling the front", pareto_front(self.found.values())):
            self._model(candidate)
        with progress_bar("modelling the leaders", self.progress * _EFFORT, estimated=True) as self._advance:
            self.effort = 0
            self._follow(leads, leaders)
            self._descend()
            self._exhaust()

        # A rough count is scaled as the model found it to be off, and never put ahead of the winner.
        scale, least = median(self.ratios), self._least
        for candidate in self.found.values():
            if candidate.layers is None:
                candidate.cycles = max(round(candidate.cycles * scale), least)
        return sorted(self.found.values(), key=lambda candidate: candidate.rank)

    def _tracked(self, description: str, items: Sequence[Item]) -> Iterator[Item]:
        with progress_bar(description, self.progress * len(items)) as advance:
            for item in items:
                yield item
                advance()

    @property
    def _modelled(self) -> list[Candidate]:
        return [candidate for candidate in self.found.values() if candidate.layers]

    @property
    def _least(self) -> int:
        return min(candidate.cycles for candidate in self._modelled)

    def _grids(self) -> list[Schedule]:
        """Packed ones only where the DSPs would not suffice otherwise."""
        budget, each = self.budget, dsps_per_mac(self.kernel, self.budget.family)
        plain = (budget.room.dsps - budget.taken.dsps) // each if each else budget.pes
        grids = promising_grids(self.network, max(min(plain, budget.pes), 1), budget.lanes)
        # An ECP5's DSP is too narrow for two products.
        if plain < budget.pes and budget.family != "ecp5":
            wider = promising_grids(self.network, max(min(2 * plain, budget.pes), 1), budget.lanes)
            grids += [replace(grid, pack=True) for grid in wider]
        return grids

    def _screen(self, grid: Schedule) -> list[Lead]:
        """Enters the grid's best designs, and returns its quickest tilings."""
        bus, memory = self.budget.bus, self.budget.on_chip_bytes
        try:
            tiling = self._tiling(grid, bus)
        except InputError as error:
            self.refusals.append(error)
            return []
        wide = Screening(self.network, grid, bus)
        levels = [memory >> n for n in range(_MEMORY_LEVELS) if self._enter_first(wide.best(memory >> n, 4), bus)]
        # A grid with half of the multipliers may do with half of the bus, unless other units share it.
        shrink = 1 if any(self.budget.taken) else self.budget.pes // wide.mapping.macs
        narrowest = max(limits.BUS_WIDTHS[0], *(8 * x.flow.type.storage.itemsize for x in tiling.memories))
        if shrink > 1 and bus.width > narrowest:
            narrow = replace(bus, width=max(bus.width >> (shrink.bit_length() - 1), narrowest))
            self._enter_first(Screening(self.network, grid, narrow).best(memory // shrink, 4), narrow)
        # A part may lack the block RAMs for the largest tiles.
        return list(wide.best(max(levels, default=0) if self.budget.part else memory, _RUNNERS_UP))

    def _enter_first(self, tilings: Iterable[Lead], bus: Bus) -> Candidate | None:
        return next(filter(None, (self._enter(schedule, bus, rough) for rough, schedule in tilings)), None)

    def _enter(self, schedule: Schedule, bus: Bus, rough: float) -> Candidate | None:
        """None if it is past a limit. `rough` is 0 for a design that was never screened."""
        if (key := repr((spacetime_keys(self.kernel, schedule), bus))) not in self.found:
            tiling = self._tiling(schedule, bus)
            resources = estimate(tiling, self.budget.family)
            if tiling.on_chip_bytes > self.budget.on_chip_bytes:
                return None
            if not self.budget.allows(resources):
                self.too_large.add(resources)
                return None
            self.found[key] = Candidate(schedule, tiling, resources, round(rough))
        return self.found[key]

    def _tiling(self, schedule: Schedule, bus: Bus) -> Tiling:
        return tile_kernel(self.kernel, map_kernel(self.kernel, schedule), bus)

    def _model(self, candidate: Candidate) -> int:
        if candidate.layers is None:
            rough, candidate.layers = candidate.cycles, self.network.predict(candidate.tiling)
            layers = zip(self.network.layers, candidate.layers, strict=True)
            candidate.cycles = sum(layer.repeats * traffic.cycles for layer, traffic in layers)
            if rough:
                self.ratios.append(candidate.cycles / rough)
            self.effort += (effort := self.network.effort(candidate.tiling))
            self._advance(effort)
        return candidate.cycles

    def _follow(self, leads: list[list[Lead]], fewest: int) -> None:
        """Models the tilings that seem quickest. Each one of a grid makes its next less likely to tell anything new."""
        weighed = [(lead[0] * (1 + 0.01 * place), *lead) for tilings in leads for place, lead in enumerate(tilings)]
        least, followed = self._least, 0
        for _, rough, schedule in sorted(weighed, key=lambda lead: lead[0]):
            if followed >= fewest and (rough > _MARGIN * least or self.effort > _EFFORT // 2):
                return
            if (candidate := self._enter(schedule, self.budget.bus, rough)) and not candidate.layers:
                least, followed = min(least, self._model(candidate)), followed + 1

    def _descend(self) -> None:
        """While the effort lasts, tunes the leading grids as a config's defaults are, which also varies `latency`."""
        bus, memory, least = self.budget.bus, self.budget.on_chip_bytes, self._least

        def cycles(schedule: Schedule, _: Tiling) -> float:
            candidate = self._enter(schedule, bus, 0)
            return self._model(candidate) if candidate else inf

        for leader in self._leaders():
            if leader.cycles > _MARGIN * least or self.effort + _DESCENT * self.network.effort(leader.tiling) > _EFFORT:
                return
            best_tiles(
                self.kernel, self._untiled(leader), bus, cycles, budget=memory, free_latency=True, free_order=True
            )

    def _exhaust(self) -> None:
        """A descent can stop short of the best. So where tilings are few it tries them all, from the largest grids."""
        loops, self.effort = self.kernel.loops, 0
        for leader in sorted(self._leaders(), key=lambda x: -x.tiling.mapping.macs):
            grid, effort = self._untiled(leader), self.network.effort(leader.tiling)
            sizes = [range(grid.least_tile(x), n + grid.least_tile(x), grid.least_tile(x)) for x, n in loops.items()]
            orders = tile_orders(self.kernel, grid)
            if max(self.effort, prod(map(len, sizes)) * len(orders) * effort) > _EFFORT:
                return
            for tile, order in product(product(*sizes), orders):
                plain = replace(grid, tile=dict(zip(loops, tile, strict=True)), order=order)
                for schedule in (plain, interleaved(self.kernel, plain)):
                    if candidate := self._enter(schedule, self.budget.bus, 0):
                        self._model(candidate)

    def _leaders(self) -> list[Candidate]:
        """Each grid's best, the quickest first."""
        leaders: dict[str, Candidate] = {}
        for candidate in sorted(self._modelled, key=lambda candidate: candidate.rank):
            leaders.setdefault(repr(self._untiled(candidate)), candidate)
        return list(leaders.values())

    def _untiled(self, candidate: Candidate) -> Schedule:
        return replace(candidate.schedule, latency={}, tile={}, order=tuple(self.kernel.loops))
