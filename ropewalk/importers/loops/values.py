"""What an expression comes to once its scalars are replaced: index arithmetic, or a tree over array elements."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ropewalk.dtypes import ElementType
from ropewalk.importers.loops.program import Line, Unknown, Variable
from ropewalk.nest.statements import Affine


@dataclass(frozen=True, eq=False)
class Counter:
    """A loop, normalised to run from 0 to `count` - 1."""

    name: str
    count: int
    descends: bool
    line: Line


@dataclass(frozen=True)
class Element:
    array: Variable
    subscripts: tuple["Value", ...]


@dataclass(frozen=True)
class Binary:
    operator: str
    left: "Value"
    right: "Value"


@dataclass(frozen=True)
class Cast:
    type: ElementType
    operand: "Value"


@dataclass(frozen=True)
class Total:
    """The sum of `operand` over a loop."""

    counter: Counter
    operand: "Value"


@dataclass(frozen=True)
class Carried:
    """What a scalar held when this iteration began."""

    scalar: Variable


Value = Affine | Element | Binary | Cast | Total | Carried | Unknown
ZERO = Affine()


def _truncated(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_DIVISIONS: dict[str, Callable[[int, int], int]] = {
    "/": _truncated,
    "%": lambda left, right: left - right * _truncated(left, right),
    "floordiv": operator.floordiv,
    "ceildiv": lambda left, right: -(-left // right),
    "mod": operator.mod,
}


def combine(symbol: str, left: Value, right: Value) -> Value:
    """Index arithmetic is done at once, wherever its result is affine."""
    if isinstance(left, Affine) and isinstance(right, Affine):
        if symbol in ("+", "-"):
            return left + right if symbol == "+" else left - right
        if symbol == "*" and not (left.terms and right.terms):
            return left * right.offset if left.terms else right * left.offset
        if symbol in ("<<", ">>") and not right.terms and 0 <= right.offset < 64:
            return combine("*" if symbol == "<<" else "floordiv", left, Affine(offset=1 << right.offset))
        if symbol in _DIVISIONS and right.offset and not right.terms:
            divide, by = _DIVISIONS[symbol], right.offset
            if not left.terms or all(n % by == 0 for n in (left.offset, *dict(left.terms).values())):
                return ZERO + Affine(tuple((loop, divide(n, by)) for loop, n in left.terms), divide(left.offset, by))
    return Binary(symbol, left, right)


def parts(value: Value) -> Iterator[Value]:
    """The value, and everything inside it."""
    yield value
    match value:
        case Binary(_, left, right):
            yield from parts(left)
            yield from parts(right)
        case Cast(_, operand) | Total(_, operand):
            yield from parts(operand)
        case Element(_, subscripts):
            for subscript in subscripts:
                yield from parts(subscript)


def arrays_in(value: Value) -> set[Variable]:
    return {part.array for part in parts(value) if isinstance(part, Element)}


def bare(value: Value) -> Value:
    return bare(value.operand) if isinstance(value, Cast) else value


def addends(value: Value) -> tuple[list[Value], list[ElementType]]:
    """The terms of a sum, less zeros, and the types that the sum passes through."""
    match value:
        case Cast(element, operand) if isinstance(inner := bare(operand), Binary) and inner.operator == "+":
            terms, types = addends(operand)
            return terms, [*types, element]
        case Binary("+", left, right):
            (first, first_types), (second, second_types) = addends(left), addends(right)
            return first + second, first_types + second_types
    return [value] * (value != ZERO), []


def casts_around(value: Value) -> list[ElementType]:
    return [*casts_around(value.operand), value.type] if isinstance(value, Cast) else []


def show(value: Value) -> str:
    """As a message quotes it."""
    match value:
        case Element(array, subscripts):
            return f"{array.name}[{', '.join(map(show, subscripts))}]"
        case Binary(symbol, left, right):
            return f"{_grouped(left)} {symbol} {_grouped(right)}"
        case Cast(_, operand):
            return show(operand)
        case Total(counter, operand):
            return f"(the sum over {counter.name} of {show(operand)})"
        case Carried(scalar):
            return scalar.name
    return str(value)


def _grouped(value: Value) -> str:
    compound = isinstance(bare(value), Binary | Affine) and " " in show(value)
    return f"({show(value)})" if compound else show(value)


def require_known(value: Value, line: Line) -> None:
    for part in parts(value):
        if isinstance(part, Unknown):
            raise line.refusal(part.reason)
        if isinstance(part, Carried):
            raise line.refusal(
                f"{part.scalar.name} carries a value from one iteration to the next, which is not systolic; "
                "a scalar may only hold a temporary, or a sum that is stored after its loop"
            )
