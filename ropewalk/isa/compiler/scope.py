"""What the functions of one Python file share."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ropewalk.base import limits
from ropewalk.base.errors import InputError, LimitError
from ropewalk.isa.compiler.timed import Timed
from ropewalk.isa.machine import SequencerSpec
from ropewalk.isa.source import quoted

_WORK = 2 * limits.PROGRAM_WORDS


@dataclass(frozen=True)
class Function:
    node: ast.FunctionDef
    parameters: list[str]
    # Without its docstring.
    body: list[ast.stmt]
    # How many values it returns; None for one that is written in assembly.
    results: int | None
    # Worked out while compiling, to a timed block.
    timed: bool


@dataclass
class Module:
    spec: SequencerSpec
    functions: dict[str, Function] = field(default_factory=dict)
    constants: dict[str, int | str | Timed] = field(default_factory=dict)
    # Everything that the top level assigns.
    names: set[str] = field(default_factory=set)
    # The line being read, for operations and for refusals.
    line: int = 1
    work: int = 0

    def spend(self, work: int) -> None:
        """Keeps a short file from asking for a long compilation."""
        self.work += work
        if self.work > _WORK:
            raise LimitError(f"the program grows past the limit of {_WORK:,} operations; shorten it")


def assigned(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """A name for each assignment in `nodes`."""
    for node in nodes:
        yield from (each.id for each in ast.walk(node) if isinstance(each, ast.Name) and type(each.ctx) is ast.Store)


def unsupported(node: ast.stmt | ast.expr) -> InputError:
    text = ast.unparse(node).splitlines()[0]
    remedy = "use integers, assignments, if, for over range, while and functions"
    if isinstance(node, ast.Import | ast.ImportFrom):
        remedy = "drop it, as intrinsics need no import and other files are linked"
    return InputError(f"{quoted(text)} cannot run on the sequencer; {remedy}")
