"""Where each guarded statement runs and what it accesses there, iteration by iteration."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ropewalk.dtypes import Array
from ropewalk.nest.statements import Access, Affine, Bounds, Statement


class Points:
    """Its arrays have an axis for each loop: `index` for each loop's value, `active` for where each statement runs."""

    def __init__(self, loops: Bounds, statements: Sequence[Statement]) -> None:
        self._statements = statements
        everywhere = np.ones(tuple(loops.values()), bool)
        self.index = dict(zip(loops, np.indices(everywhere.shape), strict=True))
        self.active = [reduce(np.logical_and, (x.holds(self.index) for x in s.guard), everywhere) for s in statements]
        self.domain: Array = np.any(self.active, axis=0)

    def uses(self, tensor: str) -> dict[Access, Array]:
        """Each access to the tensor, and where it happens."""
        found: dict[Access, Array] = {}
        for statement, active in zip(self._statements, self.active, strict=True):
            for access in statement.accesses:
                if access.tensor == tensor:
                    found[access] = active | found.get(access, False)
        return found

    def values(self, subscript: Affine) -> Array:
        return np.broadcast_to(subscript.at(self.index), self.domain.shape)

    def shape(self, tensor: str) -> tuple[int, ...]:
        """The least that holds every access which happens."""
        uses = self.uses(tensor).items()
        sizes = ([int(self.values(x)[where].max(initial=-1)) + 1 for x in access.subscripts] for access, where in uses)
        return tuple(map(max, zip(*sizes, strict=True)))

    def elements(self, access: Access) -> Array:
        """For each iteration, the index in the flattened tensor of what it accesses; or -1."""
        flat = np.zeros(self.domain.shape, np.int64)
        for size, subscript in zip(self.shape(access.tensor), access.subscripts, strict=True):
            flat = flat * size + self.values(subscript)
        return np.where(self.uses(access.tensor)[access], flat, -1)
