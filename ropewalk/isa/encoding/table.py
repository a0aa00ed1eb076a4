"""A table of entries, with its decoder and its encoder."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from ropewalk.base.errors import InputError, located
from ropewalk.isa.encoding.checks import check_document
from ropewalk.isa.encoding.controls import control_value
from ropewalk.isa.encoding.document import read_document
from ropewalk.isa.encoding.entry import CONTROL_TYPES, Bits, Entry
from ropewalk.isa.encoding.numbers import natural
from ropewalk.isa.encoding.operand_text import operand_value
from ropewalk.isa.encoding.text import assemble, bare, name_tokens, notable, operand_texts, spell, split_statement
from ropewalk.isa.encoding.words import WORD_BITS, word_to_hex

_SELECTOR = re.compile(r"&(entry|nth) ?= ?([^\s&;]+)")


@dataclass(frozen=True)
class Decoded:
    """Numbers are the fields' bits. A field that the entry lacks reads as its default: 7 is always, or no barrier."""

    key: str
    text: str
    operands: tuple[int | None, ...]
    modifiers: tuple[str, ...]
    flags: tuple[str, ...]
    operand_modifiers: tuple[tuple[str, ...], ...]
    predicate: int
    stall: int
    y: int
    r_bar: int
    w_bar: int
    b_mask: int
    reuse: int
    others: tuple[str, ...]


class Table:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = {entry.key: entry for entry in entries}

    def matches(self, word: int) -> list[Entry]:
        """Those with the most constant bits first, and otherwise in the table's order."""
        found = [entry for entry in self.entries.values() if word & entry.mask == entry.value]
        return sorted(found, key=lambda entry: -entry.mask.bit_count())

    def decode(self, word: int) -> Decoded:
        if not 0 <= word < 1 << WORD_BITS:
            raise InputError(f"{word:#x} is not a word of {WORD_BITS} bits")
        if not (found := self.matches(word)):
            raise InputError(f"no entry matches {word_to_hex(word)}; {self._nearest(word)}")
        entry, *others = found
        return Decoded(
            key=entry.key,
            text=self._text(entry, word),
            operands=tuple(operand_value(operand, word) for operand in entry.operands),
            modifiers=tuple(token for choice in entry.modifiers for token in choice.read(word)),
            flags=tuple(token for choice in entry.flags for token in choice.read(word)),
            operand_modifiers=tuple(tuple(t for c in x.choices for t in c.read(word)) for x in entry.operands),
            others=tuple(other.key for other in others),
            **{kind.replace("-", "_"): control_value(entry, kind, word) for kind in CONTROL_TYPES},
        )

    def encode(self, text: str) -> int:
        """The inverse of `decode(word).text`. An entry's own `disasm` gives its `inst`."""
        return self._encode(text)[1]

    def _encode(self, text: str) -> tuple[Entry, int]:
        if example := self._examples.get(bare(text)):
            return example, example.inst
        selector = _SELECTOR.search(text)
        chosen = self._selected(*selector.groups()) if selector else None
        statement = split_statement(_SELECTOR.sub("", text, count=1))
        failures = []
        for entry in [chosen] if chosen else self._named(statement.tokens[0]):
            try:
                with located(entry.key):
                    return entry, assemble(entry, statement)
            except InputError as error:
                named = set(name_tokens(entry)) <= set(statement.tokens)
                failures.append(((named, operand_texts(entry, statement) is not None), error))
        # The entry that came closest is the one that was meant.
        raise max(failures, key=lambda failure: failure[0])[1]

    def _text(self, entry: Entry, word: int) -> str:
        """Adds notes only as far as tokens and defaults would give another word."""
        stated: list[Bits] = []
        selector = ""
        while True:
            text = spell(entry, word, stated, selector)
            try:
                reached, result = self._encode(text)
            except InputError:
                reached, result = entry, ~word
            if result == word:
                return text
            wrong = [bits for bits in notable(entry) if bits not in stated and bits.read(result) != bits.read(word)]
            if reached is entry and wrong:
                stated += wrong
            elif not selector:
                selector = self._selector(entry)
            else:
                raise InputError(f"{entry.key}: `{text}` would read as another word; give its operands plainer names")

    def _selector(self, entry: Entry) -> str:
        if re.fullmatch(r"[\w.\[\]]+", entry.key):
            return f"&entry={entry.key}"
        return f"&nth={list(self.entries).index(entry.key)}"

    def _selected(self, by: str, text: str) -> Entry:
        if by == "entry" and text in self.entries:
            return self.entries[text]
        if by == "nth" and (position := natural(text)) is not None and position < len(self.entries):
            return list(self.entries.values())[position]
        raise InputError(f"&{by}={text}: the table has no such entry")

    def _named(self, name: str) -> list[Entry]:
        if name not in self._by_name:
            close = get_close_matches(name.upper(), self._by_name, n=5) or list(self._by_name)[:5]
            raise InputError(f"no instruction is named {name!r}; try {', '.join(close) or 'a table with entries'}")
        return self._by_name[name]

    def _nearest(self, word: int) -> str:
        if not self.entries:
            return "the table is empty"
        entry = min(self.entries.values(), key=lambda entry: (word & entry.mask ^ entry.value).bit_count())
        wrong = [str(n) for n in range(WORD_BITS) if (word & entry.mask ^ entry.value) >> n & 1]
        bits = f"bit{'s' * (len(wrong) > 1)} {', '.join(wrong[:8])}{', ...' * (len(wrong) > 8)}"
        return f"the nearest, {entry.key}, differs at {bits} (a word is written with its lowest byte first)"

    @cached_property
    def _by_name(self) -> dict[str, list[Entry]]:
        """The longest names first: they explain the most tokens."""
        found: dict[str, list[Entry]] = {}
        for entry in sorted(self.entries.values(), key=lambda entry: -len(name_tokens(entry))):
            found.setdefault(name_tokens(entry)[0], []).append(entry)
        return found

    @cached_property
    def _examples(self) -> dict[str, Entry]:
        """Of several entries with one `disasm`, the first."""
        return {bare(entry.disasm): entry for entry in reversed(self.entries.values())}


def load_table(path: str | Path) -> Table:
    """Reads an encoding table, and returns an object that can `encode` and `decode` its instructions.

    A faulty table raises an `InputError` that lists all its problems, one a line.
    """
    with located(path):
        document = read_document(path)
    if problems := list(check_document(document)):
        raise InputError("\n".join(f"{path}: {problem}" for problem in problems))
    return Table(Entry(key, source) for key, source in document.items())
