"""`explain`'s report, as text."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from ropewalk.picture.text import diagram
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.tiling import Tiling

_OUTPUT_STAGE = "{formula} in {works_in}, to {type}; {lanes} a cycle, {cycles} deep"


def explanation(report: dict[str, Any], hardware: object = None) -> str:
    """Given an array's `hardware`, a diagram of it follows the candidates."""
    if "units" in report:
        return _system(report)
    if "sequencer" in report:
        return _sequencer(report)
    facts = (_rope_facts if "rope" in report else _recurrence_facts if "hops" in report else _array_facts)(report)
    if "tile_memories" in report:
        boxes = (
            f"{name} {'x'.join(map(str, x['box']))} in {x['banks']} banks"
            for name, x in report["tile_memories"].items()
        )
        facts["memories"] = f"{', '.join(boxes)}; {report['on_chip_bytes']:,} bytes on chip in all"
    if "bytes_read" in report:
        facts["traffic"] = f"{report['bytes_read']:,} bytes read, {report['bytes_written']:,} written"
    facts |= {
        "cycles": f"{report['cycles']:,}" + _spent(report),
        "utilisation": f"{report['utilization']:.2%}",
        "bottleneck": report["bottleneck"],
    }
    if "why" in report:
        facts["why"] = report["why"]
    lines = "\n".join(f"{label:12} {text}" for label, text in facts.items())
    if "rope" in report:
        return f"{report['name']}: RoPE {'operator' if 'bus' in report else 'unit'}\n\n{lines}"
    if isinstance(hardware, Tiling):
        hardware = hardware.mapping
    if isinstance(hardware, Mapping):
        lines = f"{diagram(hardware)}\n\n{lines}"
    if isinstance(report["body"], list):
        where = f", where {report['domain']}" if report["domain"] else ""
        body = "".join(f"\n  {n:2}  {statement}" for n, statement in enumerate(report["body"]))
        heading = f"{report['name']}: over {_pairs(report['loops'])}{where}{body}"
        return f"{heading}\n{_candidates(report)}\n{lines}"
    return f"{report['name']}: {report['body']}, over {_pairs(report['loops'])}\n{_candidates(report)}\n{lines}"


def _system(report: dict[str, Any]) -> str:
    driver = f"a program; sequencer: {_pairs(report['sequencer'])}" if report["sequencer"] else "registers"
    summary = (
        f"{report['name']}: one accelerator, driven by {driver}\nall its units at once: {report['cycles']:,} cycles"
    )
    return "\n\n".join([*map(explanation, report["units"].values()), summary])


def _sequencer(report: dict[str, Any]) -> str:
    facts = {
        "built with": _pairs(report["sequencer"]),
        "costs": _pairs(report["costs"]),
        "a job": f"{report['cycles']} cycles, one more for each word that it loads, and its program's own",
    }
    return "\n".join([f"{report['name']}: RTMQ v2 sequencer\n", *(f"{x:12} {text}" for x, text in facts.items())])


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}: {value}" for name, value in values.items()) or "none"


def _spent(report: dict[str, Any]) -> str:
    parts = [f"{cycles:,} {what}" for what, cycles in report.get("cycles_spent", {}).items() if cycles]
    return f" = {' + '.join(parts)}" if parts else ""


def _candidates(report: dict[str, Any]) -> str:
    table = Table("", "array", "space", *report["flows"], box=box.SIMPLE_HEAD, pad_edge=False)
    for entry in report["candidates"]:
        chosen = entry["preset"] == report["preset"]
        flows = (report if chosen else entry)["flows"]
        texts = (flows[name]["text"] if name in flows else "" for name in report["flows"])
        table.add_row("*" * chosen, entry["preset"], ", ".join(entry["space"]), *texts)
    console = Console(width=200, color_system=None, markup=False)
    with console.capture() as captured:
        console.print(table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _array_facts(report: dict[str, Any]) -> dict[str, str]:
    return {
        "grid": f"{report['preset']}, {_pairs(report['space'])}; {report['macs']} multiply-adds a cycle",
        **{key: _pairs(report[key]) for key in ("simd", "latency", "tile")},
        **({"pack": "two lanes, or two neighbours as one PE, in each multiplier"} if report["pack"] else {}),
        "order": ", ".join(report["order"]),
        "sums": "; within that ".join(map(_sum_level, report["reduction_order"])) or "one term each",
        **({"output": _OUTPUT_STAGE.format_map(report["output"])} if "output" in report else {}),
        "storage": f"{report['accumulators']:,} words of partial and finished sums",
    }


def _recurrence_facts(report: dict[str, Any]) -> dict[str, str]:
    moving = (x for x in report["dependences"] if any(x["distance"].values()))
    distances = dict.fromkeys(f"{x['access']} from ({_pairs(x['distance'])})" for x in moving)
    return {
        "grid": f"{report['preset']}, {_pairs(report['space'])}; {report['macs']} PEs",
        "units": _pairs({name: report[name] for name in ("adders", "multipliers", "dividers")}),
        "distances": "; ".join(distances) or "none",
        "hops": f"{_pairs(report['hops'])} cycles from PE to PE",
        "rate": f"a matrix in {report['cycles_per_matrix']:,} cycles, when they follow each other",
    }


def _sum_level(digit: dict[str, Any]) -> str:
    if digit["tree"]:
        return f"{digit['count']} of {digit['loop']} as a balanced tree"
    count = f"{digit['count']} of " if digit["count"] else ""
    return f"{count}{digit['loop']} ascending" + (f" by {digit['step']}" if digit["step"] > 1 else "")


def _rope_facts(report: dict[str, Any]) -> dict[str, str]:
    rope = report["rope"]
    facts = {
        "lanes": f"{rope['lanes']} of {rope['dtype']}, rounding {rope['rounding']}",
        "head": f"{rope['head_dim']}, of which {rope['rotary_dim']} rotate from {rope['rotary_offset']} on",
        "pairing": rope["style"] + ", inverse" * rope["inverse"],
        "workload": _pairs(rope["shape"]),
    }
    if "bus" in report:
        facts["cores"] = f"{rope['cores']}, taking up to {rope['buffer_bytes']:,} bytes of a head at a time"
        facts["bus"] = f"{report['bus']['width']} bits, with {report['memory_latency']} cycles of latency"
    return facts
