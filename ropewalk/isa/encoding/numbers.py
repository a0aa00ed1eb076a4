"""Immediates as text. The format records no sign or scale, so an integer is its field's bits."""

import math
import re
import struct

from ropewalk.base.errors import InputError

_IEEE = {16: "<e", 32: "<f", 64: "<d"}
DECIMAL = re.compile(r"[0-9]+(\.[0-9]+)?([eE]-?[0-9]+)?(?=\.|$)")


def natural(text: str) -> int | None:
    if re.fullmatch("0[xX][0-9a-fA-F]{1,64}", text):
        return int(text, 16)
    return int(text) if re.fullmatch("[0-9]{1,64}", text) else None


def read_integer(text: str, width: int, *, negative: bool = False) -> int:
    value = natural(text)
    if value is None:
        raise InputError(f"{text!r} is not an integer; write it in decimal or with 0x")
    if value > (1 << width - 1 if negative else (1 << width) - 1):
        raise InputError(f"{'-' * negative}{text} does not fit in {width} bits; the largest is {(1 << width) - 1:#x}")
    return (-value if negative else value) % (1 << width)


def read_float(text: str, width: int, *, negative: bool) -> int:
    """A decimal is rounded to the IEEE type of that width. Hex gives the bits themselves."""
    if text.lower().startswith("0x") and not negative:
        return read_integer(text, width)
    infinite = text.lower() == "inf"
    if width not in _IEEE or not (infinite or DECIMAL.fullmatch(text)):
        raise InputError(f"{'-' * negative + text!r} is not a {width}-bit float; give its bits with 0x")
    bits = _pack(-float(text) if negative else float(text), width)
    if bits is None or math.isinf(float(text)) != infinite:
        raise InputError(f"{text} is too large for a {width}-bit float; write inf or a smaller number")
    return bits


def spell_float(bits: int, width: int) -> str:
    """The shortest decimal that gives these bits back, or else hex."""
    if width in _IEEE:
        (value,) = struct.unpack(_IEEE[width], bits.to_bytes(width // 8, "little"))
        for digits in range(17):
            short = float(f"{value:.{digits}e}")
            if not math.isnan(short) and _pack(short, width) == bits:
                return decimal(short)
    return hex(bits)


def decimal(value: float) -> str:
    """With no `+`, which separates the parts of an address."""
    return repr(value).replace("+", "")


def _pack(value: float, width: int) -> int | None:
    try:
        return int.from_bytes(struct.pack(_IEEE[width], value), "little")
    except OverflowError:
        return None
