"""Bounds checks around a product. Skipping a read outside a tensor is reading 0 there, which `shapes` says."""

from collections.abc import Iterator
from dataclasses import replace

from ropewalk.importers.loops.program import Line
from ropewalk.importers.loops.values import ZERO, Binary, Cast, Total, Value, bare, show
from ropewalk.nest.statements import Affine, Bounds


def unguarded(value: Value) -> Value:
    match value:
        case Binary("if", inner, _):
            return unguarded(inner)
        case Binary(symbol, left, right):
            return Binary(symbol, unguarded(left), unguarded(right))
        case Cast(_, operand) | Total(_, operand):
            return replace(value, operand=unguarded(operand))
    return value


def margins(test: Value, loops: Bounds, line: Line) -> Iterator[Affine]:
    """The test holds where none of these is below 0. Those that never are, are left out."""
    match bare(test):
        case Binary("&&", left, right):
            yield from margins(left, loops, line)
            yield from margins(right, loops, line)
        case Binary("<" | "<=" | ">" | ">=" as symbol, Affine() as left, Affine() as right):
            margin = (left - right if ">" in symbol else right - left) - Affine(offset=0 if "=" in symbol else 1)
            if margin.reach(loops).start < 0:
                yield margin
        case _:
            raise line.refusal(not_a_bounds_check(show(test)))


def edge_margins(subscript: Affine, size: int | None, loops: Bounds) -> set[Affine]:
    """The checks that keep this subscript inside its array."""
    edges = [ZERO + subscript, *([Affine(offset=size - 1) - subscript] if size else [])]
    return {edge for edge in edges if edge.reach(loops).start < 0}


def not_a_bounds_check(test: str) -> str:
    return (
        f"the sum runs only if {test}, which is no check of a subscript against its array's declared size; "
        "the nest must be a box, so remove the condition"
    )
