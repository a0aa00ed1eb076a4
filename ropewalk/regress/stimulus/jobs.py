"""Jobs that suit a design on streams as well as one on memory."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.design.array.sizes import least_bounds
from ropewalk.design.array.stream import ArrayDesign
from ropewalk.design.base import Design, Job
from ropewalk.regress.scenarios import Scenario

Rng = np.random.Generator
# These lengths set and clear the bits of a counter. They are odd, so that a bit which flips in every cycle shows.
LONG = (0x1555, 0x2AAB)


def varied(design: Design, rng: Rng, count: int) -> list[Job]:
    jobs = [design.random_job(rng)]
    while len(jobs) < count:
        jobs.append(design.next_job(rng, jobs[-1]))
    return jobs


def long_loops(
    design: ArrayDesign, rng: Rng, lengths: Sequence[int], *, alone: bool = True, **options: Any
) -> Iterator[Scenario]:
    """Jobs for each loop that may be so long. If it is `alone`, the others are as short as can be."""
    others = least_bounds(design.kernel) if alone else {}
    for loop in design.kernel.loops:
        with suppress(InputError):
            jobs = [design.random_job(rng, bounds=others | {loop: n}) for n in lengths]
            design.check_job(jobs[-1])
            yield Scenario(f"{loop} of {' and '.join(map(str, lengths))}", jobs, is_long=True, **options)
