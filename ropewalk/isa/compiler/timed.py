"""Timed blocks: pin edges at fixed cycles, composed while compiling."""

from dataclasses import dataclass
from typing import NamedTuple

from ropewalk.base import limits
from ropewalk.base.errors import InputError, LimitError
from ropewalk.isa.machine import WORD_BITS

LONGEST = (1 << WORD_BITS) - 1


class Change(NamedTuple):
    """In `cycle`, the pins of `mask` take their bits of `levels`."""

    cycle: int
    mask: int
    levels: int


@dataclass(frozen=True)
class Timed:
    cycles: int
    # In order, at most one a cycle.
    changes: tuple[Change, ...] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.cycles <= LONGEST:
            raise InputError(f"a timed block cannot last {self.cycles} cycles; give 0 to {LONGEST:,}")

    @property
    def pins(self) -> int:
        mask = 0
        for change in self.changes:
            mask |= change.mask
        return mask


def edge(pin: int, level: bool) -> Timed:
    return Timed(0, (Change(0, 1 << pin, level << pin),))


def series(*blocks: Timed) -> Timed:
    _check_count(sum(len(block.changes) for block in blocks))
    changes, start = [], 0
    for block in blocks:
        changes += [Change(start + cycle, mask, levels) for cycle, mask, levels in block.changes]
        start += block.cycles
    return Timed(start, _merged(changes))


def parallel(*blocks: Timed) -> Timed:
    """All start together, and the longest sets the duration."""
    _check_count(sum(len(block.changes) for block in blocks))
    used = 0
    for block in blocks:
        if shared := used & block.pins:
            raise InputError(f"two parallel blocks drive pin {shared.bit_length() - 1}; put them in series")
        used |= block.pins
    changes = sorted(change for block in blocks for change in block.changes)
    return Timed(max((block.cycles for block in blocks), default=0), _merged(changes))


def repeat(count: int, block: Timed) -> Timed:
    if count < 0:
        raise InputError(f"a block cannot repeat {count} times; give 0 or more")
    _check_count(count * len(block.changes))
    return series(*[block] * count) if block.changes else Timed(count * block.cycles)


def _check_count(changes: int) -> None:
    if changes > limits.PROGRAM_WORDS:
        raise LimitError(
            f"a timed block of {changes:,} edges is past the limit of {limits.PROGRAM_WORDS:,}; "
            "play a shorter one in a for loop"
        )


def _merged(changes: list[Change]) -> tuple[Change, ...]:
    merged: list[Change] = []
    for change in changes:
        if merged and merged[-1].cycle == change.cycle:
            cycle, mask, levels = merged.pop()
            if clash := mask & change.mask & (levels ^ change.levels):
                raise InputError(
                    f"pin {clash.bit_length() - 1} would both rise and fall in cycle {cycle} of the block; "
                    "put wait(1) or more between its edges"
                )
            change = Change(cycle, mask | change.mask, levels | change.levels)
        merged.append(change)
    return tuple(merged)
