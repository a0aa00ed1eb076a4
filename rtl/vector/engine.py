"""The vector unit's engine."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.utils import exact_log2

from ropewalk.dtypes import BLOCK
from ropewalk.hardware.status import Status
from ropewalk.rtl.control.engine import Engine, Span
from ropewalk.rtl.pipeline import gated
from ropewalk.rtl.vector.executor import Executor
from ropewalk.rtl.vector.fetcher import Fetcher
from ropewalk.rtl.vector.stepper import Stepper
from ropewalk.rtl.vector.storer import Storer
from ropewalk.rtl.vector.transfers import among, chunk_pattern, format_of
from ropewalk.vector import program
from ropewalk.vector.spec import INPUTS, OUTPUTS, VectorSpec
from ropewalk.vector.values import AXES


class VectorEngine(Engine):
    """Fetcher -> Executor -> Storer, under a Stepper that holds the program.

    The fetcher fills a ring for each input, in f32. The executor runs each instruction on a chunk of a row, and the
    storer converts its results. `spacetime.vector_timing` gives the cycles.
    """

    def __init__(self, spec: VectorSpec) -> None:
        self.spec = spec
        self._derived: list[object] = []
        read = chunk_pattern(spec, lead=range(spec.read_bytes // spec.read_unit)).run
        super().__init__(spec.bus, spec.registers, read=read, write=chunk_pattern(spec).run)
        self._fetcher, self._storer = Fetcher(spec, self), Storer(spec, self)
        job, entries = self.job, program.LINE_BYTES // program.ENTRY_BYTES
        lasts = [self._derive(f"last{n}", (job[f"size{n}"] - 1)[: len(job[f"size{n}"])]) for n in range(AXES)]
        longer = [self._derive(f"is_longer{n}", last.any()) for n, last in enumerate(lasts[:-1])]
        # A block's own bytes count as one more block.
        blocks = self._derive("blocks", lasts[-1][exact_log2(BLOCK) :] + 1)
        last_entry = self._derive("last_entry", (job.body_lines * entries - 1)[: exact_log2(program.LINES * entries)])
        self.spans = [Span(job.body_address, program.ENTRY_BYTES, [(last_entry, Const(program.ENTRY_BYTES))])]
        self._known = []
        for name in (*INPUTS, *OUTPUTS):
            formats = spec.formats if name in INPUTS else spec.written
            chosen = self._derive(f"{name}_format", format_of(job, name, formats))
            used, in_blocks = chosen.any(), among(chosen, formats, [x for x in formats if x.is_packed])
            axes = zip(
                [*lasts[:-1], Mux(in_blocks, blocks, lasts[-1])],
                (job[f"{name}_stride{n}"] for n in range(AXES)),
                strict=True,
            )
            alignment = gated(zip(chosen, map(spec.alignment, formats), strict=True))
            self.spans.append(
                Span(job[f"{name}_address"], alignment, list(axes), [used, *(used & x for x in longer), used])
            )
            self._known.append(used | (job[f"{name}_type"] == 0))

    def _derive(self, name: str, value: Value) -> Signal:
        register = Signal(len(value), name=name, reset_less=True)
        self._derived.append(register.eq(value))
        return register

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, job = self.spec, self.job
        m.d.sync += self._derived
        m.submodules.fetcher = fetcher = self._fetcher
        m.submodules.executor = executor = Executor(spec, job)
        m.submodules.storer = storer = self._storer
        m.submodules.stepper = stepper = Stepper(spec, job)
        wiring.connect(m, fetcher.reads, wiring.flipped(self.reads))
        wiring.connect(m, fetcher.entries, stepper.entries)
        wiring.connect(m, stepper.constants, executor.constants)
        wiring.connect(m, stepper.steps, executor.steps)
        wiring.connect(m, stepper.stores, storer.stores)
        wiring.connect(m, executor.results, storer.results)
        wiring.connect(m, executor.peaks, storer.peaks)
        wiring.connect(m, storer.writes, wiring.flipped(self.writes))
        m.d.comb += [
            Cat(fetcher.start, stepper.start).eq(self.start.replicate(2)),
            stepper.loaded.eq(fetcher.loaded),
            executor.fill.eq(fetcher.fill),
            executor.filled.eq(fetcher.filled),
            fetcher.released.eq(executor.released),
            executor.has_room.eq(storer.has_room),
            storer.reserve.eq(executor.reserve),
            self.refusal.eq(Mux(Cat(self._known).all(), 0, Status.BAD_TENSOR_DTYPE)),
            self.fault.eq(Mux(stepper.is_bad, Status.BAD_PARAM, 0)),
            self.fetched.eq(fetcher.fetched),
            self.finished.eq(stepper.finished & storer.idle),
        ]
        return m
