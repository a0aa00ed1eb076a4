"""A config, resolved into hardware and the jobs that it runs."""

import logging
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name

from ropewalk.base.errors import InputError, located
from ropewalk.config.loader import load_config
from ropewalk.config.schema import Config
from ropewalk.design.base import Design

_log = logging.getLogger(__name__)

# By unit and interface. Each is imported when it is needed, as a short run is mostly imports.
_DESIGNS = {
    ("kernel", "stream"): "array.stream:ArrayDesign",
    ("kernel", "axi"): "array.accelerator:ArrayAccelerator",
    ("rope", "stream"): "rope.stream:RopeDesign",
    ("rope", "axi"): "rope.operator:RopeOperatorDesign",
    ("sequencer", "stream"): "sequencer:SequencerDesign",
    ("sequencer", "axi"): "programmed:ProgrammedSystem",
    ("units", "axi"): "system:RegisterSystem",
}


def build_design(config: Config) -> Design:
    given = {
        "bus": "bus" in config.model_fields_set,
        "spacetime.on_chip_bytes": config.spacetime and config.spacetime.on_chip_bytes,
    }
    if config.interface != "axi" and (unused := [key for key, is_set in given.items() if is_set]):
        _log.warning("ignoring %s: this design has streams; for one on memory, set interface: axi", ", ".join(unused))
    lead = "units" if config.parts == ("kernel", "rope") else config.parts[-1]
    design = resolve_name(f"{__name__}.{_DESIGNS[lead, config.interface]}")(config)
    if config.name in design.pins:
        raise InputError(f'name: simulators confuse a module named "{config.name}" with its port; choose another name')
    return design


def load_design(source: str | Path, overrides: Iterable[str] = ()) -> Design:
    """`source` is a path or the name of a shipped config; `overrides` are as for `--set`."""
    config = load_config(source, overrides)
    with located(source):
        return build_design(config)
