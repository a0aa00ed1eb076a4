"""One core of the RoPE operator in one pass, timed run by run. Cycles count from the start of the pass."""

from bisect import bisect_left
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field

from ropewalk.dtypes import Array
from ropewalk.hardware.registers import WORD_BYTES
from ropewalk.rope.operator import OperatorSpec
from ropewalk.rope.unit import TABLES
from ropewalk.spacetime import bus_timing
from ropewalk.spacetime.channels import Channel, Process, Timeline, words
from ropewalk.spacetime.rope import operator_timing as timing
from ropewalk.spacetime.rope import unit_timing
from ropewalk.spacetime.rope.passes import Chunk, Settings, head_addresses, tokens
from ropewalk.spacetime.tensor_timing import ALIGN, QUEUE, WALK, aligned_at_once

# From a word's beat on the bus to the unit's port.
_GATHER = bus_timing.READ_BEAT + QUEUE + ALIGN


@dataclass
class _Buffer:
    """A reader's credit: a run is asked for once no more than `allowance` words are outstanding."""

    allowance: int
    reserved: int = 0
    # For each packet, the words up to its end, and the cycles on which its first and last leave.
    ends: list[int] = field(default_factory=lambda: [0])
    left: list[tuple[float, float]] = field(default_factory=lambda: [(0, 0)])

    def has_room(self) -> float:
        word = self.reserved - self.allowance
        if word <= 0:
            return 0
        n = bisect_left(self.ends, word)
        (first, last), size = self.left[n], self.ends[n] - self.ends[n - 1]
        # The count of free words is two registers behind.
        return last - (last - first) * (self.ends[n] - word) / max(size - 1, 1) + 2

    def drain(self, first: float, last: float) -> None:
        """The newest packet's beats are taken on these cycles."""
        self.ends.append(self.reserved)
        self.left.append((first - ALIGN, last - ALIGN))


