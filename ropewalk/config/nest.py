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
from ropewalk.config.types import with_types
from ropewalk.dtypes import BlockType
from ropewalk.nest.kernel import Kernel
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
    for variant, statements in variants.items() if kernel.is_sum else ():
        # The hardware pads only a tensor that has a shape, whichever value a job chooses. A subscript that only
        # runs below 0 at some bounds is checked with each job.
        _check_start(replace(kernel, loops=dict.fromkeys(kernel.loops, 1), statements=statements, variant=variant))
    return kernel


def require_sum(kernel: Kernel, consequence: str) -> None:
    if not kernel.is_sum:
        raise InputError(f"kernel.body: a recurrence is not tiled as a sum of products is, {consequence}")


def check_bounds(kernel: Kernel) -> None:
    """All that can go wrong when a job has other bounds than the config."""
    (_check_reach if kernel.is_sum else check_guards)(kernel)


def _with_sum_keys(kernel: Kernel, section: KernelSection) -> Kernel:
    """Its types, shapes, zero points, initial value and output stage."""
    statement = kernel.statement
    with located("kernel.body"):
        _check_factors(statement)
    output = section.output or OutputSection()
    roles = {role: text for role in ("bias", "scale", "zero_point") if (text := getattr(output, role)) is not None}
    operands = {role: _operand(f"kernel.output.{role}", text, statement, section) for role, text in roles.items()}
    zero_points = {
        x: _operand(f"kernel.zero_points.{x}", y, statement, section) for x, y in section.zero_points.items()
    }
    with located("kernel.output"):
        _ranks([*statement.accesses, *operands.values()])
    with located("kernel.zero_points"):
        ranks = _ranks([*statement.accesses, *operands.values(), *zero_points.values()])
    _check_named(section, ranks)
    for tensor, shape in section.shapes.items():
        if len(shape) != ranks[tensor]:
            raise InputError(f"kernel.shapes.{tensor}: give {ranks[tensor]} sizes, one for each subscript")
    shapes = {tensor: tuple(shape) for tensor, shape in section.shapes.items()}
    kernel = replace(kernel, shapes=shapes, accumulate=section.accumulate, zero_points=zero_points)
    return with_types(kernel, section, operands)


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
        for subscript, size in zip(access.subscripts, kernel.shape(access.tensor), strict=True):
            reach = subscript.reach(kernel.loops)
            if written and (reach.start < 0 or reach.stop > size):
                raise InputError(
                    f"kernel.body: {access} writes outside {access.tensor}, as {subscript} runs from "
                    f"{reach.start} to {reach[-1]}; change the subscript or kernel.shapes"
                )
        element = kernel.types[access.tensor]
        if isinstance(element, BlockType) and size < reach.stop and size % element.per_cell:
            raise InputError(
                f"kernel.shapes.{access.tensor}: its last size, {size}, would cut a block short of the loop's bound; "
                f"give a multiple of {element.per_cell}, or lower the bound"
            )
    _check_start(kernel)


def _check_start(kernel: Kernel) -> None:
    for access in (x for x in kernel.accesses if x.tensor not in kernel.shapes and x != kernel.output):
        if (start := min(subscript.reach(kernel.loops).start for subscript in access.subscripts)) < 0:
            others = "output" if access in kernel.stage_accesses else "zero_points"
            raise InputError(
                f"kernel.{'body' if access in kernel.statement.accesses else others}: {access} reads index {start}; "
                f"for zero padding, give kernel.shapes.{access.tensor}"
            )


def _operand(key: str, text: str, statement: Statement, section: KernelSection) -> Access:
    """A bias, a scale or a zero point."""
    access = _parsed(key, parse_access, text, list(section.loops))
    with located(key):
        if access.tensor == statement.output.tensor:
            role = "zero point" if "zero_point" in key else key.rpartition(".")[2]
            raise InputError(f"{access.tensor} is both the output and the {role}; use another tensor")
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
