"""Runs a program's jobs on the golden models, in the memory that its tensors make up."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError, LimitError
from ropewalk.design.base import Job
from ropewalk.design.memory import Operand
from ropewalk.design.unit import DecodedJob, Unit
from ropewalk.dtypes import Array, Tensors
from ropewalk.hardware.bus import MemoryTiming, Place, Traffic
from ropewalk.system.tensors import Layout


@dataclass(frozen=True)
class Prepared:
    """A job, with views of the memory that its tensors lie in. The bytes of a block have an axis of their own."""

    unit: Unit
    job: Job
    decoded: DecodedJob
    views: Tensors

    def apply(self) -> int | None:
        """Does it on what the memory holds now, and returns how many of its integer sums wrapped."""
        job = copy(self.job)
        job.inputs = {name: self.views[name].reshape(self.decoded.operands[name].shape) for name in job.inputs}
        for output, values in self.unit.expected(job).items():
            np.copyto(self.views[output], values.reshape(self.views[output].shape), where=self.unit.written(job))
        return job.wrapped


class Emulator:
    """`tensors` start as the `inputs`, or as zeros. Without `compute` they stay so, and only cycles are counted."""

    def __init__(
        self,
        units: Mapping[str, Unit],
        layout: Layout,
        inputs: Tensors,
        base: int,
        timing: MemoryTiming,
        *,
        compute: bool,
        cycle_limit: int | None = limits.SIM_CYCLES,
    ) -> None:
        self.cycle_limit = cycle_limit
        self.units, self.layout, self.base, self.timing, self.compute = units, layout, base, timing, compute
        self.tensors = {x.name: inputs[x.name] if x.is_input else x.initial() for x in layout.values()}
        self.written: dict[str, None] = {}
        # Of each job with integer sums.
        self.wrapped: list[int] = []
        # The traffic and the work of each job.
        self.jobs: list[tuple[Traffic, int]] = []
        self.work, self._cycles = dict.fromkeys(units, 0), 0
        # A loop may repeat a job many times.
        self._known: dict[tuple[object, ...], tuple[Traffic, int]] = {}

    def run(self, name: str, settings: Mapping[str, int]) -> int:
        """A `Runner`."""
        key = (name, *settings.values())
        if self.compute or key not in self._known:
            ready = self.prepare(name, settings)
            self._known[key] = ready.unit.predict(ready.job, ready.decoded.places, self.timing), ready.job.work
            if self.compute and (wrapped := ready.apply()) is not None:
                self.wrapped.append(wrapped)
        traffic, work = self._known[key]
        self.jobs.append((traffic, work))
        self._cycles += traffic.cycles
        if self.cycle_limit and self._cycles > self.cycle_limit * len(self.units):
            raise LimitError(
                f"the program still starts jobs after the limit of {self.cycle_limit:,} cycles; let it end sooner"
            )
        self.work[name] += work
        return traffic.cycles

    def prepare(self, name: str, settings: Mapping[str, int], like: Job | None = None) -> "Prepared":
        """`like` is an earlier job whose registers differed only in their addresses. It spares this one its checks."""
        unit = self.units[name]
        decoded = unit.decode(settings)
        for output in decoded.outputs or [unit.output.tensor]:
            self._own(self._tensor_at(output, decoded.places[output]))
        views = {x: self._unfolded(x, y, decoded.places[x]) for x, y in decoded.operands.items()}
        if like is None:
            starts = {self.base + x.offset: x.source for x in self.layout.values() if x.source and x.source[0] == name}
            texts = {x: starts[at.address][1] for x, at in decoded.places.items() if at.address in starts}
            like = unit.decoded_job(decoded, {x: views[x].reshape(y.shape) for x, y in decoded.operands.items()}, texts)
        return Prepared(unit, like, decoded, views)

    def _own(self, tensor: str) -> None:
        """The user's array must not change."""
        if self.layout[tensor].source:
            raise InputError(f"it writes to {tensor}, which is DATA; give the output a place of its own")
        if tensor not in self.written and self.layout[tensor].is_input:
            self.tensors[tensor] = self.tensors[tensor].copy()
        self.written[tensor] = None

    def _tensor_at(self, name: str, place: Place) -> str:
        if not self.layout:
            raise InputError("the program declares no tensor; give its source, with INPUT and OUTPUT, not a .hex file")
        for tensor in self.layout.values():
            if 0 <= place.address - self.base - tensor.offset < tensor.bytes:
                return tensor.name
        raise InputError(
            f"{name}_address is in no tensor that the program declares with INPUT or OUTPUT; set it with SET.BASE"
        )

    def _unfolded(self, name: str, operand: Operand, place: Place) -> Array:
        tensor = self.layout[self._tensor_at(name, place)]
        offset = place.address - self.base - tensor.offset
        if any(x % operand.dtype.itemsize for x in (offset, *place.strides)):
            raise InputError(f"an address or a stride of {name} is no multiple of {operand.dtype.itemsize} bytes")
        memory = np.ascontiguousarray(self.tensors[tensor.name]).reshape(-1).view(np.uint8)
        try:
            unfolded, at = operand.unfolded(place)
            return np.ndarray(unfolded.shape, operand.dtype, memory, offset, at.strides)
        except ValueError:
            raise InputError(
                f"{name}, of shape {list(operand.shape)} and strides {list(place.strides)}, ends past {tensor.name}"
            ) from None
