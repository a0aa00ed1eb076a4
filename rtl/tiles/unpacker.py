"""From bus words to whole blocks, which may start at any byte."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.dtypes import BLOCK, ElementType
from ropewalk.rtl.pipeline import delay, named, one_of
from ropewalk.spacetime.tiles.tiling import TileMemory


def funnel_port(word: data.StructLayout, memories: Sequence[TileMemory]) -> wiring.Signature:
    """For each of `ends`, a byte of the present word, `spans` gives the bytes up to that one a cycle later."""
    count, longest = max(x.per_word for x in memories), max(x.flow.type.cell_bytes for x in memories)
    ends = data.ArrayLayout(range(word["data"].width // 8), count)
    return wiring.Signature({"ends": Out(ends), "spans": In(data.ArrayLayout(8 * longest, count))})


class Funnel(wiring.Component):
    """Shifts blocks out of the latest words. The words of a run come together, so one serves all `memories`."""

    def __init__(self, word: data.StructLayout, memories: Sequence[TileMemory]) -> None:
        super().__init__({"valid": In(1), "i": In(word["data"].width), "port": In(funnel_port(word, memories))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        latest = Signal(len(self.port.spans[0]) - 8 + len(self.i), reset_less=True)
        with m.If(self.valid):
            m.d.sync += latest.eq(Cat(latest, self.i)[len(self.i) :])
        for n, span in enumerate(self.port.spans):
            window, end = latest, delay(m, self.port.ends[n], 1, f"end{n}")
            # Large shifts come first, to narrow the rest.
            for level in reversed(range(len(end))):
                shifted = Mux(end[level], window[8 << level :], window[: -(8 << level)])
                window = named(m, shifted, f"block{n}_by{1 << level}")
            m.d.comb += span.eq(window)
        return m


class BlockUnpacker(wiring.Component):
    """Takes a word on every cycle. Two cycles later, `o` has the blocks that end in it, to `write` from `place` on.

    A block leaves as its elements in order, and then its scale. `choice` is the job's type, one-hot. In a run of
    joined rows, each row has `row_bytes`.
    """

    def __init__(self, memory: TileMemory, word: data.StructLayout, places: int) -> None:
        self.port, self.count, self.memory = memory.flow.type, memory.per_word, memory
        # Between rows in the tile memory. Where shapes of tile differ in it, it is a port.
        self._pitch, *others = {box.pitches[memory.row_side or 0] for box in memory.boxes}
        super().__init__(
            {
                **({"row_pitch": In(places)} if others else {}),
                "i": In(stream.Signature(word, always_ready=True)),
                "choice": In(len(self.port.options)),
                "row_bytes": In(memory.row_bytes.bit_length()),
                "funnel": Out(funnel_port(word, [memory])),
                "place": Out(places),
                "write": Out(self.count),
                "o": Out(self.count * self.port.cell_bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        slot, longest = self.i.payload.slot, self.port.cell_bytes
        sizes, word_bytes = [x.cell_bytes for x in self.port.options], len(slot.keep)

        # Where the last byte of each of the next blocks lies, from the start of this word.
        carried = Signal(range(longest), reset_less=True)
        first = named(
            m, Mux(slot.first, slot.offset + one_of(self.choice, [x - 1 for x in sizes]), carried), "first_end"
        )
        ends = [first, *(first + one_of(self.choice, [n * x for x in sizes]) for n in range(1, self.count + 1))]
        following, whole = first, []
        for n, end in enumerate(ends[:-1]):
            following = Mux(end < word_bytes, ends[n + 1], following)
            # A run ends with a block, so only a second one in its word can be past it.
            whole.append((end < word_bytes) & (slot.keep.bit_select(end[: len(slot.offset)], 1) if n else 1))

        place, found = Signal.like(self.place, name="first_place", reset_less=True), Signal(self.count, reset_less=True)
        with m.If(self.i.valid):
            m.d.sync += carried.eq(following - word_bytes)
            following_place = self._next_place(m, place, found)
            m.d.sync += [found.eq(Cat(whole)), place.eq(Mux(slot.first, slot.tag.place, following_place))]
        blocks = (
            one_of(self.choice, [self._in_order(x, span[-x.cell_bits :]) for x in self.port.options])
            for span in self.funnel.spans
        )
        m.d.comb += [
            *(asked.eq(end) for asked, end in zip(self.funnel.ends, ends, strict=False)),
            self.o.eq(delay(m, Cat(blocks), 1, "blocks")),
            self.place.eq(delay(m, place, 1, "block_place")),
            self.write.eq(delay(m, Mux(delay(m, self.i.valid, 1, "arrived"), found, 0), 1, "written")),
        ]
        return m

    def _next_place(self, m: Module, place: Value, found: Value) -> Value:
        """Past the blocks `found` in the last word. Between joined rows, that passes the rest of the pitch."""
        memory, slot = self.memory, self.i.payload.slot
        if memory.row_side is None or not memory.joins_blocks:
            return place + sum(found)
        size = one_of(self.choice, [x.cell_bytes for x in self.port.options])
        pitch = getattr(self, "row_pitch", self._pitch)
        left = Signal.like(self.row_bytes, name="bytes_left", reset_less=True)
        next_row = Signal.like(place, name="next_row", reset_less=True)
        ends_row = named(m, found & slot.tag.joined & (left == size), "ends_row")
        with m.If(slot.first | ends_row):
            m.d.sync += [left.eq(self.row_bytes), next_row.eq(Mux(slot.first, slot.tag.place, next_row) + pitch)]
        with m.Elif(found):
            m.d.sync += left.eq(left - size)
        return Mux(ends_row, next_row, place + found)

    def _in_order(self, block: ElementType, stored: Value) -> Value:
        scale, codes = stored[: block.scale_bits], stored[block.scale_bits :]
        # Byte n of nibbles holds elements n and n + 16.
        places = [2 * n % BLOCK + 2 * n // BLOCK if block.bits == 4 else n for n in range(BLOCK)]
        elements = (Cat(codes.word_select(n, block.bits), Const(0, self.port.bits - block.bits)) for n in places)
        return Cat(*elements, scale, Const(0, self.port.scale_bits - block.scale_bits))
