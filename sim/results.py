"""What a simulation found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ropewalk.dtypes import Array, Tensors
from ropewalk.hardware.status import Status
from ropewalk.sim.scoreboard import Comparison

LAYOUT_SUFFIX = ".gtkw"


@dataclass(frozen=True)
class JobResult:
    """On streams, `cycles` of a job after the first include its wait for the one before.

    The fields from `status` to `registers` are for `interface: axi`. Bytes are counted in whole beats.
    """

    # Every tensor that the job wrote, by name.
    outputs: Tensors
    cycles: int
    predicted_cycles: int
    utilization: float
    comparison: Comparison
    status: Status = Status.SUCCESS
    bytes_read: int | None = None
    bytes_written: int | None = None
    predicted_bytes_read: int | None = None
    predicted_bytes_written: int | None = None
    bottleneck: str | None = None
    # The result registers after a program.
    registers: Mapping[str, int] = field(default_factory=dict)
    # Each change of `ttl`, as its cycle and the new value.
    edges: Sequence[tuple[int, int]] = ()
    # For several problems of a recurrence: a problem's beats times the mean cycles from one output beat to the next.
    cycles_per_matrix: float | None = None
    # With `interface: axi`: the bus counters and `waiting`, as the design's registers had them after the job.
    counters: Mapping[str, int] = field(default_factory=dict)
    # How many integer sums overflowed their accumulator, if the golden model ran.
    wrapped: int | None = None

    @property
    def output(self) -> Array:
        """The last of `outputs`; empty if a program wrote none."""
        return next(reversed(self.outputs.values()), np.zeros(0))


@dataclass(frozen=True)
class SimResult:
    """`jobs` holds those that finished. `fault` tells of a hang, an X, a breach of a bus's rules or a wrong status."""

    # A `Simulator`, or "native".
    simulator: str
    jobs: tuple[JobResult, ...]
    fault: str | None
    seconds: float
    waves: Path | None
    # The first job's, whether or not it finished.
    predicted_cycles: int = 0

    @property
    def wave_layout(self) -> Path | None:
        """GTKWave's save file for `waves`."""
        return self.waves and self.waves.with_suffix(LAYOUT_SUFFIX)

    @property
    def mismatches(self) -> int:
        return sum(job.comparison.mismatches for job in self.jobs)

    @property
    def passed(self) -> bool:
        return self.fault is None and self.mismatches == 0
