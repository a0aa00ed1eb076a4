"""What a table holds and what is wrong with it, as data and as text."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ropewalk.base.errors import located
from ropewalk.isa.encoding.checks import CHECKS, Problem, check_document
from ropewalk.isa.encoding.document import read_document
from ropewalk.isa.encoding.entry import FIELD_TYPES, Entry, Field, span
from ropewalk.isa.encoding.layout import describe_entry
from ropewalk.isa.encoding.operands import tokens_of
from ropewalk.isa.encoding.values import is_text

_OPTIONAL_KEYS = ("constant", "operand_index", "group_id", "name")
_SIZES = ("empty", "one token", "several")


def table_report(path: str | Path, *, per_instruction: bool = False) -> dict[str, Any]:
    """`instructions`, `fields` and `types` count the whole file; the other figures leave out faulty entries."""
    with located(path):
        document = read_document(path)
    problems = list(check_document(document))
    faulty = {problem.entry for problem in problems}
    entries = [Entry(key, source) for key, source in document.items() if key not in faulty]
    written = [field for source in document.values() for field in _written_fields(source)]
    kinds = (field.get("type") for field in written if isinstance(field, dict))
    by_type: dict[str, list[Field]] = {kind: [] for kind in FIELD_TYPES}
    for entry in entries:
        for field in entry.fields:
            by_type[field.type].append(field)
    places = {kind: {(field.start, field.length) for field in fields} for kind, fields in by_type.items()}
    report = {
        "instructions": len(document),
        "fields": len(written),
        "types": _counted(filter(is_text, kinds)),
        "flags": _counted(field.name for field in by_type["flag"]),
        "operand_flags": _counted(field.name for field in by_type["operand_flag"]),
        "modifier_tables": dict(sorted(Counter(len(entry.modifiers) for entry in entries).items())),
        "keys_set": {
            kind: _counted(key for field in fields for key in _OPTIONAL_KEYS if getattr(field, key) is not None)
            for kind, fields in by_type.items()
            if fields
        },
        "modifier_texts": _sizes(document[entry.key]["modifiers"] for entry in entries),
        "operand_modifier_texts": _sizes(document[entry.key]["operand_modifiers"].values() for entry in entries),
        "fixed_positions": {kind: list(*found) for kind, found in places.items() if len(found) == 1},
        "without_opcode": [entry.key for entry in entries if entry.opcode is None],
        "checks": {check: _failing(problems, check) for check in CHECKS},
        "problems": [str(problem) for problem in problems],
    }
    return report | ({"entries": [describe_entry(entry) for entry in entries]} if per_instruction else {})


def _written_fields(source: Any) -> list[Any]:
    for _ in range(2):
        source = source.get("ranges") if isinstance(source, dict) else None
    return source if isinstance(source, list) else []


def _counted(items: Iterable[Any]) -> dict[Any, int]:
    return dict(Counter(sorted(items)).most_common())


def _sizes(entries: Iterable[Iterable[Any]]) -> dict[str, int]:
    counts = Counter(min(len(tokens_of(text)), 2) for tables in entries for rows in tables for _, text in rows)
    return {name: counts[size] for size, name in enumerate(_SIZES)}


def _failing(problems: Iterable[Problem], check: str) -> list[str]:
    return list(dict.fromkeys(problem.label for problem in problems if problem.check == check))


def report_text(report: Mapping[str, Any]) -> str:
    """All but the problems themselves."""
    positions = (f"{kind} {span(*place)}" for kind, place in report["fixed_positions"].items())
    tables = (f"{count:,} with {number}" for number, count in report["modifier_tables"].items())
    lines = [
        f"{report['instructions']:,} instructions, {report['fields']:,} fields",
        "",
        f"{'type':18} {'fields':>7}  keys set",
        *(f"{kind:18} {n:7,}  {_tally(report['keys_set'].get(kind, {}))}" for kind, n in report["types"].items()),
        "",
        f"flags: {_tally(report['flags'])}",
        f"operand flags: {_tally(report['operand_flags'])}",
        f"entries by their number of modifier tables: {_listed(tables)}",
        f"modifier texts: {_tally(report['modifier_texts'])}",
        f"operand modifier texts: {_tally(report['operand_modifier_texts'])}",
        f"at one fixed position: {_listed(positions)}",
        f"without a 12-bit opcode at bit 0: {_listed(report['without_opcode'])}",
        "",
        *(f"{check}: {'FAILED by ' + _listed(keys) if keys else 'ok'}" for check, keys in report["checks"].items()),
    ]
    for entry in report.get("entries", ()):
        lines += ["", entry["key"], f"  {entry['disasm']}  =  {entry['inst']}"]
        for row in entry["layout"]:
            options = ", ".join(f"{value} = {text or 'nothing'}" for value, text in row["options"])
            holds = ": ".join(filter(None, [row["written"], row["meaning"], options]))
            lines.append(f"  {row['bits']:16} {row['type']:17} {holds}")
        fixed = (operand for operand in entry["operands"] if not operand["width"])
        lines += [f"  {'none':16} {'operand':17} {x['text']}; always {x['example']}" for x in fixed]
    return "\n".join(lines)


def _tally(counts: Mapping[str, int]) -> str:
    return _listed(f"{name} ({count:,})" for name, count in counts.items())


def _listed(items: Iterable[str]) -> str:
    return ", ".join(items) or "none"
