"""Runs a program on symbols: loops are normalised and scalars forwarded, so that only stores to arrays remain."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

from ropewalk.base import limits
from ropewalk.dtypes import ElementType
from ropewalk.importers.loops import program
from ropewalk.importers.loops.program import (
    IF_FORM,
    Assign,
    Expression,
    If,
    Line,
    Loop,
    Program,
    Statement,
    Unknown,
    Variable,
)
from ropewalk.importers.loops.values import (
    ZERO,
    Binary,
    Carried,
    Cast,
    Counter,
    Element,
    Total,
    Value,
    addends,
    arrays_in,
    bare,
    casts_around,
    combine,
    parts,
    require_known,
    show,
)
from ropewalk.nest.statements import Affine

Shapes = dict[Variable, tuple[int | None, ...]]


@dataclass(frozen=True)
class Store:
    """Runs only where every value in `where_zero` is 0."""

    counters: tuple[Counter, ...]
    target: Element
    value: Value
    line: Line
    where_zero: tuple[Value, ...] = ()


def forward_scalars(source: Program) -> tuple[list[Store], Shapes]:
    """The stores in the order of the text, and the declared shape of each array that the program names."""
    run = _Run()
    return run.block(source.body), run.shapes


class _Run:
    def __init__(self) -> None:
        self.scalars: dict[Variable, Value] = {}
        self.counters: dict[Variable, Counter] = {}
        self.shapes: Shapes = {}

    def block(self, body: Iterable[Statement]) -> list[Store]:
        stores: list[Store] = []
        for s in body:
            stores += self.loop(s) if isinstance(s, Loop) else self.branch(s) if isinstance(s, If) else self.assign(s)
        return stores

    def assign(self, statement: Assign) -> list[Store]:
        variable, line, value = statement.target.variable, statement.line, self.value(statement.value)
        if sum(1 for _ in parts(value)) > limits.IMPORT_TERMS:
            raise line.refusal(f"this value has more than the limit of {limits.IMPORT_TERMS} parts; write one product")
        if variable.shape:
            target = self.element(statement.target)
            self.forget_reads_of({variable})
            return [Store(tuple(self.counters.values()), target, value, line)]
        if variable in self.counters:
            raise line.refusal(f"the body changes the loop index {variable.name}, which is not affine; leave it alone")
        self.scalars[variable] = self.cast(variable.type, value)
        return []

    def branch(self, branch: If) -> list[Store]:
        """`if (k == 0)` around the start of a sum, or a bounds check around a term or a factor."""
        test = self.value(branch.test)
        before = {x: self.value(program.Read(x)) for x in _written(branch.body) if not x.shape}
        stores = self.block(branch.body)
        for scalar, old in before.items():
            self.scalars[scalar] = _only_if(test, self.scalars[scalar], old) or Unknown(
                f"{scalar.name} is set under a condition and read outside it; set it before the condition or the loop"
            )

        def guarded(store: Store) -> Store:
            if zeros := _zeros(test):
                return replace(store, where_zero=store.where_zero + zeros)
            if value := _only_if(test, store.value, store.target):
                return replace(store, value=value)
            raise store.line.refusal(f"{store.target.array.name} is set under a condition; {IF_FORM}")

        return [*map(guarded, stores)]

    def loop(self, loop: Loop) -> list[Store]:
        counter = self.enter(loop)
        written = dict.fromkeys(_written(loop.body))
        before = {x: self.value(program.Read(x)) for x in written if not x.shape and x is not loop.index}
        self.forget_reads_of(set(written))
        self.scalars |= {scalar: Carried(scalar) for scalar in before if scalar not in self.counters}
        stores = self.block(loop.body)
        del self.counters[loop.index]

        last = {scalar: self.scalars[scalar] for scalar in before}
        for scalar in (*before, loop.index):
            total = _total(scalar, before[scalar], last[scalar], counter) if scalar in before else None
            unknown = next((x for x in parts(last.get(scalar, ZERO)) if isinstance(x, Unknown)), None)
            self.scalars[scalar] = (
                total
                or unknown
                or Unknown(
                    f"{scalar.name} is read after the loop on line {loop.line.number}, which does more than add one "
                    "term to it; write the nest as one sum of products"
                )
            )
        if len(stores) == 1 and (sunk := self.sink(stores[0], last, counter)):
            return [sunk]
        return stores

    def sink(self, store: Store, last: dict[Variable, Value], counter: Counter) -> Store | None:
        """A running sum that every iteration stores to one element needs storing only after the last."""
        subscripts = store.target.subscripts
        fixed = all(isinstance(s, Affine) and counter.name not in dict(s.terms) for s in subscripts)
        if not fixed or store.counters[-1] is not counter or store.target.array in arrays_in(store.value):
            return None
        for scalar, value in last.items():
            if value == store.value and Carried(scalar) in parts(value):
                return replace(store, counters=store.counters[:-1], value=self.scalars[scalar])
        return None

    def enter(self, loop: Loop) -> Counter:
        index, line = loop.index, loop.line
        if index in self.counters:
            raise line.refusal(f"{index.name} is already the index of an outer loop; give this loop its own")
        name = program.unused_name(index.name, {counter.name for counter in self.counters.values()})
        start, step = self.affine(loop.start, line, "start"), self.affine(loop.step, line, "step")
        if step.terms or not step.offset:
            raise line.refusal(f"the step of {name} is {step}; give it a constant step other than 0")
        self.scalars[index] = start + Affine(((name, step.offset),))

        # The loop runs while `margin` is above 0.
        left, right = (self.affine(side, line, "bound") for side in (loop.condition.left, loop.condition.right))
        test, margin = loop.condition.operator, right - left
        if test in (">", ">=") or (test == "!=" and margin.offset < 0):
            margin *= -1
        margin += Affine(offset=int(test in ("<=", ">=")))
        if others := [other for other, _ in margin.terms if other != name]:
            raise line.refusal(
                f"the length of loop {name} depends on {others[0]}; the nest must be a box, so give it constant bounds"
            )
        fall = -dict(margin.terms).get(name, 0)
        if margin.offset <= 0:
            raise line.refusal(f"loop {name} never runs; check its bounds")
        if fall <= 0 or (test == "!=" and margin.offset % fall):
            raise line.refusal(f"loop {name} never ends; check its condition and its step")
        count = -(-margin.offset // fall)
        if count > limits.BOUND:
            raise line.refusal(f"loop {name} runs more than the limit of {limits.BOUND:,} times; shorten it")
        self.counters[index] = Counter(name, count, step.offset < 0, line)
        return self.counters[index]

    def affine(self, expression: Expression, line: Line, role: str) -> Affine:
        value = self.value(expression)
        require_known(value, line)
        if not isinstance(value, Affine):
            raise line.refusal(f"the loop's {role}, {show(value)}, is not affine; make it a constant")
        return value

    def value(self, expression: Expression) -> Value:
        match expression:
            case int():
                return Affine(offset=expression)
            case program.Operation(symbol, left, right):
                value = combine(symbol, self.value(left), self.value(right))
                if isinstance(value, Affine) and any(abs(n) >> 64 for n in (value.offset, *dict(value.terms).values())):
                    return Unknown("a number here overflows 64 bits; check the sizes")
                return value
            case program.Convert(element, operand):
                return self.cast(element, self.value(operand))
            case program.Read(variable) if variable.shape:
                return self.element(expression)
            case program.Read(variable):
                return self.scalars.get(variable) or Unknown(
                    f"{variable.name} gets its value outside the nest; make a size a constant, start a sum inside "
                    "the nest, and apply a scale outside it"
                )
        assert isinstance(expression, Unknown)
        return expression

    def element(self, read: program.Read) -> Element:
        if read.variable not in self.shapes:
            sizes = (None if size is None else self.value(size) for size in read.variable.shape)
            self.shapes[read.variable] = tuple(
                size.offset if isinstance(size, Affine) and not size.terms else None for size in sizes
            )
        return Element(read.variable, tuple(map(self.value, read.subscripts)))

    def cast(self, element: ElementType, value: Value) -> Value:
        if isinstance(value, Cast) and value.type == element:
            return value
        if not isinstance(value, Affine):
            return Cast(element, value)
        reach = value.reach({counter.name: counter.count for counter in self.counters.values()})
        if value == ZERO or (not element.is_float and reach[0] in element.values and reach[-1] in element.values):
            return value
        return Unknown(f"{value} as {element} is neither an index nor a tensor; keep indices in int, and drop scales")

    def forget_reads_of(self, arrays: set[Variable]) -> None:
        for scalar, value in self.scalars.items():
            if stale := arrays_in(value) & arrays:
                self.scalars[scalar] = Unknown(
                    f"{scalar.name} holds an element of {min(array.name for array in stale)} from before it was "
                    "overwritten; read the element where it is used"
                )


def _written(body: Iterable[Statement]) -> Iterator[Variable]:
    for statement in body:
        if isinstance(statement, Loop):
            yield statement.index
        yield from [statement.target.variable] if isinstance(statement, Assign) else _written(statement.body)


def _zeros(test: Value) -> tuple[Value, ...]:
    """What is 0 where the test holds, if it is made of equalities alone."""
    match test:
        case Binary("&&", left, right) if (first := _zeros(left)) and (second := _zeros(right)):
            return first + second
        case Binary("==", left, right):
            return (combine("-", left, right),)
    return ()


def _only_if(test: Value, new: Value, old: Value) -> Value | None:
    """`new` where the test holds and `old` elsewhere, if `new` adds a term to `old`, or `old` is 0."""
    match new:
        case Cast(element, operand) if inner := _only_if(test, operand, old):
            return Cast(element, inner)
        case Binary("+", left, right) if bare(old) in (bare(left), bare(right)):
            kept, term = (left, right) if bare(left) == bare(old) else (right, left)
            return Binary("+", kept, Binary("if", term, test))
    return Binary("if", new, test) if old == ZERO else None


def _total(scalar: Variable, first: Value, last: Value, counter: Counter) -> Value | None:
    """The scalar's value after the loop, if each iteration adds one term to it."""
    terms, types = addends(last)
    own = [term for term in terms if bare(term) == Carried(scalar)]
    added = [term for term in terms if not any(isinstance(part, Carried) for part in parts(term))]
    if (len(own), len(added), len(terms)) != (1, 1, 2):
        return None
    total: Value = Binary("+", first, Total(counter, added[0]))
    return reduce(lambda value, element: Cast(element, value), dict.fromkeys(casts_around(own[0]) + types), total)
