"""Graphs as a workload. The compiler's passes give each operation to a unit like those of `vision` and `chat`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any, TypeVar

from ropewalk.base.errors import InputError, located
from ropewalk.compiler.lowering import prepare
from ropewalk.compiler.matching import checked_match
from ropewalk.config.loader import read_config
from ropewalk.design import build_design
from ropewalk.design.array.accelerator import ArrayAccelerator
from ropewalk.design.array.lowering import best_fits
from ropewalk.design.kinds import parse_config
from ropewalk.design.system import System
from ropewalk.design.unit import Unit
from ropewalk.dtypes import BLOCK, F32, INT8, BlockType
from ropewalk.dtypes.elements import Q8_0
from ropewalk.explore.models import Model
from ropewalk.graph.operations import Compute, Contraction, Operation, Rotation
from ropewalk.graph.sizes import evaluate, most
from ropewalk.importers.language.sources import is_onnx
from ropewalk.importers.workload import DEPTHWISE, PRODUCT, Layer, Task, Workload, convolution_kind

_LAYER_NUMBER = re.compile(r"^layers\.\d+\.")
Work = TypeVar("Work", Layer, Task)


def graph_workload(models: Sequence[Model]) -> Workload:
    """Its units are those that some operation needs, with the formats that they need."""
    vision = read_config("vision")
    sections = _units(models, vision["units"])
    system = build_design(parse_config({"name": "template", "units": sections}))
    assert isinstance(system, System)
    layers, tasks, notes = list[Layer](), list[Task](), list[str]()
    for model in models:
        with located(model.source):
            work = list(_work(model, system.units))
        own = [x for x in work if isinstance(x, Layer)], [x for x in work if isinstance(x, Task)]
        if not own[0]:
            raise InputError(f"{model.source}: has no convolution or matrix product, so there is no array to choose")
        layers += own[0] if is_onnx(model.source) else _gathered(own[0])
        tasks += own[1] if is_onnx(model.source) else _gathered(own[1])
        notes += [f"{model.name}: {x}" if models[1:] else x for x in model.notes]

    kernels = {
        x.unit: system.units[x.unit].config.kernel.model_copy(update={"loops": x.loops}) for x in reversed(layers)
    }
    helpers = {unit: x for unit, x in sections.items() if any(task.unit == unit for task in tasks)}
    if "vector" in helpers:
        used = {x.type for task in tasks if task.unit == "vector" for x in task.operation.views.values()}
        # A cache of values in blocks is written a byte at a time.
        caches = {INT8} if any(x.element.is_packed and not is_onnx(x.source) for x in models) else set()
        helpers["vector"]["vector"]["formats"] = sorted(map(str, used | caches | {F32}))
    sequencer = (vision if any(is_onnx(x.source) for x in models) else read_config("chat"))["sequencer"]
    if models[0].element != Q8_0:
        notes.append(f"the float matrices are in {models[0].element}, so give compile --weights {models[0].element}")
    kernel = kernels.pop(unit := layers[0].unit)
    rest: dict[str, Any] = {"other_kernels": kernels, "helpers": helpers, "tasks": tuple(tasks), "sequencer": sequencer}
    return Workload(models[0].name, kernel, tuple(layers), notes=tuple(notes), unit=unit, **rest)


def _units(models: Sequence[Model], vision: Mapping[str, Any]) -> dict[str, Any]:
    """An array's grid here only decides which of an operation's axes each loop takes."""
    operations = [x for model in models for graph, _ in model.graphs for x in graph.operations]
    views = [view for x in operations for view in x.views.values()]
    element, held = models[0].element, {x.type for x in views if isinstance(x.type, BlockType)}
    blocks = sorted(map(str, held | {Q8_0})) if held or element.is_packed else []
    types = {"X": Q8_0.name, "W": blocks if blocks[1:] else Q8_0.name} if blocks else dict.fromkeys("XW", element.name)
    loops: dict[str, Any] = {"t": 1, "o": 1, "i": BLOCK}
    kernel = {"loops": loops, "body": "Y[t, o] += X[t, i] * W[o, i]", "types": types | {"Y": "f32"}}
    units: dict[str, Any] = {
        "array": {"kernel": kernel, "spacetime": {"space": {"t": 1}, "tile": loops, "order": list(loops)}}
    }
    if any(isinstance(x, Contraction) and x.is_quantised for x in operations):
        units |= {name: x for name, x in vision.items() if "kernel" in x}
    if heads := [most(x.shape[-1]) for x in operations if isinstance(x, Rotation)]:
        units["rope"] = {"rope": {"dtype": "f32", "head_dim": max(heads), "lanes": 1, "shape": {"seq": 2, "heads": 3}}}
    formats = sorted({"f32", "int8", *(blocks or [element.name])})
    vector = {"lanes": 1, "shape": [2, 64], "types": {"x": "f32", "y": "f32"}, "body": ["y = x"], "formats": formats}
    return units | {"vector": {"vector": vector}}


def _work(model: Model, units: Mapping[str, Unit]) -> Iterator[Layer | Task]:
    for graph, runs in model.graphs:
        prepare(graph, units)
        for operation in graph.operations:
            name, kind = _LAYER_NUMBER.sub("", operation.name), _kind(operation)
            unit = units[chosen := checked_match(operation, units).unit]
            for sized, count in ((x, n) for arguments, n in runs if (x := _sized(operation, arguments))):
                if isinstance(unit, ArrayAccelerator):
                    with located(operation.name):
                        yield replace(_layer(name, sized, unit, count), kind=kind, workload=model.name, unit=chosen)
                else:
                    yield Task(name, sized, count, kind, model.name, chosen)


def _sized(operation: Operation, arguments: Mapping[str, int]) -> Operation | None:
    """As it is in one pass, or None if that skips it."""
    sized = operation.with_views(
        lambda _, x: replace(x, shape=tuple(evaluate(n, arguments) for n in x.shape), starts=(0,) * len(x.starts))
    )
    return None if any(0 in x.shape for x in sized.views.values()) else sized


def _layer(name: str, operation: Operation, unit: ArrayAccelerator, count: int) -> Layer:
    """Of equal fits, it takes the one that keeps an image's rows and columns, as most layers must, with long runs."""
    views = {name: view.placed(0) for name, view in operation.views.items()}
    loops, innermost = unit.kernel.parallel_loops, unit.kernel.statement.factors[0].subscripts[-1].terms[0][0]
    fit = max(
        best_fits(unit.kernel, unit.mapping, operation, views),
        key=lambda x: (sum(x.kernel.loops[loop] > 1 for loop in loops), x.kernel.loops[innermost]),
    )
    strides = dict(zip(fit.kernel.strides, fit.kernel.variant, strict=True))
    types = dict.fromkeys(fit.kernel.listed, views["b"].type.name)
    # A row of blocks is dense, and has no stride for a single element.
    pitches = {} if fit.kernel.block_loop else fit.strides
    return Layer(name, dict(fit.kernel.loops), strides, count * fit.jobs, types=types, pitches=pitches)


