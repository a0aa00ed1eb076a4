"""Gives each tensor of a sum its type, and refuses those that cannot meet."""

from collections.abc import Mapping
from dataclasses import replace

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.config.array import KernelSection, OutputSection
from ropewalk.dtypes import F32, BlockType, ElementType, element_type
from ropewalk.nest.kernel import Kernel, OutputStage
from ropewalk.nest.statements import Access


def listed_types(section: KernelSection) -> dict[str, list[ElementType]]:
    return {x: list(map(element_type, [y] if isinstance(y, str) else y)) for x, y in section.types.items()}


def check_computable(key: str, element: ElementType) -> None:
    if element.is_packed or element.saturates:
        wider = "f32" if element.is_float else "int32"
        raise InputError(f"{key}: {element} only stores values, and nothing is summed in it; use {wider} or the like")


def with_types(kernel: Kernel, section: KernelSection, operands: Mapping[str, Access]) -> Kernel:
    """With its output stage too, whose `operands` are by role."""
    given, output = listed_types(section), section.output or OutputSection()
    for tensor in (x.tensor for x in kernel.accesses if x in kernel.statement.accesses and x.tensor not in given):
        raise InputError(f"kernel.types: {tensor} has no type; add one, such as {tensor}: int8")
    types = {x.tensor: given[x.tensor][0] for x in kernel.statement.accesses}
    accumulator = types[kernel.output.tensor]
    _check_product(kernel, types)
    stage = OutputStage(element_type(output.type or accumulator.name), relu=output.relu, shift=output.shift, **operands)

    types |= {tensor: options[0] for tensor, options in given.items()}
    for tensor, access in kernel.zero_points.items():
        if all(x.tensor != tensor for x in kernel.statement.factors) or types[tensor].is_float:
            raise InputError(f"kernel.zero_points: {tensor} is no factor of an integer type; remove its zero point")
        _take_type(types, access, types[tensor], tensor)
    if stage.zero_point:
        _take_type(types, stage.zero_point, stage.type, "the output")
    for access in stage.accesses:
        types.setdefault(access.tensor, F32 if stage.shift is None else accumulator)
    _check_stage(kernel, stage, types)

    listed = {x: tuple(y for y in options if isinstance(y, BlockType)) for x, options in given.items() if options[1:]}
    for tensor in (x for x, blocks in listed.items() if len(blocks) < len(given[x])):
        raise InputError(f"kernel.types.{tensor}: a job chooses only among block types; give one type, or only those")
    return replace(kernel, types=types, listed=listed, stage=None if stage == OutputStage(accumulator) else stage)


def _take_type(types: dict[str, ElementType], zero_point: Access, element: ElementType, owner: str) -> None:
    if types.setdefault(zero_point.tensor, element).unpacked != element.unpacked:
        raise InputError(
            f"kernel.types.{zero_point.tensor}: the zero point of {owner} has its type; use {element}, or leave it out"
        )


def _check_product(kernel: Kernel, types: Mapping[str, ElementType]) -> None:
    factors, result = kernel.statement.factors, kernel.output.tensor
    if len({element.is_float for element in types.values()}) > 1:
        listed = ", ".join(f"{tensor} is {element}" for tensor, element in types.items())
        blocks = ". A block type is a float" * any(isinstance(x, BlockType) for x in types.values())
        raise InputError(f"kernel.types: {listed}; make them all integers or all floats{blocks}")
    check_computable(f"kernel.types.{result}", types[result])
    for tensor in (x.tensor for x in factors if types[x.tensor].bits > limits.FACTOR_BITS):
        raise InputError(f"kernel.types.{tensor}: a factor has at most {limits.FACTOR_BITS} bits; use a narrower type")
    in_blocks = [x for x in factors if isinstance(types[x.tensor], BlockType)]
    for access in in_blocks:
        if access.subscripts[-1].lone_loop not in kernel.reduction_loops:
            raise InputError(
                f"kernel.body: {types[access.tensor]} lies in blocks along the last axis, so the last subscript of "
                f"{access} must be a reduction loop alone ({' or '.join(kernel.reduction_loops) or 'there is none'}); "
                "transpose the tensor, or give it a scalar type"
            )
    if in_blocks and types[result] != F32:
        raise InputError(f"kernel.types.{result}: blocks are summed in f32; use that, and kernel.output.type to round")
    if in_blocks[1:] and (factors[2:] or in_blocks[0].subscripts[-1] != in_blocks[1].subscripts[-1]):
        raise InputError(
            "kernel.body: two block types meet only as the two factors of a product, with the same last subscript; "
            "give all but one tensor a scalar float type"
        )
    for access in (x for x in in_blocks if in_blocks[1:]):
        if Access(access.tensor, access.subscripts[:-1]).uses(loop := access.subscripts[-1].lone_loop):
            raise InputError(
                f"kernel.body: {access} takes each element of a block from another row, which would break the exact "
                f"sum; use {loop} only in its last subscript, or give a tensor a scalar float type"
            )


def _check_stage(kernel: Kernel, stage: OutputStage, types: Mapping[str, ElementType]) -> None:
    result, accumulator = kernel.output.tensor, types[kernel.output.tensor]
    if kernel.accumulate and stage.type != accumulator:
        raise InputError(
            f"kernel.output.type: with accumulate, {result} is read as {accumulator} and so cannot be "
            f"written as {stage.type}; remove one of the two keys, or pass the initial value as kernel.output.bias"
        )
    if stage.type.is_packed:
        raise InputError(
            f"kernel.output.type: the array reads {stage.type} but cannot write it; use {stage.type.unpacked}"
        )
    for access in (x for x in stage.accesses if isinstance(types[x.tensor], BlockType)):
        raise InputError(f"kernel.types.{access.tensor}: only a factor can lie in blocks; use f32")
    if stage.zero_point and stage.type.is_float:
        raise InputError(f"kernel.output.zero_point: is for integers, and the output is {stage.type}; set output.type")
    if stage.shift is None:
        return
    if stage.scale:
        raise InputError("kernel.output: shift and scale exclude each other; remove one")
    used = {"the sum": accumulator, "the output": stage.type} | {x.tensor: types[x.tensor] for x in stage.accesses}
    for name in (name for name, element in used.items() if element.is_float):
        raise InputError(
            f"kernel.output.shift: works in integers, and {name} is {used[name]}; change that, or use scale"
        )
