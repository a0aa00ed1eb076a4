"""The 128-bit commands that the sequencer issues to the units. `table.json` is their one definition."""

from functools import cache
from pathlib import Path

from ropewalk.isa.encoding import Table, load_table

TABLE_PATH = Path(__file__).with_name("table.json")


@cache
def command_table() -> Table:
    return load_table(TABLE_PATH)
