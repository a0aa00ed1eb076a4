"""The PEs, the links between them, and the skew at the edges."""

from functools import partial
from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.rtl.replicate import replicate
from ropewalk.rtl.systolic.edge import at_edge, skewed
from ropewalk.rtl.systolic.input_stage import beats_layout
from ropewalk.rtl.systolic.pe import ProcessingElement
from ropewalk.rtl.systolic.token import token_layout
from ropewalk.spacetime.fabric import Datapath, Position
from ropewalk.spacetime.mapping import Mapping


class Grid(wiring.Component):
    """Takes a token and its input beats on every cycle, and never stalls.

    If the token yields, its beat of each output is on `o` a fixed number of cycles later.
    """

    def __init__(self, mapping: Mapping) -> None:
        self.mapping, self.fabric = mapping, mapping.fabric
        inputs, outputs = beats_layout(mapping.grid_inputs), beats_layout(mapping.outputs)
        super().__init__({"token": In(token_layout(mapping)), "beats": In(inputs), "o": Out(outputs)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pes = self._place(m, platform)
        for name, link in self.fabric.links.items():
            for (row, column), pe in pes.items():
                before = pes.get((row - link.step[0], column - link.step[1]))
                if before is not None and hasattr(pe, f"{name}_i"):
                    m.d.comb += getattr(pe, f"{name}_i").eq(getattr(before, f"{name}_o"))
            if link.source:
                self._enter(m, name, pes)
        if self.fabric.closer:
            self._close_rings(m, platform, self.fabric.closer, pes)
        self._leave(m, pes)
        return m

    def _place(self, m: Module, platform: object) -> dict[Position, Any]:
        pes: dict[Position, Any] = {}
        for kind, datapath in enumerate(self.fabric.kinds):
            places = [position for position, own in self.fabric.pes.items() if own == kind]
            names = [f"pe_{row}_{column}" for row, column in places]
            copies = replicate(m, platform, f"pe{kind or ''}", partial(ProcessingElement, self.fabric, datapath), names)
            pes |= dict(zip(places, copies, strict=True))
        return pes

    def _enter(self, m: Module, name: str, pes: dict[Position, Any]) -> None:
        along = self.fabric.links[name].along
        firsts = {lane: x[0] for lane, x in self.fabric.lines(along).items() if hasattr(pes[x[0]], f"{name}_i")}
        values = at_edge(m, self.mapping, name, self.token, self.beats) if firsts else []
        for lane, first in firsts.items():
            # A line of a triangle starts some hops in.
            late = first[along] * self.mapping.axes[along].hop
            entry = skewed(m, self.mapping, values[lane], late, f"entry_{name}_{lane}")
            m.d.comb += getattr(pes[first], f"{name}_i").eq(entry)

    def _close_rings(self, m: Module, platform: object, closer: Datapath, pes: dict[Position, Any]) -> None:
        ((sums, _),) = closer.exports
        lines = self.fabric.lines(self.fabric.links[sums].along)
        names = [f"ring_{lane}" for lane in lines]
        rings = replicate(m, platform, "ring", partial(ProcessingElement, self.fabric, closer), names)
        for name in closer.arrivals:
            if name == sums:
                values = [getattr(pes[line[-1]], f"{sums}_o") for line in lines.values()]
            else:
                values = at_edge(m, self.mapping, name, self.token, self.beats)
            m.d.comb += [getattr(ring, f"{name}_i").eq(value) for ring, value in zip(rings, values, strict=True)]
        for ring, line in zip(rings, lines.values(), strict=True):
            m.d.comb += getattr(pes[line[0]], f"{sums}_i").eq(getattr(ring, f"{sums}_o"))

    def _leave(self, m: Module, pes: dict[Position, Any]) -> None:
        mapping = self.mapping
        for flow, (name, stage) in zip(mapping.outputs, self.fabric.exits, strict=True):
            for lane, last in self.fabric.ends(name).items():
                early = mapping.skew + mapping.exit_stage - (mapping.offset(last) + stage)
                deskewed = skewed(m, mapping, getattr(pes[last], f"{name}_o"), early, f"deskew_{name}_{lane}")
                m.d.comb += self.o[flow.name].word_select(lane, flow.lane_bits).eq(deskewed)
