"""Reads a program from memory."""

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.bus import WORD_BITS, Bus
from ropewalk.hardware.registers import WORD_BYTES
from ropewalk.rtl.bus.signatures import reads


class Loader(wiring.Component):
    """From `start`, gives the `words` at `address`, a cycle for each word of each bus beat. Then `done` pulses."""

    def __init__(self, bus: Bus, run: data.StructLayout) -> None:
        self.lanes = bus.width // WORD_BITS
        super().__init__(
            {
                "start": In(1),
                "address": In(bus.address_bits),
                "words": In(run["length"].shape),
                "reads": Out(reads(bus, run)),
                "o": Out(stream.Signature(WORD_BITS)),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        runs, beats = self.reads.runs, self.reads.words
        m.d.comb += [runs.payload.address.eq(self.address), runs.payload.length.eq(self.words * WORD_BYTES)]
        m.d.sync += runs.valid.eq(self.start | (runs.valid & ~runs.ready))

        lane = Signal(range(self.lanes))
        moves = self.o.ready | ~self.o.valid
        m.d.comb += beats.ready.eq(moves & (lane == self.lanes - 1))
        with m.If(moves):
            m.d.sync += [
                lane.eq(lane + beats.valid),
                self.o.valid.eq(beats.valid & beats.payload.slot.keep[::WORD_BYTES].bit_select(lane, 1)),
                self.o.payload.eq(beats.payload.data.word_select(lane, WORD_BITS)),
            ]
        ending = Signal()
        m.d.sync += ending.eq((beats.valid & beats.ready & beats.payload.slot.last) | (ending & ~moves))
        m.d.sync += self.done.eq(ending & moves)
        return m
