"""A rough count of cycles for thousands of tilings of one grid at once, to find those worth the cycle model.

Each quantity is an array with an axis for the layers and one for each loop's tile. Everything within a tile is taken
to be interleaved. A layer takes the longest of: its steps and hazards, its reads, its writes, and the round trips
that two halves of a tile memory cannot hide; and then its first fetch and last write.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from ropewalk.base import limits
from ropewalk.dtypes import Array
from ropewalk.explore.network import Network
from ropewalk.hardware.bus import Bus
from ropewalk.nest.statements import Affine
from ropewalk.spacetime import latency
from ropewalk.spacetime.flows import Flow
from ropewalk.spacetime.schedule import Schedule, map_kernel
from ropewalk.spacetime.tiles.defaults import interleaved, tile_orders
from ropewalk.spacetime.tiles.tiling import tile_kernel

# Tilings times layers in one array, and steps of one loop in a tile.
_MOST_POINTS = 60_000
_MOST_STEPS = 512
_NEAR_OCTAVES = 1.6
# Cycles of the hardware's own in a box's round trip, and in a job.
_ROUND_TRIP = 14
_JOB = 110


class Screening:
    def __init__(self, network: Network, grid: Schedule, bus: Bus, *, near: bool = False) -> None:
        """With `near`, it tries only tiles near `grid`'s own, and so more finely."""
        loops = list(network.kernel.loops)
        centre = {x: size // grid.width(x) for x, size in grid.tile.items()} if near else {}
        self.grid = grid = replace(grid, tile={}, latency={}, order=tuple(loops))
        self.kernel, self.jobs, self.word = network.kernel, list(network.jobs.values()), bus.bytes
        self.mapping, self.timing, self.burst = map_kernel(self.kernel, grid), network.timing, bus.burst_beats
        self.bounds = {x: self._by_layer(job.kernel.loops[x] for job in self.jobs) for x in loops}
        self.steps = {x: np.ceil(self.bounds[x] / grid.width(x)) for x in loops}
        self.repeats = np.array([job.repeats for job in self.jobs], np.float32)
        self.options = self._options(centre)
        axes = np.ix_([0], *self.options.values())[1:]
        self.tiles = {x: (steps * grid.width(x)).astype(np.float32) for x, steps in zip(loops, axes, strict=True)}
        self.counts = {x: np.ceil(self.bounds[x] / self.tiles[x]) for x in loops}
        self.depth = prod(self.tiles[x] / grid.width(x) for x in self.kernel.parallel_loops)

        parallel = self.kernel.parallel_loops
        orders = (tuple(sorted(x, key=lambda loop: loop not in parallel)) for x in tile_orders(self.kernel, grid))
        # The reduction loops' order changes little that is counted here.
        distinct = {order[: len(parallel)]: order for order in reversed(list(orders))}
        self.orders = list(reversed(distinct.values()))
        self.cycles = np.stack(list(self._cycles()))
        fixed = tile_kernel(self.kernel, self.mapping, bus).on_chip_bytes - self._bytes(self.mapping.tiles)
        self.bytes = np.broadcast_to(self._bytes(self.tiles) + fixed, self.cycles.shape)

    def best(self, budget: int, count: int) -> Iterator[tuple[float, Schedule]]:
        """The quickest that seem to fit in `budget` bytes; of equals, the smallest first."""
        fitting = np.flatnonzero(self.bytes <= budget)
        cycles = self.cycles.reshape(-1)[fitting]
        if len(fitting) > count:
            fitting = fitting[cycles <= np.partition(cycles, count - 1)[count - 1]]
        for n in sorted(fitting, key=lambda n: (self.cycles.flat[n], self.bytes.flat[n]))[:count]:
            order, *at = np.unravel_index(n, self.cycles.shape)
            tile = {x: sizes[i] * self.grid.width(x) for (x, sizes), i in zip(self.options.items(), at, strict=True)}
            schedule = replace(self.grid, tile=tile, order=self.orders[order])
            yield float(self.cycles.flat[n]), interleaved(self.kernel, schedule)

    def _by_layer(self, values: Iterable[float]) -> Array:
        return np.array(list(values), np.float32).reshape(-1, *[1] * len(self.kernel.loops))

    def _options(self, centre: dict[str, int]) -> dict[str, list[int]]:
        """For each loop, steps in a tile: the one that cuts the layers most evenly in each of some bands of size."""
        work = self.repeats * prod(self.steps.values(), start=np.float32(1)).reshape(-1)
        wasted, innermost = {}, {loop for x in self.kernel.accesses for loop, _ in x.subscripts[-1].terms}
        for loop, steps in self.steps.items():
            needed, least = steps.reshape(-1, 1), self.grid.least_tile(loop) // self.grid.width(loop)
            sizes = np.arange(least, min(needed.max(), _MOST_STEPS) + least, least)
            if loop in centre:
                sizes = sizes[abs(np.log2(sizes / centre[loop])) <= _NEAR_OCTAVES]
            # Room that a small layer leaves unused counts for less than a ragged last tile.
            spanned = np.ceil(needed / sizes) * (0.9 * np.minimum(sizes, needed) + 0.1 * sizes)
            aligned = (loop in innermost) & (np.log2(sizes * self.grid.width(loop)) % 1 == 0)
            wasted[loop] = sizes, work @ (spanned / needed) / work.sum() - 0.2 * aligned
        for bands in (8, 4, 2, 1, 1 / 1.5, 1 / 2, 1 / 3, 1 / 5, 1 / 10):
            options = {}
            for loop, (sizes, waste) in wasted.items():
                band = np.ceil(np.log2(sizes) * bands)
                order = np.lexsort((-sizes, waste, band))
                options[loop] = sizes[order][np.unique(band[order], return_index=True)[1]].astype(int).tolist()
            if prod(map(len, options.values())) * len(self.jobs) <= _MOST_POINTS:
                break
        return options

    def _cycles(self) -> Iterator[Array]:
        """Over all layers, for each order."""
        mapping, wait = self.mapping, self.timing.latency + _ROUND_TRIP
        boxes = {flow: self._boxes(flow) for flow in mapping.input_ports}
        stores, written = self._boxes(mapping.output_port)
        core = self._core()
        drain = mapping.drains * mapping.chain(mapping.output) * self._over_parallel(self.steps) / stores
        ends = sum(beats / count for count, beats in boxes.values()) + (written / stores + drain)
        ends += 2 * wait + _JOB + mapping.transit
        for order in self.orders:
            again = {flow: self._rereads(flow, order) for flow in boxes}
            read = sum(beats * again[flow] for flow, (_, beats) in boxes.items())
            trips = reduce(np.maximum, (count * again[flow] for flow, (count, _) in boxes.items()))
            memory = np.maximum(np.maximum(read, (core + read + wait * trips) / 2), written)
            # Tiles differ, so two costs that are near each other do not overlap fully.
            longer = np.maximum(memory, core)
            busiest = longer * (1 + 0.1 * np.square(np.square(np.square(np.minimum(memory, core) / longer))))
            # The first fetch is among the reads too.
            total = np.tensordot(self.repeats, np.maximum(busiest, core + ends - 2 * wait) + 2 * wait, 1)
            yield np.broadcast_to(total, [len(sizes) for sizes in self.options.values()])

    def _over_parallel(self, values: dict[str, Array]) -> Any:
        return prod(values[loop] for loop in self.kernel.parallel_loops)

    def _core(self) -> Array:
        mapping = self.mapping
        results, groups = self._over_parallel(self.steps), self._over_parallel(self.counts)
        terms = prod(self.steps[loop] for loop in self.kernel.reduction_loops)
        adders = mapping.ring_pes * latency.add(mapping.output.type)
        ring = np.vectorize(latency.store)(self.depth, adders) + adders
        least = [terms * results, (terms - 1) * groups * ring + results]
        least.append(mapping.drains * mapping.chain(mapping.output) * results)
        for flow in mapping.operands:
            if flow in mapping.residents:
                windows = prod((self.steps if flow.access.uses(x) else self.counts)[x] for x in mapping.loops)
                least.append(windows * mapping.chain(flow))
        return reduce(np.maximum, least).astype(np.float32)

    def _sides(self, flow: Flow) -> list[tuple[Affine, ...]]:
        """For each axis of the tensor, every layer's subscript: strides differ."""
        place = self.kernel.accesses.index(flow.access)
        return list(zip(*(job.kernel.accesses[place].subscripts for job in self.jobs), strict=True))

    def _boxes(self, flow: Flow) -> tuple[Any, Any]:
        """How many different boxes a tensor has, and the bus cycles to move each once."""
        sides, extents = self._sides(flow), []
        for side in sides:
            extent: Any = 1
            for loop, _ in side[0].terms:
                mean = np.where(self.counts[loop] > 1, self.bounds[loop] / self.counts[loop], self.tiles[loop])
                extent = extent + self._by_layer(abs(dict(x.terms)[loop]) for x in side) * (mean - 1)
            whole = self._by_layer(len(x.reach(job.kernel.loops)) for x, job in zip(side, self.jobs, strict=True))
            extents.append(np.minimum(extent, whole))

        # A run starts at any multiple of what the tensor's rows, its tiles and a bus word have in common.
        size, cell = flow.type.cell_bytes, flow.type.per_cell
        pitches = (np.where(self.counts[x] > 1, self.tiles[x], 0) for x, _ in sides[-1][0].terms)
        unit = reduce(np.gcd, (np.gcd(x.astype(np.int64) // cell * size, self.word) for x in (whole, *pitches)))
        beats = ((np.ceil(extents[-1] / cell * size / unit) - 1) * unit / self.word + 1).astype(np.float32)
        count = prod(self.counts[loop] for loop in filter(flow.access.uses, self.mapping.loops))
        rows, cycles = prod(extents[:-1]), beats / self.timing.bandwidth
        if self.timing.bursts:
            # Whole rows touch, so they share their bursts.
            bursts = np.where(extents[-1] < whole, 1 + (beats - 1) / self.burst, 1 / rows + beats / self.burst)
            cycles = np.maximum(cycles, (cycles + bursts * self.timing.latency) / self.timing.bursts)
        return count, count * (rows * cycles)

    def _rereads(self, flow: Flow, order: tuple[str, ...]) -> Any:
        """A loop that a tensor ignores brings its boxes again, unless the box stays the same inside that loop."""
        times: Any = 1
        changes: Any = False
        for loop in reversed(order):
            if flow.access.uses(loop):
                changes = changes | (self.counts[loop] > 1)
            elif flow in self.mapping.operands:
                times = times * np.where(changes, self.counts[loop], np.float32(1))
        return times

    def _bytes(self, tiles: Mapping[str, Any]) -> Any:
        """Of the memories that grow with the tiles."""
        mapping = self.mapping
        depth = prod(tiles[x] / self.grid.width(x) for x in self.kernel.parallel_loops)
        bits: Any = mapping.accumulators * mapping.output.type.bits * depth
        for flow in (*mapping.input_ports, mapping.output_port):
            sides = self._sides(flow)
            spans = ([sum(abs(n) * (tiles[x] - 1) for x, n in each.terms) for each in set(side)] for side in sides)
            bits = bits + 2 * flow.type.cell_bits / flow.type.per_cell * prod(
                1 + reduce(np.maximum, side) for side in spans
            )
        return np.where(depth <= limits.RING_DEPTH, bits / 8, np.inf)
