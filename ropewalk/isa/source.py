"""A program's text, and the places in it that messages name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ropewalk.base import limits
from ropewalk.base.errors import InputError, LimitError, located
from ropewalk.base.files import read_file

_QUOTED_LENGTH = 40


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    # Of compiled code: the line of the user's file behind each line of `text`. Such code is always padded.
    origins: tuple[int, ...] | None = None

    def lines(self) -> Iterator[tuple[Place, str]]:
        for index, line in enumerate(re.split(r"\r\n|\r|\n", self.text.removeprefix("\ufeff"))):
            yield Place(self.name, self.origins[index] if self.origins else index + 1), line


def read_source(path: Path) -> Source:
    try:
        with located(path):
            content = read_file(path, limits.PROGRAM_BYTES)
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}); check the name") from None
    if b"\0" in content:
        raise InputError(f"{path}: is binary or UTF-16; save it as UTF-8 text")
    # Only comments may hold more than ASCII, so their code page does not matter.
    return Source(str(path), content.decode("utf-8-sig", errors="replace"))


def quoted(token: str) -> str:
    """A user's token, short and printable enough for a message."""
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in token[:_QUOTED_LENGTH])
    return f'"{shown}{"..." if len(token) > _QUOTED_LENGTH else ""}"'


def check_length(words: int, place: Place) -> None:
    if words > limits.PROGRAM_WORDS:
        raise LimitError(f"{place}: the program is past the limit of {limits.PROGRAM_WORDS:,} words; use a loop")
