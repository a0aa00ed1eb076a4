"""Workloads from our configs, from models and from other tools' files. The file's suffix chooses the reader."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.config.loader import module_name, read_config
from ropewalk.config.nest import build_kernel, require_sum
from ropewalk.config.overrides import apply_overrides
from ropewalk.design import kinds
from ropewalk.design.kinds import parse_config
from ropewalk.explore.graphs import graph_workload
from ropewalk.explore.models import is_model, read_models
from ropewalk.importers.configs import read_source
from ropewalk.importers.scalesim.topology import read_topology, together
from ropewalk.importers.workload import Layer, Workload

_SETTABLE = ("kernel", "bus", "name")
_SIZES = ("loops", "strides", "shapes")


def load_workload(
    source: str | Path | Sequence[str | Path],
    *,
    tokens: int | None = None,
    context: int | None = None,
    weights: str | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    overrides: Iterable[str] = (),
) -> Workload:
    """Reads the work that `explore_designs` chooses hardware for.

    `source` is a config, a SCALE-Sim topology, a model's file or folder, or a list of those.

    A language model reads `tokens` at once, which are the last of its `context`. `weights` and `shapes` are as for
    `compile_model`. `overrides` are as for `--set`, on `bus`, `name` and the `kernel` that has the most work.
    """
    sources = [source] if isinstance(source, str | Path) else list(dict.fromkeys(source))
    if not 1 <= len(sources) <= limits.WORKLOADS:
        raise InputError(f"give 1 to {limits.WORKLOADS} workloads, not {len(sources):,}")
    overrides = list(overrides)
    models = read_models([x for x in sources if is_model(x)], tokens, context, weights, shapes or {})
    topologies, parts = [], [graph_workload(models)] if models else []
    names = [x.name for x in models]

    def owned(workload: Workload) -> Workload:
        """With a name that no other has, on each of its layers."""
        names.append(name := workload.name + f"_{len(names) + 1}" * (workload.name in names))
        return replace(workload, name=name, layers=tuple(replace(x, workload=name) for x in workload.layers))

    for each in (x for x in sources if not is_model(x)):
        with located(each):
            if Path(each).suffix.lower() in (".csv", ".tsv"):
                topologies.append(owned(read_topology(read_source(Path(each)), module_name(Path(each).stem))))
                continue
            if not sources[1:]:
                return owned(_one_layer(_document(each), overrides))
            parts.append(owned(_one_layer(_document(each), [])))
    with located(", ".join(map(str, sources))):
        return _overridden(_joined([*parts, together(topologies)] if topologies else parts), overrides)


def _document(source: str | Path) -> dict[str, Any]:
    if Path(source).suffix.lower() == ".cfg":
        raise InputError("a SCALE-Sim .cfg holds an array and no layers; give a topology CSV, or use import")
    document = read_config(source)
    parts = [key for kind in kinds.Config.KINDS for key in kind.sections if kind.name != "array"]
    if others := [key for key in (*parts, "units", "sequencer") if document.get(key) is not None]:
        if document.get("kernel") is None:
            raise InputError(f"{others[0]} has no one array to choose; give a config with a kernel, or a model")
        raise InputError(f"a config is searched as one array; give a copy of this one without {' and '.join(others)}")
    return document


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


def _joined(parts: Sequence[Workload]) -> Workload:
    """Kernels that differ only in their bounds share an array. The one with the most work leads."""
    whole, *others = parts
    kernels, layers, notes = whole.kernels, list(whole.layers), list(whole.notes)
    for part in others:
        alike = (unit for unit, x in kernels.items() if part.kernel.model_copy(update={"loops": x.loops}) == x)
        unit = next(alike, f"array{len(kernels) + 1}")
        kernels.setdefault(unit, part.kernel)
        layers += [replace(x, unit=unit) for x in part.layers]
        notes += part.notes
    limits.check("the number of units", len(kernels) + len(whole.helpers), limits.UNITS)
    name = "_".join(dict.fromkeys(x.workload for x in layers))[: limits.NAME_LENGTH]
    further = {unit: x for unit, x in kernels.items() if unit != whole.unit}
    whole = replace(whole, name=name, layers=tuple(layers), notes=tuple(dict.fromkeys(notes)), other_kernels=further)
    return whole.led_by(max(kernels, key=lambda unit: sum(x.work for x in layers if x.unit == unit)))


def _overridden(read: Workload, overrides: list[str]) -> Workload:
    first = _one_layer({"name": read.name, "kernel": read.kernel.model_dump(exclude_unset=True)}, overrides)
    for key in _SIZES:
        if getattr(first.kernel, key) != getattr(read.kernel, key):
            raise InputError(f"--set kernel.{key}: each layer takes its sizes from the file; change them there")
    if first.kernel != read.kernel and read.tasks:
        # A graph's layouts were chosen for its own kernel.
        layers = tuple(replace(x, types={}, pitches={}) if x.unit == read.unit else x for x in read.layers)
        read = replace(read, layers=layers, notes=(*read.notes, "with --set kernel, compile may refuse the designs"))
    return replace(read, name=first.name, kernel=first.kernel, bus=first.bus)
