"""Holds the program, and walks through it and through the job."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.dtypes import F32
from ropewalk.rtl.memory.attributes import ram_attributes
from ropewalk.rtl.memory.skid import SkidBuffer
from ropewalk.rtl.pipeline import delay, named, selected
from ropewalk.rtl.vector.fetcher import SLOT_BITS, is_held
from ropewalk.rtl.vector.reductions import INDEX_BITS
from ropewalk.rtl.vector.transfers import CHUNK, PASS, among, chunk_odometer, format_of, request_layout
from ropewalk.vector import program
from ropewalk.vector.spec import CHUNK_BEATS, OUTPUTS, VectorSpec

ENTRY = data.StructLayout(program.FIELD_BITS)
CONSTANT = data.StructLayout({"value": F32.bits, "target": program.REGISTER_BITS})
_ENTRIES = program.LINES * program.LINE_BYTES // program.ENTRY_BYTES


def step_layout(spec: VectorSpec) -> data.StructLayout:
    """One instruction on one chunk."""
    return data.StructLayout(
        {
            "entry": ENTRY,
            "count": range(spec.chunk + 1),  # of its elements
            "last_beat": range(CHUNK_BEATS),  # for an output in blocks, that of a whole block
            "in_blocks": 1,
            "slot": SLOT_BITS,  # the chunk's in the rings
            "releases": 1,  # nothing reads that slot again
            "ends_row": 1,
            "index": INDEX_BITS,  # what its first operand asks for
        }
    )


class Stepper(wiring.Component):
    """Once the program is `loaded`, gives a step in every second cycle, and a request for each that stores.

    A program `is_bad` if it could hang the unit, or write outside the tensors that were checked.
    """

    def __init__(self, spec: VectorSpec, job: data.View) -> None:
        self.spec, self.job = spec, job
        super().__init__(
            {
                "start": In(1),
                "entries": In(stream.Signature(8 * program.ENTRY_BYTES, always_ready=True)),
                "loaded": In(1),
                "is_bad": Out(1),
                "constants": Out(stream.Signature(CONSTANT, always_ready=True)),
                "steps": Out(stream.Signature(step_layout(spec))),
                "stores": Out(stream.Signature(request_layout(spec, OUTPUTS, spec.written))),
                "finished": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, job = self.spec, self.job
        m.submodules.instructions = memory = Memory(shape=ENTRY.size, depth=_ENTRIES, init=[], attrs=ram_attributes())
        m.submodules.next_steps = steps = SkidBuffer(step_layout(spec))
        wiring.connect(m, steps.o, wiring.flipped(self.steps))
        points = chunk_odometer(m, spec, job, job.body_passes, self.start).o
        formats = [delay(m, format_of(job, name, spec.written), 1, f"{name}_format") for name in OUTPUTS]
        last, runs = self._load(m, memory.write_port(), Cat(x.any() for x in formats))

        # The instruction at `counter` is read in one cycle, and offered from the next. Each step reads the one after.
        read, point, step, request = memory.read_port(), points.payload, steps.i.payload, self.stores.payload
        counter, loop, following = (Signal(range(_ENTRIES), name=name) for name in ("counter", "loop", "following"))
        entry = Signal(ENTRY, reset_less=True)
        reading = Signal()
        offered = Signal()
        wraps = Signal()
        done = Signal()
        moves = named(m, offered & steps.i.ready & self.stores.ready, "moves")
        repeats = entry.ends_pass & ~point.last[CHUNK]
        m.d.comb += [
            following.eq(Mux(repeats, loop, Mux(wraps, 0, counter + 1))),
            read.addr.eq(Mux(offered, following, counter)),
        ]
        m.d.sync += reading.eq((runs & ~reading & ~offered & ~done) | moves)
        with m.If(reading & ~done):
            m.d.sync += [entry.eq(read.data), offered.eq(1), wraps.eq(counter == last)]
        # The last point of a row stays for the scalars that follow its last pass.
        m.d.comb += points.ready.eq(moves & (repeats | wraps | (entry.ends_pass & ~point.last[PASS])))
        with m.If(moves):
            m.d.sync += [counter.eq(following), offered.eq(0), done.eq(points.ready & point.ends[0])]
            with m.If(entry.is_scalar | entry.ends_pass):
                m.d.sync += loop.eq(following)

        keeps = delay(m, is_held(spec, job), 1, "is_held") & ~point.last[PASS]
        slot = Signal(SLOT_BITS)
        row_slot = Signal(SLOT_BITS)
        with m.If(moves & entry.ends_pass):
            m.d.sync += slot.eq(Mux(point.last[CHUNK] & keeps, row_slot, slot + 1))
            with m.If(point.last[CHUNK] & ~keeps):
                m.d.sync += row_slot.eq(slot + 1)

        count, chosen = Mux(entry.is_scalar, 1, point.live.row), selected(entry.store[1], formats)
        in_blocks = entry.store.any() & among(chosen, spec.written, [x for x in spec.written if x.is_packed])
        m.d.comb += [
            steps.i.valid.eq(moves),
            step.entry.eq(entry),
            step["count"].eq(count),
            step.last_beat.eq(
                (count - 1).shift_right(exact_log2(spec.lanes)) | Mux(in_blocks, spec.block_beats - 1, 0)
            ),
            step.in_blocks.eq(in_blocks),
            step.slot.eq(slot),
            step.releases.eq(entry.ends_pass & ~keeps),
            step.ends_row.eq(point.last[CHUNK]),
            step.index.eq(self._index(m, points, entry.operands[:3])),
            self.stores.valid.eq(moves & entry.store.any()),
            request.tensor.eq(entry.store[1]),
            request.format.eq(chosen),
            request.first.eq(Cat(point.first[:PASS], 1, point.first[CHUNK] | entry.is_scalar)),
            request["count"].eq(count),
            self.finished.eq(done),
        ]
        return m

    def _load(self, m: Module, write: wiring.PureInterface, outputs: Value) -> tuple[Value, Value]:
        """Returns the place of the last instruction, and whether the program may run."""
        entry = data.View(ENTRY, self.entries.payload[: ENTRY.size])
        last = Signal(range(_ENTRIES), init=_ENTRIES - 1)
        is_instruction = self.entries.valid & ~entry.is_constant
        m.d.comb += [write.en.eq(is_instruction), write.addr.eq(last + 1), write.data.eq(entry)]
        m.d.comb += self.constants.valid.eq(self.entries.valid & entry.is_constant)
        m.d.comb += self.constants.payload.eq(Cat(entry.operands[: F32.bits], entry.target))

        passes = Signal(range(_ENTRIES + 1))
        stored = Signal(len(OUTPUTS))
        in_pass = Signal()
        breaks = Signal()
        with m.If(is_instruction):
            m.d.sync += [last.eq(last + 1), passes.eq(passes + entry.ends_pass), stored.eq(stored | entry.store)]
            m.d.sync += in_pass.eq(~entry.is_scalar & ~entry.ends_pass)
            misplaced = (entry.is_scalar & (in_pass | entry.ends_pass)) | (
                entry.reduction.any() & (entry.store.any() | ~entry.ends_pass)
            )
            with m.If(misplaced | (entry.store & stored).any() | entry.store.all()):
                m.d.sync += breaks.eq(1)
        is_sound = ~breaks & ~in_pass & (passes == self.job.body_passes) & (stored == outputs)
        checked = delay(m, self.loaded, 1, "checked", reset=True)
        runs = Signal()
        m.d.sync += [self.is_bad.eq(checked & ~is_sound), runs.eq(checked & is_sound)]
        return last, runs

    def _index(self, m: Module, points: stream.Interface, axis: Value) -> Value:
        """On that axis: of the row, or of the chunk's first element. Past the axes is the length of a row."""
        point, indices = points.payload, []
        for level in (*range(PASS), CHUNK):
            within = exact_log2(self.spec.chunk) * (level == CHUNK)
            index = Signal(INDEX_BITS - within, name=f"index{level}")
            with m.If(points.ready & point.ends[level + 1]):
                m.d.sync += index.eq(Mux(point.last[level], 0, index + 1))
            indices.append(Cat(Const(0, within), index))
        return Mux(axis[2], self.job.size3, selected(axis[:2], indices))
