"""Double-buffered tile memories. One side moves bus words, and the other the core's beats."""

from collections.abc import Callable, Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.rtl.axis import beat
from ropewalk.rtl.bus.signatures import slot_layout
from ropewalk.rtl.memory.banks import READ_STAGES, WRITE_STAGES, Banks
from ropewalk.rtl.memory.skid import SkidBuffer
from ropewalk.rtl.pipeline import delay, held, named, one_of, selected
from ropewalk.rtl.systolic.walk import Walk
from ropewalk.rtl.tiles.boxes import inside_layout
from ropewalk.rtl.tiles.settings import Settings
from ropewalk.rtl.tiles.unpacker import BlockUnpacker, funnel_port
from ropewalk.spacetime.streams import beat_digits
from ropewalk.spacetime.tiles.tiling import SLICES_AHEAD, TileMemory


class _Buffer(wiring.Component):
    """`ready` while a half awaits its bus transfer; `grant` gives that half to one."""

    def __init__(self, memory: TileMemory, settings: Settings, members: dict[str, wiring.Member]) -> None:
        self.memory, self.settings, self.per_word = memory, settings, memory.per_word
        super().__init__({"start": In(1), "ready": Out(1), "grant": In(1), **members})

    def _banks(self, m: Module, *, is_input: bool) -> Banks:
        memory = self.memory
        words = [range(self.per_word)] * len(memory.boxes)
        most = max(len(box.cells) for box in memory.boxes)
        lanes = [[box.address(cell) for cell in (box.cells * most)[:most]] for box in memory.boxes]
        writes, reads = (words, lanes) if is_input else (lanes, words)
        banks = Banks(memory.flow.type.cell_bits, banks=memory.banks, rows=memory.rows, writes=writes, reads=reads)
        m.submodules.banks = banks
        m.d.comb += banks.variant.eq(self.settings.variant)
        return banks

    def _beats(self, m: Module) -> tuple[Walk, Value, Value]:
        """The walk over the core's beats, whether this one is its box's last, and the half that it is in."""
        walk = self.settings.walk(m, lambda mapping: beat_digits(mapping, self.memory.flow), self.start)
        ends_box = named(m, walk.leaves_box(self.memory.flow.access), "ends_box")
        half = Signal()
        with m.If(walk.moves & ends_box):
            m.d.sync += half.eq(~half)
        return walk, ends_box, half

    def _projected(self, walk: Walk, name: str, weights: Sequence[tuple[int, ...]], bits: int) -> Value:
        """The sum of weight x coordinate in the box, for the first element of a beat. Each box has its `weights`."""
        boxes, variant = self.memory.boxes, self.settings.variant
        sides = [list(zip(own, box.dimensions, strict=True)) for own, box in zip(weights, boxes, strict=True)]
        pitches = {
            level: [sum(weight * side.factor(digit.loop) * digit.weight for weight, side in box) for box in sides]
            for level, digit in enumerate(walk.digits)
            if level >= walk.tile_levels
        }
        first = one_of(variant, [sum(weight * (side.index.offset - side.low) for weight, side in box) for box in sides])
        return (first + walk.follow(name, bits, {n: one_of(variant, x) for n, x in pitches.items() if any(x)}))[:bits]

    def _beat_place(self, walk: Walk, half: Value, bits: int) -> Value:
        """In elements, so that of a packed type the low bits are the place in the cell."""
        size = self.memory.flow.type.per_cell
        pitches = [(*(size * pitch for pitch in box.pitches[:-1]), 1) for box in self.memory.boxes]
        bits += exact_log2(size)
        return (Mux(half, size * self.memory.half, 0) + self._projected(walk, "place", pitches, bits))[:bits]

    def _word_place(self, m: Module, slot: data.View, moves: Value, bits: int) -> Value:
        """Where a bus word's first element would lie, a cycle later. It may be one from before the run."""
        before = slot.offset[exact_log2(self.memory.cell_bytes) :]
        place = Signal(bits, reset_less=True)
        with m.If(moves):
            step = self._word_step(m, slot, bits)
            m.d.sync += place.eq(Mux(slot.first, slot.tag.place - before, place + step))
        return place

    def _row_pitch(self) -> Value:
        return self.settings.of_box(self.memory, lambda box: box.pitches[self.memory.row_side or 0])

    def _word_step(self, m: Module, slot: data.View, bits: int) -> Value | int:
        """The places from a run's last word to this one. Between joined rows, that passes the rest of the pitch."""
        memory, bus = self.memory, self.settings.tiling.bus
        if memory.row_side is None or memory.row_bytes < bus.bytes:
            return self.per_word
        stride = self.settings.side_stride(memory, memory.row_side)[: memory.row_bytes.bit_length()]
        gap = self._row_pitch() - stride[exact_log2(memory.cell_bytes) :]
        jump = self.settings.derive(f"{memory.flow.name}_jump", gap + self.per_word, bits)
        words = stride[bus.offset_bits :]
        left = Signal(len(words), name="words_left", reset_less=True)
        m.d.sync += left.eq(Mux(slot.first | (left == 1), words, left - 1))
        return Mux(slot.tag.joined & (left == 1), jump, self.per_word)


