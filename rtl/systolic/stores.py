"""Where the array keeps values: partial sums, resident inputs, finished sums and an earlier step's results."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ropewalk.rtl.memory.attributes import ram_attributes
from ropewalk.rtl.pipeline import delay, held


class Bank(wiring.Component):
    """`depth` words with one write port and one read port. A read sees the word from before a write.

    With `registered`, `o` follows `read_address` by a cycle. One word is a plain register. One that
    `is_block_ram` promises nothing of a word that is read as it is written.
    """

    def __init__(self, width: int, depth: int, *, registered: bool, is_block_ram: bool = False) -> None:
        self.width, self.depth, self.registered = width, depth, registered
        self.attributes = ram_attributes(is_block_ram=True) if is_block_ram else {}
        address = In(range(depth))
        super().__init__(
            {
                "i": In(width),
                "write": In(1),
                "write_address": address,
                "read_address": address,
                "o": Out(width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self.depth == 1:
            word = Signal(self.width, reset_less=True)
            with m.If(self.write):
                m.d.sync += word.eq(self.i)
            m.d.comb += self.o.eq(delay(m, word, self.registered, "read"))
            return m
        m.submodules.words = words = Memory(shape=self.width, depth=self.depth, init=[], attrs=self.attributes)
        write, read = words.write_port(), words.read_port(domain="sync" if self.registered else "comb")
        m.d.comb += [
            write.en.eq(self.write),
            write.addr.eq(self.write_address),
            write.data.eq(self.i),
            read.addr.eq(self.read_address),
            self.o.eq(read.data),
        ]
        return m


class Ring(wiring.Component):
    """Returns sums from the last adder to the first, `latency` cycles later at the soonest.

    `write` goes with `i`; `read_address` and then `first`, which puts `initial` in place of the stored
    sum, go at the stages that `SumMapping.stages` gives. With no latency, the adder's register is the store.
    """

    def __init__(self, width: int, *, depth: int, latency: int) -> None:
        self.width, self.depth, self.latency = width, depth, latency
        address = In(range(depth))
        super().__init__(
            {
                "i": In(width),
                "write": In(1),
                "write_address": address,
                "read_address": address,
                "first": In(1),
                "initial": In(width),
                "o": Out(width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stored = self.i
        if self.latency:
            m.submodules.bank = bank = Bank(self.width, self.depth, registered=self.latency > 2)
            m.d.comb += [
                bank.i.eq(self.i),
                bank.write.eq(self.write),
                bank.write_address.eq(self.write_address),
                bank.read_address.eq(self.read_address),
            ]
            stored = bank.o
        m.d.comb += self.o.eq(delay(m, Mux(self.first, self.initial, stored), min(self.latency, 1), "returned"))
        return m


class Resident(wiring.Component):
    """A double buffer: `o` shows this window's word, a cycle after its controls, while `take` loads the next.

    One word swaps on `swap`. Several sit in two banks, of which `bank` is read and the other written.
    """

    def __init__(self, width: int, *, depth: int) -> None:
        self.width, self.depth = width, depth
        super().__init__(
            {
                "i": In(width),
                "take": In(1),
                "swap": In(1),
                "bank": In(1),
                "write_word": In(range(depth)),
                "read_word": In(range(depth)),
                "o": Out(width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        banked = self.depth > 1
        m.submodules.shadow = shadow = Bank(self.width, 2 * self.depth if banked else 1, registered=banked)
        m.d.comb += [shadow.i.eq(self.i), shadow.write.eq(self.take)]
        if banked:
            m.d.comb += [
                shadow.write_address.eq(Cat(~self.bank, self.write_word)),
                shadow.read_address.eq(Cat(self.bank, self.read_word)),
                self.o.eq(shadow.o),
            ]
        else:
            active = Signal(self.width, reset_less=True)
            with m.If(self.swap):
                m.d.sync += active.eq(shadow.o)
            m.d.comb += self.o.eq(active)
        return m


class Hold(wiring.Component):
    """`o` is `i` as it was `steps` cycles with `advance` ago, so a gap between tokens changes nothing."""

    def __init__(self, width: int, *, steps: int) -> None:
        self.steps = steps
        super().__init__({"i": In(width), "advance": In(1), "o": Out(width)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.o.eq(held(m, self.i, self.advance, self.steps, "kept"))
        return m
