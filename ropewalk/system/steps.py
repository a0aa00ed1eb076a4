"""A program as a list of jobs, and the barriers that their tensors call for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product, starmap
from typing import Any

from ropewalk.graph.sizes import Size
from ropewalk.system.spec import BARRIERS


@dataclass(eq=False)
class Step:
    """A job on a unit, which is skipped if `when` is 0.

    Among its `settings`, an address counts from the base, and may be text: a tensor's name and an offset in it.
    """

    unit: str
    settings: Mapping[str, Size | str]
    reads: Sequence[Any] = ()
    writes: Sequence[Any] = ()
    name: str = ""
    when: Size = 1
    # Of the operation that it is a part of.
    shape: tuple[Size, ...] = ()
    # The barriers that it holds, by role, and those that it waits for.
    holds: dict[str, int] = field(default_factory=dict)
    waits: set[int] = field(default_factory=set)


@dataclass(eq=False)
class Loop:
    """Runs its body with the variable `counter` at 0, 1 and so on, `count` times."""

    counter: str
    count: int
    body: Sequence["Step | Loop"]


def is_address(register: str) -> bool:
    return register.endswith("_address")


def set_barriers(
    steps: Sequence[Step], units: Sequence[str], overlap: Callable[[Any, Any], bool], *, in_series: bool = False
) -> None:
    """A unit starts a job only when its last has ended. So only each other unit's latest can still be at work.

    Past three units, some share their barriers, which can only make a wait longer.
    """
    # More than one where the later ones may have been skipped.
    latest: dict[str, list[Step]] = {unit: [] for unit in units}
    for step in steps:
        step.holds, step.waits = {}, set()
        for n, unit in enumerate(units):
            for earlier in () if unit == step.unit else [*latest[unit]]:
                if in_series or any(starmap(overlap, product(earlier.writes, [*step.reads, *step.writes]))):
                    step.waits.add(earlier.holds.setdefault("write", 2 * n % BARRIERS))
                    latest[unit].remove(earlier)
                elif any(starmap(overlap, product(earlier.reads, step.writes))):
                    step.waits.add(earlier.holds.setdefault("read", (2 * n + 1) % BARRIERS))
        latest[step.unit] = [*latest[step.unit] * (step.when != 1), step]
