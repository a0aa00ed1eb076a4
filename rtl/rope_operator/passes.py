"""Cuts a head into the chunks that the buffers hold."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.rope.operator import OperatorSpec
from ropewalk.rope.unit import Style
from ropewalk.rtl.control.engine import job_layout
from ropewalk.rtl.pipeline import delay
from ropewalk.spacetime.rope import operator_timing as timing


class Part(enum.Enum):
    """Of a head."""

    BEFORE, ROTARY, AFTER, FINISHED = range(4)


def chunk_layout(spec: OperatorSpec) -> data.StructLayout:
    elements, address = range(spec.unit.head_dim + 1), spec.bus.address_bits
    return data.StructLayout(
        {
            "copies": 1,  # it lies outside the rotary part, and passes the unit by
            "paired": 1,  # it is two runs, one in each of NeoX's halves
            "length": elements,  # of a run
            # What the unit takes for a head.
            "head_dim": elements,
            "rotary_dim": elements,
            "rotary_offset": elements,
            # Its first run in the first head, and its part of the tables' first row.
            "x": address,
            "y": address,
            "sin": address,
            "cos": address,
        }
    )


class Passes(wiring.Component):
    """Once `enabled`, shows each `chunk` in turn and is `running` until the cores are `done` with it in all heads.

    A head that fits is one chunk. Otherwise the parts before, in and after the rotary part are each cut up.
    """

    def __init__(self, spec: OperatorSpec) -> None:
        self.spec = spec
        super().__init__(
            {
                "job": In(job_layout(spec.registers)),
                "enabled": In(1),
                "done": In(1),
                "chunk": Out(chunk_layout(spec)),
                "running": Out(1),
                "finished": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job, capacity, size = self.job, self.spec.unit.head_dim, self.spec.element_bytes
        fits = delay(m, job.head_dim <= capacity, 1, "fits")
        stop = delay(m, job.rotary_offset + job.rotary_dim, 1, "rotary_stop")

        # Elements of this part that are behind, and that are not; the present chunk takes `taken` of those.
        part = Signal(Part, reset_less=True)
        age = Signal(range(timing.CHUNK))
        behind, left = (Signal(len(job.head_dim), name=name, reset_less=True) for name in ("behind", "left"))
        taken = delay(m, Mux(left < capacity, left, capacity)[: capacity.bit_length()], 1, "taken")
        ends_part = delay(m, left <= capacity, 1, "ends_part")
        settled = age == timing.CHUNK - 1
        m.d.comb += self.finished.eq(self.enabled & (part == Part.FINISHED))
        with m.If(~self.enabled):
            m.d.sync += [part.eq(Mux(fits, Part.ROTARY, Part.BEFORE)), behind.eq(0)]
            m.d.sync += left.eq(Mux(fits, job.rotary_dim, job.rotary_offset))
        with m.Elif(~settled):
            m.d.sync += age.eq(age + ~self.finished)
        with m.Elif((self.running & self.done) | (taken == 0)):
            m.d.sync += [self.running.eq(0), age.eq(0), behind.eq(behind + taken), left.eq(left - taken)]
            with m.If(ends_part):
                m.d.sync += [part.eq(Mux(fits, Part.FINISHED, Value.cast(part) + 1)), behind.eq(0)]
                m.d.sync += left.eq(Mux(part == Part.BEFORE, job.rotary_dim, job.head_dim - stop))
        with m.Else():
            m.d.sync += self.running.eq(1)

        chunk = Signal(self.chunk.shape(), name="present", reset_less=True)
        paired = ~fits & (part == Part.ROTARY) & (job.style == Style.NEOX)
        origin = Mux(fits | (part == Part.BEFORE), 0, Mux(part == Part.ROTARY, job.rotary_offset, stop))
        lower = delay(m, origin + Mux(paired, behind[1:], behind), 1, "lower")
        m.d.sync += [
            chunk.copies.eq(part != Part.ROTARY),
            chunk.paired.eq(paired),
            chunk.length.eq(Mux(fits, job.head_dim, Mux(paired, taken[1:], taken))),
            chunk.head_dim.eq(Mux(fits, job.head_dim, taken)),
            chunk.rotary_dim.eq(taken),
            chunk.rotary_offset.eq(Mux(fits, job.rotary_offset, 0)),
        ]
        shift = exact_log2(size)
        m.d.sync += [chunk[name].eq(job[f"{name}_address"] + lower.shift_left(shift)) for name in ("x", "y")]
        m.d.sync += [chunk[name].eq(job[f"{name}_address"] + behind[1:].shift_left(shift)) for name in ("sin", "cos")]
        m.d.comb += self.chunk.eq(chunk)
        return m
