"""Sets jobs out in a folder for either bench, and judges what the bench leaves there."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ropewalk.base.cache import cached
from ropewalk.base.errors import InputError, ToolError
from ropewalk.design.base import Design, Job
from ropewalk.design.beats import input_beats, output_tensor
from ropewalk.design.memory import MemoryDesign, Places
from ropewalk.hardware.bus import MemoryTiming
from ropewalk.hardware.command import COMMAND_PORT
from ropewalk.hardware.registers import COUNTERS, WAITING
from ropewalk.hardware.status import Status
from ropewalk.sim.bus_rules import Trace
from ropewalk.sim.memory_job import Injection, MemoryJob
from ropewalk.sim.observables import disagreements
from ropewalk.sim.plan import LOG_FILE, Ending, Record, beat_file
from ropewalk.sim.results import JobResult
from ropewalk.sim.scoreboard import Comparison, compare_all

Verdict = tuple[tuple[JobResult, ...], str | None]
PerJobPlaces = Sequence[Places | None] | None
PerJobInjections = Sequence[Injection | None] | None


class StreamBatch:
    def __init__(self, design: Design, jobs: Sequence[Job]) -> None:
        self.design, self.jobs = design, jobs
        self.inputs = [COMMAND_PORT, *(port.prefix for port in design.input_ports)]
        self.outputs = [port.prefix for port in design.output_ports]
        self.predicted = [job.predicted_cycles for job in jobs]
        self.budget = sum(self.predicted)

    def write(self, folder: Path, rng: np.random.Generator) -> None:
        for n, job in enumerate(self.jobs):
            for prefix, beats in input_beats(self.design, job, rng).items():
                beats.tofile(beat_file(folder, n, prefix))

    def judge(self, record: Record, folder: Path, *, check_values: bool = True) -> Verdict:
        design = self.design
        results: list[JobResult] = []
        for n, (job, cycles) in enumerate(zip(self.jobs, record.cycles, strict=False)):
            outputs = {}
            for port in design.output_ports:
                beats = np.fromfile(beat_file(folder, n, port.prefix), np.uint8).reshape(-1, port.bytes)
                if len(beats) != job.beats(port):
                    early = f"job {n} has tlast on beat {len(beats)} of {port.prefix}, not {job.beats(port)}"
                    return tuple(results), early
                outputs[port.tensor] = output_tensor(job, port, beats)
            found = compare_all(design.outputs(job), outputs, design.expected(job)) if check_values else Comparison(0)
            rate, count = None, job.beats(design.output)
            if job.problems > 1:
                rate = record.spans[n] * count / ((count - 1) * job.problems)
            busy, edges = utilization(design, job, cycles), design.edges(outputs)
            results.append(
                JobResult(
                    outputs,
                    cycles,
                    job.predicted_cycles,
                    busy,
                    found,
                    edges=edges,
                    cycles_per_matrix=rate,
                    wrapped=job.wrapped,
                )
            )
        return tuple(results), record.fault


class MemoryBatch:
    def __init__(self, design: MemoryDesign, jobs: Sequence[MemoryJob]) -> None:
        self.design, self.jobs = design, jobs
        self.inputs: list[str] = []
        self.outputs: list[str] = []
        self.predicted = [job.predicted.cycles for job in jobs]
        self.budget = sum(job.budget for job in jobs)

    def write(self, folder: Path, rng: np.random.Generator) -> None:
        for n, placed in enumerate(self.jobs):
            placed.write(folder, n, self.design.contents(placed.job), rng)

    def judge(self, record: Record, folder: Path, *, check_values: bool = True) -> Verdict:
        results: list[JobResult] = []
        for n, placed in enumerate(self.jobs):
            result, fault = _judge_on_memory(placed, record, folder, n, check_values=check_values)
            results += [result] if result else []
            if result and not fault and result.status != (expected := placed.injection.expect):
                fault = f"ended with status {result.status.name} ({result.status.value}), not {expected.name}"
            if fault:
                return tuple(results), f"job {n}: {fault}"
            if not result:
                break
        return tuple(results), record.fault


def _judge_on_memory(
    placed: MemoryJob, record: Record, folder: Path, n: int, *, check_values: bool
) -> tuple[JobResult | None, str | None]:
    """Job `n`'s result if it ended, and the first rule that it broke."""
    design, job, predicted = placed.design, placed.job, placed.predicted
    trace = Trace(folder, n, design.bus)
    if n >= len(record.endings):
        return None, placed.breach(trace, None)
    numbers, cycles, edges = record.endings[n], record.cycles[n], placed.edges(folder, n)
    ending, results = Ending(*numbers[: len(Ending._fields)]), numbers[len(Ending._fields) :]
    registers = {x.name: value for x, value in zip(design.registers.results, results, strict=True)}
    if ending.status not in list(Status):
        return None, f"ended with {ending.status}, which is no status"
    fault = placed.breach(trace, ending) if record.is_traced else None
    counters, counts = record.counters[n]
    counted = {"cycles": cycles, WAITING.name: 0} | {
        x.name: y % (1 << x.bits) for x, y in zip(COUNTERS, counts, strict=True)
    }
    for name, held in {"cycles": ending.cycles, **counters}.items():
        if not fault and held != counted[name]:
            fault = f"the {name} register holds {held}, but the bench counted {counted[name]}"
    outputs, comparison = placed.outputs(folder, n), Comparison(0)
    if check_values and ending.status == placed.injection.expect == Status.SUCCESS:
        comparison = compare_all(design.outputs(job), outputs, design.expected(job))
        wanted = placed.observables if record.is_traced else replace(placed.observables, edges=None)
        fault = fault or next(disagreements(wanted, registers, edges), None)
    result = JobResult(
        outputs,
        cycles,
        predicted.cycles,
        utilization(design, job, cycles),
        comparison,
        Status(ending.status),
        bytes_read=counted["read_beats"] * design.bus.bytes,
        bytes_written=counted["write_beats"] * design.bus.bytes,
        predicted_bytes_read=predicted.bytes_read,
        predicted_bytes_written=predicted.bytes_written,
        bottleneck=predicted.bottleneck,
        registers=registers,
        edges=edges,
        counters=counters,
        wrapped=job.wrapped,
    )
    return result, fault


