"""From an Amaranth component to one Verilog-2005 file that keeps its modules, names and expressions.

elaboration -> hierarchy (of `expressions`, by `lowering`) -> printer
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ropewalk.base.cache import cached, digest

# What shapes the Verilog. The decoder of commands is built from their table, as `isa/encoding` reads it.
SOURCES = (
    "base/__init__.py",
    "base/limits.py",
    *(
        f"{package}/**/*.py"
        for package in ("dtypes", "nest", "hardware", "rope", "vector", "system", "spacetime", "rtl")
    ),
    "flow/verilog/*.py",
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
    header: Sequence[str] = (),
) -> Path:
    """The cached file for a top module. `hardware` must tell apart, by its repr, all that `component` builds.

    `master` holds the limits of `m_axi`, as the design's description gives them.
    """

    def build(folder: Path) -> None:
        from ropewalk.flow.verilog.elaboration import elaborate
        from ropewalk.flow.verilog.printer import Printer

        (folder / "design.v").write_text(Printer(name, elaborate(component(), name, target), master).text(header))

    return cached("verilog", digest(name, hardware, target, master, header, _generator()), build) / "design.v"


@cache
def _generator() -> str:
    root = Path(__file__).parents[2]
    return digest(
        version("amaranth"), [path.read_bytes() for pattern in SOURCES for path in sorted(root.glob(pattern))]
    )
