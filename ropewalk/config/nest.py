"""Turns a config's kernel section into a `Kernel`, refusing what does not hang together."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any, TypeVar

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.config.array import KernelSection, OutputSection
from ropewalk.config.body import parse_access, parse_body, parse_conditions, parse_statement
from ropewalk.config.guards import check_guards, with_one_type
from ropewalk.dtypes import F32, element_type
from ropewalk.nest.kernel import Kernel, OutputStage
from ropewalk.nest.statements import Access, Statement

_Parsed = TypeVar("_Parsed")


def build_kernel(section: KernelSection) -> Kernel:
    variants, variant = _variants(section), tuple(values[0] for values in section.strides.values())
    kernel = Kernel(
        dict(section.loops), variants[variant], {}, strides=tuple(section.strides), variants=variants, variant=variant
    )
    with located("kernel.body"):
        ranks = _ranks(kernel.accesses)
    if kernel.is_sum:
        kernel = _with_sum_keys(kernel, section)
    else:
        _check_named(section, ranks)
        kernel = with_one_type(kernel, section)
    check_bounds(kernel)
    return kernel


def require_sum(kernel: Kernel, consequence: str) -> None:
    if not kernel.is_sum:
        raise InputError(f"kernel.body: a recurrence is not tiled as a sum of products is, {consequence}")


def check_bounds(kernel: Kernel) -> None:
    """All that can go wrong when a job has other bounds than the config."""
    (_check_reach if kernel.is_sum else check_guards)(kernel)


def _with_sum_keys(kernel: Kernel, section: KernelSection) -> Kernel:
    """Its types, shapes, initial value and output stage."""
    statement, summed = kernel.statement, _ranks(kernel.accesses)
    with located("kernel.body"):
        _check_factors(statement)
    output = section.output or OutputSection()
    bias = _operand("bias", output.bias, statement, section)
    scale = _operand("scale", output.scale, statement, section)
    with located("kernel.output"):
        ranks = _ranks([*statement.accesses, *filter(None, (bias, scale))])
    _check_named(section, ranks)
    for tensor, rank in ranks.items():
        if tensor in summed and tensor not in section.types:
            raise InputError(f"kernel.types: {tensor} has no type; add one, such as {tensor}: int8")
        if tensor in section.shapes and len(section.shapes[tensor]) != rank:
            raise InputError(f"kernel.shapes.{tensor}: give {rank} sizes, one for each subscript")
    types = {tensor: element_type(section.types[tensor]) for tensor in summed}
    if len({element.is_float for element in types.values()}) > 1:
        listed = ", ".join(f"{tensor} is {element}" for tensor, element in types.items())
        raise InputError(f"kernel.types: {listed}; make them all integers or all floats")
    types |= {x: element_type(section.types.get(x, F32.name)) for x in ranks if x not in summed}
    accumulator = types[statement.output.tensor]
    stage = OutputStage(element_type(output.type or accumulator.name), bias, scale, output.relu)
    if section.accumulate and stage.type != accumulator:
        raise InputError(
            f"kernel.output.type: with accumulate, {statement.output.tensor} is read as {accumulator} and so cannot be "
            f"written as {stage.type}; remove one of the two keys, or pass the initial value as kernel.output.bias"
        )
    shapes = {tensor: tuple(shape) for tensor, shape in section.shapes.items()}
    does_nothing = stage == OutputStage(accumulator)
    return replace(
        kernel, types=types, shapes=shapes, accumulate=section.accumulate, stage=None if does_nothing else stage
    )


def _check_named(section: KernelSection, ranks: dict[str, int]) -> None:
    for key, given in (("types", section.types), ("shapes", section.shapes)):
        for tensor in given:
            if tensor not in ranks:
                raise InputError(f'kernel.{key}: no tensor named "{tensor}"; the kernel has {", ".join(ranks)}')


def _statements(section: KernelSection, numbers: dict[str, int]) -> tuple[Statement, ...]:
    loops = list(section.loops)
    if isinstance(section.body, str):
        if section.domain:
            raise InputError("kernel.domain: a sum of products runs over all of its loops; write the body as a list")
        return (_parsed("kernel.body", parse_body, section.body, loops, numbers),)
    texts = {f"kernel.body.{n}": text for n, text in enumerate(section.body)}
    for key, text in (texts | {"kernel.domain": section.domain or ""}).items():
        if len(text) > limits.STATEMENT_LENGTH:
            raise InputError(f"{key}: is past the limit of {limits.STATEMENT_LENGTH} characters; split it")
    domain = _parsed("kernel.domain", parse_conditions, section.domain, loops) if section.domain else ()
    statements = (_parsed(key, parse_statement, text, loops, numbers) for key, text in texts.items())
    return tuple(replace(statement, guard=domain + statement.guard) for statement in statements)


def _parsed(key: str, parse: Callable[..., _Parsed], *arguments: Any) -> _Parsed:
    try:
        return parse(*arguments)
    except ValueError as error:
        raise InputError(f"{key}: {error}") from None


def _variants(section: KernelSection) -> dict[tuple[int, ...], tuple[Statement, ...]]:
    """The body for each choice of `strides`. They are sorted, so that the hardware does not depend on the default."""
    choices = [sorted(set(values)) for values in section.strides.values()]
    if prod(map(len, choices)) > limits.VARIANTS:
        raise InputError(f"kernel.strides: more than {limits.VARIANTS} combinations; list fewer values")
    for name in section.strides:
        if name in section.loops:
            raise InputError(f"kernel.strides: {name} is a loop; choose another name")
    variants = {x: _statements(section, dict(zip(section.strides, x, strict=True))) for x in product(*choices)}
    forms = {
        tuple(tuple(loop for loop, _ in x.terms) for access in statements[0].accesses for x in access.subscripts)
        for statements in variants.values()
    }
    if len(forms) > 1:
        raise InputError("kernel.strides: one of the values drops a loop from a subscript; leave that value out")
    if len(set(variants.values())) < len(variants):
        raise InputError("kernel.strides: two choices give the same body; use each name in a subscript")
    return variants


def _check_reach(kernel: Kernel) -> None:
    """Only a read may fall outside its tensor, and only outside a shape that was given."""
    for access in kernel.accesses:
        written = access == kernel.output
        key = "kernel.body" if access in kernel.statement.accesses else "kernel.output"
        for subscript, size in zip(access.subscripts, kernel.shape(access.tensor), strict=True):
            reach = subscript.reach(kernel.loops)
            if written and (reach.start < 0 or reach.stop > size):
                raise InputError(
                    f"kernel.body: {access} writes outside {access.tensor}, as {subscript} runs from "
                    f"{reach.start} to {reach[-1]}; change the subscript or kernel.shapes"
                )
            if reach.start < 0 and access.tensor not in kernel.shapes:
                raise InputError(
                    f"{key}: {access} reads index {reach.start}; for zero padding, give kernel.shapes.{access.tensor}"
                )


def _operand(key: str, text: str | None, statement: Statement, section: KernelSection) -> Access | None:
    """A bias or a scale."""
    if text is None:
        return None
    access = _parsed(f"kernel.output.{key}", parse_access, text, list(section.loops))
    with located(f"kernel.output.{key}"):
        if access.tensor == statement.output.tensor:
            raise InputError(f"{access.tensor} is both the output and the {key}; use another tensor")
        for loop in section.loops:
            if access.uses(loop) and not statement.output.uses(loop):
                raise InputError(
                    f"{access} uses {loop}, which is summed over; use only the loops of {statement.output}"
                )
    return access


def _check_factors(statement: Statement) -> None:
    if len(statement.factors) not in limits.FACTORS:
        raise InputError(f"the product must have two or three tensors, not {len(statement.factors)}")
    if any(factor.tensor == statement.output.tensor for factor in statement.factors):
        raise InputError(f"{statement.output.tensor} is both the output and a factor; use another tensor")


def _ranks(accesses: Iterable[Access]) -> dict[str, int]:
    ranks: dict[str, int] = {}
    for access in accesses:
        tensor, rank = access.tensor, len(access.subscripts)
        if tensor == "cmd":
            raise InputError('"cmd" names the command port; rename that tensor')
        if rank > limits.TENSOR_RANK:
            raise InputError(f"{tensor} has {rank} subscripts, past the limit of {limits.TENSOR_RANK}")
        if ranks.setdefault(tensor, rank) != rank:
            raise InputError(f"{tensor} has {ranks[tensor]} subscripts in one place and {rank} in another")
    return ranks
