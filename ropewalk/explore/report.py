"""What `explore` says and saves."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ropewalk.base.files import write_files
from ropewalk.config.writer import config_text
from ropewalk.explore.exploration import Exploration
from ropewalk.explore.page import page
from ropewalk.explore.tables import Row, pairs

if TYPE_CHECKING:
    from ropewalk.explore.verify import Measured

# Where a spreadsheet would start a formula. In many countries it ends a cell at a semicolon.
_FORMULA = re.compile(r'(?:^|(?<=;))(?=[\s"]*[-=+@])')
_ADDED = ("seconds", "units", "kind", "workload", "unit")


def save_exploration(found: Exploration, directory: str | Path, measured: Sequence["Measured"] = ()) -> Row:
    """Writes the tables, the page and the winners' configs; returns what `explore --json` prints.

    `measured` goes with the first winners.
    """
    folder, workload, part = Path(directory), found.network.workload, found.budget.part
    ranks = {id(candidate): rank for rank, candidate in enumerate(found.ranked, 1)}
    files: dict[Path, bytes] = {}
    designs: list[Row] = []
    count = len(workload.layers)
    purpose = "one layer" if count == 1 else f"{count} layers, and sized for the first"
    for winner in found.winners:
        config = found.config(winner)
        path = folder / f"{config.name}.yaml"
        files[path] = config_text(config, [f"Chosen for {purpose}. Every choice is written out."]).encode()
        identity = {"rank": ranks[id(winner)], "name": config.name, "config": str(path)}
        work = {"layers": found.layers(winner), "operations": found.operations(winner)}
        totals = {f"{key}s": found.totals(winner, key) for key in ("kind", "workload")}
        designs.append(identity | found.summary(winner) | work | totals)
    for design, figures in zip(designs, measured, strict=False):
        design["measured"] = _measured(design, figures)

    report: Row = {
        "workload": workload.name,
        "body": workload.kernel.body,
        "notes": list(workload.notes),
        "limits": {"pes": found.budget.pes, "dsps": found.budget.dsps, "on_chip_bytes": found.budget.on_chip_bytes}
        | {"bus_width": found.budget.bus.width, "simd": found.budget.lanes, "part": part and part.name},
        "family": found.budget.family,
        "mhz": found.mhz,
        **found.network.timing.report,
        "designs_ranked": len(found.ranked),
        "designs_modelled": sum(candidate.layers is not None for candidate in found.ranked),
        "designs": designs,
    }
    named = {design["rank"]: Path(design["config"]).name for design in designs}
    everything = [{"rank": n, "config": named.get(n, "")} | found.summary(x) for n, x in enumerate(found.ranked, 1)]
    layers = (
        {"rank": x["rank"], "config": named[x["rank"]]} | row for x in designs for row in x["layers"] + x["operations"]
    )
    files[folder / "designs.csv"] = _table(everything)
    files[folder / "layers.csv"] = _table(layers)
    files[folder / "report.html"] = page(report, everything).encode()
    write_files(files)
    return report | {"files": [str(path) for path in files]}


def _measured(design: Row, figures: "Measured") -> Row:
    layers = [
        {"name": layer["name"]} | vars(run) for layer, run in zip(design["layers"], figures.layers, strict=True) if run
    ]
    return {
        "resources": figures.resources and figures.resources._asdict(),
        "layers": layers,
        "errors": list(figures.errors),
        "passed": all(layer["passed"] for layer in layers),
    }


def _table(rows: Iterable[Row]) -> bytes:
    cells = [{column: repr(x) if column == "seconds" else _cell(x) for column, x in row.items()} for row in rows]
    # Columns that a release added come last, so that the others keep their places.
    writer = csv.DictWriter(text := io.StringIO(), sorted(cells[0], key=_ADDED.__contains__))
    writer.writeheader()
    writer.writerows(cells)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        return pairs(value)
    if isinstance(value, list):
        return " ".join(value)
    if isinstance(value, float):
        return f"{value:.4f}"
    return _FORMULA.sub("'", value) if isinstance(value, str) else value
