"""From an Amaranth component to one self-contained Verilog file."""

import shutil
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ropewalk.flow.cache import cached, digest
from ropewalk.flow.polish import polish
from ropewalk.flow.toolchain import find_tool
from ropewalk.processes import run_tool

_HERE = Path(__file__).parent
# What shapes the Verilog. The decoder of commands is built from their table, as `isa/encoding` reads it.
SOURCES = (
    "*.py",
    "rtl/**/*.py",
    "spacetime/**/*.py",
    "flow/*.*",
    "isa/machine.py",
    "isa/commands/*.*",
    "isa/encoding/*.py",
)


def verilog_file(
    name: str,
    hardware: object,
    component: Callable[[], Any],
    target: str | None = None,
    master: Mapping[str, int] | None = None,
) -> Path:
    """The cached file for a top module. `hardware` must tell apart, by its repr, all that `component` builds."""
    yosys = find_tool("yosys")

    def build(folder: Path) -> None:
        from ropewalk.flow.rtlil import elaborate

        (folder / "design.il").write_text(elaborate(component(), name, target))
        shutil.copy(_HERE / "pad_operands.v", folder)
        run_tool("Yosys failed", [yosys.path, "-q", "-s", _HERE / "tidy.ys"], folder / "yosys.log")
        (folder / "design.il").unlink()
        (folder / "design.v").write_text(polish((folder / "design.v").read_text(), name, master))

    return cached("verilog", digest(name, hardware, target, master, _generator(), yosys.version), build) / "design.v"


@cache
def _generator() -> str:
    sources = [path.read_bytes() for pattern in SOURCES for path in sorted(_HERE.parent.glob(pattern))]
    return digest(version("amaranth"), sources)
