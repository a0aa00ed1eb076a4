"""A job of a systolic array, and seeded data for one."""

from dataclasses import replace
from math import prod

import numpy as np

from ropewalk.design.array.stage_values import with_stage_values
from ropewalk.design.base import Job, Port
from ropewalk.design.values import random_values
from ropewalk.dtypes import Array, Tensors
from ropewalk.models import nest, recurrence
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime import streams
from ropewalk.spacetime.cycles import predict
from ropewalk.spacetime.flows import Flow
from ropewalk.spacetime.mapping import Mapping


class ArrayJob(Job):
    """`batch` is empty for one problem. For several it holds their number, which is every tensor's first axis."""

    # Among a config's `tile_shapes`. None leaves the choice to the cycle model.
    tile_shape: int | None = None

    def __init__(self, mapping: Mapping, kernel: Kernel, batch: tuple[int, ...] = ()) -> None:
        self.mapping, self.kernel, self.batch, self.inputs = mapping, kernel, batch, {}
        self.problems = prod(batch)
        self.command = mapping.command(kernel.loops, self.problems)
        self.output_shape = self.shape(kernel.outputs[-1])
        self.work = self.problems * kernel.iterations
        self.predicted_cycles = predict(mapping, self.command).cycles

    def shape(self, tensor: str) -> tuple[int, ...]:
        return (*self.batch, *self.kernel.shape(tensor))

    def results(self) -> Tensors:
        """The golden model's value of each output."""
        kernel = self.kernel
        if kernel.is_sum:
            result, wrapped = nest.evaluate_with_overflow(kernel, self.inputs, self.mapping.reduction_order)
            self.wrapped = None if self.mapping.output.type.is_float else wrapped
            return {kernel.output.tensor: result}
        stacked = {name: x.reshape(self.problems, *kernel.shape(name)) for name, x in self.inputs.items()}
        return {name: x.reshape(self.shape(name)) for name, x in recurrence.evaluate(kernel, stacked).items()}

    def expected(self) -> Array:
        return self.results()[self.kernel.outputs[-1]]

    def beats(self, port: Port) -> int:
        return streams.beat_count(self.mapping, self._flow(port), self.command)

    def order(self, port: Port) -> Array:
        return streams.stream_order(self.mapping, self._flow(port), self.kernel, self.problems)

    def patterns(self, port: Port) -> tuple[Array, Array]:
        """Without the unused end of a last cell."""
        codes, scales = super().patterns(port)
        return codes[..., : self.shape(port.tensor)[-1]], scales[..., : self.shape(port.tensor)[-1]]

    def blank_output(self, port: Port) -> Array:
        # A strided output has elements that no iteration writes.
        if self.kernel.accumulate:
            return self.inputs[port.tensor].copy()
        return np.zeros(self.shape(port.tensor), port.type.storage)

    def _flow(self, port: Port) -> Flow:
        flows = self.mapping.output_ports if port.is_output else self.mapping.input_ports
        return next(flow for flow in flows if flow.name == port.name)


def random_inputs(rng: np.random.Generator, job: ArrayJob) -> Tensors:
    kernel = job.kernel
    terms = prod(kernel.loops[loop] for loop in kernel.reduction_loops)
    summed = replace(kernel, stage=None).inputs
    inputs = {x: random_values(rng, job.shape(x), kernel.types[x], terms=terms) for x in summed}
    if not kernel.is_sum and kernel.result_type.is_float:
        # One extreme spoils most of a recurrence's results, so only the first of several problems has them.
        for values in inputs.values():
            ordinary = values[len(job.batch) :]
            ordinary[...] = rng.standard_normal(ordinary.shape)
    return with_stage_values(rng, kernel, inputs, job.mapping.reduction_order)
