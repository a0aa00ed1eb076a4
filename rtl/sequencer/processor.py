"""All of the core that a run starts afresh, joined stage by stage.

stage 0  issue; the window is added to the sources
stage 1  registers and CSRs are read
stage 2  the operands are chosen; the window is added to the target
stage 3  the instruction commits: CSRs are written, and the ALU begins
stage 4  the ALU ends and the register is written; peripherals see their strobes
"""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.isa.machine import CORE_CSRS, CSRS, PAUSE_CYCLES, Csr, Delay, Effect, Event, Kind, Resume, SequencerSpec
from ropewalk.rtl.pipeline import delay, gated, named
from ropewalk.rtl.sequencer.alu import ArithmeticUnit
from ropewalk.rtl.sequencer.clock import Timer, WallClock
from ropewalk.rtl.sequencer.csr import CsrFile, csr_ports
from ropewalk.rtl.sequencer.data import DataMemory
from ropewalk.rtl.sequencer.decode import ACTIONS
from ropewalk.rtl.sequencer.exceptions import EVENT_BITS, Exceptions
from ropewalk.rtl.sequencer.fetch import Fetch
from ropewalk.rtl.sequencer.issue import Issue
from ropewalk.rtl.sequencer.muldiv import MultiplyDivide
from ropewalk.rtl.sequencer.program import FETCH_PORT, PATCH_PORT
from ropewalk.rtl.sequencer.window import RegisterWindow

# `index` is the physical register or the CSR, and `value` what it now holds, or where a jump goes.
RETIRED = data.StructLayout({"valid": 1, "address": 32, "effect": 3, "index": 24, "value": 32})
# All that can change the state. It is 0 in a stage that holds nothing.
_WORK = data.StructLayout({"does": ACTIONS, "retires": 1, "traps": 1, "ends": 1, "strays": 1, "early": 1})
# These read as something other than what was written. ICD and DCD show 0 to the CSR file, and join a stage later.
_SHOWN = ("PTR", "LNK", "RSM", "EXC", "ICD", "DCA", "DCD", "WCL", "WCH")
# The CSR file keeps no value for PTR: the fetch has it.
_OWN_CSRS = (Csr("PTR", CSRS["PTR"].address, Kind.READ_ONLY), *(csr for csr in CORE_CSRS if csr.name != "PTR"))


def extra_ports(csrs: Sequence[Csr]) -> wiring.Signature:
    return csr_ports(csrs, shown=[csr for csr in csrs if csr.kind == Kind.READ_ONLY])


