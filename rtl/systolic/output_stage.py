"""Bias, scale, ReLU and the change of type, between the grid and the output FIFO."""

from functools import partial

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.dtypes import F32, ElementType
from ropewalk.rtl.arith.adder import Adder
from ropewalk.rtl.arith.converters import converted
from ropewalk.rtl.arith.ieee import Unpacked
from ropewalk.rtl.arith.multiplier import Multiplier
from ropewalk.rtl.memory.delay_line import delay_line
from ropewalk.rtl.pipeline import delay
from ropewalk.rtl.replicate import replicate
from ropewalk.spacetime import latency
from ropewalk.spacetime.mapping import Mapping


class OutputLanes(wiring.Component):
    """Finishes a beat of sums on every cycle, and never stalls.

    A token's `beats` of bias and scale arrive as it issues, and its `sums` `mapping.grid_transit` cycles
    later. The finished beat is on `o` `mapping.transit` cycles after the issue.
    """

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        beats = data.StructLayout({flow.name: flow.lanes * flow.lane_bits for flow in mapping.stage_inputs})
        sums, results = (flow.lanes * flow.lane_bits for flow in (mapping.output, mapping.output_port))
        super().__init__({"beats": In(beats), "sums": In(sums), "o": Out(results)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mapping, output, times = self.mapping, self.mapping.output, self.mapping.stage_times
        names = [f"lane_{n}" for n in range(output.lanes * output.words)]
        lanes = replicate(m, platform, "output_lane", partial(OutputLane, mapping), names)
        m.d.comb += [Cat(lane.sum for lane in lanes).eq(self.sums), self.o.eq(Cat(lane.o for lane in lanes))]

        for role, flow, needed in (("bias", mapping.bias, times.bias), ("scale", mapping.scale, times.scale)):
            if flow is None:
                continue
            # A whole beat is so wide that a RAM pays as soon as one can be used.
            beat = delay_line(m, self.beats[flow.name], mapping.grid_transit + needed, role, least_cycles=4)
            for n, lane in enumerate(lanes):
                # A flow that ignores the lines of PEs, or the SIMD loop, has one word for all of them.
                line, word = divmod(n, output.words)
                element = line % flow.lanes * flow.words + word % flow.words
                m.d.comb += getattr(lane, role).eq(beat.word_select(element, flow.type.bits))
        return m


class OutputLane(wiring.Component):
    """One element's way through the stage. `mapping.stage_times` says when each port is used."""

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        super().__init__(
            {
                "sum": In(mapping.output.type.bits),
                "bias": In(mapping.bias.type.bits if mapping.bias else 0),
                "scale": In(mapping.scale.type.bits if mapping.scale else 0),
                "o": Out(mapping.output_port.type.bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mapping, working = self.mapping, self.mapping.working_type
        assert mapping.output_stage
        value = converted(m, self.sum, mapping.output.type, working, "convert_sum")
        if mapping.bias:
            m.submodules.add_bias = adder = Adder(F32)
            bias = converted(m, self.bias, mapping.bias.type, F32, "convert_bias")
            m.d.comb += [adder.a.eq(value), adder.b.eq(bias)]
            value = adder.o
        if mapping.scale:
            m.submodules.multiply_by_scale = multiplier = Multiplier(F32, F32, F32)
            scale = converted(m, self.scale, mapping.scale.type, F32, "convert_scale")
            m.d.comb += [multiplier.a.eq(value), multiplier.b.eq(scale)]
            value = multiplier.o
        if mapping.output_stage.relu:
            value = delay(m, _rectified(value, working), latency.RELU, "rectified")
        m.d.comb += self.o.eq(converted(m, value, working, mapping.output_port.type, "convert_result"))
        return m


def _rectified(value: Value, element: ElementType) -> Value:
    """-0 becomes +0, and a NaN stays one."""
    negative = value[-1] & (~Unpacked(value, element).nan if element.is_float else element.signed)
    return Mux(negative, 0, value)
