"""Where a pass on the RTL spends its cycles."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ropewalk.base.errors import InputError, LimitError
from ropewalk.compiler.folder import CompiledModel
from ropewalk.compiler.machines import Arguments, OnDevice, steps_run
from ropewalk.compiler.ports import seeded_inputs
from ropewalk.compiler.runtime import Runtime
from ropewalk.hardware.bus import MemoryTiming, Traffic
from ropewalk.sim.transport import Completion


class _Job(NamedTuple):
    cycles: range
    work: int
    traffic: Traffic


@dataclass
class OperationProfile:
    """Its cycles are measured. Its bytes and its bottleneck come from its unit's cycle model."""

    name: str
    unit: str
    lanes: int
    jobs: list[_Job] = field(default_factory=list)

    @property
    def cycles(self) -> int:
        return sum(len(x.cycles) for x in self.jobs)

    @property
    def work(self) -> int:
        return sum(x.work for x in self.jobs)

    @property
    def report(self) -> dict[str, object]:
        return {
            "name": self.name,
            "unit": self.unit,
            "cycles": self.cycles,
            "utilization": self.work / (self.lanes * self.cycles),
            "bytes_read": sum(x.traffic.bytes_read for x in self.jobs),
            "bytes_written": sum(x.traffic.bytes_written for x in self.jobs),
            "bottleneck": max(self.jobs, key=lambda x: len(x.cycles)).traffic.bottleneck,
        }


@dataclass
class Profile:
    """`macs` are the multiply-adds that the arrays can do in a cycle, and `work` those that they did."""

    macs: int
    cycles: int = 0
    predicted_cycles: int = 0
    work: int = 0
    bytes_read: int = 0
    bytes_written: int = 0
    operations: list[OperationProfile] = field(default_factory=list)

    @property
    def utilization(self) -> float:
        return self.work / (self.macs * self.cycles)

    def trace(self, mhz: float) -> bytes:
        """In Chrome's trace event format, which Perfetto opens, with a thread for each unit."""
        units = list(dict.fromkeys(x.unit for x in self.operations))
        events: list[dict[str, object]] = [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": n, "args": {"name": unit}}
            for n, unit in enumerate(units, 1)
        ]
        for operation in self.operations:
            for job in operation.jobs:
                times = {"ts": job.cycles.start / mhz, "dur": len(job.cycles) / mhz}
                facts = {"cycles": len(job.cycles), "bottleneck": job.traffic.bottleneck}
                thread = {"pid": 1, "tid": units.index(operation.unit) + 1}
                events.append({"ph": "X", "name": operation.name, **thread, **times, "args": facts})
        return json.dumps({"traceEvents": events}).encode()


def profile_model(
    model: CompiledModel | str | Path,
    *,
    position: int = 0,
    tokens: int = 1,
    timing: MemoryTiming | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Profile:
    """Runs a compiled model on the simulated Verilog with seeded data, and measures the cycles of each operation.

    A language model reads `tokens` tokens that follow `position` earlier ones, and computes the last one's logits. Its
    cache holds zeros for the earlier ones, as no job's cycles depend on its values.

    The result has `cycles`, `predicted_cycles`, `utilization`, `bytes_read`, `bytes_written`, `operations` and
    `trace(mhz)`.
    """
    with Runtime(model, timing=timing, progress=progress) as runtime:
        design = runtime.model.design
        profile, found = Profile(design.macs), dict[tuple[str, str], OperationProfile]()
        for arguments, end in _passes(runtime, position, tokens, np.random.default_rng(seed)):
            machine = runtime.machine
            assert end and isinstance(machine, OnDevice)
            spans = {unit: iter(jobs) for unit, jobs in machine.device.activity().items()}
            for step, (traffic, work) in zip(steps_run(runtime.model, arguments), machine.emulator.jobs, strict=True):
                span, new = next(spans[step.unit]), OperationProfile(step.name, step.unit, design.units[step.unit].macs)
                cycles = range(profile.cycles + span.start, profile.cycles + span.stop)
                found.setdefault((step.name, step.unit), new).jobs.append(_Job(cycles, work, traffic))
            profile.cycles += end.cycles
            profile.predicted_cycles += machine.predicted
            profile.bytes_read += end.counters["read_beats"] * design.bus.bytes
            profile.bytes_written += end.counters["write_beats"] * design.bus.bytes
    profile.operations = list(found.values())
    profile.work = sum(x.work for x in profile.operations if x.unit in design.counted)
    return profile


def _passes(
    runtime: Runtime, position: int, tokens: int, rng: np.random.Generator
) -> Iterable[tuple[Arguments, Completion | None]]:
    if not runtime.model.manifest.language and (position, tokens) == (0, 1):
        return [({}, runtime.start(seeded_inputs(runtime.model, rng)))]
    context = runtime.model.language.context
    if position < 0 or tokens < 1:
        raise InputError("give a --position from 0 up, and 1 or more --tokens")
    if position + tokens > context:
        raise LimitError(
            f"position {position + tokens - 1:,} is past the context of {context:,} tokens; "
            "give a lower one, or compile with a longer --context"
        )
    ids = rng.integers(len(runtime.model.rows("embeddings")), size=tokens).tolist()
    return runtime.feed(ids, position, progress=runtime.progress)
