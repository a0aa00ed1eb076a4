"""Compiles operations on tensors into commands, with the barriers that their tensors call for."""

from collections.abc import Mapping, Sequence
from functools import partialmethod
from itertools import count
from typing import Any

import numpy as np

from ropewalk.base.errors import InputError, located
from ropewalk.design.base import Job
from ropewalk.design.unit import Unit
from ropewalk.dtypes import Array, whole
from ropewalk.system import codegen
from ropewalk.system.spec import find_unit
from ropewalk.system.steps import Step, is_address, set_barriers
from ropewalk.system.tensors import Declared, Layout

# Of numpy's exact test for overlap. Past it, two views are taken to overlap.
_OVERLAP_WORK = 10_000


class Graph:
    """Tensors are numpy arrays that only stand for their places, so that slices, reshapes and transposes work.

    Operations are issued in the order in which they were added.
    """

    def __init__(self, units: Mapping[str, Unit]) -> None:
        self.units, self.tensors = units, Layout()
        self._arrays: dict[str, Array] = {}
        self._constants: dict[tuple[str, str], Array] = {}
        self._operations: list[Step] = []

    def input(self, name: str, type: str, shape: Sequence[int], *, below: int | None = None) -> Array:
        return self._array(self.tensors.declare(name, type, _shape(name, shape), is_input=True, below=below))

    def output(self, name: str, type: str, shape: Sequence[int]) -> Array:
        """It starts as zeros, and later operations may read it."""
        return self._array(self.tensors.declare(name, type, _shape(name, shape), is_input=False, below=None))

    def add(self, unit: str, tensors: Mapping[str, Array], **options: Any) -> None:
        """A job on that unit. `tensors` has all of its tensors, the output too; `options` are those of its `job`."""
        unit = find_unit(unit, self.units)
        with located(f"operation {len(self._operations)}"):
            for name in self.units[unit].packed_tensors(tensors):
                options = self._with_declaration(name, np.asarray(tensors[name]), options)
            self.add_job(unit, self.units[unit].job(dict(tensors), **options), tensors)

    array, rope, vector = partialmethod(add, "array"), partialmethod(add, "rope"), partialmethod(add, "vector")

    def add_job(self, unit: str, job: Job, views: Mapping[str, Array]) -> None:
        design = self.units[unit]
        constants = {name: self._constant(unit, text) for name, text in design.constants(job).items()}
        operands, places, offsets = design.operands(job), {}, {}
        for name, operand in operands.items():
            if name not in views and name not in constants:
                needed = ", ".join(x for x in operands if x not in constants)
                raise InputError(f"{name} is not given; the {unit} unit needs {needed}")
            view = constants[name].view(operand.dtype) if name in constants else views[name]
            if (view.shape, view.dtype) != (operand.shape, operand.dtype):
                wanted = f"{operand.dtype} of shape {list(operand.shape)}"
                raise InputError(f"{name} is {view.dtype} of shape {list(view.shape)}; this job needs {wanted}")
            tensor, offset = self._find(name, view)
            strides = tuple(stride * (size > 1) for size, stride in zip(view.shape, view.strides, strict=True))
            places[name] = operand.place(tensor.offset + offset, strides)
            offsets[name] = tensor.name + (f" + {offset}" if offset else "")
        settings = design.settings(job, places)
        design.registers.writes(settings)
        outputs = {name: views[name] for name in design.outputs(job)}
        inputs = {name: views[name] for name in operands if name in design.contents(job) and name not in constants}
        for output, written in outputs.items():
            for name, view in (inputs | outputs).items():
                in_place = name == output or (name in design.in_place_inputs(job) and places[name] == places[output])
                if not in_place and _overlap(view, written):
                    raise InputError(f"{name} overlaps {output}; give the output a place of its own")
        addresses = {register: offsets[name] for register, name in design.address_registers(job).items()}
        used = {name: x for name, x in (settings | addresses).items() if name in addresses or not is_address(name)}
        self._operations.append(Step(unit, used, [*inputs.values()], [*outputs.values()]))

    def _constant(self, unit: str, text: str) -> Array:
        """Jobs with the same one share it."""
        if (unit, text) not in self._constants:
            name = next(x for n in count() if (x := f"{unit[:30]}_data{n}") not in self.tensors)
            tensor = self.tensors.constant(name, unit, text, self.units[unit].constant(text))
            self._constants[unit, text] = self._array(tensor)
        return self._constants[unit, text]

    def assembly(self, *, overlap: bool = True) -> str:
        """The program. Without `overlap`, each operation waits for the one before."""
        set_barriers(self._operations, list(self.units), _overlap, in_series=not overlap)
        commands = codegen.assembly(self._operations, {name: x.registers for name, x in self.units.items()})
        return "\n".join([*map(str, self.tensors.values()), *commands]) + "\n"

    def _array(self, tensor: Declared) -> Array:
        self._arrays[tensor.name] = np.zeros(tensor.shape, tensor.dtype)
        return self._arrays[tensor.name]

    def _with_declaration(self, name: str, view: Array, options: dict[str, Any]) -> dict[str, Any]:
        """Bytes tell neither their type nor how much of a last cell is used."""
        tensor, offset = self._find(name, view)
        if not tensor.element.is_packed or not view.ndim:
            return options
        *outer, size = tensor.element.value_shape(view.shape)
        if (offset + view.shape[-1]) % tensor.shape[-1] == 0:
            size -= -tensor.sizes[-1] % tensor.element.per_cell
        declared = {"types": tensor.type, "shapes": (*outer, size)}
        return options | {key: {name: value, **options.get(key, {})} for key, value in declared.items()}

    def _find(self, name: str, view: Array) -> tuple[Declared, int]:
        backwards = any(stride < 0 and size > 1 for size, stride in zip(view.shape, view.strides, strict=True))
        for tensor, array in zip(self.tensors.values(), self._arrays.values(), strict=True):
            if not backwards and 0 <= (offset := view.ctypes.data - array.ctypes.data) < array.nbytes:
                return tensor, offset
        raise InputError(f"{name} is a copy or runs backwards; give a view of one of this graph's tensors")


def _overlap(one: Array, other: Array) -> bool:
    try:
        return bool(np.shares_memory(one, other, max_work=_OVERLAP_WORK))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _shape(name: str, shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(whole(f"a size of {name}", size) for size in shape)
