"""Gives each operation a unit and each tensor a type."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ropewalk.base.errors import InputError
from ropewalk.design.unit import Unit
from ropewalk.dtypes import ElementType
from ropewalk.graph.operations import Compute, Contraction, ModelGraph, Operation
from ropewalk.graph.tensors import Tensor, View

_ARRAYS = {
    False: "an array for a plain product of two floats, such as Y[t, o] += X[t, d] * W[o, d] in the config chat",
    True: "an array for int8 with zero points, a bias and a scale, and no ReLU, such as those of the config vision",
}


class Match(NamedTuple):
    unit: str
    types: Mapping[str, Sequence[ElementType]]


def match(operation: Operation, units: Mapping[str, Unit]) -> Match:
    """The quickest unit that can do it, or better, that takes its tensors in the types that they have."""
    found = [Match(name, types) for name, unit in units.items() if (types := unit.operand_types(operation))]
    if not found:
        plain = "a vector unit" if isinstance(operation, Compute) else "a rope unit"
        needs = _ARRAYS[operation.is_quantised] if isinstance(operation, Contraction) else plain
        raise InputError(f"{operation.name} needs {needs}, and this config has none")
    return min(found, key=lambda x: (len(_misfits(operation, x)), len(found) > 1 and units[x.unit].effort(operation)))


def checked_match(operation: Operation, units: Mapping[str, Unit]) -> Match:
    found = match(operation, units)
    for name, view in _misfits(operation, found).items():
        taken = ", ".join(x.name for x in found.types[name])
        tensor = "its result" if view.tensor.name == operation.name else view.tensor.name
        raise InputError(
            f"{operation.name} needs {tensor} as {view.type}, a format that the {found.unit} unit lacks; it has {taken}"
        )
    return found


def _misfits(operation: Operation, found: Match) -> dict[str, View]:
    views = operation.views.items()
    return {name: x for name, x in views if x.type and not (x.type in found.types[name] and x.keeps_cells(x.type))}


def choose_types(graph: ModelGraph, units: Mapping[str, Unit]) -> None:
    """A type that suits all of a tensor's users, if there is one, and else the best for the first.

    So the vector unit writes a product's factor in blocks, as part of whatever makes it.
    """
    choices: dict[Tensor, list[list[ElementType]]] = defaultdict(list)
    for operation in graph.operations:
        types = match(operation, units).types
        for name, view in operation.views.items():
            # It could read blocks, but would lose precision for no reason.
            is_exact = isinstance(operation, Compute) and name in operation.inputs
            fitting = (x for x in types[name] if view.keeps_cells(x) and not (is_exact and x.is_packed))
            # A view that no type suits is read through a copy.
            choices[view.tensor].append(list(fitting) or ([] if choices[view.tensor] else list(types[name])))
    for tensor, (first, *others) in choices.items():
        tensor.type = tensor.type or next((x for x in first if all(x in each for each in others)), first[0])


def convert(graph: ModelGraph, units: Mapping[str, Unit]) -> None:
    """Puts a copy between a unit and each result that is in a type that it does not read."""
    operations: list[Operation] = []
    copies: dict[tuple[View, ElementType], View] = {}
    for operation in graph.operations:
        found, inputs = match(operation, units), dict(operation.inputs)
        for name, view in _misfits(operation, found).items():
            if name in inputs and view.tensor.role != "constant" and not isinstance(operation, Compute):
                key = (view, found.types[name][0])
                if key not in copies:
                    copies[key] = Tensor(f"{view.tensor.name}.as_{name}", view.shape, type=key[1]).whole
                    operations.append(Compute(copies[key].tensor.name, {"x": view}, {"y": copies[key]}, "y = x"))
                inputs[name] = copies[key]
        operations.append(replace(operation, inputs=inputs))
        written = {x.tensor for x in operation.outputs.values()}
        copies = {key: copy for key, copy in copies.items() if key[0].tensor not in written}
    graph.operations = operations
