"""When, within a tile's steps, the core uses each box."""

from functools import cache
from math import prod

from ropewalk.spacetime.cycles import Run, StepCounter
from ropewalk.spacetime.mapping import Mapping


class TileSteps(StepCounter):
    def __init__(self, mapping: Mapping) -> None:
        super().__init__(mapping, mapping.hazards)
        # A search asks these for the same few runs many times.
        self.tail, self.runs, self.leading = cache(self._tail), cache(self._runs), cache(self._leading)

    def last(self, run: Run, level: int) -> Run:
        """The run at `level` that ends this one."""
        while run.level < level:
            run = self.parts(run)[-1][1]
        return run

    def _leading(self, run: Run) -> int:
        """The idle steps that open a run, which need none of its inputs."""
        while run.level < len(self._mapping.digits):
            run = self.parts(run)[0][1]
        return run.wait

    def _runs(self, run: Run, level: int) -> int:
        """How many runs at `level` this one holds."""
        finest = {digit.loop: digit.weight for digit in self._mapping.digits[run.level : level]}
        sizes = zip(self._mapping.loops, run.sizes, strict=True)
        return prod(-(-size // finest[loop]) for loop, size in sizes if loop in finest)

    def _tail(self, run: Run, level: int, count: int) -> int:
        """The steps from the start of the last `count` runs at `level` to the end, or all of them if it has fewer."""
        steps = self.count(run)
        if run.level >= level:
            return steps
        before = self.runs(run, level) - count
        for number, part in self.parts(run):
            each = self.runs(part, level)
            skipped = min(max(before, 0) // each, number)
            steps, before = steps - skipped * self.count(part), before - skipped * each
            if skipped < number:
                return steps - self.count(part) + self.tail(part, level, each - before)
        return steps

    def releasing(self, run: Run) -> int:
        """From a releasing run's first release to its end."""
        if run.level >= self._mapping.group_level:
            return self.count(run)
        parts = self.parts(run)
        first = next(n for n, (_, part) in enumerate(parts) if part.releases)
        return self.releasing(parts[first][1]) + sum(count * self.count(part) for count, part in parts[first + 1 :])
