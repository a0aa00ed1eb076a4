"""The array's top: a command and streams in, streams out."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.command import FIELD_BITS
from ropewalk.rtl.axis import beat
from ropewalk.rtl.memory.credit_fifo import CreditFifo
from ropewalk.rtl.memory.delay_line import delay_line
from ropewalk.rtl.memory.skid import SkidBuffer
from ropewalk.rtl.pipeline import delay, named
from ropewalk.rtl.systolic.buffers import InputBuffer
from ropewalk.rtl.systolic.grid import Grid
from ropewalk.rtl.systolic.input_stage import InputStage, choices_layout
from ropewalk.rtl.systolic.odometer import Odometer
from ropewalk.rtl.systolic.output_stage import OutputLanes
from ropewalk.rtl.systolic.pacer import Pacer
from ropewalk.rtl.systolic.token import token_layout
from ropewalk.spacetime import latency
from ropewalk.spacetime.flows import Flow
from ropewalk.spacetime.mapping import Mapping


class ArrayCore(wiring.Component):
    """Runs one job for each beat of `s_axis_cmd`, which holds the bounds of `mapping.loops`, outermost first.
    With buffers, one more field is the bit `keep`.

    There is an `s_axis_<name>` for each input and an `m_axis_<name>` for each output, in the order that
    `spacetime.streams` gives. A token issues when its beats are all there and its results have a place to
    go; otherwise a gap enters the grid. `spacetime.cycles` gives the latency.
    """

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        super().__init__(
            {
                "s_axis_cmd": In(beat(data.ArrayLayout(FIELD_BITS, len(mapping.loops) + bool(mapping.buffers)))),
                **{f"s_axis_{flow.name}": In(beat(_port_bits(mapping, flow))) for flow in mapping.input_ports},
                **{f"m_axis_{flow.name}": Out(beat(flow.lanes * flow.lane_bits)) for flow in mapping.output_ports},
                **({"choices": In(choices)} if (choices := choices_layout(mapping)).size else {}),
                **({"shape": In(len(mapping.shapes))} if mapping.shapes else {}),
            }
        )

    def _port(self, flow: Flow) -> Any:
        return getattr(self, f"s_axis_{flow.name}")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mapping, tokens, is_shared = self.mapping, self._tokens(m), self.mapping.turns > 1
        inputs = [
            [self._port(x) for x in (flow, mapping.zero_points.get(flow.name)) if x and not mapping.buffer(x)]
            for flow in mapping.inputs
        ]
        # Unless they queue for a shared stage, the sums must never have to wait for its operands.
        operands = [self._port(flow) for flow in mapping.stage_inputs if not is_shared and not mapping.buffer(flow)]
        transit, queued = (
            (mapping.grid_transit, mapping.outputs) if is_shared else (mapping.transit, mapping.output_ports)
        )
        fifos = [CreditFifo(_payload(flow), depth=mapping.queue_depth) for flow in queued]

        token = tokens.o.payload
        starved = (token.takes & ~Cat(Cat(port.valid for port in ports).all() for ports in inputs)).any()
        for buffer in mapping.buffers:
            starved |= token.buffers[buffer.flow.name].take & ~self._port(buffer.flow).valid
        can_yield = Cat(*(fifo.has_room for fifo in fifos), *(port.valid for port in operands)).all()
        issue = named(m, tokens.o.valid & ~starved & (can_yield | ~token.yields), "issue")
        yields = named(m, issue & token.yields, "yields")
        m.d.comb += [tokens.o.ready.eq(issue), *(port.ready.eq(yields) for port in operands)]
        m.d.comb += [port.ready.eq(issue & token.takes[n]) for n, ports in enumerate(inputs) for port in ports]

        beats = self._buffered(m, token, issue)
        grid = self._grid(m, token, issue, beats)
        results = [grid.o[flow.name] for flow in mapping.outputs]
        if mapping.output_stage and not is_shared:
            results = [self._finished(m, grid.o, beats).o]
        valid, last = delay(m, yields, transit, "yielded", reset=True), delay(m, token.final, transit, "final")
        for n, (fifo, flow, result) in enumerate(zip(fifos, queued, results, strict=True)):
            m.submodules["sums" if is_shared else f"results{n or ''}"] = fifo
            m.d.comb += [fifo.reserve.eq(yields), fifo.i.valid.eq(valid)]
            m.d.comb += [fifo.i.payload.data.eq(result), fifo.i.payload.last.eq(last)]
            leaving = self._in_turns(m, fifo.o, beats) if is_shared else fifo.o
            wiring.connect(m, leaving, wiring.flipped(getattr(self, f"m_axis_{flow.name}")))
        return m

    def _buffered(self, m: Module, token: data.View, issue: Value) -> dict[str, Value]:
        """Each input's beat, `buffer_cycles` after its token. Outside its tensor, an operand is its zero point."""
        mapping, beats = self.mapping, {x.name: self._port(x).payload.data for x in self.mapping.input_ports}
        if not mapping.buffers:
            return beats
        for flow in reversed(mapping.input_ports):
            if not (buffer := mapping.buffer(flow)):
                beats[flow.name] = delay_line(m, beats[flow.name], mapping.buffer_cycles - 1, f"waiting_{flow.name}")
                continue
            m.submodules[f"buffer_{flow.name}"] = store = InputBuffer(buffer, latency=mapping.buffer_cycles - 1)
            own, zero_point = token.buffers[flow.name], mapping.zero_points.get(flow.name)
            m.d.comb += [store.token.eq(own), store.i.eq(beats[flow.name]), self._port(flow).ready.eq(issue & own.take)]
            m.d.comb += store.outside.eq(beats[zero_point.name] if zero_point else 0)
            with m.If(~issue):
                m.d.comb += [store.token.take.eq(0), store.token.write.eq(0)]
            beats[flow.name] = store.o.as_value()
        return {name: delay(m, x, 1, f"beat_{name}") for name, x in beats.items()}

    def _grid(self, m: Module, token: data.View, issue: Value, given: dict[str, Value]) -> Grid:
        mapping = self.mapping
        m.submodules.grid = grid = Grid(mapping)
        # A gap keeps the token's addresses and loses its actions.
        issued = named(m, token, "issued")
        with m.If(~issue):
            actions = [issued.compute, issued.first, issued.opens, issued.release, issued.drain.active]
            for flow in mapping.residents:
                actions += [issued.residents[flow.name].load.active, issued.residents[flow.name].swap]
            m.d.comb += Cat(actions).eq(0)
        m.d.comb += grid.token.eq(delay(m, issued, mapping.buffer_cycles + mapping.input_cycles, "token"))

        beats = grid.beats
        if mapping.input_cycles:
            m.submodules.input_stage = stage = InputStage(mapping)
            m.d.comb += [grid.beats.eq(stage.o), stage.choices.eq(getattr(self, "choices", 0))]
            beats = stage.i
        m.d.comb += [beats[name].eq(given[name]) for name, _ in beats.shape()]
        return grid

    def _tokens(self, m: Module) -> SkidBuffer:
        mapping, command = self.mapping, self.s_axis_cmd
        address = [x.ring_pitches for x in mapping.shaped]
        member = [{level: pitch for level, pitch in x.items() if level >= mapping.group_level} for x in address]
        m.submodules.odometer = odometer = Odometer(
            mapping.loops,
            [x.digits for x in mapping.shaped],
            sums={"address": address, "member": member, "step": [x.step_pitches for x in mapping.shaped]},
            lanes={loop: mapping.width(loop) for loop in mapping.masked_loops},
            most=mapping.largest,
            chains=mapping.chains,
        )
        if mapping.shapes:
            m.d.comb += odometer.shape.eq(self.shape)
        m.submodules.points = points = SkidBuffer(odometer.point)
        m.submodules.pacer = pacer = Pacer(mapping, odometer.point)
        m.submodules.tokens = tokens = SkidBuffer(token_layout(mapping))
        valid, ready, fields = command.valid, odometer.bounds.ready, list(command.payload.data)
        if mapping.buffers:
            valid, ready = valid & pacer.is_free, ready & pacer.is_free
            m.d.comb += [pacer.command.keep.eq(fields.pop()), pacer.command.bounds.eq(odometer.bounds.payload)]
            m.d.comb += pacer.accept.eq(command.valid & command.ready)
        m.d.comb += [odometer.bounds.valid.eq(valid), command.ready.eq(ready)]
        m.d.comb += [odometer.bounds.payload[n].eq(bound) for n, bound in enumerate(fields)]
        wiring.connect(m, odometer.o, points.i)
        wiring.connect(m, points.o, pacer.i)
        wiring.connect(m, pacer.o, tokens.i)
        return tokens

    def _finished(self, m: Module, sums: Value, beats: dict[str, Value]) -> OutputLanes:
        m.submodules.output_stage = stage = OutputLanes(self.mapping)
        m.d.comb += [stage.beats[flow.name].eq(beats[flow.name]) for flow in self.mapping.stage_inputs]
        m.d.comb += stage.sums.eq(sums)
        return stage

    def _in_turns(self, m: Module, sums: Any, beats: dict[str, Value]) -> Any:
        """Takes each beat of `sums` through a shared stage, once it has its operands and a place for its results."""
        mapping, stage = self.mapping, self._finished(m, sums.payload.data, beats)
        ports = [sums, *map(self._port, mapping.stage_inputs)]
        transit = mapping.stage_cycles - latency.OUTPUT_FIFO
        depth = latency.credit_fifo_depth(transit // mapping.turns)
        m.submodules.results = fifo = CreditFifo(_payload(mapping.output_port), depth=depth)

        turn = Signal(mapping.turns, init=1)
        starts = named(m, turn[0] & fifo.has_room & Cat(port.valid for port in ports).all(), "starts")
        with m.If(starts | ~turn[0]):
            m.d.sync += turn.eq(turn.rotate_left(1))
        m.d.comb += [stage.turn.eq(turn), fifo.reserve.eq(starts), *(port.ready.eq(turn[-1]) for port in ports)]
        m.d.comb += [
            fifo.i.valid.eq(delay(m, starts, transit, "finished", reset=True)),
            fifo.i.payload.data.eq(stage.o),
            fifo.i.payload.last.eq(delay(m, sums.payload.last, transit, "finished_last")),
        ]
        return fifo.o


def _port_bits(mapping: Mapping, flow: Flow) -> int:
    return buffer.port_lanes * flow.type.bits if (buffer := mapping.buffer(flow)) else flow.lanes * flow.lane_bits


def _payload(flow: Flow) -> data.StructLayout:
    return beat(flow.lanes * flow.lane_bits).members["payload"].shape
