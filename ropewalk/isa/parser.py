"""One file of assembly as words, labels and declared durations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ropewalk.base.errors import InputError, located
from ropewalk.isa.instruction import CSR_AT, FLAGS, FORMS, PTR, WORD_MASK, Field, Form, Operand, fits
from ropewalk.isa.machine import CSRS, Kind
from ropewalk.isa.source import Place, Source, check_length, quoted

_NAME = r"[\w.]+"
_LABEL = re.compile(rf"\s*#({_NAME}):")
_REFERENCE = re.compile(rf"#({_NAME})(?:-#({_NAME}))?")
_RAW_WORD = re.compile(r"0X[0-9A-F]{1,8}|[0-9A-F]{8}")
_ADDRESS = re.compile(r"[$&][0-9A-F]{1,2}")
_SHIFTED = re.compile(r"[0-9A-F]\.[0-9A-F]")
_NUMBERS = (Field.BYTE, Field.LOW, Field.HIGH)


class Extension(Protocol):
    def expand(self, mnemonic: str, rest_of_line: str) -> Sequence[str] | None:
        """Ordinary lines for a line with an unknown mnemonic (in capitals; the comment is gone), or None."""


class Reference(NamedTuple):
    """A word's last operand: the address of `label`, less that of `origin` or, if `relative`, of the word itself."""

    field: Field
    label: str
    origin: str | None
    relative: bool


class Statement(NamedTuple):
    place: Place
    word: int
    reference: Reference | None


class Span(NamedTuple):
    """The words from `start` up to `stop` are declared to take `cycles`."""

    place: Place
    cycles: int
    start: int
    stop: int


@dataclass
class Unit:
    source: Source
    statements: list[Statement] = field(default_factory=list)
    labels: dict[str, tuple[int, Place]] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)
    open_spans: list[Span] = field(default_factory=list)


def parse(source: Source, extension: Extension | None = None) -> Unit:
    unit = Unit(source)
    for place, line in source.lines():
        if code := line.partition("%")[0].strip():
            with located(place):
                _parse_line(unit, place, code, extension)
            check_length(max(len(unit.statements), len(unit.labels), len(unit.spans) + len(unit.open_spans)), place)
    while unit.open_spans:
        _close_span(unit)
    return unit


def _parse_line(unit: Unit, place: Place, code: str, extension: Extension | None) -> None:
    if label := _LABEL.match(code):
        name = label[1].lower()
        if name in unit.labels:
            raise InputError(f"the label #{name} is already on line {unit.labels[name][1].line}; rename one")
        unit.labels[name] = (len(unit.statements), place)
        code = code[label.end() :]
    if not code.strip():
        return
    mnemonic, *tokens = code.upper().split()
    if mnemonic in FORMS:
        unit.statements.append(Statement(place, *_encode(mnemonic, tokens)))
    elif mnemonic == "MOV":
        unit.statements += [Statement(place, *_encode(name, rest)) for name, *rest in _move(tokens)]
    elif mnemonic == ".DURATION" and len(tokens) == 1:
        if not 0 <= (cycles := _integer(tokens[0])) < 1 << 64:
            raise InputError(f"{quoted(tokens[0])} is no duration; give 0 or more cycles, below 2^64")
        unit.open_spans.append(Span(place, cycles, len(unit.statements), 0))
    elif mnemonic == ".END" and not tokens and unit.open_spans:
        _close_span(unit)
    elif mnemonic.startswith("."):
        raise InputError(f"{quoted(code)} cannot stand here; write `.duration CYCLES`, and `.end` after its code")
    elif mnemonic.startswith("#"):
        raise InputError(f"{quoted(code)} is no label; write #name: for a label, and % before a comment")
    elif not tokens and _RAW_WORD.fullmatch(mnemonic):
        unit.statements.append(Statement(place, int(mnemonic, 16), None))
    else:
        first, *rest = code.split(maxsplit=1)
        lines = extension.expand(mnemonic, "".join(rest)) if extension else None
        if lines is None:
            raise InputError(f"no instruction is named {quoted(first)}; check its spelling, or put % before a comment")
        for line in lines:
            _parse_line(unit, place, line.partition("%")[0], None)


def _close_span(unit: Unit) -> None:
    unit.spans.append(unit.open_spans.pop()._replace(stop=len(unit.statements)))


