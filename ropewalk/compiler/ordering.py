"""Orders operations so that units work side by side, although the sequencer starts them one after the other."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

from ropewalk.compiler.matching import checked_match
from ropewalk.design.unit import Unit
from ropewalk.graph.operations import Operation
from ropewalk.graph.sizes import least
from ropewalk.graph.tensors import Tensor

# Roughly the cycles that any job takes to start and to end.
_OVERHEAD = 300
# How far ahead of the first waiting operation another may be taken.
_WINDOW = 16


class Timed(NamedTuple):
    """With rough times, which serve only to tell what runs beside what."""

    operation: Operation
    unit: str
    start: int
    stop: int


def order(operations: Sequence[Operation], units: Mapping[str, Unit]) -> list[Timed]:
    """Each time, the one that can start first in the smallest pass."""
    needs, waiting = _dependences(operations), {x: checked_match(x, units).unit for x in operations}
    free, now, done = dict.fromkeys(units, 0), 0, dict[Operation, Timed]()
    while waiting:
        ready = [x for x in list(waiting)[:_WINDOW] if needs[x] <= done.keys()]
        starts = {x: max(now, free[waiting[x]], *(done[y].stop for y in needs[x])) for x in ready}
        operation = min(starts, key=starts.__getitem__)
        unit, now = waiting.pop(operation), starts[operation]
        free[unit] = now + _OVERHEAD + prod(map(least, operation.shape)) // units[unit].macs
        done[operation] = Timed(operation, unit, now, free[unit])
    return list(done.values())


def _dependences(operations: Sequence[Operation]) -> dict[Operation, set[Operation]]:
    needs: dict[Operation, set[Operation]] = {}
    writer: dict[Tensor, Operation] = {}
    readers: dict[Tensor, list[Operation]] = {}
    for operation in operations:
        read, written = ({x.tensor for x in views.values()} for views in (operation.inputs, operation.outputs))
        needs[operation] = {writer[x] for x in read | written if x in writer}
        needs[operation] |= {reader for x in written for reader in readers.pop(x, [])}
        writer |= dict.fromkeys(written, operation)
        for tensor in read:
            readers.setdefault(tensor, []).append(operation)
    return needs
