"""The smallest design with `interface: axi`: it copies rows of bytes, each between equal offsets in a bus word.

It builds in a tenth of a real engine's time, so the blocks that all engines share are tried on it at every extreme.
"""

from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from amaranth import Const, Module, Signal

import ropewalk
from ropewalk.design.base import Job, Port
from ropewalk.design.memory import MemoryDesign, Places
from ropewalk.dtypes import INT8, Array, Tensors
from ropewalk.hardware.bus import Bus, MemoryTiming, Place, Traffic
from ropewalk.hardware.registers import Register, RegisterMap, byte_register
from ropewalk.hardware.status import Status
from ropewalk.rtl.bus.signatures import run_layout
from ropewalk.rtl.control.engine import Engine, Span
from ropewalk.spacetime import bus_timing

LONGEST = 9000


class CopyEngine(Engine):
    def __init__(self, bus: Bus, registers: RegisterMap) -> None:
        run = run_layout(bus, longest=LONGEST, tag=1)
        super().__init__(bus, registers, read=run, write=run)
        job = self.job
        for x in "xy":
            axes = [((job.rows - 1)[: len(job.rows)], job[f"{x}_stride"]), ((job.n - 1)[: len(job.n)], Const(1))]
            self.spans.append(Span(job[f"{x}_address"], 1, axes))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for x, runs in (("x", self.reads.runs), ("y", self.writes.runs)):
            left, run = Signal.like(self.job.rows, name=f"{x}_left"), runs.payload
            m.d.comb += [runs.valid.eq(left != 0), run.length.eq(self.job.n), run.tag.eq(left == 1)]
            with m.If(self.start):
                m.d.sync += [left.eq(self.job.rows), run.address.eq(self.job[f"{x}_address"])]
            with m.Elif(runs.valid & runs.ready):
                m.d.sync += [left.eq(left - 1), run.address.eq(run.address + self.job[f"{x}_stride"])]
        r, w = self.reads.words, self.writes.words
        m.d.comb += [w.valid.eq(r.valid), r.ready.eq(w.ready), w.payload.eq(r.payload.data)]
        m.d.comb += self.finished.eq(r.valid & r.ready & r.payload.slot.last & r.payload.slot.tag)
        return m


class CopyJob(Job):
    def __init__(self, x: Array) -> None:
        self.inputs, self.output_shape, self.work, self.predicted_cycles = {"x": x}, x.shape, x.size, x.size

    def expected(self) -> Array:
        return self.inputs["x"]


class Copier(MemoryDesign):
    kind, title = "system", "copier"

    input_names = ("x",)
    ports = (Port("y", "y", INT8, is_output=True),)

    def __init__(self, **bus: Any) -> None:
        self.config = ropewalk.parse_config({"name": "dut", "rope": {"dtype": "f16", "head_dim": 2, "lanes": 1}})
        self.bus = Bus(**bus)
        self.macs = self.bus.bytes
        sizes = [
            Register("rows", "how many rows", allowed=range(1, 1 << 12), refusal=Status.BAD_TENSOR_SHAPE),
            Register("n", "bytes in a row", allowed=range(1, LONGEST + 1)),
        ]
        where = [byte_register(f"{x}_{part}", "in bytes", self.bus) for x in "xy" for part in ("address", "stride")]
        self.registers = RegisterMap((*sizes, *where))
        self.hardware = (self.bus, self.registers, Path(__file__).read_text())

    def picture(self, family: str = "") -> NoReturn:
        raise TypeError("a copier is no product")

    cost = picture

    def engine(self) -> CopyEngine:
        return CopyEngine(self.bus, self.registers)

    def job(self, tensors: Tensors) -> CopyJob:
        return CopyJob(tensors["x"])

    def random_job(self, rng: np.random.Generator, *, vary: bool = False) -> CopyJob:
        return CopyJob(rng.integers(-128, 128, (rng.integers(1, 5) if vary else 3, 128), np.int8))

    def settings(self, job: Job, places: Places) -> dict[str, int]:
        settings = dict(zip(("rows", "n"), job.output_shape, strict=True))
        for x, place in places.items():
            settings |= {f"{x}_address": place.address, f"{x}_stride": place.strides[0]}
        return settings

    def predict(self, job: Job, places: Places, timing: MemoryTiming) -> Traffic:
        (rows, n), size = job.output_shape, self.bus.bytes
        starts = [places["x"].address + row * places["x"].strides[0] for row in range(rows)]
        beats = sum((start % size + n - 1) // size + 1 for start in starts)
        cycles = bus_timing.opening([(rows - 1, n - 1)] * 2) + 1 + bus_timing.ADDRESS + 2 * timing.latency
        cycles += (
            bus_timing.READ_BEAT + bus_timing.WRITE_BEAT + bus_timing.CLOSING + int((beats - 1) / timing.bandwidth)
        )
        return Traffic(cycles, beats * size, beats * size, "bus")


def copy(rows: int, n: int, x: int = 0x1000, y: int = 0x8000, stride: int | None = None) -> tuple[CopyJob, Places]:
    """A job and its places. Rows are a multiple of 64 bytes apart unless `stride` says otherwise."""
    strides = (stride or -(-n // 64) * 64, 1)
    job = CopyJob(np.random.default_rng([rows, n]).integers(-128, 128, (rows, n), np.int8))
    return job, {"x": Place(x, strides), "y": Place(y, strides)}
