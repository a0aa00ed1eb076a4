"""What passes, in files, between this process and the bench inside the simulator."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain
from pathlib import Path
from typing import NamedTuple

PLAN_FILE = "plan.json"
LOG_FILE = "simulation.log"
RECORD_FILE = "record.json"
# Not empty if the simulator spent `patience` CPU seconds on a few cycles.
STASIS_FILE = "stasis.txt"


@dataclass(frozen=True)
class Plan:
    """A design with `interface: axi` has no `inputs` and no `outputs`, and a `Script` for each job."""

    pins: dict[str, int]
    inputs: list[str]
    outputs: list[str]
    jobs: int
    stall: float
    seed: int
    reset_at: int | None
    deadline: int
    patience: float
    # Inputs outside any bus.
    held_low: Sequence[str] = ()
    # The offsets of the registers in which an engine shows its results.
    results: Sequence[int] = ()

    def bytes(self, prefix: str) -> int:
        return self.pins[f"{prefix}_tdata"] // 8


class Waits(IntEnum):
    """The ways in which a simulated memory can hold one AXI channel back for another, all of which are legal.

    Each name says what waits for what. With `ADDRESS_FOR_DATA`, memory takes a write's address only once its data is
    offered, and `DATA_FOR_ADDRESS` is the reverse. The last two act as a memory with one port for reads and writes.
    """

    NEVER = 0
    ADDRESS_FOR_DATA = 1
    DATA_FOR_ADDRESS = 2
    READS_FOR_WRITES = 3
    WRITES_FOR_READS = 4


@dataclass(frozen=True)
class Script:
    """One job on memory. Its file is a row of numbers."""

    read_errors: range
    write_errors: range
    waits: Waits
    writes: list[tuple[int, int]]

    @property
    def trouble(self) -> list[int]:
        """The first and last address of each kind of error, and `waits`. A last below the first stands for none."""
        spans = [(span[0], span[-1]) if span else (1, 0) for span in (self.read_errors, self.write_errors)]
        return [*chain(*spans), self.waits.value]

    def save(self, path: Path) -> None:
        path.write_text(" ".join(map(str, [*self.trouble, *chain(*self.writes)])))

    @classmethod
    def load(cls, path: Path) -> "Script":
        first_read, last_read, first_write, last_write, waits, *rest = map(int, path.read_text().split())
        writes = list(zip(rest[::2], rest[1::2], strict=True))
        return cls(range(first_read, last_read + 1), range(first_write, last_write + 1), Waits(waits), writes)


class Ending(NamedTuple):
    """Two registers after a job on memory, and the handshakes on R and B before its interrupt.

    In a `Record`, the engine's results follow these.
    """

    status: int
    cycles: int
    read_beats: int
    responses: int


# The fields that a bench notes of each handshake, as 64-bit numbers in the job's file for that channel.
TRACED = {"ar": ("addr", "len", "size", "burst"), "aw": ("addr", "len", "size", "burst"), "w": ("strb", "last")}
# The same for each change of an accelerator's `ttl` pins: the job's cycles so far, and the new value.
EDGES = "ttl"
# What a read gives where the job has no page, or along with an error.
FILLER = 0xA5


@dataclass
class Record:
    """`cycles` has an entry for each job that finished, and so has `endings` if the jobs are on memory.

    On streams, `spans` has each job's cycles from the last output's first beat to its last.
    """

    cycles: list[int] = field(default_factory=list)
    spans: list[int] = field(default_factory=list)
    endings: list[Sequence[int]] = field(default_factory=list)
    # For each ending: the registers that watch the bus, by name; and the bench's own count for each of `COUNTERS`.
    counters: list[tuple[Mapping[str, int], Sequence[int]]] = field(default_factory=list)
    fault: str | None = None
    seconds: float = 0
    # A board leaves no trace of its bus or its pins, so its own registers stand in for the bench's counts.
    is_traced: bool = True

    @classmethod
    def load(cls, folder: Path) -> "Record | None":
        """None if the simulation ended before its bench wrote one."""
        path = folder / RECORD_FILE
        return cls(**json.loads(path.read_text())) if path.exists() else None


def deadline(budget: int, stall: float = 0) -> int:
    """The watchdog's cycles. Ports that stall hold each other up, and some pauses are long."""
    return int((8 * budget + 4000) / (1 - stall)) if stall else 2 * budget + 200


def beat_file(folder: Path, job: int, prefix: str) -> Path:
    """Beats end to end, each with its low byte first; or a job's `script`, `pages`, `memory` or a channel's trace."""
    return folder / f"{job}.{prefix}.bin"


def read_words(folder: Path, job: int, prefix: str, size: int) -> list[int]:
    raw = beat_file(folder, job, prefix).read_bytes()
    return [int.from_bytes(raw[start : start + size], "little") for start in range(0, len(raw), size)]


def write_words(folder: Path, job: int, prefix: str, words: list[int], size: int) -> None:
    beat_file(folder, job, prefix).write_bytes(b"".join(word.to_bytes(size, "little") for word in words))
