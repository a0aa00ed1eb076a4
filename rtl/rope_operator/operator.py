"""The RoPE operator's top."""

from amaranth import Cat, Const, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import data, wiring
from amaranth.utils import exact_log2

from ropewalk.base import limits
from ropewalk.hardware.status import Status
from ropewalk.rope.operator import AXES, OperatorSpec
from ropewalk.rtl.bus.signatures import run_layout
from ropewalk.rtl.control.engine import Engine, Span
from ropewalk.rtl.memory.arbiter import Arbiter
from ropewalk.rtl.memory.queue import Queue
from ropewalk.rtl.memory.word_cache import WordCache
from ropewalk.rtl.pipeline import delay, named
from ropewalk.rtl.rope_operator.core import Core
from ropewalk.rtl.rope_operator.fetcher import POS_IDS, read_layout
from ropewalk.rtl.rope_operator.passes import Passes
from ropewalk.rtl.rope_operator.split import TASK, Split
from ropewalk.spacetime import bus_timing
from ropewalk.spacetime.rope import operator_timing as timing

_SIZES = ("batch", "seq", "heads")


class RopeOperator(Engine):
    """Runs a pass over all tasks for each chunk of a head. In a pass the cores work side by side and share the bus.

    The cores are reset between passes; their position caches are not.
    """

    def __init__(self, spec: OperatorSpec) -> None:
        self.spec = spec
        write = run_layout(spec.bus, longest=spec.chunk_bytes)
        super().__init__(spec.bus, spec.registers, read=read_layout(spec), write=write)
        job, size = self.job, spec.element_bytes
        # The last index on each axis of each tensor.
        self.ends = Signal(TASK, reset_less=True)
        elements, rows = range(limits.HEAD_DIM), range(limits.POSITIONS)
        self.last = Signal(data.StructLayout({"element": elements, "pair": elements, "row": rows}), reset_less=True)

        def strided(tensor: str, axes: int) -> list[tuple[Value, Value]]:
            return [(self.ends[n], job[f"{tensor}_{AXES[n]}_stride"]) for n in range(axes)]

        head = (self.last.element, Const(size))
        table = [(self.last.row, job.rotary_dim[1:].shift_left(exact_log2(size))), (self.last.pair, Const(size))]
        self.spans = [
            *(Span(job[f"{name}_address"], size, [*strided(name, 3), head]) for name in ("x", "y")),
            Span(job.pos_ids_address, Const(1) << job.pos_ids_type[:2], strided("pos_ids", 2)),
            *(Span(job[f"{name}_address"], size, table) for name in ("sin", "cos")),
        ]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, job = self.spec, self.job
        m.d.sync += [self.ends[n].eq(job[name] - 1) for n, name in enumerate(_SIZES)]
        m.d.sync += [
            self.last.element.eq(job.head_dim - 1),
            self.last.pair.eq(job.rotary_dim[1:] - 1),
            self.last.row.eq(job.table_rows - 1),
        ]
        self._refuse(m)

        m.submodules.split = split = Split(spec.cores)
        m.submodules.passes = passes = Passes(spec)
        between_passes = named(m, ~passes.running, "between_passes")
        cores = [Core(spec, seeks=n > 0) for n in range(spec.cores)]
        for n, core in enumerate(cores):
            m.submodules[f"core{n}"] = ResetInserter(between_passes)(core)
            m.d.comb += [core.job.eq(job), core.ends.eq(self.ends), core.share.eq(split.shares[n])]
            m.d.comb += core.chunk.eq(passes.chunk)
        m.d.sync += passes.enabled.eq(split.done)
        m.d.comb += [
            split.sizes.eq(Cat(job[name] for name in _SIZES)),
            split.ends.eq(self.ends),
            passes.job.eq(job),
            passes.done.eq(Cat(core.done for core in cores).all()),
            self.finished.eq(passes.finished),
            self.fault.eq(Mux(Cat(core.bad_position for core in cores).any(), Status.BAD_PARAM, 0)),
        ]
        self._share_reads(m, cores)
        self._share_writes(m, cores, passes.chunk.length.shift_left(exact_log2(spec.element_bytes)))
        return m

    def _refuse(self, m: Module) -> None:
        job = self.job
        misshapen = job.rotary_dim[0] | (job.rotary_offset + job.rotary_dim > job.head_dim)
        head_bytes = job.head_dim.shift_left(exact_log2(self.spec.element_bytes))
        in_place, clashes = delay(m, job.x_address == job.y_address, 1, "in_place"), []
        for n, axis in enumerate(AXES):
            x, y = job[f"x_{axis}_stride"], job[f"y_{axis}_stride"]
            clashes.append(
                delay(m, self.ends[n].any() & ((y < head_bytes) | (in_place & (x != y))), 1, f"{axis}_clash")
            )
        strides = Mux(Cat(clashes).any(), Status.BAD_TENSOR_STRIDES, 0)
        m.d.comb += self.refusal.eq(Mux(delay(m, misshapen, 1, "misshapen"), Status.BAD_TENSOR_SHAPE, strides))

    def _share_reads(self, m: Module, cores: list[Core]) -> None:
        """A word's tag says whose it is. Whoever asked has kept room for it."""
        m.submodules.read_turns = turns = Arbiter(self.read_run, inputs=2 * len(cores))
        runs, words, tag = self.reads.runs, self.reads.words, self.reads.words.payload.slot.tag
        m.d.comb += [runs.valid.eq(turns.o.valid), runs.payload.eq(turns.o.payload.data), turns.o.ready.eq(runs.ready)]
        m.d.comb += [runs.payload.tag.core.eq(turns.o.payload.source[1:]), words.ready.eq(1)]
        for n, core in enumerate(cores):
            cache = WordCache(self.bus, lines=timing.CACHE_LINES, ahead=timing.LOOKUPS_AHEAD)
            m.submodules[f"positions{n}"] = cache
            wiring.connect(m, core.lookups, cache.i)
            wiring.connect(m, cache.o, core.ids)
            wiring.connect(m, core.reads.runs, turns.i[2 * n + 1])
            miss, arrives = turns.i[2 * n], words.valid & (tag.core == n)
            m.d.comb += [
                miss.valid.eq(cache.misses.valid),
                miss.payload.address.eq(cache.misses.payload),
                miss.payload.length.eq(1),
                miss.payload.tag.tensor.eq(POS_IDS),
                cache.misses.ready.eq(miss.ready),
                cache.arrives.eq(arrives & (tag.tensor == POS_IDS)),
                cache.word.eq(words.payload.data),
                core.reads.words.valid.eq(arrives),
                core.reads.words.payload.eq(words.payload),
            ]

    def _share_writes(self, m: Module, cores: list[Core], length: Value) -> None:
        """Words follow in the order of their runs, which a queue of core numbers keeps."""
        m.submodules.write_turns = turns = Arbiter(self.bus.address_bits, inputs=len(cores))
        m.submodules.write_order = order = Queue(range(max(len(cores), 2)), depth=bus_timing.OPEN_RUNS)
        runs, words = self.writes.runs, self.writes.words
        m.d.comb += [
            runs.valid.eq(turns.o.valid & order.i.ready),
            runs.payload.address.eq(turns.o.payload.data),
            runs.payload.length.eq(length),
            turns.o.ready.eq(runs.ready & order.i.ready),
            order.i.valid.eq(runs.valid & runs.ready),
            order.i.payload.eq(turns.o.payload.source),
        ]
        for n, core in enumerate(cores):
            wiring.connect(m, core.complete, turns.i[n])
            with m.If(order.o.valid & (order.o.payload == n)):
                m.d.comb += [
                    words.valid.eq(core.words.valid),
                    words.payload.eq(core.words.payload.data),
                    core.words.ready.eq(words.ready),
                    order.o.ready.eq(words.valid & words.ready & core.words.payload.last),
                ]
