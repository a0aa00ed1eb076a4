"""A cache for small values that a job only reads."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.bus import WORD_BITS, Bus
from ropewalk.rtl.memory.attributes import ram_attributes
from ropewalk.rtl.memory.queue import Queue
from ropewalk.rtl.pipeline import held


class WordCache(wiring.Component):
    """Direct-mapped, with `lines` bus words; reset empties it. For each address, `o` gives the 32 bits around it,
    shifted so that its byte is the lowest.

    It takes an address every other cycle, and `ahead` of them before their answers, so misses overlap. For each of
    `misses`, the bus word comes on `arrives`, in order; there is always room for it.
    """

    def __init__(self, bus: Bus, *, lines: int, ahead: int) -> None:
        self.bus, self.lines, self.ahead = bus, lines, ahead
        super().__init__(
            {
                "i": In(stream.Signature(bus.address_bits)),
                "o": Out(stream.Signature(WORD_BITS)),
                "misses": Out(stream.Signature(bus.address_bits)),
                "arrives": In(1),
                "word": In(bus.width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, address = self.bus, self.i.payload
        lookup = data.StructLayout({"offset": bus.offset_bits, "line": range(self.lines), "miss": 1})
        line, tag = address[bus.offset_bits : lookup.size - 1], address[lookup.size - 1 :]
        m.submodules.tags = tags = Memory(shape=len(tag), depth=self.lines, init=[])
        m.submodules.lines = lines = Memory(
            shape=bus.width, depth=self.lines, init=[], attrs=ram_attributes(is_block_ram=True)
        )
        m.submodules.pending = pending = Queue(lookup, depth=self.ahead)
        m.submodules.fills = fills = Queue(bus.width, depth=self.ahead, never_full=True, is_block_ram=True)

        # A tag says what its line will hold once every earlier look-up is answered.
        used = Signal(self.lines)
        was_used = Signal(reset_less=True)
        looked = Signal()
        retag, found, missed = tags.write_port(), tags.read_port(), Signal.like(address, name="missed", reset_less=True)
        miss = ~was_used | (found.data != tag)
        m.d.comb += [
            self.i.ready.eq(looked & pending.i.ready & ~self.misses.valid),
            found.addr.eq(line),
            retag.addr.eq(line),
            retag.data.eq(tag),
            retag.en.eq(self.i.ready),
            pending.i.valid.eq(self.i.ready),
            pending.i.payload.eq(Cat(address[: lookup.size - 1], miss)),
            self.misses.payload.eq(missed),
            fills.i.valid.eq(self.arrives),
            fills.i.payload.eq(self.word),
        ]
        m.d.sync += [looked.eq(self.i.valid & ~self.i.ready), was_used.eq(used.bit_select(line, 1))]
        with m.If(self.i.ready):
            m.d.sync += [used.eq(used | (1 << line)), self.misses.valid.eq(miss), missed.eq(address)]
        with m.Elif(self.misses.ready):
            m.d.sync += self.misses.valid.eq(0)

        oldest, moves = pending.o.payload, self.o.ready | ~self.o.valid
        fill, fetch = lines.write_port(), lines.read_port()
        m.d.comb += [
            pending.o.ready.eq(pending.o.valid & moves & (fills.o.valid | ~oldest.miss)),
            fills.o.ready.eq(pending.o.ready & oldest.miss),
            fill.en.eq(fills.o.ready),
            fill.addr.eq(oldest.line),
            fill.data.eq(fills.o.payload),
            fetch.en.eq(moves),
            fetch.addr.eq(oldest.line),
        ]
        # A line cannot be read as it is filled, so a miss takes its value on the way in.
        filled = held(m, fills.o.payload.word_select(oldest.offset[2:], WORD_BITS), moves, 1, "filled")
        asked = data.View(lookup, held(m, oldest.as_value(), moves, 1, "asked"))
        value = Mux(asked.miss, filled, fetch.data.word_select(asked.offset[2:], WORD_BITS))
        m.d.comb += [
            self.o.valid.eq(held(m, pending.o.ready, moves, 2, "answered", reset=True)),
            self.o.payload.eq(held(m, value >> asked.offset[:2].shift_left(3), moves, 1, "value")),
        ]
        return m
