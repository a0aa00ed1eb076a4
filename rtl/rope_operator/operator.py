"""The RoPE operator's top."""

from amaranth import Cat, Const, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import data, wiring
from amaranth.utils import exact_log2

from ropewalk.base import limits
from ropewalk.hardware.status import Status
from ropewalk.rope.operator import AXES, OperatorSpec
from ropewalk.rtl.bus.signatures import reads
from ropewalk.rtl.control.engine import Engine, Span
from ropewalk.rtl.memory.word_cache import WordCache
from ropewalk.rtl.pipeline import delay, named
from ropewalk.rtl.rope_operator.core import Core
from ropewalk.rtl.rope_operator.passes import Passes
from ropewalk.rtl.rope_operator.split import TASK, Split
from ropewalk.rtl.tensor.ports import merge_reads, merge_writes, merged_run
from ropewalk.spacetime.rope import operator_timing as timing

_SIZES = ("batch", "seq", "heads")


class RopeOperator(Engine):
    """Runs a pass over all tasks for each chunk of a head. In a pass the cores work side by side and share the bus.

    The cores are reset between passes; their position caches are not.
    """

    def __init__(self, spec: OperatorSpec) -> None:
        self.spec = spec
        self.cores = cores = [Core(spec, seeks=n > 0) for n in range(spec.cores)]
        read = merged_run([cores[0].read_run] * 2 * spec.cores)
        super().__init__(spec.bus, spec.registers, read=read, write=cores[0].write_run)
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
        spec, job, cores = self.spec, self.job, self.cores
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
        sources = [port for n, core in enumerate(cores) for port in (self._cache(m, core, n), core.reads)]
        merge_reads(m, sources, self.reads)
        merge_writes(m, cores, self.writes)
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

    def _cache(self, m: Module, core: Core, number: int) -> wiring.PureInterface:
        """Answers a core's look-ups of position ids, and returns the port on which it reads those that it lacks."""
        cache = WordCache(self.bus, lines=timing.CACHE_LINES, ahead=timing.LOOKUPS_AHEAD)
        m.submodules[f"positions{number}"] = cache
        wiring.connect(m, core.lookups, cache.i)
        wiring.connect(m, cache.o, core.ids)
        port, misses = reads(self.bus, core.read_run).create(path=(f"misses{number}",)), cache.misses
        m.d.comb += [port.runs.valid.eq(misses.valid), misses.ready.eq(port.runs.ready)]
        m.d.comb += [port.runs.payload.address.eq(misses.payload), port.runs.payload.length.eq(1)]
        m.d.comb += [cache.arrives.eq(port.words.valid), cache.word.eq(port.words.payload.data)]
        return port
