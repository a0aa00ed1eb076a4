"""What the commands have in common."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ropewalk.base.errors import InputError
from ropewalk.hardware.bus import MemoryTiming

ConfigName = Annotated[str, typer.Argument(metavar="CONFIG", help="A YAML file, or the name of a shipped config.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Replace a key's value, written as YAML."),
]
AsJson = Annotated[bool, typer.Option("--json", help="One JSON object on stdout; all else on stderr.")]
InputFile = Annotated[Path | None, typer.Option("--input", help=".npz or .safetensors. Default: seeded data.")]
Shapes = Annotated[
    list[str] | None, typer.Option("--shape", metavar="NAME=1x16", help="Fix the sizes of an ONNX input.")
]
Clock = Annotated[float, typer.Option(min=0.001, max=1e6, help="The clock rate, by which cycles become time.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the data and the stalls.")]
Latency = Annotated[
    int | None, typer.Option(help=f"Cycles from an address to its data. Default: {MemoryTiming.latency}.")
]
Bandwidth = Annotated[
    float | None, typer.Option(help="The share of cycles on which memory moves a beat each way. Default: 1.")
]
Bursts = Annotated[int | None, typer.Option(help="The most bursts in flight each way. Default: any number.")]


def memory_timing(latency: int | None, bandwidth: float | None, bursts: int | None) -> MemoryTiming | None:
    """None unless one is given, as a design on streams has no memory."""
    options: dict[str, Any] = {"latency": latency, "bandwidth": bandwidth, "bursts": bursts}
    given = {key: value for key, value in options.items() if value is not None}
    return MemoryTiming(**given) if given else None


def finish(result: dict[str, Any], text: str, *, as_json: bool) -> None:
    print(text, file=sys.stderr if as_json else sys.stdout)
    if as_json:
        print(json.dumps(result))


def input_shapes(given: list[str] | None) -> dict[str, tuple[int, ...]]:
    """From `--shape`."""
    shapes = {}
    for text in given or ():
        name, _, sizes = text.rpartition("=")
        if not name or not re.fullmatch(r"[0-9]{1,9}([xX, ]+[0-9]{1,9})*", sizes := sizes.strip("[]() ")):
            raise InputError(f'--shape is "{text}"; give a name and its sizes, as in input_ids=1x16')
        shapes[name.strip()] = tuple(map(int, re.findall("[0-9]+", sizes)))
    return shapes
