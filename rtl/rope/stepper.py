"""Walks the two windows over the rotary part of each head."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.rope.unit import RopeSpec
from ropewalk.rtl.memory.window import place_layout
from ropewalk.rtl.rope.cursor import Cursor
from ropewalk.rtl.rope.geometry import geometry_layout


class Stepper(wiring.Component):
    """Gives the windows of the present step, as places in a ring of `rows` rows, and moves on at `step`.

    `head_row` is the ring's row where the present head begins, and `next_head_row` where the next does.
    """

    def __init__(self, spec: RopeSpec, *, rows: int) -> None:
        self.spec = spec
        geometry, place = geometry_layout(spec), place_layout(rows, 2 * spec.lanes)
        super().__init__(
            {
                "geometry": In(geometry),
                "start": In(1),
                "step": In(1),
                "index": Out(geometry["last_step"].shape),
                "first_head": Out(1),
                "ends_head": Out(1),
                "head_row": Out(range(rows)),
                "next_head_row": Out(range(rows)),
                "lower": Out(place),
                "upper": Out(place),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry, lanes = self.geometry, self.spec.lanes
        m.submodules.cursor = cursor = Cursor(geometry.shape())
        m.d.comb += [
            cursor.geometry.eq(geometry),
            cursor.last_index.eq(geometry.last_step),
            cursor.start.eq(self.start),
            cursor.step.eq(self.step),
            self.index.eq(cursor.index),
            self.first_head.eq(cursor.first_head),
            self.ends_head.eq(cursor.ends_head),
            self.next_head_row.eq(self.head_row + geometry.last_row + 1),
        ]
        with m.If(self.step & cursor.ends_head):
            m.d.sync += self.head_row.eq(self.next_head_row)

        # A window moves half a row a step over NeoX's halves, and a whole row over neighbours.
        half_moved = geometry.neox & cursor.index[0]
        rows_moved = Mux(geometry.neox, cursor.index[1:], cursor.index)
        for window, origin in ((self.lower, geometry.start), (self.upper, geometry.upper)):
            wraps = Signal(name="wraps")
            m.d.comb += [
                wraps.eq(origin.column >= lanes),
                window.row.eq(self.head_row + origin.row + rows_moved + (half_moved & wraps)),
                window.column.eq(Mux(half_moved, origin.column + Mux(wraps, -lanes, lanes), origin.column)),
            ]
        return m
