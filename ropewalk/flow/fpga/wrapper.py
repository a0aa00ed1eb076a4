"""Prepares a synthesised netlist for nextpnr: three pins, and the design's own names on its nets and cells.

The wrapper is added after synthesis, so it can neither change the design's cells nor let any be optimised away.
"""

from dataclasses import dataclass
from itertools import count
from typing import Any

from ropewalk.flow.fpga.blocks import Bit, Module, block_of, cell_blocks, net_names, pins

# A cell is named NET$BLOCK$cNUMBER.
MARK = "$"
WRAPPER = "(wrapper)"


@dataclass(frozen=True)
class _Primitive:
    type: str
    inputs: tuple[str, ...]
    output: str
    parameters: dict[str, str]

    def cell(self, inputs: list[Bit], output: Bit) -> dict[str, Any]:
        wired = {pin: [bit] for pin, bit in zip((*self.inputs, self.output), (*inputs, output), strict=True)}
        directions = dict.fromkeys(self.inputs, "input") | {self.output: "output"}
        return {"type": self.type, "parameters": self.parameters, "connections": wired, "port_directions": directions}


_XOR_TABLE = "0110" * 4
_FLIP_FLOPS = {
    "ecp5": _Primitive("TRELLIS_FF", ("CLK", "DI"), "Q", {"CEMUX": "1 ", "GSR": "DISABLED"}),
    "ice40": _Primitive("SB_DFF", ("C", "D"), "Q", {}),
}
_XORS = {
    "ecp5": _Primitive("LUT4", ("A", "B"), "Z", {"INIT": _XOR_TABLE}),
    "ice40": _Primitive("SB_LUT4", ("I0", "I1"), "O", {"LUT_INIT": _XOR_TABLE}),
}


def wrapped(module: Module, family: str) -> Module:
    """A shift register drives every input, and every output is folded into a second one."""
    names, blocks = net_names(module), cell_blocks(module)
    fresh, cells = count(max(names) + 1), list(module["cells"].values())
    (clock,), serial_in = module["ports"]["clk"]["bits"], next(fresh)
    ports = [port for name, port in module["ports"].items() if name != "clk"]
    inputs, outputs = (
        [bit for x in ports if x["direction"] == way for bit in x["bits"]] for way in ("input", "output")
    )

    last: Bit = serial_in
    for bit in inputs:
        cells.append(_FLIP_FLOPS[family].cell([clock, last], bit))
        last = bit
    for bit in outputs:
        folded, stored = next(fresh), next(fresh)
        cells += [_XORS[family].cell([last, bit], folded), _FLIP_FLOPS[family].cell([clock, folded], stored)]
        last = stored

    labels = {bit: names.get(bit, WRAPPER) for bit in range(2, next(fresh))}
    outer = {"clk": ("input", clock), "serial_in": ("input", serial_in), "serial_out": ("output", last)}
    return {
        "attributes": {"top": "1"},
        "ports": {name: {"direction": way, "bits": [bit]} for name, (way, bit) in outer.items()},
        "cells": _named_cells(cells, labels, blocks),
        "netnames": {f"{label}{MARK}{bit}": {"bits": [bit]} for bit, label in labels.items()},
    }


def as_top(module: Module) -> Module:
    """For a netlist whose ports are the chip's pins. Constraints refer to its nets, so those keep their names."""
    return module | {"cells": _named_cells(list(module["cells"].values()), net_names(module), cell_blocks(module))}


def _named_cells(cells: list[dict[str, Any]], names: dict[int, str], blocks: list[str]) -> dict[str, Any]:
    # On iCE40, nextpnr names a LUT and its flip-flop together after the LUT, which so needs the register's name.
    registers = (cell["connections"] for cell in cells if cell["type"].startswith("SB_DFF"))
    stored_in = {x["D"][0]: names.get(x["Q"][0]) for x in registers}

    def cell_name(n: int, cell: dict[str, Any]) -> str:
        driven = pins(cell, "output")
        name = next(filter(None, [*map(stored_in.get, driven), *map(names.get, driven)]), "")
        block = WRAPPER if n >= len(blocks) or name == WRAPPER else block_of(name) if name else blocks[n]
        return MARK.join((name, block, f"c{n}"))

    return {cell_name(n, cell): cell for n, cell in enumerate(cells)}
