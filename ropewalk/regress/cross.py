"""Seeded cases. Each is run as a `ropewalk sim` command, so that its replay is the very thing that failed."""

import json
import logging
import random
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import mock

from ropewalk.base.processes import capture
from ropewalk.base.toolchain import find_tool
from ropewalk.design import load_design
from ropewalk.design.base import Design
from ropewalk.flow import emit
from ropewalk.regress.bodies import random_vector
from ropewalk.regress.draws import Keys, random_array, random_recurrence, random_rope, random_system
from ropewalk.regress.filters import random_once
from ropewalk.regress.scenarios import mistimed

_KINDS: dict[str, Callable[[int], Keys]] = {
    "array": random_array,
    "once": random_once,
    "rope": random_rope,
    "recurrence": random_recurrence,
    "array_axi": partial(random_array, axi=True),
    "rope_axi": partial(random_rope, axi=True),
    "vector": random_vector,
    "system": random_system,
}
# The three lengths share no factor, so every 195 cases hold each combination. Sums of products vary the most, and
# Verilator's builds take the longest.
_TURNS = (
    "array",
    "rope",
    "array",
    "recurrence",
    "array_axi",
    "array",
    "rope_axi",
    "system",
    "vector",
    "array_axi",
    "vector",
    "once",
    "once",
)
_STALLS = (0, 0.3, 0, 0.1, 0.7)
_SIMULATORS = ("icarus", "icarus", "verilator")
_JOBS = 3


@dataclass(frozen=True)
class Case:
    """`config` is a shipped one, of which `overrides` replace every section."""

    name: str
    config: str
    overrides: list[str]
    options: list[str]

    @property
    def command(self) -> list[str]:
        return ["ropewalk", "sim", self.config, *self.options, *(x for key in self.overrides for x in ("--set", key))]


def case(seed: int, number: int) -> Case:
    rng = random.Random(f"{seed} {number}")
    kind, stall = _TURNS[number % len(_TURNS)], _STALLS[number % len(_STALLS)]
    simulator = _SIMULATORS[number % len(_SIMULATORS)]
    keys = _KINDS[kind](rng.getrandbits(32))
    options = ["--sim", simulator, "--seed", str(rng.getrandbits(16)), "--jobs", str(_JOBS)]
    if stall:
        options += ["--stall", str(stall), "--reset-at", str(rng.randint(5, 300 if "bus" in keys else 45))]
    config = "gemm" if "kernel" in keys else "softmax" if "vector" in keys else "rope"
    keys = {"rope": None} | keys if config == "rope" else keys
    overrides = [f"{key}={json.dumps(value)}" for key, value in keys.items()]
    return Case(f"{number}-{kind}-{simulator}-stall{stall}", config, overrides, options)


def complaint(name: str, config: str, overrides: list[str], options: list[str]) -> str | None:
    """What is wrong with a case's values, cycles or lint."""
    command = [sys.executable, "-m", *Case(name, config, overrides, options).command, "--json"]
    ran = capture(command)
    report = json.loads(ran.stdout or "{}")
    if "passed" not in report:
        return f"exit status {ran.returncode}: {ran.stderr.strip()}"
    if not report["passed"]:
        return report["fault"] or f"{report['mismatches']} values differ from the golden model"
    late = mistimed(report["cycles"], report["predicted_cycles"], on_memory="bytes_read" in report)
    # The cycle model leaves out that units wait for each other on the bus.
    if late and "--stall" not in options and not any(x.startswith("units=") for x in overrides):
        return late
    # A drawn body may leave a loop out on purpose, so the warning of that is noise here.
    quiet = mock.patch.object(logging.getLogger("ropewalk.design.array.stream"), "disabled", True)
    with tempfile.TemporaryDirectory() as folder, quiet:
        return lint(load_design(config, overrides), Path(folder)) or None


def lint(design: Design, folder: Path) -> str:
    """What Verilator's default lint says."""
    source = folder / f"{design.name}.v"
    source.write_bytes(emit.verilog(design))
    linter = find_tool("verilator").path.with_name("verilator_bin")
    return capture([linter, "--lint-only", source]).stderr
