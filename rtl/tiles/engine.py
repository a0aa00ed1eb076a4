"""The array's engine."""

from amaranth import Cat, Module
from amaranth.lib import stream, wiring

from ropewalk.rtl.control.engine import Engine
from ropewalk.rtl.pipeline import one_of
from ropewalk.rtl.systolic.core import ArrayCore
from ropewalk.rtl.tensor.reader import TensorReader
from ropewalk.rtl.tensor.writer import TensorWriter
from ropewalk.rtl.tiles.boxes import Boxes, box_pattern
from ropewalk.rtl.tiles.buffers import InputBuffer, OutputBuffer
from ropewalk.rtl.tiles.settings import Settings
from ropewalk.rtl.tiles.unpacker import Funnel
from ropewalk.spacetime.tiles.registers import array_registers
from ropewalk.spacetime.tiles.tiling import Tiling


class ArrayEngine(Engine):
    """Boxes -> TensorReader -> an InputBuffer for each port -> ArrayCore -> OutputBuffer -> TensorWriter <- Boxes

    A box is asked for only once it has a half to go to, and written only once it is whole, so neither bus channel
    ever waits for the core. `spacetime.tiles.timing` gives the cycles.
    """

    def __init__(self, tiling: Tiling) -> None:
        self.tiling = tiling
        read, write = (box_pattern(tiling.bus, x).run for x in (tiling.inputs, (tiling.output,)))
        super().__init__(tiling.bus, array_registers(tiling), read=read, write=write)
        self._settings = Settings(tiling, self.job)
        self.spans = self._settings.spans

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mapping, settings = self.tiling.mapping, self._settings
        m.submodules.core = core = ArrayCore(mapping)
        m.d.comb += [core.s_axis_cmd.valid.eq(self.start), self.refusal.eq(settings.refusal())]
        m.d.comb += [core.s_axis_cmd.payload.data[n].eq(settings.bounds([x])) for n, x in enumerate(mapping.loops)]
        if mapping.shapes:
            m.d.comb += core.shape.eq(settings.shape)
        self._fetch(m, core)
        self._store(m, core)
        m.submodules.settings = settings.module
        return m

    def _fetch(self, m: Module, core: ArrayCore) -> None:
        tiling, zero_points = self.tiling, self.tiling.mapping.zero_points
        m.submodules.read_boxes = boxes = Boxes(tiling.inputs, tiling.mapping.loops, self._settings)
        m.submodules.inputs = reader = TensorReader(boxes.pattern)
        wiring.connect(m, boxes.o, reader.tensors)
        wiring.connect(m, reader.reads, wiring.flipped(self.reads))
        words = reader.o
        m.d.comb += [boxes.start.eq(self.start), words.ready.eq(1), self.fetched.eq(boxes.finished & reader.idle)]
        buffers = [InputBuffer(memory, self._settings, words.payload.shape()) for memory in tiling.inputs]
        if in_blocks := [x for x in buffers if x.memory.in_blocks]:
            self._share_funnel(m, words, in_blocks)
        for n, (memory, buffer) in enumerate(zip(tiling.inputs, buffers, strict=True)):
            m.submodules[f"in_{memory.flow.name}"] = buffer
            port = getattr(core, f"s_axis_{memory.flow.name}")
            wiring.connect(m, buffer.o, port)
            for lane, outside in enumerate(buffer.outside):
                zero_point, bits = getattr(core, f"s_axis_{zero_points[memory.flow.name].name}"), memory.flow.type.bits
                with m.If(outside):
                    m.d.comb += port.payload.data.word_select(lane, bits).eq(
                        zero_point.payload.data.word_select(lane, bits)
                    )
            if memory.flow.type.options[1:]:
                m.d.comb += core.choices[memory.flow.name].eq(self._settings.choice(memory))
            m.d.comb += [
                buffer.start.eq(self.start),
                boxes.ready[n].eq(buffer.ready),
                buffer.grant.eq(boxes.grants[n]),
                buffer.inside.eq(boxes.inside[f"memory{n}"]),
                buffer.i.valid.eq(words.valid & (words.payload.slot.tag.memory == n)),
                buffer.i.payload.eq(words.payload),
            ]

    def _share_funnel(self, m: Module, words: stream.Interface, buffers: list[InputBuffer]) -> None:
        m.submodules.funnel = funnel = Funnel(words.payload.shape(), [x.memory for x in buffers])
        ends = one_of(Cat(x.i.valid for x in buffers), [x.funnel.ends for x in buffers])
        m.d.comb += [funnel.valid.eq(words.valid), funnel.i.eq(words.payload.data), funnel.port.ends.eq(ends)]
        for buffer in buffers:
            spans = zip(buffer.funnel.spans, funnel.port.spans, strict=False)
            m.d.comb += [own.eq(longest[-len(own) :]) for own, longest in spans]

    def _store(self, m: Module, core: ArrayCore) -> None:
        memory, mapping = self.tiling.output, self.tiling.mapping
        parallel = [loop for loop in mapping.loops if not mapping.reduces(loop)]
        m.submodules.write_boxes = boxes = Boxes((memory,), parallel, self._settings)
        m.submodules.outputs = writer = TensorWriter(boxes.pattern)
        m.submodules[f"out_{memory.flow.name}"] = buffer = OutputBuffer(memory, self._settings, self.write_run)
        wiring.connect(m, getattr(core, f"m_axis_{memory.flow.name}"), buffer.i)
        wiring.connect(m, boxes.o, writer.tensors)
        wiring.connect(m, writer.slots, buffer.slots)
        wiring.connect(m, buffer.o, writer.i)
        wiring.connect(m, writer.writes, wiring.flipped(self.writes))
        m.d.comb += [
            Cat(boxes.start, buffer.start).eq(self.start.replicate(2)),
            boxes.ready.eq(buffer.ready),
            buffer.grant.eq(boxes.grants),
            self.finished.eq(writer.finished),
        ]
