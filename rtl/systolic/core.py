"""The array's top: a command and streams in, streams out."""

from amaranth import Cat, Module, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.command import FIELD_BITS
from ropewalk.rtl.axis import beat
from ropewalk.rtl.memory.credit_fifo import CreditFifo
from ropewalk.rtl.memory.skid import SkidBuffer
from ropewalk.rtl.pipeline import delay, named
from ropewalk.rtl.systolic.grid import Grid
from ropewalk.rtl.systolic.odometer import Odometer
from ropewalk.rtl.systolic.output_stage import OutputLanes
from ropewalk.rtl.systolic.pacer import Pacer
from ropewalk.rtl.systolic.token import token_layout
from ropewalk.spacetime.mapping import Mapping


class ArrayCore(wiring.Component):
    """Runs one job for each beat of `s_axis_cmd`, which holds the bounds of `mapping.loops`, outermost first.

    There is an `s_axis_<name>` for each input and an `m_axis_<name>` for each output, in the order that
    `spacetime.streams` gives. A token issues when its beats are all there and its results have a place to
    go; otherwise a gap enters the grid. `spacetime.cycles` gives the latency.
    """

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        super().__init__(
            {
                "s_axis_cmd": In(beat(data.ArrayLayout(FIELD_BITS, len(mapping.loops)))),
                **{f"s_axis_{flow.name}": In(beat(flow.lanes * flow.lane_bits)) for flow in mapping.input_ports},
                **{f"m_axis_{flow.name}": Out(beat(flow.lanes * flow.lane_bits)) for flow in mapping.output_ports},
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mapping, tokens = self.mapping, self._tokens(m)
        inputs = [getattr(self, f"s_axis_{flow.name}") for flow in mapping.inputs]
        operands = [getattr(self, f"s_axis_{flow.name}") for flow in mapping.stage_inputs]
        outputs = [getattr(self, f"m_axis_{flow.name}") for flow in mapping.outputs]
        fifos = [CreditFifo(port.payload.shape(), transit=mapping.transit) for port in outputs]
        m.submodules.grid = grid = Grid(mapping)

        token = tokens.o.payload
        starved = (token.takes & ~Cat(port.valid for port in inputs)).any()
        # Bias and scale are taken with the credit, so that the sums never have to wait for them.
        can_yield = Cat(*(fifo.has_room for fifo in fifos), *(port.valid for port in operands)).all()
        issue = named(m, tokens.o.valid & ~starved & (can_yield | ~token.yields), "issue")
        yields = named(m, issue & token.yields, "yields")
        m.d.comb += [tokens.o.ready.eq(issue), *(port.ready.eq(yields) for port in operands)]
        for n, (flow, port) in enumerate(zip(mapping.inputs, inputs, strict=True)):
            m.d.comb += [port.ready.eq(issue & token.takes[n]), grid.beats[flow.name].eq(port.payload.data)]

        # A gap keeps the token's addresses and loses its actions.
        m.d.comb += grid.token.eq(token)
        with m.If(~issue):
            actions = [grid.token.compute, grid.token.first, grid.token.release, grid.token.drain.active]
            for flow in mapping.residents:
                actions += [grid.token.residents[flow.name].load.active, grid.token.residents[flow.name].swap]
            m.d.comb += Cat(actions).eq(0)

        valid = delay(m, yields, mapping.transit, "yielded", reset=True)
        last = delay(m, token.final, mapping.transit, "final")
        for n, (fifo, port, results) in enumerate(zip(fifos, outputs, self._finished(m, grid), strict=True)):
            m.submodules[f"results{n or ''}"] = fifo
            m.d.comb += [fifo.reserve.eq(yields), fifo.i.valid.eq(valid)]
            m.d.comb += [fifo.i.payload.data.eq(results), fifo.i.payload.last.eq(last)]
            wiring.connect(m, fifo.o, wiring.flipped(port))
        return m

    def _tokens(self, m: Module) -> SkidBuffer:
        mapping, command = self.mapping, self.s_axis_cmd
        member = {level: pitch for level, pitch in mapping.ring_pitches.items() if level >= mapping.group_level}
        m.submodules.odometer = odometer = Odometer(
            mapping.loops,
            mapping.digits,
            sums={"address": mapping.ring_pitches, "member": member, "step": mapping.step_pitches},
            lanes={loop: mapping.width(loop) for loop in mapping.masked_loops},
            most=mapping.largest,
        )
        m.submodules.points = points = SkidBuffer(odometer.point)
        m.submodules.pacer = pacer = Pacer(mapping, odometer.point)
        m.submodules.tokens = tokens = SkidBuffer(token_layout(mapping))
        m.d.comb += [odometer.bounds.valid.eq(command.valid), command.ready.eq(odometer.bounds.ready)]
        m.d.comb += [odometer.bounds.payload[n].eq(bound) for n, bound in enumerate(command.payload.data)]
        wiring.connect(m, odometer.o, points.i)
        wiring.connect(m, points.o, pacer.i)
        wiring.connect(m, pacer.o, tokens.i)
        return tokens

    def _finished(self, m: Module, grid: Grid) -> list[Value]:
        """Each output's beat, `mapping.transit` cycles after its token."""
        mapping = self.mapping
        if not mapping.output_stage:
            return [grid.o[flow.name] for flow in mapping.outputs]
        m.submodules.output_stage = stage = OutputLanes(mapping)
        m.d.comb += [
            stage.beats[x.name].eq(getattr(self, f"s_axis_{x.name}").payload.data) for x in mapping.stage_inputs
        ]
        m.d.comb += stage.sums.eq(grid.o)
        return [stage.o]
