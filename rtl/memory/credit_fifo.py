"""The end of a pipeline that cannot stall."""

from amaranth import Module, Signal, signed
from amaranth.hdl import ShapeLike
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.rtl.memory.queue import Queue


class CreditFifo(wiring.Component):
    """A FIFO whose places are reserved ahead, so that a write never has to wait.

    Pulse `reserve`, only while `has_room`, once for each word that will later arrive on `i`. A word leaves
    two cycles after its write. `depth` is a power of two; `latency.credit_fifo_depth` gives one that always has
    room while `o` is ready.
    """

    def __init__(self, shape: ShapeLike, *, depth: int) -> None:
        self.depth = depth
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
        m.submodules.queue = queue = Queue(self.o.payload.shape(), depth=self.depth, never_full=True)
        m.d.comb += [queue.i.valid.eq(self.i.valid), queue.i.payload.eq(self.i.payload)]
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        # One less than the free places, so that the sign bit alone says "full".
        spare = Signal(signed(self.depth.bit_length()), init=self.depth - 1)
        freed = self.o.valid & self.o.ready
        with m.If(self.reserve & ~freed):
            m.d.sync += spare.eq(spare - 1)
        with m.Elif(freed & ~self.reserve):
            m.d.sync += spare.eq(spare + 1)
        m.d.comb += self.has_room.eq(~spare[-1])
        return m
