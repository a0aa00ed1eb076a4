"""A design's size and speed on one part."""

import logging
from dataclasses import dataclass
from pathlib import Path

from ropewalk.base.errors import InputError
from ropewalk.design.base import Design
from ropewalk.flow.emit import verilog
from ropewalk.flow.fpga.netlist import Netlist, synthesize_verilog
from ropewalk.flow.fpga.parts import find_part
from ropewalk.flow.fpga.routing import NoRoomError, Pinout, Timing, find_nextpnr, place_and_route

_log = logging.getLogger(__name__)

DEFAULT_MHZ = 100.0
_MOST_MHZ = 2000
RESOURCE_NAMES = ("LUTs", "flip-flops", "DSPs", "block RAMs")


@dataclass(frozen=True)
class Synthesis:
    """`timing` is there if place and route was asked for and the design fits."""

    netlist: Netlist
    timing: Timing | None = None
    no_room: NoRoomError | None = None
    # A SoC has several.
    clocks: tuple[Timing, ...] = ()

    @property
    def misfit(self) -> str | None:
        """What the part has too little of."""
        part = self.netlist.part
        rows = list(zip(RESOURCE_NAMES, self.netlist.resources, part.capacity, strict=True))
        if self.no_room:
            rows += [(f"{kind} cells, once packed", used, most) for kind, used, most in self.no_room.short]
        short = [f"{used:,} {name}, and the part has {most:,}" for name, used, most in rows if used > most]
        return f"{self.netlist.top} does not fit {part.name}: it needs {'; '.join(short)}" if short else None

    @property
    def log(self) -> Path:
        routed = self.timing or self.no_room
        return routed.log if routed else self.netlist.folder / "yosys.log"


def synthesize(
    design: Design,
    target: str,
    *,
    part: str | None = None,
    pnr: bool = False,
    freq: float = DEFAULT_MHZ,
    seed: int = 1,
    portable: bool = False,
) -> Synthesis:
    """Synthesises a design with Yosys for the FPGA family `target`, and with `pnr` also places and routes it.

    `part` is a device of that family. `freq` is the clock rate in MHz that nextpnr aims for, and `seed` is its seed.
    With `portable`, the Verilog is the one that `emit` writes for no target.

    The result has the counts of cells in `netlist.resources`. Its `misfit` says what the part has too little of, or is
    None. If the design was routed, `timing.fmax_mhz` and `timing.critical_path` give its speed.
    """
    chosen = find_part(target, part)
    if not 1 <= freq <= _MOST_MHZ:
        raise InputError(f"--freq is {freq:g}; give the clock in MHz, from 1 to {_MOST_MHZ:,}")
    if pnr and not chosen.routing:
        raise InputError(f"--pnr: nextpnr does not route {chosen.family}; leave it out, or use ecp5 or ice40")
    if pnr:
        find_nextpnr(chosen.family)
    _log.info("synthesising %s for %s", design.name, chosen.name)
    netlist = synthesize_verilog(verilog(design, None if portable else chosen.family), design.name, chosen)
    return routed(netlist, freq=freq, seed=seed) if pnr else Synthesis(netlist)


def routed(netlist: Netlist, *, freq: float, seed: int, pinout: Pinout | None = None) -> Synthesis:
    if Synthesis(netlist).misfit:
        return Synthesis(netlist)
    try:
        clocks = place_and_route(netlist, freq=freq, seed=seed, pinout=pinout)
    except NoRoomError as error:
        return Synthesis(netlist, no_room=error)
    return Synthesis(netlist, clocks[0], clocks=tuple(clocks))
