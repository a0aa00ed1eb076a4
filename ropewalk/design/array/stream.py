"""A systolic array on streams."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import asdict, replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.config.nest import build_kernel, require_sum
from ropewalk.config.schema import Config
from ropewalk.design.array.job import ArrayJob, random_inputs
from ropewalk.design.array.sizes import (
    Shape,
    batch_of,
    bounds_from,
    check_for_any_mapping,
    check_kept,
    check_shape,
    least_bounds,
    resized,
    shapes_of,
    with_choices,
)
from ropewalk.design.array.small_job import small_kernel
from ropewalk.design.array.specification import array_specification, command_notes, in_bounds
from ropewalk.design.base import Design, Job, Port
from ropewalk.design.specification import Specification
from ropewalk.design.values import convert, holds_bytes, require
from ropewalk.dtypes import Tensors
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Bounds
from ropewalk.spacetime import streams
from ropewalk.spacetime.buffers import KEEP
from ropewalk.spacetime.choice import Goal, choose_schedule
from ropewalk.spacetime.dependence import check_uniform
from ropewalk.spacetime.flows import Flow
from ropewalk.spacetime.mapping import Mapping as ArrayMapping
from ropewalk.spacetime.recurrence.place import RecurrenceMapping
from ropewalk.spacetime.report import overflow_warning, report, spacetime_keys, why_chosen
from ropewalk.spacetime.schedule import map_kernel

_log = logging.getLogger(__name__)

_NOTES = {
    "sum": (
        f"Each field is the bound of that loop, from 1 to {limits.BOUND}. The formula adds `_bound` to its name.",
        """\
A stream's table is a nest of counters, outermost first: those of the beats, then those of the elements in a beat,
from the low bits. Each starts at 0, and a loop's index is the sum of its counters times their steps. A counter that
stops at the bound ends as soon as that index would reach the loop's bound.

An element whose index is past a bound is padding: any value will do in an input, and none is promised in the output.
Send 0 for an element that lies outside its tensor's shape, and for its scale; or its zero point, if it has one.""",
    ),
    "recurrence": (
        f"The number of problems runs from 1 to {limits.BOUND}. "
        "The other field is the bound of the loop that is time, from 1 to the config's. "
        "The formula adds `_bound` to their names.",
        """\
Every stream has one beat for each step of each problem. A lane with no element in that step is padding: any value will
do in an input, and none is promised in an output. For a smaller problem, use the first lanes.""",
    ),
}


