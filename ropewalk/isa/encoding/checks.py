"""Every way in which an entry can break the format. An entry that passes can be decoded and encoded."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, fields
from typing import Any

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.isa.encoding.document import objects_in, repeated_keys
from ropewalk.isa.encoding.entry import FIELD_TYPES, Field
from ropewalk.isa.encoding.operands import BRANCH_TYPES, LEAF_TYPES, REGISTER, tokens_of
from ropewalk.isa.encoding.values import (
    TEXT,
    at_bits,
    field_value_test,
    is_natural,
    is_role,
    is_row,
    is_text,
    is_texts,
    runs_of,
    shown,
)
from ropewalk.isa.encoding.words import WORD_BITS, hex_to_word

KEYS, VALUES, PARTITION, CONSTANTS, NAME, MODIFIERS, OPERANDS = CHECKS = (
    "key sets",
    "values",
    "partition",
    "constants against inst",
    "canonical_name",
    "modifier fields against tables",
    "operand indices",
)
_ENTRY_KEYS = (
    *("disasm", "parsed", "opcode_modis", "canonical_name"),
    *("ranges", "modifiers", "operand_modifiers", "operand_interactions"),
)
_PARSED_KEYS = ("base_name", "modifiers", "predicate", "operands")
_FIELD_KEYS = tuple(field.name for field in fields(Field))
_ONE_TYPE = f"one of {', '.join(FIELD_TYPES)}"


@dataclass(frozen=True)
class Problem:
    entry: str
    check: str
    message: str

    @property
    def label(self) -> str:
        return self.entry if is_text(self.entry) else shown(self.entry)

    def __str__(self) -> str:
        return f"{self.label}: {self.message}"


def check_document(document: dict[str, Any]) -> Iterator[Problem]:
    for key in repeated_keys(document):
        yield Problem(key, KEYS, "the table has this key more than once; keep one entry, or rename the others")
    for key, source in document.items():
        yield from _Inspection(key, source).problems


class _Inspection:
    """Goes on after a fault wherever it can, and passes over only what depends on the faulty value."""

    def __init__(self, key: str, source: Any) -> None:
        self.key = key
        self.problems: list[Problem] = []
        self.expect("the key", key, is_text, TEXT)
        for name in dict.fromkeys(name for inner in objects_in(source) for name in repeated_keys(inner)):
            self.fault(KEYS, f"an object has the key {shown(name)} more than once; keep one")
        entry = self.keyed("the entry", source, _ENTRY_KEYS)
        parsed = self.keyed("parsed", entry["parsed"], _PARSED_KEYS) if "parsed" in entry else {}
        ranges = self.keyed("ranges", entry["ranges"], ("inst", "ranges")) if "ranges" in entry else {}
        self.names(entry, parsed)
        self.leaves = self.count_leaves("parsed.operands", parsed["operands"]) if "operands" in parsed else None
        self.inst = self.example(ranges["inst"]) if "inst" in ranges else None
        found = self.layout(ranges["ranges"]) if "ranges" in ranges else None
        if self.holds(entry, "modifiers", lambda x: isinstance(x, list), "a list of tables"):
            self.modifier_tables(entry["modifiers"], found)
        if self.holds(entry, "operand_modifiers", lambda x: isinstance(x, dict), "an object of tables"):
            self.operand_tables(entry["operand_modifiers"], found)
        if self.holds(entry, "operand_interactions", lambda x: isinstance(x, dict | None), "null or an object"):
            self.roles(entry["operand_interactions"] or {})

    def fault(self, check: str, message: str) -> None:
        self.problems.append(Problem(self.key, check, message))

    def expect(self, place: str, value: Any, test: Callable[[Any], bool], wanted: str) -> bool:
        if not (passed := test(value)):
            self.fault(VALUES, f"{place} is {shown(value)}; expected {wanted}")
        return passed

    def holds(self, owner: dict[str, Any], key: str, test: Callable[[Any], bool], wanted: str, path: str = "") -> bool:
        """A missing key has been reported already."""
        return key in owner and self.expect(path + key, owner[key], test, wanted)

    def keyed(self, place: str, value: Any, keys: Collection[str]) -> dict[str, Any]:
        if not self.expect(place, value, lambda x: isinstance(x, dict), "an object"):
            return {}
        if missing := [key for key in keys if key not in value]:
            self.fault(KEYS, f"{place} lacks {', '.join(missing)}")
        if unknown := [key for key in value if key not in keys]:
            self.fault(KEYS, f"{place} has unknown keys {shown(unknown)}; its keys are {', '.join(keys)}")
        return value

    def names(self, entry: dict[str, Any], parsed: dict[str, Any]) -> None:
        self.holds(entry, "disasm", lambda x: isinstance(x, str) and is_text(" ".join(x.split())), TEXT)
        self.holds(parsed, "modifiers", is_texts, "a list of texts", "parsed.")
        self.holds(parsed, "predicate", lambda x: x is None or is_text(x), 'null or text such as "@P0"', "parsed.")
        sound = [
            self.holds(parsed, "base_name", lambda x: is_text(x) and bool(tokens_of(x)), "a name", "parsed."),
            self.holds(entry, "opcode_modis", is_texts, "a list of texts"),
            self.holds(entry, "canonical_name", is_text, TEXT),
        ]
        if all(sound) and entry["canonical_name"] != (name := ".".join([parsed["base_name"], *entry["opcode_modis"]])):
            given = shown(entry["canonical_name"])
            self.fault(NAME, f"canonical_name is {given}, but base_name and opcode_modis give {shown(name)}")

    def count_leaves(self, place: str, operands: Any) -> int | None:
        before, leaves, nodes = len(self.problems), 0, 0
        lists = [(place, operands)]
        while lists:
            place, operands = lists.pop()
            if not self.expect(place, operands, lambda x: isinstance(x, list), "a list of operands"):
                continue
            if (nodes := nodes + len(operands)) > limits.TABLE_OPERANDS:
                self.fault(VALUES, f"parsed.operands holds more than the limit of {limits.TABLE_OPERANDS} operands")
                break
            for n, operand in enumerate(operands):
                if not self.expect(f"{place}[{n}]", operand, lambda x: isinstance(x, dict), "an object"):
                    continue
                if operand.get("type") in BRANCH_TYPES:
                    lists.append((f"{place}[{n}].sub_operands", operand.get("sub_operands")))
                else:
                    self.leaf(f"{place}[{n}].", operand)
                    leaves += 1
        return leaves if len(self.problems) == before else None

    def leaf(self, path: str, operand: dict[str, Any]) -> None:
        kind = operand.get("type")
        self.expect(f"{path}type", kind, LEAF_TYPES.__contains__, f"one of {', '.join(LEAF_TYPES + BRANCH_TYPES)}")
        if kind == REGISTER:
            self.expect(f"{path}reg_type", operand.get("reg_type"), is_text, TEXT)
        self.holds(operand, "modifiers", lambda x: x is None or is_texts(x), "a list of texts", path)
        for key in ("ident", "constant"):
            self.holds(operand, key, lambda x: not isinstance(x, list | dict) and is_text(str(x)), "one value", path)

    def example(self, text: Any) -> int | None:
        try:
            return hex_to_word(text) if self.expect("ranges.inst", text, is_text, "32 hex digits") else None
        except InputError as error:
            self.fault(VALUES, f"ranges.inst: {error}")
            return None

    def layout(self, sources: Any) -> list[Field] | None:
        """The fields, if every one can be read."""
        wanted = f"a list of up to {WORD_BITS} fields"
        if not self.expect("ranges.ranges", sources, lambda x: isinstance(x, list) and len(x) <= WORD_BITS, wanted):
            return None
        found, covered, all_placed = [], 0, True
        for n, source in enumerate(sources):
            start, length = (source.get("start"), source.get("length")) if isinstance(source, dict) else (None, None)
            if not (is_natural(start) and is_natural(length) and length):
                place = f"ranges.ranges[{n}]" + f", at bit {start}," * is_natural(start)
                self.keyed(place, source, _FIELD_KEYS)
                if isinstance(source, dict):
                    given = f"has start {shown(start)} and length {shown(length)}"
                    self.fault(PARTITION, f"{place} {given}; expected integers, from 0 and from 1")
                all_placed = False
                continue
            place = at_bits(start, length)
            if outside := start + length > WORD_BITS:
                self.fault(PARTITION, f"{place}: the field runs past bit {WORD_BITS - 1}")
            mask = (1 << min(start + length, WORD_BITS)) - (1 << min(start, WORD_BITS))
            if mask & covered:
                self.fault(PARTITION, f"{' and '.join(runs_of(mask & covered))}: the field at {place} overlaps another")
            covered |= mask
            self.keyed(f"{place}: the field", source, _FIELD_KEYS)
            if not outside and (field := self.field(place, source)):
                found.append(field)
        if all_placed and (gaps := (1 << WORD_BITS) - 1 - covered):
            for run in runs_of(gaps):
                self.fault(PARTITION, f"{run}: a gap, which no field covers; add a constant field")
        return found if len(found) == len(sources) else None

    def field(self, place: str, source: dict[str, Any]) -> Field | None:
        path = f"{place}: "
        if not self.holds(source, "type", lambda x: is_text(x) and x in FIELD_TYPES, _ONE_TYPE, path):
            return None
        if not all(self.holds(source, key, *field_value_test(key), path) for key in FIELD_TYPES[source["type"]]):
            return None
        field = Field(*map(source.get, _FIELD_KEYS))  # type: ignore[arg-type]
        if field.type == "constant":
            self.constant(place, field, source["constant"])
        elif field.type in ("flag", "operand_flag") and field.length != 1:
            self.fault(VALUES, f"{place}: the flag {field.name} has {field.length} bits; a flag has one")
        if "operand_index" in FIELD_TYPES[field.type]:
            self.index(f"{place}: operand_index", source["operand_index"])
        return field

    def constant(self, place: str, field: Field, value: int) -> None:
        if value >> field.length:
            self.fault(CONSTANTS, f"{place}: the constant {value:#x} does not fit in the field")
        elif self.inst is not None and value != (actual := field.read(self.inst)):
            differing = " and ".join(runs_of((value ^ actual) << field.start))
            self.fault(CONSTANTS, f"{place}: the constant is {value:#x} but inst has {actual:#x}; see {differing}")

    def index(self, place: str, index: int) -> None:
        if self.leaves is not None and index >= self.leaves:
            self.fault(OPERANDS, f"{place} is {index}, but the count of leaves in parsed.operands is {self.leaves}")

    def modifier_tables(self, tables: list[Any], found: list[Field] | None) -> None:
        owners = [field for field in found or () if field.type == "modifier"]
        if found is not None and len(owners) != len(tables):
            places = "".join(f", at {at_bits(field.start, field.length)}" for field in owners)
            counts = f"modifier fields: {len(owners)}{places}; tables in modifiers: {len(tables)}"
            self.fault(MODIFIERS, f"{counts}; give one table for each field")
            owners = []
        for n, rows in enumerate(tables[:WORD_BITS]):
            self.rows(f"modifiers[{n}]", rows, owners[n : n + 1])

    def operand_tables(self, tables: dict[str, Any], found: list[Field] | None) -> None:
        owners: dict[str, list[Field]] = {}
        for field in found or ():
            if field.type == "operand_modifier":
                owners.setdefault(str(field.operand_index), []).append(field)
        for index, (first, *_) in owners.items():
            if index not in tables:
                self.fault(
                    MODIFIERS, f'{at_bits(first.start, first.length)}: operand_modifiers lacks a table "{index}"'
                )
        for index in list(tables)[:WORD_BITS]:
            place = f"operand_modifiers[{shown(index)}]"
            if found is not None and index not in owners:
                self.fault(MODIFIERS, f"{place} belongs to no operand_modifier field; remove it, or add the field")
            self.rows(place, tables[index], owners.get(index, []))

    def rows(self, place: str, rows: Any, owners: list[Field]) -> None:
        if owners:
            place = f"{' and '.join(at_bits(field.start, field.length) for field in owners)}: {place}"
        if not self.expect(place, rows, lambda x: isinstance(x, list), "a list of [value, text] rows"):
            return
        if not all(self.expect(f"{place}[{n}]", row, is_row, "[value, text]") for n, row in enumerate(rows)):
            return
        width, texts = sum(field.length for field in owners), dict(rows)
        if wide := [value for value in texts if owners and value >> width]:
            self.fault(MODIFIERS, f"{place} has values that do not fit in the field: {shown(wide)}")
        if twice := [value for value, text in rows if texts[value] != text]:
            self.fault(MODIFIERS, f"{place} gives two texts to the values {shown(twice)}; keep one")

    def roles(self, files: dict[str, Any]) -> None:
        for file in list(files)[:WORD_BITS]:
            place, uses = f"operand_interactions[{shown(file)}]", files[file]
            wanted = 'a list of [operand index, "R" or "W" or "RW", register count]'
            if self.expect(place, uses, lambda x: isinstance(x, list) and all(map(is_role, x)), wanted) and uses:
                self.index(f"an index in {place}", max(use[0] for use in uses))
