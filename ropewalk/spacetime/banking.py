"""Banks and pitches with which a memory gives all of a beat's elements in one cycle."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ropewalk.base import limits
from ropewalk.dtypes import Array

# Where each element of a beat lies in a box, from the first.
Lanes = tuple[tuple[int, ...], ...]


@cache
def lanes_of(digits: tuple[tuple[tuple[int, ...], int], ...], rank: int) -> Lanes:
    """Each digit is a step on every axis, and a count."""
    lanes: Lanes = ((0,) * rank,)
    for step, count in digits:
        lanes = tuple(tuple(x + n * dx for x, dx in zip(at, step, strict=True)) for at in lanes for n in range(count))
    return lanes


@cache
def least_banks(lanes: tuple[Lanes, ...], per_word: int) -> int | None:
    """A bus word takes one cycle too, so there are at least as many banks as it has elements."""
    banks = 1 << (max(per_word, *(len(set(beat)) for beat in lanes)) - 1).bit_length()
    while banks <= limits.BANKS:
        if _apart(lanes, banks)[-1].any():
            return banks
        banks *= 2
    return None


@cache
def _apart(lanes: tuple[Lanes, ...], banks: int) -> tuple[list[int], list[int], Array]:
    """For each residue of the pitches that are `free`, whether each bank has at most one of a beat's elements.

    Those are the pitches of the dimensions that a beat spans. With more than two, the outer ones are `fixed` at 0.
    """
    spanned = [n for n in range(len(lanes[0][0]) - 1) if any(at[n] for beat in lanes for at in beat)]
    free, fixed = spanned[-2:], spanned[:-2]
    apart = np.ones([banks] * len(free), bool)
    for beat in (np.array(sorted(set(x)))[:, [*free, -1]] for x in lanes):
        later, earlier = np.tril_indices(len(beat), -1)
        keys = np.unique(np.ravel_multi_index(tuple((beat[later] - beat[earlier]).T % banks), [banks] * beat.shape[1]))
        for *steps, last in zip(*np.unravel_index(keys, [banks] * beat.shape[1]), strict=True):
            apart &= sum(map(np.multiply, steps, np.indices(apart.shape, sparse=True)), last) % banks != 0
    return free, fixed, apart


def pitches(lanes: tuple[Lanes, ...], extents: Sequence[int], banks: int) -> tuple[int, ...]:
    """The least padded that keep a beat's elements apart. The inner ones come first."""
    (free, fixed, apart), found = _apart(lanes, banks), [1]
    for n in reversed(range(len(extents) - 1)):
        pitch = found[0] * extents[n + 1]
        if n in free:
            possible = np.flatnonzero(apart.reshape(-1, banks).any(axis=0))
            pitch += int(((possible - pitch) % banks).min())
            apart = apart[..., pitch % banks]
        found.insert(0, pitch + (-pitch % banks if n in fixed else 0))
    return tuple(found)
