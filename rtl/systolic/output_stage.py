"""Bias, scale, ReLU, zero point and the change of type, between the grid and the output FIFO."""

from functools import partial

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.dtypes import F32, ElementType
from ropewalk.rtl.arith.adder import Adder
from ropewalk.rtl.arith.bits import typed
from ropewalk.rtl.arith.converters import converted
from ropewalk.rtl.arith.ieee import Unpacked
from ropewalk.rtl.arith.multiplier import Multiplier
from ropewalk.rtl.memory.delay_line import delay_line
from ropewalk.rtl.pipeline import delay, one_of
from ropewalk.rtl.replicate import replicate
from ropewalk.rtl.systolic.input_stage import beats_layout
from ropewalk.spacetime.finishing import Step
from ropewalk.spacetime.mapping import Mapping


class OutputLanes(wiring.Component):
    """Finishes a beat of sums in `turns` cycles, and never stalls.

    With one turn, a token's `beats` of operands arrive as it issues, and its `sums` when they leave the grid. With
    more, both hold still while `turn`, which is one-hot, steps through the parts of the beat.
    """

    def __init__(self, mapping: Mapping) -> None:
        self.mapping, self.turns = mapping, mapping.turns
        sums, results = (flow.lanes * flow.lane_bits for flow in (mapping.output, mapping.output_port))
        beats = beats_layout(mapping.stage_inputs)
        super().__init__({"beats": In(beats), "sums": In(sums), "turn": In(self.turns, init=1), "o": Out(results)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mapping, output, count = self.mapping, self.mapping.output, self.mapping.stage_lanes
        lanes = replicate(m, platform, "output_lane", partial(OutputLane, mapping), [f"lane_{n}" for n in range(count)])
        # The last turn may leave some lanes with nothing to do.
        served = [range(n, output.lanes * output.words, count) for n in range(count)]

        def feed(port: str, beat: Value, bits: int, elements: list[tuple[int, ...]], cycles: int) -> None:
            """Each lane has an element of the beat for each turn. Lanes with the same ones share their delay."""
            distinct = list(dict.fromkeys(elements))
            picked = Cat(one_of(self.turn[: len(x)], [beat.word_select(n, bits) for n in x]) for x in distinct)
            # A whole beat is so wide that a RAM pays as soon as one can be used.
            waited = delay_line(m, picked, cycles + (self.turns > 1), port, least_cycles=4)
            for lane, own in zip(lanes, elements, strict=True):
                m.d.comb += getattr(lane, port).eq(waited.word_select(distinct.index(own), bits))

        feed("sum", self.sums, output.type.bits, list(map(tuple, served)), mapping.stage_lead * (self.turns > 1))
        for role, flow in mapping.stage_operands.items():
            # A flow that ignores the lines of PEs, or the SIMD loop, has one word for all of them.
            places = ([divmod(n, output.words) for n in own] for own in served)
            elements = [tuple(line % flow.lanes * flow.words + word % flow.words for line, word in x) for x in places]
            feed(
                role, self.beats[flow.name], flow.type.bits, elements, mapping.stage_lead + mapping.operand_times[role]
            )

        parts = [Cat(lane.o for lane in lanes)]
        for n in reversed(range(self.turns - 1)):
            parts.insert(0, delay(m, parts[0], 1, f"part{n}"))
        m.d.comb += self.o.eq(Cat(parts))
        return m


class OutputLane(wiring.Component):
    """One element's way through the stage. Each operand arrives just as its step needs it."""

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        operands = {role: In(flow.type.bits) for role, flow in mapping.stage_operands.items()}
        super().__init__({"sum": In(mapping.output.type.bits), **operands, "o": Out(mapping.output_port.type.bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        value = self.sum
        for step in self.mapping.stage_steps:
            if step.kind == "convert":
                value = converted(m, value, step.source, step.result, f"to_{step.result}")
            elif step.source.is_float and step.kind != "relu":
                value = self._in_f32(m, step.kind, value)
            else:
                value = delay(m, self._logic(step, value)[: step.result.bits], step.cycles, f"after_{step.kind}")
        m.d.comb += self.o.eq(value)
        return m

    def _in_f32(self, m: Module, role: str, value: Value) -> Value:
        name, unit = ("add_bias", Adder(F32)) if role == "bias" else ("multiply_by_scale", Multiplier(F32, F32, F32))
        m.submodules[name] = unit
        operand = converted(m, getattr(self, role), self.mapping.stage_operands[role].type, F32, f"convert_{role}")
        m.d.comb += [unit.a.eq(value), unit.b.eq(operand)]
        return unit.o

    def _logic(self, step: Step, value: Value) -> Value:
        if step.kind == "relu":
            return _rectified(value, step.source)
        value = _signed(value, step.source)
        if step.kind != "shift":
            return value + _signed(getattr(self, step.kind), self.mapping.stage_operands[step.kind].type)
        stage = self.mapping.output_stage
        assert stage and stage.shift
        shift = stage.shift
        value = Cat(value, value[-1].replicate(max(shift + 1 - len(value), 0)))
        whole, half, below = value[shift:], value[shift - 1], value[: shift - 1]
        if len(whole) >= step.result.bits:
            # Bits that can only make it saturate fold into one, and spare the adder.
            low, high = whole[: step.result.bits - 3], whole[step.result.bits - 3 : -1]
            whole = Cat(low, Mux(whole[-1], high.all(), high.any()), whole[-1])
        return Cat(whole, whole[-1]) + (half & (below.any() | whole[0]))


def _signed(value: Value, element: ElementType) -> Value:
    return typed(value, element) if element.signed else Cat(value, Const(0, 1)).as_signed()


def _rectified(value: Value, element: ElementType) -> Value:
    """-0 becomes +0, and a NaN stays one."""
    negative = value[-1] & (~Unpacked(value, element).nan if element.is_float else element.signed)
    return Mux(negative, 0, value)
