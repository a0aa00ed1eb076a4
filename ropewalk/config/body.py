"""Parses statements, such as `C[i, j] += A[i, k] * B[k, j]` or `F[k, i] = V[i, k] / P[k, i] if i > k`.

Nothing is evaluated. Each function raises ValueError with the column and the cause.
"""

import re
from collections.abc import Mapping, Sequence

from ropewalk.base import limits
from ropewalk.config.subscripts import MAX_NESTING, NUMBER, Reader
from ropewalk.nest.statements import NEGATE, Access, Affine, Condition, Expression, Operation, Statement

_SUM = "write it as OUT[...] += A[...] * B[...]"
_GUARDED = "write it as OUT[...] = A[...] - B[...] * C[...] if i > k and j == k"
# Which side is taken from the other, what is then taken away, and how the rest stands to 0.
_COMPARISONS = {">=": (1, 0, ">="), ">": (1, 1, ">="), "<=": (-1, 0, ">="), "<": (-1, 1, ">=")}
_COMPARISONS |= {"==": (1, 0, "=="), "!=": (1, 0, "!=")}


def parse_statement(text: str, loops: Sequence[str], numbers: Mapping[str, int] | None = None) -> Statement:
    """`numbers` are names that stand for constants."""
    return _Parser(text, loops, _GUARDED, numbers).statement()


def parse_body(text: str, loops: Sequence[str], numbers: Mapping[str, int] | None = None) -> Statement:
    """A statement that must be a sum of products."""
    statement = _Parser(text, loops, _SUM, numbers).statement()
    if not statement.factors:
        raise ValueError(
            f"the body must add one product of tensors to {statement.output}; {_SUM}{_otherwise(statement)}"
        )
    return statement


def _otherwise(statement: Statement) -> str:
    if statement.guard or statement.output not in statement.reads:
        return ", or see how a list of statements takes guards and other arithmetic"
    return ", and give a bias or a scale in kernel.output"


def parse_conditions(text: str, loops: Sequence[str]) -> tuple[Condition, ...]:
    return _Parser(text, loops, "write comparisons of loops, as in j >= k and i >= k").conditions()


def parse_access(text: str, loops: Sequence[str]) -> Access:
    reader = Reader(text, loops, 'write one tensor with its subscripts, such as "b[j]", or "s[0]" for one value')
    access = reader.access()
    if reader.token:
        raise reader.unexpected("the end")
    return access


class _Parser(Reader):
    operands = 0

    def statement(self) -> Statement:
        output = self.access()
        if not (sign := self.take("=", "+=", "-=", "*=", "/=")):
            raise self.unexpected('"+=" or "="')
        value = self.expression(0)
        if sign != "=":
            value = Operation(sign[0], (output, value))
        if self.take("if"):
            return Statement(output, value, self.conditions())
        self.end('an operator, "if"')
        return Statement(output, value)

    def conditions(self) -> tuple[Condition, ...]:
        found = self.conjunction(0)
        self.end('"and"')
        return tuple(found)

    def conjunction(self, depth: int) -> list[Condition]:
        found: list[Condition] = []
        while not found or self.take("and", "&&"):
            if depth < MAX_NESTING and self.opens_conditions():
                self.take("(")
                found += self.conjunction(depth + 1)
                if not self.take(")"):
                    raise self.unexpected('"and" or ")"')
            else:
                found += self.comparisons()
        return found

    def opens_conditions(self) -> bool:
        """Whether a bracket opens here with a comparison in it, as in `(k == 0)` but not in `(k + 1) == j`."""
        level = 0
        for token, _ in self.tokens[self.position :]:
            level += (token == "(") - (token == ")")
            if level <= 0 or token in _COMPARISONS:
                return level > 0
        return False

    def end(self, instead: str) -> None:
        self.take(";")
        if self.token:
            raise self.unexpected(f"{instead} or the end")

    def comparisons(self) -> list[Condition]:
        """One, or a chain such as `k < j <= i`."""
        left, found = self.subscript(), []
        while symbol := self.take(*_COMPARISONS):
            right, (sign, margin, relation) = self.subscript(), _COMPARISONS[symbol]
            found.append(Condition((left - right) * sign - Affine(offset=margin), relation))
            left = right
        if not found:
            raise self.unexpected("one of " + " ".join(_COMPARISONS))
        return found

    def expression(self, depth: int) -> Expression:
        value = self.factors(depth)
        while symbol := self.take("+", "-"):
            value = Operation(symbol, (value, self.factors(depth)))
        return value

    def factors(self, depth: int) -> Expression:
        value = self.operand(depth)
        while symbol := self.take("*", "/"):
            value = Operation(symbol, (value, self.operand(depth)))
        return value

    def operand(self, depth: int) -> Expression:
        self.operands += 1
        if self.operands > limits.OPERANDS:
            raise ValueError(f"the value has more than {limits.OPERANDS} operands; split it into several statements")
        if depth > MAX_NESTING:
            raise ValueError(f"the value nests more than {MAX_NESTING} deep; split it into several statements")
        if self.take("-"):
            inner = self.operand(depth + 1)
            return -inner if isinstance(inner, float) else Operation(NEGATE, (inner,))
        if self.take("("):
            inner = self.expression(depth + 1)
            if not self.take(")"):
                raise self.unexpected('")"')
            return inner
        if re.fullmatch(NUMBER, self.token):
            return float(self.take(self.token) or 0)
        return self.access()
