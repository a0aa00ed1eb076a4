"""One lane of the vector unit."""

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.dtypes import F32
from ropewalk.rtl.arith.adder import Adder
from ropewalk.rtl.arith.ieee import Unpacked
from ropewalk.rtl.arith.multiplier import Multiplier
from ropewalk.rtl.pipeline import Pipeline, delay
from ropewalk.rtl.vector.function import FunctionUnit
from ropewalk.spacetime import vector_timing
from ropewalk.vector.program import FIELD_BITS, OPERATIONS

ONE = F32.bias << F32.precision - 1


class Lane(wiring.Component):
    """`o = function(a operation b) * c * d` in f32, one a cycle, `latency` cycles later. Unless `live`, it is -0."""

    latency = vector_timing.LANE

    def __init__(self) -> None:
        controls = {name: In(FIELD_BITS[name]) for name in ("operation", "function_code", "gate")}
        super().__init__({**dict.fromkeys("abcd", In(F32.bits)), **controls, "live": In(1), "o": Out(F32.bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.adder = adder = Adder(F32)
        m.submodules.function_unit = function = FunctionUnit()
        m.submodules.first_product = first = Multiplier(F32, F32, F32, spares_dsp=True)
        m.submodules.second_product = second = Multiplier(F32, F32, F32)
        chosen = data.View(
            data.StructLayout(dict.fromkeys(OPERATIONS, 1)), Cat(self.operation == n for n in range(len(OPERATIONS)))
        )
        other = self._without_adder(m, chosen, adder.latency)
        before_first = adder.latency + function.latency
        before_second = before_first + first.latency

        # An infinity becomes finite, so that a function's zero stays zero.
        factor = delay(m, Mux(chosen.where, ONE, self.c), before_first, "factor")
        is_infinite = delay(m, self.gate & Unpacked(self.c, F32).not_finite, before_first, "is_gated")
        finite = factor ^ (is_infinite & ~Unpacked(function.o, F32).normal).shift_left(F32.precision - 1)
        m.d.comb += [
            adder.a.eq(self.a),
            adder.b.eq(self.b),
            function.i.eq(Mux(delay(m, chosen.add, adder.latency, "adds"), adder.o, other)),
            function.function_code.eq(delay(m, self.function_code, adder.latency, "chosen_function")),
            first.a.eq(function.o),
            first.b.eq(finite),
            second.a.eq(first.o),
            second.b.eq(delay(m, self.d, before_second, "last_factor")),
            second.live.eq(delay(m, self.live, before_second, "is_live")),
            self.o.eq(second.o),
        ]
        assert before_second + second.latency == self.latency
        return m

    def _without_adder(self, m: Module, chosen: data.View, cycles: int) -> Value:
        a, b, pipeline = Unpacked(self.a, F32), Unpacked(self.b, F32), Pipeline(m)
        s = pipeline.cut(
            a=self.a,
            b=self.b,
            chosen=chosen,
            smaller=self.a[:-1] < self.b[:-1],
            same_size=self.a[:-1] == self.b[:-1],
            a_zero=a.zero,
            a_nan=a.nan,
            b_nan=b.nan,
            condition=self.c[:-1].any(),
        )
        a_sign, b_sign, chosen = s.a[-1], s.b[-1], s.chosen
        # In this order -0 is below +0, and a comparison leaves that case out.
        below = Mux(a_sign == b_sign, ~s.same_size & (s.smaller ^ a_sign), a_sign)
        equal, ordered = s.same_size & ((a_sign == b_sign) | s.a_zero), ~s.a_nan & ~s.b_nan
        holds = ordered & Mux(equal, ~chosen.less, below & ~chosen.equal)
        extreme = (chosen.maximum | chosen.minimum) & ~s.a_nan & (s.b_nan | (below == chosen.maximum))
        takes_b = extreme | (chosen.where & ~s.condition)
        s = pipeline.cut(
            a=Cat(s.a[:-1], Mux(chosen.copysign, b_sign, a_sign)),
            b=s.b,
            takes_b=takes_b,
            compares=chosen.less | chosen.less_equal | chosen.equal,
            holds=holds,
        )
        result = Mux(s.compares, Mux(s.holds, ONE, 0), Mux(s.takes_b, s.b, s.a))
        return delay(m, result, cycles - pipeline.depth, "compared")
