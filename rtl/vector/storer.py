"""From results in f32 to tensors in memory."""

from amaranth import Cat, Const, EnableInserter, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.dtypes import BLOCK, F32, BlockType
from ropewalk.rtl.arith.converters import converted
from ropewalk.rtl.arith.quantizers import BlockScale, quantised
from ropewalk.rtl.bus.signatures import writes
from ropewalk.rtl.control.engine import Engine
from ropewalk.rtl.memory.credit_fifo import CreditFifo
from ropewalk.rtl.memory.queue import Queue
from ropewalk.rtl.memory.skid import SkidBuffer
from ropewalk.rtl.pipeline import delay, gated, named, selected
from ropewalk.rtl.tensor.descriptor import Elements
from ropewalk.rtl.tensor.writer import TensorWriter
from ropewalk.rtl.vector.transfers import Transfers, among, chunk_pattern, format_of, request_layout
from ropewalk.spacetime import latency, vector_timing
from ropewalk.vector.spec import OUTPUTS, VectorSpec


def result_layout(spec: VectorSpec) -> data.StructLayout:
    return data.StructLayout({"data": F32.bits * spec.lanes, "live": spec.lanes, "tensor": range(len(OUTPUTS))})


class Storer(wiring.Component):
    """Converts a beat of `results` a cycle, for the chunks that `stores` asks for. `reserve` takes a place for one.

    A block waits for its largest magnitude, from `peaks`, and takes a cycle more for its scale.
    """

    def __init__(self, spec: VectorSpec, engine: Engine) -> None:
        self.spec, self.job, self.pattern = spec, engine.job, chunk_pattern(spec)
        self.transfers = Transfers(engine, spec, self.pattern, reads=False)
        self.blocks = [x for x in spec.written if isinstance(x, BlockType)]
        super().__init__(
            {
                "stores": In(stream.Signature(request_layout(spec, OUTPUTS, spec.written))),
                "has_room": Out(1),
                "reserve": In(1),
                "results": In(stream.Signature(result_layout(spec), always_ready=True)),
                "peaks": In(stream.Signature(F32.bits - 1, always_ready=True)),
                "writes": Out(writes(spec.bus, self.pattern.run)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, unit = self.spec, self.spec.write_unit
        size = max(spec.lanes * x.storage.itemsize for x in spec.written)
        elements = Elements(
            unit, max(size, *(x.scale_bits // 8 for x in spec.written)) // unit, vector_timing.AHEAD, is_ragged=True
        )
        m.submodules.writer = writer = TensorWriter(self.pattern, elements)
        m.submodules.chunks = chunks = Queue(self.stores.payload.shape(), depth=32)
        m.submodules.transfers = transfers = self.transfers
        m.submodules.waiting = waiting = CreditFifo(result_layout(spec), depth=vector_timing.RESULTS)
        m.submodules.pieces = pieces = SkidBuffer(writer.i.payload.shape())
        wiring.connect(m, wiring.flipped(self.stores), chunks.i)
        wiring.connect(m, chunks.o, transfers.i)
        wiring.connect(m, transfers.o, writer.tensors)
        wiring.connect(m, wiring.flipped(self.results), waiting.i)
        wiring.connect(m, pieces.o, writer.i)
        wiring.connect(m, writer.writes, wiring.flipped(self.writes))
        m.d.comb += [waiting.reserve.eq(self.reserve), self.has_room.eq(waiting.has_room)]
        m.d.comb += self.idle.eq(writer.idle & transfers.idle & chunks.idle)

        advance, result = pieces.i.ready, waiting.o.payload
        formats = [delay(m, format_of(self.job, name, spec.written), 1, f"{name}_format") for name in OUTPUTS]
        chosen = named(m, selected(result.tensor, formats), "chosen")
        converter = Converter(spec, writer.i.payload.shape())
        m.submodules.converter = EnableInserter(advance)(converter)
        m.d.comb += [converter.i.eq(result), converter.format.eq(chosen)]
        m.d.comb += [pieces.i.valid.eq(converter.gives), pieces.i.payload.eq(converter.o)]
        m.d.comb += [converter.valid.eq(waiting.o.valid), waiting.o.ready.eq(advance)]
        if self.blocks:
            self._open_blocks(m, converter, waiting.o, among(chosen, spec.written, self.blocks), advance)
        return m

    def _open_blocks(
        self, m: Module, converter: "Converter", results: stream.Interface, in_blocks: Value, advance: Value
    ) -> None:
        m.submodules.block_scale = scale = BlockScale(self.blocks)
        m.submodules.scales = scales = Queue(scale.o.shape(), depth=vector_timing.RESULTS // self.spec.block_beats)
        m.d.comb += [scale.i.eq(self.peaks.payload), scales.i.payload.eq(scale.o)]
        m.d.comb += scales.i.valid.eq(delay(m, self.peaks.valid, scale.latency, "scaled", reset=True))

        is_open = Signal()
        beat = converter.beat
        opens = named(m, in_blocks & ~is_open, "opens")
        m.d.comb += [converter.scales.eq(scales.o.payload), converter.opens.eq(opens)]
        with m.If(opens):
            m.d.comb += [converter.valid.eq(results.valid & scales.o.valid), results.ready.eq(0)]
        with m.If(advance & converter.valid & in_blocks):
            m.d.comb += scales.o.ready.eq(beat.all())
            m.d.sync += [is_open.eq(~beat.all()), beat.eq(beat + is_open)]


class Converter(wiring.Component):
    """Makes a piece of memory from a beat, or from the scale that `opens` a block, `latency` cycles later."""

    def __init__(self, spec: VectorSpec, piece: data.StructLayout) -> None:
        self.spec, self.latency = spec, vector_timing.output_cycles(spec) + 1
        scales = BlockScale.layout([x for x in spec.written if isinstance(x, BlockType)])
        ports = {"valid": In(1), "i": In(result_layout(spec)), "format": In(len(spec.written))}
        ports |= {"opens": In(1), "beat": In(range(spec.block_beats)), "scales": In(scales)}
        super().__init__(ports | {"gives": Out(1), "o": Out(piece)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, cycles, unit = self.spec, self.latency - 1, self.spec.write_unit
        values = [self.i.data.word_select(n, F32.bits) for n in range(spec.lanes)]
        chosen, opens, live = (
            delay(m, x, cycles, name)
            for x, name in ((self.format, "late_format"), (self.opens, "late_opens"), (self.i.live, "late_live"))
        )
        valid, pieces, counts = delay(m, self.valid, cycles, "late_valid", reset=True), [], []
        for bit, element in zip(chosen, spec.written, strict=True):
            wait = cycles - latency.from_f32(element)
            if not isinstance(element, BlockType):
                made = (converted(m, x, F32, element, f"to_{element}_{n}") for n, x in enumerate(values))
                spare = 8 * element.cell_bytes - element.bits
                stored = Cat(Cat(x, (x[-1] & element.signed).replicate(spare)) for x in made)
                pieces.append((bit, delay(m, stored, wait, f"{element}_waited")))
                counts.append((bit, Value.cast(sum(live)).shift_left(exact_log2(element.cell_bytes // unit))))
                continue
            scale = self.scales[element.name]
            made = (quantised(m, element, x, scale, f"to_{element}_{n}") for n, x in enumerate(values))
            codes = [
                Mux(real, delay(m, x, wait, f"{element}_waited{n}"), 0)
                for n, (x, real) in enumerate(zip(made, live, strict=True))
            ]
            if element.bits == 4:
                # The first half of a block waits for the second, to share its bytes.
                earlier = Signal(4 * BLOCK // 2, name=f"{element}_earlier", reset_less=True)
                with m.If(valid):
                    m.d.sync += earlier.eq(Cat(earlier, *codes)[-len(earlier) :])
                codes = [Cat(earlier.word_select(n, 4), code) for n, code in enumerate(codes)]
                in_first_half = delay(m, ~self.opens & ~self.beat[-1], cycles, f"{element}_in_first_half")
            pieces += [(bit & opens, delay(m, scale, cycles, f"{element}_scale")), (bit & ~opens, Cat(codes))]
            elements = Mux(in_first_half, 0, spec.lanes // unit) if element.bits == 4 else Const(spec.lanes // unit)
            counts.append((bit, Mux(opens, element.scale_bits // 8 // unit, elements)))
        count = named(m, gated(counts), "count")
        m.d.sync += self.gives.eq(valid & count.any())
        m.d.comb += [
            self.o.data.eq(delay(m, gated(pieces), 1, "piece")),
            self.o["count"].eq(delay(m, count, 1, "piece_count")),
        ]
        return m
