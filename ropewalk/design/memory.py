"""A design with `interface: axi`, which finds its tensors in memory and its job in registers."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.design.base import Design, Job
from ropewalk.dtypes import Array, ElementType, Tensors
from ropewalk.hardware.bus import DEFAULT_MEMORY, PAGE_BYTES, Bus, MemoryTiming, Place, Traffic
from ropewalk.hardware.registers import RegisterMap
from ropewalk.hardware.resources import Resources

Places = Mapping[str, Place]


@dataclass(frozen=True)
class Operand:
    """A tensor in memory, little-endian, as numpy holds it.

    One in blocks is held as bytes, of which each `block` stay together. Its place's last stride is a block's.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    block: int = 1

    @classmethod
    def of(cls, element: ElementType, shape: Sequence[int]) -> "Operand":
        return cls(element.stored_shape(shape), element.storage, element.cell_bytes if element.is_packed else 1)

    def place(self, address: int, strides: Sequence[int]) -> Place:
        """Of a numpy array with these strides."""
        if self.block > 1 and strides[-1] != 1:
            raise InputError(
                "a view of blocks has gaps on its last axis; slice that only by whole blocks, with no step"
            )
        return Place(address, (*strides[:-1], *(x * self.block for x in strides[-1:])))

    def unfolded(self, place: Place) -> tuple["Operand", Place]:
        """With the bytes of a block on an axis of their own, so that every stride is numpy's."""
        if self.block == 1:
            return self, place
        shape = (*self.shape[:-1], self.shape[-1] // self.block, self.block)
        return Operand(shape, self.dtype), Place(place.address, (*place.strides, 1))


@dataclass(frozen=True)
class Observables:
    """What the model has for result registers, and for each change of `ttl`: its cycle and the new value.

    The cycles between changes are exact if it `is_timed`; otherwise they depend on the memory. So may the changes
    themselves, and `edges` is then None.
    """

    registers: Mapping[str, int]
    edges: Sequence[tuple[int, int]] | None
    is_timed: bool = False


class MemoryDesign(Design):
    bus: Bus
    registers: RegisterMap
    # The input whose place the output may take.
    in_place: str | None = None
    # The inputs whose values, and not only shapes, go into setting up a job and predicting it.
    index_inputs: tuple[str, ...] = ()
    # Whether a job's tensors must lie as `places` has them.
    fixes_places = False

    def component(self) -> Any:
        from ropewalk.rtl.control.accelerator import Accelerator

        return Accelerator(self.engine(), build=self.build)

    def check_job(self, job: Job) -> None:
        limits.check("the number of cycles to simulate", job.predicted_cycles, limits.SIM_CYCLES)

    def explain(self, timing: MemoryTiming = DEFAULT_MEMORY) -> dict[str, Any]:
        job = self.blank_job()
        traffic = self.predict(job, self.places(job), timing)
        facts = {"bus": asdict(self.bus), "estimated_resources": self.cost()._asdict()}
        facts |= timing.report | asdict(traffic)
        return super().explain() | facts | {"utilization": job.work / max(self.macs * traffic.cycles, 1)}

    @abstractmethod
    def engine(self) -> Any:
        """Returns the unit's hardware, as a new `rtl.control.engine.Engine`."""

    @cached_property
    def netlist(self) -> str:
        """The engine's, for no target."""
        from amaranth.back import rtlil

        return rtlil.convert(self.engine(), emit_src=False)

    def behaviour(self) -> object:
        """Describes, as JSON, all that decides the results of given registers and memory. `build` is a checksum of it.

        The default is the netlist. That is safe for any engine, but also changes with what only makes one faster, and
        with Amaranth.
        """
        return self.netlist

    @property
    def build(self) -> int:
        """What the register of this name reads."""
        return self.registers.build(self.behaviour())

    def operands(self, job: Job) -> dict[str, Operand]:
        """Returns the shape and type of every tensor that the job reads or writes, by name. It needs no data."""
        inputs = {name: Operand(values.shape, values.dtype) for name, values in job.inputs.items()}
        return inputs | {self.output.tensor: Operand(job.output_shape, self.output.type.storage)}

    def contents(self, job: Job) -> Tensors:
        """What memory must hold before the job: the output too, but only if the job reads it or skips part of it."""
        return job.inputs

    def in_place_inputs(self, job: Job) -> Collection[str]:
        """Those whose very place an output may take."""
        return [self.in_place] if self.in_place else []

    def observables(self, job: Job, places: Places, timing: MemoryTiming) -> Observables:
        return Observables({}, ())

    def written(self, job: Job) -> Array | bool:
        """Which elements of the output the job writes."""
        return True

    def places(self, job: Job) -> Places:
        """Where the benches put its tensors, unless told otherwise."""
        return dense_places(self.operands(job))

    def blank_job(self) -> Job:
        """A job of the config's sizes, to predict from. Its data does not matter."""
        return self.random_job(np.random.default_rng(0))

    @abstractmethod
    def cost(self, family: str = "xc7") -> Resources:
        """Estimates the design's `luts`, `ffs`, `dsps` and `brams` on the FPGA family `xc7` or `ecp5`."""

    @abstractmethod
    def settings(self, job: Job, places: Places) -> dict[str, int]:
        """Returns the value of each job register, for a job whose tensors lie at `places`."""

    @abstractmethod
    def predict(self, job: Job, places: Places, timing: MemoryTiming) -> Traffic:
        """Predicts a job's cycles, the bytes that it reads and writes, and its bottleneck.

        Cycles run from the clock edge that takes the write of `start` to the first that sees `irq`.
        """


def on_memory(design: Design) -> MemoryDesign:
    """For a caller that was given a memory's timing."""
    if not isinstance(design, MemoryDesign):
        raise InputError("a memory's latency, bandwidth and bursts mean nothing to streams; set interface: axi")
    return design


def dense_places(operands: Mapping[str, Operand]) -> dict[str, Place]:
    """Row-major, each tensor on pages of its own."""
    places, address = {}, PAGE_BYTES
    for name, operand in operands.items():
        size = operand.dtype.itemsize
        places[name] = operand.place(address, [size * prod(operand.shape[n + 1 :]) for n in range(len(operand.shape))])
        address += -(-size * prod(operand.shape) // PAGE_BYTES) * PAGE_BYTES
    return places
