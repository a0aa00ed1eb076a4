"""A graph's tensors, and the views through which operations read and write them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Literal, NamedTuple

from ropewalk.dtypes import Array, ElementType
from ropewalk.graph.sizes import Size, most

Shape = tuple[Size, ...]
# An axis, and how far along it one step goes.
Move = tuple[int, int]
STILL = (0, 0)


@dataclass(eq=False)
class Tensor:
    """Row-major, with room for the largest `shape`. Without a `type`, the compiler chooses one.

    A state keeps its values from one pass to the next. `load` gives a constant's values, or its bytes if it came in
    blocks. `fill` is repeated through a state before the first pass.
    """

    name: str
    shape: Shape
    role: Literal["temporary", "input", "output", "constant", "state"] = "temporary"
    type: ElementType | None = None
    load: Callable[[], Array] | None = None
    fill: bytes = b"\0"

    @property
    def whole(self) -> "View":
        return View(self, self.shape, (0,) * len(self.shape), tuple((n, 1) for n in range(len(self.shape))))

    @property
    def stored_shape(self) -> tuple[int, ...]:
        assert self.type
        return self.type.stored_shape([*map(most, self.shape)])

    @property
    def bytes(self) -> int:
        assert self.type
        return prod(self.stored_shape) * self.type.storage.itemsize


class Placed(NamedTuple):
    """A view in memory. Strides count bytes, and on the last axis of a packed type they lead from cell to cell."""

    type: ElementType
    shape: Shape
    address: Size
    strides: tuple[int, ...]


@dataclass(frozen=True)
class View:
    """Starts at the tensor's index `starts`, and has a move for each of its own axes. It is indexed as in numpy.

    With `reads_as`, it counts the tensor's last axis in that type.
    """

    tensor: Tensor
    shape: Shape
    starts: Shape
    moves: tuple[Move, ...]
    reads_as: ElementType | None = None

    @property
    def type(self) -> ElementType | None:
        return self.reads_as or self.tensor.type

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements. An axis of one element has 0."""
        sizes = [*map(most, self.tensor.shape)]
        moves = zip(self.shape, self.moves, strict=True)
        return tuple(step * prod(sizes[axis + 1 :]) * (size != 1) for size, (axis, step) in moves)

    def through(self, shape: Sequence[Size], starts: Sequence[Size], moves: Sequence[Move]) -> "View":
        """The view that has these starts and moves in this one."""
        first = list(self.starts)
        for (axis, step), start in zip(self.moves, starts, strict=True):
            first[axis] += start * step
        composed = tuple((self.moves[axis][0], self.moves[axis][1] * step) if step else STILL for axis, step in moves)
        return replace(self, shape=tuple(shape), starts=tuple(first), moves=composed)

    def __getitem__(self, key: Size | slice | tuple[Size | slice | None, ...] | None) -> "View":
        parts = list(key) if isinstance(key, tuple) else [key]
        parts += [slice(None)] * (len(self.shape) - sum(x is not None for x in parts))
        starts: list[Size] = []
        axes: list[tuple[Size, Move]] = []
        for part in parts:
            if part is None:
                axes.append((1, STILL))
            elif isinstance(part, slice):
                stop = self.shape[len(starts)] if part.stop is None else part.stop
                axes.append((stop - (part.start or 0), (len(starts), 1)))
                starts.append(part.start or 0)
            else:
                starts.append(part)
        return self.through([size for size, _ in axes], starts, [move for _, move in axes])

    def transpose(self, *axes: int) -> "View":
        return replace(self, shape=tuple(self.shape[n] for n in axes), moves=tuple(self.moves[n] for n in axes))

    def split(self, axis: int, *sizes: int) -> "View":
        """With several axes in place of one."""
        along, step = self.moves[axis]
        moves = ((along, step * prod(sizes[n + 1 :])) for n in range(len(sizes)))
        shape = (*self.shape[:axis], *sizes, *self.shape[axis + 1 :])
        return replace(self, shape=shape, moves=(*self.moves[:axis], *moves, *self.moves[axis + 1 :]))

    def broadcast(self, shape: Shape) -> "View":
        moves = (STILL if size == 1 else move for size, move in zip(self.shape, self.moves, strict=True))
        return replace(self, shape=shape, moves=(*[STILL] * (len(shape) - len(self.shape)), *moves))

    def keeps_cells(self, element: ElementType) -> bool:
        """Whether it could be addressed if its tensor had this type: it may split no block, nor run across them."""
        last, start, cell = len(self.starts) - 1, self.starts[-1], element.per_cell
        if cell == 1:
            return True
        outer = (
            step for (axis, step), size in zip(self.moves[:-1], self.shape, strict=False) if axis == last and size != 1
        )
        return self.moves[-1] == (last, 1) and all(isinstance(x, int) and x % cell == 0 for x in (start, *outer))

    def placed(self, address: int) -> Placed:
        """If its tensor lies at this address."""
        element, held, stored = self.type, self.tensor.type, self.tensor.stored_shape
        assert element and held and self.keeps_cells(element)
        pitches = [prod(stored[n + 1 :]) * held.storage.itemsize for n in range(len(stored) - 1)]

        def distance(axis: int, steps: Size) -> Size:
            if axis < len(pitches):
                return steps * pitches[axis]
            return (-(-steps // element.per_cell) if isinstance(steps, int) else steps) * element.cell_bytes

        strides = (most(distance(*move)) * (size != 1) for size, move in zip(self.shape, self.moves, strict=True))
        *outer, last = strides
        offset = sum(distance(axis, start) for axis, start in enumerate(self.starts))
        return Placed(
            element, self.shape, address + offset, (*outer, element.cell_bytes if element.is_packed else last)
        )
