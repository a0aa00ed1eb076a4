"""The 128-bit commands that the sequencer issues to the units. `table.json` is their one definition."""

from collections.abc import Container
from functools import cache
from pathlib import Path

from ropewalk.base.errors import InputError
from ropewalk.isa.encoding import Table, load_table

TABLE_PATH = Path(__file__).with_name("table.json")


@cache
def command_table() -> Table:
    return load_table(TABLE_PATH)


def require_unit(unit: str, units: Container[str]) -> None:
    if unit not in units:
        raise InputError(f"this design has no {unit} unit; add its section to the config")
