"""A body as a graph of the operations that the hardware has. Every function of the language is made of those."""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass

Shape = tuple[int, ...]

AXES = 4
# An index arrives as this plus itself, which in f32 takes no arithmetic. From here on, every f32 is whole.
WHOLE = float(1 << 23)
# `log_exponent` is this plus a value's exponent.
EXPONENT_OFFSET = 672
REDUCTIONS = ("sum", "max", "argmax")


@dataclass(frozen=True, eq=False)
class Value:
    """`number` is an input's place, a constant's bits, or an index's axis, where `AXES` stands for the row's length.

    A value `varies` if the unit works it out for each element, and not once for a row. `shape` is numpy's.
    """

    operation: str
    operands: tuple["Value", ...]
    number: int
    varies: bool
    shape: Shape
    # The longest chain of operations that leads to it, and where the body first asks for it.
    depth: int
    place: str


def broadcast(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes), default=0)
    return tuple(map(max, zip(*((1,) * (rank - len(x)) + x for x in shapes), strict=True)))


class Graph:
    """Makes the values of a job of this `shape`. Equal ones are one."""

    def __init__(self, shape: Shape) -> None:
        self.shape, self.place = shape, ""
        self._made: dict[tuple[object, ...], Value] = {}

    def leaf(self, operation: str, number: int, shape: Shape = (), *, varies: bool = False) -> Value:
        return self._made.setdefault((operation, number), Value(operation, (), number, varies, shape, 0, self.place))

    def __call__(self, operation: str, *given: Value | float) -> Value:
        operands = tuple(x if isinstance(x, Value) else self.constant(x) for x in given)
        shape, varies = broadcast(*(x.shape for x in operands)), any(x.varies for x in operands)
        if operation in REDUCTIONS:
            shape, varies = (*shape[:-1], 1), False
        made = Value(operation, operands, 0, varies, shape, 1 + max(x.depth for x in operands), self.place)
        return self._made.setdefault((operation, *operands), made)

    def constant(self, number: float) -> Value:
        try:
            return self.leaf("constant", int.from_bytes(struct.pack("<f", number), "little"))
        except OverflowError:
            return self.constant(math.inf if number > 0 else -math.inf)

    def index(self, axis: int) -> Value:
        """`axis` counts from the end, so it is negative; 0 gives the length of a row."""
        counter = self.leaf("index", AXES + axis, self.shape if axis else (), varies=axis == -1)
        return self("add", counter, -WHOLE)

    def is_narrow(self, value: Value) -> bool:
        """Whether it has one element for each row. The compiler never sees a job with rows of one."""
        return value.shape[-1:] in ((), (1,))


def _reduction(reduce: Callable[[Graph, Value], Value], *, of_one: float | None = None) -> Callable[..., Value]:
    def reduced(g: Graph, x: Value) -> Value:
        if not g.is_narrow(x):
            return reduce(g, x)
        return x if of_one is None else g("where", x, of_one, of_one)

    return reduced


def _sigmoid(g: Graph, x: Value) -> Value:
    return g("recip", g("add", g("exp", g("negate", x)), 1))


def _gated(table: str | None) -> Callable[[Graph, Value], Value]:
    """x times a sigmoid: of x, or of x times what the table gives."""
    return lambda g, x: g("gate", _sigmoid(g, g("multiply", g(table, x), x) if table else x), x)


def _clip(g: Graph, x: Value, low: Value | float, high: Value | float) -> Value:
    return g("minimum", g("maximum", x, low), high)


def _round(g: Graph, x: Value) -> Value:
    size = g("abs", x)
    return g("copysign", g("where", g("less", size, WHOLE), g("add", g("add", size, WHOLE), -WHOLE), size), x)


def _log(g: Graph, x: Value) -> Value:
    exponent = g("add", g("log_exponent", x), -EXPONENT_OFFSET - 1)
    far = g("multiply", g("add", exponent, g("log_fraction", x)), math.log(2))
    # Near 1 the table's error would swamp the result, so a series takes over.
    d = g("add", x, -1)
    near = g("multiply", g("add", g("multiply", g("add", g("multiply", d, 1 / 3), -0.5), d), 1), d)
    return g("where", g("less", g("abs", d), 1 / 32), near, far)


def _primitive(operation: str) -> Callable[..., Value]:
    return lambda g, *operands: g(operation, *operands)


# By name: the number of operands, and how it is made.
FUNCTIONS: dict[str, tuple[int, Callable[..., Value]]] = {
    **{name: (1, _primitive(name)) for name in ("abs", "exp", "recip", "sqrt", "rsqrt")},
    **{name: (2, _primitive(name)) for name in ("maximum", "minimum")},
    "where": (3, _primitive("where")),
    "clip": (3, _clip),
    "round": (1, _round),
    "log": (1, _log),
    "tanh": (1, lambda g, x: _clip(g, g("multiply", g("tanh_ratio", x), x), -1, 1)),
    "sigmoid": (1, _sigmoid),
    "silu": (1, _gated(None)),
    "gelu": (1, _gated("gelu_ratio")),
    "gelu_tanh": (1, _gated("gelu_tanh_ratio")),
    "sum": (1, _reduction(lambda g, x: g("sum", x))),
    "mean": (1, _reduction(lambda g, x: g("multiply", g("recip", g.index(0)), g("sum", x)))),
    "max": (1, _reduction(lambda g, x: g("max", x))),
    "min": (1, _reduction(lambda g, x: g("negate", g("max", g("negate", x))))),
    # Adding 0 makes the two zeros equal.
    "argmax": (1, _reduction(lambda g, x: g("add", g("argmax", g("add", x, 0)), -WHOLE), of_one=0)),
}
OPERATORS: dict[str, Callable[[Graph, Value, Value], Value]] = {
    "Add": _primitive("add"),
    "Sub": lambda g, a, b: g("add", a, g("negate", b)),
    "Mult": _primitive("multiply"),
    "Div": lambda g, a, b: g("multiply", a, g("recip", b)),
    "Lt": _primitive("less"),
    "LtE": _primitive("less_equal"),
    "Gt": lambda g, a, b: g("less", b, a),
    "GtE": lambda g, a, b: g("less_equal", b, a),
    "Eq": _primitive("equal"),
    "NotEq": lambda g, a, b: g("equal", g("equal", a, b), 0),
}
