"""The instruction memory."""

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ropewalk.rtl.memory.attributes import ram_attributes
from ropewalk.rtl.pipeline import delay, named

# The outputs answer an address a cycle later, and keep their values while `enable` is low.
FETCH_PORT = wiring.Signature(
    {"address": Out(32), "enable": Out(1), "word": In(32), "is_loaded": In(1), "is_end": In(1)}
)
# ICA and ICD. `word` answers an address two cycles later; an address must stand for a cycle before a write.
PATCH_PORT = wiring.Signature({"address": Out(32), "data": Out(32), "write": Out(1), "word": In(32)})


class ProgramMemory(wiring.Component):
    """Takes a word a cycle from `load` unless `running`. After a run or a reset, the next word starts a new program.

    `patch` reaches every word, and fetches reach as far as the last one loaded or patched. The address after that is an
    end, and so is the one after the loaded program until it is patched. A program that is longer than `depth` loses
    its tail and has no end to reach.
    """

    def __init__(self, depth: int) -> None:
        self.depth = depth
        super().__init__(
            {"load": In(stream.Signature(32)), "running": In(1), "fetch": In(FETCH_PORT), "patch": In(PATCH_PORT)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # A word that is fetched while it is rewritten is unspecified, so synthesis need not order the two.
        m.submodules.words = words = Memory(shape=32, depth=self.depth, init=[], attrs=ram_attributes())
        write = words.write_port()
        fetch, peek = words.read_port(), words.read_port(transparent_for=[write])
        filled = Signal(range(self.depth + 1))
        length = Signal.like(filled, name="length", reset_less=True)
        extent = Signal.like(filled, name="extent", reset_less=True)
        appended = Signal(reset_less=True)
        overflowed = Signal(reset_less=True)

        is_full = filled[-1]
        patches = delay(m, self.patch.address < self.depth, 1, "patches")
        m.d.comb += [self.load.ready.eq(~self.running), peek.addr.eq(write.addr)]
        with m.If(self.running):
            m.d.sync += filled.eq(0)
            m.d.comb += [write.addr.eq(self.patch.address), write.data.eq(self.patch.data)]
            m.d.comb += write.en.eq(self.patch.write & patches)
            with m.If(self.patch.write & patches):
                address = self.patch.address[: len(write.addr)]
                m.d.sync += appended.eq(appended | (address == length))
                with m.If(address >= extent):
                    m.d.sync += extent.eq(address + 1)
        with m.Else():
            m.d.comb += [write.addr.eq(filled), write.data.eq(self.load.payload)]
            m.d.comb += write.en.eq(self.load.valid & ~is_full)
            with m.If(self.load.valid):
                m.d.sync += overflowed.eq(is_full)
                with m.If(~is_full):
                    m.d.sync += [filled.eq(filled + 1), length.eq(filled + 1), extent.eq(filled + 1), appended.eq(0)]
        m.d.comb += self.patch.word.eq(delay(m, Mux(patches, peek.data, 0), 1, "peeked"))

        m.d.comb += [fetch.addr.eq(self.fetch.address), fetch.en.eq(self.fetch.enable), self.fetch.word.eq(fetch.data)]
        follows_program = named(m, (self.fetch.address == length) & ~appended, "follows_program")
        with m.If(self.fetch.enable):
            m.d.sync += self.fetch.is_loaded.eq((self.fetch.address < extent) & ~follows_program)
            m.d.sync += self.fetch.is_end.eq(((self.fetch.address == extent) | follows_program) & ~overflowed)
        return m
