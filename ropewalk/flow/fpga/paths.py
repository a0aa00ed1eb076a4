"""The slowest path into each block, from the delays that nextpnr writes as SDF. Its own report has only one path."""

import re
from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter

from ropewalk.flow.fpga.wrapper import MARK

Pin = tuple[str, str]
# The last of min:typical:max, in picoseconds.
_DELAY = r"\([-\d.]+:[-\d.]+:([-\d.]+)\)"
_CELL = re.compile(rf"([^{MARK}]*)\{MARK}([^{MARK}]+)\{MARK}c\d")
_WIRE = re.compile(rf"\(INTERCONNECT (\S+)/(\S+) (\S+)/(\S+) {_DELAY}")
_ARC = re.compile(rf"\(IOPATH (\S+) (\S+) {_DELAY}")
_SETUP = re.compile(rf"\(SETUPHOLD \(\w+ (\S+)\) \(\w+ (\S+)\) {_DELAY}")


@dataclass(frozen=True)
class BlockPath:
    """From the register `start` to the register `end`, which is in `block`."""

    block: str
    ns: float
    start: str
    end: str


def worst_paths(sdf: str) -> tuple[BlockPath, ...]:
    """One for each block, the slowest first. The clock is taken to reach every register at once."""
    sdf = sdf.replace("\\", "")
    sources: dict[Pin, dict[Pin, float]] = defaultdict(dict)
    setups: dict[Pin, float] = {}
    clocks: set[Pin] = set()
    for driver, output, reader, pin, delay in _WIRE.findall(sdf):
        sources[reader, pin][driver, output] = float(delay)
    for text in sdf.split("(INSTANCE ")[1:]:
        cell = text.partition("\n")[0].removesuffix(")")
        for pin, output, delay in _ARC.findall(text):
            sources[cell, output][cell, pin] = float(delay)
        for pin, clock, delay in _SETUP.findall(text):
            setups[cell, pin] = float(delay)
            clocks.add((cell, clock))

    # When each pin settles, and the cell that launched that path.
    arrivals: dict[Pin, tuple[float, str]] = {}
    for at in TopologicalSorter(sources).static_order():
        if at in clocks:
            arrivals[at] = 0, at[0]
        elif timed := [(arrivals[x][0] + delay, arrivals[x][1]) for x, delay in sources[at].items() if x in arrivals]:
            arrivals[at] = max(timed)

    ends = [(arrivals[x][0] + setup, arrivals[x][1], x[0]) for x, setup in setups.items() if x in arrivals]
    worst: dict[str, BlockPath] = {}
    for picoseconds, start, end in sorted(ends, reverse=True):
        block = named(end)[1]
        worst.setdefault(block, BlockPath(block, round(picoseconds / 1000, 2), named(start)[0], named(end)[0]))
    return tuple(worst.values())


def named(cell: str) -> tuple[str, str]:
    """A cell's net and block, as the wrapper spells them. The block stands in for a name that was made up.

    nextpnr adds a few cells of its own.
    """
    found = _CELL.match(cell)
    return (found[1] or found[2], found[2]) if found else ("", "(packing)")
