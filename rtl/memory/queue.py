"""A FIFO between two streams."""

from amaranth import Module, Shape, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.rtl.memory.attributes import ram_attributes


class Queue(wiring.Component):
    """`depth` words of RAM, a power of two, and its output register. A word can leave two cycles after it entered.

    One that is `never_full` takes its sender's word for that. Synthesis picks the kind of RAM, unless `is_block_ram`.
    """

    def __init__(self, shape: ShapeLike, *, depth: int, never_full: bool = False, is_block_ram: bool = False) -> None:
        self.width, self.depth, self.never_full = Shape.cast(shape).width, depth, never_full
        self.attributes = ram_attributes(is_block_ram=is_block_ram)
        ports = {"i": In(stream.Signature(shape, always_ready=never_full)), "o": Out(stream.Signature(shape))}
        super().__init__(ports | {"idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.storage = storage = Memory(shape=self.width, depth=self.depth, init=[], attrs=self.attributes)
        write, read = storage.write_port(), storage.read_port()
        written, fetched = (Signal(exact_log2(self.depth) + 1, name=name) for name in ("written", "fetched"))
        m.d.comb += [write.addr.eq(written), write.data.eq(self.i.payload), write.en.eq(self.i.valid & self.i.ready)]
        with m.If(write.en):
            m.d.sync += written.eq(written + 1)

        stored = written != fetched
        m.d.comb += [read.addr.eq(fetched), read.en.eq(self.o.ready | ~self.o.valid), self.o.payload.eq(read.data)]
        m.d.comb += self.idle.eq(~stored & ~self.o.valid)
        with m.If(read.en):
            m.d.sync += self.o.valid.eq(stored)
            with m.If(stored):
                m.d.sync += fetched.eq(fetched + 1)

        if not self.never_full:
            # A register, as it starts a chain of ready signals.
            full = Signal()
            fills = write.en & ((written + 1)[:-2] == fetched[:-1])
            m.d.sync += full.eq((full | fills) & ~(read.en & stored))
            m.d.comb += self.i.ready.eq(~full)
        return m
