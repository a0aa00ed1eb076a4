"""From an Amaranth component to one self-contained Verilog file."""

import shutil
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ropewalk.base.cache import cached, digest
from ropewalk.base.processes import run_tool
from ropewalk.base.toolchain import find_tool
from ropewalk.flow.formatting import format_verilog

_HERE = Path(__file__).parent
# What shapes the Verilog. The decoder of commands is built from their table, as `isa/encoding` reads it.
SOURCES = (
    "base/limits.py",
    *(f"{package}/*.py" for package in ("dtypes", "nest", "hardware", "rope", "system")),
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
        (folder / "design.v").write_text(format_verilog((folder / "design.v").read_text(), name, master))

    return cached("verilog", digest(name, hardware, target, master, _generator(), yosys.version), build) / "design.v"


@cache
def _generator() -> str:
    sources = [path.read_bytes() for pattern in SOURCES for path in sorted(_HERE.parent.glob(pattern))]
    return digest(version("amaranth"), sources)
