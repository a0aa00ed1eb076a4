"""A config, resolved into hardware and the jobs that it runs."""

import logging
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ropewalk.base.errors import InputError, located
from ropewalk.config.schema import Config
from ropewalk.design.base import Design
from ropewalk.design.kinds import load_config

_log = logging.getLogger(__name__)


def design_class(config: Config) -> Any:
    found: type | str | None
    if config.is_system:
        found = f"{__name__}.programmed:ProgrammedSystem" if config.sequencer else f"{__name__}.system:RegisterSystem"
    elif config.sequencer:
        found = f"{__name__}.sequencer:SequencerDesign"
    else:
        found = config.kinds[0].on_memory if config.interface == "axi" else config.kinds[0].on_streams
    return resolve_name(found) if isinstance(found, str) else found


def build_design(config: Config) -> Design:
    """Returns the design that a config describes, and makes every choice that the config leaves open."""
    if config.interface != "axi" and "bus" in config.model_fields_set:
        _log.warning("ignoring bus: this design has streams; for one on memory, set interface: axi")
    design = design_class(config)(config)
    if config.name in design.pins:
        raise InputError(f'name: simulators confuse a module named "{config.name}" with its port; choose another name')
    return design


def load_design(source: str | Path, overrides: Iterable[str] = ()) -> Design:
    """Reads a config and returns its design. It is `load_config` followed by `build_design`.

    `source` is a path or the name of a shipped config. Each of `overrides` is a `KEY=VALUE`, as for `--set`.
    """
    config = load_config(source, overrides)
    with located(source):
        return build_design(config)
