"""The buffer of an input that crosses its port once, and the tokens on which it is loaded.

A *row* is one index of the tensor's first axis, and a *run* is one value of the outermost digit of time. A *sliding*
buffer takes new rows in each run. Any other holds its whole tensor, which it takes before the first step.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from math import prod

from ropewalk.base.wording import counted
from ropewalk.nest.statements import Affine, Bounds
from ropewalk.spacetime.banking import Lanes
from ropewalk.spacetime.flows import Flow

# The command's field that asks to go on from the last job.
KEEP = "keep"
# Cycles through the line buffers of one axis.
LINE_CYCLES = 4


class Store(StrEnum):
    REGISTERS = "registers"  # for a beat that is the same on every step
    TAPS = "taps"  # a delay line and line buffers, for a window that moves by one element on every step
    RAM = "ram"  # banks, which are a ring if the buffer slides


@dataclass(frozen=True)
class Buffer:
    """`sizes` gives a job's shape from its bounds, and `shape` is the config's.

    `reach` has the indices that the first run reads on each axis, or for taps the first step. `lanes` has the indices
    of the first beat's elements.
    """

    flow: Flow
    store: Store
    sizes: tuple[Affine, ...]
    shape: tuple[int, ...]
    reach: tuple[range, ...]
    lanes: Lanes
    # For each axis, whether a read may fall before its start, and past its end.
    padded: tuple[tuple[bool, bool], ...]
    # The rows that a sliding buffer moves by for each index of the outermost loop, and in each run.
    stride: int = 0
    step: int = 0
    # If `keep` continues its stream: the rows at the start of a job's shape that the last job has sent.
    overlap: int | None = None
    port_lanes: int = 1
    # A ring has the rows of this many runs before the first step.
    ahead: int = 1
    # An element lies at the sum of index x pitch, modulo `capacity`.
    pitches: tuple[int, ...] = ()
    banks: int = 1
    capacity: int = 0

    @property
    def lead(self) -> tuple[int, ...]:
        """With taps, how far the newest element is ahead of the step, on each axis."""
        return tuple(max(x[-1], 0) for x in self.reach)

    @property
    def spans(self) -> tuple[int, ...]:
        """With taps, the indices that are held on each axis."""
        return tuple(lead - x.start + 1 for lead, x in zip(self.lead, self.reach, strict=True))

    @property
    def first_rows(self) -> int:
        """What a ring must have before the first step."""
        return self.reach[0].stop + (self.ahead - 1) * self.step

    @property
    def latency(self) -> int:
        if self.store is Store.TAPS:
            return 1 + LINE_CYCLES * sum(span > 1 for span in self.spans[:-1])
        return 1 if self.store is Store.REGISTERS else 4

    @property
    def parts(self) -> list[tuple[str, int, int]]:
        """Each kind of storage in it, with their number and the elements in each."""
        if self.store is Store.REGISTERS:
            return [("register", len(set(self.lanes)), 1)]
        if self.store is Store.RAM:
            return [("RAM bank", self.banks, self.capacity // self.banks)]
        found = [("line buffer", prod(self.spans[: n + 1]), prod(self.shape[n + 1 :])) for n in range(len(self.shape))]
        lines = [x for x, span in zip(found[:-1], self.spans, strict=False) if span > 1]
        return [*lines, ("delay line", prod(self.spans[:-1]), self.spans[-1])]

    @property
    def bytes(self) -> int:
        return -(-sum(count * size for _, count, size in self.parts) * self.flow.type.bits // 8)

    @property
    def text(self) -> str:
        parts = (counted(n, kind) + f" of {size:,}" * (size > 1) for kind, n, size in self.parts)
        return f"{' and '.join(parts)}: {self.bytes:,} bytes"

    def rows(self, command: Bounds) -> range:
        """Those that a job sends."""
        size = self.sizes[0].at(command)
        return range((self.overlap or 0) if self.step else size, size) if command[KEEP] else range(size)

    def sent_shape(self, command: Bounds) -> tuple[int, ...]:
        return len(self.rows(command)), *(x.at(command) for x in self.sizes[1:])

    def fill(self, command: Bounds) -> int:
        """The tokens that it needs before the first step."""
        if self.store is not Store.TAPS:
            return self._tokens(command, self.first_rows if self.step else self.rows(command).stop)
        if command[KEEP] and self.overlap is not None:
            return self._row(command) - self._first_row(command)
        return self._distance(command, self.lead)

    def run_tokens(self, command: Bounds, run: int, *, is_last: bool) -> int:
        """The fewest tokens in which it can serve this run."""
        if self.store is Store.TAPS:
            return self._row(command) if run else self._first_row(command)
        before = self.first_rows + run * self.step
        after = self.rows(command).stop if is_last else before + self.step
        return bool(self.step) * (self._tokens(command, after) - self._tokens(command, before))

    def changes(self, command: Bounds) -> Iterator[int]:
        """The runs from which on `run_tokens` may differ from the run before's."""
        rows = self.rows(command)
        for row in (rows.start, rows.stop) if self.step else ():
            yield from ((row - self.first_rows) // self.step + n for n in (0, 1))

    def _tokens(self, command: Bounds, stop: int) -> int:
        """To take the job's rows below `stop`. A token takes elements of only one line, which is the last axis."""
        rows = self.rows(command)
        *outer, last = len(range(rows.start, min(stop, rows.stop))), *self.sent_shape(command)[1:]
        return prod(outer) * -(-last // self.port_lanes)

    def _row(self, command: Bounds) -> int:
        return prod(self.sent_shape(command)[1:])

    def _first_row(self, command: Bounds) -> int:
        """From the first step of a run to its last. With taps, each axis's size follows the loop that walks it."""
        return 1 + self._distance(command, (0, *(command[x.terms[-1][0]] - 1 for x in self.sizes[1:])))

    def _distance(self, command: Bounds, index: tuple[int, ...]) -> int:
        shape = self.sent_shape(command)
        return sum(x * prod(shape[n + 1 :]) for n, x in enumerate(index))
