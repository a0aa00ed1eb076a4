"""The small program form that the C and MLIR front ends share: loops, ifs and assignments, each with its line."""

import re
from dataclasses import dataclass

from ropewalk.base.errors import InputError
from ropewalk.dtypes import INT32, ElementType, integer

UINT32, INT64 = integer(32, signed=False), integer(64)
# Programs compute in it, but no port has it.
F64 = ElementType("f64", 64, "float64", exponent_bits=11)

IF_FORM = "an if may hold a zeroing statement or a bias's copy, as in if (k == 0), or check the subscripts of a sum"


@dataclass(frozen=True)
class Line:
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"

    def refusal(self, reason: str) -> InputError:
        return InputError(f"{self}: {reason}")


@dataclass(eq=False)
class Variable:
    """An array or, with no `shape`, a scalar. A size that the declaration leaves open is None."""

    name: str
    type: ElementType
    line: Line
    shape: tuple["Expression | None", ...] = ()


@dataclass(frozen=True)
class Read:
    variable: Variable
    subscripts: tuple["Expression", ...] = ()


@dataclass(frozen=True)
class Operation:
    """C's binary operators, and MLIR's `floordiv`, `ceildiv` and `mod`. It works in 32 bits, unless cast.

    `value if test` is 0 where the test fails.
    """

    operator: str
    left: "Expression"
    right: "Expression"


@dataclass(frozen=True)
class Convert:
    type: ElementType
    operand: "Expression"


@dataclass(frozen=True)
class Unknown:
    """A value that cannot be imported. It does no harm until something depends on it."""

    reason: str


Expression = int | Read | Operation | Convert | Unknown


@dataclass(frozen=True)
class Assign:
    target: Read
    value: Expression
    line: Line


@dataclass(frozen=True)
class Loop:
    index: Variable
    start: Expression
    condition: Operation
    step: Expression
    body: tuple["Statement", ...]
    line: Line


@dataclass(frozen=True)
class If:
    test: Expression
    body: tuple["Statement", ...]
    line: Line


Statement = Assign | Loop | If


@dataclass(frozen=True)
class Program:
    body: tuple[Statement, ...]
    line: Line
    notes: tuple[str, ...] = ()


def number(value: float) -> Expression:
    """A floating-point literal: only zero has a place in a sum of products."""
    return 0 if value == 0 else Unknown(f"the constant {value:g} is no tensor; apply it outside the nest")


def not_ascii(code: str) -> str | None:
    """What to change in the first such word. The code point tells what the eye cannot, as with a pasted space."""
    word = next((word for word in re.findall(r"[\w\x80-\U0010ffff]+", code) if not word.isascii()), None)
    if word is None:
        return None
    point = next(ord(character) for character in word if not character.isascii())
    return f"{word[:60]!r} holds U+{point:04X}, which is not ASCII; retype it, with only a-z, A-Z, 0-9 and _ in a name"


def fill(array: Variable, source: Variable | None, line: Line) -> Statement | None:
    """Loops that copy all of `source` to `array`, or else zero it. None unless the sizes are known and agree."""
    sizes = [size for size in array.shape if size is not None]
    if len(sizes) < len(array.shape) or (source and (source.shape, source.type) != (array.shape, array.type)):
        return None
    indices = [Variable("n", INT32, line) for _ in sizes]
    subscripts = tuple(map(Read, indices))
    statement: Statement = Assign(Read(array, subscripts), Read(source, subscripts) if source else 0, line)
    for index, size in zip(indices, sizes, strict=True):
        statement = Loop(index, 0, Operation("<", Read(index), size), 1, (statement,), line)
    return statement


def unused_name(wanted: str, taken: set[str]) -> str:
    options = (wanted, *(f"{wanted}_{n}" for n in range(2, len(taken) + 2)))
    return next(name for name in options if name not in taken)
