"""Yosys's netlist of a Verilog file for one part."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ropewalk.base.cache import cached, digest
from ropewalk.base.errors import InputError
from ropewalk.base.processes import run_tool
from ropewalk.base.toolchain import find_tool
from ropewalk.flow.fpga.blocks import WAS_INPUT, Module, cell_blocks
from ropewalk.flow.fpga.parts import Part
from ropewalk.hardware.resources import Resources


@dataclass(frozen=True)
class Netlist:
    """`folder` holds `netlist.json`, `netlist.v` and `yosys.log`."""

    top: str
    part: Part
    folder: Path
    cells: dict[str, int]

    @property
    def resources(self) -> Resources:
        return self.part.count(self.cells)

    def module(self) -> Module:
        """Yosys's JSON of it, with `WAS_INPUT` added to each wire."""
        module: Module = json.loads((self.folder / "netlist.json").read_text())["modules"][self.top]
        inputs = {line.partition("/")[2] for line in (self.folder / "inputs.txt").read_text().splitlines()}
        for name, wire in module["netnames"].items():
            wire[WAS_INPUT] = name in inputs
        return module

    @cached_property
    def blocks(self) -> dict[str, Resources]:
        """By instance, without the instances inside it, so that they add up to `resources`."""
        module = self.module()
        cells: dict[str, Counter[str]] = defaultdict(Counter)
        for block, cell in zip(cell_blocks(module), module["cells"].values(), strict=True):
            cells[block][cell["type"]] += 1
        return {block: used for block in sorted(cells) if any(used := self.part.count(cells[block]))}

    def with_cell_models(self) -> bytes:
        """One file for `simulate`. Yosys has models of all cells only for iCE40."""
        if self.part.family != "ice40":
            raise InputError(f"Yosys cannot simulate all of {self.part.family}'s cells; use the maker's library")
        models = find_tool("yosys").path.resolve().parents[1] / "share/yosys/ice40/cells_sim.v"
        return (self.folder / "netlist.v").read_bytes() + models.read_bytes()


def synthesize_verilog(verilog: bytes, top: str, part: Part) -> Netlist:
    yosys = find_tool("yosys")
    script = [
        "read_verilog design.v",
        # The last step would rename every net after the cells around it.
        f"{part.synthesis} -top {top} -run :check",
        "check -assert",
        "tee -q -o cells.json stat -json",
        "blackbox =A:whitebox",
        "write_json netlist.json",
        # A RAM starts at zero on the chip. Icarus is far quicker on single wires than on vectors.
        "setundef -zero -params",
        "splitnets",
        "opt_clean -purge",
        "write_verilog -noattr netlist.v",
        # Which wires were input ports. Marking them before synthesis would change its result.
        "design -reset",
        "read_verilog design.v",
        f"setattr -set {WAS_INPUT} 1 i:*",
        f"hierarchy -top {top}",
        "flatten",
        f"select -write inputs.txt a:{WAS_INPUT}",
    ]

    def build(folder: Path) -> None:
        (folder / "design.v").write_bytes(verilog)
        run_tool("Yosys failed", [yosys.path, "-p", "; ".join(script)], folder / "yosys.log")

    folder = cached("netlist", digest(verilog, script, yosys.version), build)
    return Netlist(top, part, folder, json.loads((folder / "cells.json").read_text())["design"]["num_cells_by_type"])
