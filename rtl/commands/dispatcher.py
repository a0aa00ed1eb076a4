"""Carries out commands in order, each once the scoreboard allows."""

from collections.abc import Mapping

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.bus import WORD_BITS
from ropewalk.hardware.status import Status
from ropewalk.isa.commands import command_table
from ropewalk.isa.encoding.words import WORD_BITS as COMMAND_BITS
from ropewalk.rtl.commands.decoder import Decoder
from ropewalk.rtl.commands.staging import Staging
from ropewalk.rtl.control.engine import STATUS_BITS, Engine, control
from ropewalk.rtl.pipeline import delay
from ropewalk.system.spec import BARRIERS, DISPATCH_CYCLES, PREDICATES, RUNS, VALUE_BITS, unit_tokens

# A command, and the predicates as they were when it was sent.
ISSUED = data.StructLayout({"word": COMMAND_BITS, "predicates": PREDICATES})


class Dispatcher(wiring.Component):
    """A command is decoded, selects its register, fetches it and adds; then it waits, and is `retired`.

    That is `DISPATCH_CYCLES` after it was offered at the soonest; the next may be offered a cycle and its stall count
    later. One whose predicate is false waits and stalls all the same. A `fault` stays, and nothing follows it.
    """

    def __init__(self, units: Mapping[str, Engine]) -> None:
        self.units, self.tokens = units, unit_tokens(units)
        super().__init__(
            {
                "i": In(stream.Signature(ISSUED)),
                "base": In(VALUE_BITS),
                "barriers": Out(BARRIERS),
                "wake": Out(1),
                "retired": Out(1),
                "fault": Out(STATUS_BITS),
            }
            | {f"unit_{name}": Out(control(engine.registers)) for name, engine in units.items()}
        )
        self.ports = {name: getattr(self, f"unit_{name}") for name in units}

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.decoder = decoder = Decoder(command_table())
        command = decoder.o
        chosen = Cat(self.i.payload.predicates, 1).bit_select(command.predicate[:-1], 1)
        enabled = delay(m, chosen ^ command.predicate[-1], 1, "enabled")

        age = Signal(range(DISPATCH_CYCLES + 1))
        stall = Signal.like(command.stall)
        starts = {token: command.name.START & command.token[token] for token in self.tokens.values()}
        starts |= {name.upper(): command.name[run] for name, run in RUNS.items()}
        runs = {name: enabled & starts[token] for name, token in self.tokens.items()}
        unit_busy = Cat(run & self.ports[name].busy for name, run in runs.items()).any()
        error = self._set_registers(m, command, enabled, runs)
        m.d.comb += [
            decoder.i.eq(self.i.payload.word),
            self.retired.eq(
                (age == DISPATCH_CYCLES) & ~(command.b_mask & self.barriers).any() & ~unit_busy & ~error.any()
            ),
            self.i.ready.eq(self.retired),
        ]
        with m.If(self.retired):
            m.d.sync += [age.eq(0), stall.eq(command.stall)]
        with m.Elif(stall.any()):
            m.d.sync += stall.eq(stall - 1)
        with m.Elif(age == DISPATCH_CYCLES):
            m.d.sync += self.fault.eq(error)
        with m.Else():
            m.d.sync += age.eq(age + self.i.valid)
        m.d.sync += self.wake.eq(self.retired & enabled & command.name.WAKE)
        self._keep_score(m, command, runs)
        return m

    def _set_registers(self, m: Module, command: data.View, enabled: Value, runs: Mapping[str, Value]) -> Value:
        """Returns why the command cannot be carried out, or 0."""
        addend = Signal(VALUE_BITS, reset_less=True)
        total = delay(m, command.operand1 + addend, 1, "total")
        current: Value = Const(0)
        words: Value = Const(0)
        for name, engine in self.units.items():
            m.submodules[f"{name}_staging"] = staging = Staging(engine, number_bits=len(command.operand0))
            port, named = self.ports[name], command.token[self.tokens[name]]
            m.d.comb += [
                staging.number.eq(command.operand0),
                staging.value.eq(total),
                staging.write.eq(self.retired & enabled & command.name.SET & named),
                staging.busy.eq(port.busy),
                port.job.eq(staging.job),
            ]
            m.d.sync += port.start.eq(self.retired & runs[name])
            current |= Mux(named, staging.current, 0)
            words |= Mux(named, staging.words, 0)
        m.d.sync += addend.eq(Mux(command.token.BASE, self.base, Mux(command.token.ADD, current, 0)))

        absent = Cat(command.name[run] for run in ("START", *RUNS.values())).any() & ~Cat(*runs.values()).any()
        unnamed_barrier = (command.r_bar == BARRIERS) | (command.w_bar == BARRIERS)
        illegal = ~command.legal | unnamed_barrier | (enabled & (absent | (command.name.SET & (words == 0))))
        # ADD may count down, so only BASE's carry is an overflow.
        too_wide = ((words == 1) & total[WORD_BITS:VALUE_BITS].any()) | (command.token.BASE & total[-1])
        refusal = Mux(command.token.BASE, Status.ADDRESS_WRAPS, Status.BAD_PARAM)
        error = Mux(illegal, Status.BAD_COMMAND, Mux(enabled & command.name.SET & too_wide, refusal, 0))
        return delay(m, error, 1, "error")

    def _keep_score(self, m: Module, command: data.View, runs: Mapping[str, Value]) -> None:
        """A unit runs one job at a time, so a barrier needs no count: it is held while any unit holds it."""
        held: Value = Const(0)
        for name, run in runs.items():
            port = self.ports[name]
            for role, number, holds in (("read", command.r_bar, port.reading), ("write", command.w_bar, port.busy)):
                barrier = Signal(BARRIERS, name=f"{name}_{role}_barrier", reset_less=True)
                with m.If(self.retired & run):
                    m.d.sync += barrier.eq(Cat(number == n for n in range(BARRIERS)))
                held |= Mux(holds, barrier, 0)
        m.d.sync += self.barriers.eq(held)
