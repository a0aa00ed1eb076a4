"""Reads a table's JSON, keeping what a plain reader would lose: the keys that an object repeats."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ropewalk.base import limits
from ropewalk.base.errors import InputError, LimitError
from ropewalk.base.files import read_file


class _Repeating(dict[str, Any]):
    repeated: list[str]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) == len(pairs):
        return merged
    marked = _Repeating(merged)
    marked.repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
    return marked


def read_document(path: str | Path) -> dict[str, Any]:
    try:
        data = read_file(Path(path), limits.TABLE_BYTES)
    except OSError as error:
        raise InputError(f"{error.strerror}; give a table's JSON file") from None
    try:
        document = json.loads(data, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: not JSON ({error.msg})") from None
    except UnicodeDecodeError as error:
        raise InputError(f"not text at byte {error.start}; save it as UTF-8") from None
    except RecursionError:
        raise InputError("nested too deeply to be a table") from None
    except ValueError:
        raise InputError("holds a number with thousands of digits; no field has more than 128 bits") from None
    if not isinstance(document, dict):
        raise InputError("expected a JSON object that maps each instruction's key to its entry")
    if len(document) > limits.TABLE_ENTRIES:
        raise LimitError(f"has {len(document):,} entries, past the limit of {limits.TABLE_ENTRIES:,}; split it")
    return document


def repeated_keys(value: object) -> list[str]:
    return value.repeated if isinstance(value, _Repeating) else []


def objects_in(value: object) -> Iterator[dict[str, Any]]:
    """At any depth, itself included."""
    stack = [value]
    while stack:
        value = stack.pop()
        if isinstance(value, dict):
            yield value
            stack += value.values()
        elif isinstance(value, list):
            stack += value
