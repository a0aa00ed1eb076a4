"""A systolic array on streams."""

import logging
from dataclasses import asdict, replace
from math import prod
from typing import Any

import numpy as np

from ropewalk.base import limits
from ropewalk.config.nest import build_kernel, require_sum
from ropewalk.config.schema import Config
from ropewalk.design.array.job import ArrayJob, random_inputs
from ropewalk.design.array.sizes import Shape, batch_of, bounds_from, check_shape, resized
from ropewalk.design.base import Design, Job, Port
from ropewalk.design.values import convert, require
from ropewalk.dtypes import Tensors
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Bounds
from ropewalk.spacetime import streams
from ropewalk.spacetime.choice import Goal, choose_schedule
from ropewalk.spacetime.flows import Flow
from ropewalk.spacetime.report import report, spacetime_keys, why_chosen
from ropewalk.spacetime.schedule import map_kernel

_log = logging.getLogger(__name__)


class ArrayDesign(Design):
    def __init__(self, config: Config) -> None:
        assert config.kernel and config.spacetime
        self.config = config
        self.kernel = build_kernel(config.kernel)
        self.kind = "sum" if self.kernel.is_sum else "recurrence"
        if config.interface == "axi":
            require_sum(self.kernel, "so it has only interface: stream")
        for loop in self.kernel.reduction_loops:
            if not any(access.uses(loop) for access in self.kernel.accesses):
                _log.warning("kernel.body: no subscript has %s, so each term is added once for every value of it", loop)
        self.schedule, self._finalists = choose_schedule(self.kernel, config.spacetime, self._goal())
        self.hardware = self.mapping = map_kernel(self.kernel, self.schedule)
        self.macs = self.mapping.macs
        self.ports = (
            *map(self._port, self.mapping.input_ports),
            *(replace(self._port(flow), is_output=True) for flow in self.mapping.output_ports),
        )
        self.command_fields = self.mapping.loops
        self.input_names = self.kernel.inputs

    def component(self) -> Any:
        from ropewalk.rtl.systolic.core import ArrayCore

        return ArrayCore(self.mapping)

    def explain(self) -> dict[str, Any]:
        section = self.config.kernel
        assert section
        body = (
            {"body": str(self.kernel.statement)}
            if self.kernel.is_sum
            else section.model_dump(include={"body", "domain"})
        )
        result = self.labels | body | report(self.kernel, self.schedule, self.mapping)
        if self.config.spacetime and self.config.spacetime.auto:
            result["why"] = why_chosen(self.kernel, self.config.spacetime.auto.pes, self._finalists)
        return result

    def picture(self) -> str:
        from ropewalk.picture.array import array_picture

        return array_picture(self.name, self.mapping)

    def resolved_config(self) -> Config:
        spacetime = spacetime_keys(self.kernel, self.schedule)
        return Config.model_validate(self._keys() | {"spacetime": spacetime})

    def expected(self, job: Job) -> Tensors:
        assert isinstance(job, ArrayJob)
        return job.results()

    def job(self, tensors: Tensors, bounds: Bounds | None = None, strides: Bounds | None = None) -> ArrayJob:
        """A loop that stands alone in a subscript takes its bound from the tensors, unless it is in `bounds`.

        With `bounds`, a tensor's own shape replaces the one in `kernel.shapes`. `strides` chooses among the config's
        `kernel.strides`; by default each has its first value. With one axis more, a recurrence's inputs hold several
        problems.
        """
        require(tensors, self.input_names)
        shapes = {name: tensors[name].shape for name in self.input_names}
        batch = batch_of(self.kernel, shapes)
        found = bounds_from(self.kernel, {name: shape[len(batch) :] for name, shape in shapes.items()})
        given = {name: shape for name, shape in shapes.items() if name in self.kernel.shapes and bounds}
        kernel = self._resized({**found, **(bounds or {})}, strides or {}, given)
        for name, shape in shapes.items():
            check_shape(kernel, name, shape, batch)
        job = self._job(kernel, batch)
        for name, shape in shapes.items():
            read = tensors[name] if shape == job.shape(name) else tensors[name][tuple(map(slice, job.shape(name)))]
            job.inputs[name] = convert(name, read, kernel.types[name])
        return job

    def random_job(
        self,
        rng: np.random.Generator,
        *,
        vary: bool = False,
        bounds: Bounds | None = None,
        strides: Bounds | None = None,
    ) -> ArrayJob:
        # Guards may not hold together at other bounds, so a recurrence varies its number of problems.
        batch = (int(rng.integers(2, 5)),) if vary and not self.kernel.is_sum else ()
        varied = self.kernel.loops.items() if vary and not batch else ()
        drawn = {loop: int(rng.integers(1, n, endpoint=True)) for loop, n in varied}
        variants = list(self.kernel.variants)
        variant = variants[rng.integers(len(variants))] if vary and variants[1:] else self.kernel.variant
        chosen = dict(zip(self.kernel.strides, variant, strict=True))
        job = self._job(self._resized({**drawn, **(bounds or {})}, {**chosen, **(strides or {})}, {}), batch)
        job.inputs = random_inputs(rng, job)
        return job

    def empty_job(self, bounds: Bounds, strides: Bounds) -> ArrayJob:
        """A job with no data, to check or predict before any is drawn."""
        return self._job(self._resized(bounds, strides, {}))

    def check_simulable(self) -> None:
        self.check_job(self._job(self.kernel))

    def _goal(self) -> Goal | None:
        """What defaults are tuned for, if not for the stream core's cycles."""
        return None

    def _job(self, kernel: Kernel, batch: tuple[int, ...] = ()) -> ArrayJob:
        if batch:
            limits.check("the number of iterations", batch[0] * prod(kernel.loops.values()), limits.TENSOR_ELEMENTS)
        # Strides change only which elements the streams carry.
        same = kernel.statements == self.mapping.statements
        return ArrayJob(self.mapping if same else map_kernel(kernel, self.schedule), kernel, batch)

    def _port(self, flow: Flow) -> Port:
        order: dict[str, Any] = {
            "access": str(flow.access),
            "beats": [asdict(d) | {"stops_at_bound": stops} for d, stops in streams.beat_digits(self.mapping, flow)],
            "elements": [asdict(digit) for digit in streams.lane_digits(self.mapping, flow)],
        }
        if self.mapping.placed:
            across = self.mapping.axes[1 - flow.along].loop
            accesses = self.kernel.points.uses(flow.name) if flow in self.mapping.outputs else [flow.access]
            lanes = f"{across}: the element of {' or '.join(map(str, accesses))} that its PEs have in that step"
            order = {"beats": self.mapping.loops, "elements": [lanes if across else "nothing, as a beat has one"]}
        return Port(flow.name, flow.access.tensor, flow.type, flow.lanes * flow.words, order)

    def _resized(self, bounds: Bounds, strides: Bounds, shapes: dict[str, Shape]) -> Kernel:
        return resized(self.kernel, self.mapping.largest, bounds, strides, shapes)