def utilization(design: Design, job: Job, cycles: int) -> float:
    return job.work / max(design.macs * cycles, 1)


def make_batch(
    design: Design, jobs: Sequence[Job], timing: MemoryTiming, places: PerJobPlaces, injections: PerJobInjections
) -> StreamBatch | MemoryBatch:
    if not jobs:
        raise InputError("there is no job to run; give at least one")
    for n, job in enumerate(jobs):
        design.check_job(job)
        if job.follows and not (n and job.follows() is jobs[n - 1]):
            raise InputError(
                f"job {n} goes on after another, and a run starts from a reset; put that one just before it"
            )
    if not isinstance(design, MemoryDesign):
        if places or injections:
            raise InputError("places and injections are for memory, but this design has streams; set interface: axi")
        return StreamBatch(design, jobs)
    for name, given in (("places", places), ("injections", injections)):
        if given is not None and (not isinstance(given, Sequence) or len(given) != len(jobs)):
            raise InputError(f"{name} must be a list with an entry, or None, for each of the {len(jobs)} jobs")
    defaults = [None] * len(jobs)
    each = zip(jobs, places or defaults, injections or defaults, strict=True)
    return MemoryBatch(design, [MemoryJob(design, job, timing, where, trouble) for job, where, trouble in each])


@contextmanager
def bench_folder() -> Iterator[Path]:
    """It never stays. If a tool fails, its log moves to the cache."""
    try:
        with tempfile.TemporaryDirectory(prefix="ropewalk-") as name:
            log = Path(name, LOG_FILE)
            try:
                yield log.parent
            except ToolError as error:
                if str(log) not in str(error):
                    raise
                kept = cached("logs", log.parent.name, lambda folder: shutil.copy(log, folder)) / LOG_FILE
                raise ToolError(str(error).replace(str(log), str(kept))) from None
    except OSError as error:
        # numpy gives no reason for a write that falls short.
        cause = error.strerror or "a write fell short"
        raise ToolError(f"cannot simulate in the temp folder ({cause}); make room, or set TMPDIR") from None
