"""One run of a bench, and what makes it a failure."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from ropewalk.design.base import Design, Job
from ropewalk.design.memory import MemoryDesign, Operand
from ropewalk.design.unit import Unit
from ropewalk.hardware.bus import PAGE_BYTES, MemoryTiming, Place
from ropewalk.sim.batch import PerJobInjections, PerJobPlaces, bench_folder
from ropewalk.sim.device import run
from ropewalk.sim.image import extent
from ropewalk.sim.simulate import simulate
from ropewalk.sim.simulators import Simulator, build


@dataclass(frozen=True)
class Scenario:
    """Jobs back to back. Only cocotb can stall or reset; any other scenario runs natively, which is quicker."""

    name: str
    jobs: Sequence[Job]
    places: PerJobPlaces = None
    injections: PerJobInjections = None
    stall: float = 0
    reset_at: int | None = None
    timing: MemoryTiming | None = None
    # Too many cycles for cocotb.
    is_long: bool = False
    # On memory, the cycle model can be several percent off for jobs of extreme shapes.
    is_timed: bool = True

    @property
    def is_quick(self) -> bool:
        return not (self.is_long or self.stall or self.reset_at)

    def complaint(self, design: Design, verilog: bytes, *, coverage: Path | None = None) -> str | None:
        """What the bench finds wrong with this Verilog. Only cocotb's writes a `coverage` file."""
        jobs, places, injections = self.jobs, self.places, self.injections
        if coverage or self.stall or self.reset_at:
            result = simulate(
                design,
                jobs,
                simulator="verilator",
                stall=self.stall,
                reset_at=self.reset_at,
                verilog=verilog,
                coverage=coverage,
                places=places,
                injections=injections,
            )
        else:
            result = run(design, jobs, timing=self.timing, verilog=verilog, places=places, injections=injections)
        if not result.passed:
            return result.fault or f"{result.mismatches} values differ"
        if any(job.registers.get("busy_cycles", 0) > job.cycles for job in result.jobs):
            return "busy_cycles is more than the job's cycles"
        if self.stall or injections or not self.is_timed:
            return None
        first = result.jobs[0]
        return mistimed(first.cycles, first.predicted_cycles, on_memory=isinstance(design, MemoryDesign))


@dataclass(frozen=True)
class OwnBench(Scenario):
    """The cocotb tests of the module `name` in this package, for what no job can do."""

    jobs: Sequence[Job] = ()
    is_quick = False

    def complaint(self, design: Design, verilog: bytes, *, coverage: Path | None = None) -> str | None:
        built = build(verilog, design.name, Simulator.VERILATOR, coverage=coverage)
        with bench_folder() as folder:
            log = built.run(f"{__package__}.{self.name}", folder).read_text()
        return None if " FAIL=0 SKIP=0" in log else log[-2000:]


def mistimed(cycles: int, predicted: int, *, on_memory: bool) -> str | None:
    """With no stall, the prediction is exact on streams and close on memory."""
    allowed = max(0.02 * predicted, 16) if on_memory else 0
    return f"it took {cycles} cycles, but {predicted} were predicted" if abs(cycles - predicted) > allowed else None


def alignment(operand: Operand) -> int:
    """A block of an even size has a scale of two bytes, which a vector unit needs aligned."""
    return operand.dtype.itemsize * (2 - operand.block % 2)


def scattered(
    design: MemoryDesign, job: Job, first_page: int = 1, *, spacing: int = 1, gap: int = 3
) -> dict[str, Place]:
    """Each tensor starts three elements short of a 4 KiB boundary, and all but tables have a `gap` after each row.

    The elements of a row are `spacing` apart, but for those of a constant, such as a compiled body.
    """
    places, page = {}, first_page
    for name, operand in design.operands(job).items():
        step = 1 if isinstance(design, Unit) and name in design.constants(job) else spacing
        strides, unit = [operand.dtype.itemsize * step * operand.block], alignment(operand)
        for length in [*operand.shape[:-1], operand.shape[-1] // operand.block][:0:-1]:
            strides.insert(0, strides[0] * length + (0 if name in ("sin", "cos") else gap * unit))
        places[name] = Place(page * PAGE_BYTES - 3 * unit, tuple(strides))
        page = extent(operand, places[name]).stop // PAGE_BYTES + 2
    return places


def anywhere(design: MemoryDesign, job: Job, rng: np.random.Generator, *, spaced: bool = False) -> dict[str, Place]:
    """Scattered over up to half of the memory, so that the high bits of addresses and strides count."""
    half, operands = 1 << design.bus.address_bits - 1, design.operands(job).values()
    most = half // sum(2 * len(x.shape) * prod(x.shape) * x.dtype.itemsize for x in operands)
    spacing, gap = (1 + int(rng.integers(most) >> rng.integers(8)) for _ in range(2))
    return scattered(
        design, job, int(rng.integers(1, half // PAGE_BYTES - 64)), spacing=spacing if spaced else 1, gap=gap
    )
