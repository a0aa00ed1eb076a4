"""A program's exact duration, and the proof of those that it declares."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from ropewalk.base.errors import InputError
from ropewalk.isa.instruction import EXC, PTR, STK, TIM
from ropewalk.isa.jumps import Code, Jump
from ropewalk.isa.linker import Listing
from ropewalk.isa.machine import SequencerSpec
from ropewalk.isa.parser import Span
from ropewalk.isa.timing.state import PATCH_ADDRESS, TIMER_HIGH, Cycles, State, UnknownDuration
from ropewalk.isa.timing.steps import Stepper
from ropewalk.isa.timing.walk import STEPS, Walk

# The words before a declared block in which its constants are looked for.
_LEAD_IN = 64


class Duration(NamedTuple):
    cycles: int | None
    remark: str | None = None
    cause: UnknownDuration | None = None


class Clock:
    """Counts cycles in one program. All its counts share one budget of steps."""

    def __init__(
        self, listing: Listing, code: Code, jumps: Mapping[int, Jump], spec: SequencerSpec, *, gaps_kept: bool
    ) -> None:
        self.listing, self.code, self.jumps, self.spec, self.gaps_kept = listing, code, jumps, spec, gaps_kept
        self.steps_left = 3 * STEPS
        # Unless some word may set the high bits of TIM, a block can count on their being 0.
        writes = [each for each in code if each and each.csr == TIM and each.mnemonic != "CLO"]
        self.short_timers = all(each.mnemonic == "CHI" and not each.operands[1].bits for each in writes)
        self.loops = {
            jump.target: index
            for index, jump in jumps.items()
            if jump.target is not None and jump.target <= index and not jump.calls
        }
        # For each address, the words that lead there other than by running into it.
        self.entries: dict[int | None, list[int]] = {}
        for index, jump in jumps.items():
            self.entries.setdefault(jump.target, []).append(-1 if jump.calls else index)
        for index, link in listing.links.items():
            if index not in jumps and link.origin is None:
                self.entries.setdefault(link.target, []).append(-1)

    def whole(self) -> Duration:
        """From reset to a halt or the end."""
        if not self.code:
            return Duration(0)
        stepper = Stepper(self.code, self.jumps, self.spec, self.gaps_kept)
        try:
            cycles = self._count(stepper, State(registers={TIMER_HIGH: 0, PATCH_ADDRESS: 0}), lambda _: True)
        except UnknownDuration as unknown:
            return Duration(None, self._explain(unknown), unknown)
        if stepper.unarmed_hold is None:
            return Duration(cycles)
        place = self.listing.places[stepper.unarmed_hold]
        return Duration(cycles, f"{place}: the timer ends this hold only once RSM enables it; add `CLO - RSM 4` first")

    def verify(self, span: Span) -> None:
        """A block lasts until control leaves it, other than by a call."""
        try:
            cycles = self._block(span) if span.start < span.stop else 0
        except UnknownDuration as unknown:
            raise InputError(
                f"{span.place}: the declared duration cannot be verified ({self._explain(unknown)}); "
                "change that code, or drop the declaration"
            ) from None
        if cycles != span.cycles:
            raise InputError(
                f"{span.place}: the code takes {cycles} cycles, not the declared {span.cycles}; correct one of them"
            )

    def _block(self, span: Span) -> int:
        stepper = Stepper(self.code, self.jumps, self.spec, self.gaps_kept, may_return=True)
        state = State(self._lead_in(span), registers={TIMER_HIGH: 0} if self.short_timers else {})
        while state.address < span.start:
            stepper.step(state)
            self.steps_left -= 1
        if state.timer:
            state.timer = replace(state.timer, started=state.timer.started.plus(-state.time.least))
        state.time = Cycles(0, 0)
        return self._count(stepper, state, lambda now: bool(now.calls) or span.start <= now.address < span.stop)

    def _lead_in(self, span: Span) -> int:
        """The start of the straight code that every entry into the block runs through."""
        start, inner = span.start, range(span.start, span.stop)
        while start > max(span.start - _LEAD_IN, 0) and all(index in inner for index in self.entries.get(start, ())):
            earlier = self.code[start - 1]
            if earlier is None or earlier.flag == "H" or earlier.csr in (PTR, STK, EXC):
                break
            start -= 1
        return start

    def _count(self, stepper: Stepper, state: State, inside: Callable[[State], bool]) -> int:
        """Summing a loop forgets registers that do not step evenly, so where it fails every turn is followed."""
        for loops in (self.loops, {}):
            walk = Walk(stepper, loops, min(self.steps_left, STEPS))
            self.steps_left -= walk.steps_left
            try:
                return _exact(walk.run(state.copy(), inside))
            except UnknownDuration as unknown:
                hopeless = walk.steps_left < 0 and walk.skipped > STEPS
                if unknown.certain or hopeless or not walk.summed:
                    raise
            finally:
                self.steps_left += walk.steps_left
        raise AssertionError("a walk that sums nothing ends the loop")

    def _explain(self, unknown: UnknownDuration) -> str:
        return f"{self.listing.places[min(unknown.index, len(self.code) - 1)]}: {unknown.reason}"


def _exact(ends: list[State]) -> int:
    least, most = min(end.time.least for end in ends), max(end.time.most for end in ends)
    if least == most:
        return least
    fork = min(end.fork for end in ends if end.fork is not None)
    reason = f"this branch depends on a value that is known only at run time, which gives {least} to {most} cycles"
    raise UnknownDuration(fork, reason)