def _kind(operation: Operation) -> str:
    if isinstance(operation, Contraction):
        if operation.inputs["b"].tensor.role != "constant":
            return "attention"
        sizes = dict(zip(operation.indices["b"], map(most, operation.inputs["b"].shape), strict=True))
        if "g" not in sizes:
            return PRODUCT
        return DEPTHWISE if sizes["i"] == 1 < sizes["g"] else convolution_kind(prod(sizes.get(x, 1) for x in "pqu"))
    if not isinstance(operation, Compute):
        return "RoPE"
    if operation.calls >= {"exp", "sum"}:
        return "softmax"
    if "mean" in operation.calls and operation.calls & {"sqrt", "rsqrt"}:
        return "normalisation"
    read = [x.tensor for x in operation.inputs.values() if x.tensor.role != "constant"]
    return "pooling" if len(set(read)) < len(read) else "elementwise"


def _gathered(work: Iterable[Work]) -> list[Work]:
    """Jobs of one kind and size become one, under all their names."""
    groups: dict[object, list[Work]] = {}
    for x in work:
        groups.setdefault((x.kind, x.size), []).append(x)
    names = [", ".join(dict.fromkeys(x.name for x in group)) for group in groups.values()]
    found = []
    for name, (first, *others) in zip(names, groups.values(), strict=True):
        # Experts differ only in their share of the tokens, and so do batches.
        name += f" (t = {first.loops['t']})" if isinstance(first, Layer) and names.count(name) > 1 else ""
        found.append(replace(first, name=name, repeats=first.repeats + sum(x.repeats for x in others)))
    return found
