"""The files that take a design into an FPGA project."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from ropewalk.design.base import Design
from ropewalk.flow.driver import templates
from ropewalk.flow.project.testbench import testbench_files
from ropewalk.flow.project.timing_diagram import trace

_log = logging.getLogger(__name__)

# A place to start from, not a measurement.
_MEGAHERTZ = 100
# Icarus takes some seconds over this many cycles of an integer multiplier. A float one and the control count as many.
_DIAGRAM_WORK, _FLOAT_COST, _CONTROL_COST = 400_000, 40, 50
# What follows the design's name in a file's, and its template.
_FILES = {
    ".ports.md": "datasheet.md.jinja",
    ".core": "fusesoc.core.jinja",
    ".sdc": "clock.sdc.jinja",
    ".xdc": "clock.sdc.jinja",
    ".lpf": "clock.lpf.jinja",
    "_hw.tcl": "platform_designer.tcl.jinja",
}


def project_files(
    design: Design, description: dict[str, Any], target: str | None, portable: Callable[[], bytes]
) -> dict[str, str]:
    """By file name. `description` is what `NAME.json` holds, and `portable` gives the Verilog to simulate."""
    facts: dict[str, Any] = {"name": design.name, "design": description, "target": target, "megahertz": _MEGAHERTZ}
    bench = testbench_files(design, facts)
    if not bench:
        _log.warning("%s gets no testbench: it has no job with an output small enough for vector files", design.name)
    facts |= {"bench_files": list(bench), "plain_pins": list(design.pins)}
    facts["notes"] = design.command_notes, design.order_notes
    facts |= {"specification": design.specification(), "timing": None}
    job = design.small_job(np.random.default_rng(0))
    cost = design.macs * (_FLOAT_COST if any(x.type.is_float for x in design.output_ports) else 1) + _CONTROL_COST
    if job and job.predicted_cycles * cost <= _DIAGRAM_WORK:
        facts |= {"timing": trace(design.name, description["ports"], portable(), bench), "command": job.command}
    rendered = {suffix: templates().get_template(f"project/{x}").render(facts) for suffix, x in _FILES.items()}
    return {design.name + suffix: text for suffix, text in rendered.items()} | bench
