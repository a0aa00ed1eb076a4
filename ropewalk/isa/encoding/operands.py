"""The tree of `parsed.operands`, flattened into leaves and the punctuation between them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

REGISTER, INTEGER, FLOAT = LEAF_TYPES = ("RegOperand", "IntIMMOperand", "FloatIMMOperand")
ADDRESS, ATTRIBUTE, CONSTANT_MEMORY, DESCRIPTOR = BRANCH_TYPES = (
    "AddressOperand",
    "AttributeOperand",
    "ConstantMemOperand",
    "DescOperand",
)


def plain(name: str) -> str:
    """A table's name with `_` for each character that means something in an instruction's text."""
    return re.sub(r"[^\w?$]", "_", name)


def tokens_of(*texts: str) -> tuple[str, ...]:
    return tuple(plain(token) for text in texts for token in text.split(".") if token)


def dotted(tokens: Iterable[str]) -> str:
    return "".join(f".{token}" for token in tokens)


@dataclass(frozen=True)
class Leaf:
    """One operand as the example word has it. `example` is a register's name or an immediate's constant."""

    type: str
    reg_type: str
    example: str
    modifiers: tuple[str, ...]


def flatten(operands: Sequence[dict[str, Any]]) -> list[str | Leaf]:
    """`R0, [R1+0x20]` gives a leaf, `,`, `[`, a leaf, `+`, a leaf and `]`."""
    return list(_joined(operands, ","))


def _joined(operands: Sequence[dict[str, Any]], separator: str) -> Iterator[str | Leaf]:
    for n, operand in enumerate(operands):
        if n:
            yield separator
        yield from _pieces(operand)


def _pieces(operand: dict[str, Any]) -> Iterator[str | Leaf]:
    kind = operand["type"]
    if kind in LEAF_TYPES:
        yield _leaf(operand)
        return
    inner = operand["sub_operands"]
    if kind == ADDRESS:
        yield from _bracketed(inner)
        return
    if kind == ATTRIBUTE:
        yield "a"
    elif kind == CONSTANT_MEMORY:
        yield "cx" if operand.get("cx") else "c"
    else:
        yield "gdesc" if operand.get("g") else "desc"
    for part in inner:
        yield from _bracketed(part["sub_operands"] if part["type"] == ADDRESS else [part])


def _bracketed(operands: Sequence[dict[str, Any]]) -> Iterator[str | Leaf]:
    yield "["
    yield from _joined(operands, "+")
    yield "]"


def _leaf(operand: dict[str, Any]) -> Leaf:
    modifiers = tokens_of(*operand.get("modifiers") or ())
    if operand["type"] != REGISTER:
        constant = operand.get("constant")
        return Leaf(operand["type"], "", "0" if constant is None else str(constant), modifiers)
    reg_type, ident = plain(operand["reg_type"]), operand.get("ident")
    name = "0" if ident in (None, "") else plain(str(ident))
    return Leaf(REGISTER, reg_type, reg_type + name if name.isdigit() or name in ("Z", "T") else name, modifiers)
