"""Zero points and blocks, between the ports and the grid."""

from collections.abc import Iterable

from amaranth import Cat, Const, Module, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.dtypes import BlockType
from ropewalk.rtl.arith.bits import typed
from ropewalk.rtl.arith.blocks import decode, dequantised
from ropewalk.rtl.memory.delay_line import delay_line
from ropewalk.rtl.pipeline import delay
from ropewalk.spacetime import latency
from ropewalk.spacetime.flows import Flow
from ropewalk.spacetime.mapping import Mapping


def beats_layout(flows: Iterable[Flow]) -> data.StructLayout:
    return data.StructLayout({flow.name: flow.lanes * flow.lane_bits for flow in flows})


def choices_layout(mapping: Mapping) -> data.StructLayout:
    """For each operand whose type a job chooses: that choice, one-hot."""
    return data.StructLayout({x.name: len(x.type.options) for x in mapping.operands if x.type.options[1:]})


class InputStage(wiring.Component):
    """Makes the grid's factors of a beat of each operand on every cycle, `latency` cycles later.

    It subtracts zero points. It decodes blocks and, where they meet a scalar, multiplies them out to f32.
    """

    def __init__(self, mapping: Mapping) -> None:
        self.mapping, self.latency = mapping, mapping.input_cycles
        beats, factors = (
            beats_layout((*mapping.inputs, *mapping.zero_points.values())),
            beats_layout(mapping.grid_inputs),
        )
        super().__init__({"i": In(beats), "choices": In(choices_layout(mapping)), "o": Out(factors)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for flow, factor in zip(self.mapping.inputs, self.mapping.grid_inputs, strict=True):
            if flow.name in self.mapping.zero_points:
                pairs = zip(self._elements(flow), self._elements(self.mapping.zero_points[flow.name]), strict=True)
                differences = (typed(x, flow.type) - typed(zero_point, flow.type) for x, zero_point in pairs)
                beat = delay(m, Cat(x[: factor.type.bits] for x in differences), latency.DECODE, f"offset_{flow.name}")
            elif isinstance(flow.type, BlockType):
                beat = self._blocks(m, platform, flow, flow.type)
            else:
                beat = delay_line(m, self.i[flow.name], self.latency, f"waiting_{flow.name}")
            m.d.comb += self.o[flow.name].eq(beat)
        return m

    def _elements(self, flow: Flow) -> list[Value]:
        return [self.i[flow.name].word_select(n, flow.type.bits) for n in range(flow.lanes * flow.words)]

    def _blocks(self, m: Module, platform: object, flow: Flow, port: BlockType) -> Value:
        """A port has all its scales after all its elements. In the grid, each lane has its own."""
        codes, choice = self._elements(flow), self.choices[flow.name] if port.options[1:] else Const(1)
        rest = self.i[flow.name][len(codes) * port.bits :]
        stored = [rest.word_select(n, port.scale_bits) for n in range(flow.lanes * flow.scales)]
        if not self.mapping.block_loop:
            return dequantised(m, platform, port, choice, codes, stored, flow.name)
        elements, scales = decode(m, port, choice, codes, stored, flow.name)
        lanes = range(flow.lanes)
        return Cat((elements[n * flow.words :][: flow.words], scales[n * flow.scales :][: flow.scales]) for n in lanes)
