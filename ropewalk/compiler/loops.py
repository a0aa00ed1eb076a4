"""Rolls steps that repeat, such as layers or heads, into loops, so that a program fits the sequencer's memory."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ropewalk.graph.sizes import Formula, Size, call, terms, variable
from ropewalk.system.steps import Loop, Step

# A bend in a formula takes about as many words as setting this many registers. Many make a loop the longer program.
_BEND_WORDS = 14


def pattern(name: str) -> str:
    """What the names of a thing in different layers have in common."""
    return re.sub(r"\b[0-9]+\b", "*", name)


def family(name: str) -> str:
    """Less than that, as some exporters number a model's nodes from one end to the other."""
    return re.sub("[0-9_]", "", name)


def roll(steps: Sequence[Step], depth: int = 0) -> list[Step | Loop]:
    """The repeat that saves the most comes first, and then those before it, inside it and after it."""
    start, period, count = _best_repeat(steps)
    if count < 2:
        return list(steps)
    counter, stop = f"n{depth}", start + period * count
    body = [_merged(steps[start + n : stop : period], variable(counter)) for n in range(period)]
    bends = sum(str(x).count(f"max({counter}") for step in body for x in step.settings.values())
    if _BEND_WORDS * bends > (count - 1) * sum(len(step.settings) for step in body):
        middle = [x for first in range(start, stop, period) for x in roll(steps[first : first + period], depth)]
    else:
        middle = [Loop(counter, count, roll(body, depth + 1))]
    return [*roll(steps[:start], depth), *middle, *roll(steps[stop:], depth)]


def _best_repeat(steps: Sequence[Step]) -> tuple[int, int, int]:
    """Steps are alike if they have one shape and family of names, and their registers differ only by constants."""
    kinds: dict[object, int] = {}
    keys = (
        (x.unit, family(x.name), x.when, x.shape, *((name, terms(y)) for name, y in _sizes(x).items())) for x in steps
    )
    numbers, best = np.array([kinds.setdefault(key, len(kinds)) for key in keys]), (0, 1, 1)
    for period in range(1, len(steps) // 2 + 1):
        edges = np.flatnonzero(np.diff(numbers[period:] == numbers[:-period], prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2).tolist():
            count = (stop - start) // period + 1
            if period * (count - 1) > best[1] * (best[2] - 1):
                best = (start, period, count)
    return best


def _sizes(step: Step) -> dict[str, Size]:
    return {name: value for name, value in step.settings.items() if not isinstance(value, str)}


def _merged(turns: Sequence[Step], counter: Size) -> Step:
    """It holds and waits for every barrier that any turn does, which is never too few."""
    first, each = turns[0], [_sizes(x) for x in turns]
    return replace(
        first,
        name=first.name if all(x.name == first.name for x in turns) else pattern(first.name),
        settings={name: _through([x[name] for x in each], counter) for name in first.settings},
        holds={role: barrier for x in turns for role, barrier in x.holds.items()},
        waits={barrier for x in turns for barrier in x.waits},
    )


def _through(values: Sequence[Size], counter: Size) -> Size:
    """The formula that has these values in turn: a straight line, which bends where their step changes."""
    constants = [x.constant if isinstance(x, Formula) else x for x in values]
    slopes = [0, *(after - before for before, after in pairwise(constants))]
    bends = (after - before for before, after in pairwise(slopes))
    return sum(((call("max", counter - n, 0) if n else counter) * bend for n, bend in enumerate(bends)), values[0])
