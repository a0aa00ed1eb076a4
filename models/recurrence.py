"""A nest of guarded statements, one statement at a time."""

import logging
from typing import Any

import numpy as np

from ropewalk.dtypes import Array, Tensors
from ropewalk.models.rounding import round_to
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import NEGATE, Access, Expression, Operation

_log = logging.getLogger(__name__)

_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, NEGATE: np.negative}


def evaluate(kernel: Kernel, inputs: Tensors) -> Tensors:
    """The outputs. Every tensor here has a first axis more, for separate problems. Warns of a division by zero."""
    element, count = kernel.result_type, len(inputs[kernel.inputs[0]])
    written: dict[tuple[str, tuple[int, ...]], Array] = {}
    zeros: list[str] = []

    def rounded(wide: Array) -> Array:
        # float64 has over twice the digits, so rounding to it first does not change any of the four operations.
        return round_to(wide, element) if element.is_float else element.from_bits(wide)

    def value(expression: Expression, index: dict[str, int]) -> Array:
        if isinstance(expression, Access):
            name, at = expression.tensor, _at(expression, index)
            return inputs[name][_in_every_problem(at)] if name in inputs else written[name, at]
        wide = np.float64 if element.is_float else np.int64
        if not isinstance(expression, Operation):
            return rounded(np.full(count, expression).astype(wide))
        operands = [value(operand, index).astype(wide) for operand in expression.operands]
        if expression.symbol == "/" and not operands[1].all():
            divisor = expression.operands[1]
            name = f"{divisor.tensor}{list(_at(divisor, index))}" if isinstance(divisor, Access) else "a divisor"
            zeros.append(f"{name} is 0" + f" in problem {np.argmin(operands[1] != 0)}" * (count > 1))
        return rounded(_OPERATIONS[expression.symbol](*operands))

    with np.errstate(all="ignore"):
        for point in np.ndindex(*kernel.loops.values()):
            index = dict(zip(kernel.loops, point, strict=True))
            for statement in kernel.statements:
                if all(condition.holds(index) for condition in statement.guard):
                    written[statement.output.tensor, _at(statement.output, index)] = value(statement.value, index)
    if zeros:
        _log.warning("division by zero: %s, as with a zero pivot; results that follow from it are Inf or NaN", zeros[0])

    outputs = {name: np.zeros((count, *kernel.shape(name)), element.storage) for name in kernel.outputs}
    for (name, at), values in written.items():
        if name in outputs:
            outputs[name][_in_every_problem(at)] = values
    return outputs


def _at(access: Access, index: dict[str, int]) -> tuple[int, ...]:
    return tuple(subscript.at(index) for subscript in access.subscripts)


def _in_every_problem(at: tuple[int, ...]) -> tuple[Any, ...]:
    return (slice(None), *at)
