"""From a design to a board's files: with Yosys, nextpnr and ecppack, its bitstream."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ropewalk.base.errors import ToolError
from ropewalk.base.files import check_writable
from ropewalk.base.processes import run_tool
from ropewalk.design.base import Design
from ropewalk.flow.fpga.netlist import synthesize_verilog
from ropewalk.flow.fpga.parts import find_part
from ropewalk.flow.fpga.routing import ROUTED, Pinout, Timing, find_nextpnr
from ropewalk.flow.fpga.synthesis import RESOURCE_NAMES, Synthesis, routed
from ropewalk.hardware.resources import Resources
from ropewalk.sim.batch import bench_folder
from ropewalk.sim.plan import LOG_FILE
from ropewalk.soc.boards import BAUD_RATE, SIMULATED, Board, find_board
from ropewalk.soc.project import Project, make_project
from ropewalk.soc.server import build_simulator

_log = logging.getLogger(__name__)

REPORT = "report.md"


@dataclass(frozen=True)
class BoardBuild:
    """Only a board that open tools build has `bitstream`, `resources` and `clocks`, of which the system's is first."""

    board: Board
    report: str
    bitstream: Path | None = None
    resources: Resources | None = None
    clocks: tuple[Timing, ...] = ()


def build_board(design: Design, board: str, folder: str | Path, *, seed: int = 1) -> BoardBuild:
    """Puts a design in a LiteX SoC for the named `board`, and writes that project to `folder`.

    The result has the text of a `report`. For a board that open tools can build, it also has the path of the
    `bitstream`, its `resources` and its `clocks`; `seed` is nextpnr's. If the design does not fit, or misses any
    clock's rate, this raises `ToolError` and leaves `folder` as it was.
    """
    chosen, folder = find_board(board), Path(folder).absolute()
    check_writable(folder / REPORT)
    project, files, result = make_project(chosen, design), {}, None
    name = f"{project.top}.bit"
    if chosen is SIMULATED:
        build_simulator(project)
    elif chosen.package:
        result = _implement(project, seed)
        files[name] = _packed(result.log.with_name(ROUTED))
    clocks = sorted(result.clocks if result else (), key=lambda x: abs(x.wanted_mhz - chosen.clock_mhz))
    used = result.netlist.resources if result else None
    template = jinja2.Template(Path(__file__).with_name(f"{REPORT}.jinja").read_text(), trim_blocks=True)
    rows = result and zip(RESOURCE_NAMES, result.netlist.resources, result.netlist.part.capacity, strict=True)
    report = template.render(project=project, board=chosen, rows=rows, clocks=clocks, baud_rate=BAUD_RATE)
    project.write(folder, files | {REPORT: report.encode()})
    return BoardBuild(chosen, report, folder / name if result else None, used, tuple(clocks))


def _implement(project: Project, seed: int) -> Synthesis:
    board, name = project.board, project.design.name
    assert board.family and board.package
    find_nextpnr(board.family)
    _log.info("synthesising the SoC")
    netlist = synthesize_verilog(project.verilog, project.top, find_part(board.family, board.part))
    pinout = Pinout(board.package, project.files[f"{project.top}.lpf"].decode())
    result = routed(netlist, freq=board.clock_mhz, seed=seed, pinout=pinout)
    if result.misfit:
        raise ToolError(f"with {name}, {result.misfit}; make the design smaller. The log is {result.log}")
    for timing in (x for x in result.clocks if x.fmax_mhz < x.wanted_mhz):
        path = " -> ".join(dict.fromkeys(hop.name for hop in timing.critical_path if hop.name))
        raise ToolError(
            f"the clock {timing.clock} reaches {timing.fmax_mhz:g} MHz, and misses {timing.wanted_mhz:g} on the path "
            f"{path}; try another --seed, or make the design smaller. The log is {result.log}"
        )
    return result


def _packed(configuration: Path) -> bytes:
    with bench_folder() as folder:
        shutil.copy(configuration, folder)
        command = [str(find_nextpnr("ecp5", "ecppack")), "--compress", ROUTED, "--bit", "packed.bit"]
        run_tool("ecppack failed", command, folder / LOG_FILE)
        return (folder / "packed.bit").read_bytes()
