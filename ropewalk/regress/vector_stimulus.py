"""What the benches play on a vector unit."""

import random
from collections.abc import Iterator

import numpy as np

from ropewalk.design.values import random_values
from ropewalk.design.vector.job import VectorJob
from ropewalk.design.vector.unit import VectorUnit
from ropewalk.dtypes import F32
from ropewalk.dtypes.elements import Q8_0
from ropewalk.hardware.status import Status
from ropewalk.regress.bodies import random_body
from ropewalk.regress.scenarios import Scenario, scattered
from ropewalk.regress.stimulus import Rng, accelerator
from ropewalk.sim.memory_job import Injection
from ropewalk.vector.spec import CHUNKS_HELD
from ropewalk.vector.values import FUNCTIONS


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
    yield Scenario("each function", [on_any_bits(x, (60, 5)) for x in calls], injections=[None] * len(calls))
    yield Scenario("random bodies", bodies(40, 3 * design.spec.chunk), injections=[None] * 40)
    formats = [on_any_bits("y = x * u", (9, 70), x.name) for x in design.spec.written]
    formats += [
        design.job(
            {"x": (np.exp2(np.arange(-140.0, 40))[:, None] * rng.random(3)).astype(np.float32)}, "y = x", {"y": x.name}
        )
        for x in design.spec.written
    ]
    blocks = {x: rng.integers(256, size=(60, 2 * Q8_0.cell_bytes), dtype=np.uint8) for x in "xuvw"}
    formats += [design.job(blocks, "y = x * u; z = x * v * w", dict.fromkeys("xuvwz", "q8_0") | {"y": "f32"})]
    yield Scenario("each format", formats, injections=[None] * len(formats))
    yield from accelerator(design, rng)
    jobs = bodies(8, 2 * design.spec.chunk)
    yield Scenario("gaps between elements", jobs, [scattered(design, x, spacing=3) for x in jobs], stall=0.6)
    wrong = [{"body_passes": 9}, {"out1_type": 66}, {"in1_type": 1}, {"body_address": 4}]
    statuses = (Status.BAD_PARAM, Status.BAD_PARAM, Status.BAD_TENSOR_DTYPE, Status.BAD_TENSOR_STRIDES)
    injections = [Injection(status, registers=x) for status, x in zip(statuses, wrong, strict=True)]
    yield Scenario("programs that do not suit their job", [design.random_job(rng)] * 5, injections=[*injections, None])
    rows = (CHUNKS_HELD * design.spec.chunk + n for n in (0, 1))
    yield Scenario("long rows", [design.random_job(rng, shape=(2, n)) for n in rows])
