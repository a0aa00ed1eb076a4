"""The datapath between the RoPE unit's buffers: windows of x in, windows of y out."""

from functools import partial

from amaranth import Cat, Module, Mux
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ropewalk.rope.unit import RopeSpec
from ropewalk.rtl.arith.ieee import negated
from ropewalk.rtl.pipeline import delay
from ropewalk.rtl.replicate import replicate
from ropewalk.rtl.rope.lane import RopeLane
from ropewalk.spacetime.rope import unit_timing


class Rotator(wiring.Component):
    """Rotates one pair per lane on each cycle, and never stalls.

    A step gives `index`, its place in the table row, and for a token's first head (`fresh`) that part of
    the row, which is kept for the other heads. Its two windows follow on `x` three cycles later. With `neox`
    they hold the pairs' first and second elements; otherwise they are one run of neighbours. `y` has the
    same arrangement, a cycle before `unit_timing.transit`.
    """

    def __init__(self, spec: RopeSpec) -> None:
        self.spec = spec
        self.table_depth = unit_timing.table_beats(spec, spec.head_dim)
        table, windows = (data.ArrayLayout(spec.dtype.bits, n * spec.lanes) for n in (1, 2))
        super().__init__(
            {
                "neox": In(1),
                "inverse": In(1),
                "index": In(range(self.table_depth)),
                "fresh": In(1),
                "sin": In(table),
                "cos": In(table),
                "x": In(windows),
                "y": Out(windows),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        count = self.spec.lanes
        lanes = replicate(m, platform, "lane", partial(RopeLane, self.spec), [f"lane{n}" for n in range(count)])
        sin, cos = self._table(m, self.sin, "sin"), self._table(m, self.cos, "cos")
        for n, lane in enumerate(lanes):
            m.d.comb += [
                lane.x0.eq(delay(m, Mux(self.neox, self.x[n], self.x[2 * n]), 1, f"x0_{n}")),
                lane.x1.eq(delay(m, Mux(self.neox, self.x[count + n], self.x[2 * n + 1]), 1, f"x1_{n}")),
                lane.sin.eq(delay(m, negated(sin[n], self.inverse), unit_timing.GATHER - 1, f"sin{n}")),
                lane.cos.eq(delay(m, cos[n], unit_timing.GATHER - 1, f"cos{n}")),
            ]
        halves = Cat(*(lane.y0 for lane in lanes), *(lane.y1 for lane in lanes))
        neighbours = Cat(Cat(lane.y0, lane.y1) for lane in lanes)
        m.d.comb += self.y.eq(delay(m, Mux(self.neox, halves, neighbours), 1, "rotated"))
        return m

    def _table(self, m: Module, port: data.View, name: str) -> data.View:
        """The step's entries a cycle later: straight from the port, or from the row that it filled."""
        m.submodules[f"{name}_row"] = row = Memory(shape=port.shape(), depth=max(self.table_depth, 2), init=[])
        write, read = row.write_port(), row.read_port()
        m.d.comb += [write.en.eq(self.fresh), write.addr.eq(self.index), write.data.eq(port)]
        m.d.comb += read.addr.eq(self.index)
        entries = Mux(delay(m, self.fresh, 1, f"{name}_fresh"), delay(m, port, 1, f"{name}_beat"), read.data)
        return data.View(port.shape(), entries)
