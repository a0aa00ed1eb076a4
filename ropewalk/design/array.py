"""A systolic array, and the sizes of its jobs."""

from dataclasses import asdict, replace
from math import prod
from typing import Any

import numpy as np

from ropewalk import limits
from ropewalk.config.nest import build_kernel, build_sum, check_bounds
from ropewalk.config.schema import Config
from ropewalk.design.array_job import ArrayJob, random_inputs
from ropewalk.design.base import Design, Job, Port
from ropewalk.design.values import convert, require
from ropewalk.dtypes import Tensors, whole
from ropewalk.errors import InputError
from ropewalk.kernel import Kernel
from ropewalk.spacetime import streams
from ropewalk.spacetime.choice import Goal, choose_schedule
from ropewalk.spacetime.dependence import check_uniform
from ropewalk.spacetime.flows import Flow
from ropewalk.spacetime.report import report, spacetime_keys, why_chosen
from ropewalk.spacetime.schedule import map_kernel
from ropewalk.statements import Bounds


class ArrayDesign(Design):
    def __init__(self, config: Config) -> None:
        assert config.kernel and config.spacetime
        self.config = config
        self.kernel = (build_sum if config.interface == "axi" else build_kernel)(config.kernel)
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
        result = {"name": self.name} | body | report(self.kernel, self.schedule, self.mapping)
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
        shapes = {x: tensors[x].shape for x in self.input_names if x in self.kernel.shapes and bounds}
        first = self.input_names[0]
        several = not self.kernel.is_sum and tensors[first].ndim == len(self.kernel.shape(first)) + 1
        batch = tensors[first].shape[:several]
        if 0 in batch:
            raise InputError("the inputs' first axis is empty; give at least one problem")
        kernel = self._resized({**self._bounds_from(tensors, len(batch)), **(bounds or {})}, strides or {}, shapes)
        for name in self.input_names:
            if tensors[name].shape != (*batch, *kernel.shape(name)):
                sizes = ", ".join(f"{loop}: {bound}" for loop, bound in kernel.loops.items())
                raise InputError(
                    f"{name} has shape {list(tensors[name].shape)}, but loops {{{sizes}}} need "
                    f"{[*batch, *kernel.shape(name)]}; change the tensor, kernel.loops or kernel.shapes"
                )
        job = self._job(kernel, batch)
        job.inputs = {name: convert(name, tensors[name], kernel.types[name]) for name in self.input_names}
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
            lanes = f"{across}: the element of {flow.access} that its PEs have in that step"
            order = {"beats": self.mapping.loops, "elements": [lanes if across else "nothing, as a beat has one"]}
        return Port(flow.name, flow.access.tensor, flow.type, flow.lanes * flow.words, order)

    def _free_axes(self, tensor: str) -> dict[int, str]:
        """The tensor's axes that are as long as a loop, each with that loop."""
        accesses = [access for access in self.kernel.accesses if access.tensor == tensor]
        sizes = self.kernel.shape(tensor)
        return {
            axis: loop
            for access in accesses
            for axis, subscript in enumerate(access.subscripts)
            if (loop := subscript.lone_loop) and sizes[axis] == self.kernel.loops[loop]
        }

    def _bounds_from(self, tensors: Tensors, batch_axes: int) -> dict[str, int]:
        bounds: dict[str, int] = {}
        first_seen: dict[str, str] = {}
        for access in self.kernel.accesses:
            name = access.tensor
            if name not in self.input_names:
                continue
            shape = tensors[name].shape[batch_axes:]
            if len(shape) != len(access.subscripts) or 0 in shape:
                raise InputError(
                    f"{name} has shape {list(shape)}; {access} needs {len(access.subscripts)} axes, none of them empty"
                )
            for axis, subscript in enumerate(access.subscripts):
                loop = subscript.lone_loop
                if loop is None or self.kernel.shape(name)[axis] != self.kernel.loops[loop]:
                    continue
                described = f"{access} has shape {list(shape)}, so {loop} is {shape[axis]}"
                if bounds.setdefault(loop, shape[axis]) != shape[axis]:
                    raise InputError(f"{first_seen[loop]}, but {described}; make the shapes agree")
                first_seen.setdefault(loop, described)
        return bounds

    def _resized(self, bounds: Bounds, strides: Bounds, given: dict[str, tuple[int, ...]]) -> Kernel:
        """The kernel of one job. A given shape follows the loops that span its axes."""
        bounds = {loop: whole(f"the bound of {loop}", bound) for loop, bound in bounds.items()}
        strides = {name: whole(f"the stride {name}", value) for name, value in strides.items()}
        for loop, bound in bounds.items():
            if loop not in self.kernel.loops or bound < 1:
                raise InputError(
                    f"{loop}: {bound} is no bound; the loops are {', '.join(self.kernel.loops)}, from 1 up"
                )
            limits.check(f"the bound of {loop}", bound, limits.BOUND)
            if bound > self.mapping.largest.get(loop, bound):
                most = ", ".join(f"{x}: {n}" for x, n in self.mapping.largest.items())
                raise InputError(f"{loop} would be {bound}, and this array is for up to {{{most}}}; build a larger one")
        loops = {**self.kernel.loops, **bounds}
        shapes = {}
        for tensor, shape in self.kernel.shapes.items():
            free = self._free_axes(tensor)
            shapes[tensor] = tuple(loops[free[axis]] if axis in free else size for axis, size in enumerate(shape))
        variant = tuple({**dict(zip(self.kernel.strides, self.kernel.variant, strict=True)), **strides}.values())
        if variant not in self.kernel.variants:
            raise InputError(f"strides {dict(strides)} are not among the config's; add them to kernel.strides")
        statements = self.kernel.variants[variant]
        kernel = replace(self.kernel, loops=loops, shapes=shapes | given, statements=statements, variant=variant)
        check_bounds(kernel)
        check_uniform(kernel)
        check_size(kernel)
        return kernel


def check_size(kernel: Kernel) -> None:
    """The limits on a job that no mapping can ease."""
    for tensor in (*kernel.inputs, *kernel.outputs):
        limits.check_tensor(tensor, kernel.shape(tensor))
    limits.check("the number of iterations", kernel.iterations, limits.MODEL_ITERATIONS)
    limits.check("the length of a sum", prod(kernel.loops[x] for x in kernel.reduction_loops), limits.MODEL_TERMS)
