"""Reads a text's tokens, and among them tensors with affine subscripts."""

import re
from collections.abc import Mapping, Sequence

from ropewalk.base import limits
from ropewalk.base.limits import NAME
from ropewalk.nest.statements import Access, Affine

NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
MAX_NESTING = 32
_TOKEN = re.compile(rf"{NAME}|{NUMBER}|[-+*/<>=!]=|&&|\S")

# Coefficients by loop; the constant term is under "".
_Sum = dict[str, int]


class Reader:
    """`form` is the remedy for a mistake, and `numbers` are names that stand for constants."""

    def __init__(self, text: str, loops: Sequence[str], form: str, numbers: Mapping[str, int] | None = None) -> None:
        self.loops, self.form, self.numbers = loops, form, numbers or {}
        self.tokens = [(match.group(), match.start()) for match in _TOKEN.finditer(text)]
        self.tokens.append(("", len(text)))
        self.position = 0

    @property
    def token(self) -> str:
        return self.tokens[self.position][0]

    def take(self, *options: str) -> str | None:
        token = self.token
        if token not in options:
            return None
        self.position += 1
        return token

    def unexpected(self, wanted: str, remedy: str = "") -> ValueError:
        token, start = self.tokens[self.position]
        shown = token[: limits.NAME_LENGTH] if token.isprintable() else ascii(token)[1:-1]
        found = f'"{shown}"' if token else "the end"
        return ValueError(f"expected {wanted} at column {start + 1}, found {found}; {remedy or self.form}")

    def access(self) -> Access:
        tensor = self.token
        if not re.fullmatch(NAME, tensor):
            raise self.unexpected("a tensor's name")
        self.position += 1
        subscripts = []
        while self.take("["):
            subscripts.append(self.subscript())
            while self.take(","):
                subscripts.append(self.subscript())
            if self.token in ("/", "%"):
                raise self.unexpected("an affine subscript", "split the loop in two instead of dividing it")
            if not self.take("]"):
                raise self.unexpected('"]"')
        if not subscripts:
            raise self.unexpected('"["')
        return Access(tensor, tuple(subscripts))

    def subscript(self) -> Affine:
        total = self.sum(0)
        return Affine(tuple((loop, total[loop]) for loop in self.loops if total.get(loop)), total.get("", 0))

    def sum(self, depth: int) -> _Sum:
        total = self.term(depth)
        while sign := self.take("+", "-"):
            for key, value in self.term(depth).items():
                total[key] = total.get(key, 0) + (value if sign == "+" else -value)
        return _within_limit(total)

    def term(self, depth: int) -> _Sum:
        total = self.atom(depth)
        while self.take("*"):
            constant, other = sorted((total, self.atom(depth)), key=any)
            if any(constant):
                raise ValueError("a subscript multiplies two loops; only a number may multiply a loop")
            total = _within_limit({key: value * constant[""] for key, value in other.items()})
        return total

    def atom(self, depth: int) -> _Sum:
        if depth > MAX_NESTING:
            raise ValueError(f"a subscript nests more than {MAX_NESTING} deep; simplify it")
        if sign := self.take("+", "-"):
            return {key: value if sign == "+" else -value for key, value in self.atom(depth + 1).items()}
        if self.take("("):
            inner = self.sum(depth + 1)
            if not self.take(")"):
                raise self.unexpected('")"')
            return inner
        if loop := self.take(*self.loops):
            return {loop: 1}
        if name := self.take(*self.numbers):
            return {"": self.numbers[name]}
        if re.fullmatch(NAME, self.token):
            raise ValueError(f'no loop named "{self.token}"; the loops are {", ".join(self.loops)}')
        if not re.fullmatch("[0-9]{1,18}", self.token):
            raise self.unexpected("a loop or a whole number")
        self.position += 1
        return {"": int(self.tokens[self.position - 1][0])}


def _within_limit(total: _Sum) -> _Sum:
    if any(abs(value) > limits.BOUND for value in total.values()):
        raise ValueError(f"a subscript holds a number past the limit of {limits.BOUND:,}")
    return total
