"""The end of a pipeline that cannot stall."""

from amaranth import Module, Shape, Signal, signed
from amaranth.hdl import ShapeLike
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out


class CreditFifo(wiring.Component):
    """A FIFO whose places are reserved ahead, so that a write never has to wait.

    Pulse `reserve`, only while `has_room`, once for each word that will later arrive on `i`. A word leaves
    two cycles after its write. `depth` is a power of two; `latency.credit_fifo_depth` gives one that always has
    room while `o` is ready.
    """

    def __init__(self, shape: ShapeLike, *, depth: int) -> None:
        self.width, self.depth = Shape.cast(shape).width, depth
        super().__init__(
            {
                "reserve": In(1),
                "has_room": Out(1),
                "i": In(stream.Signature(shape, always_ready=True)),
                "o": Out(stream.Signature(shape)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.words = words = Memory(shape=self.width, depth=self.depth, init=[])
        write, read = words.write_port(), words.read_port()
        written = Signal(range(2 * self.depth))
        fetched = Signal(range(2 * self.depth))
        # One less than the free places, so that the sign bit alone says "full".
        spare = Signal(signed(self.depth.bit_length()), init=self.depth - 1)

        m.d.comb += [write.addr.eq(written), write.data.eq(self.i.payload), write.en.eq(self.i.valid)]
        with m.If(self.i.valid):
            m.d.sync += written.eq(written + 1)

        stored = written != fetched
        m.d.comb += [
            read.addr.eq(fetched),
            read.en.eq(self.o.ready | ~self.o.valid),
            self.o.payload.eq(read.data),
        ]
        with m.If(read.en):
            m.d.sync += self.o.valid.eq(stored)
            with m.If(stored):
                m.d.sync += fetched.eq(fetched + 1)

        freed = self.o.valid & self.o.ready
        with m.If(self.reserve & ~freed):
            m.d.sync += spare.eq(spare - 1)
        with m.Elif(freed & ~self.reserve):
            m.d.sync += spare.eq(spare + 1)
        m.d.comb += self.has_room.eq(~spare[-1])
        return m
