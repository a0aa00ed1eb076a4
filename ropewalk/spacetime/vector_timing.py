"""The vector unit's depths, which its hardware is built to, and its cycle model.

The model follows chunks through three resources: the path from memory, the lanes, and the path to memory.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from math import ceil, gcd, prod
from typing import NamedTuple

from ropewalk.dtypes import BLOCK, F32, ElementType
from ropewalk.hardware.bus import MemoryTiming, Place, Traffic
from ropewalk.spacetime import bus_timing, latency
from ropewalk.spacetime.tensor_timing import aligned_at_once, buffer_words, most_words
from ropewalk.vector import program
from ropewalk.vector.program import Entry
from ropewalk.vector.spec import CHUNK_BEATS, CHUNKS_HELD, INPUTS, OUTPUTS, PARTIAL_SUMS, VectorSpec

# From the issue of a beat to its operands; through the function unit; through a lane; to the issue of one that may read
# the result.
OPERANDS, FUNCTION = 3, 9
LANE = latency.add(F32) + FUNCTION + 2 * latency.multiply(F32, F32)
DEPENDENT = OPERANDS + LANE + 1
# The least cycles of an instruction, and of a chunk's descriptors.
STEP, FETCH = 2, len(INPUTS)
# Beats of results that can wait to be converted, and bus words buffered each way beyond two runs.
RESULTS, AHEAD = 128, 64

# From `start` to the program's first word, without the memory; from a chunk's last word to its use; from the issue
# of a result to its write, without its conversion.
_FIRST_WORD, _FILLED, _WRITTEN = 16, 2, 40
# Chunks that the model follows before it takes the rest of a job to go at the same pace.
_FOLLOWED = 400


def output_cycles(spec: VectorSpec) -> int:
    """Every format is converted in the time of the slowest."""
    return max([1, *(latency.from_f32(x) for x in spec.written)])


@cache
def _folding(beats: int) -> int:
    """From the last beat's arrival at the accumulator to the sum. Two partial sums are added once both are there."""
    ready, free = deque(latency.add(F32) + 1 - n for n in reversed(range(min(beats, PARTIAL_SUMS)))), 1
    while len(ready) > 1:
        free = max(max(free, ready.popleft()) + 1, ready.popleft()) + 1
        ready.append(free + latency.add(F32))
    return ready[0]


def reducing(spec: VectorSpec, kind: str, beats: int) -> int:
    """From the issue of a row's last beat to that of the next instruction."""
    levels = spec.lanes.bit_length() - 1
    return DEPENDENT + (levels * latency.add(F32) + _folding(beats) + 1 if kind == "sum" else levels + 2)


class Tensor(NamedTuple):
    type: ElementType
    place: Place


@dataclass(frozen=True)
class _Transfer:
    """A chunk of one tensor: its runs of bytes, their bus words, and the cycles that it takes of the converters.

    `flight` is its share of the time, were only the number of requests in flight a limit.
    """

    runs: int
    words: float
    flight: float
    converter: float


