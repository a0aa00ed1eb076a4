"""Expressions as Verilog has them. Each is unsigned, and its operands already have the widths that it needs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


@dataclass(eq=False)
class Net:
    """A wire, a register or, with `rows`, a memory. It stands for bits of an Amaranth `signal` from `offset` on."""

    name: str
    width: int
    signal: Any = None
    offset: int = 0
    # None for a register that starts undefined.
    init: int | None = 0
    has_reset: bool = False
    states: Mapping[int, str] = field(default_factory=dict)
    attributes: Mapping[str, Any] = field(default_factory=dict)
    rows: tuple[int, ...] | None = None


@dataclass(eq=False, slots=True)
class Expression:
    """`op` is Verilog's operator, after an `s` if its operands are signed and an `r` if it reduces; or else:

    | op | `operands` | `value` |
    | --- | --- | --- |
    | const, net | | the number; the `Net` |
    | slice, repeat | what is cut; one bit | the first bit |
    | cat, mux | the parts, lowest first; condition, then, otherwise | |
    | word | a memory and an address | |
    """

    op: str
    width: int
    operands: tuple["Expression", ...]
    value: Any


class Assign(NamedTuple):
    target: Expression
    source: Expression


class If(NamedTuple):
    """The first arm whose condition holds. One with None always does."""

    arms: list[tuple[Expression | None, list["Assign | If"]]]


Statement = Assign | If


def walk(roots: Iterable[Expression]) -> Iterator[Expression]:
    """Each part once, after its operands."""
    seen, stack = set(), [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_done = stack.pop()
        if is_done:
            yield node
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((x, False) for x in reversed(node.operands))]


def nets_of(roots: Iterable[Expression]) -> list[Net]:
    return [node.value for node in walk(roots) if node.op == "net"]


def assignments(body: Iterable[Statement], *guards: Expression) -> Iterator[tuple[Assign, tuple[Expression, ...]]]:
    """Each with the conditions that decide whether it runs."""
    for statement in body:
        if isinstance(statement, Assign):
            yield statement, guards
            continue
        tested = guards
        for condition, inner in statement.arms:
            tested += (condition,) if condition else ()
            yield from assignments(inner, *tested)


def assigned_net(target: Expression) -> Net:
    return assigned_net(target.operands[0]) if target.operands else target.value


class Builder:
    """Makes expressions. Equal ones are one object, and what constants decide is folded."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], Expression] = {}

    def node(self, op: str, width: int, *operands: Expression, value: Any = None) -> Expression:
        return self._known.setdefault((op, width, operands, value), Expression(op, width, operands, value))

    def const(self, value: int, width: int) -> Expression:
        return self.node("const", width, value=value % (1 << width))

    def net(self, net: Net) -> Expression:
        return self.node("net", net.width, value=net)

    def slice(self, x: Expression, start: int, stop: int) -> Expression:
        """Bits past the end are 0."""
        if stop > x.width:
            inside = self.slice(x, min(start, x.width), x.width)
            return self.cat([inside, self.const(0, stop - start - inside.width)])
        if stop - start == x.width:
            return x
        if x.op == "const" or start == stop:
            return self.const(x.value >> start if x.op == "const" else 0, stop - start)
        if x.op == "slice":
            return self.slice(x.operands[0], x.value + start, x.value + stop)
        if x.op == "repeat":
            return self.repeat(x.operands[0], stop - start)
        if x.op == "cat":
            return self.cat(self.slice(part, low, high) for part, low, high in overlaps(x.operands, start, stop))
        return self.node("slice", stop - start, x, value=start)

    def repeat(self, bit: Expression, count: int) -> Expression:
        if bit.op == "const" or not count:
            return self.const(-bit.value if count else 0, count)
        return self.node("repeat", count, bit) if count > 1 else bit

    def cat(self, parts: Iterable[Expression]) -> Expression:
        flat = (x for part in parts if part.width for x in (part.operands if part.op == "cat" else [part]))
        joined: list[Expression] = []
        for bit, run in groupby(flat, lambda x: x.operands[0] if x.op == "repeat" else x):
            for part in [self.repeat(bit, sum(x.width for x in run))] if bit.width == 1 else run:
                last = joined[-1] if joined else None
                if last and last.op == part.op == "const":
                    joined[-1] = self.const(last.value | part.value << last.width, last.width + part.width)
                elif last and last.op == part.op == "slice" and _follows(last, part):
                    joined[-1] = self.slice(last.operands[0], last.value, part.value + part.width)
                else:
                    joined.append(part)
        if len(joined) > 1:
            return self.node("cat", sum(x.width for x in joined), *joined)
        return joined[0] if joined else self.const(0, 0)

    def invert(self, x: Expression) -> Expression:
        if x.op in ("==", "!="):
            return self.node("!=" if x.op == "==" else "==", 1, *x.operands)
        if x.op == "const":
            return self.const(~x.value, x.width)
        return x.operands[0] if x.op == "~" else self.node("~", x.width, x)

    def reduce(self, op: str, x: Expression) -> Expression:
        """`op` is &, | or ^. A short list of flags is written out."""
        parts = x.operands if x.op == "cat" else (x,)
        if x.op == "const":
            ones = x.value.bit_count()
            return self.const({"&": ones == x.width, "|": ones > 0, "^": ones % 2}[op], 1)
        if x.op == "cat":
            return self.binary(op, self.reduce(op, self.cat(parts[:-1])), self.reduce(op, parts[-1]))
        return self.node(f"r{op}", 1, x) if x.width > 1 else x

    def binary(self, op: str, a: Expression, b: Expression) -> Expression:
        """For an operator whose result is as wide as its operands."""
        if a.op == "const" and op in "+&|^":
            a, b = b, a
        if a.op == b.op == "const":
            x, y = a.value, b.value
            return self.const({"+": x + y, "-": x - y, "&": x & y, "|": x | y, "^": x ^ y}[op], a.width)
        if b.op == "const" and b.value in (0, (1 << b.width) - 1) and op in "&|^":
            return {"&": (b, a), "|": (a, b), "^": (a, self.invert(a))}[op][b.value != 0]
        return a if b.op == "const" and not b.value and op in "+-" else self.node(op, a.width, a, b)

    def compare(self, op: str, a: Expression, b: Expression) -> Expression:
        """Unsigned. Verilator warns of a comparison that constant bits decide, so those are folded."""
        (a_low, a_high), (b_low, b_high) = _range(a), _range(b)
        outcomes = {"<": a_low < b_high, "=": a_low <= b_high and b_low <= a_high, ">": a_high > b_low}
        holds = {sign in ("<>" if op == "!=" else op) for sign, is_possible in outcomes.items() if is_possible}
        if len(holds) == 1:
            return self.const(holds.pop(), 1)
        a, b = (self.slice(x, 0, max(a_high, b_high).bit_length()) for x in (a, b))
        if a.width == 1 and b.op == "const" and op in ("==", "!="):
            return a if b.value == (op == "==") else self.invert(a)
        return self.node(op, 1, a, b)

    def mux(self, condition: Expression, then: Expression, otherwise: Expression) -> Expression:
        if condition.op == "const" or then is otherwise:
            return then if condition.value else otherwise
        if condition.op == "~":
            return self.mux(condition.operands[0], otherwise, then)
        if then.width == 1 and "const" in (then.op, otherwise.op):
            fixed, other = (then, otherwise) if then.op == "const" else (otherwise, then)
            chosen = condition if fixed is then else self.invert(condition)
            return self.binary("|", chosen, other) if fixed.value else self.binary("&", self.invert(chosen), other)
        return self.node("mux", then.width, condition, then, otherwise)

    def rebuilt(self, x: Expression, operands: list[Expression]) -> Expression:
        """`x` on other operands."""
        if x.op == "slice":
            return self.slice(operands[0], x.value, x.value + x.width)
        if x.op in COMPARISONS:
            return self.compare(x.op, *operands)
        if x.op in ("+", "-", "&", "|", "^"):
            return self.binary(x.op, *operands)
        if x.op in ("cat", "mux", "~"):
            return self.cat(operands) if x.op == "cat" else (self.mux if x.op == "mux" else self.invert)(*operands)
        return self.node(x.op, x.width, *operands, value=x.value)


def overlaps(parts: Iterable[Any], start: int, stop: int) -> Iterator[tuple[Any, int, int]]:
    """Of parts that lie end to end, those that hold some of these bits, each with its own range of them."""
    for part in parts:
        width = part.width if isinstance(part, Expression | Net) else len(part)
        if max(start, 0) < min(stop, width):
            yield part, max(start, 0), min(stop, width)
        start, stop = start - width, stop - width


def _follows(low: Expression, high: Expression) -> bool:
    return low.operands == high.operands and low.value + low.width == high.value


def _range(x: Expression) -> tuple[int, int]:
    low = high = 0
    for part in reversed(x.operands if x.op == "cat" else (x,)):
        least, most = (part.value, part.value) if part.op == "const" else (0, (1 << part.width) - 1)
        low, high = low << part.width | least, high << part.width | most
    return low, high
