"""The command beat: a row of whole numbers, the first in the low bits."""

from collections.abc import Iterable

COMMAND_PORT = "s_axis_cmd"
FIELD_BITS = 32


def command_word(fields: Iterable[int]) -> int:
    return sum(int(value) << (FIELD_BITS * n) for n, value in enumerate(fields))
