"""One stream unit, between its reads and its writes."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.base import limits
from ropewalk.hardware.bus import WORD_BITS
from ropewalk.hardware.registers import WORD_BYTES
from ropewalk.rope.operator import AXES, OperatorSpec
from ropewalk.rope.unit import TABLES
from ropewalk.rtl.bus.signatures import reads, writes
from ropewalk.rtl.control.engine import job_layout
from ropewalk.rtl.memory.skid import SkidBuffer
from ropewalk.rtl.pipeline import named
from ropewalk.rtl.rope.unit import RopeUnit
from ropewalk.rtl.rope_operator.passes import chunk_layout
from ropewalk.rtl.rope_operator.rows import Rows
from ropewalk.rtl.rope_operator.split import SHARE, TASK
from ropewalk.rtl.tensor.descriptor import Elements, Pattern, describe
from ropewalk.rtl.tensor.generator import AddressGenerator
from ropewalk.rtl.tensor.ports import merge_reads, merged_run
from ropewalk.rtl.tensor.reader import TensorReader
from ropewalk.rtl.tensor.writer import TensorWriter
from ropewalk.spacetime.rope import operator_timing as timing

# What is read, in the order in which a token needs it.
_READ = (*TABLES, "x")


class Core(wiring.Component):
    """From reset, takes one chunk of each task of its share from x to y, and is then `done`.

    It asks for position ids on `lookups` and is answered on `ids`. `seeks` is for a share that may start anywhere.
    """

    def __init__(self, spec: OperatorSpec, *, seeks: bool) -> None:
        self.spec, bus = spec, spec.bus

        def tasks(axes: int, *halves: int) -> Pattern:
            counts, split = (limits.BOUND,) * axes + halves, axes * (spec.cores > 1)
            return Pattern(bus, spec.chunk_bytes, counts, len(halves), split_axes=split, seeks=seeks, steady=True)

        # A task's packet is one run, or one in each of NeoX's halves.
        self.patterns = {"pos_ids": tasks(2), "x": tasks(3, 2), "y": tasks(3, 2)}
        self.patterns |= {name: Pattern(bus, timing.longest_run(spec, name)) for name in TABLES}
        self.read_run, self.write_run = merged_run([self.patterns[x].run for x in _READ]), self.patterns["y"].run
        super().__init__(
            {
                "job": In(job_layout(spec.registers)),
                "ends": In(TASK),
                "share": In(SHARE),
                "chunk": In(chunk_layout(spec)),
                "lookups": Out(stream.Signature(bus.address_bits)),
                "ids": In(stream.Signature(WORD_BITS)),
                "reads": Out(reads(bus, self.read_run)),
                "writes": Out(writes(bus, self.write_run)),
                "last": Out(1),
                "bad_position": Out(1),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, job, chunk = self.spec, self.job, self.chunk
        m.submodules.unit = unit = RopeUnit(spec.unit)
        m.submodules.y = y = TensorWriter(self.patterns["y"], self._elements("y"))
        readers = [TensorReader(self.patterns[name], self._elements(name)) for name in _READ]
        m.submodules.sin, m.submodules.cos, m.submodules.x = sin, cos, x = readers

        size = exact_log2(spec.element_bytes)
        half, length = job.rotary_dim[1:].shift_left(size), chunk.length.shift_left(size)
        for name, port in (("x", x.tensors), ("y", y.tensors)):
            self._walk(m, port, name, chunk[name], length, [*self._axes(name, 3), (chunk.paired, half)])
        rows, takes_row = self._rows(m), sin.tensors.ready & cos.tensors.ready
        m.d.comb += rows.ready.eq(takes_row)
        for name, port in (("sin", sin.tensors), ("cos", cos.tensors)):
            row = describe(port.payload, rows.payload + chunk[name], chunk.rotary_dim[1:].shift_left(size), ends_job=0)
            m.d.comb += [*row, port.valid.eq(rows.valid & takes_row)]

        # A token's rows are asked for before its heads, which would otherwise hold them up on the bus.
        step = Signal(range(len(_READ)))
        turn, last = named(m, Mux(chunk.copies, len(TABLES), step), "turn"), step == len(TABLES)
        with m.If(self.reads.runs.valid & self.reads.runs.ready & (~last | x.ends[AXES.index("head")])):
            m.d.sync += step.eq(Mux(last, 0, step + 1))
        merge_reads(m, [reader.reads for reader in readers], self.reads, turn=turn)

        self._command(m, unit)
        wiring.connect(m, sin.o, unit.s_axis_sin)
        wiring.connect(m, cos.o, unit.s_axis_cos)
        wiring.connect(m, y.writes, wiring.flipped(self.writes))
        m.submodules.results = results = SkidBuffer(y.i.payload.shape())
        wiring.connect(m, results.o, y.i)
        m.d.comb += [
            unit.s_axis_x.valid.eq(x.o.valid & ~chunk.copies),
            unit.s_axis_x.payload.eq(x.o.payload),
            x.o.ready.eq(Mux(chunk.copies, results.i.ready, unit.s_axis_x.ready)),
            results.i.valid.eq(Mux(chunk.copies, x.o.valid, unit.m_axis_y.valid)),
            results.i.payload.eq(Mux(chunk.copies, x.o.payload.data, unit.m_axis_y.payload.data)),
            unit.m_axis_y.ready.eq(results.i.ready),
            self.last.eq(y.last),
        ]
        m.d.sync += self.done.eq(y.finished | self.share.empty)
        return m

    def _elements(self, tensor: str) -> Elements:
        lanes = self.spec.unit.lanes * (1 if tensor in TABLES else 2)
        return Elements(self.spec.element_bytes, lanes, timing.AHEAD[tensor])

    def _axes(self, tensor: str, count: int) -> list[tuple[Value, Value]]:
        return [(self.ends[n], self.job[f"{tensor}_{AXES[n]}_stride"]) for n in range(count)]

    def _walk(self, m: Module, port: Any, tensor: str, *descriptor: Any) -> None:
        """Offers this core's share of a tensor."""
        m.d.comb += [*describe(port.payload, *descriptor), port.valid.eq(~self.share.empty)]
        for n in range(self.patterns[tensor].split_axes):
            axis = port.payload[f"axis{n}"]
            m.d.comb += [axis.first.eq(self.share.first[n]), axis.final.eq(self.share.last[n])]

    def _rows(self, m: Module) -> Any:
        """The stream of each token's offset in the tables."""
        job, lookups = self.job, self.lookups
        m.submodules.tokens = tokens = AddressGenerator(self.patterns["pos_ids"])
        m.submodules.rows = rows = Rows(self.spec)
        self._walk(m, tokens.i, "pos_ids", job.pos_ids_address, 1, self._axes("pos_ids", 2))
        wiring.connect(m, wiring.flipped(self.ids), rows.i)
        # A 64-bit id is aligned, so its high word's address differs in one bit.
        is_high = Signal()
        more = job.pos_ids_type[:2].all() & ~is_high
        with m.If(lookups.valid & lookups.ready):
            m.d.sync += is_high.eq(more)
        m.d.comb += [
            lookups.valid.eq(tokens.o.valid & ~self.chunk.copies),
            lookups.payload.eq(tokens.o.payload.address | Mux(is_high, WORD_BYTES, 0)),
            tokens.o.ready.eq(lookups.ready & ~more),
            rows.job.eq(job),
            self.bad_position.eq(rows.outside),
        ]
        return rows.o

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
