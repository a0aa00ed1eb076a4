"""Scenarios for arrays and RoPE units on AXI, and for their DMA."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ropewalk.design.array.accelerator import ArrayAccelerator
from ropewalk.design.base import Job
from ropewalk.design.memory import MemoryDesign
from ropewalk.design.rope.operator import RopeOperatorDesign
from ropewalk.design.unit import Unit
from ropewalk.design.values import random_values
from ropewalk.hardware.bus import MemoryTiming
from ropewalk.hardware.status import Status
from ropewalk.regress.copier import LONGEST, Copier, copy
from ropewalk.regress.scenarios import Scenario, alignment, anywhere, scattered
from ropewalk.regress.stimulus.jobs import LONG, Rng, long_loops, varied
from ropewalk.rope.operator import ID_TYPES
from ropewalk.sim.image import extent
from ropewalk.sim.memory_job import Injection
from ropewalk.sim.plan import Waits


def _errors(design: MemoryDesign, job: Job, stall: float) -> Scenario:
    places, operands = scattered(design, job), design.operands(job)
    source, target = (extent(operands[x], places[x]) for x in (design.input_names[0], design.output.tensor))
    injections: list[Injection | None] = []
    for part in (slice(1), slice(-1, None)):
        injections += [Injection(Status.READ_ERROR, read_errors=source[part])]
        injections += [Injection(Status.WRITE_ERROR, write_errors=target[part]), None]
    return Scenario("bus errors", [job] * len(injections), [places] * len(injections), injections, stall)


def bad_registers(design: MemoryDesign) -> Iterator[Injection]:
    for register in design.registers.job:
        outside = (x for x in (register.checked.start - 1, register.checked.stop) if 0 <= x < 1 << register.bits)
        yield from (Injection(register.refusal, registers={register.name: x}) for x in outside)


def _address_register(design: MemoryDesign, job: Job, tensor: str) -> str:
    registers = design.address_registers(job) if isinstance(design, Unit) else {}
    return next((name for name, x in registers.items() if x == tensor), f"{tensor}_address")


def _at_the_top(design: MemoryDesign, rng: Rng) -> Scenario:
    """A tensor that ends with the memory is accepted, and one that starts a step later is refused."""
    jobs, places, injections = [], [], list[Injection | None]()
    for job, name in product(varied(design, rng, 12), (design.input_names[0], design.output.tensor)):
        at, operands = scattered(design, job, gap=int(rng.integers(500))), design.operands(job)
        step = alignment(operands[name])
        shift = ((1 << design.bus.address_bits) - extent(operands[name], at[name]).stop) // step * step
        for x, place in at.items():
            # The others stay low, but keep their offsets from it in a bus word, which the copier needs.
            moved = shift if x == name else shift % design.bus.bytes
            at[x] = replace(place, address=place.address + moved - moved % alignment(operands[x]))
        jobs += [job] * 2
        places += [at] * 2
        beyond = {_address_register(design, job, name): at[name].address + step}
        injections += [None, Injection(Status.ADDRESS_WRAPS, registers=beyond)]
    return Scenario("at the top of memory", jobs, places, injections, is_long=True)


def _refusals(design: MemoryDesign, job: Job) -> Scenario:
    top, output = (1 << design.bus.address_bits) - 4, design.output.tensor
    address = _address_register(design, job, output)
    injections = [Injection(Status.ADDRESS_WRAPS, registers={address: top})]
    if design.operands(job)[output].dtype.itemsize > 1:
        injections.append(Injection(Status.BAD_TENSOR_STRIDES, registers={address: 1}))
    injections += bad_registers(design)
    return Scenario("refused jobs", [job] * (len(injections) + 1), injections=[*injections, None])


def accelerator(design: MemoryDesign, rng: Rng) -> Iterator[Scenario]:
    jobs = varied(design, rng, 8)
    yield Scenario("ragged sizes", jobs)
    yield _refusals(design, jobs[0])
    yield _errors(design, jobs[0], 0)
    yield Scenario("one burst in flight", jobs[1:4], is_timed=False, timing=MemoryTiming(9, bursts=1))
    yield Scenario(
        "scattered tensors under stalls", jobs, [scattered(design, x) for x in jobs], stall=0.4, reset_at=300
    )
    jobs = varied(design, rng, 60)
    yield Scenario(
        "tensors all over memory", jobs, [anywhere(design, x, rng) for x in jobs], is_long=True, is_timed=False
    )
    yield _at_the_top(design, rng)


def long_jobs(design: ArrayAccelerator, rng: Rng) -> list[Job]:
    """One loop is long in each, so that reads or writes fall behind, and the queues of runs go round."""
    loops = design.kernel.loops
    return [design.random_job(rng, bounds={x: 300 if x == long else 3 for x in loops}) for long in loops]


def array_accelerator(design: ArrayAccelerator, rng: Rng) -> Iterator[Scenario]:
    yield from accelerator(design, rng)
    jobs = varied(design, rng, 4)
    yield Scenario("gaps between elements", jobs, [scattered(design, x, spacing=3) for x in jobs], stall=0.2)
    jobs = long_jobs(design, rng)
    yield Scenario("long jobs under heavy stalls", jobs, [scattered(design, x) for x in jobs], stall=0.7)
    # Equal bytes do not cancel, and this one is large and finite as a scale and as an 8-bit element.
    jobs = varied(design, rng, 6)
    for values in (x for job in jobs for x in job.inputs.values()):
        values.view(np.uint8).fill(0x7B)
    yield Scenario("large sums", jobs)
    jobs = varied(design, rng, 40)
    yield Scenario(
        "elements far apart", jobs, [anywhere(design, x, rng, spaced=True) for x in jobs], is_long=True, is_timed=False
    )
    yield from long_loops(design, rng, LONG, is_timed=False)


def blocks(design: ArrayAccelerator, rng: Rng) -> Iterator[Scenario]:
    yield from array_accelerator(design, rng)
    # A row of mostly equal bytes makes a sum of any size, where random ones would all come out near the middle.
    jobs = [design.random_job(rng, vary=True, bounds={"i": 30, "j": 100, "k": 32}) for _ in range(8)]
    for rows in (job.inputs[name] for job in jobs for name in "AB"):
        usual = rng.integers(256, size=(len(rows), 1)) >> rng.choice([0, 0, 0, 1, 3, 5, 7], (len(rows), 1))
        rows[...] = np.where(rng.random(rows.shape) < rng.choice([0, 0.03, 0.2], usual.shape), rows, usual)
    yield Scenario("sums of any magnitude", jobs, is_long=True, is_timed=False)


def operator(design: RopeOperatorDesign, rng: Rng) -> Iterator[Scenario]:
    yield from accelerator(design, rng)
    beyond = Injection(Status.BAD_PARAM, registers={"table_rows": 1})
    yield Scenario("a position beyond the tables", [design.random_job(rng)] * 2, injections=[beyond, None])

    def job(shape: tuple[int, int, int, int], rows: int, ids: str = "i8") -> Job:
        sizes = {"x": shape} | dict.fromkeys(("sin", "cos"), (rows, shape[-1] // 2))
        tensors = {name: random_values(rng, size, design.spec.dtype) for name, size in sizes.items()}
        return design.job(tensors | {"pos_ids": rng.integers(rows, size=shape[:2]).astype(ids)})

    # Long heads fill the tables' queues, and many heads that of x. An odd number of pairs shifts each row.
    jobs = [job(shape, 12) for shape in ((1, 12, 2, 70), (1, 2, 30, 30), (1, 3, 40, 6))]
    places = [scattered(design, x) for x in jobs]
    yield Scenario("full queues", jobs, places, stall=0.3)
    yield Scenario("a slow memory", jobs, places, timing=MemoryTiming(600), is_timed=False)
    jobs = [job((2, 40, 1, 2), min(np.iinfo(x).max + 1, 0x15555), x) for x in ID_TYPES]
    yield Scenario("each type of position", jobs, is_long=True, is_timed=False)
    jobs = [job(x, 3) for n in LONG for x in ((n, 2, 1, 2), (2, n, 1, 2), (1, 2, n, 2))]
    yield Scenario("long axes", jobs, is_long=True, is_timed=False)


def dma(design: Copier, rng: Rng) -> Iterator[Scenario]:
    def copies(name: str, sizes: list[tuple[int, int]], **options: Any) -> Scenario:
        """Anywhere in memory, the source in one half and the target in the other."""
        half, cases = 1 << design.bus.address_bits - 1, []
        for rows, n in sizes:
            x, y = (4 * rng.integers(half // 4 - (1 << 20), size=2) + rng.permutation([0, half])).tolist()
            offset = int(rng.integers(4))
            cases.append(copy(rows, n, x + offset, y + offset, n + int(rng.integers(9))))
        return Scenario(name, [job for job, _ in cases], [places for _, places in cases], **options)

    short = [(int(rng.integers(1, 5)), int(rng.integers(1, 90))) for _ in range(24)]
    slow = MemoryTiming(300, 0.4)
    yield copies("short runs", [(1, 64), *short])
    yield _refusals(design, design.random_job(rng))
    yield _errors(design, copy(90, 70)[0], 0)
    waits = [Injection(waits=kind) for kind in (Waits.ADDRESS_FOR_DATA, Waits.DATA_FOR_ADDRESS)]
    yield copies("a slave that waits", [(70, 9), (5, 150)] * 2, injections=[waits[0], *waits, waits[1]])
    yield copies("more runs than can be open", [(200, 6), (150, 40)], is_timed=False, timing=slow)
    yield copies("long runs", [(2, LONGEST), (3, 5461), (3, 2730)], is_long=True)
    # A bit of the address carries only where a run crosses that power of two.
    crossings = [copy(1, 200, (1 << n) - 99, (1 << 31) + (1 << n) - 99) for n in range(8, 31)]
    crossings += [copy(1, 200, (1 << 31) - 99, 0x101), copy(1, 200, 0x101, (1 << 31) - 99)]
    yield Scenario("across powers of two", [x for x, _ in crossings], [x for _, x in crossings], is_long=True)
    latest = MemoryTiming(3000)
    yield copies("many writes unanswered", [(300, 900)], is_timed=False, timing=latest, is_long=True)
    job, places = copy(24, LONGEST, y=0x100000)
    yield Scenario(
        "more writes than may be unanswered", [job], [places], is_timed=False, timing=MemoryTiming(20_000), is_long=True
    )
    yield copies("stalls after a reset", [*short[:5], (80, 5), (9, 200)], stall=0.4, reset_at=170)
    yield _errors(design, copy(6, 70)[0], 0.3)
    yield _at_the_top(design, rng)
