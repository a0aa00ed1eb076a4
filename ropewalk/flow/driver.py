"""An accelerator's C driver and the manual page of its registers."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from ropewalk.design.memory import MemoryDesign
from ropewalk.design.system import System
from ropewalk.dtypes.elements import BLOCK_TYPES
from ropewalk.hardware.registers import COUNTERS, DIAGNOSTIC_REGISTERS, Register
from ropewalk.hardware.status import DESCRIPTIONS, Status
from ropewalk.system.spec import unit_tokens


def c_header(design: MemoryDesign) -> str:
    return _render("driver.h.jinja", design)


def manual_page(design: MemoryDesign) -> str:
    return _render("registers.md.jinja", design)


def _render(template: str, design: MemoryDesign) -> str:
    facts: dict[str, Any] = {
        "name": design.name,
        "bus": design.bus,
        "registers": design.registers,
        "statuses": DESCRIPTIONS,
    }
    facts |= {"build": design.build, "diagnostics": DIAGNOSTIC_REGISTERS, "counters": COUNTERS}
    facts |= {"specification": design.specification(), "block_types": BLOCK_TYPES}
    if design.config.sequencer and isinstance(design, System):
        facts["units"] = {name: unit.registers for name, unit in design.units.items()}
        facts["tokens"] = unit_tokens(design.units)
    every = (x for own in (design.registers, *facts.get("units", {}).values()) for x in own.job)
    facts["chooses_types"] = any(x.choices and x.refusal is Status.BAD_TENSOR_DTYPE for x in every)
    return templates().get_template(template).render(facts)


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"comment": _comment, "cell": _cell, "allowed": _allowed, "field": _field}
    return environment


def _field(register: Register) -> str:
    """Of all that a user's name and one of our suffixes can spell, this alone is a macro in POSIX."""
    return f"{register.name}_" if register.name == "si_value" else register.name


def _comment(text: str) -> str:
    """One line that neither opens nor closes a comment, and holds no trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", " ".join(text.split()))


def _cell(text: str) -> str:
    """One cell of a Markdown table, in which only `code` is markup."""
    escaped = re.sub(r"(`[^`]*`)|([\\*_<\[&])", lambda found: found[1] or f"\\{found[2]}", " ".join(text.split()))
    return escaped.replace("|", "\\|")


def _allowed(register: Register) -> str:
    if register.choices:
        return " or ".join(map(str, register.choices))
    low, high = register.values[0], register.values[-1]
    if high >= 1 << 16 and high & (high + 1) == 0:
        return f"{low} to 2^{high.bit_length()} - 1"
    return f"{low} to {high}" if high > low else str(low)
