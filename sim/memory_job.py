"""One job of a design with `interface: axi`: its files for a bench, and what those say afterwards."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ropewalk.base import limits
from ropewalk.design.base import Job
from ropewalk.design.memory import MemoryDesign, Places
from ropewalk.dtypes import Tensors, whole
from ropewalk.hardware.bus import MemoryTiming, Place
from ropewalk.hardware.status import Status
from ropewalk.sim.bus_rules import Trace
from ropewalk.sim.image import Image
from ropewalk.sim.plan import EDGES, TRACED, Ending, Script, Waits, beat_file

# A generous count for one access to a register, and the accesses that start and close a job.
_ACCESS_CYCLES = 10
_CONTROL_ACCESSES = 10


@dataclass(frozen=True)
class Injection:
    """Faults to inject into one job, and the status that the job must then end with.

    - `expect` is that status. The job's values are compared only if it is `SUCCESS`.
    - `read_errors` and `write_errors` are ranges of addresses at which memory answers with an error. That is SLVERR
      under cocotb, and DECERR in the native harness.
    - `registers` has values, by name, that replace the job's own and are not checked.
    - `waits` makes memory hold one channel back until another has moved.
    """

    expect: Status = Status.SUCCESS
    read_errors: range = range(0)
    write_errors: range = range(0)
    registers: Mapping[str, int] = field(default_factory=dict)
    waits: Waits = Waits.NEVER


class MemoryJob:
    """Tensors in `kept` are in the device's memory already, and stay there. The files hold the others."""

    def __init__(
        self,
        design: MemoryDesign,
        job: Job,
        timing: MemoryTiming,
        places: Places | None = None,
        injection: Injection | None = None,
        kept: Collection[str] = (),
    ) -> None:
        self.design, self.job, self.injection = design, job, injection or Injection()
        operands = design.operands(job)
        places = design.places(job) if places is None else {x: _exact(x, at) for x, at in places.items()}
        self.image, self.kept = Image(operands, places, design.bus), kept
        self.staged = Image({x: operands[x] for x in operands if x not in kept}, places, design.bus)
        self.writes = design.registers.writes(design.settings(job, places), self.injection.registers)
        self.predicted = design.predict(job, places, timing)
        self.observables = design.observables(job, places, timing)
        limits.check("the number of cycles to simulate with this memory", self.predicted.cycles, limits.SIM_CYCLES)
        # What the watchdog counts on. A memory that waits is far slower than the one predicted for.
        self.budget = (8 if self.injection.waits else 2) * self.predicted.cycles + 2 * timing.latency
        self.budget += _ACCESS_CYCLES * (len(self.writes) + len(design.registers.results) + _CONTROL_ACCESSES)

    def write(self, folder: Path, n: int, contents: Tensors, rng: np.random.Generator) -> None:
        """All that is not in `contents` is junk, so that it counts if it reaches a result."""
        memory = rng.bit_generator.random_raw(self.staged.bytes // 8).view(np.uint8)
        for name, values in contents.items():
            if name not in self.kept:
                self.staged.store(memory, name, values)
        memory.tofile(beat_file(folder, n, "memory"))
        self.staged.pages.tofile(beat_file(folder, n, "pages"))
        trouble = self.injection
        script = Script(trouble.read_errors, trouble.write_errors, trouble.waits, self.writes)
        script.save(beat_file(folder, n, "script"))
        for channel in (*TRACED, EDGES):
            beat_file(folder, n, channel).touch()

    def breach(self, trace: Trace, ending: Ending | None) -> str | None:
        return next(trace.breaches(self.image, self.design.outputs(self.job), ending), None)

    def edges(self, folder: Path, n: int) -> list[tuple[int, int]]:
        return np.fromfile(beat_file(folder, n, EDGES), "<u8,<u8").tolist()

    def outputs(self, folder: Path, n: int) -> Tensors:
        memory = np.fromfile(beat_file(folder, n, "memory"), np.uint8)
        return {x: self.staged.load(memory, x) for x in self.design.outputs(self.job) if x not in self.kept}


def _exact(name: str, place: Place) -> Place:
    strides = tuple(whole(f"a stride of {name}", stride) for stride in place.strides)
    return Place(whole(f"the address of {name}", place.address), strides)
