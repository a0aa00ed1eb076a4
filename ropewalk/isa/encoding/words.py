"""A word as a table's `inst` spells it: 32 hex digits, the lowest byte first."""

import re

from ropewalk.base.errors import InputError

WORD_BITS = 128
WORD_BYTES = WORD_BITS // 8


def word_to_hex(word: int) -> str:
    return word.to_bytes(WORD_BYTES, "little").hex()


def hex_to_word(text: str) -> int:
    """Takes either case, spaces, commas, underscores and `0x`. None of them changes the order of the bytes."""
    digits = "".join(part.removeprefix("0x") for part in re.split(r"[\s,_]+", text.lower()))
    if stray := re.search("[^0-9a-f]", digits):
        raise InputError(f"{stray[0]!r} is not a hex digit; write a word as 32 of them, the lowest byte first")
    if len(digits) != 2 * WORD_BYTES:
        raise InputError(f"the word has {len(digits)} hex digits; write all 32, the lowest byte first")
    return int.from_bytes(bytes.fromhex(digits), "little")
