"""Cheap tasks for sweeps. Each leaves its traces in its worker's own folder."""

import subprocess
import tempfile
import time
from pathlib import Path

from ropewalk.base.errors import ToolError


def square(n, gate=None):
    """It waits for the file `gate` to exist."""
    with Path("started").open("a") as started:
        started.write(f"{n}\n")
    while gate and not Path(gate).exists():
        time.sleep(0.01)
    return {"square": n * n}


def fail(kind):
    if kind == "tool":
        raise ToolError("Yosys failed")
    return {"bug": lambda: 1 // 0, "json": set}[kind]()


def long_tool():
    tempfile.mkdtemp(prefix="ropewalk-")
    with subprocess.Popen(["sleep", "600"]):
        Path("tool").touch()
