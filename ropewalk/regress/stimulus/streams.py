"""Scenarios for arrays and RoPE units on streams."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ropewalk.design.array.stream import ArrayDesign
from ropewalk.design.base import Design, Job
from ropewalk.design.rope.stream import RopeDesign
from ropewalk.dtypes import Array, ElementType
from ropewalk.regress.scenarios import Scenario
from ropewalk.regress.stimulus.jobs import LONG, Rng, long_loops, varied


def _stalls_and_resets(design: Design, rng: Rng) -> Iterator[Scenario]:
    yield Scenario("light stalls after a reset", varied(design, rng, 12), stall=0.2, reset_at=45)
    yield Scenario("heavy stalls after an early reset", varied(design, rng, 5), stall=0.7, reset_at=9)


def streams(design: ArrayDesign, rng: Rng) -> Iterator[Scenario]:
    yield Scenario("ragged sizes", varied(design, rng, 30))
    yield from _stalls_and_resets(design, rng)
    yield Scenario("many ragged sizes", varied(design, rng, 300), is_long=True)


def long_streams(design: ArrayDesign, rng: Rng) -> Iterator[Scenario]:
    yield from streams(design, rng)
    # Only a loop that starts again uses the bound that its counter has kept.
    yield from long_loops(design, rng, LONG, alone=False)
    yield from long_loops(design, rng, (0x141556,))


def array(design: ArrayDesign, rng: Rng) -> Iterator[Scenario]:
    yield from long_streams(design, rng)
    yield Scenario("several tiles", [design.random_job(rng, bounds=dict.fromkeys("ijk", n)) for n in (19, 14)])
    # With one term in each sum, results come faster than a stalling reader takes them.
    yield Scenario("a full output FIFO", [design.random_job(rng, bounds={"i": 24, "j": 24, "k": 1})] * 2, stall=0.6)
    yield from long_loops(design, rng, (0x5556,), stall=0.2)


def rope(design: RopeDesign, rng: Rng) -> Iterator[Scenario]:
    element = design.spec.dtype

    def job(shape: tuple[int, int, int], draw: Callable[[tuple[int, ...]], Any]) -> Job:
        table = (shape[0], shape[2] // 2)
        tensors = {x: element.from_bits(draw(size)) for x, size in (("x", shape), ("sin", table), ("cos", table))}
        return design.job(tensors | {"pos_ids": np.arange(shape[0])})

    def any_bits(shape: tuple[int, ...]) -> Any:
        return rng.integers(1 << element.bits, size=shape)

    def corners(shape: tuple[int, ...]) -> Any:
        """Few exponents, so that sums cancel, and products land at either end of the range."""
        unit, top = 1 << element.precision - 1, (1 << element.bits - element.precision) - 1
        exponents = rng.choice([0, 0, 1, 2, top // 4, top // 2 - 1, top // 2, top // 2, top - 1, top], shape)
        fractions = np.where(
            rng.random(shape) < 0.5, rng.choice([0, 1, unit - 1], shape), rng.integers(unit, size=shape)
        )
        return rng.integers(2, size=shape) << element.bits - 1 | exponents * unit | fractions

    def close(shape: tuple[int, ...]) -> Any:
        """Tables of 1 and -1, and heads of nearly equal values, half of them near the subnormals."""
        unit, signs = 1 << element.precision - 1, rng.integers(2, size=shape) << element.bits - 1
        if len(shape) == 2:
            return signs | element.to_bits(np.ones(shape, element.storage))
        middle = rng.integers(rng.choice([16 * unit, 1 << element.bits - 1], (*shape[:2], 1)))
        spread = rng.integers(4 * unit, size=shape) >> rng.integers(element.precision + 1, size=shape)
        return signs | (middle + spread) % (1 << element.bits - 1)

    yield Scenario("ragged sizes", varied(design, rng, 60))
    yield Scenario("corners of the floats", [job((200, 2, 12), draw) for draw in (corners, any_bits)])
    yield Scenario("many floats", [job((5461, 2, 12), draw) for draw in (corners, any_bits)], is_long=True)
    many = [job(shape, any_bits) for shape in ((0x15555, 1, 2), (0xAAAA, 1, 2), (2, 0x15555, 2), (2, 0xAAAA, 2))]
    yield Scenario("many tokens and heads", many, is_long=True)
    yield from _stalls_and_resets(design, rng)
    yield Scenario("sums that cancel", [job((6000, 6, 12), close)], is_long=True)


def _any_magnitude(rng: Rng, shape: tuple[int, ...], element: ElementType) -> Array:
    """Every count of leading zeros, in an integer or a fraction."""
    signs = rng.integers(2, size=shape)
    bits = element.precision - 1 if element.is_float else element.bits - 1
    low = rng.integers(1 << bits, size=shape) >> rng.integers(bits + 1, size=shape)
    if not element.is_float:
        return (low ^ -signs).astype(element.storage)
    # Moderate terms with few bits make sums that are ties, or just past them.
    moderate, wild = element.bias + rng.integers(-14, 8, shape), rng.integers(1 << element.exponent_bits, size=shape)
    exponents = np.choose(rng.integers(5, size=shape), [0, element.bias, moderate, moderate, wild])
    return element.from_bits(signs << element.bits - 1 | exponents << bits | low)


def output_stage(design: ArrayDesign, rng: Rng) -> Iterator[Scenario]:
    yield from streams(design, rng)
    types = design.kernel.types
    for name, columns in (("values of any magnitude", 200), ("many values of any magnitude", 50_000)):
        sized = [design.random_job(rng, bounds={"i": 12, "j": columns, "k": terms}) for terms in (1, 2)]
        jobs = [design.job({x: _any_magnitude(rng, y.shape, types[x]) for x, y in job.inputs.items()}) for job in sized]
        yield Scenario(name, jobs, is_long=columns > 200)


def recurrence(design: ArrayDesign, rng: Rng) -> Iterator[Scenario]:
    yield from streams(design, rng)
    kernel = design.kernel
    problems = {x: _any_magnitude(rng, (0x15555, *kernel.shape(x)), kernel.types[x]) for x in kernel.inputs}
    yield Scenario("many problems of any magnitude", [design.job(problems)], is_long=True)
