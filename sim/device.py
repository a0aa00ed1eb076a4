"""A design in the native harness: for jobs to be judged, or as a function on numpy arrays."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ropewalk.base.errors import HardwareError, InputError, ToolError
from ropewalk.design.base import Design, Job
from ropewalk.design.memory import MemoryDesign, on_memory
from ropewalk.dtypes import Array
from ropewalk.hardware.bus import MemoryTiming
from ropewalk.sim.batch import PerJobInjections, PerJobPlaces, bench_folder, make_batch
from ropewalk.sim.native.harness import NativeBuild, build_native
from ropewalk.sim.plan import LOG_FILE
from ropewalk.sim.results import JobResult, SimResult
from ropewalk.sim.user_verilog import failed_assertion
from ropewalk.sim.views import places_of


class Device:
    """Built at its first job. `cycles` sums those of all calls, and `last` tells of the latest.

    Memory has `timing`. `verilog` replaces the emitted text. `progress` draws a bar if stderr is a terminal.
    """

    def __init__(
        self,
        design: Design,
        *,
        timing: MemoryTiming | None = None,
        verilog: bytes | None = None,
        progress: bool = False,
    ) -> None:
        if timing:
            on_memory(design)
        self.design, self.timing, self.verilog, self.progress = design, timing or MemoryTiming(), verilog, progress
        self.cycles = 0
        self.last: JobResult | None = None

    def __call__(
        self, tensors: Mapping[str, Array], *, out: Array | None = None, check: bool = False, **options: Any
    ) -> Array:
        """The hardware's output, in `out` if that is given. `options` are those of the design's `job`.

        With `check`, the golden model runs too. A call that raises leaves `out` as it was.
        """
        design, arrays = self.design, {name: np.asarray(values) for name, values in tensors.items()}
        job = design.job(arrays, **options)
        if out is not None:
            _check_out(out, job.output_shape, next(reversed(design.outputs(job).values())).storage)
        places = [places_of(design, job, arrays, out)] if isinstance(design, MemoryDesign) else None
        result = self.run([job], places=places, check_values=check)
        if not result.passed:
            cause = result.fault or f"{result.mismatches:,} values differ; {result.jobs[0].comparison.examples[0]}"
            raise HardwareError(f"{design.name}: {cause}")
        self.last = result.jobs[0]
        self.cycles += self.last.cycles
        if out is None:
            return self.last.output
        out[...] = self.last.output
        return out

    def run(
        self,
        jobs: Sequence[Job],
        *,
        seed: int = 0,
        places: PerJobPlaces = None,
        injections: PerJobInjections = None,
        check_values: bool = True,
    ) -> SimResult:
        """As `simulate`. Each call starts from a reset."""
        batch = make_batch(self.design, jobs, self.timing, places, injections)
        built, bar = self._built, sum(batch.predicted) if self.progress else None
        with bench_folder() as folder:
            batch.write(folder, np.random.default_rng(seed))
            try:
                record = built.run(folder, len(jobs), batch.budget, self.timing, progress=bar)
            except ToolError:
                if not (fault := failed_assertion(folder / LOG_FILE)):
                    raise
                return SimResult("native", (), fault, 0, None, batch.predicted[0])
            results, fault = batch.judge(record, folder, check_values=check_values)
        return SimResult("native", results, fault, record.seconds, None, batch.predicted[0])

    @cached_property
    def _built(self) -> NativeBuild:
        return build_native(self.design, self.verilog)


def run(
    design: Design,
    jobs: Sequence[Job],
    *,
    timing: MemoryTiming | None = None,
    seed: int = 0,
    verilog: bytes | None = None,
    places: PerJobPlaces = None,
    injections: PerJobInjections = None,
    progress: bool = False,
) -> SimResult:
    """As `simulate`, on a `Device`."""
    device = Device(design, timing=timing, verilog=verilog, progress=progress)
    return device.run(jobs, seed=seed, places=places, injections=injections)


def _check_out(out: Array, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if not isinstance(out, np.ndarray) or not out.flags.writeable:
        raise InputError("out cannot be written to; give a writable numpy array")
    if (out.shape, out.dtype) != (shape, dtype):
        raise InputError(
            f"out is {out.dtype} of shape {list(out.shape)}; this job gives {dtype} of shape {list(shape)}"
        )
