"""Functions from tables."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ropewalk.dtypes import F32
from ropewalk.rtl.arith.bits import leading_zeros, shift_left, shift_right_sticky
from ropewalk.rtl.arith.ieee import SPECIAL, Unpacked, special
from ropewalk.rtl.pipeline import Pipeline, delay, gated, named
from ropewalk.spacetime import vector_timing
from ropewalk.vector import tables
from ropewalk.vector.program import FUNCTIONS
from ropewalk.vector.tables import ARGUMENT_BITS, START_BITS, STEP_BITS, TABLES, WHOLE_BITS
from ropewalk.vector.values import EXPONENT_OFFSET

_SEGMENT = data.StructLayout({"start": START_BITS + 1, "slope": signed(18), "bow": signed(12), "exponent": signed(4)})
_RATIOS = tuple(name for name in TABLES if name.endswith("ratio"))
_FIXED_BITS, _FRACTION_BITS = WHOLE_BITS + ARGUMENT_BITS, F32.precision - 1
_POWER = signed(10)


class FunctionUnit(wiring.Component):
    """`o` is a function of `i`, `latency` cycles later, or else `i` itself. `function_code` counts from 0 for none.

    The argument becomes a segment of a table and a step along it. A result below 2^-126 is 0.
    """

    latency = vector_timing.FUNCTION

    def __init__(self) -> None:
        super().__init__({"i": In(F32.bits), "function_code": In(range(len(FUNCTIONS))), "o": Out(F32.bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, x = Pipeline(m), Unpacked(self.i, F32)
        chosen = Signal(data.StructLayout(dict.fromkeys(FUNCTIONS[1:], 1)))
        m.d.comb += chosen.eq(Cat(self.function_code == n for n in range(1, len(FUNCTIONS))))
        too_large = x.exponent >= F32.bias + WHOLE_BITS
        s = pipeline.cut(
            chosen=chosen,
            significand=x.significand,
            exponent=x.exponent,
            zeros=leading_zeros(x.significand),
            scaling=(F32.bias + WHOLE_BITS - 1 - x.exponent)[:5] | (x.exponent < F32.bias - 25).replicate(5),
            too_large=too_large,
            negative=x.sign,
            flags=self._flags(m, chosen, x, too_large),
        )
        fixed, _ = shift_right_sticky(s.significand.shift_left(_FIXED_BITS - F32.precision), s.scaling)
        exponent = Signal(_POWER)
        m.d.comb += exponent.eq(s.exponent - s.zeros - F32.bias)
        kept = {name: getattr(s, name) for name in ("chosen", "too_large", "negative", "flags")}
        s = pipeline.cut(fixed=fixed, fraction=shift_left(s.significand, s.zeros)[:-1], exponent=exponent, **kept)

        address, step, power = self._segment(pipeline, s)
        flags = data.View(SPECIAL, delay(m, s.flags.as_value(), self.latency - 3, "flags_waited"))
        value, power = self._interpolated(pipeline, address, step, power)

        fraction = Mux(value[-1], value[-1 - _FRACTION_BITS : -1], value[-2 - _FRACTION_BITS : -2])
        biased = named(m, power + value[-1], "biased")
        infinite = flags.nan | flags.infinite | (~flags.zero & (biased >= (1 << F32.exponent_bits) - 1))
        zero = ~infinite & (flags.zero | (biased <= 0))
        result = Cat(
            Mux(infinite | zero, flags.nan.shift_left(_FRACTION_BITS - 1), fraction),
            Mux(zero, 0, biased[: F32.exponent_bits] | infinite.replicate(F32.exponent_bits)),
            flags.sign,
        )
        plain = self._without_table(m, s)
        is_plain = delay(m, ~s.chosen.as_value().any() | s.chosen.log_exponent, self.latency - 3, "is_plain")
        pipeline.finish(self.o, Mux(is_plain, plain, result), latency=self.latency)
        return m

    def _flags(self, m: Module, chosen: data.View, x: Unpacked, too_large: Value) -> Signal:
        rising, falling, positive = chosen.sqrt | chosen.log_fraction, chosen.recip | chosen.rsqrt, ~x.sign | x.zero
        return special(
            m,
            sign=Mux(chosen.log_fraction, x.zero, x.sign & (chosen.sqrt | falling)),
            nan=x.nan | (~positive & (rising | chosen.rsqrt)),
            infinite=(chosen.exp & too_large & ~x.sign)
            | (rising & x.not_finite)
            | ((falling | chosen.log_fraction) & x.zero),
            zero=(chosen.exp & too_large & x.sign) | (chosen.sqrt & x.zero) | (falling & x.not_finite),
        )

    def _segment(self, pipeline: Pipeline, s: data.View) -> tuple[Value, Value, Value]:
        """Two cycles later: a table's address, the step, and the power of two that the result is scaled by."""
        m, argument, chosen = pipeline.m, s.fixed, s.chosen
        odd = s.exponent[0]
        seconds = {"exp": s.negative, "sqrt": odd, "rsqrt": odd}
        places = []
        for name, table in ((name, TABLES[name]) for name in FUNCTIONS if name in TABLES):
            bits = Const(0, _FRACTION_BITS) if name == "exp" else s.fraction
            if name in _RATIOS:
                bits = argument[: ARGUMENT_BITS + table.whole_bits][-table.index_bits - STEP_BITS :]
                bits |= (s.too_large | argument[ARGUMENT_BITS + table.whole_bits :].any()).replicate(len(bits))
            start = tables.STARTS[name] + Mux(seconds.get(name, 0), 1 << table.index_bits, 0)
            places.append((chosen[name], Cat(bits, start[table.index_bits :])))
        halved = s.exponent.shift_right(1)
        power = Signal(_POWER)
        m.d.comb += power.eq(Mux(chosen.recip, s.exponent, Mux(chosen.sqrt | chosen.rsqrt, halved, 0)))
        falls = chosen.recip | chosen.rsqrt | (chosen.exp & s.negative)

        # Pairs of terms first, so that each sum is one carry chain.
        terms = [(sign, argument[shift:]) for sign, shift in tables.LOG2_E]
        pairs = [_added(m, terms[n : n + 2], f"pair{n // 2}") for n in range(0, len(terms), 2)]
        fours = [_added(m, pairs[n : n + 2], f"four{n // 2}") for n in range(0, len(pairs), 2)]
        t = pipeline.cut(
            place=gated(places)[: STEP_BITS + (len(tables.segments()) - 1).bit_length()],
            power=power,
            falls=falls,
            is_exp=chosen.exp,
            **{f"part{n}": value for n, (_, value) in enumerate(fours)},
        )
        parts = [(sign, getattr(t, f"part{n}")) for n, (sign, _) in enumerate(fours)]
        _, product = _added(m, [parts[0], _added(m, parts[1:], "tail")], "exponent_of_two")
        fraction = product[ARGUMENT_BITS - TABLES["exp"].index_bits - STEP_BITS : ARGUMENT_BITS]
        t = pipeline.cut(
            place=Cat(Mux(t.is_exp, fraction, t.place[: len(fraction)]), t.place[len(fraction) :]),
            power=Mux(t.is_exp, product[ARGUMENT_BITS:][: WHOLE_BITS + 1], t.power),
            falls=t.falls,
        )
        return t.place[STEP_BITS:], t.place[:STEP_BITS], Mux(t.falls, F32.bias - 1 - t.power, F32.bias - 1 + t.power)

    def _interpolated(self, pipeline: Pipeline, address: Value, step: Value, power: Value) -> tuple[Value, Value]:
        """Four cycles later: a value from 1/2 to 2, and the biased exponent that it would have below 1."""
        m, rows = pipeline.m, [x._asdict() for x in tables.segments()]
        m.submodules.segments = segments = Memory(shape=_SEGMENT, depth=len(rows), init=rows)
        m.submodules.shapes = shapes = Memory(
            shape=tables.SHAPE_BITS - 1, depth=len(tables.SHAPES), init=tables.SHAPES, attrs={"ram_style": "block"}
        )
        segment, shape = segments.read_port(), shapes.read_port()
        m.d.comb += [segment.addr.eq(address), shape.addr.eq(step[-tables.COARSE_BITS :])]
        s = pipeline.cut(step=step, power=power[: _POWER.width].as_signed())
        s = pipeline.cut(segment=segment.data, shape=shape.data, step=s.step, power=s.power)
        s = pipeline.cut(
            start=s.segment.start,
            line=s.segment.slope * s.step,
            curve=s.segment.bow * s.shape,
            power=(s.power + s.segment.exponent)[: _POWER.width].as_signed(),
        )
        line = s.line.shift_right(tables.SLOPE_BITS + STEP_BITS - START_BITS)
        curve = s.curve.shift_right(tables.BOW_BITS + tables.SHAPE_BITS - START_BITS)
        s = pipeline.cut(value=(s.start + line + curve)[: START_BITS + 1], power=s.power)
        return s.value, s.power

    def _without_table(self, m: Module, s: data.View) -> Value:
        """The argument itself, or else its exponent as an f32 from 512 up, which has a fixed exponent."""
        top = EXPONENT_OFFSET.bit_length() - 1
        exponent = Cat(Const(0, _FRACTION_BITS - top), (s.exponent + EXPONENT_OFFSET)[:top], Const(F32.bias + top, 9))
        return delay(m, Mux(s.chosen.log_exponent, exponent, delay(m, self.i, 2, "given")), self.latency - 3, "plain")


def _added(m: Module, terms: list[tuple[int, Value]], name: str) -> tuple[int, Value]:
    """Of one or two signed terms, whose first is the larger: its sign, and the size of their sum."""
    (sign, first), *others = terms
    for other, second in others:
        first = named(m, (first + second if other == sign else first - second)[: len(first) + (other == sign)], name)
    return sign, first
