"""One instruction's effect on what is known."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ropewalk.isa.hazards import returns_through_old_window
from ropewalk.isa.instruction import (
    EXC,
    ICA,
    ICD,
    LNK,
    PRODUCTS,
    PTR,
    QUOTIENTS,
    RSM,
    STK,
    TIM,
    WORD_MASK,
    Field,
    Instruction,
    Operand,
    signed,
)
from ropewalk.isa.jumps import Code, Jump
from ropewalk.isa.machine import JUMP_CYCLES, LEAST_TIMER, PAUSE_CYCLES, WINDOW, Delay, Resume, SequencerSpec
from ropewalk.isa.timing.state import (
    FIRST_OPERAND,
    LINK,
    PATCH_ADDRESS,
    SECOND_OPERAND,
    TIMER_HIGH,
    State,
    Timer,
    UnknownDuration,
)
from ropewalk.isa.timing.values import Value, add, compute

_LOW = Field.LOW.mask
_TIMER_CHANNEL = 1 << Resume.TIMER
_LAST_CYCLES = Delay.ISSUE_TO_STROBE + Delay.REQUEST_TO_ISSUE
# Where a return leads whose caller is not part of the walk.
OUTSIDE = -1


class WindowOverflow(UnknownDuration):
    """The program's frames do not fit in the register file."""


class WrongFrame(UnknownDuration):
    """A return reads the frame that it leaves, but its address is in the other."""


class LateWrite(UnknownDuration):
    """RSM is written as the timer runs out or later, and a hold then waits for the timer alone."""


