"""From Amaranth's values and statements to `expressions`.

Amaranth widens every result so that it is exact, and Verilog takes widths from the context. So each value is asked for
just the bits that its reader needs, and extends itself by its own signedness.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

from amaranth.hdl import ClockSignal, Const, ResetSignal, Shape, Signal
from amaranth.hdl._ast import Assign as AmaranthAssign
from amaranth.hdl._ast import Concat, Operator, Part, Slice, Switch, SwitchValue

from ropewalk.flow.verilog.expressions import COMPARISONS, Assign, Builder, Expression, If, Net, Statement, overlaps


def operands_of(value: Any) -> Sequence[Any]:
    match value:
        case Operator():
            return value.operands
        case Concat():
            return value.parts
        case SwitchValue():
            return [value.test, *(x for _, x in value.cases)]
        case Slice() | Part():
            return [value.value, *([value.offset] if isinstance(value, Part) else [])]
    return ()


def is_wiring(value: Any) -> bool:
    return not isinstance(value, Operator | SwitchValue | Part) or getattr(value, "operator", "") in ("u", "s")


def targets(value: Any, start: int = 0, stop: int | None = None) -> Iterator[tuple[Signal, int, int]]:
    """The bits of signals that an assignment to these bits of `value` may change."""
    stop = len(value) if stop is None else stop
    match value:
        case Signal():
            yield value, start, stop
        case Slice():
            yield from targets(value.value, value.start + start, value.start + stop)
        case Part() | SwitchValue():
            for _, choice in _choices(value):
                yield from targets(choice, min(start, len(choice)), min(stop, len(choice)))
        case _:
            for part, low, high in overlaps(operands_of(value), start, stop):
                yield from targets(part, low, high)


def _choices(value: Any) -> list[tuple[Sequence[str] | None, Any]]:
    """What a target that is chosen at run time may be, each with the patterns that choose it."""
    if isinstance(value, SwitchValue):
        return value.cases
    count, bits = min(-(-len(value.value) // value.stride), 1 << len(value.offset)), len(value.offset)
    return [([f"{n:0{bits}b}"[:bits]], value.value[n * value.stride :][: value.width]) for n in range(count)]


class Lowering(Builder):
    """`nets` gives a signal's parts, lowest first: each a net, or the constant that it is if nothing drives it.

    `hints` collects a name for each expression that `pipeline.called` or `names` has one for.
    """

    def __init__(
        self, nets: Callable[[Signal], list[Expression]], names: Mapping[int, tuple[str, Any]], clk: Net, rst: Net
    ) -> None:
        super().__init__()
        self._nets, self._names, self._clk, self._rst = nets, names, clk, rst
        self.hints: dict[Expression, str] = {}
        self._readers = Counter[int]()
        # A value is kept, so that its id stays its own.
        self._lowered: dict[tuple[int, int, int], tuple[Expression, Any]] = {}

    def count_readers(self, values: Iterable[Any]) -> None:
        stack = list(values)
        while stack:
            self._readers[id(value := stack.pop())] += 1
            if self._readers[id(value)] <= 1 + is_wiring(value):
                stack += operands_of(value)

    def statements(self, body: Iterable[Any]) -> list[Statement]:
        lowered: list[Statement] = []
        for x in body:
            if isinstance(x, AmaranthAssign):
                lowered += self._assign(x.lhs, 0, len(x.lhs), x.rhs, 0)
            elif isinstance(x, Switch):
                lowered += self._branch(x.test, [(patterns, self.statements(inner)) for patterns, inner, _ in x.cases])
        return lowered

    def bits(self, value: Any, start: int = 0, stop: int | None = None) -> Expression:
        stop = len(value) if stop is None else stop
        if (key := (id(value), start, stop)) not in self._lowered:
            lowered = self._bits(value, start, stop) if start < stop else self.const(0, 0)
            self._lowered[key] = lowered, value
            name = getattr(value, "called", None) or self._names.get(id(value), [None])[0]
            if name and not start and lowered.operands:
                self.hints.setdefault(lowered, name)
        return self._lowered[key][0]

    def _bits(self, value: Any, start: int, stop: int) -> Expression:
        size, is_signed = value.shape().width, value.shape().signed
        # What is read twice is built once, whole, and so is what cannot be built in parts.
        is_shared = self._readers[id(value)] > 1 and not is_wiring(value)
        if isinstance(value, Const):
            return self.const(value.value >> start, stop - start)
        if stop > size and (is_shared or not _widens(value)):
            sign = self.slice(self.bits(value), size - 1, size) if is_signed else self.const(0, 1)
            inside = self.slice(self.bits(value), min(start, size), size)
            return self.cat([inside, self.repeat(sign, stop - start - inside.width)])
        if is_shared and (start, stop) != (0, size):
            return self.slice(self.bits(value), start, stop)
        match value:
            case Signal():
                return self.slice(self.cat(self._nets(value)), start, stop)
            case ClockSignal() | ResetSignal():
                return self.net(self._clk if isinstance(value, ClockSignal) else self._rst)
            case Slice():
                return self.bits(value.value, value.start + start, value.start + stop)
            case Concat():
                return self.cat(self.bits(*part) for part in overlaps(value.parts, start, stop))
            case SwitchValue():
                return self._select(value, start, stop)
            case Part():
                offset = value.offset * value.stride if value.stride > 1 else value.offset
                # As in Amaranth's netlist, zeros follow even a signed value.
                whole = self.bits(value.value, 0, max(len(value.value), size))
                return self.slice(self._shift(">>", whole, self.bits(offset)), start, stop)
        return self._operation(value.operator, value.operands, start, stop)

    def _select(self, value: Any, start: int, stop: int) -> Expression:
        cases = [(self._matches(value.test, patterns), self.bits(x, start, stop)) for patterns, x in value.cases]
        if len(cases) == 2 and value.cases[0][0] == ("0" * len(value.test),) and value.cases[1][0] is None:
            return self.mux(self.reduce("|", self.bits(value.test)), cases[1][1], cases[0][1])
        return reduce(lambda rest, case: self.mux(case[0], case[1], rest), reversed(cases), self.const(0, stop - start))

    def _operation(self, op: str, operands: Sequence[Any], start: int, stop: int) -> Expression:
        a, b = operands[0], operands[-1]
        common = Shape._unify(x.shape() for x in operands)
        if op in ("u", "s", "~") or (op == "+" and len(operands) == 1):
            return self.invert(self.bits(a, start, stop)) if op == "~" else self.bits(a, start, stop)
        if op in ("&", "|", "^"):
            return self.binary(op, self.bits(a, start, stop), self.bits(b, start, stop))
        if op in ("b", "r|", "r&", "r^"):
            return self.reduce("|" if op == "b" else op[1], self.bits(a))
        if op in COMPARISONS:
            left, right = (self.bits(x, 0, common.width) for x in operands)
            is_signed = common.signed and op not in ("==", "!=")
            return self.node(f"s{op}", 1, left, right) if is_signed else self.compare(op, left, right)
        if op in ("+", "-"):
            left = self.bits(a, 0, stop) if len(operands) == 2 else self.const(0, stop)
            whole = self.binary(op, left, self.bits(b, 0, stop))
        elif op == "*":
            whole = self._product(a, b, stop, is_signed=common.signed)
        elif op == "<<":
            whole = self._shift("<<", self.bits(a, 0, stop), self.bits(b))
        elif op == ">>":
            whole = self._shift("s>>>" if a.shape().signed else ">>", self.bits(a), self.bits(b))
        else:
            raise NotImplementedError(f"the operator {op} would be a whole divider in one cycle; use rtl.arith")
        return self.slice(whole, start, stop)

    def _product(self, a: Any, b: Any, width: int, *, is_signed: bool) -> Expression:
        """Its factors stay narrow, for synthesis to fit them to a multiplier."""
        if isinstance(b, Const) and b.value > 0 and b.value.bit_count() == 1:
            return self._shift("<<", self.bits(a, 0, width), self.const(b.value.bit_length() - 1, len(b)))
        factors = [self.bits(x, 0, min(len(x) + (is_signed and not x.shape().signed), width)) for x in (a, b)]
        if not all(x.width for x in factors):
            return self.const(0, width)
        return self.node("s*" if is_signed else "*", width, *factors)

    def _shift(self, op: str, x: Expression, amount: Expression) -> Expression:
        if amount.op != "const":
            return self.node(op, x.width, x, amount)
        fill = self.slice(x, x.width - 1, x.width) if op == "s>>>" else self.const(0, 1)
        count = min(amount.value, x.width)
        if op == "<<":
            return self.cat([self.const(0, count), self.slice(x, 0, x.width - count)])
        return self.cat([self.slice(x, count, x.width), self.repeat(fill, count)])

    def _matches(self, test: Any, patterns: Sequence[str] | None) -> Expression:
        def matches(pattern: str) -> Expression:
            cared = self.cat(self.bits(test, *run.span()) for run in re.finditer("[01]+", pattern[::-1]))
            return self.compare("==", cared, self.const(int(pattern.replace("-", "") or "0", 2), cared.width))

        each = map(matches, [""] if patterns is None else patterns)
        return reduce(lambda a, b: self.binary("|", a, b), each, self.const(0, 1))

    def _branch(self, test: Any, cases: Sequence[tuple[Sequence[str] | None, list[Statement]]]) -> list[Statement]:
        arms: list[tuple[Expression | None, list[Statement]]] = []
        for patterns, body in cases:
            condition = self._matches(test, patterns)
            if condition.op != "const":
                arms.append((condition, body))
            elif condition.value:
                return [If([*arms, (None, body)])] if arms else body
        return [If(arms)] if arms else []

    def _assign(self, target: Any, start: int, stop: int, source: Any, first: int) -> list[Statement]:
        """These bits of `target` take those of `source` from `first` on."""
        if isinstance(target, Slice):
            return self._assign(target.value, target.start + start, target.start + stop, source, first)
        if isinstance(target, Part | SwitchValue):
            cases = [(x, self._assign(to, start, min(stop, len(to)), source, first)) for x, to in _choices(target)]
            return self._branch(target.offset if isinstance(target, Part) else target.test, cases)
        done: list[Statement] = []
        is_signal = isinstance(target, Signal)
        for part, low, high in overlaps(self._nets(target) if is_signal else operands_of(target), start, stop):
            if is_signal:
                done.append(Assign(self.slice(part, low, high), self.bits(source, first, first + high - low)))
            else:
                done += self._assign(part, low, high, source, first)
            first += high - low
        return done


def _widens(value: Any) -> bool:
    """Whether the same operation on extended operands gives the extended result, at no cost."""
    op, is_signed = getattr(value, "operator", ""), value.shape().signed
    return isinstance(value, SwitchValue) or op in ("&", "|", "^") or op == ("~" if is_signed else "+")
