"""Verilator's branch and toggle coverage of the emitted Verilog, under the cocotb bench, by block."""

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ropewalk.base.errors import HardwareError
from ropewalk.design.base import Design
from ropewalk.flow import emit
from ropewalk.regress.blocks import blocks_of_lines
from ropewalk.regress.scenarios import Scenario
from ropewalk.regress.subjects import subject

# Verilator files an `if` that has an `else if` under lines, not branches.
_ARMS = {"if": "then", "elsif": "then", "cond_then": "then", "else": "else", "cond_else": "else"}

Point = tuple[tuple[str, str], ...]


def measure(name: str, seed: int) -> dict[str, Any]:
    design, scenarios = subject(name, seed)
    return cover(design, [x for x in scenarios if not x.is_long])


def cover(design: Design, scenarios: Sequence[Scenario]) -> dict[str, Any]:
    """For each block: its `choices`, those of them `missed`, its `toggles` and how many were `toggled`.

    A choice is a `?:` or an `if`, and is missed unless all its arms were taken. Its line then shows which was not.
    """
    text = emit.verilog(design).decode()
    lines, blocks = text.splitlines(), blocks_of_lines(design, text)
    tallies: dict[str, Any] = defaultdict(lambda: {"choices": 0, "missed": [], "toggles": 0, "toggled": 0})
    untaken: dict[tuple[int, int, str], set[str]] = defaultdict(set)
    for point, hits in _counts(design, text.encode(), scenarios).items():
        keys = dict(point)
        number, arm = int(keys["l"]), _ARMS.get(keys["o"])
        if keys["t"] == "toggle":
            tallies[blocks[number]]["toggles"] += 1
            tallies[blocks[number]]["toggled"] += hits > 0
        elif arm:
            # Verilator puts an `else` one column after its `then`.
            column, module = int(keys["n"]) - 1 - (arm == "else"), re.split("/|__", keys["page"])[-1]
            untaken[number, column, module].update([] if hits else [arm])
    for (number, column, module), arms in sorted(untaken.items()):
        tally, line = tallies[blocks[number]], lines[number - 1]
        tally["choices"] += 1
        if arms:
            marked = f"{line[:column].lstrip()}<{' '.join(sorted(arms))}>{line[column:]}"
            tally["missed"].append(f"{number} in {module}: {marked}")
    return dict(tallies)


def _counts(design: Design, verilog: bytes, scenarios: Sequence[Scenario]) -> Counter[Point]:
    """Summed over the scenarios, and over the copies of a module."""
    counts = Counter[Point]()
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "coverage.dat")
        for scenario in scenarios:
            if complaint := scenario.complaint(design, verilog, coverage=data):
                raise HardwareError(f"{design.name} fails in {scenario.name}: {complaint}")
            for entry in data.read_text().splitlines()[1:]:
                _, described, hits = entry.split("'")
                fields = (field.partition("\2")[::2] for field in described.split("\1")[1:])
                counts[tuple(field for field in fields if field[0] != "h")] += int(hits)
            data.unlink()
    return counts
