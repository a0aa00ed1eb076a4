"""`ropewalk board`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import ropewalk
from ropewalk.base.errors import InputError
from ropewalk.cli.options import AsJson, ConfigName, Overrides, finish


def board(
    config: ConfigName,
    name: Annotated[str, typer.Option("--board", metavar="NAME", help="ecpix5, ulx3s, arty, or sim for Verilator.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")],
    serve: Annotated[
        int | None, typer.Option(metavar="PORT", min=0, max=65535, help="Run sim behind LiteX's server, until Ctrl-C.")
    ] = None,
    seed: Annotated[int, typer.Option(min=1, max=2**31 - 1, help="Seeds the placer.")] = 1,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Put a design in a SoC with DRAM and a link to a host, and build a board's bitstream."""
    from ropewalk.soc.boards import SIMULATED, find_board

    if find_board(name) is not SIMULATED and serve is not None:
        raise InputError("--serve is for --board sim; a real board needs litex_server, as its report says")
    design = ropewalk.load_design(config, overrides or ())
    built = ropewalk.build_board(design, name, output, seed=seed)
    result: dict[str, Any] = {
        "board": built.board.name,
        "bitstream": built.bitstream and str(built.bitstream),
        "clock_mhz": built.board.clock_mhz,
        "fmax_mhz": built.clocks[0].fmax_mhz if built.clocks else None,
        **{key: built.resources and getattr(built.resources, key) for key in ("luts", "ffs", "dsps", "brams")},
    }
    if serve is None:
        finish(result, f"{built.report}\nwrote {output}", as_json=as_json)
        return
    with ropewalk.serve_board(design, serve) as served:
        print(json.dumps(result | {"url": served.url}) if as_json else served.url, flush=True)
        served.wait()
