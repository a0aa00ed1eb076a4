"""The predicate and the scheduling fields as text: `@!P1`, `&wait=0,2 &read=1 &write=3 &stall=4`."""

import re

from ropewalk.base.errors import InputError
from ropewalk.isa.encoding.entry import Bits, Entry
from ropewalk.isa.encoding.numbers import natural

# In the order in which they are written.
NAMES = {"b-mask": "wait", "r-bar": "read", "w-bar": "write", "stall": "stall", "y": "y", "reuse": "reuse"}
_BARRIERS = ("r-bar", "w-bar")
# Always, or no barrier.
_NONE = 7


def default(kind: str, bits: Bits) -> int:
    if kind == "predicate":
        return bits.ones >> 1
    return bits.ones if kind in _BARRIERS else 0


def control_value(entry: Entry, kind: str, word: int) -> int:
    if kind in entry.controls:
        return entry.controls[kind].read(word)
    return _NONE if kind in ("predicate", *_BARRIERS) else 0


def spell_predicate(entry: Entry, word: int) -> str:
    bits = entry.controls.get("predicate")
    if not bits or bits.read(word) == (always := default("predicate", bits)):
        return ""
    negated, register = divmod(bits.read(word), always + 1)
    return f"@{'!' * negated}{entry.predicate_file}{'T' if register == always else register}"


def read_predicate(entry: Entry, text: str) -> int:
    bits = entry.controls.get("predicate")
    if not bits:
        if text:
            raise InputError(f"takes no predicate; remove {text}")
        return 0
    always, file = default("predicate", bits), entry.predicate_file
    match = re.fullmatch(f"@(!?){file}(T|[0-9]{{1,39}})", text or f"@{file}T")
    if not match or (register := always if match[2] == "T" else int(match[2])) > always:
        raise InputError(f"{text} is no predicate; write @{file}0 to @{file}{always - 1} or @{file}T, or @! to negate")
    return bits.place(register + (always + 1) * len(match[1]))


def spell_control(kind: str, bits: Bits, value: int) -> str | None:
    """None for the number between the last barrier and "no barrier", which has no name."""
    if kind == "b-mask":
        return ",".join(str(n) for n in range(bits.width) if value >> n & 1) or "none"
    if kind in _BARRIERS and value >= bits.ones - 1:
        return "none" if value == bits.ones else None
    return str(value)


def read_control(kind: str, bits: Bits, text: str) -> int:
    if text == "none":
        return default(kind, bits)
    if kind == "b-mask":
        return sum({1 << _up_to(bits.width - 1, part.strip()) for part in text.split(",")})
    return _up_to(bits.ones - 2 if kind in _BARRIERS else bits.ones, text)


def _up_to(largest: int, text: str) -> int:
    value = natural(text)
    if value is None or value > largest:
        raise InputError(f"{text!r} is not a number from 0 to {largest}")
    return value
