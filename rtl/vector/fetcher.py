"""From memory to the unit: its program, and then its inputs in f32."""

from collections.abc import Sequence
from functools import partial

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.dtypes import BLOCK, F32, BlockType, ElementType
from ropewalk.dtypes.elements import any_of
from ropewalk.rtl.arith.blocks import dequantised
from ropewalk.rtl.arith.converters import converted
from ropewalk.rtl.bus.signatures import reads
from ropewalk.rtl.control.engine import Engine
from ropewalk.rtl.memory.queue import Queue
from ropewalk.rtl.memory.skid import SkidBuffer
from ropewalk.rtl.pipeline import delay, gated, named, selected
from ropewalk.rtl.tensor.descriptor import Elements
from ropewalk.rtl.tensor.reader import TensorReader
from ropewalk.rtl.vector.transfers import Transfers, among, chunk_odometer, chunk_pattern, format_of
from ropewalk.spacetime import latency, vector_timing
from ropewalk.vector import program
from ropewalk.vector.spec import CHUNK_BEATS, CHUNKS_HELD, INPUTS, VectorSpec

# Chunks and pairs of beats are counted modulo four times what the rings hold, so that a difference has a sign.
SLOT_BITS, WORD_BITS = exact_log2(CHUNKS_HELD) + 2, exact_log2(CHUNK_BEATS // 2)


def fill_layout(spec: VectorSpec) -> data.StructLayout:
    """Two beats for the ring of an input, of which it takes the `halves` that are set."""
    beats = data.ArrayLayout(F32.bits * spec.lanes, 2)
    return data.StructLayout({"halves": 2, "tensor": range(len(INPUTS)), "place": SLOT_BITS + WORD_BITS, "data": beats})


def is_held(spec: VectorSpec, job: data.View) -> Value:
    """Whether a row fits in the rings."""
    return job.size3 <= CHUNKS_HELD * spec.chunk


def repeats_along_row(job: data.View, name: str, formats: Sequence[ElementType]) -> Value:
    """Whether only one element of each chunk is read."""
    return ~job[f"{name}_stride3"].any() & among(
        format_of(job, name, formats), formats, [x for x in formats if not x.is_packed]
    )


class Fetcher(wiring.Component):
    """Asks for the program, and then for each chunk of every input in turn: for a row that is not held, in each pass.

    A chunk goes to the next slot of its input's ring, once that is `released`. `filled` is how far they all are.
    """

    def __init__(self, spec: VectorSpec, engine: Engine) -> None:
        self.spec, self.job = spec, engine.job
        self.pattern = chunk_pattern(spec, lead=range(spec.read_bytes // spec.read_unit))
        self.transfers = Transfers(engine, spec, self.pattern, reads=True)
        self.plan = data.StructLayout(
            {
                "tensor": range(len(INPUTS)),
                "format": len(spec.formats),
                "blocks": range(spec.lanes),
                "repeats": 1,
                "ends": 1,
            }
        )
        super().__init__(
            {
                "start": In(1),
                "reads": Out(reads(spec.bus, self.pattern.run)),
                "entries": Out(stream.Signature(8 * program.ENTRY_BYTES, always_ready=True)),
                "loaded": Out(1),
                "fill": Out(fill_layout(spec)),
                "filled": Out(SLOT_BITS + WORD_BITS),
                "released": In(SLOT_BITS),
                "fetched": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec = self.spec
        elements = Elements(spec.read_unit, spec.read_bytes // spec.read_unit, vector_timing.AHEAD)
        m.submodules.reader = reader = TensorReader(self.pattern, elements)
        m.submodules.plans = plans = Queue(self.plan, depth=64)
        m.submodules.runs = runs = SkidBuffer(self.pattern.run)
        wiring.connect(m, reader.reads.runs, runs.i)
        wiring.connect(m, runs.o, wiring.flipped(self.reads.runs))
        wiring.connect(m, wiring.flipped(self.reads.words), reader.reads.words)
        self._ask(m, reader, plans.i)
        self._load(m, reader.o)
        self._fill(m, platform, reader.o, plans.o)
        return m

    def _ask(self, m: Module, reader: TensorReader, plans: stream.Interface) -> None:
        spec, job = self.spec, self.job
        passes = delay(m, Mux(delay(m, is_held(spec, job), 1, "is_held"), 1, job.body_passes), 1, "passes")
        points = chunk_odometer(m, spec, job, passes, self.start).o
        m.submodules.transfers = transfers = self.transfers
        formats = [delay(m, format_of(job, name, spec.formats), 1, f"{name}_format") for name in INPUTS]
        repeats = [delay(m, repeats_along_row(job, name, spec.formats), 1, f"{name}_repeats") for name in INPUTS]

        tensor = Signal(range(len(INPUTS)))
        chosen, count = selected(tensor, formats), points.payload.live.row
        moves = named(m, points.valid & transfers.i.ready & plans.ready, "moves")
        with m.If(moves):
            m.d.sync += tensor.eq(tensor + 1)
        request = transfers.i.payload
        plan = plans.payload
        asked_all = Signal()
        with m.If(points.ready & points.payload.ends[0]):
            m.d.sync += asked_all.eq(1)
        m.d.comb += [
            points.ready.eq(moves & tensor.all()),
            Cat(transfers.i.valid, plans.valid).eq((moves & chosen.any()).replicate(2)),
            *(x.eq(value) for y in (request, plan) for x, value in ((y.tensor, tensor), (y.format, chosen))),
            request.first.eq(points.payload.first),
            request["count"].eq(count),
            plan.blocks.eq((count - 1).shift_right(exact_log2(BLOCK))),
            plan.repeats.eq(selected(tensor, repeats)),
            plan.ends.eq(selected(tensor, [~Cat(formats[n + 1 :]).any() for n in range(len(INPUTS))])),
            self.fetched.eq(asked_all & transfers.idle & reader.idle & ~self.reads.runs.valid),
        ]
        wiring.connect(m, transfers.o, reader.tensors)
        # The reader is idle at the start, and the first chunk comes some cycles later.
        with m.If(self.start):
            body = reader.tensors.payload
            m.d.comb += [reader.tensors.valid.eq(1), body.run.address.eq(job.body_address), body.run.tag.lead.eq(0)]
            m.d.comb += [body.run.length.eq(program.LINE_BYTES), body.axis0.stride.eq(program.LINE_BYTES)]
            m.d.comb += body.axis0.last.eq(job.body_lines - 1)

    def _load(self, m: Module, beats: stream.Interface) -> None:
        entry = Signal(range(self.spec.read_bytes // program.ENTRY_BYTES))
        m.d.sync += self.entries.valid.eq(beats.valid & ~self.loaded)
        m.d.sync += self.entries.payload.eq(beats.payload.data.as_value().word_select(entry, len(self.entries.payload)))
        is_spent = entry.all()
        if self.spec.read_bytes > program.LINE_BYTES:
            # A beat holds two lines, and what lies beside an odd last one is arbitrary.
            is_spent |= entry[:-1].all() & beats.payload.last & self.job.body_lines[0]
        with m.If(beats.valid & ~self.loaded):
            m.d.comb += beats.ready.eq(is_spent)
            m.d.sync += [entry.eq(entry + 1), self.loaded.eq(beats.payload.last & is_spent)]

    def _fill(self, m: Module, platform: object, beats: stream.Interface, plans: stream.Interface) -> None:
        """A step converts two beats of scalars, or takes a block's scale, or converts one beat of its elements."""
        spec, plan, formats = self.spec, plans.payload, self.spec.formats
        blocks = [x for x in formats if isinstance(x, BlockType)]
        in_blocks, in_nibbles = (among(plan.format, formats, x) for x in (blocks, [y for y in blocks if y.bits == 4]))
        slot = Signal(SLOT_BITS)
        step = Signal(range(max(CHUNK_BEATS // 2, spec.block_beats)))
        block = Signal(range(spec.lanes))
        has_scale = Signal()
        has_room = ~(slot - self.released)[exact_log2(CHUNKS_HELD)]
        moves = named(m, self.loaded & beats.valid & plans.valid & has_room, "steps")

        def ends_beat(element: ElementType) -> Value:
            taken = element.bits if element.is_packed else 2 * 8 * element.cell_bytes
            return step[: exact_log2(8 * spec.read_bytes // (spec.lanes * taken))].all()

        in_block = step[: exact_log2(spec.block_beats)]
        takes_scale, ends_block = in_blocks & ~has_scale, in_blocks & has_scale & in_block.all()
        is_spent = named(m, gated(zip(plan.format, map(ends_beat, formats), strict=True)), "is_spent")
        ends_scalars = plan.repeats | (is_spent & beats.payload.last)
        ends = named(m, Mux(in_blocks, ends_block & (block == plan.blocks), ends_scalars), "ends_tensor")
        with m.If(moves):
            m.d.comb += [beats.ready.eq(is_spent | takes_scale | ends_block | ends), plans.ready.eq(ends)]
            m.d.sync += [
                step.eq(Mux(ends | ends_block | takes_scale, 0, step + 1)),
                block.eq(Mux(ends, 0, block + ends_block)),
                has_scale.eq(in_blocks & ~ends_block),
                slot.eq(slot + (ends & plan.ends)),
            ]

        # Nibbles give a beat from each half of the block in turn.
        beat = Cat(Mux(in_nibbles, in_block.rotate_right(1), in_block), block)
        fill = Signal(fill_layout(spec), name="next_fill")
        m.d.comb += [
            fill.halves.eq(Mux(moves & ~takes_scale, Mux(in_blocks, 1 << beat[0], 0b11), 0)),
            fill.tensor.eq(plan.tensor),
            fill.place.eq(Cat(Mux(in_blocks, beat[1:], step)[:WORD_BITS], slot)),
        ]
        raw = beats.payload.data.as_value()
        results = [self._scalars(m, x, raw, step) for x in formats if not x.is_packed]
        choices = [bit for bit, x in zip(plan.format, formats, strict=True) if not x.is_packed]
        if blocks:
            chosen = Cat(bit for bit, x in zip(plan.format, formats, strict=True) if x.is_packed)
            results.append(self._blocks(m, platform, blocks, chosen, raw, in_block, takes_scale))
            choices.append(in_blocks)
        cycles = max(cycles for _, cycles in results)
        waited = [delay(m, value, cycles - own, f"format{n}_waited") for n, (value, own) in enumerate(results)]
        chosen = delay(m, Cat(choices), cycles, "converted_format")
        values, count = gated(zip(chosen, waited, strict=True)), F32.bits * spec.lanes
        first = Mux(
            delay(m, plan.repeats, cycles, "repeating"), values[: F32.bits].replicate(spec.lanes), values[:count]
        )
        m.d.comb += self.fill.data.eq(delay(m, Cat(first, values[count:]), 1, "converted"))
        for name in ("halves", "tensor", "place"):
            m.d.comb += self.fill[name].eq(delay(m, fill[name], cycles + 1, f"fill_{name}", reset=name == "halves"))

        # The last input's scalars can be used as they come.
        gains = delay(m, moves & plan.ends & (ends | ~in_blocks), cycles + 1, "gains", reset=True)
        completes = delay(m, ends, cycles + 1, "completes")
        with m.If(gains):
            m.d.sync += self.filled.eq((self.fill.place | completes.replicate(WORD_BITS)) + 1)

    def _scalars(self, m: Module, element: ElementType, raw: Value, step: Value) -> tuple[Value, int]:
        """Two beats in f32, and the cycles that they take."""
        count, size = 2 * self.spec.lanes, 8 * element.cell_bytes
        groups = [raw[n : n + count * size] for n in range(0, len(raw), count * size)]
        group = selected(step[: exact_log2(len(groups))], groups)
        given = (group[n * size :][: element.bits] for n in range(count))
        values = (
            converted(m, delay(m, x, 1, f"{element}_{n}"), element, F32, f"from_{element}_{n}")
            for n, x in enumerate(given)
        )
        return Cat(values), 1 + latency.convert(element, F32)

    def _blocks(
        self,
        m: Module,
        platform: object,
        blocks: Sequence[BlockType],
        choice: Value,
        raw: Value,
        step: Value,
        takes_scale: Value,
    ) -> tuple[Value, int]:
        """One beat in f32, twice over, and the cycles that it takes."""
        lanes, port = self.spec.lanes, any_of(blocks)
        groups = [raw[n : n + 8 * lanes] for n in range(0, min(len(raw), 8 * BLOCK), 8 * lanes)]
        pick = partial(selected, choices=groups)
        index_bits = exact_log2(len(groups))
        whole, halves = pick(step[:index_bits]), pick(Cat(step[1:], Const(0, 1))[:index_bits])
        scale = Signal(port.scale_bits, reset_less=True)
        with m.If(takes_scale):
            m.d.sync += scale.eq(gated((bit, raw[-x.scale_bits :]) for bit, x in zip(choice, blocks, strict=True)))

        def code(n: int) -> Value:
            nibble = halves.word_select(n, 8).word_select(step[0], 4)
            own = (
                (bit, nibble if x.bits == 4 else whole.word_select(n, 8)) for bit, x in zip(choice, blocks, strict=True)
            )
            return delay(m, gated(own), 1, f"code{n}")

        chosen = delay(m, choice, 1, "block_format")
        beat = dequantised(m, platform, port, chosen, [code(n) for n in range(lanes)], [scale], "block")
        return Cat(beat, beat), 1 + latency.dequantise(port)
