"""Constants as operands of assembly lines."""

from ropewalk.isa.instruction import WORD_MASK, Field, Operand, fits, shifted_text, signed

_SHIFTED = {Operand(Field.SHIFTED, bits).constant: shifted_text(bits) for bits in reversed(range(256))}


def as_byte(value: int) -> str | None:
    return str(signed(value)) if fits(value, 8) else None


def as_mask(value: int) -> str | None:
    """As AMK's first operand, where it needs no register of its own."""
    return "$01" if signed(value) == -1 else _SHIFTED.get(value & WORD_MASK)


def as_source(value: int) -> str | None:
    """As AMK's second operand."""
    return as_byte(value) or as_mask(value)


def load(target: str, value: int) -> list[str]:
    names = ["GLO"] if fits(value, 20) else ["GLO", "GHI"]
    return [f"{name} - {target} {signed(value)}" for name in names]
