"""One pass of an odometer over a job, and the sums that follow its digits."""

from collections.abc import Callable, Sequence

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value

from ropewalk.base import limits
from ropewalk.nest.statements import Access
from ropewalk.rtl.systolic.odometer import Odometer
from ropewalk.rtl.tiles.settings import Settings
from ropewalk.spacetime.flows import Digit
from ropewalk.spacetime.mapping import Mapping


class Walk:
    """Counts through digits from `start`, a point for each cycle with `valid` and `ready`.

    `digits_of` gives those of a shape of tile, each with whether it stops at its loop's bound, as `beat_digits` does.
    """

    def __init__(
        self, m: Module, digits_of: Callable[[Mapping], Sequence[tuple[Digit, bool]]], settings: Settings, start: Value
    ) -> None:
        shapes = [digits_of(x) for x in settings.tiling.mapping.shaped]
        self.m, self.digits = m, [digit for digit, _ in shapes[0]]
        self.tile_levels = sum(digit.extent is None for digit in self.digits)
        loops = list(dict.fromkeys(digit.loop for digit, stops in shapes[0] if stops))
        # A digit that always runs to its extent counts as a loop of its own.
        whole = {f"{n}_whole": digit.extent or 1 for n, (digit, stops) in enumerate(shapes[0]) if not stops}
        counted = [[x if stops else Digit(f"{n}_whole", 1) for n, (x, stops) in enumerate(each)] for each in shapes]
        m.submodules.odometer = odometer = Odometer([*loops, *whole], counted, sums={}, lanes={}, most=whole)
        if shapes[1:]:
            m.d.comb += odometer.shape.eq(settings.shape)
        bounds = Cat(settings.bounds(loops), *(Const(extent, limits.BOUND_BITS) for extent in whole.values()))
        m.d.comb += [odometer.bounds.valid.eq(start), odometer.bounds.payload.eq(bounds)]
        self.point, self.valid, self.ready = odometer.o.payload, odometer.o.valid, odometer.o.ready
        self.moves = self.valid & self.ready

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
