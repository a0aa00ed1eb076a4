"""A graph's contraction as jobs of an array, whose kernel is matched to it by their subscripts."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.dtypes import ElementType
from ropewalk.graph.operations import Contraction, Operation
from ropewalk.graph.sizes import Size, most
from ropewalk.graph.tensors import Placed
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Access

# So that the golden model, which takes a job whole, stays within its limits.
_FACTOR_ELEMENTS = limits.TENSOR_ELEMENTS // 2


class _Axis(NamedTuple):
    """An index, with its stride in each operand that has it."""

    size: Size
    strides: dict[str, int]


def operand_types(kernel: Kernel, operation: Operation) -> dict[str, Sequence[ElementType]] | None:
    if not (accesses := _match(kernel, operation)):
        return None
    factors = {name: sorted(kernel.port_type(accesses[name].tensor).options, key=lambda x: -x.bits) for name in "ab"}
    return {**factors, "y": [kernel.result_type]}


def _match(kernel: Kernel, operation: Operation) -> dict[str, Access] | None:
    """The kernel must be a plain product of two floats. The factors that have the outputs' last axes are paired."""
    if not (isinstance(operation, Contraction) and kernel.is_sum and kernel.result_type.is_float):
        return None
    factors, output, indices = kernel.statement.factors, kernel.output, operation.indices
    is_plain = all(x.lone_loop for access in kernel.accesses for x in access.subscripts)
    has_extras = kernel.accumulate or kernel.shapes or (kernel.stage and kernel.stage.relu)
    if has_extras or not is_plain or len(factors) != 2 or len(kernel.inputs) != 2 or len(kernel.accesses) != 3:
        return None
    is_straight = factors[1].uses(output.subscripts[-1].lone_loop) == (indices["y"][-1] in indices["b"])
    return dict(zip("ab" if is_straight else "ba", factors, strict=True)) | {"y": output}


def lower(kernel: Kernel, operation: Operation, views: Mapping[str, Placed]) -> Iterator[dict[str, Size]]:
    """A loop takes an axis that the same operands have. Each index of an axis that is left over is a job."""
    accesses = _match(kernel, operation)
    assert accesses and isinstance(operation, Contraction)
    axes, taken = _axes(operation.indices, views), {}
    for loop in reversed(list(kernel.loops)):
        users = {name for name, access in accesses.items() if access.uses(loop)}
        fitting = (x for x in reversed(axes) if x.strides.keys() == users)
        if axis := max(fitting, key=lambda x: (not isinstance(x.size, int), most(x.size)), default=None):
            axes.remove(axis)
        taken[loop] = axis or _Axis(1, dict.fromkeys(users, 0))
    if any("y" not in x.strides or not isinstance(x.size, int) for x in axes):
        raise InputError(
            f"the kernel {kernel.statement} has too few loops for it; use one such as Y[t, o] += X[t, d] * W[o, d]"
        )

    columns = kernel.output.subscripts[-1].lone_loop or ""
    width, strides = taken[columns]
    others = prod(most(x.size) for loop, x in taken.items() if loop != columns and "y" not in x.strides)
    step = max(_FACTOR_ELEMENTS // others, 1) if isinstance(width, int) else most(width)
    for *index, first in product(*(range(most(x.size)) for x in axes), range(0, most(width), step)):
        settings = {f"{loop}_bound": x.size for loop, x in taken.items()}
        settings[f"{columns}_bound"] = min(step, width - first) if isinstance(width, int) else width
        for name, access in accesses.items():
            view, tensor = views[name], access.tensor
            offset = sum(n * x.strides.get(name, 0) for n, x in zip(index, axes, strict=True))
            settings[f"{tensor}_address"] = view.address + offset + first * strides.get(name, 0)
            for n, subscript in enumerate(access.subscripts):
                settings[f"{tensor}_stride{n}"] = taken[subscript.lone_loop or ""].strides[name]
            if tensor in kernel.listed:
                settings[f"{tensor}_type"] = next(x.code for x in kernel.listed[tensor] if x == view.type)
        yield settings


def _axes(indices: Mapping[str, str], views: Mapping[str, Placed]) -> list[_Axis]:
    """Neighbours become one where they follow each other in every operand."""
    axes: list[_Axis] = []
    for letter in dict.fromkeys(indices["y"] + indices["a"]):
        places = {name: letters.index(letter) for name, letters in indices.items() if letter in letters}
        size = next(views[name].shape[n] for name, n in places.items())
        strides = {name: views[name].strides[n] for name, n in places.items()}
        if size == 1 and "y" in strides:
            continue
        if axes and isinstance(size, int) and axes[-1].strides == {name: size * x for name, x in strides.items()}:
            size = axes.pop().size * size
        axes.append(_Axis(size, strides))
    return axes
