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
    """What the hardware produced for one job, and what that took.

    - `outputs` has every tensor that the job wrote, by name.
    - `cycles` is measured, and `predicted_cycles` is the cycle model's count. On streams, the `cycles` of a job after
      the first include its wait for the one before.
    - `utilization` is the job's work as a share of the most that the design could do in those cycles.
    - `comparison` has the number of `mismatches` with the golden model, and `examples` of them.
    - `wrapped` counts the integer sums that overflowed their accumulator, if the golden model ran.
    - `edges` has each change of a sequencer's `ttl` output, as its cycle and the new value.
    - `cycles_per_matrix` is the mean time for each problem, in a recurrence's job of several.

    The other fields are for `interface: axi`. `status` says how the job ended. `bytes_read` and `bytes_written` count
    whole beats, and each has its prediction. `bottleneck` names what limits the job in the cycle model. `counters` has
    the bus counters, and `registers` has the result registers after a program.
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
        """The job's main result, which is the last of `outputs`. It is empty if a program wrote none."""
        return next(reversed(self.outputs.values()), np.zeros(0))


@dataclass(frozen=True)
class SimResult:
    """The outcome of a simulation of one or more jobs.

    - `jobs` has a `JobResult` for each job that finished.
    - `fault` describes a hang, an unknown (X) value, a breach of a bus's rules or a wrong status, if there was one.
    - `simulator` names what ran the jobs, and `seconds` is the time that it took.
    - `waves` is the file of waveforms, if one was asked for.
    - `predicted_cycles` is the cycle model's count for the first job, whether or not it finished.
    """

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
        """The number of output values, over all jobs, that differ from the golden model's."""
        return sum(job.comparison.mismatches for job in self.jobs)

    @property
    def passed(self) -> bool:
        """Whether there was no fault and no mismatch."""
        return self.fault is None and self.mismatches == 0
