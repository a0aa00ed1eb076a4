"""Verilog that a user has edited: what it may hold, and what its assertions say."""

import codecs
import re
from pathlib import Path

from ropewalk.base.errors import InputError
from ropewalk.design.base import Design
from ropewalk.flow import emit

# Comments and strings match first, so that a directive inside one does not count.
_INCLUDE = re.compile(rb'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"|(`include)\b', re.DOTALL)
# As Icarus and Verilator print it.
_ASSERTION = re.compile(
    r"^(?:ERROR|FATAL|\[\d+\] %Error|\[\d+\] %Fatal): .*?design\.v:(\d+): (?:Assertion failed in \S+ ?)?(.*)"
)


def verilog_to_run(design: Design, edited: bytes | None) -> bytes:
    if edited is None:
        return emit.verilog(design)
    # Builds are reused by their text, so a change in an included file would go unseen.
    if found := next((x for x in _INCLUDE.finditer(edited) if x[1]), None):
        line = edited.count(b"\n", 0, found.start()) + 1
        raise InputError(f"line {line} of the Verilog has an `include; join the files into one, as iverilog -E does")
    return edited.removeprefix(codecs.BOM_UTF8)


def failed_assertion(log: Path) -> str | None:
    """The first `assert`, `$error` or `$fatal` in a simulation's log. Icarus runs on after the first two."""
    with log.open(encoding="utf-8", errors="replace") as lines:
        found = next(filter(None, map(_ASSERTION.match, lines)), None)
    return found and f"the assertion on line {found[1]} of the Verilog failed: {found[2]}".rstrip(": ")
