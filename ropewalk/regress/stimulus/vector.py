"""What the benches play on a vector unit."""

import random
from collections.abc import Iterator
from itertools import permutations

import numpy as np

from ropewalk.design.values import random_values
from ropewalk.design.vector.job import VectorJob
from ropewalk.design.vector.unit import VectorUnit
from ropewalk.dtypes import F32, Array
from ropewalk.dtypes.elements import Q8_0
from ropewalk.hardware.status import Status
from ropewalk.regress.bodies import random_body
from ropewalk.regress.scenarios import Scenario, scattered
from ropewalk.regress.stimulus.jobs import Rng
from ropewalk.regress.stimulus.memory import accelerator
from ropewalk.sim.memory_job import Injection
from ropewalk.vector.spec import CHUNKS_HELD
from ropewalk.vector.values import AXES, FUNCTIONS


def job_with_random_body(design: VectorUnit, rng: Rng, length: int) -> VectorJob:
    """On the same build, with any of its formats."""
    draw, spec = random.Random(int(rng.integers(1 << 32))), design.spec
    shape = [*(draw.randint(1, 2) for _ in range(draw.randint(0, 3))), draw.randint(1, length)]
    inputs, outputs, scalars = (
        "xuvw"[: draw.randint(1, 4)],
        "yz"[: draw.randint(1, 2)],
        [x for x in spec.written if not x.is_packed],
    )
    shapes = {x: tuple(shape if x == "x" else (draw.choice([n, n, 1]) for n in shape)) for x in inputs}
    types = {x: draw.choice(spec.formats if shapes[x][-1] == shape[-1] else scalars) for x in inputs}
    types |= {"y": draw.choice(spec.written), "z": draw.choice(scalars)}
    tensors = {x: random_values(rng, shapes[x], types[x], terms=4 * shape[-1]) for x in inputs}
    body = random_body(draw, inputs, outputs, len(shape))
    return design.job(tensors, body, {x: types[x].name for x in inputs + outputs}, shapes)


def _leading_zeros(design: VectorUnit, rng: Rng) -> Iterator[VectorJob]:
    """Sums that cancel to every depth, subnormal factors of every length, and functions' operands of every size."""
    shape, lanes = (600, design.spec.lanes), design.spec.lanes

    def short_bits() -> Array:
        return rng.integers(1 << 24, size=shape) >> rng.integers(24, size=shape)

    def sized(low: int, high: int) -> Array:
        return (rng.standard_normal(shape) * np.exp2(rng.integers(low, high, shape))).astype(np.float32)

    # Just above a power of two, so that the other term may lie below it.
    bits = (rng.integers(120, 136, shape) << 23) + short_bits()
    x, opposite = F32.from_bits(bits), -F32.from_bits(bits - short_bits())
    yield design.job({"x": x, "u": opposite}, "y = x + u", {"y": "f32"})
    # Two terms meet in the lanes' tree, or a beat apart in the accumulator.
    for apart in (1, lanes):
        rows = np.zeros((x.size, 2 * lanes), np.float32)
        rows[:, 0], rows[:, apart] = x.ravel(), opposite.ravel()
        yield design.job({"x": rows}, "y = sum(x)", {"y": "f32"})
    for factors in permutations([F32.from_bits(short_bits()), sized(0, 2), sized(0, 40)]):
        yield design.job(dict(zip("xuv", factors, strict=True)), "y = x * u * v", {"y": "f32"})
    for name in ("exp", "tanh", "gelu"):
        yield design.job({"x": sized(-16, 6)}, f"y = {name}(x)", {"y": "f32"})


def _operands(design: VectorUnit, rng: Rng) -> Iterator[VectorJob]:
    """Each input in each of an instruction's places, and each axis's index."""
    tensors = {x: rng.standard_normal((2, 3, 5, 70), np.float32) for x in "xuvw"}
    for a, b, c, d in ("xuvw", "uvwx", "vwxu", "wxuv"):
        yield design.job(tensors, f"order = x + u + v + w; y = ({a} + {b}) * {c} * {d}", {"y": "f32"})
    yield design.job(tensors, "y = x * index(0) + u * index(1) + v * index(2) + w * index(3)", {"y": "f32"})


def vector(design: VectorUnit, rng: Rng) -> Iterator[Scenario]:
    def bodies(count: int, length: int) -> list[VectorJob]:
        return [job_with_random_body(design, rng, length) for _ in range(count)]

    def on_any_bits(body: str, shape: tuple[int, ...], result: str = "f32") -> VectorJob:
        """Half of the values are near 1, and a few are extreme."""
        tensors = {
            x: np.where(
                rng.random(shape) < 0.5,
                F32.from_bits(rng.integers(1 << 32, size=shape)),
                random_values(rng, shape, F32),
            )
            for x in "xuv"
        }
        return design.job(tensors, body, {"y": result})

    calls = [f"y = {name}({', '.join('xuv'[:count])})" for name, (count, _) in FUNCTIONS.items()]
    calls += [f"y = x {symbol} u" for symbol in ("+", "*", "<", "<=", "==")]
    yield Scenario("each function", [on_any_bits(x, (60, 5)) for x in calls], is_timed=False)
    for name, make in (("leading zeros", _leading_zeros), ("each operand", _operands)):
        jobs = list(make(design, rng))
        yield Scenario(name, jobs, is_timed=False)
    yield Scenario("random bodies", bodies(40, 3 * design.spec.chunk), is_timed=False)
    formats = [on_any_bits("y = x * u", (9, 70), x.name) for x in design.spec.written]
    formats += [
        design.job(
            {"x": (np.exp2(np.arange(-140.0, 40))[:, None] * rng.random(3)).astype(np.float32)}, "y = x", {"y": x.name}
        )
        for x in design.spec.written
    ]
    blocks = {x: rng.integers(256, size=(60, 2 * Q8_0.cell_bytes), dtype=np.uint8) for x in "xuvw"}
    formats += [design.job(blocks, "y = x * u; z = x * v * w", dict.fromkeys("xuvwz", "q8_0") | {"y": "f32"})]
    yield Scenario("each format", formats, is_timed=False)
    yield from accelerator(design, rng)
    jobs = bodies(8, 2 * design.spec.chunk)
    yield Scenario("gaps between elements", jobs, [scattered(design, x, spacing=3) for x in jobs], stall=0.6)
    wrong = [{"body_passes": 9}, {"out1_type": 66}, {"in1_type": 1}, {"body_address": 4}]
    statuses = (Status.BAD_PARAM, Status.BAD_PARAM, Status.BAD_TENSOR_DTYPE, Status.BAD_TENSOR_STRIDES)
    injections = [Injection(status, registers=x) for status, x in zip(statuses, wrong, strict=True)]
    yield Scenario("programs that do not suit their job", [design.random_job(rng)] * 5, injections=[*injections, None])
    rows = (CHUNKS_HELD * design.spec.chunk + n for n in (0, 1))
    yield Scenario("long rows", [design.random_job(rng, shape=(2, n)) for n in rows])
    axes = (np.arange(33_000, dtype=np.float32).reshape(np.roll([-1, 1, 1, 1], n)) for n in range(AXES))
    jobs = [design.job({"x": x}, f"y = x + index({n})", {"y": "f32"}) for n, x in enumerate(axes)]
    yield Scenario("long axes", jobs, is_timed=False, is_long=True)