class _Job:
    def __init__(
        self,
        spec: VectorSpec,
        entries: Sequence[Entry],
        sizes: Sequence[int],
        tensors: Mapping[str, Tensor],
        timing: MemoryTiming,
    ) -> None:
        self.spec, self.sizes, self.tensors, self.timing = spec, sizes, tensors, timing
        self.lines = len(program.encode(entries)) // program.LINE_BYTES
        self.instructions = [x for x in entries if not x.is_constant]
        whole, rest = divmod(sizes[-1], spec.chunk)
        self.counts = [spec.chunk] * whole + [rest] * (rest > 0)
        self.inputs = [name for name in INPUTS if name in tensors]
        self.transfer = cache(self._transfer)
        # When each resource is next free; when each held chunk is released; when the latest stores were converted.
        self.issue = self.read = self.converted = self.written = 0.0
        self.released: deque[float] = deque(maxlen=CHUNKS_HELD)
        self.stores: deque[float] = deque(maxlen=RESULTS // CHUNK_BEATS - 1)
        self.words = {"reading": 0.0, "writing": 0.0}
        self.cooled = self.stepped = self.bus = self.flight = 0.0

    def _transfer(self, name: str, count: int) -> _Transfer:
        spec, timing, (element, place) = self.spec, self.timing, self.tensors[name]
        word, stride, cells = spec.bus.bytes, place.strides[-1], -(-count // element.per_cell)
        cells = 1 if stride == 0 and name in INPUTS and not element.is_packed else cells
        runs = 1 if stride == element.cell_bytes and not element.is_packed else cells
        length = cells // runs * element.cell_bytes
        # Runs are taken to start equally often at each place that their steps can reach.
        steps = [x for x, size in zip(place.strides[:-1], self.sizes, strict=False) if size > 1]
        steps += [stride] * (runs > 1) + [stride * spec.chunk // element.per_cell] * (len(self.counts) > 1)
        words, bursts, parts = (
            runs * (1 + (place.address % unit + length - 1) // unit * unit / size)
            for size in (word, spec.bus.burst_bytes, aligned_at_once(word, spec.read_bytes))
            for unit in [gcd(size, *steps)]
        )
        flight, depth = timing.latency + 8, buffer_words(spec.bus, spec.longest_run, AHEAD)
        limits = [
            (words / timing.bandwidth + bursts * timing.latency) / (timing.bursts or 1 << 30),
            runs * flight / bus_timing.OPEN_RUNS,
            words * (flight + 6) / (depth - most_words(spec.bus, spec.longest_run)) * (name in INPUTS),
        ]
        if element.is_packed:
            converter = cells * (1 + spec.block_beats)
        elif name in INPUTS:
            groups = spec.read_bytes // (2 * spec.lanes * element.cell_bytes)
            converter = -(-cells * element.cell_bytes // spec.read_bytes) * groups if stride else 1
        else:
            # The writer buffers one bus word in a cycle, however wide a beat is.
            converter = max(-(-count // spec.lanes), ceil(words))
        return _Transfer(runs, words, max(limits), max(converter, parts * (name in INPUTS and not element.is_packed)))

    def _fetch(self, count: int) -> tuple[float, float]:
        """When a chunk's first beat and its last can issue."""
        each = [self.transfer(name, count) for name in self.inputs]
        if not each:
            return 0, 0
        self.words["reading"] += sum(x.words for x in each)
        cycles = [max(x.words, x.converter) for x in each]
        # Buffers let the bus run ahead of the converters.
        data = [x.words / self.timing.bandwidth for x in each]
        self.bus = max(self.bus, self.read - AHEAD) + sum(data)
        self.flight = max(self.flight, self.read - AHEAD - self.timing.latency) + sum(x.flight for x in each)
        self.read = max(self.read + max(sum(cycles), FETCH), self.bus, self.flight)
        if len(self.released) == CHUNKS_HELD:
            self.read = max(self.read, self.released.popleft() + sum(x.converter for x in each))
        early = 0 if self.tensors[self.inputs[-1]].type.is_packed else max(cycles[-1], data[-1]) - 1
        return self.read + _FILLED - early, self.read + _FILLED

    def _step(self, x: Entry, count: int, arrival: tuple[float, float], *, is_last: bool) -> None:
        spec, count = self.spec, 1 if x.is_scalar else count
        beats, start = -(-count // spec.lanes), max(self.issue, self.stepped, self.cooled * x.wait, arrival[0])
        if x.store:
            name = OUTPUTS[x.store - 1]
            is_packed, transfer = self.tensors[name].type.is_packed, self.transfer(name, count)
            beats = -(-count // BLOCK) * spec.block_beats if is_packed else beats
        end = max(start + beats, arrival[1] + 1)
        if x.store:
            end = max(end, self.stores[0] - DEPENDENT if len(self.stores) == self.stores.maxlen else 0)
            converted = max(self.converted, start) + transfer.converter
            self.converted = max(converted, end + is_packed * (spec.block_beats + 8))
            # The words of a run go once it is whole. Several of them overlap with their conversion.
            alone = transfer.words / self.timing.bandwidth / transfer.runs
            bus = max(transfer.words / self.timing.bandwidth, transfer.flight)
            self.written = max(self.written + bus, self.converted + alone)
            self.converted = max(self.converted, self.written - alone - AHEAD * bus / transfer.words)
            self.stores.append(self.converted + DEPENDENT)
            self.words["writing"] += transfer.words
        self.issue, self.cooled = end, end + DEPENDENT - beats
        self.stepped = max(self.stepped, start - STEP) + STEP
        if x.reduction and is_last:
            row_beats = -(-self.sizes[-1] // spec.lanes)
            self.issue = end - 1 + reducing(spec, program.REDUCTIONS[x.reduction], row_beats)

    def rows(self) -> Iterator[tuple[float, ...]]:
        """After each row: the job's end, were that the last, and the words so far."""
        passes, is_held = sum(x.ends_pass for x in self.instructions), len(self.counts) <= CHUNKS_HELD
        program_words = self.lines * -(-program.LINE_BYTES // self.spec.bus.bytes)
        # No entry is taken until its whole beat has come.
        size = self.lines * program.LINE_BYTES
        filling = (min(self.spec.read_bytes, size) - 1) // self.spec.bus.bytes / self.timing.bandwidth
        loading = max(program_words / self.timing.bandwidth, filling + size // program.ENTRY_BYTES)
        self.issue = self.read = _FIRST_WORD + self.timing.latency + loading
        self.bus, self.flight = (
            self.read - loading + program_words / self.timing.bandwidth,
            _FIRST_WORD + self.timing.latency / 2,
        )
        self.words["reading"] += program_words
        while True:
            arrivals: list[tuple[float, float]] = []
            loop, done = [], 0
            for x in self.instructions:
                if x.is_scalar:
                    self._step(x, 1, (0, 0), is_last=False)
                    continue
                loop.append(x)
                done += x.ends_pass
                for n, count in enumerate(self.counts if x.ends_pass else ()):
                    if done == 1 or not is_held:
                        arrivals[n : n + 1] = [self._fetch(count)]
                    for each in loop:
                        self._step(each, count, arrivals[n], is_last=n == len(self.counts) - 1)
                    if done == passes or not is_held:
                        self.released.append(self.issue)
                loop = [] if x.ends_pass else loop
            yield self.written, *self.words.values()


def checked_spans(sizes: Sequence[int], tensors: Mapping[str, Tensor], lines: int) -> list[list[int]]:
    """The last indices that the check of spans goes through. It skips an axis of one."""
    spans = [[lines * program.LINE_BYTES // program.ENTRY_BYTES - 1]]
    for element, _ in tensors.values():
        spans.append([*(size - 1 for size in sizes[:-1]), (sizes[-1] - 1) // element.per_cell + element.is_packed])
    return [[last for last in span[:-1] if last] + span[-1:] for span in spans]


def predict_traffic(
    spec: VectorSpec,
    entries: Sequence[Entry],
    sizes: Sequence[int],
    tensors: Mapping[str, Tensor],
    timing: MemoryTiming,
) -> Traffic:
    """`tensors` are by the names of their registers."""
    job, rows = _Job(spec, entries, sizes, tensors, timing), prod(sizes[:-1])
    followed = list(islice(job.rows(), min(rows, max(_FOLLOWED // len(job.counts), 2))))
    half = max(len(followed) // 2, 1)
    pace = ((last - earlier) / half for last, earlier in zip(followed[-1], followed[-half - 1 :][0], strict=True))
    end, read, written = (x + (rows - len(followed)) * y for x, y in zip(followed[-1], pace, strict=True))
    end += _WRITTEN + output_cycles(spec) + timing.latency + bus_timing.CLOSING
    cycles = round(bus_timing.opening(checked_spans(sizes, tensors, job.lines)) + end)

    beats = rows * -(-sizes[-1] // spec.lanes) * sum(not x.is_scalar for x in job.instructions)
    busy = {
        "compute": beats,
        "the bus, reading": read / timing.bandwidth,
        "the bus, writing": written / timing.bandwidth,
    }
    slowest = max(busy, key=busy.__getitem__)
    bottleneck = slowest if busy[slowest] > 0.7 * cycles else "latency: the rows or the job are short, or have gaps"
    return Traffic(cycles, round(read) * spec.bus.bytes, round(written) * spec.bus.bytes, bottleneck)
