"""Follows every path through a program, and sums a counted loop up instead of following its turns."""

from collections import Counter
from collections.abc import Callable, Mapping
from math import inf

from ropewalk.isa.timing.state import State, UnknownDuration
from ropewalk.isa.timing.steps import Stepper
from ropewalk.isa.timing.values import add, stepping

STEPS = 300_000
_FORKS = 2_000
_CALLS = 1_000
_FIRST_TRY = 4
_NESTING = 16


class Walk:
    def __init__(self, stepper: Stepper, loops: Mapping[int, int], steps: int) -> None:
        """`loops` gives the last word of each loop that may be summed up, by its first."""
        self.stepper, self.loops, self.steps_left = stepper, loops, steps
        self.forks = 0
        self.summed = False
        # Turns that were summed up before any fork, and so are certain to run.
        self.skipped = 0

    def run(self, first: State, inside: Callable[[State], bool]) -> list[State]:
        """The states in which the paths from `first` halt or are no longer `inside`."""

        def goes_on(state: State) -> bool:
            return not state.halted and state.address < len(self.stepper.code) and inside(state)

        waiting: dict[tuple[object, ...], State] = {}
        stopped: dict[tuple[object, ...], State] = {}
        arrivals: Counter[int] = Counter()
        state = first
        while True:
            here = state.address
            other = self._step(state)
            going = goes_on(state)
            if going and state.address <= here <= self.loops.get(state.address, -1):
                arrivals[state.address] += 1
                # A loop that resists is tried ever more rarely.
                count = arrivals[state.address]
                if count >= _FIRST_TRY and count.bit_count() == 1 and self._skip_turns(state) > _FIRST_TRY:
                    del arrivals[state.address]
            if going and other is None and not waiting:
                continue
            for each in filter(None, (state, other)):
                group = waiting if goes_on(each) else stopped
                key = (each.position, each.window, each.old_window, each.halted)
                if group.setdefault(key, each) is not each:
                    group[key].absorb(each)
            if not waiting:
                return list(stopped.values())
            state = waiting.pop(min(waiting))
            # Keeping paths apart is work too.
            self.steps_left -= len(waiting) + (len(state.calls) + len(state.registers)) // 8

    def _step(self, state: State) -> State | None:
        self.steps_left -= 1
        if self.steps_left < 0 or self.forks > _FORKS or len(state.calls) > _CALLS:
            if state.fork is not None:
                raise UnknownDuration(state.fork, "this branch depends on a value that is known only at run time")
            raise UnknownDuration(state.address, "this code repeats too often to follow, and is no counted loop")
        here, other = state.address, self.stepper.step(state)
        for each in filter(None, (state, other)):
            if each.rewritten and each.rewritten >> each.address & 1 and not each.halted:
                raise UnknownDuration(here, f"the word after this one, at address {each.address}, is written by ICD")
        self.forks += other is not None
        return other

    def _turn(self, start: State) -> State | None:
        """The state after one more turn, if every path stays in the loop."""
        head, last, calls = start.address, self.loops[start.address], len(start.calls)
        self.steps_left -= len(start.registers) // 8
        ends = self.run(start.copy(), lambda state: len(state.calls) > calls or head < state.address <= last)
        same = len(ends) == 1 and (ends[0].position, ends[0].window) == (start.position, start.window)
        steady = same and ends[0].timer is start.timer and ends[0].channels == start.channels
        steady = steady and ends[0].rewritten == start.rewritten
        return ends[0] if steady and not ends[0].halted else None

    def _skip_turns(self, state: State) -> float:
        """Moves `state`, at the head of a loop, past the turns that all go the same way. Gives their number."""
        if len(self.stepper.turns) == _NESTING:
            return 0
        turns, forks = self.stepper.turns, self.forks
        turns.append(inf)
        try:
            summary = self._steady_turn(state)
        except UnknownDuration:
            summary = None
        count, self.forks = turns.pop(), forks
        if summary is None:
            return 0
        if count == inf:
            raise UnknownDuration(self.loops[state.address], "this loop never ends", certain=True)
        steps, end = summary
        state.registers = {key: add(state.registers[key], step, int(count)) for key, step in steps.items()}
        state.spend(*(int(count) * (after - before) for before, after in zip(state.time, end.time, strict=True)))
        state.fork = end.fork
        self.summed = True
        self.skipped += 0 if turns or forks else int(count)
        return count

    def _steady_turn(self, state: State) -> tuple[dict[int, int], State] | None:
        """Guesses each register's step from one turn, then proves the guess on a turn of any number."""
        sample = self._turn(state)
        if sample is None:
            return None
        guesses = {key: add(sample.registers.get(key), value, -1) for key, value in state.registers.items()}
        steps = {key: step for key, step in guesses.items() if isinstance(step, int)}
        while True:
            start, depth = state.copy(), len(self.stepper.turns) - 1
            start.registers = {key: stepping(state.registers[key], step, depth) for key, step in steps.items()}
            self.stepper.turns[depth] = inf
            end = self._turn(start)
            if end is None:
                return None
            proved = {key: n for key, n in steps.items() if end.registers.get(key) == add(start.registers[key], n)}
            if proved == steps:
                return steps, end
            steps = proved
