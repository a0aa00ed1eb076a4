"""Builds a design into a program with Verilator, once for each content, and runs that."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ropewalk.base.cache import cached, digest
from ropewalk.base.errors import ToolError
from ropewalk.base.processes import run_tool
from ropewalk.design.base import Design
from ropewalk.design.memory import MemoryDesign
from ropewalk.flow import emit
from ropewalk.hardware.bus import PAGE_BYTES
from ropewalk.hardware.command import COMMAND_PORT
from ropewalk.hardware.registers import flag
from ropewalk.sim.native.progress import progress_bar
from ropewalk.sim.plan import EDGES, FILLER, LOG_FILE, Record, deadline
from ropewalk.sim.simulators import Simulator, tool_environment
from ropewalk.sim.user_verilog import verilog_to_run

_log = logging.getLogger(__name__)

_HERE = Path(__file__).parent
_PROGRAM = "bench"


@dataclass(frozen=True)
class NativeBuild:
    program: Path

    def run(self, folder: Path, jobs: int, budget: int, *, progress: int | None = None) -> Record:
        """Runs jobs on streams, for about twice `budget` cycles at most. `progress` is the length of a bar."""
        command = [str(x) for x in (self.program, jobs, deadline(budget))]
        log = folder / LOG_FILE
        with progress_bar(progress) as advance:
            run_tool("the simulation failed", command, log, progress=advance)
        if (record := Record.load(folder)) is None:
            raise ToolError(f"the simulation ended before its bench did; its log is {log}")
        return record


def build_native(
    design: Design, verilog: bytes | None = None, *, main: Mapping[str, bytes] | None = None
) -> NativeBuild:
    """`main` holds files, by name, to build in place of our bench. They can include its headers."""
    bench = "memory_bench.cpp" if isinstance(design, MemoryDesign) else "stream_bench.cpp"
    files = {path.name: path.read_bytes() for path in sorted(_HERE.glob("*.h"))}
    files |= main or {bench: (_HERE / bench).read_bytes()}
    files |= {"design.v": verilog_to_run(design, verilog)}
    # Edited Verilog may lack the nets that show which units are at work.
    probes = [] if verilog else [f"{unit}_was_busy" for unit in getattr(design, "units", ())]
    visible = "".join(f'public_flat_rd -module "{design.name}" -var "{net}"\n' for net in probes)
    files = {
        "probes.vlt": f"`verilator_config\n{visible}".encode(),
        **files,
        "design.h": _facts(design, probes).encode(),
    }
    return NativeBuild(build_program(files, design.name))


def build_program(files: Mapping[str, bytes], top: str, *, optimize: str = "-O1") -> Path:
    """The program made of these Verilog and C++ files, in which `top` is the class `Vtop`."""
    tool = Simulator.VERILATOR.tool

    def compile_in(folder: Path) -> None:
        _log.info("building %s with Verilator; later runs reuse the build", top)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        command = [tool.path.name, "--cc", "--exe", "--build", "-j", str(min(os.cpu_count() or 1, 8)), "-O3"]
        command += ["--Mdir", ".", "--prefix", "Vtop", "--top-module", top, "-o", _PROGRAM, "-Wno-fatal"]
        command += ["--output-split", "400000", "--output-split-cfuncs", "2000", "-MAKEFLAGS", f"OPT_FAST={optimize}"]
        command += [name for name in files if not name.endswith(".h")]
        environment = tool_environment(Simulator.VERILATOR, folder)
        run_tool(f"verilator could not build {top}", command, folder / "build.log", env=environment)
        for leftover in {*folder.glob("*.gch"), *folder.glob("*.[oa]"), *folder.glob("Vtop*")}:
            leftover.unlink()

    key = digest(files, top, optimize, tool, Path(__file__).read_bytes())
    return cached("native", key, compile_in) / _PROGRAM


def _in_cpp(name: str) -> str:
    """Verilator spells the second of two underscores as a character code."""
    return name.replace("__", "___05F")


def _facts(design: Design, probes: Sequence[str]) -> str:
    """All that the C++ must know of one design, as macros."""
    facts: dict[str, object]
    if isinstance(design, MemoryDesign):
        offsets = design.registers.offsets
        facts = {f"{name.upper()}_OFFSET": offsets[name] for name in ("control", "state")}
        facts |= {"START_FLAG": flag("control", "start"), "DONE_FLAG": flag("state", "done")}
        facts |= {"BUS_BYTES": design.bus.bytes, "PAGE_BYTES": PAGE_BYTES, "FILLER": FILLER}
        busy = (f"top.rootp->{_in_cpp(design.name)}__DOT__{_in_cpp(net)} << {n}" for n, net in enumerate(probes))
        facts |= {"HAS_TTL": int(EDGES in design.pins), "BUSY_UNITS": f"({' | '.join(busy) or 0})"}
    else:
        pins = emit.describe(design)["ports"]

        def stream(prefix: str) -> str:
            members = [_in_cpp(f"{prefix}_t{pin}") for pin in ("data", "valid", "ready", "last")]
            return f'STREAM("{prefix}", {pins[f"{prefix}_tdata"]["width"] // 8}, {", ".join(members)})'

        inputs = [COMMAND_PORT, *(port.prefix for port in design.input_ports)]
        outputs = [port.prefix for port in design.output_ports]
        facts = {"INPUTS": ", ".join(map(stream, inputs)), "OUTPUTS": ", ".join(map(stream, outputs))}
    return "".join(f"#define {name} {value}\n" for name, value in facts.items())