class InputBuffer(_Buffer):
    """Takes a word on every cycle, and gives a beat on every cycle while the box, or enough of it, has arrived."""

    def __init__(self, memory: TileMemory, settings: Settings, word: data.StructLayout) -> None:
        members = {
            "inside": In(inside_layout(memory)),
            "i": In(stream.Signature(word, always_ready=True)),
            "o": Out(beat(memory.flow.lanes * memory.flow.lane_bits)),
        }
        members |= {"funnel": Out(funnel_port(word, [memory]))} if memory.in_blocks else {}
        # An element outside the tensor is 0, unless it has a zero point, which the engine then puts in its place.
        marks = memory.padded and memory.flow.name in settings.tiling.mapping.zero_points
        super().__init__(memory, settings, members | {"outside": Out(marks * memory.flow.lanes * memory.flow.words)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        memory, slot, banks = self.memory, self.i.payload.slot, self._banks(m, is_input=True)
        self._fill(m, banks)
        # The first read of a box follows its last write by the stages that come before the RAM.
        filled = delay(m, self.i.valid & slot.last & slot.tag.closes, memory.in_blocks, "filled", reset=True)

        walk, ends_box, half = self._beats(m)
        m.submodules.beats = beats = SkidBuffer(len(self.o.payload.data) + len(self.outside))
        advance = beats.i.ready
        whole = _halves(m, "whole", 0, gained=filled, used=walk.moves & ends_box)
        emptied = advance & held(m, walk.moves & ends_box, advance, 2, "emptying", reset=True)
        place = held(m, self._beat_place(walk, half, len(banks.read_address)), advance, 1, "beat_place")
        phase = place[: -len(banks.read_address)]
        elements, scales = self._picked(list(banks.o), held(m, phase, advance, READ_STAGES, "phase"))
        outside = Const(0, 0)
        if memory.padded:
            within = held(m, self._within(m, walk, half, advance), advance, READ_STAGES, "within")
            elements = [Mux(real, element, 0) for real, element in zip(within, elements, strict=True)]
            scales = [Mux(within[n * memory.flow.group], scale, 0) for n, scale in enumerate(scales)]
            outside = ~within[: len(self.outside)]
        m.d.comb += [
            self.ready.eq(_halves(m, "free", 2, gained=emptied, used=self.grant)),
            walk.ready.eq(advance & (whole | self._slice_arrived(m, walk, half, whole, filled))),
            banks.advance.eq(advance),
            banks.read_address.eq(place[len(phase) :]),
            beats.i.valid.eq(held(m, walk.moves, advance, 1 + READ_STAGES, "reading", reset=True)),
            beats.i.payload.eq(Cat(elements, scales, outside)),
            Cat(self.o.payload.data, self.outside).eq(beats.o.payload),
            self.o.valid.eq(beats.o.valid),
            beats.o.ready.eq(self.o.ready),
        ]
        return m

    def _fill(self, m: Module, banks: Banks) -> None:
        memory, word, bits = self.memory, self.i.payload, len(banks.write_address)
        if memory.in_blocks:
            m.submodules.unpacker = unpacker = BlockUnpacker(memory, word.shape(), bits)
            if hasattr(unpacker, "row_pitch"):
                m.d.comb += unpacker.row_pitch.eq(self._row_pitch())
            wiring.connect(m, wiring.flipped(self.i), unpacker.i)
            wiring.connect(m, unpacker.funnel, wiring.flipped(self.funnel))
            m.d.comb += unpacker.choice.eq(self.settings.choice(memory))
            m.d.comb += unpacker.row_bytes.eq(self.settings.side_stride(memory, memory.row_side or 0))
            place, write, cells = unpacker.place, unpacker.write, unpacker.o
        else:
            size, place = memory.cell_bytes, self._word_place(m, word.slot, self.i.valid, bits)
            write = delay(m, Mux(self.i.valid, word.slot.keep[::size], 0), 1, "kept")
            cells = Cat(word.data[8 * size * n :][: memory.flow.type.cell_bits] for n in range(self.per_word))
            cells = delay(m, cells, 1, "word")
        m.d.comb += [banks.write_address.eq(place), banks.write.eq(write), banks.i.eq(cells)]

    def _picked(self, cells: list[Value], phase: Value) -> tuple[list[Value], list[Value]]:
        """A beat's elements and scales, from the cells that it touches."""
        flow, boxes = self.memory.flow, self.memory.boxes
        if not flow.type.is_packed:
            return cells, []

        def part(lane: int, bits: Callable[[Value, int], Value]) -> Value:
            values = []
            for box in boxes:
                found = (box.find(box.lanes[lane], start) for start in box.phases)
                choices = [bits(cells[box.cells.index(cell)], place) for cell, place in found]
                values.append(selected(phase[exact_log2(box.phases.step) :], choices))
            return one_of(self.settings.variant, values)

        count, scale_bits = flow.lanes * flow.words, flow.type.scale_bits
        elements = [part(n, lambda cell, place: cell.word_select(place, flow.type.bits)) for n in range(count)]
        return elements, [
            part(n, lambda cell, _: cell[-scale_bits:]) for n in range(0, count, flow.group) if scale_bits
        ]

    def _slice_arrived(self, m: Module, walk: Walk, half: Value, whole: Value, filled: Value) -> Value | int:
        """Whether the beat can be read from a box that is not yet whole. All places before a run's have arrived."""
        memory, place = self.memory, self.i.payload.slot.tag.place
        if (level := self.settings.tiling.sliced_level(memory)) is None:
            return 0
        pitch = walk.digits[level].weight * memory.boxes[0].pitches[0]
        arriving = Signal(range(2 * memory.half))
        place = delay(m, place, memory.in_blocks, "run_place")
        with m.If(delay(m, self.i.valid, memory.in_blocks, "arrived", reset=True)):
            m.d.sync += arriving.eq(Mux(filled, 0, place))
        reading = walk.follow("slice", len(arriving), {level: pitch})
        needed = reading + Mux(half, memory.half + SLICES_AHEAD * pitch, SLICES_AHEAD * pitch)
        return delay(m, ~whole & (arriving >= needed), 1, "slice_arrived", reset=True)

    def _within(self, m: Module, walk: Walk, half: Value, advance: Value) -> Value:
        """For each element of a beat, a stage later, whether it lies in the tensor."""
        memory = self.memory
        granted = Signal()
        kept = [Signal.like(self.inside, name=f"inside{n}", reset_less=True) for n in range(2)]
        m.d.sync += granted.eq(granted ^ self.grant)
        for n in range(2):
            with m.If(self.grant & (granted == n)):
                m.d.sync += kept[n].eq(self.inside)
        inside = data.View(self.inside.shape(), held(m, Mux(half, kept[1], kept[0]), advance, 1, "inside"))

        within = [~inside.none] * len(memory.boxes[0].lanes)
        for side, extent in enumerate(memory.element_extents):
            weights = [tuple(int(n == side) for n in range(memory.rank))] * len(memory.boxes)
            first = self._projected(walk, f"side{side}_", weights, (extent - 1).bit_length())
            first = held(m, first, advance, 1, f"coordinate{side}")
            tests = {}
            for n, lanes in enumerate(zip(*(box.lanes for box in memory.boxes), strict=True)):
                offsets = tuple(lane[side] for lane in lanes)
                if offsets not in tests:
                    at = (first + one_of(self.settings.variant, offsets))[: len(first)]
                    tests[offsets] = (at >= inside[f"skip{side}"]) & (at <= inside[f"last{side}"])
                within[n] &= tests[offsets]
        return Cat(within)


class OutputBuffer(_Buffer):
    """Takes a beat on every cycle while a half is free, and gives a word for each of `slots`."""

    def __init__(self, memory: TileMemory, settings: Settings, run: data.StructLayout) -> None:
        bus = settings.tiling.bus
        members = {
            "i": In(beat(memory.flow.lanes * memory.flow.lane_bits)),
            "slots": In(stream.Signature(slot_layout(bus, run))),
            "o": Out(stream.Signature(bus.width)),
        }
        super().__init__(memory, settings, members)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        element, size, slot = self.memory.flow.type, self.memory.cell_bytes, self.slots.payload
        banks = self._banks(m, is_input=False)
        bits = len(banks.read_address)
        m.submodules.words = words = SkidBuffer(self.o.payload.shape())
        advance = words.i.ready
        moves = self.slots.valid & advance

        walk, ends_box, half = self._beats(m)
        emptied = advance & held(m, moves & slot.last & slot.tag.closes, advance, 2, "emptying", reset=True)
        free = _halves(m, "free", 2, gained=emptied, used=walk.moves & ends_box)
        filled = delay(m, walk.moves & ends_box, WRITE_STAGES, "filled", reset=True)
        m.d.comb += [
            self.i.ready.eq(walk.valid & free),
            walk.ready.eq(self.i.valid & free),
            self.ready.eq(_halves(m, "whole", 0, gained=filled, used=self.grant)),
            banks.write_address.eq(delay(m, self._beat_place(walk, half, bits), 1, "beat_place")),
            banks.write.eq(delay(m, walk.moves, 1, "writing").replicate(len(banks.write))),
            banks.i.eq(delay(m, self.i.payload.data, 1, "beat")),
        ]

        # Bytes outside the run go out as 0, not as whatever the tile holds there.
        kept = held(m, slot.keep[::size], advance, 1 + READ_STAGES, "kept")
        widened = (Cat(x, (x[-1] & element.signed).replicate(8 * size - element.bits)) for x in banks.o)
        m.d.comb += [
            self.slots.ready.eq(advance),
            banks.advance.eq(advance),
            banks.read_address.eq(self._word_place(m, slot, moves, bits)),
            words.i.valid.eq(held(m, moves, advance, 1 + READ_STAGES, "reading", reset=True)),
            words.i.payload.eq(Cat(Mux(keep, x, 0) for keep, x in zip(kept, widened, strict=True))),
        ]
        wiring.connect(m, words.o, wiring.flipped(self.o))
        return m


def _halves(m: Module, name: str, count: int, *, gained: Value, used: Value) -> Value:
    """Whether any of up to two halves is in some state. The count is a thermometer, so that this is one bit."""
    level = Signal(2, init=(1 << count) - 1, name=name)
    with m.If(gained != used):
        m.d.sync += level.eq(Mux(gained, Cat(1, level[0]), level[1]))
    return level[0]
