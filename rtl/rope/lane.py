"""The arithmetic of one rotation."""

from amaranth import Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.rope.unit import RopeSpec
from ropewalk.rtl.arith.adder import Adder
from ropewalk.rtl.arith.ieee import negated
from ropewalk.rtl.arith.multiplier import Multiplier
from ropewalk.rtl.arith.narrower import Narrower
from ropewalk.spacetime.rope.unit_timing import lane_latency


class RopeLane(wiring.Component):
    """`y0 = x0*cos - x1*sin` and `y1 = x0*sin + x1*cos`: one pair a cycle, `latency` cycles later."""

    def __init__(self, spec: RopeSpec) -> None:
        self.spec = spec
        self.latency = lane_latency(spec)
        inputs = {name: In(spec.dtype.bits) for name in ("x0", "x1", "sin", "cos")}
        super().__init__(inputs | {name: Out(spec.dtype.bits) for name in ("y0", "y1")})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        dtype, working = self.spec.dtype, self.spec.working_type

        def times(x: str, table: str) -> Value:
            m.submodules[f"{x}_{table}"] = multiplier = Multiplier(dtype, dtype, working)
            m.d.comb += [multiplier.a.eq(getattr(self, x)), multiplier.b.eq(getattr(self, table))]
            return multiplier.o

        sums = {
            "y0": (times("x0", "cos"), negated(times("x1", "sin"))),
            "y1": (times("x0", "sin"), times("x1", "cos")),
        }
        for name, (a, b) in sums.items():
            m.submodules[f"{name}_sum"] = last = Adder(working)
            m.d.comb += [last.a.eq(a), last.b.eq(b)]
            if working != dtype:
                m.submodules[f"{name}_narrow"] = narrower = Narrower(working, dtype)
                m.d.comb += narrower.i.eq(last.o)
                last = narrower
            m.d.comb += getattr(self, name).eq(last.o)
        return m