def _encode(mnemonic: str, tokens: list[str]) -> tuple[int, Reference | None]:
    forms = FORMS[mnemonic]
    if not tokens or tokens[0] not in list(FLAGS):
        raise InputError(f"{mnemonic} needs a flag (-, H or P) before its operands; write `{mnemonic} - ...`")
    flag, *operands = tokens
    forms = [form for form in forms if form.flag == flag]
    if not forms:
        raise InputError(f"{mnemonic} cannot take the flag {flag}, as only CLO, AMK and NOP can; write -")
    if len(operands) != len(forms[0].slots):
        raise InputError(
            f"{mnemonic} takes {len(forms[0].slots)} operands after its flag, not {len(operands)}; "
            "part them with blanks, and put % before a comment"
        )
    values: list[int] = []
    reference = None
    for index, token in enumerate(operands):
        forms = _accepting(forms, index, token)
        kind = forms[0].slots[index][0]
        if named := _REFERENCE.fullmatch(token.lower()):
            if index < len(operands) - 1:
                raise InputError(f"a label can only be the last operand; load {quoted(token)} into a register first")
            adds = mnemonic == "AMK" and values[0] == PTR and Operand(forms[0].slots[1][0], values[1]).may_add
            reference = Reference(kind, named[1], named[2], adds and not named[2])
        values.append(0 if named else _bits(token, kind, values))
    return forms[0].encode(values), reference


def _accepting(forms: list[Form], index: int, token: str) -> list[Form]:
    """The forms whose operand at `index` is written as `token` is."""
    kinds = _kinds(token)
    if accepting := [form for form in forms if form.slots[index][0] in kinds]:
        return accepting
    wanted = " or ".join(dict.fromkeys(form.slots[index][0].value for form in forms))
    raise InputError(f"operand {index + 1} of {forms[0].mnemonic} cannot be {quoted(token)}; give {wanted}")


def _kinds(token: str) -> tuple[Field, ...]:
    if token[0] == "$":
        return (Field.REGISTER,)
    if _SHIFTED.fullmatch(token):
        return (Field.SHIFTED,)
    return _NUMBERS if token[0] in "#+-0123456789" else (Field.CSR, Field.MEMBER)


def _bits(token: str, kind: Field, earlier: list[int]) -> int:
    if token[0] in "$&":
        if not _ADDRESS.fullmatch(token):
            raise InputError(f"{quoted(token)} is no address; write {token[0]}00 to {token[0]}FF, in hex, no comma")
        return int(token[1:], 16)
    if kind is Field.SHIFTED:
        return int(token.replace(".", ""), 16)
    if kind in _NUMBERS:
        return number_bits(_integer(token), kind)
    if kind is Field.CSR:
        return _csr_address(token)
    members = dict(CSR_AT[earlier[0]].members) if earlier[0] in CSR_AT else {}
    if token not in members:
        raise InputError(f"that CSR has no member {quoted(token)}; give {', '.join([*members, 'an address as &hh'])}")
    return members[token]


def _csr_address(token: str) -> int:
    if token.startswith("&") and _ADDRESS.fullmatch(token):
        return int(token[1:], 16)
    if token not in CSRS:
        raise InputError(f"no CSR is named {quoted(token)}; give an address as &hh, or one of {', '.join(CSRS)}")
    return CSRS[token].address


def _integer(token: str) -> int:
    try:
        return int(token, 0)
    except ValueError:
        raise InputError(f"{quoted(token)} is no number; write it as 10, -10, 0xA or 0b1010") from None


def number_bits(number: int, kind: Field) -> int:
    """The part of a 32-bit number that an operand of this kind holds."""
    if not -(1 << 31) <= number <= WORD_MASK:
        raise InputError("the immediate does not fit in 32 bits; give -2147483648 to 4294967295")
    if kind is Field.BYTE and not fits(number, 8):
        raise InputError(f"the immediate {number} does not fit in -128 to 127; load it into a register with MOV")
    return (number >> 20 if kind is Field.HIGH else number) & kind.mask


def _move(tokens: list[str]) -> list[list[str]]:
    """MOV as real instructions."""
    if len(tokens) != 3 or tokens[0] not in list(FLAGS):
        raise InputError("MOV takes a flag, a destination and a source; write it as `MOV - $02 1000`")
    flag, to, source = tokens
    kinds = _kinds(source)
    if to[0] != "$":
        if kinds == _NUMBERS:
            return [["CHI", "-", to, source], ["CLO", flag, to, source]]
        csr = CSR_AT.get(_csr_address(to))
        if csr is None:
            raise InputError(f"MOV cannot know whether {to} is numeric or a flag; use AMK")
        return [["AMK", flag, to, "2.0" if csr.kind is Kind.NUMERIC else "$01", source]]
    if Field.CSR in kinds:
        return [["CSR", flag, to, source]]
    if Field.REGISTER in kinds:
        return [["ADD", flag, to, source, "0"]]
    short = source[0] == "#" or fits(_integer(source), 20)
    return [[name, flag, to, source] for name in (["GLO"] if short else ["GLO", "GHI"])]
