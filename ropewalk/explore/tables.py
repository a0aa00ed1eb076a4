"""The tables that the terminal and the page share, as rows of text under a row of headings."""

from collections.abc import Iterable
from typing import Any

from ropewalk.hardware.bus import memory_text

Row = dict[str, Any]
Table = list[list[str]]
RESOURCES = {"luts": "LUTs", "ffs": "FFs", "dsps": "DSPs", "brams": "BRAMs"}


def pairs(values: dict[str, int]) -> str:
    return " ".join(f"{name}:{value}" for name, value in values.items())


def headline(report: Row) -> str:
    limits = report["limits"]
    dsps = "" if limits["dsps"] is None else f", {limits['dsps']:,} DSPs"
    return (
        f"{report['designs_ranked']:,} designs ranked, {report['designs_modelled']:,} of them by the full cycle model; "
        f"at most {limits['pes']:,} multipliers{dsps}, {limits['on_chip_bytes']:,} bytes on chip and "
        f"a {limits['bus_width']}-bit bus, with {memory_text(report)}"
    )


def design_table(designs: Iterable[Row]) -> Table:
    headings = ["rank", "cycles", "busy", "LUTs", "DSPs", "BRAMs", "KiB", "bus", "grid", "tile", "config"]
    return [headings] + [
        [
            *(f"{x[key]:,}" for key in ("rank", "cycles")),
            f"{x['utilization']:.1%}",
            *(f"{x[key]:,}" for key in ("luts", "dsps", "brams")),
            f"{x['on_chip_bytes'] / 1024:.1f}",
            str(x["bus_width"]),
            pairs(x["space"]) + f" simd {pairs(x['simd'])}" * bool(x["simd"]) + " packed" * x["pack"],
            pairs(x["tile"]),
            x["name"],
        ]
        for x in designs
    ]


def layer_table(design: Row) -> Table:
    return [["layer", "runs", "cycles", "busy", "bytes read", "bytes written", "bottleneck"]] + [
        [
            x["name"],
            *(f"{x[key]:,}" for key in ("repeats", "cycles")),
            f"{x['utilization']:.1%}",
            *(f"{x[key]:,}" for key in ("bytes_read", "bytes_written")),
            x["bottleneck"],
        ]
        for x in design["layers"]
    ]


def measured_table(design: Row) -> Table:
    def row(what: str, predicted: int, measured: int, remark: str = "") -> list[str]:
        off = f"{predicted / measured - 1:+.1%}" if measured else ""
        return [what, f"{predicted:,}", f"{measured:,}", off, remark]

    figures = design["measured"]
    rows = [row(RESOURCES[key], design[key], count) for key, count in (figures["resources"] or {}).items()]
    for x in figures["layers"]:
        remark = ("bit-exact" if x["passed"] else "FAILS") + f", cut to {pairs(x['loops'])}" * x["cut"]
        rows.append(row(f"cycles of {x['name']}", x["predicted_cycles"], x["cycles"], remark))
    return [["what", "predicted", "measured", "error", "remark"], *rows]
