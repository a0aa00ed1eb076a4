"""Places and routes a netlist with nextpnr, and reads its slowest paths."""

import json
import logging
import os
import re
import shutil
import sysconfig
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

from ropewalk.base.cache import cached, digest
from ropewalk.base.errors import ToolError
from ropewalk.base.processes import run_tool
from ropewalk.flow.fpga import blocks, wrapper
from ropewalk.flow.fpga.netlist import Netlist
from ropewalk.flow.fpga.paths import BlockPath, named, worst_paths

_log = logging.getLogger(__name__)

ROUTED = "routed.config"
# With its defaults the placer leaves registers far from their DSPs, which costs an 8x8 array a fifth of its clock.
_PLACER = ("--placer-heap-timingweight", "40", "--placer-heap-critexp", "4")
# Past this many LUTs that placer's wires are too long to route. The other's are half as long, given a floorplan.
_LARGE, _LARGE_PLACER = 35_000, ("--placer", "static")
_STEPS = {"clk-to-q": "launch", "logic": "logic", "setup": "capture"}
_UTILISATION = re.compile(r"^Info:\s+(\w+): +(\d+)/ *(\d+) +\d+%$", re.M)


class NoRoomError(ToolError):
    """Packed, a design can overflow a part that has enough of each cell. `short` is each kind, its need and supply."""

    def __init__(self, short: list[tuple[str, int, int]], log: Path) -> None:
        super().__init__(f"the design does not fit the part; nextpnr's log is {log}")
        self.short, self.log = short, log


@dataclass(frozen=True)
class Hop:
    """A signal on a path, what it passes there, and the time since the clock edge. Made-up logic is named by block."""

    name: str
    step: str
    ns: float


@dataclass(frozen=True)
class Timing:
    fmax_mhz: float
    # From the register that starts it to the one that ends it.
    critical_path: tuple[Hop, ...]
    routing_ns: float
    log: Path
    # The slowest path into each block, the slowest first.
    paths: tuple[BlockPath, ...] = ()
    clock: str = "clk"
    wanted_mhz: float = 0


@dataclass(frozen=True)
class Pinout:
    """A chip's package as nextpnr names it, and the text of an LPF file with the pins and the clocks."""

    package: str
    constraints: str


def find_nextpnr(family: str, program: str | None = None) -> Path:
    """Or another `program` that comes with it. A native one is quicker than the one from PyPI."""
    folders = os.pathsep.join([os.environ.get("PATH", ""), sysconfig.get_path("scripts")])
    program = program or f"nextpnr-{family}"
    for name in (program, f"yowasp-{program}"):
        if found := shutil.which(name, path=folders):
            return Path(found)
    raise ToolError(f"{program} is not on PATH; install it, or run pip install yowasp-nextpnr-{family}")


def place_and_route(netlist: Netlist, *, freq: float, seed: int, pinout: Pinout | None = None) -> list[Timing]:
    """The timing of each clock. Without a `pinout` the netlist is wrapped, and has one.

    With one, `ROUTED` lies beside the log.
    """
    family = netlist.part.family
    nextpnr = find_nextpnr(family)
    is_large = netlist.resources.luts > _LARGE
    if is_large and not find_spec("scipy"):
        raise ToolError(f"a design of more than {_LARGE:,} LUTs needs scipy for its floorplan; run pip install scipy")
    chip = [*netlist.part.routing, *(["--package", pinout.package, "--lpf", "pins.lpf"] if pinout else [])]
    options = [*chip, "--freq", str(freq), "--seed", str(seed), "--timing-allow-fail"]
    options += [*(_LARGE_PLACER if is_large else _PLACER), *(["--textcfg", ROUTED] if pinout else [])]

    def placed(folder: Path, module: blocks.Module) -> blocks.Module:
        (path := folder / "top.json").write_text(json.dumps({"modules": {"top": module}}))
        command = [str(nextpnr), *chip, "--no-route", "--json", path.name, "--write", path.name]
        run_tool("nextpnr failed", command, folder / "sites.log")
        return json.loads(path.read_text())["modules"]["top"]

    def build(folder: Path) -> None:
        module = wrapper.as_top(netlist.module()) if pinout else wrapper.wrapped(netlist.module(), family)
        (folder / "pins.lpf").write_text(pinout.constraints if pinout else "")
        if is_large:
            from ropewalk.flow.fpga.floorplan import fix_blocks

            fix_blocks(module, netlist.part.capacity, partial(placed, folder), seed=seed)
        (folder / "top.json").write_text(json.dumps({"modules": {"top": module}}))
        command = [str(nextpnr), *options, "--json", "top.json", "--report", "report.json", "--sdf", "delays.sdf"]
        log = folder / "nextpnr.log"
        _log.info("placing and routing %s LUTs; the log is %s", f"{netlist.resources.luts:,}", log)
        try:
            run_tool("nextpnr failed", command, log)
        except ToolError:
            rows = _UTILISATION.findall(log.read_text(errors="replace"))
            if short := [(kind, int(used), int(most)) for kind, used, most in rows if int(used) > int(most)]:
                raise NoRoomError(short, log) from None
            raise
        (folder / "top.json").unlink()

    sources = [Path(__file__).with_name(f"{x}.py").read_bytes() for x in ("blocks", "floorplan", "wrapper")]
    key = digest(netlist.folder.name, options, pinout, nextpnr.stat().st_mtime, sources)
    folder = cached("routed", key, build)
    report = json.loads((folder / "report.json").read_text())
    paths, timings = worst_paths((folder / "delays.sdf").read_text()), []
    for clock, rates in report["fmax"].items():
        own = (x["path"] for x in report["critical_paths"] if x["from"].split()[1:] == x["to"].split()[1:] == [clock])
        path: list[dict[str, Any]] = next(own, [])
        routing = round(sum(step["delay"] for step in path if step["type"] == "routing"), 2)
        found = (round(rates["achieved"], 2), _hops(path), routing, folder / "nextpnr.log", paths)
        timings.append(Timing(*found, clock.removeprefix("$glbnet$"), round(rates["constraint"], 2)))
    return timings


def _hops(path: list[dict[str, Any]]) -> tuple[Hop, ...]:
    times = accumulate(step["delay"] for step in path)
    cells = [(step, time) for step, time in zip(path, times, strict=True) if step["type"] in _STEPS]
    hops = []
    for (name, kind), run in groupby(cells, lambda x: (named(x[0]["to"]["cell"])[0], x[0]["type"])):
        steps = list(run)
        hops.append(Hop(name, _STEPS[kind] + f" x {len(steps)}" * (len(steps) > 1), round(steps[-1][1], 2)))
    return tuple(hops)
