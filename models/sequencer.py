"""An RTMQ v2 core, an instruction at a time. Cycle 0 is the one in which the first issues."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ropewalk.base import limits
from ropewalk.base.errors import InputError, LimitError
from ropewalk.isa.machine import (
    JUMP_CYCLES,
    PAUSE_CYCLES,
    Csr,
    Delay,
    Effect,
    Event,
    Gap,
    Kind,
    SequencerSpec,
)
from ropewalk.models.sequencer_csrs import Machine, Peripherals, Request
from ropewalk.models.sequencer_words import MASK, OPERATIONS, RESULTS, Operand, Word, decode, result

__all__ = ["Peripherals", "ProgramError", "Request", "Run", "Step", "run_program"]

# A word this few instructions after the write to ICD may have been fetched before it.
_PREFETCH = 7
_LINK = Operand("csr", 1)


class ProgramError(InputError):
    """A program holds for ever, or counts on a value that is not specified."""


class Step(NamedTuple):
    """An instruction, a call of the handler or the end, with the pins and the events after it."""

    cycle: int
    address: int
    effect: Effect
    # The physical register or the CSR.
    target: int
    value: int
    ttl: int
    events: int


@dataclass
class Run:
    cycles: int = 0
    # As EXC reads at the end: bit 0 tells a halt from running off the end.
    events: int = 0
    trace: list[Step] = field(default_factory=list)
    # The first cycle in which the pins show each new value, and that value.
    edges: list[tuple[int, int]] = field(default_factory=list)
    # What the run wrote: by physical entry, by byte address and by name.
    registers: dict[int, int] = field(default_factory=dict)
    data: dict[int, int] = field(default_factory=dict)
    csrs: dict[str, int] = field(default_factory=dict)
    csrs_read: set[str] = field(default_factory=set)
    # Places that it read before writing them. They gave 0, which hardware gives only in its first run.
    unwritten: list[str] = field(default_factory=list)
    # How often each instruction ran.
    counts: Counter[str] = field(default_factory=Counter)


def run_program(
    words: Sequence[int],
    spec: SequencerSpec,
    *,
    csrs: Sequence[Csr] = (),
    peripherals: Peripherals | None = None,
    requests: Iterable[tuple[int, int]] = (),
    cycle_limit: int = limits.SIM_CYCLES,
    step_limit: int = limits.PROGRAM_STEPS,
) -> Run:
    """`csrs` are added to the core's, and reach `peripherals`. `requests` are pulses, as (channel, cycle)."""
    if len(words) > spec.instructions:
        raise LimitError(
            f"the program has {len(words):,} words, but the memory holds {spec.instructions:,}; "
            "raise sequencer.instructions"
        )
    core = _Core(words, spec, csrs, peripherals)
    for channel, cycle in requests:
        core.requests.add(channel, cycle)
    while core.step():
        for count, limit, unit in ((core.cycle, cycle_limit, "cycles"), (core.steps, step_limit, "steps")):
            if count > limit:
                raise LimitError(
                    f"the program is still at address {core.address} after the limit of {limit:,} {unit}; "
                    "let it end sooner"
                )
    return core.finish()


