"""The operations of a graph, and the graph itself."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import Self

from ropewalk.dtypes import Array, ElementType
from ropewalk.graph.sizes import Size, variable
from ropewalk.graph.tensors import Shape, Tensor, View

# The functions of a body that see a whole row, or where they are in it.
OF_ROWS = {"sum", "mean", "max", "min", "argmax", "index"}


@dataclass(eq=False)
class Operation:
    """Names that differ only in their numbers, such as those of a model's layers, invite the compiler to make a loop.

    It is skipped in a pass in which one of its views is empty.
    """

    name: str
    inputs: dict[str, View]
    outputs: dict[str, View]

    @property
    def views(self) -> dict[str, View]:
        return self.inputs | self.outputs

    @property
    def shape(self) -> Shape:
        """Of the loops that it runs."""
        return self.outputs["y"].shape

    def with_views(self, change: Callable[[str, View], View]) -> Self:
        inputs, outputs = ({name: change(name, x) for name, x in side.items()} for side in (self.inputs, self.outputs))
        return replace(self, inputs=inputs, outputs=outputs)


@dataclass(eq=False)
class Compute(Operation):
    """Elementwise work and reductions along the last axis. `body` is in the vector unit's language."""

    body: str

    @property
    def shape(self) -> Shape:
        return broadcast_shape(self.inputs)

    @property
    def calls(self) -> set[str]:
        return {ast.unparse(x.func) for x in ast.walk(ast.parse(self.body)) if isinstance(x, ast.Call)}


class Copy(Compute):
    """From `x` to `y`. Neither changes afterwards, so the two may be one place in memory."""


@dataclass(eq=False)
class Contraction(Operation):
    """`y` is the sum of the products of `a` and `b`. `indices` has a letter for each axis of each, as in einsum.

    A quantised one has five constants too: y = (the sum of (a - a_zero) (b - b_zero) + bias) x scale + y_zero.
    """

    indices: dict[str, str]

    @property
    def is_quantised(self) -> bool:
        return "scale" in self.inputs

    @property
    def shape(self) -> Shape:
        sizes = (zip(self.indices[name], view.shape, strict=True) for name, view in self.inputs.items())
        return tuple(dict(chain(*sizes)).values())


@dataclass(eq=False)
class Rotation(Operation):
    """RoPE from `x` to `y`, which are [tokens, heads, head]. `pos_ids` chooses the rows of `sin` and `cos`."""

    style: str


@dataclass
class ModelGraph:
    """`operations` take effect in their order. A pass over them gives a value to each of the `arguments`."""

    operations: list[Operation] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)

    def prune(self) -> None:
        """Drops the operations that no output depends on."""
        kept, needed = [], set[Tensor]()
        for operation in reversed(self.operations):
            if any(x.tensor.role == "output" or x.tensor in needed for x in operation.outputs.values()):
                kept.append(operation)
                needed |= {x.tensor for x in operation.inputs.values()}
        self.operations = kept[::-1]

    def argument(self, name: str, least: int, most: int) -> Size:
        self.arguments.append(name)
        return variable(name, least, most)

    def compute(self, name: str, formula: str, *, into: View | None = None, **inputs: View) -> View:
        """`formula` is an expression of the `inputs`, after any assignments that end in semicolons."""
        into = into or Tensor(name, broadcast_shape(inputs)).whole
        steps, separator, result = formula.rpartition("; ")
        self.operations.append(Compute(name, inputs, {"y": into}, f"{steps}{separator}y = {result}"))
        return into

    def copy(self, name: str, x: View, into: View) -> None:
        self.operations.append(Copy(name, {"x": x}, {"y": into}, "y = x"))

    def contract(self, name: str, subscripts: str, a: View, b: View, *, into: View | None = None) -> View:
        """`subscripts` are einsum's, such as `td,od->to`."""
        indices = dict(zip("aby", subscripts.replace("->", ",").split(","), strict=True))
        sizes = dict(zip(indices["a"] + indices["b"], a.shape + b.shape, strict=True))
        into = into or Tensor(name, tuple(sizes[x] for x in indices["y"])).whole
        self.operations.append(Contraction(name, {"a": a, "b": b}, {"y": into}, indices))
        return into

    def rotate(self, name: str, style: str, x: View, **tables: View) -> View:
        y = Tensor(name, x.shape).whole
        self.operations.append(Rotation(name, {"x": x, **tables}, {"y": y}, style))
        return y


def constant(name: str, shape: Shape, load: Callable[[], Array], type: ElementType | None = None) -> View:
    return Tensor(name, shape, "constant", type, load).whole


def broadcast_shape(views: Mapping[str, View]) -> Shape:
    axes = zip_longest(*(x.shape[::-1] for x in views.values()), fillvalue=1)
    return tuple(next((size for size in sizes if size != 1), 1) for sizes in axes)[::-1]
