"""A unit's job registers, as commands set them."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.registers import RegisterMap
from ropewalk.rtl.control.engine import whole_layout
from ropewalk.rtl.pipeline import delay, gated, held
from ropewalk.rtl.systolic.stores import Bank


class Staging(wiring.Component):
    """Holds the next job's registers while the unit works from `job`, which follows them unless it is `busy`.

    From a cycle after `number` is given, `current` is that register's value, `words` its size (0 if there is no such
    register), and `write` sets it. `number` and `value` must stand for a cycle after that.
    """

    def __init__(self, registers: RegisterMap, *, number_bits: int) -> None:
        self.registers = registers.job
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
        write = delay(m, self.write, 1, "writes", reset=True)
        for chosen, register in zip(selected, self.registers, strict=True):
            # Of the bits that no allowed value has, the unit's check needs only to know that one is set.
            needed = (register.checked.stop - 1).bit_length()
            excess = delay(m, self.value[needed : register.bits].any(), 1, f"{register.name}_excess")
            value = Cat(self.value[:needed], excess)[: register.bits]
            staged = held(m, value, write & chosen, 1, f"next_{register.name}", reset=True)
            m.d.comb += self.job[register.name].eq(held(m, staged, ~self.busy, 1, f"this_{register.name}"))
        m.d.comb += self.words.eq(gated(zip(selected, (x.words for x in self.registers), strict=True)))

        # A copy in RAM spares a multiplexer over them all. It has no reset, so a bit says which have been written.
        depth = 1 << (len(self.registers) - 1).bit_length()
        m.submodules.copy = copy = Bank(len(self.value), depth, registered=True, is_block_ram=True)
        written = Signal(len(selected))
        m.d.sync += written.eq(written | Mux(write, selected, 0))
        m.d.comb += [copy.read_address.eq(self.number), copy.write_address.eq(self.number)]
        m.d.comb += [copy.write.eq(write), copy.i.eq(self.value)]
        m.d.comb += self.current.eq(Mux((written & selected).any(), copy.o, 0))
        return m
