"""The tables that the terminal and the page share, as rows of text under a row of headings."""

from collections.abc import Iterable
from typing import Any

from ropewalk.base.wording import counted
from ropewalk.hardware.bus import memory_text

Row = dict[str, Any]
Table = list[list[str]]
RESOURCES = {"luts": "LUTs", "ffs": "FFs", "dsps": "DSPs", "brams": "BRAMs"}


def pairs(values: dict[str, Any]) -> str:
    return " ".join(f"{name}:{value}" for name, value in values.items())


def grid_text(spacetime: Row) -> str:
    simd = f" simd {pairs(spacetime['simd'])}" * bool(spacetime["simd"])
    return pairs(spacetime["space"]) + simd + " packed" * spacetime["pack"]


def unit_text(sections: Row) -> str:
    if "spacetime" in sections:
        return grid_text(sections["spacetime"])
    (lanes,) = (x["lanes"] for x in sections.values())
    return counted(lanes, "lane")


def time_text(seconds: float) -> str:
    return (
        f"{seconds:,.2f} s"
        if seconds >= 1
        else f"{seconds * 1e3:.2f} ms"
        if seconds >= 1e-3
        else f"{seconds * 1e6:.1f} us"
    )


def headline(report: Row) -> str:
    limits = report["limits"]
    dsps = "" if limits["dsps"] is None else f", {limits['dsps']:,} DSPs"
    dsps += f", one {limits['part']}" if limits["part"] else ""
    return (
        f"{report['designs_ranked']:,} designs ranked, {report['designs_modelled']:,} of them by the full cycle model; "
        f"at most {limits['pes']:,} multipliers{dsps}, {limits['on_chip_bytes']:,} bytes on chip and "
        f"a {limits['bus_width']}-bit bus, with {memory_text(report)}; times are at {report['mhz']:g} MHz"
    )


def design_table(designs: Iterable[Row]) -> Table:
    headings = ["rank", "cycles", "time", "busy", "LUTs", "DSPs", "BRAMs", "KiB", "bus", "grid", "tile", "config"]
    return [headings] + [
        [
            *(f"{x[key]:,}" for key in ("rank", "cycles")),
            time_text(x["seconds"]),
            f"{x['utilization']:.1%}",
            *(f"{x[key]:,}" for key in ("luts", "dsps", "brams")),
            f"{x['on_chip_bytes'] / 1024:.1f}",
            str(x["bus_width"]),
            "; ".join([grid_text(x), *(f"{name} {text}" for name, text in x["units"].items())]),
            pairs(x["tile"]),
            x["name"],
        ]
        for x in designs
    ]


def layer_table(design: Row) -> Table:
    return [["layer", "runs", "cycles", "time", "busy", "bytes read", "bytes written", "bottleneck"]] + [
        [
            f"{x['workload']}: " * bool(design["workloads"][1:]) + x["name"],
            *(f"{x[key]:,}" for key in ("repeats", "cycles")),
            time_text(x["seconds"]),
            f"{x['utilization']:.1%}",
            *(f"{x[key]:,}" for key in ("bytes_read", "bytes_written")),
            x["bottleneck"],
        ]
        for x in design["layers"] + design["operations"]
    ]


def total_table(design: Row) -> Table:
    """By kind of layer and, if there are several, by workload."""
    named = [(x["kind"], x) for x in design["kinds"]]
    named += [(f"all of {x['workload']}", x) for x in design["workloads"] if design["workloads"][1:]]
    rows = ([name, f"{x['cycles']:,}", time_text(x["seconds"]), f"{x['share']:.1%}"] for name, x in named)
    return [["kind", "cycles", "time", "share"], *rows]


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
