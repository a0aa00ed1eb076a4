"""Commands that run data through the hardware or its model."""

import shlex
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import ropewalk
from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.base.files import read_file
from ropewalk.cli.options import (
    AsJson,
    Bandwidth,
    Bursts,
    ConfigName,
    InputFile,
    Latency,
    Overrides,
    Seed,
    finish,
    memory_timing,
)
from ropewalk.cli.verdict import summarize, verdict, wrapping
from ropewalk.sim.simulators import Simulator

if TYPE_CHECKING:
    from ropewalk.design.base import Design, Job
    from ropewalk.dtypes import Tensors
    from ropewalk.sim.simulate import SimResult

OutputFile = Annotated[Path | None, typer.Option(help="Save what the hardware produced.")]
JobCount = Annotated[
    int, typer.Option(min=1, max=1000, help="Run this many back to back; all but the first are random.")
]
VerilogFile = Annotated[Path | None, typer.Option(help="Simulate this file instead of the emitted one.")]
ProgramFile = Annotated[Path | None, typer.Option(help="For a sequencer: assembly, Python or .hex.")]


def sim(
    config: ConfigName,
    simulator: Annotated[
        Simulator | None,
        typer.Option("--sim", case_sensitive=False, help="Default: the quicker for this job."),
    ] = None,
    input_file: InputFile = None,
    output: OutputFile = None,
    seed: Seed = 0,
    stall: Annotated[float, typer.Option(help="The share of cycles on which each port idles.")] = 0,
    jobs: JobCount = 1,
    reset_at: Annotated[
        int | None,
        typer.Option(min=1, max=1 << 23, help="First cut a job off with a reset after this many cycles."),
    ] = None,
    waves: Annotated[bool, typer.Option("--waves", help="Write NAME.fst (Icarus) or NAME.vcd here.")] = False,
    verilog: VerilogFile = None,
    program: ProgramFile = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Simulate the emitted Verilog under cocotb, and compare it with the golden model."""
    text = verilog and _read(verilog)
    design = _design(config, overrides, input_file)
    _check_destinations(input_file, output)
    result = ropewalk.simulate(
        design,
        _jobs(design, config, input_file, program, seed, jobs),
        simulator=simulator,
        stall=stall,
        seed=seed,
        reset_at=reset_at,
        verilog=text,
        waves=Path() if waves else None,
    )
    given = {"--sim": result.simulator, "--seed": str(seed), "--input": input_file, "--stall": stall}
    given |= {"--jobs": jobs > 1 and jobs, "--reset-at": reset_at, "--verilog": verilog, "--program": program}
    _report(design, result, output, f"{_replay('sim', config, given, overrides)} --waves", as_json=as_json)


def run(
    config: ConfigName,
    input_file: InputFile = None,
    output: OutputFile = None,
    seed: Seed = 0,
    on: Annotated[str, typer.Option(metavar="WHERE", help="rtl, or a board as litex://HOST:PORT.")] = "rtl",
    memory_latency: Latency = None,
    memory_bandwidth: Bandwidth = None,
    memory_bursts: Bursts = None,
    jobs: JobCount = 1,
    verilog: VerilogFile = None,
    program: ProgramFile = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Run the emitted Verilog in a native Verilator harness or on a board, and compare it with the golden model."""
    text = verilog and _read(verilog)
    design = _design(config, overrides, input_file)
    _check_destinations(input_file, output)
    result = ropewalk.run(
        design,
        _jobs(design, config, input_file, program, seed, jobs),
        timing=memory_timing(memory_latency, memory_bandwidth, memory_bursts),
        seed=seed,
        verilog=text,
        progress=True,
        on=on,
    )
    given = {"--seed": str(seed), "--input": input_file, "--jobs": jobs > 1 and jobs, "--verilog": verilog}
    memory = {"--memory-latency": memory_latency, "--memory-bandwidth": memory_bandwidth}
    flags = {**given, **memory, "--memory-bursts": memory_bursts, "--program": program, "--on": on != "rtl" and on}
    _report(design, result, output, _replay("run", config, flags, overrides), as_json=as_json)


def model(
    config: ConfigName,
    output: Annotated[Path, typer.Option(help="Where to save the result.")],
    input_file: InputFile = None,
    seed: Seed = 0,
    save_input: Annotated[Path | None, typer.Option(help="Save the input too, as the model read it.")] = None,
    program: ProgramFile = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Run the golden model alone."""
    design = _design(config, overrides, input_file, simulated=False)
    _check_destinations(input_file, output, save_input)
    job = _job(design, config, input_file, program, seed)
    files = {output: design.expected(job)} | ({save_input: job.inputs} if save_input else {})
    ropewalk.save_tensors(files)
    result: dict[str, Any] = {
        "files": [str(path) for path in files],
        "tensor": next(reversed(files[output]), None),
        "tensors": list(files[output]),
        "shape": job.output_shape,
    }
    result |= design.findings(files[output]) | ({} if job.wrapped is None else {"wrapped": job.wrapped})
    finish(result, "\n".join([*(f"wrote {path}" for path in files), *wrapping(result)]), as_json=as_json)


def _design(source: str, overrides: list[str] | None, input_file: Path | None, *, simulated: bool = True) -> "Design":
    from ropewalk.design import design_class
    from ropewalk.dtypes.tensor_files import check_tensor_file

    config = ropewalk.load_config(source, overrides or ())
    if input_file:
        check_tensor_file(input_file)
    design_class(config).check_early(config, source, input_file, simulated=simulated)
    with located(source):
        return ropewalk.build_design(config)


def _check_destinations(input_file: Path | None, *outputs: Path | None) -> None:
    from ropewalk.dtypes.tensor_files import check_destination

    taken = {input_file.resolve()} if input_file else set()
    for path in filter(None, outputs):
        check_destination(path)
        if path.resolve() in taken:
            raise InputError(f"{path}: is named twice, so one use would overwrite the other; give another name")
        taken.add(path.resolve())


def _job(
    design: "Design", config: str, input_file: Path | None, program: Path | None, seed: int, *, simulated: bool = False
) -> "Job":
    import numpy as np

    from ropewalk.dtypes.tensor_files import note_unused

    def preview(outlines: "Tensors") -> None:
        job = design.job(outlines)
        if simulated:
            design.check_job(job)

    if program:
        tensors = ropewalk.load_tensors(input_file) if input_file else None
        job = design.program_job(program, tensors, np.random.default_rng(seed))
        note_unused(tensors or (), job.inputs)
        return job
    if input_file is None:
        with located(config):
            return design.random_job(np.random.default_rng(seed))
    tensors = ropewalk.load_tensors(input_file, design.input_names, preview=preview)
    with located(input_file):
        return design.job(tensors)


def _jobs(
    design: "Design", config: str, input_file: Path | None, program: Path | None, seed: int, count: int
) -> list["Job"]:
    import numpy as np

    if input_file is None and program is None:
        with located(config):
            design.check_simulable()
    first = _job(design, config, input_file, program, seed, simulated=True)
    with located(program or input_file or config):
        design.check_job(first)
        size = count * sum(tensor.nbytes for tensor in first.inputs.values())
        limits.check(f"the number of bytes in {count:,} such jobs", size, limits.TENSOR_BYTES_READ)
        rngs = (np.random.default_rng([seed, n]) for n in range(1, count))
        return list(accumulate(rngs, lambda last, rng: design.next_job(rng, last), initial=first))


def _replay(command: str, config: str, given: Mapping[str, object], overrides: list[str] | None) -> str:
    flags = [*(item for item in given.items() if item[1]), *(("--set", override) for override in overrides or ())]
    return shlex.join(["ropewalk", command, config, *(str(word) for flag in flags for word in flag)])


def _report(design: "Design", result: "SimResult", output: Path | None, replay: str, *, as_json: bool) -> None:
    if output and result.jobs:
        ropewalk.save_tensors({output: result.jobs[0].outputs})
    summary = summarize(design, result)
    summary |= {} if result.passed else {"replay": replay}
    finish(summary, verdict(design, result, summary), as_json=as_json)
    if not result.passed:
        raise typer.Exit(ropewalk.HardwareError.status)


def _read(path: Path) -> bytes:
    try:
        with located(path):
            return read_file(path, limits.VERILOG_BYTES)
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror})") from None
