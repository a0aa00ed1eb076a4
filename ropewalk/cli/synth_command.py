"""`ropewalk synth`."""

import re
from collections import defaultdict
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

import ropewalk
from ropewalk.cli.options import AsJson, ConfigName, Overrides, finish

if TYPE_CHECKING:
    from ropewalk.flow.fpga.routing import Timing
    from ropewalk.flow.fpga.synthesis import Synthesis

# The text lists a block that has this share of any resource, and this many paths. The JSON has them all.
_SHARE_SHOWN = 0.03
_PATHS_SHOWN = 8


def synth(
    config: ConfigName,
    target: Annotated[str, typer.Option(metavar="FAMILY", help="ecp5, ice40, xc7, or xcup for Zynq UltraScale+.")],
    part: Annotated[str | None, typer.Option(help="Default: 85F-8, hx8k, a200t or zu7ev.")] = None,
    pnr: Annotated[bool, typer.Option("--pnr", help="Also place and route, for Fmax and the critical path.")] = False,
    freq: Annotated[float, typer.Option(metavar="MHZ", help="The clock that --pnr aims for.")] = 100,
    seed: Annotated[int, typer.Option(min=1, max=2**31 - 1, help="Seeds the placer.")] = 1,
    portable: Annotated[bool, typer.Option("--portable", help="Build the Verilog that names no cell.")] = False,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Count a design's cells with Yosys and, with --pnr, find its clock rate with nextpnr."""
    design = ropewalk.load_design(config, overrides or ())
    result = ropewalk.synthesize(design, target, part=part, pnr=pnr, freq=freq, seed=seed, portable=portable)
    netlist, timing = result.netlist, result.timing
    report: dict[str, Any] = {
        "top": design.name,
        "target": netlist.part.family,
        "part": netlist.part.name,
        **netlist.resources._asdict(),
        "cells": netlist.cells,
        "blocks": {block: used._asdict() for block, used in netlist.blocks.items()},
        "fits": result.misfit is None,
        "fmax_mhz": timing.fmax_mhz if timing else None,
        "meets_freq": timing.fmax_mhz >= freq if timing else None,
        "critical_path": [asdict(hop) for hop in timing.critical_path] if timing else None,
        "paths": [asdict(path) for path in timing.paths] if timing else None,
        "netlist": str(netlist.folder / "netlist.v"),
        "log": str(result.log),
    }
    lines = [*_usage(result), *_blocks(result), *(_speed(timing, freq) if timing else [])]
    if not result.misfit:
        finish(report, "\n".join([*lines, f"log: {result.log}"]), as_json=as_json)
        return
    error = f"{result.misfit}; make the design smaller, or choose another --part. The log is {result.log}"
    finish(report | {"error": error, "status": ropewalk.ToolError.status}, "\n".join(lines), as_json=as_json)
    typer.echo(error, err=True)
    raise typer.Exit(ropewalk.ToolError.status)


def _usage(result: "Synthesis") -> list[str]:
    from ropewalk.flow.fpga.synthesis import RESOURCE_NAMES

    netlist = result.netlist
    rows = zip(RESOURCE_NAMES, netlist.resources, netlist.part.capacity, strict=True)
    return [f"{netlist.top} on {netlist.part.name}", *(f"  {x:11}{used:8,} of {most:,}" for x, used, most in rows)]


def _blocks(result: "Synthesis") -> list[str]:
    """Numbered instances, such as PEs, share a row, and a small block counts in the one around it."""
    from ropewalk.flow.fpga.blocks import TOP, block_of
    from ropewalk.flow.fpga.synthesis import RESOURCE_NAMES

    netlist = result.netlist
    rows: dict[str, list[Any]] = defaultdict(list)
    for block, used in netlist.blocks.items():
        rows[_unnumbered(block)].append(used)
    lines = {}
    while rows:
        block = max(rows, key=lambda x: (x != TOP, x.count(".")))
        total = [sum(column) for column in zip(*rows.pop(block), strict=True)]
        if block == TOP or any(x > _SHARE_SHOWN * whole for x, whole in zip(total, netlist.resources, strict=True)):
            lines[block] = "".join(f"{x:12,}" for x in total) + f"  {block}"
        else:
            rows[block_of(block)].append(total)
    heading = "".join(f"{x:>12}" for x in RESOURCE_NAMES)
    return ["by block:", heading, *(lines[block] for block in sorted(lines))]


def _unnumbered(block: str) -> str:
    return re.sub(r"(?<=_)\d+(_\d+)*(?=\.|$)", "*", block)


def _speed(timing: "Timing", freq: float) -> list[str]:
    """Numbered instances share a row, or the copies of one PE would take them all."""
    rows: dict[str, str] = {}
    for x in timing.paths:
        block = _unnumbered(x.block)
        rows.setdefault(block, f"  {x.ns:6.2f} ns  {block}: {x.start} -> {x.end}")
    return [
        f"Fmax {timing.fmax_mhz:.1f} MHz, which {'meets' if timing.fmax_mhz >= freq else 'MISSES'} {freq:g} MHz",
        f"critical path, with {timing.routing_ns:.2f} ns in wires:",
        *(f"  {hop.ns:6.2f} ns  {hop.step:11} {hop.name}".rstrip() for hop in timing.critical_path),
        "the slowest path into each of the slowest blocks:",
        *list(rows.values())[:_PATHS_SHOWN],
    ]
