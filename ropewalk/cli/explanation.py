"""`explain`'s report, as text."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from ropewalk.hardware.bus import memory_text
from ropewalk.picture.text import diagram
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.tiles.tiling import Tiling

_OUTPUT_STAGE = "{formula} in {works_in}, to {type}; {lanes} a cycle, {cycles} deep"


def explanation(report: dict[str, Any], hardware: object = None) -> str:
    """Given an array's `hardware`, a diagram of it follows the candidates."""
    match report["kind"]:
        case "system":
            return _system(report)
        case "sequencer":
            return _sequencer(report)
        case "rope":
            heading = f"RoPE {'operator' if report['interface'] == 'axi' else 'unit'}"
            return f"{report['name']}: {heading}\n\n{_listed(_rope_facts(report) | _performance(report))}"
        case "sum":
            heading, facts = f"{report['body']}, over {_pairs(report['loops'])}", _sum_facts(report)
        case _:
            heading, facts = _recurrence_heading(report), _recurrence_facts(report)
    mapping = hardware.mapping if isinstance(hardware, Tiling) else hardware
    drawn = f"{diagram(mapping)}\n\n" if isinstance(mapping, Mapping) else ""
    return f"{report['name']}: {heading}\n{_candidates(report)}\n{drawn}{_listed(facts | _performance(report))}"


def _listed(facts: dict[str, str]) -> str:
    return "\n".join(f"{label:12} {text}" for label, text in facts.items())


def _performance(report: dict[str, Any]) -> dict[str, str]:
    facts = {}
    if report["interface"] == "axi":
        facts["bus"] = f"{report['bus']['width']} bits, with {memory_text(report)}"
        facts["traffic"] = f"{report['bytes_read']:,} bytes read, {report['bytes_written']:,} written"
    facts |= {
        "cycles": f"{report['cycles']:,}" + _spent(report),
        "utilisation": f"{report['utilization']:.2%}",
        "bottleneck": report["bottleneck"],
    }
    if "why" in report:
        facts["why"] = report["why"]
    return facts


def _system(report: dict[str, Any]) -> str:
    driver = "a program" if report["sequencer"] else "registers"
    summary = (
        f"{report['name']}: one accelerator, driven by {driver}\nall its units at once: {report['cycles']:,} cycles"
    )
    sequencer = [f"{report['name']}: sequencer\n\n{_listed(_sequencer_facts(x))}" for x in [report["sequencer"]] if x]
    return "\n\n".join([*map(explanation, report["units"].values()), *sequencer, summary])


def _sequencer(report: dict[str, Any]) -> str:
    facts = _sequencer_facts(report["sequencer"]) | {
        "costs": _pairs(report["costs"]),
        "a job": f"{report['cycles']} cycles, one more for each word that it loads, and its program's own",
    }
    return f"{report['name']}: RTMQ v2 sequencer\n\n{_listed(facts)}"


def _sequencer_facts(spec: dict[str, Any]) -> dict[str, str]:
    options = {"multiplier": "a multiplier", "divider": "a divider", "signed": "signed arithmetic"}
    return {
        "memories": "{instructions:,} instructions, {registers:,} registers, {data:,} words of data".format_map(spec),
        "built with": ", ".join(
            [f"{spec['ttl_pins']} ttl pins", *(text for key, text in options.items() if spec[key])]
        ),
    }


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


def _sum_facts(report: dict[str, Any]) -> dict[str, str]:
    facts = {
        "grid": f"{report['preset']}, {_pairs(report['space'])}; {report['macs']} multiply-adds a cycle",
        **{key: _pairs(report[key]) for key in ("simd", "latency", "tile")},
        **({"pack": "two lanes, or two neighbours as one PE, in each multiplier"} if report["pack"] else {}),
        "order": ", ".join(report["order"]),
        "sums": "; within that ".join(map(_sum_level, report["reduction_order"])) or "one term each",
        **({"output": _OUTPUT_STAGE.format_map(report["output"])} if "output" in report else {}),
        "storage": f"{report['accumulators']:,} words of partial and finished sums",
    }
    if report["interface"] == "axi":
        boxes = (
            f"{name} {'x'.join(map(str, x['box']))} in {x['banks']} banks"
            for name, x in report["tile_memories"].items()
        )
        facts["memories"] = f"{', '.join(boxes)}; {report['on_chip_bytes']:,} bytes on chip in all"
    return facts


def _recurrence_heading(report: dict[str, Any]) -> str:
    where = f", where {report['domain']}" if report["domain"] else ""
    body = "".join(f"\n  {n:2}  {statement}" for n, statement in enumerate(report["body"]))
    return f"over {_pairs(report['loops'])}{where}{body}"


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
    if report["interface"] == "axi":
        facts["cores"] = f"{rope['cores']}, taking up to {rope['buffer_bytes']:,} bytes of a head at a time"
    return facts