class Processor(wiring.Component):
    """Runs from address 0 while `active`, which must fall after `ends` or `halts`. `retired` is of stage 5."""

    def __init__(self, spec: SequencerSpec, csrs: Sequence[Csr]) -> None:
        self.spec, self.extra = spec, csrs
        outputs = {"ends": 1, "halts": 1, "events": EVENT_BITS, "ttl": spec.ttl_pins, "retired": RETIRED}
        super().__init__(
            {"fetch": Out(FETCH_PORT), "patch": Out(PATCH_PORT), "csr": Out(extra_ports(csrs))}
            | {"active": In(1), "resume": In(32)}
            | {name: Out(shape) for name, shape in outputs.items()}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shown = [*(CSRS[name] for name in _SHOWN), *(csr for csr in self.extra if csr.kind == Kind.READ_ONLY)]
        m.submodules.fetcher = self._fetch = Fetch()
        m.submodules.issue = self._issue = Issue()
        m.submodules.window = self._window = RegisterWindow(self.spec.registers)
        m.submodules.alu = self._alu = ArithmeticUnit()
        m.submodules.muldiv = self._muldiv = MultiplyDivide(self.spec)
        m.submodules.csrs = self._csrs = CsrFile([*_OWN_CSRS, *self.extra], shown=shown)
        m.submodules.data_memory = self._data = DataMemory(self.spec.data)
        m.submodules.exceptions = self._exceptions = Exceptions()

        self._advance(m)
        a, b = self._operands(m)
        self._execute(m, a, b)
        self._peripherals(m, b)
        jumped, entered = self._jumps(m, a, b)
        self._events(m, entered)
        self._trace(m, jumped, entered)
        for csr in self.extra:
            wiring.connect(m, wiring.flipped(getattr(self.csr, csr.name)), getattr(self._csrs.csr, csr.name))
        return m

    def _advance(self, m: Module) -> None:
        """Sets `_work`, `_instruction` and `_address`, each a list by stage."""
        fetch, issue, slot = self._fetch, self._issue, self._fetch.slot
        wiring.connect(m, wiring.flipped(self.fetch), fetch.memory)
        m.d.comb += [fetch.active.eq(self.active), fetch.blocked.eq(issue.blocked)]
        m.d.comb += [issue.slot.eq(slot), issue.valid.eq(fetch.valid), issue.exception_due.eq(self._exceptions.due)]

        first = Signal(_WORK)
        m.d.comb += [first.traps.eq(issue.traps), first.early.eq(issue.early)]
        with m.If(issue.issues):
            m.d.comb += [first.does.eq(slot.instruction.does), first.retires.eq(slot.is_loaded)]
            m.d.comb += [first.ends.eq(slot.is_end), first.strays.eq(~slot.is_loaded & ~slot.is_end)]

        self._work, self._instruction, self._address = [first], [slot.instruction], [slot.address]
        for stage in range(1, Delay.ISSUE_TO_STROBE + 1):
            work = delay(m, self._work[-1].as_value(), 1, f"work{stage}", reset=True)
            if stage == 3:
                # What follows a halt has issued by now, and ends here.
                work = named(m, Mux(self.active & ~self._csrs.csr.EXC.value[Event.HALT], work, 0), "committed")
            instruction = delay(m, self._instruction[-1].as_value(), 1, f"instruction{stage}")
            self._work.append(_WORK(work))
            self._instruction.append(slot.instruction.shape()(instruction))
            self._address.append(delay(m, self._address[-1], 1, f"address{stage}"))

    def _operands(self, m: Module) -> tuple[Value, Value]:
        """Both, in stage 3."""
        csrs, window, issued, choosing = self._csrs, self._window, self._instruction[0], self._instruction[2]
        takes_result = delay(m, self._work[1].does.takes_result, 1, "takes_result")
        late = [
            (takes_result, self._muldiv.results.word_select(choosing.b.index[:2], 32)),
            (self._reads(m, "ICD", 2), self.patch.word),
            (self._reads(m, "DCD", 2), self._data.found),
        ]
        m.d.comb += [csrs.source.eq(issued.b.index), csrs.wanted.eq(issued.does.reads_csr)]
        m.d.comb += window.stack.eq(csrs.csr.STK.value)
        for port, operand in zip(window.read, (issued.a, issued.b), strict=True):
            m.d.comb += [port.index.eq(operand.index), port.used.eq(operand.is_register)]
        m.d.comb += window.read[0].otherwise.eq(choosing.a.constant)
        m.d.comb += window.read[1].otherwise.eq(choosing.b.constant | csrs.found | gated(late))
        return delay(m, window.read[0].value, 1, "a"), delay(m, window.read[1].value, 1, "b")

    def _reads(self, m: Module, name: str, stage: int) -> Value:
        reads = self._work[stage - 1].does.reads_csr & (self._instruction[stage - 1].b.index == CSRS[name].address)
        return delay(m, reads, 1, f"reads_{name.lower()}")

    def _names(self, m: Module, name: str) -> Value:
        """Whether that CSR is the target in stage 3."""
        return delay(m, self._instruction[2].target == CSRS[name].address, 1, f"names_{name.lower()}")

    def _execute(self, m: Module, a: Value, b: Value) -> None:
        alu, window, csrs, muldiv, does = self._alu, self._window, self._csrs, self._muldiv, self._work[3].does
        choosing, committing = self._instruction[2:4]
        m.d.comb += [alu.op.eq(choosing.op), alu.a.eq(a), alu.b.eq(b)]
        m.d.comb += [window.index.eq(choosing.target), window.parts.eq(does.writes_parts), window.value.eq(alu.result)]
        m.d.comb += [muldiv.load.eq(does.loads_operands), muldiv.a.eq(a), muldiv.b.eq(b)]
        m.d.comb += [csrs.target.eq(choosing.target), csrs.writes.eq(does.writes_csr), csrs.reads.eq(does.reads_csr)]
        m.d.comb += [csrs.write.a.eq(a), csrs.write.b.eq(b)]
        m.d.comb += [csrs.write.is_amk.eq(committing.is_amk), csrs.write.is_chi.eq(committing.is_chi)]

    def _peripherals(self, m: Module, b: Value) -> None:
        m.submodules.timer = timer = Timer()
        m.submodules.clock = clock = WallClock()
        csr, issue, memory, patch = self._csrs.csr, self._issue, self._data, self.patch
        m.d.comb += [timer.period.eq(csr.TIM.value), timer.start.eq(csr.TIM.written)]
        m.d.comb += [
            issue.requests.eq(self.resume | csr.RSM.value[Resume.MASTER] | (timer.expired << Resume.TIMER)),
            issue.enabled.eq(csr.RSM.value),
            issue.discard.eq(self._csrs.strobes.RSM),
            csr.RSM.shown[1:].eq(csr.RSM.value[1:]),
        ]
        m.d.comb += [clock.select.eq(self._work[3].does.selects & self._names(m, "WCL")), clock.member.eq(b)]
        m.d.comb += [clock.set.eq(csr.WCL.written), clock.time.eq(Cat(csr.WCL.value, csr.WCH.value))]
        m.d.comb += [clock.timer_starts.eq(csr.TIM.written), clock.period.eq(csr.TIM.value)]
        m.d.comb += clock.latch.eq(self._reads(m, "WCL", 1))
        m.d.comb += [csr.WCL.shown.eq(clock.low), csr.WCH.shown.eq(clock.high)]

        m.d.comb += [memory.format.eq(csr.DCF.value), csr.DCA.shown.eq(memory.after_burst)]
        m.d.comb += [memory.address.eq(csr.DCA.value), memory.addressed.eq(csr.DCA.written)]
        m.d.comb += [memory.data.eq(csr.DCD.value), memory.written.eq(csr.DCD.written), memory.read.eq(csr.DCD.read)]
        m.d.comb += [patch.address.eq(csr.ICA.value), patch.data.eq(csr.ICD.value), patch.write.eq(csr.ICD.written)]
        m.d.comb += self.ttl.eq(csr.TTL.value)

    def _jumps(self, m: Module, a: Value, b: Value) -> tuple[Value, Value]:
        """Whether stage 4 holds a jump, and whether it holds a call of the handler."""
        csr, work, here, target = self._csrs.csr, self._work[3], self._address[3], self._fetch.target
        jumps = work.does.writes_csr & work.does.pauses & self._names(m, "PTR") & a[1]
        catches = self._exceptions.armed & csr.EXC.value[Event.FETCH_RANGE]
        enters = work.traps | (work.strays & catches)
        with m.If(enters):
            m.d.sync += [target.eq(csr.EHN.value), csr.LNK.shown.eq(here)]
        with m.Elif(jumps):
            m.d.sync += [target.eq(Mux(self._instruction[3].is_amk & a[0], here + b, b)), csr.LNK.shown.eq(here + 1)]
        jumped, entered = delay(m, jumps, 1, "jumped", reset=True), delay(m, enters, 1, "entered", reset=True)
        # The fetch turns in the last cycle of the pause, and its three stages make up the cost of a jump.
        turns = delay(m, jumped | entered, PAUSE_CYCLES - 1 - Delay.ISSUE_TO_STROBE, "turns", reset=True)
        m.d.comb += [self._fetch.jump.eq(turns), csr.PTR.shown.eq(self._address[Delay.ISSUE_TO_SAMPLE])]
        m.d.comb += [self.ends.eq(work.ends), self.halts.eq(csr.EXC.value[Event.HALT] | (work.strays & ~catches))]
        return jumped, entered

    def _events(self, m: Module, entered: Value) -> None:
        csr, exceptions, work = self._csrs.csr, self._exceptions, self._work[4]
        divides = work.does.takes_result & self._instruction[4].b.index[1]
        causes = {
            Event.EARLY_RESUME: work.early,
            Event.REGISTER_RANGE: work.retires & delay(m, self._window.out_of_range, 1, "register_missed"),
            Event.DIVISION_BY_ZERO: divides & self._muldiv.divides_by_zero,
            Event.FETCH_RANGE: work.strays,
            Event.DATA_RANGE: self._data.out_of_range,
            Event.MISALIGNED: self._data.misaligned,
        }
        m.d.comb += [exceptions.raised[event].eq(cause) for event, cause in causes.items()]
        m.d.comb += [
            exceptions.enabled.eq(csr.EXC.value),
            exceptions.seen.eq(Mux(csr.EXC.read, delay(m, self._csrs.found[:EVENT_BITS], 2, "events_seen"), 0)),
            exceptions.arm.eq(csr.EHN.written),
            exceptions.entered.eq(entered),
            csr.EXC.shown.eq(exceptions.events),
            self.events.eq(exceptions.events),
        ]

    def _trace(self, m: Module, jumped: Value, entered: Value) -> None:
        window, csrs, retired = self._window, self._csrs, self.retired
        effects = {
            Effect.REGISTER: (window.written_parts == 0b11, window.entry, self._alu.result),
            Effect.REGISTER_HIGH: (window.written_parts == 0b10, window.entry, self._alu.result),
            Effect.CSR: (csrs.has_stored, self._instruction[4].target, csrs.stored),
            Effect.JUMP: (jumped, 0, self._fetch.target),
            Effect.EXCEPTION: (entered, 0, self._fetch.target),
        }
        m.d.sync += [
            retired.valid.eq(self._work[4].retires | entered),
            retired.address.eq(self._address[4]),
            retired.effect.eq(gated((happened, effect) for effect, (happened, _, _) in effects.items())),
            retired.index.eq(gated((happened, index) for happened, index, _ in effects.values())),
            retired.value.eq(gated((happened, value) for happened, _, value in effects.values())),
        ]
