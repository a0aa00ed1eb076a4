"""The accelerator's cycle model: when each tile is fetched, computed and written.

Each of those times is the greatest of some earlier times plus constants. A tile is therefore a matrix in the
(max, +) algebra, a run of like tiles is a power of one, and a job of any size takes a few products.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, reduce
from itertools import starmap
from math import ceil, prod

import numpy as np

from ropewalk.dtypes import Array
from ropewalk.hardware.bus import DEFAULT_MEMORY, MemoryTiming, Place, Traffic
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime import bus_timing, latency
from ropewalk.spacetime.cycles import Run, first_load, last_drain
from ropewalk.spacetime.flows import Flow, Movement
from ropewalk.spacetime.tiles.box_traffic import BoxTraffic, Transfer
from ropewalk.spacetime.tiles.steps import TileSteps
from ropewalk.spacetime.tiles.tiling import SLICES_AHEAD, TileMemory, Tiling

# From a tile to its boxes; from `start` to the first tile; from a box to its first run.
GEOMETRY = 4
FIRST_TILE = 2
FIRST_RUN = 2
# From a box's last word to its first beat at the core.
FILLED = 4
# From a slice's first word to the reading of an earlier one, beyond that.
_SLICE_TEST = 2
# Beats that have left a tile memory before the core takes them, and from then to the next request for their half.
READ_AHEAD = 5
EMPTIED = 3
# The soonest that a box has left its memory, counted from its first beat at the core.
_LEAST_USE = -2
# From the issue of the last token for an output box, beyond the core's own delay, to the request for that box.
RELEASED = 2
# From a run to the W beat of its first word; from the last W beat of a box to the next beat into its half.
FIRST_WORD = 7
WRITTEN = -7
# The bursts that a modest interconnect keeps in flight, and what a cycle lost behind it counts for in choosing tiles.
_FEW_BURSTS, _RISK = 8, 0.5
# A small loss is not worth a larger tile, which would slow small jobs.
_TOLERATED = 1.05
# How often a windowed input may be read at no cost.
_OVERLAP = 1.15
# Below this share of wanted bytes, a report says that beats are wasted.
_WASTEFUL = 0.7

# Times in the state, each the first cycle on which that block is free. Three for each input follow: when
# its other half is free, when its box is whole, and when the core is done with that box.
_BOXES, _ROWS, _READS, _CORE, _WRITES, _OLDER_HALF, _INPUTS = range(7)
_FREE, _WHOLE, _USED = range(3)

# For each input, the box that a tile fetches, unless it keeps the last tile's.
Boxes = tuple[Transfer | None, ...]


def _at(memory: int, time: int) -> int:
    return _INPUTS + 3 * memory + time


def predict_traffic(kernel: Kernel, tiling: Tiling, places: Mapping[str, Place], timing: MemoryTiming) -> Traffic:
    return _Job(kernel, tiling, places, timing).traffic()


def tiling_cost(kernel: Kernel, tiling: Tiling, places: Mapping[str, Place]) -> int:
    """What default tiles minimise: the cycles behind the default memory, and some of those that short bursts risk.

    The beats that read a window's overlap again count too, as they cost other users of the bus.
    """
    job = _Job(kernel, tiling, places, DEFAULT_MEMORY)
    return job.traffic().cycles + round(_RISK * job.starved + job.reread)


def quickest_shape(kernel: Kernel, tiling: Tiling, places: Mapping[str, Place]) -> Tiling:
    return min(tiling.shaped, key=lambda x: tiling_cost(kernel, x, places)) if tiling.mapping.shapes else tiling


class _Job:
    def __init__(self, kernel: Kernel, tiling: Tiling, places: Mapping[str, Place], timing: MemoryTiming) -> None:
        self.kernel, self.tiling, self.mapping, self.timing = kernel, tiling, tiling.mapping, timing
        *self.inputs, self.output = (
            BoxTraffic(tiling, x, kernel, places[x.flow.access.tensor]) for x in tiling.memories
        )
        self.steps = TileSteps(self.mapping)
        self.loops = [digit.loop for digit in self.mapping.digits[: len(kernel.loops)]]
        self.counts = {loop: -(-kernel.loops[loop] // self.mapping.tiles[loop]) for loop in self.loops}
        self.unchanged = np.where(np.eye(_at(len(self.inputs), 0)), 0, -np.inf)
        # For each memory, its beats, and the cycles for which its boxes keep others off the bus.
        self.beats, self.held = [0.0] * len(tiling.memories), [0.0] * len(tiling.memories)
        # The bytes in those beats that are wanted.
        self.wanted = [0] * len(tiling.memories)
        # The cycles that tiles would lose with only `_FEW_BURSTS` in flight.
        self.starved = 0.0
        # Most tiles of a job differ only in where they lie.
        self._matrix = cache(self._tile_matrix)
        self._tiles: Counter[tuple[int, Boxes, Transfer | None]] = Counter()
        self._products: dict[tuple[tuple[int, int], ...], Array] = {}
        self._spare, self._drain = cache(self._spare_steps), cache(self._drain_steps)

    def traffic(self) -> Traffic:
        job = self.steps.job(self.kernel.loops)
        steps = self.steps.count(job)
        start = np.zeros(len(self.unchanged))
        start[_BOXES] = FIRST_TILE + GEOMETRY
        end = (self._run(job, steps, {}, None)[_WRITES] + start).max() + self.timing.latency + bus_timing.CLOSING
        self._count_traffic()
        spans = [self._span(memory) for memory in self.tiling.checked]
        cycles = round(bus_timing.opening(spans) + end)
        read, written = (round(beats) * self.tiling.bus.bytes for beats in (sum(self.beats[:-1]), self.beats[-1]))
        return Traffic(cycles, read, written, self._bottleneck(steps, cycles))

    @property
    def reread(self) -> float:
        """Beats past `_OVERLAP` times its size, of each input that only its windows' overlap makes tiles read again."""
        beats, kernel = 0.0, self.kernel
        for memory, moved in zip(self.tiling.inputs, self.beats, strict=False):
            access = memory.flow.access
            if all(map(access.uses, kernel.parallel_loops)) and any(x.terms[1:] for x in access.subscripts):
                size = prod(kernel.shape(access.tensor)) * memory.cell_bytes / memory.flow.type.per_cell
                beats += max(moved - _OVERLAP * size / self.tiling.bus.bytes - DEFAULT_MEMORY.latency, 0)
        return beats

    def _span(self, memory: TileMemory) -> Sequence[int]:
        """Its last index on each axis. A block's bytes are one more axis."""
        access = self.tiling.box(memory, self.kernel.variant).access
        reaches = (subscript.reach(self.kernel.loops).stop for subscript in access.subscripts)
        *outer, last = (size - 1 for size in (self.kernel.shapes[access.tensor] if memory.padded else reaches))
        block = [self.kernel.types[access.tensor].cell_bytes - 1] * memory.in_blocks
        return [*outer, last // memory.flow.type.per_cell, *block]

    def _bottleneck(self, steps: int, cycles: int) -> str:
        """Empty if it is the core."""
        busy = [beats / self.timing.bandwidth for beats in self.beats]
        reading, writing = sum(busy[:-1]), busy[-1]
        if max(sum(self.held[:-1]), self.held[-1]) > max(steps, 1.1 * reading, 1.1 * writing):
            slowest = self.tiling.memories[int(np.argmax(self.held))].flow.name
            return f"{slowest}: its bursts are too short to fill the bus with only {self.timing.bursts} in flight"
        lost = steps - self.kernel.iterations / self.mapping.macs
        if steps >= max(reading, writing) and (steps >= 0.9 * cycles or lost > cycles - steps):
            return ""
        if max(steps, reading, writing) < 0.75 * cycles or steps >= max(reading, writing):
            return "memory latency: the tiles or the job are too short to hide the first fetch and the last write"
        busiest = int(np.argmax(busy[:-1])) if reading >= writing else -1
        used = self.wanted[busiest] / (self.beats[busiest] * self.tiling.bus.bytes)
        wasted = f"; wasted beats: its rows are so short or so spread that only {used:.0%} of their bytes are wanted"
        return (
            f"{self.tiling.memories[busiest].flow.name}: the bus is {'writing' if busiest < 0 else 'reading'} on "
            f"{max(reading, writing) / cycles:.0%} of all cycles, and this tensor on {busy[busiest] / cycles:.0%}"
        ) + wasted * (used < _WASTEFUL)

    def _run(self, run: Run, steps: int, tiles: dict[str, range], before: Run | None) -> Array:
        """The matrix of a run that takes the core `steps`, with the outer loops in these of their tiles.

        `before` is the tile that precedes it.
        """
        if run.level == len(self.loops):
            return self._tile(run, steps, tiles, before)
        matrices, done = [], 0
        parts = self.steps.parts(run)
        for n, (count, part) in enumerate(parts, 1):
            # Idle tokens that fill a run come at its end.
            spent = steps if n == len(parts) else self.steps.count(part)
            matrix = self._run(part, spent, tiles | {self.loops[run.level]: range(done, done + count)}, before)
            matrices.append((matrix, count))
            steps, done, before = steps - count * spent, done + count, self.steps.last(part, len(self.loops))
        # Every matrix is kept, so its identity stands for it.
        if (key := tuple([(id(matrix), count) for matrix, count in matrices])) not in self._products:
            self._products[key] = reduce(_then, starmap(_power, matrices))
        return self._products[key]

    def _tile(self, run: Run, steps: int, tiles: dict[str, range], before: Run | None) -> Array:
        """Counts the traffic of these like tiles, and returns the matrix of one."""
        stepped = max((n for n, loop in enumerate(self.loops) if tiles[loop].start), default=0)
        moved = {loop for loop in self.loops[stepped:] if self.counts[loop] > 1}
        fetched = tuple(None if before and moved.isdisjoint(x.loops) else x.transfer(tiles) for x in self.inputs)
        written, earlier = self.output.transfer(tiles) if run.releases else None, None
        if self.mapping.drains and before and before.releases:
            earlier = self.output.transfer({x: range(1) if x in moved else tiles[x] for x in tiles})
        self._tiles[steps, fetched, written] += prod(map(len, tiles.values()))
        return self._matrix(run, steps, before, fetched, written, earlier)

    def _count_traffic(self) -> None:
        for (steps, fetched, written), repeats in self._tiles.items():
            for n, box in enumerate((*fetched, written)):
                if box:
                    self.beats[n] += repeats * box.beats
                    self.wanted[n] += repeats * box.bytes
                    self.held[n] += repeats * self._bus_cycles(box)
            boxes = list(filter(None, fetched))
            limited = sum(self._bus_cycles(box, _FEW_BURSTS) for box in boxes)
            self.starved += repeats * max(limited - _TOLERATED * max(steps, sum(box.beats for box in boxes)), 0)

    def _tile_matrix(
        self,
        run: Run,
        steps: int,
        before: Run | None,
        fetched: Boxes,
        written: Transfer | None,
        earlier: Transfer | None,
    ) -> Array:
        """Each time is a row here: its distances from the times before the tile."""
        time = list(self.unchanged)
        last_end, start = self._wait_for_boxes(time, run, fetched, before)
        if before and earlier:
            # The box before this one is whole only once its last results have left on this tile's tokens.
            whole = start + self._drain(before) + self._backlog(before) + self.mapping.transit
            whole += latency.OUTPUT_FIFO + RELEASED
            time[_WRITES] = np.maximum(time[_WRITES], whole + self._write(earlier))
        end = self._release(time, run, written, start + steps) if written else start + steps
        for n in range(len(self.inputs)):
            spare = self._spare(n, run, before)
            used = end - spare if spare <= steps else last_end + steps - spare
            time[_at(n, _USED)] = np.maximum(used, time[_at(n, _WHOLE)] + _LEAST_USE)
        time[_CORE] = end
        return np.array(time)

    def _wait_for_boxes(self, time: list[Array], run: Run, fetched: Boxes, before: Run | None) -> tuple[Array, Array]:
        """Fetches the boxes that differ from the last tile's, and returns that tile's end and this one's start."""
        start = loaded = time[_CORE]
        for n, (memory, box) in enumerate(zip(self.tiling.inputs, fetched, strict=True)):
            if box is None:
                time[_BOXES] = time[_BOXES] + 1
                continue
            self._fetch(time, n, box)
            whole = time[_at(n, _WHOLE)] = time[_READS] + bus_timing.READ_BEAT + FILLED + memory.in_blocks
            if memory.flow.movement is Movement.RESIDENT:
                loaded = np.maximum(loaded, whole + self._window(memory.flow, before))
            elif memory.flow not in self.mapping.stage_inputs:
                start = np.maximum(start, whole - max(self.steps.leading(run), self._head_start(memory, run, box)))
        for n in (n for n, box in enumerate(fetched) if box and before):
            flow, used = self.tiling.inputs[n].flow, time[_at(n, _USED)]
            if flow.movement is not Movement.RESIDENT:
                # A late resident word holds up the last tile, which loads it, and so keeps its other boxes in use.
                spare = self._spare(n, before, None)
                if spare <= max((self._window(x, before) for x in self.mapping.residents), default=-1):
                    used = np.maximum(used, loaded - spare)
            time[_at(n, _FREE)] = used + EMPTIED
        time[_BOXES] = time[_BOXES] + GEOMETRY
        return loaded, np.maximum(start, loaded)

    def _head_start(self, memory: TileMemory, run: Run, box: Transfer) -> float:
        """How long before a box is whole its tile may start, if it is read a slice at a time."""
        if (level := self.tiling.sliced_level(memory)) is None:
            return 0
        slices = self.steps.runs(run, level + 1)
        if box.runs < slices or slices <= SLICES_AHEAD:
            return 0
        reading = self.steps.count(run) - self.steps.tail(run, level + 1, SLICES_AHEAD)
        return min(reading, self._alone(box) * (1 - SLICES_AHEAD / slices) - _SLICE_TEST + self.steps.leading(run))

    def _fetch(self, time: list[Array], n: int, box: Transfer) -> None:
        asked = np.maximum(np.maximum(time[_BOXES], time[_ROWS]), time[_at(n, _FREE)])
        busy, wait = self._bus_cycles(box), FIRST_RUN + bus_timing.ADDRESS + self._latency
        alone = max(box.lead + self._alone(box), box.rows - 1 + box.beats / self.timing.bandwidth / box.runs)
        time[_READS] = np.maximum(time[_READS] + busy, asked + wait + alone)
        # The generator runs ahead of the data only as far as there is room for open runs.
        ahead = bus_timing.OPEN_RUNS * busy / box.runs
        time[_ROWS] = (
            np.maximum(asked + box.rows, time[_READS] - ahead - wait)
            if box.runs > bus_timing.OPEN_RUNS
            else asked + box.rows
        )
        time[_BOXES] = asked + 1

    def _window(self, flow: Flow, before: Run | None) -> int:
        """The steps that end the last tile, on the first of which the load for this one begins."""
        return self.steps.tail(before, flow.window, 1) if before else first_load(self.mapping)

    def _spare_steps(self, memory: int, run: Run, before: Run | None) -> int:
        """The steps from the one on which the core has taken all but `READ_AHEAD` beats of a box to the tile's end."""
        mapping, flow = self.mapping, self.tiling.inputs[memory].flow
        if flow in mapping.stage_inputs:
            # A shared stage takes them only as it gets to their sums.
            late = mapping.grid_transit + latency.OUTPUT_FIFO + self._backlog(run) if mapping.turns > 1 else 0
            return READ_AHEAD * mapping.turns - self._drain(run) - late
        if flow.movement is not Movement.RESIDENT:
            level = len(mapping.digits)
            short = READ_AHEAD - self.steps.runs(run, level)
            earlier = self.steps.tail(before or run, level, short) if short > 0 else 0
            return self.steps.tail(run, level, READ_AHEAD) + earlier
        # Each window's words are loaded at the start of the one before.
        load = mapping.chain(flow) * flow.depth
        windows, left = divmod(READ_AHEAD - 1, load)
        earlier = max(windows + 2 - self.steps.runs(run, flow.window), 0) * self._window(flow, before)
        return self.steps.tail(run, flow.window, windows + 2) + earlier - (load - left - 1)

    def _drain_steps(self, run: Run) -> int:
        return last_drain(self.mapping, dict(zip(self.mapping.loops, run.sizes, strict=True)))

    def _beats(self, run: Run) -> int:
        """Of a tile's results."""
        mapping = self.mapping
        sizes = (
            -(-n // mapping.width(x)) for x, n in zip(mapping.loops, run.sizes, strict=True) if not mapping.reduces(x)
        )
        return prod(sizes) * (mapping.chain(mapping.output) if mapping.drains else 1)

    def _backlog(self, run: Run) -> int:
        """The cycles for which a tile's last sums wait for a shared stage: behind their group's, or behind all."""
        mapping = self.mapping
        if mapping.turns == 1 or not run.releases:
            return 0
        burst, beats = self._beats(self.steps.last(run, mapping.group_level)), self._beats(run)
        spread = self.steps.releasing(run) - 1
        if mapping.drains:
            spread += self._drain(run) - self.steps.count(self.steps.last(run, mapping.group_level))
        return max((burst - 1) * (mapping.turns - 1), (beats - 1) * mapping.turns - spread)

    def _release(self, time: list[Array], run: Run, box: Transfer, end: Array) -> Array:
        """Sends the tile's results to memory, and returns its end, which may have waited for room."""
        mapping, beats, drain = self.mapping, self._beats(run), self._drain(run)
        last, depth = end + drain, mapping.queue_depth
        finished = last + self._backlog(run)
        for n, memory in enumerate(self.tiling.inputs):
            if memory.flow in mapping.stage_inputs and mapping.turns == 1:
                last = np.maximum(last, time[_at(n, _WHOLE)] + beats)
            elif memory.flow in mapping.stage_inputs:
                finished = np.maximum(finished, time[_at(n, _WHOLE)] + beats * mapping.turns - mapping.grid_transit)
        # Once the queue before a shared stage is full, tokens go at that stage's pace.
        last = (
            np.maximum(last, finished - (depth - 1) * mapping.turns + mapping.grid_transit + latency.OUTPUT_FIFO)
            if mapping.turns > 1
            else last
        )

        # Without a free half, results back up in the core's FIFO, and then its tokens wait.
        delay, pace = mapping.transit + latency.OUTPUT_FIFO, max(self.steps.releasing(run) / beats, mapping.turns)
        resumed = time[_OLDER_HALF] + (beats - depth) * pace if beats > depth else time[_OLDER_HALF] + beats - depth
        last = np.maximum(last, resumed)
        whole = np.maximum(np.maximum(last, finished) + delay, time[_OLDER_HALF] + beats * mapping.turns) + RELEASED
        time[_OLDER_HALF] = time[_WRITES] + WRITTEN
        time[_WRITES] = np.maximum(time[_WRITES] + self._bus_cycles(box), whole + self._write(box))
        return np.maximum(end, last - drain)

    def _write(self, box: Transfer) -> float:
        return FIRST_RUN + FIRST_WORD + self._alone(box) - 1

    @property
    def _latency(self) -> int:
        return max(self.timing.latency, bus_timing.FIRST_SLOT - bus_timing.ADDRESS)

    def _bus_cycles(self, box: Transfer, bursts: int | None = None) -> float:
        """What a box adds to a channel that is never idle. Each burst is in flight for a latency and its beats."""
        data = box.beats / self.timing.bandwidth
        return max(data, (data + box.bursts * self.timing.latency) / (bursts or self.timing.bursts or np.inf))

    def _alone(self, box: Transfer) -> float:
        """From a box's first beat to its last on an idle channel, which takes its bursts in rounds."""
        data, most = box.beats / self.timing.bandwidth, self.timing.bursts or ceil(box.bursts)
        burst, rounds = data / box.bursts, ceil(round(box.bursts) / most) - 1
        return data + rounds * max(self.timing.latency + burst - most * burst, 0)


def _then(first: Array, second: Array) -> Array:
    # numpy reduces the first axis much faster than another.
    return (second.T[:, :, None] + first[:, None]).max(axis=0)


def _power(matrix: Array, count: int) -> Array:
    if count == 1:
        return matrix
    half = _power(_then(matrix, matrix), count // 2)
    return _then(half, matrix) if count % 2 else half
