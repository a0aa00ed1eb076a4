"""Commands that need no data."""

import json
from pathlib import Path
from typing import Annotated

import typer

import ropewalk
from ropewalk.base.files import same_file, write_files
from ropewalk.cli.options import AsJson, Bandwidth, Bursts, ConfigName, Latency, Overrides, finish, memory_timing


def explain(
    config: ConfigName,
    overrides: Overrides = None,
    as_json: AsJson = False,
    svg: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw the design, as SVG.")] = None,
    memory_latency: Latency = None,
    memory_bandwidth: Bandwidth = None,
    memory_bursts: Bursts = None,
) -> None:
    """Show the legal arrays, the chosen one, each tensor's movement and the predicted cycles."""
    from ropewalk.design.memory import on_memory

    timing = memory_timing(memory_latency, memory_bandwidth, memory_bursts)
    design = ropewalk.load_design(config, overrides or ())
    report = on_memory(design).explain(timing) if timing else design.explain()
    text = design.summary(report)
    if svg:
        _spare(config, svg)
        write_files({svg: design.picture().encode()})
        report, text = report | {"files": [str(svg)]}, f"{text}\n\nwrote {svg}"
    finish(report, text, as_json=as_json)


def emit(
    config: ConfigName,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write to.")],
    target: Annotated[
        str | None,
        typer.Option(metavar="FAMILY", help="Let it use the cells of ecp5, ice40, xc7 or xcup. Default: portable."),
    ] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Write NAME.v with its data sheet, testbench, clock constraint and FuseSoC core; with axi, a C driver too."""
    design = ropewalk.load_design(config, overrides or ())
    _spare(config, output / f"{design.name}.json")
    files = [str(path) for path in ropewalk.emit(design, output, target)]
    finish({"top": design.name, "files": files}, "\n".join(f"wrote {file}" for file in files), as_json=as_json)


def _spare(config: str, destination: Path) -> None:
    if same_file(destination, Path(config)):
        raise ropewalk.InputError(f"{destination}: is the config itself; write to another place")


def schema(
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the manual's reference instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the JSON Schema of a config, for an editor."""
    from ropewalk.config.reference import reference_page
    from ropewalk.design import kinds

    if markdown:
        page = reference_page(kinds.Config)
        finish({"markdown": page}, page.rstrip(), as_json=as_json)
    else:
        print(json.dumps(kinds.json_schema(), indent=None if as_json else 1))


def doctor(as_json: AsJson = False) -> None:
    """Find the outside tools, and install those that are missing or too old."""
    tools = ropewalk.doctor()
    result = {
        "tools": {name: str(tool.path) for name, tool in tools.items()},
        "versions": {name: tool.version for name, tool in tools.items()},
    }
    finish(result, "\n".join(f"{name:10} {t.version:6} {t.path}" for name, t in tools.items()), as_json=as_json)
