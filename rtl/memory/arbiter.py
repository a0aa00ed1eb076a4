"""Merges streams."""

from amaranth import Cat, Const, Module, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.rtl.memory.skid import SkidBuffer
from ropewalk.rtl.pipeline import gated


class Arbiter(wiring.Component):
    """Takes from its inputs in turn, one transfer a cycle. It leaves a cycle later, with its input's number."""

    def __init__(self, shape: ShapeLike, *, inputs: int) -> None:
        self.merged = data.StructLayout({"data": shape, "source": range(inputs)})
        super().__init__({"i": In(stream.Signature(shape)).array(inputs), "o": Out(stream.Signature(self.merged))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.skid = skid = SkidBuffer(self.merged)
        wiring.connect(m, skid.o, wiring.flipped(self.o))
        count = len(self.i)
        turn = Signal(len(self.i), init=1)

        chosen = gated((turn[n], Cat(x.payload, Const(n, range(count)))) for n, x in enumerate(self.i))
        for n, source in enumerate(self.i):
            m.d.comb += source.ready.eq(turn[n] & skid.i.ready)
            with m.If(source.ready):
                # The last assignment holds, so the nearest input that waits is next.
                for other in ((n + distance) % count for distance in range(count - 1, 0, -1)):
                    with m.If(self.i[other].valid):
                        m.d.sync += turn.eq(1 << other)
        m.d.comb += [skid.i.valid.eq((turn & Cat(source.valid for source in self.i)).any()), skid.i.payload.eq(chosen)]
        return m
