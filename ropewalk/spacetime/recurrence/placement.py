"""Lays a recurrence's iterations out on PEs and steps, and finds the side on which each tensor crosses the edge."""

from collections.abc import Iterable, Sequence

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.dtypes import Array
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Access
from ropewalk.spacetime.dependence import describe
from ropewalk.spacetime.fabric import Position
from ropewalk.spacetime.recurrence.dependences import Dependence


class Placement:
    """Its arrays have three axes: the grid's two, and time."""

    def __init__(self, kernel: Kernel, space: Iterable[str]) -> None:
        self.kernel, self.space = kernel, tuple(space)
        (self.time,) = (loop for loop in kernel.loops if loop not in self.space)
        self.active = [self.laid_out(x) for x in kernel.points.active]
        self.occupied = self.laid_out(kernel.points.domain).any(axis=2)

    def laid_out(self, values: Array) -> Array:
        loops = list(self.kernel.loops)
        moved = values.transpose([loops.index(loop) for loop in (*self.space, self.time)])
        return moved if len(self.space) == 2 else moved[:, None]

    def reach(self, dependence: Dependence) -> tuple[Position, int]:
        """Its step from PE to PE, and in time."""
        down, across = (*(dependence.distance[loop] for loop in self.space), 0)[:2]
        later = dependence.distance[self.time]
        if {down, across} - {0, 1} or later < 0:
            raise InputError(
                f"{dependence} at distance {describe(dependence.distance)}; a value can go only to the next PE, and "
                "not back in time"
            )
        return (down, across), later

    def sources(self, dependences: Sequence[Dependence]) -> list[Array]:
        """Where each dependence holds. Those of one read come with the latest writer first."""
        kernel, found = self.kernel, []
        open_reads: dict[tuple[int, Access], Array] = {}
        for x in dependences:
            earlier = {loop: index - x.distance[loop] for loop, index in kernel.points.index.items()}
            writer = kernel.statements[x.writer]
            holds = [(index >= 0) & (index < kernel.loops[loop]) for loop, index in earlier.items()]
            holds += [condition.holds(earlier) for condition in writer.guard]
            pairs = zip(writer.output.subscripts, x.access.subscripts, strict=True)
            holds += [written.at(earlier) == read.at(kernel.points.index) for written, read in pairs]
            where = waiting = open_reads.get((x.reader, x.access), kernel.points.active[x.reader])
            for condition in holds:
                where = where & condition
            open_reads[x.reader, x.access] = waiting & ~where
            found.append(self.laid_out(where))
        return found

    def elements(self, access: Access) -> Array:
        """As `Points.elements`, with a first axis for what shares this access's port: all writes of an output do."""
        points = self.kernel.points
        accesses = list(points.uses(access.tensor)) if access.tensor in self.kernel.outputs else [access]
        return np.stack([self.laid_out(points.elements(x)) for x in accesses])

    def direction(self, access: Access) -> int:
        """Of the axes along which its port's words can travel, the one with the fewest lanes."""
        elements = self.elements(access)
        for along in sorted((0, 1), key=lambda along: self.occupied.shape[1 - along]):
            one = elements.max(axis=(0, 1 + along), keepdims=True)
            if ((elements == one) | (elements < 0)).all():
                return along
        raise InputError(
            f"in one step, a line of PEs would need two elements of {access.tensor} through one lane, whichever "
            "way it runs; make another loop time, or guard the access so that the PEs take turns"
        )

    def check_lines(self) -> None:
        for lines in (self.occupied, self.occupied.T):
            if (np.count_nonzero(np.diff(lines, axis=1, prepend=False, append=False), axis=1) > 2).any():
                raise InputError("the guards leave a gap in a line of PEs, which no link can cross; widen a guard")
