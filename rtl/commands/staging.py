"""A unit's job registers, as commands set them."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.registers import RegisterMap
from ropewalk.rtl.control.engine import whole_layout
from ropewalk.rtl.pipeline import gated


class Staging(wiring.Component):
    """Holds the next job's registers while the unit works from `job`, to which `launch` copies them.

    From a cycle after `number` is given, `current` is that register's value, `words` its size (0 if there is no such
    register), and `write` sets it.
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
                "launch": In(1),
                "job": Out(whole_layout(self.registers)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        staged = Signal(whole_layout(self.registers), name="staged")
        job = Signal(staged.shape(), name="running", reset_less=True)
        selected = Signal(len(self.registers), reset_less=True)
        m.d.sync += selected.eq(Cat(self.number == n for n in range(len(self.registers))))

        choices = list(zip(selected, self.registers, strict=True))
        current = gated((chosen, staged[register.name]) for chosen, register in choices)
        words = gated((chosen, register.words) for chosen, register in choices)
        for chosen, register in choices:
            with m.If(self.write & chosen):
                m.d.sync += staged[register.name].eq(self.value)
        with m.If(self.launch):
            m.d.sync += job.eq(staged)
        m.d.comb += [self.current.eq(current), self.words.eq(words), self.job.eq(job)]
        return m
