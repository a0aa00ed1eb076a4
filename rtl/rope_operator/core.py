"""One stream unit, between its reads and its writes."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.base import limits
from ropewalk.hardware.bus import WORD_BITS
from ropewalk.hardware.registers import WORD_BYTES
from ropewalk.rope.operator import AXES, OperatorSpec
from ropewalk.rtl.axis import beat
from ropewalk.rtl.bus.signatures import reads
from ropewalk.rtl.control.engine import job_layout
from ropewalk.rtl.memory.scatter import Scatter
from ropewalk.rtl.pipeline import named
from ropewalk.rtl.rope.unit import RopeUnit
from ropewalk.rtl.rope_operator.fetcher import Fetcher, read_layout
from ropewalk.rtl.rope_operator.passes import chunk_layout
from ropewalk.rtl.rope_operator.rows import Rows
from ropewalk.rtl.rope_operator.split import SHARE, TASK
from ropewalk.rtl.rope_operator.walker import Walker
from ropewalk.spacetime.rope import operator_timing as timing


class Core(wiring.Component):
    """From reset, takes one chunk of each task of its share from x to y, and is then `done`.

    It asks for position ids on `lookups` and is answered on `ids`. Each of `complete` is the address of a run of y,
    whose `words` follow. `seeks` is for a core whose share may start anywhere.
    """

    def __init__(self, spec: OperatorSpec, *, seeks: bool) -> None:
        self.spec, self.seeks = spec, seeks
        bus = spec.bus
        super().__init__(
            {
                "job": In(job_layout(spec.registers)),
                "ends": In(TASK),
                "share": In(SHARE),
                "chunk": In(chunk_layout(spec)),
                "lookups": Out(stream.Signature(bus.address_bits)),
                "ids": In(stream.Signature(WORD_BITS)),
                "reads": Out(reads(bus, read_layout(spec))),
                "complete": Out(stream.Signature(bus.address_bits)),
                "words": Out(beat(bus.width)),
                "bad_position": Out(1),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, job, chunk = self.spec, self.job, self.chunk
        tokens, x, y = self._walker(m, "pos_ids", axes=2), self._walker(m, "x", axes=3), self._walker(m, "y", axes=3)
        m.submodules.rows = rows = Rows(spec)
        m.submodules.fetcher = fetcher = Fetcher(spec)
        m.submodules.unit = unit = RopeUnit(spec.unit)
        m.submodules.scatter = scatter = Scatter(
            spec.bus,
            spec.element_bytes,
            elements=2 * spec.unit.lanes,
            longest=spec.chunk_bytes,
            depth=timing.buffer_words(spec, "y"),
        )

        # A 64-bit id is aligned, so its high word's address differs in one bit.
        m.d.comb += [
            tokens.bases.eq(Cat(job.pos_ids_address, job.pos_ids_address | WORD_BYTES)),
            tokens.paired.eq(job.pos_ids_type[:2].all()),
            self.lookups.valid.eq(tokens.o.valid & ~chunk.copies),
            self.lookups.payload.eq(tokens.o.payload.address),
            tokens.o.ready.eq(self.lookups.ready),
            rows.job.eq(job),
            self.bad_position.eq(rows.outside),
        ]
        wiring.connect(m, wiring.flipped(self.ids), rows.i)

        m.d.comb += [x.bases.eq(chunk.x), x.paired.eq(chunk.paired), fetcher.chunk.eq(chunk)]
        wiring.connect(m, x.o, fetcher.heads)
        wiring.connect(m, rows.o, fetcher.rows)
        wiring.connect(m, fetcher.reads, wiring.flipped(self.reads))

        self._command(m, unit)
        wiring.connect(m, fetcher.sin, unit.s_axis_sin)
        wiring.connect(m, fetcher.cos, unit.s_axis_cos)
        m.d.comb += [
            unit.s_axis_x.valid.eq(fetcher.x.valid & ~chunk.copies),
            unit.s_axis_x.payload.eq(fetcher.x.payload),
            fetcher.x.ready.eq(Mux(chunk.copies, scatter.i.ready, unit.s_axis_x.ready)),
            scatter.i.valid.eq(Mux(chunk.copies, fetcher.x.valid, unit.m_axis_y.valid)),
            scatter.i.payload.eq(Mux(chunk.copies, fetcher.x.payload.data, unit.m_axis_y.payload.data)),
            unit.m_axis_y.ready.eq(scatter.i.ready),
        ]

        m.d.comb += [
            y.bases.eq(chunk.y),
            y.paired.eq(chunk.paired),
            scatter.length.eq(chunk.length),
            scatter.runs.valid.eq(y.o.valid),
            scatter.runs.payload.address.eq(y.o.payload.address),
            scatter.runs.payload.closes.eq(y.o.payload.closes),
            y.o.ready.eq(scatter.runs.ready),
        ]
        wiring.connect(m, scatter.complete, wiring.flipped(self.complete))
        wiring.connect(m, scatter.words, wiring.flipped(self.words))
        m.d.sync += self.done.eq(y.done & scatter.idle)
        return m

    def _walker(self, m: Module, tensor: str, *, axes: int) -> Walker:
        m.submodules[f"{tensor}_walker"] = walker = Walker(self.spec.bus.address_bits, axes=axes, seeks=self.seeks)
        m.d.comb += [walker.share.eq(self.share), walker.ends.eq(self.ends)]
        m.d.comb += walker.strides.eq(Cat(self.job[f"{tensor}_{axis}_stride"] for axis in AXES[:axes]))
        return walker

    def _command(self, m: Module, unit: RopeUnit) -> None:
        """A share that starts within a token has a command for the rest of it. Then the unit is asked for as many
        tokens as it can count, again and again: it sends each head that it is given, and reset ends the last command.
        """
        port = unit.s_axis_cmd
        started = Signal()
        command, skipped = port.payload.data, self.share.first[2]
        partial = ~started & skipped.any()
        heads = named(m, self.job.heads - Mux(started, 0, skipped), "command_heads")
        with m.If(port.ready):
            m.d.sync += started.eq(1)
        m.d.comb += [
            port.valid.eq(1),
            command.tokens.eq(Mux(partial, 1, limits.BOUND)),
            command.heads.eq(heads),
            command.style.eq(self.job.style),
            command.inverse.eq(self.job.inverse),
            *(command[name].eq(self.chunk[name]) for name in ("head_dim", "rotary_dim", "rotary_offset")),
        ]
