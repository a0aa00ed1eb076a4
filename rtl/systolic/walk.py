"""One pass of an odometer over a job, and the sums that follow its digits."""

from collections.abc import Callable, Mapping, Sequence

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import data

from ropewalk.base import limits
from ropewalk.nest.statements import Access
from ropewalk.rtl.systolic.odometer import Odometer
from ropewalk.spacetime.flows import Digit


class Follower:
    """Follows the points of an odometer over these digits, which goes to the next on each cycle with `moves`."""

    def __init__(self, m: Module, digits: Sequence[Digit], point: data.View, moves: Value) -> None:
        self.m, self.digits, self.point, self.moves = m, digits, point, moves
        self.tile_levels = sum(digit.extent is None for digit in digits)

    def follow(self, name: str, shape: Shape | int, pitches: dict[int, Value]) -> Value:
        """The sum of digit x pitch over these levels, each product wrapping in `shape`."""
        total: Value = Const(0)
        for level, pitch in pitches.items():
            product = Signal(shape, name=f"{name}{level}")
            with self.m.If(self.moves & self.point.ends[level + 1]):
                self.m.d.sync += product.eq(Mux(self.point.last[level], 0, product + pitch))
            total += product
        return total

    def leaves_box(self, access: Access) -> Value:
        """Whether the job ends here, or its next point is in a tile that touches another box of this tensor."""
        point, used = self.point, [n for n in range(self.tile_levels) if access.uses(self.digits[n].loop)]
        return point.ends[0] | Cat(point.ends[n + 1] & ~(point.first[n] & point.last[n]) for n in used).any()


class Walk(Follower):
    """Counts through digits from `start`, a point for each cycle with `valid` and `ready`.

    `shapes` has those of each shape of tile, each with whether it stops at its loop's bound, as `beat_digits` gives
    them. `bounds` gives those of some loops. `shape` and `most` are as for `Odometer`.
    """

    def __init__(
        self,
        m: Module,
        shapes: Sequence[Sequence[tuple[Digit, bool]]],
        bounds: Callable[[Sequence[str]], Value],
        start: Value,
        *,
        shape: Value | None = None,
        most: Mapping[str, int] | None = None,
    ) -> None:
        loops = list(dict.fromkeys(digit.loop for digit, stops in shapes[0] if stops))
        # A digit that always runs to its extent counts as a loop of its own.
        whole = {f"{n}_whole": digit.extent or 1 for n, (digit, stops) in enumerate(shapes[0]) if not stops}
        counted = [[x if stops else Digit(f"{n}_whole", 1) for n, (x, stops) in enumerate(each)] for each in shapes]
        most = {**(most or {}), **whole}
        m.submodules.odometer = odometer = Odometer([*loops, *whole], counted, sums={}, lanes={}, most=most)
        if shapes[1:]:
            m.d.comb += odometer.shape.eq(shape)
        given = Cat(bounds(loops), *(Const(extent, limits.BOUND_BITS) for extent in whole.values()))
        m.d.comb += [odometer.bounds.valid.eq(start), odometer.bounds.payload.eq(given)]
        self.valid, self.ready = odometer.o.valid, odometer.o.ready
        super().__init__(m, [digit for digit, _ in shapes[0]], odometer.o.payload, self.valid & self.ready)