class CoreModel:
    """After its `processes` have run, `writes` holds the cycle on which each run of y is whole, and its address.

    Writes are taken never to hold the core up: where they do, they set the pace themselves.
    """

    def __init__(self, spec: OperatorSpec, job: Settings, chunk: Chunk, *, number: int, tasks: range) -> None:
        self.spec, self.job, self.chunk, self.number, self.tasks = spec, job, chunk, number, tasks
        self.writes: list[tuple[float, int, int]] = []
        # Cycles for which each part is in use.
        self.busy = {"unit": 0, "addresses": 0}
        self._tokens = tokens(job, tasks) if chunk.pairs else []
        # When each token's row is known, and when it is asked for.
        self._known: Timeline = []
        self._taken: Timeline = []
        self._buffers = {name: _Buffer(timing.allowance(spec, name)) for name in ("x", *TABLES)}
        self._granted = self._received = self._stepped = self._sent = self._cut = self._stored = -1.0
        self._open = float(unit_timing.SETUP)
        self._table_time = 0.0
        self._spilled = False

    def processes(self, reads: Channel, positions: Array, cache: dict[int, int]) -> tuple[Process, Process]:
        """`cache` maps each line of the position cache to its bus word, and outlasts the pass."""
        return self._look_up(reads, cache), self._fetch(reads, positions)

    def _start(self, axes: int) -> float:
        """When the descriptor of a walk over this many axes is taken."""
        return (timing.SEEK + axes) * (self.number > 0)

    def _look_up(self, reads: Channel, cache: dict[int, int]) -> Process:
        job, halves = self.job, 2 if self.job["pos_ids_type"] % 4 == 3 else 1
        offered, answered, granted = self._start(2) + WALK, 0.0, 0.0
        ahead = (timing.LOOKUPS_AHEAD + timing.CACHE + timing.ROW + 1) // halves + 1
        for n, (batch, place) in enumerate(self._tokens):
            while len(self._taken) <= n - ahead:
                yield self._taken
            address = job["pos_ids_address"] + batch * job["pos_ids_batch_stride"] + place * job["pos_ids_seq_stride"]
            for half in range(halves):
                looked = max(offered + 1, granted + 1, self._taken[n - ahead] + 1 if n >= ahead else 0)
                word, filled = (address + half * WORD_BYTES) // self.spec.bus.bytes, looked
                if cache.get(word % timing.CACHE_LINES) != word:
                    cache[word % timing.CACHE_LINES] = word
                    yield looked + 1
                    granted, beat, _ = reads.move(2 * self.number, looked + 1, word * self.spec.bus.bytes, 1)
                    filled = beat + bus_timing.READ_BEAT
                answered, offered = max(filled + QUEUE, answered + 1), looked + 1
            self.busy["addresses"] += timing.LOOKUP * halves
            self._known.append(answered + timing.CACHE + timing.ROW)

    def _fetch(self, reads: Channel, positions: Array) -> Process:
        job, chunk, size, heads = self.job, self.chunk, self.spec.element_bytes, self.job["heads"]
        offered, length = self._start(3), chunk.length * size
        addresses = (head_addresses(job, name, self.tasks) for name in "xy")
        for task, x, y in zip(self.tasks, *addresses, strict=True):
            rows = []
            if chunk.pairs and (task == self.tasks.start or task % heads == 0):
                token = len(self._taken)
                while len(self._known) <= token:
                    yield self._known
                column = int(positions[self._tokens[token]]) * (job["rotary_dim"] // 2) + chunk.column
                for name in TABLES:
                    loaded = max(self._known[token], self._granted)
                    address = job[f"{name}_address"] + column * size
                    rows.append((yield from self._read(reads, name, loaded, address, chunk.pairs * size)))
                self._taken.append(loaded)
            runs = []
            for start in chunk.starts:
                runs.append((yield from self._read(reads, "x", max(offered, self._granted), x + start * size, length)))
            self._scatter(*self._rotate(runs, rows), y)
            if chunk.pairs and self.tasks.start % heads and task + 1 == self.tasks.start // heads * heads + heads:
                # The rest of a token was a command of its own, and the next waits for it to leave.
                self._open = self._sent + 1 + unit_timing.SETUP

    def _read(
        self, reads: Channel, name: str, loaded: float, address: int, length: int
    ) -> Generator[float, None, tuple[float, float, int]]:
        """The cycles on which the run's first and last words could reach the unit, and those that its parts take."""
        buffer, count = self._buffers[name], words(self.spec.bus, address, length)
        offered = max(loaded + 1, buffer.has_room())
        yield offered
        self._granted, first, last = reads.move(2 * self.number + 1, offered, address, length)
        buffer.reserved += count
        size, lanes = self.spec.element_bytes, self.spec.unit.lanes * (1 if name in TABLES else 2)
        part = size * aligned_at_once(self.spec.bus.bytes // size, lanes)
        delay = _GATHER + (part < self.spec.bus.bytes)
        return first + delay, last + delay, (address % part + length - 1) // part + 1

    def _gathered(self, runs: Sequence[tuple[float, float, int]], elements: int, per_beat: int, free: float) -> float:
        """When a packet's last beat is taken, if its first can be from `free`."""
        per_word = self.spec.bus.bytes // self.spec.element_bytes
        beats, count = -(-elements // per_beat), sum(run[2] for run in runs)
        # Beats leave an aligner by whole rows.
        row = -(-per_word // per_beat)
        last_row = (beats - 1) % row + 1
        return max(free + max(beats, count) - 1, runs[0][0] + beats - 1, runs[-1][1] + last_row - 1)

    def _rotate(
        self, runs: Sequence[tuple[float, float, int]], rows: Sequence[tuple[float, float, int]]
    ) -> tuple[float, float]:
        """The cycles of the head's first and last beats of y."""
        unit, chunk = self.spec.unit, self.chunk
        elements = chunk.length * len(chunk.starts)
        beats = unit_timing.head_beats(unit, elements)
        self.busy["unit"] += beats
        free = max(self._received + 1, self._open if chunk.pairs else 0)
        # The unit's ring holds a few heads at most, so a slow writer or a late row holds x up.
        free = max(free, self._sent - unit_timing.ring_rows(unit_timing.output_rows(unit)))
        self._received = self._gathered(runs, elements, 2 * unit.lanes, free)
        first = max(free, runs[0][0])
        self._buffers["x"].drain(first, self._received)
        if not chunk.pairs:
            return first, self._received
        begins = max(self._received, self._stepped) + 1
        self._stepped = begins + unit_timing.table_beats(unit, 2 * chunk.pairs) - 1
        for row in rows:
            self._stepped = max(self._stepped, self._gathered([row], chunk.pairs, unit.lanes, self._table_time))
        for name, _ in zip(TABLES, rows, strict=False):
            self._buffers[name].drain(begins, self._stepped)
            self._table_time = self._stepped + 1
        first = max(self._stepped + unit_timing.transit(unit) + 1 + unit_timing.SEND, self._sent + 1)
        return first, first + beats - 1

    def _scatter(self, first: float, last: float, y: int) -> None:
        spec, chunk = self.spec, self.chunk
        per_beat, per_word = 2 * spec.unit.lanes, spec.bus.bytes // spec.element_bytes
        row = -(-per_beat // per_word)
        for n, start in enumerate(chunk.starts):
            count = words(spec.bus, y + start * spec.element_bytes, chunk.length * spec.element_bytes)
            skipped = n * chunk.length % per_beat
            pieces = -(-(skipped + chunk.length) // per_beat)
            lead = (y // spec.element_bytes + start) % per_word
            # A first piece that completes a row waits for the row that the run before spilled into.
            completes = pieces == 1 or lead + per_beat - skipped >= row * per_word
            begins = max(first, self._cut + 1 + (self._spilled and completes))
            self._cut = max(begins + pieces - 1, last if n == len(chunk.starts) - 1 else 0)
            # A last piece may spill into a row of its own.
            before = lead + max((pieces - 1) * per_beat - skipped, 0)
            tail = count - before // (row * per_word) * row
            self._spilled = tail > row
            self._stored = max(self._stored + count, begins + ALIGN + count, self._cut + ALIGN + tail)
            # The aligner holds a few pieces, and then its words set the pace.
            self._cut = max(self._cut, self._stored - ALIGN - 3 * row)
            self.writes.append((self._stored + 1, self.number, y + start * spec.element_bytes))
        self._sent = self._cut
        if not chunk.pairs:
            self._received = self._cut
