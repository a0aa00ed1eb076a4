"""The files that LiteX writes for a board: the SoC's Verilog, its memory map, and constraints and scripts."""

import logging
import re
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from ropewalk.base.cache import cached, digest
from ropewalk.base.errors import InputError, ToolError
from ropewalk.base.files import write_files
from ropewalk.design.base import Design
from ropewalk.design.memory import MemoryDesign
from ropewalk.flow.emit import describe, emit, verilog
from ropewalk.hardware import board as contract
from ropewalk.soc.boards import SIMULATED, Board

_log = logging.getLogger(__name__)

# The folder of the design's own files.
IP = "ip"
# The memory of each bank of the simulated DRAM, which starts with what the file of its name holds.
BANK = "dram_bank"
_PACKAGES = ("litex", "litedram", "liteeth", "litex-boards", "migen")
_INITIAL = re.compile(r'\$readmemh\("(\w+\.init)", (\w+)\);')


@dataclass(frozen=True)
class Project:
    board: Board
    design: MemoryDesign
    files: dict[str, bytes]

    @property
    def top(self) -> str:
        return top_name(self.design)

    @property
    def verilog(self) -> bytes:
        """The design and the SoC as one file."""
        return verilog(self.design, self.board.family) + self.files[f"{self.top}.v"]

    def write(self, folder: Path, more: dict[str, bytes]) -> None:
        emit(self.design, folder / IP, self.board.family)
        write_files({folder / name: content for name, content in (self.files | more).items()})


def on_axi(design: Design) -> MemoryDesign:
    if not isinstance(design, MemoryDesign):
        raise InputError(f"{design.name} has streams, and a SoC needs memory and registers; set interface: axi")
    return design


def top_name(design: Design) -> str:
    return "soc_top" if design.name == "soc" else "soc"


def make_project(board: Board, design: Design) -> Project:
    """It is kept in the cache, as LiteX is slow, and dates its files, so that no later step would know them again."""
    design = on_axi(design)
    try:
        versions = [version(name) for name in _PACKAGES]
    except PackageNotFoundError as error:
        raise ToolError(f"a SoC needs {error.name}; install the extra board, as with make .venv/.has-board") from None
    sources = [x.read_bytes() for x in (*sorted(Path(__file__).parent.glob("*.py")), Path(contract.__file__))]
    key = digest(board, describe(design), design.bus, versions, sources)
    folder = cached("soc", key, lambda folder: _generate(board, design, folder))
    return Project(board, design, {x.name: x.read_bytes() for x in sorted(folder.glob("*.*")) if x.stem[0] != "."})


def _generate(board: Board, design: MemoryDesign, folder: Path) -> None:
    from litex.soc.integration.export import get_csr_csv

    from ropewalk.soc.assembly import board_soc
    from ropewalk.soc.simulation import simulated_soc

    _log.info("putting %s in a SoC for %s", design.name, board.name)
    top = top_name(design)
    with _quiet(), chdir(folder):
        soc = simulated_soc(design, Path(IP)) if board is SIMULATED else board_soc(board, design, Path(IP))
        soc.finalize()
        if board is SIMULATED:
            soc.platform.get_verilog(soc, name=top, regular_comb=False).write(f"{top}.v")
        else:
            soc.platform.build(soc, build_dir=".", build_name=top, run=False, **board.build_options)
    (folder / "csr.csv").write_text(get_csr_csv(soc.csr_regions, soc.constants, soc.mem_regions))

    def inlined(found: re.Match[str]) -> str:
        words, memory = (folder / found[1]).read_text().split(), found[2]
        (folder / found[1]).unlink()
        if memory.startswith(BANK):
            return f'$readmemh("{memory}.hex", {memory});'
        return "\n\t".join(f"{memory}[{n}] = 'h{word};" for n, word in enumerate(words))

    (folder / f"{top}.v").write_text(_INITIAL.sub(inlined, (folder / f"{top}.v").read_text()))
    # The scripts must work wherever they are copied to.
    for script in (*folder.glob("*.ys"), *folder.glob("*.tcl")):
        script.write_text(script.read_text().replace(f"{folder.resolve()}/", ""))


@contextmanager
def _quiet() -> Iterator[None]:
    """LiteX sets up the root logger to print hundreds of lines, unless that has a handler."""
    logging.root.addHandler(placeholder := logging.NullHandler())
    try:
        yield
    finally:
        logging.root.removeHandler(placeholder)