class ArrayDesign(Design):
    title, operation = "array", "multiply-add"

    def __init__(self, config: Config) -> None:
        self.config = config
        self.kernel = _kernel(config)
        self.kind = "sum" if self.kernel.is_sum else "recurrence"
        self.command_notes, self.order_notes = _NOTES[self.kind]
        if config.interface == "axi":
            require_sum(self.kernel, "so it has only interface: stream")
            if config.spacetime.once:
                _log.warning("ignoring spacetime.once: with interface: axi, the tile memories hold the inputs")
        elif listed := next(iter(self.kernel.listed), None):
            raise InputError(
                f"kernel.types.{listed}: a job chooses a type by a register; set interface: axi, or give one type"
            )
        elif config.spacetime.tile_shapes:
            raise InputError("spacetime.tile_shapes: a job chooses one by a register; set interface: axi, or give none")
        elif config.spacetime.on_chip_bytes and not config.spacetime.once:
            _log.warning("ignoring spacetime.on_chip_bytes: this design has streams; for tiles, set interface: axi")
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
        self.command_fields = (*self.mapping.loops, *[KEEP] * bool(self.mapping.buffers))
        if self.mapping.buffers:
            self.command_notes += f" {command_notes(self.mapping)}"
        self.input_names = self.kernel.inputs

    def component(self) -> Any:
        from ropewalk.rtl.systolic.core import ArrayCore

        return ArrayCore(self.mapping)

    def specification(self) -> Specification:
        return array_specification(self.kernel, self.mapping)

    def explain(self) -> dict[str, Any]:
        section = self.config.kernel
        body = (
            {"body": str(self.kernel.statement)}
            if self.kernel.is_sum
            else section.model_dump(include={"body", "domain"})
        )
        result = self.labels | body | report(self.kernel, self.schedule, self.mapping)
        if warning := overflow_warning(self.kernel):
            _log.warning("%s", warning)
        if self.config.spacetime.auto:
            result["why"] = why_chosen(self.kernel, self.config.spacetime.auto.pes, self._finalists)
        return result

    def summary(self, report: dict[str, Any]) -> str:
        from ropewalk.design.array.summary import array_summary

        return array_summary(report, self.mapping)

    def picture(self) -> str:
        from ropewalk.picture.array import array_picture

        return array_picture(self.name, self.mapping)

    def resolved_sections(self) -> dict[str, Any]:
        return super().resolved_sections() | {"spacetime": spacetime_keys(self.kernel, self.schedule)}

    def expected(self, job: Job) -> Tensors:
        assert isinstance(job, ArrayJob)
        return job.results()

    def job(
        self,
        tensors: Tensors,
        bounds: Bounds | None = None,
        strides: Bounds | None = None,
        types: Mapping[str, str] | None = None,
        shapes: Mapping[str, Shape] | None = None,
        after: ArrayJob | None = None,
    ) -> ArrayJob:
        """A loop that stands alone in a subscript takes its bound from the tensors, unless it is in `bounds`.

        With `bounds`, a tensor's own shape replaces the one in `kernel.shapes`; `shapes` gives that for one whose bytes
        leave it open. `strides` and `types` choose among the config's lists; by default each has its first value. With
        one axis more, a recurrence's inputs hold several problems. With `spacetime.once`, a job may go on `after` the
        last: it keeps that one's taps, and a stream's tensor holds only its new rows.
        """
        tensors, kept = {name: np.asanyarray(x) for name, x in tensors.items()}, self._kept(after)
        for name in (
            x
            for x in kept
            if x in tensors and convert(x, tensors[x], self.kernel.types[x]).tobytes() != kept[x].tobytes()
        ):
            raise InputError(f"{name} is kept from the job before; leave it out, or leave out after")
        require(tensors := {**tensors, **kept}, self.input_names)
        kernel, bounds, strides = with_choices(self.kernel, types or {}), bounds or {}, strides or {}
        shapes = shapes_of(kernel, tensors, bounds, strides, shapes or {})
        batch = batch_of(kernel, shapes)
        for name, buffer in ((x.flow.access.tensor, x) for x in self.mapping.buffers if after):
            shapes[name] = (shapes[name][0] + (buffer.overlap or 0), *shapes[name][1:])
        found = bounds_from(kernel, {name: shape[len(batch) :] for name, shape in shapes.items()})
        given = {
            name: shape
            for name, shape in shapes.items()
            if name in kernel.shapes and bounds and not kernel.shapes_follow
        }
        kernel = self._resized({**found, **bounds}, strides, given, types)
        for name, shape in shapes.items():
            check_shape(kernel, name, shape, batch)
        job = self._following(kernel, after) if after else self._job(kernel, batch)
        for name, shape in shapes.items():
            element, read = kernel.types[name], tensors[name]
            if shape != job.shape(name) and name not in job.history:
                used = element.stored_shape(job.shape(name)) if holds_bytes(read, element) else job.shape(name)
                read = read[tuple(map(slice, used))]
            job.inputs[name] = convert(name, read, element)
        return job

    def random_job(
        self,
        rng: np.random.Generator,
        *,
        vary: bool = False,
        bounds: Bounds | None = None,
        strides: Bounds | None = None,
        types: Mapping[str, str] | None = None,
        after: ArrayJob | None = None,
    ) -> ArrayJob:
        # Guards may not hold together at other bounds, so a recurrence varies its number of problems.
        batch = (int(rng.integers(2, 5)),) if vary and not self.kernel.is_sum else ()
        varied = self.kernel.loops.items() if vary and not batch else ()
        least, kept = least_bounds(self.kernel), self._kept(after)
        drawn = {loop: int(rng.integers(least[loop], n, endpoint=True)) for loop, n in varied}
        drawn |= {x: n for x, n in after.kernel.loops.items() if x != self.mapping.digits[0].loop} if after else {}
        variants = list(self.kernel.variants)
        variant = variants[rng.integers(len(variants))] if vary and variants[1:] else self.kernel.variant
        chosen = dict(zip(self.kernel.strides, variant, strict=True))
        types = {x: y[rng.integers(len(y))].name for x, y in self.kernel.listed.items() if vary} | {**(types or {})}
        kernel = self._resized({**drawn, **(bounds or {})}, {**chosen, **(strides or {})}, {}, types)
        job = self._following(kernel, after) if after else self._job(kernel, batch)
        job.inputs = random_inputs(rng, job) | kept
        return job

    def next_job(self, rng: np.random.Generator, last: Job) -> Job:
        """With buffers, every other one goes on from the last, if that one's bounds allow it."""
        if self.mapping.buffers and isinstance(last, ArrayJob) and rng.random() < 0.5:
            with suppress(InputError):
                return self.random_job(rng, vary=True, after=last)
        return super().next_job(rng, last)

    def small_job(self, rng: np.random.Generator) -> ArrayJob | None:
        """A recurrence is not tiled, so its own size is small."""
        smaller = copy(self)
        if self.kernel.is_sum:
            if not (kernel := small_kernel(self.kernel, self.mapping, self.config.bus.address_bits)):
                return None
            if kernel.shapes_follow:
                return self.random_job(
                    rng, bounds={x: max(n, kernel.loops[x]) for x, n in least_bounds(self.kernel).items()}
                )
            smaller.kernel = kernel
        return smaller.random_job(rng)

    def empty_job(self, bounds: Bounds, strides: Bounds) -> ArrayJob:
        """A job with no data, to check or predict before any is drawn."""
        return self._job(self._resized(bounds, strides, {}))

    @classmethod
    def check_early(cls, config: Config, source: str, input_file: Path | None, *, simulated: bool) -> None:
        """The search for a mapping can take seconds."""
        from ropewalk.dtypes.tensor_files import tensor_outlines

        with located(source):
            kernel = _kernel(config)
            check_uniform(kernel)
        outlines = tensor_outlines(input_file, kernel.inputs) if input_file else None
        with located(input_file or source):
            check_for_any_mapping(kernel, outlines, config.spacetime.most_macs if simulated else None)

    def check_simulable(self) -> None:
        self.check_job(self._job(self.kernel))

    def _goal(self) -> Goal | None:
        """What defaults are tuned for, if not for the stream core's cycles."""
        return None

    def _job(self, kernel: Kernel, batch: tuple[int, ...] = ()) -> ArrayJob:
        if batch:
            limits.check("the number of iterations", batch[0] * prod(kernel.loops.values()), limits.TENSOR_ELEMENTS)
        return ArrayJob(self._mapping_of(kernel), kernel, batch)

    def _mapping_of(self, kernel: Kernel) -> ArrayMapping:
        """Strides change only which elements the streams carry."""
        same = kernel.statements == self.mapping.statements
        return (
            self.mapping
            if same
            else map_kernel(replace(kernel, loops=self.kernel.loops, shapes=self.kernel.shapes), self.schedule)
        )

    def _kept(self, after: ArrayJob | None) -> Tensors:
        """The inputs that a job takes from the one before."""
        if after and not (
            self.mapping.buffers and isinstance(after, ArrayJob) and after.mapping.buffers == self.mapping.buffers
        ):
            raise InputError("after: only a design with spacetime.once can go on from a job, which must be its own")
        return {
            x.flow.access.tensor: after.inputs[x.flow.access.tensor]
            for x in self.mapping.buffers
            if after and not x.step
        }

    def _following(self, kernel: Kernel, after: ArrayJob) -> ArrayJob:
        check_kept(self.kernel, self.mapping, after.kernel.loops, kernel.loops)
        return ArrayJob(self._mapping_of(kernel), kernel, after=after)

    def _port(self, flow: Flow) -> Port:
        order: dict[str, Any] = {
            "access": str(flow.access),
            "beats": [asdict(d) | {"stops_at_bound": stops} for d, stops in streams.beat_digits(self.mapping, flow)],
            "elements": [asdict(digit) for digit in streams.lane_digits(self.mapping, flow)],
        }
        if isinstance(self.mapping, RecurrenceMapping):
            across = self.mapping.axes[1 - flow.along].loop
            accesses = self.kernel.points.uses(flow.name) if flow in self.mapping.outputs else [flow.access]
            lanes = f"{across}: the element of {' or '.join(map(str, accesses))} that its PEs have in that step"
            order = {"beats": self.mapping.loops, "elements": [lanes if across else "nothing, as a beat has one"]}
        if buffer := self.mapping.buffer(flow):
            sizes = [*map(in_bounds, buffer.sizes)]
            return Port(flow.name, flow.access.tensor, flow.type, buffer.port_lanes, {"row_major": sizes})
        port = Port(flow.name, flow.access.tensor, flow.type, flow.lanes * flow.words, order)
        return replace(port, scales=flow.lanes * flow.scales)

    def _resized(
        self, bounds: Bounds, strides: Bounds, shapes: dict[str, Shape], types: Mapping[str, str] | None = None
    ) -> Kernel:
        return resized(with_choices(self.kernel, types or {}), self.mapping.largest, bounds, strides, shapes)


def _kernel(config: Config) -> Kernel:
    return replace(build_kernel(config.kernel), shapes_follow=bool(config.spacetime.once and config.interface != "axi"))
