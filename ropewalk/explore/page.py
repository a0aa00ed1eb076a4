"""The report as one HTML file that needs no other."""

import io
import warnings
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, PercentFormatter

from ropewalk.explore import tables
from ropewalk.explore.tables import Row

_BLUE, _GREY = "#0b5cad", "#b4bcc6"
# A layer's name is text, though it may hold dollar signs. Fixed ids keep the file the same from run to run.
_STYLE: dict[Any, Any] = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "ropewalk", "font.size": 9}
_MOST_BARS = 40
_LABEL = 24


def page(report: Row, everything: list[Row]) -> str:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        best, front = report["designs"][0], _front(report["designs"], everything, report["family"])
        plots = {"front": front, "layers": _layers(best["layers"] + best["operations"])}
    template = jinja2.Template(Path(__file__).with_name("page.html.jinja").read_text(), autoescape=True)
    return template.render(report=report, plots=plots, tables=tables)


def _front(designs: list[Row], everything: list[Row], family: str) -> Markup:
    figure, front = Figure((11, 3.6), layout="constrained"), [x for x in designs if x["pareto"]]
    shown = [x for x in everything if x["cycles"] <= 2 * front[-1]["cycles"]]
    for axes, key in zip(figure.subplots(1, 3, sharey=True), ("luts", "dsps", "brams"), strict=True):
        for rows, style in ((shown, {"c": _GREY, "s": 6, "label": "ranked"}), (front, {"c": _BLUE, "label": "front"})):
            axes.scatter([x[key] for x in rows], [x["cycles"] for x in rows], linewidths=0, **style)
        axes.set(xlabel=f"{tables.RESOURCES[key]} on {family}, estimated", yscale="log")
        axes.xaxis.set_major_formatter(EngFormatter())
        axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter=EngFormatter())
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("cycles over all layers")
    figure.axes[-1].legend()
    return _inline(figure)


def _layers(layers: list[Row]) -> Markup:
    """The longest ones, in the network's order."""
    longest = sorted(range(len(layers)), key=lambda n: -layers[n]["cycles"])[:_MOST_BARS]
    layers = [layers[n] for n in sorted(longest)]
    figure = Figure((11, 0.9 + 0.21 * len(layers)), layout="constrained")
    cycles, busy = figure.subplots(1, 2, sharey=True)
    places = range(len(layers))
    cycles.barh(places, [float(x["cycles"]) for x in layers], color=_BLUE)
    cycles.set_yticks(places, [x["name"][:_LABEL] for x in layers])
    cycles.set(xlabel="cycles", ylim=(len(layers) - 0.4, -0.6))
    cycles.xaxis.set_major_formatter(EngFormatter())
    busy.barh(places, [x["utilization"] for x in layers], color=_BLUE)
    busy.set(xlabel="multipliers busy", xlim=(0, 1))
    busy.xaxis.set_major_formatter(PercentFormatter(1))
    return _inline(figure)


def _inline(figure: Figure) -> Markup:
    figure.savefig(text := io.StringIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])
