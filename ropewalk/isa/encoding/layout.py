"""One entry described for a reader: each value in the word, with its options and its role."""

from typing import Any

from ropewalk.isa.encoding.controls import NAMES
from ropewalk.isa.encoding.entry import OPCODE_BITS, Bits, Choice, Entry, Operand
from ropewalk.isa.encoding.operand_text import spell_operand
from ropewalk.isa.encoding.operands import FLOAT, REGISTER, dotted
from ropewalk.isa.encoding.text import bare
from ropewalk.isa.encoding.words import word_to_hex

_CONTROLS = {
    "predicate": "the register that enables it, and whether to negate it",
    "stall": "cycles to wait before the next issue",
    "y": "yield hint",
    "r-bar": "the read barrier to hold",
    "w-bar": "the write barrier to hold",
    "b-mask": "barriers to wait for",
    "reuse": "reuse hints",
}


def describe_entry(entry: Entry) -> dict[str, Any]:
    """`layout` has a row for each value in rising order of bits, with a split value's fields merged."""
    rows = [_constant(Bits((field,)), entry.inst) for field in entry.fields if field.type == "constant"]
    for kind, bits in entry.controls.items():
        rows.append(_row(bits, _CONTROLS[kind], f"&{NAMES[kind]}" if kind in NAMES else f"@{entry.predicate_file}"))
    rows += [_choice(choice, f"group {choice.bits.fields[0].group_id}") for choice in entry.modifiers]
    rows += [_choice(choice, "") for choice in entry.flags]
    for index, operand in enumerate(entry.operands):
        if operand.bits:
            rows.append(_row(operand.bits, _operand_meaning(index, operand)))
        rows += [_choice(choice, f"of operand {index}") for choice in operand.choices]
    return {
        "key": entry.key,
        "name": entry.name,
        "disasm": f"{bare(entry.disasm)} ;",
        "inst": word_to_hex(entry.inst),
        "opcode": entry.opcode,
        "layout": sorted(rows, key=lambda row: row["fields"][0]),
        "operands": [
            {
                "type": operand.leaf.type,
                "example": spell_operand(operand, entry.inst),
                "width": operand.bits.width if operand.bits else 0,
                "roles": [{"file": file, "access": access, "count": count} for file, access, count in operand.roles],
                "text": _operand_meaning(index, operand),
            }
            for index, operand in enumerate(entry.operands)
        ],
    }


def _operand_meaning(index: int, operand: Operand) -> str:
    kind = {REGISTER: "register", FLOAT: "float"}.get(operand.leaf.type, "integer")
    kind = f"{operand.bits.width}-bit {kind}" if operand.bits else f"fixed {kind}"
    verbs = {"R": "reads", "W": "writes", "RW": "reads and writes"}
    roles = "".join(f"; {verbs[access]} {count} {file}" for file, access, count in operand.roles)
    return f"operand {index}: {kind}{roles}"


def _row(bits: Bits, meaning: str, written: str = "", options: dict[int, str] | None = None) -> dict[str, Any]:
    return {
        "bits": str(bits),
        "fields": [[field.start, field.length] for field in bits.fields],
        "type": bits.fields[0].type,
        "meaning": meaning,
        "written": written,
        "options": [list(option) for option in (options or {}).items()],
    }


def _constant(bits: Bits, example: int) -> dict[str, Any]:
    value = hex(bits.read(example))
    return _row(bits, f"opcode {value}" if (bits.start, bits.width) == (0, OPCODE_BITS) else value)


def _choice(choice: Choice, meaning: str) -> dict[str, Any]:
    options = {value: dotted(tokens) for value, tokens in choice.tokens.items()}
    return _row(choice.bits, meaning, options=options)
