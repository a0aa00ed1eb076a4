"""Tests of single JSON values, and how a problem's message shows values and bits."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeGuard

from ropewalk.base import limits
from ropewalk.isa.encoding.entry import span
from ropewalk.isa.encoding.words import WORD_BITS

TEXT = f"printable text of up to {limits.TABLE_TEXT:,} characters"


def is_text(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and len(value) <= limits.TABLE_TEXT and value.isprintable()


def is_natural(value: object) -> TypeGuard[int]:
    return type(value) is int and 0 <= value < 1 << WORD_BITS


def is_texts(value: object) -> bool:
    return isinstance(value, list) and len(value) <= limits.TABLE_TEXT and all(map(is_text, value))


def is_row(row: object) -> bool:
    return isinstance(row, list) and len(row) == 2 and is_natural(row[0]) and is_text(row[1])


def is_role(use: object) -> bool:
    return isinstance(use, list) and len(use) == 3 and use[1] in ("R", "W", "RW") and all(map(is_natural, use[::2]))


def field_value_test(key: str) -> tuple[Callable[[Any], bool], str]:
    """The test for a key that a field's type sets, and what it expects."""
    if key == "name":
        return is_text, TEXT
    return is_natural, "an integer from 0"


def shown(value: object) -> str:
    """The start of it as JSON. Pieces are made lazily, so its size and depth do not matter."""
    text = ""
    for piece in json.JSONEncoder().iterencode(value):
        if len(text := text + piece) > 40:
            return f"{text[:40]}..."
    return text


def at_bits(start: int, length: int) -> str:
    return f"bit{'s' * (length > 1)} {span(start, length)}"


def runs_of(mask: int) -> list[str]:
    return [at_bits(run.start(), len(run[0])) for run in re.finditer("1+", f"{mask:b}"[::-1])]
