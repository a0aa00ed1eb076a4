"""Zero points and blocks, between the ports and the grid."""

from collections.abc import Callable, Iterable
from functools import partial

from amaranth import Cat, Module, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.dtypes import BlockType
from ropewalk.rtl.arith.bits import typed
from ropewalk.rtl.arith.blocks import Scaler, decoded_element, decoded_scale, whole_value
from ropewalk.rtl.memory.delay_line import delay_line
from ropewalk.rtl.pipeline import delay, one_of
from ropewalk.rtl.replicate import replicate
from ropewalk.spacetime import latency
from ropewalk.spacetime.decoded import Decoded, decoded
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
        factor, codes = decoded(port), self._elements(flow)
        rest = self.i[flow.name][len(codes) * port.bits :]

        def chosen(value: Callable[[BlockType], Value]) -> Value:
            values = [value(option) for option in port.options]
            return one_of(self.choices[flow.name], values) if values[1:] else values[0]

        def decode(decoder: Callable[[BlockType, Decoded, Value], Value], bits: Value, name: str) -> Value:
            return delay(m, chosen(lambda option: decoder(option, factor, bits)), latency.DECODE, f"{flow.name}_{name}")

        elements = [decode(decoded_element, code, f"element{n}") for n, code in enumerate(codes)]
        stored = (rest.word_select(n, port.scale_bits) for n in range(flow.lanes * flow.scales))
        scales = [decode(decoded_scale, bits, f"scale{n}") for n, bits in enumerate(stored)]
        if self.mapping.block_loop:
            lanes = range(flow.lanes)
            return Cat(
                (elements[n * flow.words :][: flow.words], scales[n * flow.scales :][: flow.scales]) for n in lanes
            )

        names = [f"dequantise_{flow.name}_{n}" for n in range(len(codes))]
        scalers = replicate(m, platform, "scaler", partial(Scaler, (factor,), 1), names)
        for n, (scaler, code, element) in enumerate(zip(scalers, codes, elements, strict=True)):
            # An integer has no -0, so the scale takes that sign.
            is_minus_zero = chosen(lambda x, code=code: (code[: x.bits] == 1 << x.bits - 1) & x.element.is_float)  # type: ignore[misc]
            flip = delay(m, is_minus_zero, latency.DECODE, f"{flow.name}_minus_zero{n}")
            sign = data.StructLayout(factor.scale_fields)["sign"].offset
            m.d.comb += [
                scaler.i.eq(whole_value(m, factor, element, f"{flow.name}_value{n}")),
                scaler.scale0.eq(scales[n // flow.group] ^ flip.shift_left(sign)),
                Cat(scaler.live, scaler.closes).eq(-1),
            ]
        return Cat(scaler.o for scaler in scalers)
