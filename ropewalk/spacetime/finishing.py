"""The output stage as a list of steps, from which its hardware, its latency and its cost all follow."""

from collections.abc import Mapping
from typing import NamedTuple

from ropewalk.dtypes import F32, ElementType, integer
from ropewalk.nest.kernel import OutputStage
from ropewalk.spacetime import latency


class Step(NamedTuple):
    """`kind` is "convert", "shift", "relu", or the role of the operand that it applies."""

    kind: str
    source: ElementType
    result: ElementType
    cycles: int


def finishing_steps(stage: OutputStage, sums: ElementType, operands: Mapping[str, ElementType]) -> tuple[Step, ...]:
    """Integers grow, so that nothing wraps before the last step saturates."""
    steps = [Step("convert", sums, sums, 0)]
    # A value in the outer half of this range, or past it, saturates whatever the zero point.
    enough = integer(stage.type.bits + 2)

    def value() -> ElementType:
        return steps[-1].result

    def then(kind: str, result: ElementType, cycles: int = 1) -> None:
        steps.append(Step(kind, value(), result, cycles))

    def convert(result: ElementType) -> None:
        then("convert", result, latency.convert(value(), result))

    def add(role: str) -> None:
        wider = integer(max(value().signed_bits, operands[role].signed_bits) + 1)
        then(role, F32 if value().is_float else wider, latency.add(value()))

    if not stage.is_exact(sums):
        convert(F32)
    if stage.bias:
        add("bias")
    if stage.scale:
        then("scale", F32, latency.multiply(F32, F32))
    if stage.shift:
        then("shift", integer(min(max(value().signed_bits - stage.shift, 1), enough.bits) + 1))
    if stage.relu:
        then("relu", value())
    if stage.zero_point:
        convert(enough if value().is_float else value())
        add("zero_point")
    convert(stage.type)
    return tuple(step for step in steps if step.source != step.result or step.cycles)


def operand_times(steps: tuple[Step, ...], operands: Mapping[str, ElementType]) -> dict[str, int]:
    """When each is needed, in cycles after the sum arrives. One that is slower to convert is needed before it."""
    times, start = {}, 0
    for step in steps:
        if step.kind in operands:
            times[step.kind] = start - step.source.is_float * latency.convert(operands[step.kind], F32)
        start += step.cycles
    return times
