"""Runs jobs on a design's Verilog under cocotb, and judges what comes out."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ropewalk.base.errors import InputError, ToolError
from ropewalk.base.files import check_writable, write_files
from ropewalk.design.base import Design, Job
from ropewalk.design.memory import MemoryDesign
from ropewalk.flow import emit
from ropewalk.hardware.bus import MemoryTiming
from ropewalk.sim.batch import PerJobInjections, PerJobPlaces, bench_folder, make_batch
from ropewalk.sim.plan import LOG_FILE, PLAN_FILE, STASIS_FILE, Plan, Record, deadline
from ropewalk.sim.results import LAYOUT_SUFFIX, JobResult, SimResult
from ropewalk.sim.simulators import Simulator, build
from ropewalk.sim.user_verilog import failed_assertion, verilog_to_run
from ropewalk.sim.wave_layout import wave_layout

__all__ = ["AXI_RAM", "MAX_STALL", "JobResult", "SimResult", "simulate"]

_log = logging.getLogger(__name__)

MAX_STALL = 0.99
# How cocotbext-axi's RAM behaves when nothing pauses it. A test holds it to the native model with this timing.
AXI_RAM = MemoryTiming(latency=2)

# Past this many integer multiplier-cycles, Verilator's speed repays its build. A float one counts as many.
_ICARUS_WORK = 1_500_000
_FLOAT_COST = 40


def simulate(
    design: Design,
    jobs: Sequence[Job],
    *,
    simulator: str | None = None,
    stall: float = 0,
    seed: int = 0,
    reset_at: int | None = None,
    verilog: bytes | None = None,
    waves: Path | None = None,
    coverage: Path | None = None,
    places: PerJobPlaces = None,
    injections: PerJobInjections = None,
) -> SimResult:
    """Runs `jobs` back to back on the design's Verilog under cocotb, and compares them with the golden model.

    - `simulator` is `"icarus"` or `"verilator"`. The default is whichever is quicker for these jobs.
    - `stall` is the share of cycles on which each port idles. `seed` seeds those stalls.
    - With `reset_at`, a job is first started, and cut off by a reset after that many cycles.
    - `verilog` is a text to simulate in place of the emitted one.
    - `waves` is a folder for the waveforms. `coverage` is a file for Verilator's counts of branches and toggles.
    - With `interface: axi`, `places` and `injections` have an entry, or None, for each job. The first gives a `Place`
      for each tensor by name, and the second an `Injection`.

    Wrong values and hangs do not raise an exception, so check the result's `passed`.
    """
    if not 0 <= stall <= MAX_STALL:
        raise InputError(f"--stall is {stall}; give a share of cycles from 0 to {MAX_STALL}")
    batch = make_batch(design, jobs, AXI_RAM, places, injections)
    predicted, budget = batch.predicted, batch.budget
    if reset_at and not stall and reset_at > predicted[-1]:
        _log.warning("the reset comes after the job's %d cycles, so it cuts nothing off", predicted[-1])
    chosen = Simulator(simulator) if simulator else _quicker_simulator(design, sum(predicted) / (1 - stall))
    if waves is not None:
        waves = (waves / design.name).with_suffix(Path(chosen.wave_file).suffix)
        check_writable(waves)
        check_writable(waves.with_suffix(LAYOUT_SUFFIX))
    built = build(verilog_to_run(design, verilog), design.name, chosen, waves=waves is not None, coverage=coverage)

    plan = Plan(
        pins={name: pin["width"] for name, pin in emit.describe(design)["ports"].items()},
        inputs=batch.inputs,
        outputs=batch.outputs,
        jobs=len(jobs),
        stall=stall,
        seed=seed,
        reset_at=reset_at,
        deadline=(reset_at or 0) + deadline(budget, stall),
        patience=3 + design.macs / 4 + budget / 20_000,
        results=design.registers.result_offsets if isinstance(design, MemoryDesign) else (),
        held_low=[name for name, pin in design.pins.items() if not pin.is_output],
    )
    with bench_folder() as folder:
        (folder / PLAN_FILE).write_text(json.dumps(asdict(plan)))
        batch.write(folder, np.random.default_rng(seed))
        (folder / STASIS_FILE).touch()
        try:
            log = built.run("ropewalk.sim.bench", folder)
        except ToolError:
            if (folder / STASIS_FILE).stat().st_size:
                stasis = "the design hangs with simulated time standing still; look for a combinational loop"
                return SimResult(chosen, (), stasis, plan.patience, None, predicted[0])
            if not (fault := failed_assertion(folder / LOG_FILE)):
                raise
            return SimResult(chosen, (), fault, 0, _saved(waves, chosen, folder, plan), predicted[0])
        record = Record.load(folder) or Record()
        results, fault = batch.judge(record, folder)
        fault = failed_assertion(log) or fault
        if not fault and len(results) < len(jobs):
            raise ToolError(f"the simulation ended before its bench did; its log is {log}")
        return SimResult(chosen, results, fault, record.seconds, _saved(waves, chosen, folder, plan), predicted[0])


def _saved(waves: Path | None, simulator: Simulator, folder: Path, plan: Plan) -> Path | None:
    if waves is not None:
        layout = wave_layout(waves.stem, plan.pins, waves.name)
        write_files({waves: (folder / simulator.wave_file).read_bytes(), waves.with_suffix(LAYOUT_SUFFIX): layout})
    return waves


def _quicker_simulator(design: Design, cycles: float) -> Simulator:
    cost = (design.macs + 50) * (_FLOAT_COST if any(x.is_output and x.type.is_float for x in design.ports) else 1)
    return Simulator.ICARUS if cycles * cost < _ICARUS_WORK else Simulator.VERILATOR
