"""Workloads from our configs and from other tools' files. The file's suffix chooses the reader."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.config.loader import module_name, read_config
from ropewalk.config.nest import build_kernel, require_sum
from ropewalk.config.overrides import apply_overrides
from ropewalk.design import kinds
from ropewalk.design.kinds import parse_config
from ropewalk.importers.configs import read_source
from ropewalk.importers.huggingface.layers import read_model
from ropewalk.importers.scalesim.topology import read_topology
from ropewalk.importers.workload import Layer, Workload

_SETTABLE = ("kernel", "bus", "name")
_SIZES = ("loops", "strides", "shapes")


def load_workload(source: str | Path, *, tokens: int | None = None, overrides: Iterable[str] = ()) -> Workload:
    """`source` is a config, a SCALE-Sim topology or, with `tokens`, a Hugging Face config.json.

    `overrides` are as for `--set`, on `kernel`, `bus` and `name`.
    """
    path, overrides = Path(source), list(overrides)
    suffix = path.suffix.lower()
    with located(source):
        if suffix == ".json":
            if tokens is None:
                raise InputError("a model's sizes depend on how many tokens it reads; add --tokens, such as 512")
            if not 1 <= tokens <= limits.BOUND:
                raise InputError(f"--tokens: expected a number from 1 to {limits.BOUND:,}, not {tokens}")
            # Every model's file is called config.json.
            name = None if path.stem.lower() == "config" else module_name(path.stem)
            try:
                return _network(read_model(read_source(path), tokens, name), overrides)
            except RecursionError:
                raise InputError("its brackets nest too deeply; give a Hugging Face model's config.json") from None
        if tokens is not None:
            raise InputError("--tokens is for a model's config.json, and this file gives its own sizes; leave it out")
        if suffix in (".csv", ".tsv"):
            return _network(read_topology(read_source(path), module_name(path.stem)), overrides)
        if suffix == ".cfg":
            raise InputError("a SCALE-Sim .cfg holds an array and no layers; give a topology CSV, or use import")
        document = read_config(source)
        parts = [key for kind in kinds.Config.KINDS for key in kind.sections if kind.name != "array"]
        if others := [key for key in (*parts, "units", "sequencer") if document.get(key) is not None]:
            if document.get("kernel") is None:
                raise InputError(f"{others[0]} has no one array to choose; give a config with a kernel")
            raise InputError(
                f"the search is for an array alone; give a copy of this config without {' and '.join(others)}"
            )
        return _one_layer(document, overrides)


def _one_layer(document: dict[str, Any], overrides: list[str]) -> Workload:
    for override in overrides:
        key = override.partition("=")[0].strip()
        if key.split(".")[0] not in _SETTABLE:
            raise InputError(f"--set {key}: the search chooses the array; set only keys of {', '.join(_SETTABLE)}")
    document = apply_overrides(document, overrides)
    if document.get("kernel") is None:
        raise InputError("kernel: this key is missing; add it")
    # The schema wants an array beside a kernel, and any will do.
    config = parse_config(document | {"spacetime": {"auto": {"pes": 1}}})
    assert config.kernel
    require_sum(build_kernel(config.kernel), "so there is nothing to search; spacetime.auto chooses among its arrays")
    strides = {name: values[0] for name, values in config.kernel.strides.items()}
    return Workload(config.name, config.kernel, (Layer(config.name, dict(config.kernel.loops), strides),), config.bus)


def _network(read: Workload, overrides: list[str]) -> Workload:
    first = _one_layer({"name": read.name, "kernel": read.kernel.model_dump(exclude_unset=True)}, overrides)
    for key in _SIZES:
        if getattr(first.kernel, key) != getattr(read.kernel, key):
            raise InputError(f"--set kernel.{key}: each layer takes its sizes from the file; change them there")
    return Workload(first.name, first.kernel, read.layers, first.bus, read.notes)
