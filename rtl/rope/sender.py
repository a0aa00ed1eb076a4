"""Puts a head back together in memory order."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.rope.unit import RopeSpec
from ropewalk.rtl.axis import beat
from ropewalk.rtl.memory.window import rotated
from ropewalk.rtl.rope.cursor import Cursor
from ropewalk.rtl.rope.geometry import geometry_layout


class Sender(wiring.Component):
    """Sends a beat a cycle while rows are `available`, two cycles after it reads each.

    On the cycle after `read`, `lower`, `upper` and `original` show that row in the two result buffers and
    as it arrived, and they hold until the next `read`. Each element comes from one of the three.
    """

    def __init__(self, spec: RopeSpec) -> None:
        self.spec = spec
        row = data.ArrayLayout(spec.dtype.bits, 2 * spec.lanes)
        super().__init__(
            {
                "geometry": In(geometry_layout(spec)),
                "start": In(1),
                "available": In(1),
                "read": Out(1),
                "lower": In(row),
                "upper": In(row),
                "original": In(row),
                "o": Out(beat(row)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry, columns = self.geometry, 2 * self.spec.lanes
        m.submodules.cursor = cursor = Cursor(geometry.shape())
        flowing = self.o.ready | ~self.o.valid
        m.d.comb += [
            cursor.geometry.eq(geometry),
            cursor.last_index.eq(geometry.last_row),
            cursor.start.eq(self.start),
            cursor.step.eq(self.read),
            self.read.eq(self.available & flowing),
        ]

        def from_place(place: data.View) -> Value:
            """The columns of this row that are at `place` or after it."""
            in_row = Cat(place.column <= column for column in range(columns))
            return Mux(cursor.index == place.row, in_row, (cursor.index > place.row).replicate(columns))

        # Neighbours come in runs of half a row from each window in turn.
        upper_half = [Const(n >= self.spec.lanes) for n in range(columns)]
        alternating = rotated(upper_half, geometry.start.column, -1, "upper")
        was_read = Signal()
        is_rotary, is_upper = (Signal(columns, name=name, reset_less=True) for name in ("is_rotary", "is_upper"))
        is_last = Signal(reset_less=True)
        sent = Signal(self.o.payload.shape(), reset_less=True)
        with m.If(flowing):
            m.d.sync += [
                was_read.eq(self.available),
                is_rotary.eq(from_place(geometry.start) & ~from_place(geometry.stop)),
                is_upper.eq(Mux(geometry.neox, from_place(geometry.upper), Cat(alternating))),
                is_last.eq(cursor.ends_job),
                self.o.valid.eq(was_read),
                sent.last.eq(is_last),
            ]
            for n in range(columns):
                result = Mux(is_upper[n], self.upper[n], self.lower[n])
                m.d.sync += sent.data[n].eq(Mux(is_rotary[n], result, self.original[n]))
        m.d.comb += self.o.payload.eq(sent)
        return m
