"""A whole instruction as text, both ways, for one entry."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ropewalk.base.errors import InputError, located
from ropewalk.isa.encoding import controls
from ropewalk.isa.encoding.choosing import Tokens, choose
from ropewalk.isa.encoding.entry import Bits, Entry
from ropewalk.isa.encoding.numbers import read_integer
from ropewalk.isa.encoding.operand_text import read_operand, spell_operand
from ropewalk.isa.encoding.operands import Leaf, tokens_of

_PUNCTUATION = ("[", "]", ",", "+")
# The + of `1e+20` and of `+INF`, as against that of an address.
_PLUS_OF_A_NUMBER = re.compile(r"((?<![\w.])[0-9]+(?:\.[0-9]+)?[eE]|^|,\s*)\+")


@dataclass(frozen=True)
class Statement:
    """A text cut into its parts, before any entry is tried. `notes` holds each `&name=value`."""

    predicate: str
    tokens: Tokens
    pieces: tuple[str, ...]
    notes: dict[str, str]


def bare(text: str) -> str:
    """With single spaces and no final `;`."""
    return " ".join(text.split()).removesuffix(";").rstrip()


def split_statement(text: str) -> Statement:
    body, *written = bare(text).split("&")
    notes: dict[str, str] = {}
    for note in written:
        name, _, value = (part.strip() for part in note.partition("="))
        if not value or name in notes:
            raise InputError(f"&{name} {'is given twice' if value else 'has no value'}; write &{name}=VALUE once")
        notes[name] = value
    predicate, _, body = body.partition(" ") if body.startswith("@") else ("", "", body)
    mnemonic, _, operands = body.partition(" ")
    pieces = (piece.strip() for piece in re.split(r"([\[\],+])", _PLUS_OF_A_NUMBER.sub(r"\1", operands)))
    return Statement(predicate, tuple(mnemonic.split(".")), tuple(filter(None, pieces)), notes)


def name_tokens(entry: Entry) -> Tokens:
    return tokens_of(entry.name)


def notable(entry: Entry) -> list[Bits]:
    """The values that a note can set."""
    return [choice.bits for choice in entry.choices] + [b for k, b in entry.controls.items() if k in controls.NAMES]


def with_operands(entry: Entry, texts: Iterable[str]) -> str:
    """The operand list, with one of `texts` for each leaf."""
    leaves = iter(texts)
    return "".join(next(leaves) if isinstance(piece, Leaf) else piece.replace(",", ", ") for piece in entry.pieces)


def spell(entry: Entry, word: int, stated: Collection[Bits] = (), selector: str = "") -> str:
    """`stated` are values to write as notes even where tokens or defaults would seem to give them."""
    tokens = (*name_tokens(entry), *(t for choice in (*entry.modifiers, *entry.flags) for t in choice.read(word)))
    operands = with_operands(entry, (spell_operand(operand, word) for operand in entry.operands))
    parts = [controls.spell_predicate(entry, word), ".".join(tokens), operands]
    for kind, name in controls.NAMES.items():
        bits = entry.controls.get(kind)
        if bits and (bits in stated or bits.read(word) != controls.default(kind, bits)):
            text = controls.spell_control(kind, bits, bits.read(word))
            parts.append(f"&{name}={text}" if text else _raw(bits, word))
    parts += [_raw(c.bits, word) for c in entry.choices if c.bits in stated or c.bits.read(word) not in c.rows]
    return " ".join(filter(None, [*parts, selector, ";"]))


def _raw(bits: Bits, word: int) -> str:
    return f"&bits{bits.start}={bits.read(word)}"


def operand_texts(entry: Entry, statement: Statement) -> list[str] | None:
    """The text of each leaf, or None if the statement's operands have another shape."""
    if len(entry.pieces) != len(statement.pieces):
        return None
    pairs = list(zip(entry.pieces, statement.pieces, strict=True))
    if any(text in _PUNCTUATION if isinstance(piece, Leaf) else text != piece for piece, text in pairs):
        return None
    return [text for piece, text in pairs if isinstance(piece, Leaf)]


def assemble(entry: Entry, statement: Statement) -> int:
    pins = _read_notes(entry, statement.notes)
    word = entry.value | controls.read_predicate(entry, statement.predicate)
    word |= choose(statement.tokens, name_tokens(entry), (*entry.modifiers, *entry.flags), pins, entry.inst)
    texts = operand_texts(entry, statement)
    if texts is None:
        raise InputError(f"the operands do not fit; write them as in `{spell(entry, entry.inst)}`")
    for index, (operand, text) in enumerate(zip(entry.operands, texts, strict=True)):
        with located(f"operand {index}"):
            word |= read_operand(operand, text, pins, entry.inst)
    for kind in controls.NAMES.keys() & entry.controls.keys():
        bits = entry.controls[kind]
        word |= bits.place(pins.get(bits.start, controls.default(kind, bits)))
    return word


def _read_notes(entry: Entry, notes: dict[str, str]) -> dict[int, int]:
    """Each value that a note sets, by its first bit."""
    named = {name: kind for kind, name in controls.NAMES.items() if kind in entry.controls}
    raw = {f"bits{bits.start}": bits for bits in notable(entry)} if notes else {}
    pins: dict[int, int] = {}
    for name, text in notes.items():
        with located(f"&{name}"):
            if name in named:
                bits = entry.controls[named[name]]
                value = controls.read_control(named[name], bits, text)
            elif name in raw:
                bits = raw[name]
                value = read_integer(text, bits.width)
            else:
                raise InputError(f"no such field here; there are {', '.join(f'&{n}' for n in named) or 'none'}")
            if pins.setdefault(bits.start, value) != value:
                raise InputError("another note gives this field another value; keep one")
    return pins
