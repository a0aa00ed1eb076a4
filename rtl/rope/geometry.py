"""Where a job's pairs lie in a head that is stored as rows of beats."""

from dataclasses import fields

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.base import limits
from ropewalk.hardware.command import FIELD_BITS
from ropewalk.rope.unit import RopeCommand, RopeSpec, Style
from ropewalk.rtl.memory.window import place_layout
from ropewalk.rtl.pipeline import Pipeline
from ropewalk.spacetime.rope import unit_timing

COMMAND = data.StructLayout({field.name: FIELD_BITS for field in fields(RopeCommand)})


def geometry_layout(spec: RopeSpec) -> data.StructLayout:
    place = place_layout(unit_timing.head_beats(spec, spec.head_dim) + 1, 2 * spec.lanes)
    return data.StructLayout(
        {
            "tokens": limits.BOUND_BITS,
            "heads": limits.BOUND_BITS,
            "neox": 1,
            "inverse": 1,
            "last_row": place["row"].shape,
            "last_step": place["row"].shape,
            "start": place,  # of the rotary part, and of the first step's lower window
            "upper": place,  # of the first step's upper window
            "stop": place,  # just past the rotary part
        }
    )


class Geometry(wiring.Component):
    """Keeps the command from `load` on. `o` is right `unit_timing.SETUP` cycles later."""

    def __init__(self, spec: RopeSpec) -> None:
        self.spec = spec
        super().__init__({"load": In(1), "command": In(COMMAND), "o": Out(geometry_layout(spec))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lanes, bits = self.spec.lanes, self.spec.head_dim.bit_length()
        job = Signal(COMMAND, reset_less=True)
        with m.If(self.load):
            m.d.sync += job.eq(self.command)
        neox = job.style[0] == Style.NEOX
        offset, rotary = job.rotary_offset[:bits], job.rotary_dim[:bits]
        m.d.comb += [
            self.o.tokens.eq(job.tokens),
            self.o.heads.eq(job.heads),
            self.o.neox.eq(neox),
            self.o.inverse.eq(job.inverse),
        ]

        pipeline = Pipeline(m)
        indices = vars(
            pipeline.cut(
                last_row=(job.head_dim[:bits] - 1)[:bits],
                last_step=(rotary - 1)[:bits],
                start=offset,
                upper=offset + Mux(neox, rotary[1:], lanes),
                stop=(offset + rotary)[:bits],
            )
        )
        rows = {f"{name}_row": _quotient(index, 2 * lanes) for name, index in indices.items()}
        s = vars(pipeline.cut(**indices, **rows))
        columns = {name: s[name] - s[f"{name}_row"] * (2 * lanes) for name in ("start", "upper", "stop")}
        for name, column in vars(pipeline.cut(**columns)).items():
            m.d.comb += [self.o[name].row.eq(s[f"{name}_row"]), self.o[name].column.eq(column)]
        m.d.comb += [self.o[name].eq(s[f"{name}_row"]) for name in ("last_row", "last_step")]
        assert 1 + pipeline.depth == unit_timing.SETUP
        return m


def _quotient(value: Value, divisor: int) -> Value:
    """Exact division by a constant, as a multiplication; a power of two leaves only wires."""
    shift = len(value) + divisor.bit_length()
    return (value * -(-(1 << shift) // divisor))[shift:]
