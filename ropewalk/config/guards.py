"""What a kernel must keep to if it is not a sum of products."""

from dataclasses import replace
from math import prod

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.config.array import KernelSection
from ropewalk.config.types import check_computable, listed_types
from ropewalk.dtypes import ElementType
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Operation, Statement, parts

# Numbers are parsed as float64.
_EXACT_BITS = 53


def with_one_type(kernel: Kernel, section: KernelSection) -> Kernel:
    for key in ("shapes", "strides", "accumulate", "output", "zero_points"):
        if getattr(section, key):
            raise InputError(
                f"kernel.{key}: is for a sum of products, and this body is a list of statements; remove it"
            )
    if len(kernel.loops) > limits.RECURRENCE_LOOPS:
        raise InputError(f"kernel.loops: a list of statements takes 2 or {limits.RECURRENCE_LOOPS}; one is time")
    if not kernel.inputs or not kernel.outputs:
        lacks = "output, a tensor that is written and never read" if kernel.inputs else "input, which is only read"
        raise InputError(f"kernel.body: has no {lacks}; add a statement that copies one")
    # A misspelt name would be a new input.
    for tensor in (x for x in kernel.inputs if x not in section.types):
        raise InputError(
            f"kernel.types: nothing writes {tensor}, so it is an input; give it a type, or correct its name"
        )
    if len(types := {x for listed in listed_types(section).values() for x in listed}) != 1:
        raise InputError("kernel.types: a list of statements computes in one type; give that to each input")
    (element,) = types
    check_computable("kernel.types", element)
    for n, statement in enumerate(kernel.statements):
        with located(f"kernel.body.{n}"):
            _check_arithmetic(statement, element)
    return replace(kernel, types={access.tensor: element for access in kernel.accesses})


def check_guards(kernel: Kernel) -> None:
    """Within these bounds, the guards must keep each port inside its tensor and let no output be written twice."""
    if max(kernel.loops.values()) > limits.RECURRENCE_STEPS or prod(kernel.loops.values()) > limits.RECURRENCE_POINTS:
        raise InputError(
            f"kernel.loops: a list of statements is not tiled, so a bound is at most {limits.RECURRENCE_STEPS:,}, "
            f"and their product at most {limits.RECURRENCE_POINTS:,}"
        )
    if not kernel.iterations:
        raise InputError("kernel.body: no statement ever runs; check the guards and kernel.domain")
    for tensor in (*kernel.inputs, *kernel.outputs):
        for access, where in kernel.points.uses(tensor).items():
            if (least := min(int(kernel.points.values(x)[where].min(initial=0)) for x in access.subscripts)) < 0:
                raise InputError(f"kernel.body: {access} reaches index {least}; add a guard")
        if 0 in kernel.shape(tensor):
            raise InputError(f"kernel.body: no statement with {tensor} ever runs; check the guards and the bounds")
        limits.check_tensor(tensor, kernel.shape(tensor))
    for tensor in kernel.outputs:
        _check_written_once(kernel, tensor)


def _check_arithmetic(statement: Statement, element: ElementType) -> None:
    for part in () if element.is_float else parts(statement.value):
        if isinstance(part, Operation) and part.symbol == "/":
            raise InputError(f"{element} cannot be divided; use f16, bf16 or f32")
        if isinstance(part, float) and element.bits > _EXACT_BITS and abs(part) >= 1 << _EXACT_BITS:
            raise InputError(f"a number in a statement must be below 2^{_EXACT_BITS}; give {part:g} as an input")
        if isinstance(part, float) and not (part.is_integer() and int(part) in element.values):
            raise InputError(f"{part:g} does not fit {element}; use a whole number in its range")


def _check_written_once(kernel: Kernel, tensor: str) -> None:
    writers = zip(kernel.statements, kernel.points.active, strict=True)
    written = [kernel.points.elements(x.output)[active] for x, active in writers if x.output.tensor == tensor]
    elements, counts = np.unique(np.concatenate(written), return_counts=True)
    for flat in elements[counts > 1][:1]:
        index = [int(n) for n in np.unravel_index(flat, kernel.shape(tensor))]
        raise InputError(f"kernel.body: the output {tensor}{index} is written more than once; narrow a guard")
