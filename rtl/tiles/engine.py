"""The array's engine."""

from amaranth import Cat, Module
from amaranth.lib import wiring

from ropewalk.rtl.bus.runs import Slots
from ropewalk.rtl.control.engine import Engine
from ropewalk.rtl.systolic.core import ArrayCore
from ropewalk.rtl.tiles.boxes import Boxes
from ropewalk.rtl.tiles.buffers import InputBuffer, OutputBuffer
from ropewalk.rtl.tiles.rows import Rows, row_layout
from ropewalk.rtl.tiles.settings import Settings
from ropewalk.spacetime.tiles.registers import array_registers
from ropewalk.spacetime.tiles.tiling import Tiling


class ArrayEngine(Engine):
    """Boxes -> Rows -> reads -> an InputBuffer for each port -> ArrayCore -> OutputBuffer -> writes <- Rows <- Boxes

    A box is asked for only once it has a half to go to, and written only once it is whole, so neither bus channel
    ever waits for the core. `spacetime.tiles.timing` gives the cycles.
    """

    def __init__(self, tiling: Tiling) -> None:
        self.tiling = tiling
        read, write = row_layout(tiling.bus, tiling.inputs), row_layout(tiling.bus, (tiling.output,))
        super().__init__(tiling.bus, array_registers(tiling), read=read, write=write)
        self._settings = Settings(tiling, self.job)
        self.spans = self._settings.spans

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mapping, settings = self.tiling.mapping, self._settings
        m.submodules.core = core = ArrayCore(mapping)
        m.d.comb += [core.s_axis_cmd.valid.eq(self.start), self.refusal.eq(settings.refusal())]
        m.d.comb += [core.s_axis_cmd.payload.data[n].eq(settings.bounds([x])) for n, x in enumerate(mapping.loops)]
        self._fetch(m, core)
        self._store(m, core)
        m.submodules.settings = settings.module
        return m

    def _fetch(self, m: Module, core: ArrayCore) -> None:
        tiling, words = self.tiling, self.reads.words
        tiles = tiling.mapping.digits[: len(tiling.mapping.loops)]
        m.submodules.read_boxes = boxes = Boxes(tiling.inputs, tiles, self._settings)
        m.submodules.read_rows = rows = Rows(self.bus, tiling.inputs)
        wiring.connect(m, boxes.o, rows.i)
        wiring.connect(m, rows.o, wiring.flipped(self.reads.runs))
        m.d.comb += [boxes.start.eq(self.start), words.ready.eq(1), self.fetched.eq(boxes.finished & rows.finished)]
        for n, memory in enumerate(tiling.inputs):
            buffer = InputBuffer(memory, self._settings, words.payload.shape())
            m.submodules[f"in_{memory.flow.name}"] = buffer
            wiring.connect(m, buffer.o, getattr(core, f"s_axis_{memory.flow.name}"))
            m.d.comb += [
                buffer.start.eq(self.start),
                boxes.ready[n].eq(buffer.ready),
                buffer.grant.eq(boxes.grants[n]),
                buffer.inside.eq(boxes.inside[f"memory{n}"]),
                buffer.i.valid.eq(words.valid & (words.payload.slot.tag.memory == n)),
                buffer.i.payload.eq(words.payload),
            ]

    def _store(self, m: Module, core: ArrayCore) -> None:
        memory, mapping, runs = self.tiling.output, self.tiling.mapping, self.writes.runs
        tiles = [digit for digit in mapping.digits[: len(mapping.loops)] if not mapping.reduces(digit.loop)]
        m.submodules.write_boxes = boxes = Boxes((memory,), tiles, self._settings)
        m.submodules.write_rows = rows = Rows(self.bus, (memory,))
        m.submodules.write_slots = slots = Slots(self.bus, self.write_run)
        m.submodules[f"out_{memory.flow.name}"] = buffer = OutputBuffer(memory, self._settings, self.write_run)
        wiring.connect(m, getattr(core, f"m_axis_{memory.flow.name}"), buffer.i)
        wiring.connect(m, boxes.o, rows.i)
        wiring.connect(m, slots.o, buffer.slots)
        wiring.connect(m, buffer.o, wiring.flipped(self.writes.words))
        m.d.comb += [
            Cat(boxes.start, buffer.start).eq(self.start.replicate(2)),
            boxes.ready.eq(buffer.ready),
            buffer.grant.eq(boxes.grants),
            self.finished.eq(rows.finished),
            # Each run goes to the writer and to the buffer together.
            rows.o.ready.eq(runs.ready & slots.i.ready),
            runs.valid.eq(rows.o.valid & slots.i.ready),
            slots.i.valid.eq(rows.o.valid & runs.ready),
            runs.payload.eq(rows.o.payload),
            slots.i.payload.eq(rows.o.payload),
        ]
