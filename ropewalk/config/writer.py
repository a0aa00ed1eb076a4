"""Writes a config as YAML that people can read and `loader` reads back the same."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from ropewalk.config.schema import Config


def config_text(config: Config, comments: Iterable[str] = ()) -> str:
    """Only the keys that were set, under a comment line for each of `comments`."""
    # A line break or a control character would end the comment, or the file's being YAML.
    header = "".join(f"# {re.sub('[^ -~]', '?', comment)}\n" for comment in comments)
    return header + "".join(_lines(config.model_dump(exclude_unset=True, exclude_none=True), 1))


def _lines(document: dict[str, Any], depth: int) -> Iterator[str]:
    """A line for each key, down to `depth` levels below these."""
    for key, value in document.items():
        if depth and isinstance(value, dict) and value:
            yield _entry(key, 0).removesuffix(" 0") + "\n"
            yield from (f"  {line}" for line in _lines(value, 2 if key == "units" and depth == 1 else depth - 1))
        else:
            yield _entry(key, value) + "\n"


def _entry(key: str, value: Any) -> str:
    if isinstance(value, dict | list):
        return f"{key}: {yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=1 << 30).strip()}"
    return yaml.safe_dump({key: value}, width=1 << 30).strip()
