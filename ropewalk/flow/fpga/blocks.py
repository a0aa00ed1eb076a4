"""Finds the instance that each net and cell of a flattened netlist came from."""

from collections import defaultdict, deque
from typing import Any

# A module of Yosys's JSON, in which a bit is a net's number or a constant's text.
Module = dict[str, Any]
Bit = int | str
TOP = "(top)"
# Whether a wire was an input port before flattening.
WAS_INPUT = "was_input"


def block_of(name: str) -> str:
    return name.rpartition(".")[0] or TOP


def pins(cell: dict[str, Any], direction: str) -> list[int]:
    """The nets on a cell's inputs or outputs."""
    wanted = (bits for pin, bits in cell["connections"].items() if cell["port_directions"][pin] == direction)
    return [bit for bits in wanted for bit in bits if isinstance(bit, int)]


def net_names(module: Module) -> dict[int, str]:
    """For each net, its name in the instance that drives it; empty if synthesis made the net up."""
    aliases: dict[int, list[str]] = defaultdict(list)
    readers: dict[int, set[str]] = defaultdict(set)
    for name, wire in module["netnames"].items():
        # Only a wire of the source has an `hdlname` once flattened; a memory's parts get dotted names too.
        made_up = wire["hide_name"] or "$" in name or ("." in name and "hdlname" not in wire["attributes"])
        for n, bit in enumerate(wire["bits"]):
            if isinstance(bit, int):
                aliases[bit] += [] if made_up else [name + f"[{n}]" * (len(wire["bits"]) > 1)]
                if wire[WAS_INPUT]:
                    readers[bit].add(block_of(name))

    def driver_first(bit: int, name: str) -> tuple[bool, int, int, str]:
        # Besides its readers, a net is named in its driver and in the instances around that.
        return block_of(name) in readers[bit], -name.count("."), len(name), name

    return {bit: min(x, key=lambda name: driver_first(bit, name), default="") for bit, x in aliases.items()}


def cell_blocks(module: Module) -> list[str]:
    """For each cell in order, the instance that names its output, or else that of the nearest cell that it feeds."""
    names, cells = net_names(module), list(module["cells"].values())
    drivers = {bit: n for n, cell in enumerate(cells) for bit in pins(cell, "output")}
    blocks = {n: block_of(names[bit]) for bit, n in drivers.items() if names.get(bit)}
    reached = deque(blocks)
    while reached:
        reader = reached.popleft()
        for n in (drivers[bit] for bit in pins(cells[reader], "input") if bit in drivers):
            if n not in blocks:
                blocks[n] = blocks[reader]
                reached.append(n)
    return [blocks.get(n, TOP) for n in range(len(cells))]