@dataclass
class Stepper:
    code: Code
    jumps: Mapping[int, Jump]
    spec: SequencerSpec
    # With a gap broken anywhere, no register's value can be counted on.
    gaps_kept: bool
    may_return: bool = False
    # For each loop that is being summed up, the turns for which its comparisons keep their results.
    turns: list[float] = field(default_factory=list)
    # A timer block whose channel the program never enables.
    unarmed_hold: int | None = None

    def step(self, state: State) -> State | None:
        """Moves `state` past its instruction. After a branch on an unknown value, gives the other path too."""
        here, instruction = state.address, self.code[state.address]
        if instruction is None:
            raise UnknownDuration(here, "this word is no instruction", certain=True)
        if instruction.jumps:
            other = self._jump(state, instruction)
            for each in filter(None, (state, other)):
                each.old_window = each.window
            return other
        state.old_window = state.window
        if instruction.mnemonic == "OPL":
            for key, operand in zip((FIRST_OPERAND, SECOND_OPERAND), instruction.operands, strict=True):
                state.registers[key] = self._read(state, operand)
        elif instruction.register is not None:
            state.registers[self._entry(state, instruction.register)] = self._result(state, instruction)
        elif instruction.csr in (PTR, STK, TIM, RSM, EXC, ICA, ICD) and instruction.mnemonic != "SFS":
            self._write_csr(state, instruction)
        if instruction.flag == "H" and not state.halted:
            self._hold(state, instruction)
        else:
            state.spend(PAUSE_CYCLES if instruction.flag == "P" else 1)
        state.address += 1
        return None

    def _entry(self, state: State, register: int) -> int:
        if register < WINDOW:
            return register
        entry = register + (state.old_window if returns_through_old_window(self.code, state.address) else state.window)
        if not self.may_return and not 0 <= entry < self.spec.registers:
            reason = f"the register window has moved outside the sequencer's {self.spec.registers} registers"
            raise (WindowOverflow if state.fork is None else UnknownDuration)(state.address, reason, certain=True)
        # Part of a program does not know STK, and its frames may lie below the first.
        return entry + (1 << 32) * self.may_return

    def _read(self, state: State, operand: Operand) -> Value:
        if (constant := operand.constant) is not None:
            return constant
        if operand.field is Field.REGISTER:
            return state.registers.get(self._entry(state, operand.bits)) if self.gaps_kept else None
        return {PTR: state.address, LNK: state.registers.get(LINK), STK: self._window(state)}.get(operand.bits)

    def _window(self, state: State) -> Value:
        return state.window & WORD_MASK if self.gaps_kept and not self.may_return else None

    def _result(self, state: State, instruction: Instruction) -> Value:
        name, (destination, *sources) = instruction.mnemonic, instruction.operands
        if name == "GLO":
            return signed(sources[0].bits, 20) & WORD_MASK
        if name == "GHI":
            old = self._read(state, destination)
            return old & _LOW | sources[0].bits << 20 if isinstance(old, int) else None
        if name == "CSR":
            return self._read(state, sources[0])
        if name not in PRODUCTS + QUOTIENTS:
            return compute(name, self._read(state, sources[0]), self._read(state, sources[1]), self.turns)
        if not (self.spec.multiplier if name in PRODUCTS else self.spec.divider):
            return 0
        a, b = state.registers.get(FIRST_OPERAND), state.registers.get(SECOND_OPERAND)
        as_signed = self.spec.signed or name == "PLO" or all(isinstance(n, int) and signed(n) >= 0 for n in (a, b))
        return compute(name, a, b, self.turns) if as_signed else None

    def _jump(self, state: State, instruction: Instruction) -> State | None:
        here = state.address
        if instruction.flag != "P":
            raise UnknownDuration(here, "this jump lacks the flag P", certain=True)
        mask: Value = 2
        number: Value = instruction.operands[1].bits
        if instruction.mnemonic == "AMK":
            mask, number = (self._read(state, operand) for operand in instruction.operands[1:])
        untaken = None
        if not isinstance(mask, int):
            if state.fork is None or (state.time.least == state.time.most and not state.timer):
                state.fork = here
            untaken, mask = state.copy(), 3
        if staying := untaken or (None if mask & 2 else state):
            staying.spend(PAUSE_CYCLES)
            staying.address += 1
        if not mask & 2:
            return None
        self._check_frame(state, instruction, number)
        if isinstance(number, int):
            state.address = signed(number + here * (mask & 1))
        elif self.may_return and not state.calls and mask & 3 == 2:
            state.address = OUTSIDE
        else:
            raise UnknownDuration(here, "this jump's target is known only at run time")
        state.registers[LINK] = here + 1
        state.spend(JUMP_CYCLES)
        if state.calls and state.address == state.calls[-1] + 1 and self.jumps[here].target is None:
            state.calls = state.calls[:-1]
        elif self.jumps[here].calls:
            state.calls += (here,)
        if not self.may_return and not 0 <= state.address <= len(self.code):
            raise UnknownDuration(here, f"this jump leads to address {state.address}, outside the program")
        return untaken

    def _check_frame(self, state: State, instruction: Instruction, target: Value) -> None:
        if state.calls and not self.may_return and returns_through_old_window(self.code, state.address):
            source, back = instruction.operands[2], state.calls[-1] + 1
            if target != back and source.bits >= WINDOW and state.registers.get(source.bits + state.window) == back:
                reason = "hazard: straight after a write to STK this jump reads the old frame, which lacks its address"
                raise WrongFrame(state.address, reason, certain=True)

    def _write_csr(self, state: State, instruction: Instruction) -> None:
        here, csr, bits = state.address, instruction.csr, instruction.operands[1].bits
        mask: Value
        value: Value
        if instruction.mnemonic == "AMK":
            mask, value = (self._read(state, operand) for operand in instruction.operands[1:])
        else:
            mask, value = (_LOW, bits) if instruction.mnemonic == "CLO" else (WORD_MASK - _LOW, bits << 20)
        if csr == RSM:
            known = state.channels is not None or mask == WORD_MASK
            state.channels = _masked(state.channels or 0, mask, value) if known else None
            state.channels_written = True
            # The write may discard or delay a request that is nearly due.
            if _expiring(state):
                state.timer, state.late_write = None, here
        elif csr == EXC:
            halts = 0 if isinstance(mask, int) and not mask & 1 else _masked(0, mask, value)
            if halts is None:
                raise UnknownDuration(here, "whether this write to EXC halts is known only at run time")
            state.halted = bool(halts & 1)
        elif csr == PTR:
            if value:
                raise UnknownDuration(here, "this sets the high bits of PTR", certain=True)
        elif csr == ICD:
            # A declared block is counted as it is written.
            if instruction.mnemonic != "CHI" and mask != 0 and not self.may_return:
                self._rewrite(state)
        elif csr == ICA:
            _move_patch_address(state, instruction, mask, value)
        elif instruction.mnemonic != "AMK" or not isinstance(mask, int) or mask & 2:
            self._write_number(state, instruction, mask, value)

    def _rewrite(self, state: State) -> None:
        address = state.registers.get(PATCH_ADDRESS)
        if not isinstance(address, int):
            raise UnknownDuration(state.address, "which word this write to ICD replaces is known only at run time")
        if address <= len(self.code):
            state.rewritten |= 1 << address

    def _write_number(self, state: State, instruction: Instruction, mask: Value, value: Value) -> None:
        here = state.address
        old = self._window(state) if instruction.csr == STK else state.registers.get(TIMER_HIGH)
        adds = instruction.mnemonic == "AMK" and isinstance(mask, int) and mask & 1
        if instruction.mnemonic == "CLO":
            value = _masked(old, mask, value)
        elif not isinstance(mask, int) or (adds and instruction.csr == TIM):
            value = None
        if instruction.csr == STK:
            if instruction.mnemonic == "CHI":
                value = _masked(old, mask, value)
            if not isinstance(value, int) or (self.may_return and not adds):
                raise UnknownDuration(here, "the new STK is known only at run time")
            state.window = signed(value + state.window * bool(adds))
            return
        state.registers[TIMER_HIGH] = value & ~_LOW if isinstance(value, int) else None
        if instruction.mnemonic != "CHI":
            counts = isinstance(value, int) and value >= LEAST_TIMER
            # A request that no hold took would end the next one at once.
            if _expiring(state) or not counts:
                state.channels = None
            state.timer = Timer(value, state.time) if isinstance(value, int) and counts else None
            state.timer_age, state.late_write = 0, None

    def _hold(self, state: State, instruction: Instruction) -> None:
        here, timer = state.address, state.timer
        if state.late_write is not None and state.channels == _TIMER_CHANNEL:
            reason = (
                "hazard: this write to RSM delays or drops the timer's request, so the next hold ends late or never; "
                f"put it {_LAST_CYCLES} cycles or more before the block's end"
            )
            raise LateWrite(state.late_write, reason, certain=True)
        if timer is None:
            raise UnknownDuration(here, "this hold waits for a request, and no timer of a known count is running")
        if not state.channels_written and (instruction.mnemonic == "NOP" or instruction.csr == TIM):
            self.unarmed_hold = here
        elif state.channels != _TIMER_CHANNEL:
            raise UnknownDuration(
                here, "this hold does not wait for the timer alone, as RSM is not 4 or a request may be left"
            )
        if state.timer_age >= timer.count:
            reason = f"the work before this hold takes up to {state.timer_age - 1} cycles"
            raise UnknownDuration(here, f"{reason}, and a timer of {timer.count} leaves {timer.count - 2}")
        state.time, state.timer = timer.started.plus(timer.count), None


def _move_patch_address(state: State, instruction: Instruction, mask: Value, value: Value) -> None:
    old = state.registers.get(PATCH_ADDRESS)
    if instruction.mnemonic != "AMK":
        state.registers[PATCH_ADDRESS] = _masked(old, mask, value)
    else:
        state.registers[PATCH_ADDRESS] = (old, old, value, add(old, value))[mask & 3] if isinstance(mask, int) else None


def _expiring(state: State) -> bool:
    return state.timer is not None and state.timer_age + _LAST_CYCLES > state.timer.count


def _masked(old: Value, mask: Value, value: Value) -> int | None:
    if isinstance(old, int) and isinstance(mask, int) and isinstance(value, int):
        return old & ~mask | value & mask
    return None
