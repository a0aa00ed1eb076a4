"""One operand as text, both ways: `-|R3|.H1`, `0x20`, `1.5`."""

from collections.abc import Mapping

from ropewalk.base.errors import InputError
from ropewalk.isa.encoding.choosing import Tokens, choose
from ropewalk.isa.encoding.entry import Bits, Operand
from ropewalk.isa.encoding.numbers import DECIMAL, decimal, natural, read_float, read_integer, spell_float
from ropewalk.isa.encoding.operands import FLOAT, INTEGER, REGISTER, Leaf, dotted, plain

_SIGNS = {"cNOT": "!", "cINV": "~", "cNEG": "-", "cABS": "|"}
_TOKENS = {sign: token for token, sign in _SIGNS.items()}


def operand_value(operand: Operand, word: int) -> int | None:
    """Its bits. With none: the example's register number or integer, if it is one."""
    if operand.bits:
        return operand.bits.read(word)
    leaf = operand.leaf
    value = None if leaf.type == FLOAT else natural(leaf.example.removeprefix(leaf.reg_type).removeprefix("-"))
    return -value if value and leaf.example.startswith("-") else value


def spell_operand(operand: Operand, word: int) -> str:
    tokens = [*_fixed(operand), *(token for choice in operand.choices for token in choice.read(word))]
    signs = "".join(sign * tokens.count(token) for token, sign in _SIGNS.items())
    suffixes = dotted(token for token in tokens if token not in _SIGNS)
    return f"{signs}{_spell_value(operand, word)}{'|' * signs.count('|')}{suffixes}"


def read_operand(operand: Operand, text: str, pins: Mapping[int, int], example: int) -> int:
    """The operand's part of the word."""
    rest = text.lstrip("".join(_TOKENS))
    tokens = [_TOKENS[sign] for sign in text[: len(text) - len(rest)]]
    if rest.count("|") != tokens.count("cABS"):
        raise InputError(f"the bars in {text!r} do not pair up")
    rest = rest.replace("|", "")
    number = DECIMAL.match(rest) if operand.leaf.type == FLOAT else None
    value = number[0] if number else rest.partition(".")[0]
    tokens += rest[len(value) :].split(".")[1:]
    negative = "cNEG" in tokens and _minus_is_a_sign(operand)
    if negative:
        tokens.remove("cNEG")
    if operand.bits:
        word = operand.bits.place(_read_value(operand.leaf, operand.bits, value, negative=negative))
    elif _constant(operand.leaf, value) == _spell_value(operand, example):
        word = 0
    else:
        raise InputError(f"has no bits, and can only be {spell_operand(operand, example)}")
    return word | choose(tuple(tokens), _fixed(operand), operand.choices, pins, example)


def _optional(operand: Operand) -> set[str]:
    return {token for choice in operand.choices for row in choice.tokens.values() for token in row}


def _fixed(operand: Operand) -> Tokens:
    """The example's tokens that no field can change."""
    optional = _optional(operand)
    minus = ("cNEG",) if not operand.bits and operand.leaf.example.startswith("-") else ()
    return minus + tuple(token for token in operand.leaf.modifiers if token not in optional)


def _minus_is_a_sign(operand: Operand) -> bool:
    immediate = operand.bits is not None and operand.leaf.type != REGISTER
    return immediate and "cNEG" not in _optional(operand) and "cNEG" not in operand.leaf.modifiers


def _spell_value(operand: Operand, word: int) -> str:
    leaf = operand.leaf
    if not operand.bits:
        return _constant(leaf, leaf.example.lstrip("+-"))
    value = operand.bits.read(word)
    if leaf.type == REGISTER:
        return f"{leaf.reg_type}{value}"
    text = spell_float(value, operand.bits.width) if leaf.type == FLOAT else hex(value)
    return hex(value) if text.startswith("-") and not _minus_is_a_sign(operand) else text


def _constant(leaf: Leaf, text: str) -> str:
    """One spelling for each value of an operand that has no bits."""
    if leaf.type == INTEGER and (value := natural(text)) is not None:
        return hex(value)
    if leaf.type == FLOAT and DECIMAL.fullmatch(text.replace("+", "")) and "+" not in text.lower().replace("e+", ""):
        return decimal(float(text))
    return plain(text) or "_"


def _read_value(leaf: Leaf, bits: Bits, text: str, *, negative: bool) -> int:
    if leaf.type == FLOAT:
        return read_float(text, bits.width, negative=negative)
    if leaf.type == INTEGER:
        return read_integer(text, bits.width, negative=negative)
    name = text.removeprefix(leaf.reg_type)
    number = bits.ones if name == ("T" if leaf.reg_type.endswith("P") else "Z") else natural(name)
    if not text.startswith(leaf.reg_type) or number is None or number > bits.ones:
        raise InputError(f"{text!r} is not one of {leaf.reg_type}0 to {leaf.reg_type}{bits.ones}")
    return number
