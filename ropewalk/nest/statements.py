"""The parts of a loop body: subscripts, accesses, expressions and guarded statements."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

NEGATE = "negate"
_RELATIONS = {">=": operator.ge, "==": operator.eq, "!=": operator.ne}

Bounds = Mapping[str, int]


@dataclass(frozen=True)
class Affine:
    """A subscript: `offset` plus the sum of coefficient x loop index."""

    terms: tuple[tuple[str, int], ...] = ()
    offset: int = 0

    def __str__(self) -> str:
        parts = [{1: loop, -1: f"-{loop}"}.get(factor, f"{factor}*{loop}") for loop, factor in self.terms]
        if self.offset or not parts:
            parts.append(str(self.offset))
        return " + ".join(parts).replace("+ -", "- ")

    def __add__(self, other: "Affine") -> "Affine":
        """Its terms are in the order of their names, so that equal sums compare equal."""
        mine, theirs = dict(self.terms), dict(other.terms)
        terms = ((loop, mine.get(loop, 0) + theirs.get(loop, 0)) for loop in sorted(mine | theirs))
        return Affine(tuple(term for term in terms if term[1]), self.offset + other.offset)

    def __sub__(self, other: "Affine") -> "Affine":
        return self + other * -1

    def __mul__(self, scale: int) -> "Affine":
        return Affine(tuple((loop, factor * scale) for loop, factor in self.terms if scale), self.offset * scale)

    def at(self, index: Mapping[str, Any]) -> Any:
        """The value at these loop indices, which may be arrays."""
        return sum((factor * index[loop] for loop, factor in self.terms), self.offset)

    def reach(self, bounds: Bounds) -> range:
        """From the least to the greatest value over the nest."""
        ends = [factor * (bounds[loop] - 1) for loop, factor in self.terms]
        low, high = sum(end for end in ends if end < 0), sum(end for end in ends if end > 0)
        return range(self.offset + low, self.offset + high + 1)

    @property
    def lone_loop(self) -> str | None:
        """The loop that stands alone in this subscript, if one does."""
        alone = len(self.terms) == 1 and self.terms[0][1] == 1 and self.offset == 0
        return self.terms[0][0] if alone else None


@dataclass(frozen=True)
class Access:
    tensor: str
    subscripts: tuple[Affine, ...]

    def __str__(self) -> str:
        return f"{self.tensor}[{', '.join(map(str, self.subscripts))}]"

    def uses(self, loop: str | None) -> bool:
        return any(loop == used for subscript in self.subscripts for used, _ in subscript.terms)


@dataclass(frozen=True)
class Operation:
    """`+`, `-`, `*` or `/` on two operands, or `NEGATE` on one."""

    symbol: str
    operands: tuple["Expression", ...]


Expression = Access | Operation | float


def parts(expression: Expression) -> Iterator[Expression]:
    yield expression
    for operand in expression.operands if isinstance(expression, Operation) else ():
        yield from parts(operand)


@dataclass(frozen=True)
class Condition:
    """`value` is `>=`, `==` or `!=` 0."""

    value: Affine
    relation: str

    def holds(self, index: Mapping[str, Any]) -> Any:
        return _RELATIONS[self.relation](self.value.at(index), 0)


@dataclass(frozen=True)
class Statement:
    """`output = value`, where all of its `guard` holds. The nest's domain is a part of that."""

    output: Access
    value: Expression
    guard: tuple[Condition, ...] = ()

    @classmethod
    def summing(cls, output: Access, factors: Sequence[Access]) -> "Statement":
        """`output += factors[0] * factors[1] * ...`"""
        return cls(output, Operation("+", (output, _product(factors))))

    def __str__(self) -> str:
        return f"{self.output} += {' * '.join(map(str, self.factors))}" if self.factors else repr(self)

    @cached_property
    def factors(self) -> tuple[Access, ...]:
        """Those of the product that every iteration adds to the output. Any other statement has none."""
        match self.value:
            case Operation("+", (self.output, term) | (term, self.output)) if not self.guard:
                factors = tuple(x for x in parts(term) if isinstance(x, Access))
                return factors if factors and _product(factors) == term else ()
        return ()

    @cached_property
    def reads(self) -> tuple[Access, ...]:
        return tuple(dict.fromkeys(x for x in parts(self.value) if isinstance(x, Access)))

    @property
    def accesses(self) -> tuple[Access, ...]:
        return (*(self.factors or self.reads), self.output)


def _product(factors: Sequence[Expression]) -> Expression:
    return reduce(lambda left, right: Operation("*", (left, right)), factors)
