"""One run of a bench, and what makes it a failure."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ropewalk.design.base import Design, Job
from ropewalk.design.memory import MemoryDesign
from ropewalk.design.unit import Unit
from ropewalk.hardware.bus import PAGE_BYTES, MemoryTiming, Place
from ropewalk.sim.batch import PerJobInjections, PerJobPlaces
from ropewalk.sim.device import run
from ropewalk.sim.image import extent
from ropewalk.sim.simulate import simulate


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
        if self.stall or injections:
            return None
        first = result.jobs[0]
        return mistimed(first.cycles, first.predicted_cycles, on_memory=isinstance(design, MemoryDesign))


def mistimed(cycles: int, predicted: int, *, on_memory: bool) -> str | None:
    """With no stall, the prediction is exact on streams and close on memory."""
    allowed = max(0.02 * predicted, 16) if on_memory else 0
    return f"it took {cycles} cycles, but {predicted} were predicted" if abs(cycles - predicted) > allowed else None


def scattered(design: MemoryDesign, job: Job, first_page: int = 1, *, spacing: int = 1) -> dict[str, Place]:
    """Each tensor starts three elements short of a 4 KiB boundary, and all but tables have gaps between their rows.

    The elements of a row are `spacing` apart, but for those of a constant, such as a compiled body.
    """
    places, page = {}, first_page
    for name, operand in design.operands(job).items():
        size = operand.dtype.itemsize
        # A block of an even size has a scale of two bytes, which a vector unit needs aligned.
        step = 1 if isinstance(design, Unit) and name in design.constants(job) else spacing
        strides, gap = [size * step * operand.block], size * (2 - operand.block % 2)
        for length in [*operand.shape[:-1], operand.shape[-1] // operand.block][:0:-1]:
            strides.insert(0, strides[0] * length + (0 if name in ("sin", "cos") else 3 * gap))
        places[name] = Place(page * PAGE_BYTES - 3 * gap, tuple(strides))
        page = extent(operand, places[name]).stop // PAGE_BYTES + 2
    return places
