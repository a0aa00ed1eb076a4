"""Sizes and addresses that depend on what is known only at run time, such as the number of tokens."""

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

# Each grows with its first operand. `>>` shifts by a constant.
FUNCTIONS: dict[str, Callable[[int, int], int]] = {"min": min, "max": max, ">>": operator.rshift}


@dataclass(frozen=True)
class Variable:
    name: str
    least: int = field(default=0, compare=False)
    most: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Call:
    function: str
    left: "Size"
    right: "Size"

    def __str__(self) -> str:
        return (
            f"({self.left} >> {self.right})" if self.function == ">>" else f"{self.function}({self.left}, {self.right})"
        )


@dataclass(frozen=True)
class Formula:
    """`constant` plus the sum of factor x term. Arithmetic gives a plain integer once no term is left."""

    terms: tuple[tuple[Variable | Call, int], ...]
    constant: int = 0

    def __add__(self, other: "Size") -> "Size":
        factors = dict(self.terms)
        for term, factor in terms(other):
            factors[term] = factors.get(term, 0) + factor
        kept = tuple(sorted(((x, n) for x, n in factors.items() if n), key=lambda pair: str(pair[0])))
        total = self.constant + (other if isinstance(other, int) else other.constant)
        return Formula(kept, total) if kept else total

    def __mul__(self, other: "Size") -> "Size":
        assert isinstance(other, int)
        return Formula(tuple((x, n * other) for x, n in self.terms), self.constant * other) if other else 0

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: "Size") -> "Size":
        return self + other * -1

    def __rsub__(self, other: int) -> "Size":
        return self * -1 + other

    def __str__(self) -> str:
        parts = [{1: str(x), -1: f"-{x}"}.get(n, f"{n}*{x}") for x, n in self.terms]
        return " + ".join(parts + [str(self.constant)] * (self.constant != 0)).replace("+ -", "- ")


Size = int | Formula


def variable(name: str, least: int = 0, most: int = 0) -> Size:
    return Formula(((Variable(name, least, most), 1),))


def call(function: str, left: Size, right: Size) -> Size:
    if isinstance(left, int) and isinstance(right, int):
        return FUNCTIONS[function](left, right)
    return Formula(((Call(function, left, right), 1),))


def rounded_down(size: Size, multiple: int) -> Size:
    """`multiple` is a power of two."""
    return call(">>", size, multiple.bit_length() - 1) * multiple


def terms(size: Size) -> tuple[tuple[Variable | Call, int], ...]:
    return () if isinstance(size, int) else size.terms


def evaluate(size: Size, values: Mapping[str, int]) -> int:
    if isinstance(size, int):
        return size
    total = size.constant
    for x, factor in size.terms:
        if isinstance(x, Variable):
            total += factor * values[x.name]
        else:
            total += factor * FUNCTIONS[x.function](evaluate(x.left, values), evaluate(x.right, values))
    return total


def least(size: Size) -> int:
    return -most(size * -1)


def most(size: Size) -> int:
    """An upper bound, which is reached if no variable occurs twice."""
    if isinstance(size, int):
        return size
    total = size.constant
    for x, factor in size.terms:
        if isinstance(x, Variable):
            total += max(factor * x.least, factor * x.most)
        else:
            end = most if factor > 0 else least
            total += factor * FUNCTIONS[x.function](end(x.left), end(x.right))
    return total


@lru_cache(maxsize=1024)
def parse(text: str) -> Size:
    """The inverse of `str`, but for the variables' ranges."""

    def size(node: ast.expr) -> Size:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name):
                return variable(name)
            case ast.UnaryOp(ast.USub(), operand):
                return size(operand) * -1
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                return size(left) + size(right) * (1 if isinstance(sign, ast.Add) else -1)
            case ast.BinOp(left, ast.Mult(), right):
                return size(left) * size(right)
            case ast.BinOp(left, ast.RShift(), right):
                return call(">>", size(left), size(right))
            case ast.Call(ast.Name("min" | "max" as function), [left, right]):
                return call(function, size(left), size(right))
        raise ValueError(f"{text} is no formula")

    return size(ast.parse(text, mode="eval").body)