class _Core(Machine):
    def __init__(
        self, words: Sequence[int], spec: SequencerSpec, csrs: Sequence[Csr], peripherals: Peripherals | None
    ) -> None:
        super().__init__(words, spec, csrs, peripherals)
        self.run, self.moved_stack = Run(), False
        self.operands, self.loaded_at = (0, 0), -Gap.QUOTIENT - 1

    def step(self) -> bool:
        """False once the run is over."""
        cycle, address = self.cycle, self.address
        for arrival in self.requests.arrivals(cycle - 1):
            self.signal(Event.EARLY_RESUME)
            self.record_events(arrival)
        word = self._fetch()
        traps = self.state.at("due", cycle) and not self.moved_stack and not (word and word.b == _LINK)
        if list(self.requests.arrivals(cycle)) and (traps or not word or word.flag != "H"):
            self.signal(Event.EARLY_RESUME)
        if not traps and not word and address not in self.ends:
            self.signal(Event.FETCH_RANGE)
            traps = self.armed and bool(self.state.latest("EXC") >> Event.FETCH_RANGE & 1)
            self.halted = not traps

        if traps:
            self.armed, self.waiting, self.moved_stack = False, 0, False
            effect = self.jump(Effect.EXCEPTION, self.state.latest("EHN"), link=address)
        elif word:
            effect = self._execute(word)
        self.record_events(cycle)
        if not traps and not word:
            return False
        self.run.trace.append(Step(cycle, address, *effect, self.pins(), self.state.latest("events")))
        self.steps += 1

        if self.halted:
            self.cycle += 1
        elif effect[0] in (Effect.JUMP, Effect.EXCEPTION):
            self.cycle, self.address = cycle + JUMP_CYCLES, effect[2]
        elif word:
            self.cycle, self.address = self._following(word), address + 1
        return not self.halted

    def finish(self) -> Run:
        run = self.run
        run.cycles, run.events = self.cycle, self.state.latest("events") | self.halted
        run.trace.append(Step(run.cycles, 0, Effect.END, 0, 0, self.pins(), run.events))
        run.registers, run.data = self.storage.registers.final(), self.storage.bytes.final()
        run.csrs = {name: value for name, value in self.state.final().items() if name.isupper()}
        run.edges, run.unwritten, run.csrs_read = self.edges, list(self.storage.unwritten), self.csrs_read
        return run

    def _fetch(self) -> Word | None:
        if self.address in self.fresh and self.steps - self.fresh[self.address] <= _PREFETCH:
            raise self._error("it may have been fetched before ICD rewrote it; jump to it")
        if self.address in self.ends or self.address > max(self.ends):
            return None
        return decode(self.instruction(self.address, self.cycle))

    def _following(self, word: Word) -> int:
        if word.flag != "H":
            return self.cycle + (PAUSE_CYCLES if word.flag == "P" else 1)
        if (cycle := self.requests.end_hold(self.cycle)) is None:
            raise self._error(
                f"it holds for ever, as no request comes on a channel that RSM (0x{self.requests.enabled:X}) enables; "
                "for the timer, set bit 2 of RSM and write TIM"
            )
        return cycle

    def _error(self, cause: str) -> ProgramError:
        return ProgramError(f"the instruction at address {self.address}, in cycle {self.cycle:,}: {cause}")

    def _execute(self, word: Word) -> tuple[Effect, int, int]:
        name, a, b = word.name, self._operand(word.a), self._operand(word.b)
        self.run.counts[name] += 1
        csr = self.csrs.get(word.target) if name in ("CHI", "CLO", "AMK", "SFS") else None
        self.moved_stack = name != "SFS" and csr is not None and csr.name == "STK"
        if name == "OPL":
            self.operands, self.loaded_at = (a, b), self.cycle
        elif name == "SFS":
            if csr and csr.name == "WCL":
                self.state.write("member", b & 0xFF, self.cycle + Delay.ISSUE_TO_STROBE)
        elif name in ("CHI", "CLO", "AMK"):
            if csr and csr.kind != Kind.READ_ONLY:
                return self.write_csr(csr, name, a, b)
        elif name != "NOP":
            if name in OPERATIONS:
                value = OPERATIONS[name](a, b) & MASK
            else:
                value = self._result(name) if name in RESULTS else b
            stack = self.state.at("STK", self.cycle + Gap.CSR - Gap.WINDOW_WRITE)
            entry = self.storage.write_register(word.target, stack, value, self.cycle, keep_low=name == "GHI")
            if entry is not None:
                return Effect.REGISTER_HIGH if name == "GHI" else Effect.REGISTER, entry, value
        return Effect.NONE, 0, 0

    def _operand(self, operand: Operand) -> int:
        if operand.kind == "register":
            return self.storage.read_register(operand.value, self.state.at("STK", self.cycle), self.cycle)
        if operand.kind == "csr":
            return self.read_csr(self.csrs[operand.value]) & MASK if operand.value in self.csrs else 0
        return operand.value

    def _result(self, name: str) -> int:
        divides = name in ("DIV", "MOD")
        if not (self.spec.divider if divides else self.spec.multiplier):
            return 0
        if self.cycle - self.loaded_at <= (gap := Gap.QUOTIENT if divides else Gap.PRODUCT):
            raise self._error(f"{name} has no result yet; leave {gap} cycles after OPL")
        if divides and not self.operands[1]:
            self.signal(Event.DIVISION_BY_ZERO)
        return result(name, *self.operands, is_signed=self.spec.signed)
