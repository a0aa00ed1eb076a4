"""Finds the one sum of products in a program, and states it as a config's kernel section."""

from collections.abc import Sequence
from math import prod
from typing import Any

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.dtypes import INT32
from ropewalk.importers.loops.forward import Shapes, Store, forward_scalars
from ropewalk.importers.loops.initial import check_starts, copied_bias
from ropewalk.importers.loops.padding import edge_margins, margins, not_a_bounds_check, unguarded
from ropewalk.importers.loops.precision import check_bias, check_precision
from ropewalk.importers.loops.program import F64, UINT32, Line, Program, Variable
from ropewalk.importers.loops.values import (
    ZERO,
    Binary,
    Counter,
    Element,
    Total,
    Value,
    addends,
    bare,
    require_known,
    show,
)
from ropewalk.nest.statements import Access, Affine, Statement

_FORM = "write it as OUT[...] += A[...] * B[...]"


def recognise(program: Program) -> tuple[dict[str, Any], Line, list[str]]:
    """The kernel section, the line of its statement, and notes for the user."""
    stores, declared = forward_scalars(program)
    update, copy = _only_update(stores, program.line)
    output, line = update.target, update.line
    term, adds, bias = _term(update)
    if copy and not adds:
        raise _second_statement(copy, update)
    counters, factors, tests = _product(term, update.counters, line)
    types = {element.array.name: _type(element.array, output) for element in (*factors, output)}
    if len({element.array.type.is_float for element in (*factors, output)}) == 1:
        check_precision(unguarded(update.value), output.array.type, line)

    written = _access(output, counters, set(), line)
    if not adds and (lost := [c.name for c in update.counters if c.count > 1 and not written.uses(c.name)]):
        raise line.refusal(f"each iteration of {lost[0]} overwrites {show(output)}, so nothing is summed; use +=")
    if len(stores) > 1:
        check_starts(stores, update)
    if copy:
        bias = copied_bias(copy, update)
        check_precision(copy.value, output.array.type, copy.line)

    # Only a float sum has an order, and only the last factor of a float product has a place.
    is_float = output.array.type.is_float
    turned = {c.name for c in counters if c.descends and (written.uses(c.name) or not is_float)}
    reads = [_access(factor, counters, turned, line) for factor in factors]
    free = 2 if is_float else len(reads)
    ordered = (*sorted(reads[:free], key=str), *reads[free:])
    statement = Statement.summing(_access(output, counters, turned, line), ordered)

    loops = {counter.name: counter.count for counter in counters}
    section: dict[str, Any] = {
        "loops": loops,
        "body": str(statement),
        "types": {access.tensor: types[access.tensor] for access in statement.accesses},
    }
    arrays = {element.array.name: element.array for element in (*factors, output)}
    accesses = list(statement.accesses)
    if bias:
        accesses.append(_access(bias, counters, turned, line))
        arrays[bias.array.name] = bias.array
        section["types"][bias.array.name] = _type(bias.array, output)
        section["output"] = {"bias": str(accesses[-1])}
        count = prod(bound for loop, bound in loops.items() if not written.uses(loop))
        check_bias(bias, factors, count, output.array.type, (copy or update).line)
    padded = _padded(factors, tests, loops, declared, line)
    if shapes := _shapes(accesses, loops, {x: declared[array] for x, array in arrays.items()}, padded, line):
        section["shapes"] = shapes
    recast = (name for name, x in arrays.items() if x.type.name != section["types"][name])
    notes = [f"{name} is unsigned; int32 holds the same bits" for name in recast]
    caveat = "; times an infinity that is NaN, even where the source skips the term" * is_float
    notes += [f"a read outside {name} is 0{caveat}" for name in sorted(padded)]
    if bias:
        exact = "a source that adds it first may round otherwise" if is_float else "that is exact for these loop bounds"
        notes.append(f"{bias.array.name} is a bias, added in f32 to the finished sum; {exact}")
    if adds and len(stores) == 1:
        section["accumulate"] = True
        notes.append(f"the nest does not zero {output.array.name}, so its initial value is an input")
    return section, line, notes


def _only_update(stores: Sequence[Store], start: Line) -> tuple[Store, Store | None]:
    """The statement that sums, and the one that copies a bias to its output, if any."""
    nonzero = [store for store in stores if store.value != ZERO]
    if not nonzero:
        raise start.refusal(f"no statement here sums into an array; {_FORM}")
    for store in nonzero:
        require_known(store.value, store.line)
        require_known(store.target, store.line)
    update, *others = sorted(nonzero, key=lambda store: _other_element(store.value, store) is not None)
    # With zeroing beside it, a copy might be wiped.
    copy = others.pop() if len(stores) == 2 and others and _other_element(others[0].value, update) else None
    others += [store for store in stores if store.target.array is not update.target.array]
    if others:
        raise _second_statement(others[0], update)
    if update.where_zero:
        raise update.line.refusal("the sum runs under a condition, but the nest must be a box; remove the condition")
    return update, copy


def _second_statement(other: Store, update: Store) -> InputError:
    return other.line.refusal(
        f"this writes {show(other.target)}, and line {update.line.number} writes {show(update.target)}; an array runs "
        "one sum of products, from zero or from one copy of a bias, so move the other statement out of the nest"
    )


def _other_element(value: Value, store: Store) -> Element | None:
    """The value, if it is an element of an array that `store` does not write."""
    element = bare(value)
    return element if isinstance(element, Element) and element.array is not store.target.array else None


