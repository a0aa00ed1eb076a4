"""A unit's job registers, as commands set them."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ropewalk.rtl.control.engine import Engine, whole_layout
from ropewalk.rtl.memory.attributes import ram_attributes
from ropewalk.rtl.pipeline import delay, gated, held, named


class Staging(wiring.Component):
    """Holds the next job's registers while the unit works from `job`, which follows them unless it is `busy`.

    From a cycle after `number` is given, `current` is that register's value, `words` its size (0 if there is no such
    register), and `write` sets it. `number` and `value` must stand for a cycle after that.
    """

    def __init__(self, engine: Engine, *, number_bits: int) -> None:
        self.registers, self.lookups = engine.registers.job, engine.lookups
        bits = max(x.bits for x in self.registers)
        super().__init__(
            {
                "number": In(number_bits),
                "current": Out(bits),
                "words": Out(2),
                "value": In(bits),
                "write": In(1),
                "busy": In(1),
                "job": Out(whole_layout(self.registers)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        selected = Signal(len(self.registers), reset_less=True)
        m.d.sync += selected.eq(Cat(self.number == n for n in range(len(self.registers))))
        m.d.comb += self.words.eq(gated(zip(selected, (x.words for x in self.registers), strict=True)))
        write = delay(m, self.write, 1, "writes", reset=True)
        for chosen, register in zip(selected, self.registers, strict=True):
            # Of the bits that no allowed value has, the unit's check needs only to know that one is set.
            needed = (register.checked.stop - 1).bit_length()
            excess = delay(m, self.value[needed : register.bits].any(), 1, f"{register.name}_excess")
            value = Cat(self.value[:needed], excess)[: register.bits]
            staged = held(m, value, write & chosen, 1, f"next_{register.name}", reset=True)
            m.d.comb += self.job[register.name].eq(held(m, staged, ~self.busy, 1, f"this_{register.name}"))
        self._copy(m, selected, write)
        return m

    def _copy(self, m: Module, selected: Signal, write: Value) -> None:
        """A copy in RAM serves `current` and the look-ups. A write goes to the one of two places that no job reads.

        A RAM has no reset, so a register that has not been written is read as 0.
        """
        names, bits = [x.name for x in self.registers], (len(selected) - 1).bit_length()
        attrs = ram_attributes(is_block_ram=True)
        m.submodules.copy = copy = Memory(shape=len(self.value), depth=2 << bits, init=[], attrs=attrs)
        next_written, next_places = (Signal(len(selected), name=x) for x in ("next_written", "next_places"))
        written, places = (
            held(m, x, ~self.busy, 1, x.name.replace("next", "this")) for x in (next_written, next_places)
        )
        with m.If(write):
            m.d.sync += next_written.eq(next_written | selected)
            m.d.sync += next_places.eq((next_places & ~selected) | (~places & selected))

        store, read = copy.write_port(), copy.read_port()
        m.d.comb += [
            store.en.eq(write),
            store.addr.eq(Cat((~places & selected).any(), self.number)),
            store.data.eq(self.value),
            read.addr.eq(Cat(next_places.bit_select(self.number[:bits], 1), self.number)),
            self.current.eq(Mux((next_written & selected).any(), read.data, 0)),
        ]
        for lookup in self.lookups:
            read, numbers = copy.read_port(), map(names.index, lookup.names)
            entries = (Cat(written[n], places[n], Const(n, bits)) for n in numbers)
            entry = named(m, gated(zip(lookup.chosen, entries, strict=True)), f"{lookup.label}_entry")
            is_written = held(m, entry[0], lookup.enable, 1, f"{lookup.label}_is_written")
            m.d.comb += [read.en.eq(lookup.enable), read.addr.eq(entry[1:])]
            m.d.comb += lookup.value.eq(Mux(is_written, read.data, 0))
