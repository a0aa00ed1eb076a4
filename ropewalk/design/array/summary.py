"""The text of `explain` for an array."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from ropewalk.base.wording import counted
from ropewalk.design.array.specification import sum_level
from ropewalk.design.summary import listed, pairs, performance
from ropewalk.nest.kernel import SumDigit
from ropewalk.picture.text import diagram
from ropewalk.spacetime.mapping import Mapping

_OUTPUT_STAGE = "{formula} in {works_in}, to {type}; {lanes} a cycle, {cycles} deep"
_OVERFLOW = "needs {accumulator_bits_needed} bits, and has {accumulator_bits}; safe up to {longest_safe_sum:,} terms"


def array_summary(report: dict[str, Any], mapping: Mapping) -> str:
    if report["kind"] == "sum":
        heading, facts = f"{report['body']}, over {pairs(report['loops'])}", _sum_facts(report)
    else:
        heading, facts = _recurrence_heading(report), _recurrence_facts(report)
    table = listed(facts | performance(report))
    return f"{report['name']}: {heading}\n{_candidates(report)}\n{diagram(mapping)}\n\n{table}"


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
        "grid": f"{report['preset']}, {pairs(report['space'])}; {report['macs']} multiply-adds a cycle",
        **{key: pairs(report[key]) for key in ("simd", "latency", "tile")},
        **({"or tile": "; ".join(map(pairs, report["tile_shapes"]))} if "tile_shapes" in report else {}),
        **({"pack": "two lanes, or two neighbours as one PE, in each multiplier"} if report["pack"] else {}),
        "order": ", ".join(report["order"]),
        "sums": "; within that ".join(sum_level(SumDigit(**x)) for x in report["reduction_order"]) or "one term each",
        **({"output": _OUTPUT_STAGE.format_map(report["output"])} if "output" in report else {}),
        "storage": f"{counted(report['accumulators'], 'word')} of partial and finished sums",
    }
    for name, buffer in report.get("buffers", {}).items():
        facts[f"once {name}"] = f"{buffer['lanes']} a beat, into {buffer['text']}; with keep it {buffer['with_keep']}"
    if report.get("largest_bounds"):
        facts["at most"] = pairs(report["largest_bounds"])
    if "longest_safe_sum" in report:
        facts["a sum"] = _OVERFLOW.format_map(report)
    if report["interface"] == "axi":
        boxes = (
            f"{name} {'x'.join(map(str, x['box']))} in {counted(x['banks'], 'bank')}"
            for name, x in report["tile_memories"].items()
        )
        facts["memories"] = f"{', '.join(boxes)}; {report['on_chip_bytes']:,} bytes on chip in all"
    return facts


def _recurrence_heading(report: dict[str, Any]) -> str:
    where = f", where {report['domain']}" if report["domain"] else ""
    body = "".join(f"\n  {n:2}  {statement}" for n, statement in enumerate(report["body"]))
    return f"over {pairs(report['loops'])}{where}{body}"


def _recurrence_facts(report: dict[str, Any]) -> dict[str, str]:
    moving = (x for x in report["dependences"] if any(x["distance"].values()))
    distances = dict.fromkeys(f"{x['access']} from ({pairs(x['distance'])})" for x in moving)
    return {
        "grid": f"{report['preset']}, {pairs(report['space'])}; {report['macs']} PEs",
        "units": pairs({name: report[name] for name in ("adders", "multipliers", "dividers")}),
        "distances": "; ".join(distances) or "none",
        "hops": f"{pairs(report['hops'])} cycles from PE to PE",
        "rate": f"a matrix in {report['cycles_per_matrix']:,} cycles, when they follow each other",
    }