def _term(update: Store) -> tuple[Value, bool, Element | None]:
    """What the statement adds; whether it adds that to what the element held; or else the bias that it adds it to."""
    terms, _ = addends(update.value)
    added = [term for term in terms if bare(term) != update.target]
    for term in added:
        if isinstance(other := bare(term), Element) and other.array is update.target.array:
            raise update.line.refusal(
                f"{show(update.target)} depends on {show(other)}, and a recurrence is not a systolic sum; {_FORM}"
            )
    if len(added) == len(terms) == 2:
        for first, term in (added, added[::-1]):
            if bias := _other_element(first, update):
                return term, False, bias
    if len(added) != 1 or len(terms) > 2:
        raise update.line.refusal(f"{show(update.value)} does not add one product to {show(update.target)}; {_FORM}")
    return added[0], len(terms) == 2, None


def _product(term: Value, around: Sequence[Counter], line: Line) -> tuple[list[Counter], list[Element], list[Value]]:
    """Every loop, outermost first; the factors in the order that they multiply; and the tests that guard them."""
    counters, tests = list(around), list[Value]()

    def opened(value: Value) -> Value:
        while isinstance(guarded := bare(value), Binary) and guarded.operator == "if":
            tests.append(guarded.right)
            value = guarded.left
        terms, _ = addends(value)
        return opened(terms[0]) if len(terms) == 1 and terms[0] is not value else bare(value)

    while isinstance(term := opened(term), Total):
        counters.append(term.counter)
        term = term.operand
    if len({counter.name for counter in counters}) < len(counters):
        raise line.refusal("a sum is stored in a loop with the same name as its own; rename one of the two")
    if len(counters) not in limits.LOOPS:
        raise line.refusal(f"an array takes {limits.LOOPS[0]} to {limits.LOOPS[-1]} loops, not {len(counters)}")

    def factors(value: Value) -> list[Element]:
        match opened(value):
            case Element() as element:
                return [element]
            case Binary("*", left, right):
                return [x for side in sorted((factors(left), factors(right)), key=len, reverse=True) for x in side]
        raise line.refusal(f"{show(value)} is neither an array's element nor a product of them; {_FORM}")

    return counters, factors(term), tests


def _access(element: Element, counters: Sequence[Counter], turned: set[str], line: Line) -> Access:
    """With the loops in `turned` running the other way."""
    subscripts = []
    for subscript in element.subscripts:
        if not isinstance(subscript, Affine):
            raise line.refusal(
                f"the subscript {show(subscript)} of {element.array.name} is not affine; write a sum of loop indices "
                "times constants, and split a loop in two instead of dividing it"
            )
        weights = dict(subscript.terms)
        used = [counter for counter in counters if counter.name in weights]
        terms = tuple((c.name, -weights[c.name] if c.name in turned else weights[c.name]) for c in used)
        shift = sum(weights[c.name] * (c.count - 1) for c in used if c.name in turned)
        subscripts.append(Affine(terms, subscript.offset + shift))
    return Access(element.array.name, tuple(subscripts))


def _type(array: Variable, output: Element) -> str:
    """The sign of 32 bits matters only to a wider sum."""
    element = INT32 if array.type == UINT32 and output.array.type.bits <= INT32.bits else array.type
    if element == F64:
        raise array.line.refusal(f"{array.name} holds {element}, which no array computes in; declare it as float (f32)")
    return element.name


def _padded(
    factors: Sequence[Element], tests: Sequence[Value], loops: dict[str, int], declared: Shapes, line: Line
) -> set[str]:
    """The tensors that the nest reaches outside of, but with every such read behind a test."""
    checked = {margin for test in tests for margin in margins(test, loops, line)}
    edges: dict[str, set[Affine]] = {factor.array.name: set() for factor in factors}
    for factor in factors:
        for subscript, size in zip(factor.subscripts, declared[factor.array], strict=True):
            assert isinstance(subscript, Affine)
            edges[factor.array.name] |= edge_margins(subscript, size, loops)
    if others := checked.difference(*edges.values()):
        raise line.refusal(not_a_bounds_check(f"{min(map(str, others))} >= 0"))
    return {tensor for tensor, needed in edges.items() if needed and needed <= checked}


def _shapes(
    accesses: Sequence[Access],
    loops: dict[str, int],
    declared: dict[str, tuple[int | None, ...]],
    padded: set[str],
    line: Line,
) -> dict[str, list[int]]:
    """The declared shapes that the subscripts do not imply."""
    needed: dict[str, list[int]] = {}
    for access in accesses:
        reaches = [subscript.reach(loops) for subscript in access.subscripts]
        for subscript, reach, size in zip(access.subscripts, reaches, declared[access.tensor], strict=True):
            if access.tensor not in padded and edge_margins(subscript, size, loops):
                raise line.refusal(
                    f"{access} falls outside {access.tensor}, as {subscript} runs from {reach.start} to "
                    f"{reach[-1]}; correct the bounds or the declaration or, for zero padding, check it with an if"
                )
        stops = [reach.stop for reach in reaches]
        needed[access.tensor] = list(map(max, stops, needed.get(access.tensor, stops)))
    shapes = {x: [size or n for size, n in zip(declared[x], needed[x], strict=True)] for x in needed}
    return {tensor: shape for tensor, shape in shapes.items() if shape != needed[tensor] or tensor in padded}
