"""A job of a systolic array, and seeded data for one."""

from dataclasses import replace
from math import prod
from weakref import ref

import numpy as np

from ropewalk.design.array.stage_values import with_stage_values
from ropewalk.design.base import Job, Port
from ropewalk.design.values import random_values
from ropewalk.dtypes import Array, Tensors
from ropewalk.dtypes.cells import patterns
from ropewalk.models import nest, recurrence
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Access, Affine, Statement
from ropewalk.spacetime import streams
from ropewalk.spacetime.buffers import KEEP
from ropewalk.spacetime.cycles import predict
from ropewalk.spacetime.flows import Flow
from ropewalk.spacetime.mapping import Mapping


class ArrayJob(Job):
    """`batch` is empty for one problem. For several it holds their number, which is every tensor's first axis.

    A job that goes on `after` another sets `keep`. Its `inputs` then hold only the new rows of a stream that continues,
    and its `history` the rows before those.
    """

    # Among a config's `tile_shapes`. None leaves the choice to the cycle model.
    tile_shape: int | None = None

    def __init__(
        self, mapping: Mapping, kernel: Kernel, batch: tuple[int, ...] = (), after: "ArrayJob | None" = None
    ) -> None:
        self.mapping, self.kernel, self.batch, self.inputs = mapping, kernel, batch, {}
        self.follows, self.history = (ref(after), after._tails()) if after else (None, {})
        self.problems = prod(batch)
        self.command = mapping.command({**kernel.loops, KEEP: 1} if after else kernel.loops, self.problems)
        self.output_shape = self.shape(kernel.outputs[-1])
        self.work = self.problems * kernel.iterations
        self.predicted_cycles = predict(mapping, self.command).cycles

    def shape(self, tensor: str) -> tuple[int, ...]:
        if tensor in self.history:
            return next(x for x in self.mapping.buffers if x.flow.access.tensor == tensor).sent_shape(self.command)
        return (*self.batch, *self.kernel.shape(tensor))

    def _stream(self, tensor: str) -> Array:
        """Its history and then its new rows, an element to each place."""
        element, rows = self.kernel.types[tensor], self.inputs[tensor]
        if element.is_packed:
            rows = element.unpacked.from_bits(patterns(element, rows)[0][..., : self.shape(tensor)[-1]])
        return np.concatenate([self.history.get(tensor, rows[:0]), rows])

    def _tails(self) -> Tensors:
        """Of each stream that a next job would continue, the last rows that its windows can reach."""
        tails = {}
        for buffer, name in ((x, x.flow.access.tensor) for x in self.mapping.buffers):
            if buffer.overlap is not None:
                rows = self._stream(name)
                tails[name] = rows[max(len(rows) - max(buffer.overlap - buffer.reach[0].start, 0), 0) :].copy()
        return tails

    def _with_history(self) -> tuple[Kernel, Tensors]:
        """The ordinary job that has the same results: its streams start earlier, and its subscripts later."""
        kernel, inputs = self.kernel, dict(self.inputs)
        for name in self.history:
            inputs[name], types = self._stream(name), {**kernel.types, name: kernel.types[name].unpacked}
            later = Affine((), len(inputs[name]) - kernel.shape(name)[0])
            factors = [
                Access(name, (x.subscripts[0] + later, *x.subscripts[1:])) if x.tensor == name else x
                for x in kernel.statement.factors
            ]
            shapes = {**kernel.shapes, name: inputs[name].shape}
            kernel = replace(
                kernel, statements=(Statement.summing(kernel.output, factors),), shapes=shapes, types=types
            )
        return kernel, inputs

    def results(self) -> Tensors:
        """The golden model's value of each output."""
        kernel = self.kernel
        if kernel.is_sum:
            result, wrapped = nest.evaluate_with_overflow(*self._with_history(), self.mapping.reduction_order)
            self.wrapped = None if self.mapping.output.type.is_float else wrapped
            return {kernel.output.tensor: result}
        stacked = {name: x.reshape(self.problems, *kernel.shape(name)) for name, x in self.inputs.items()}
        return {name: x.reshape(self.shape(name)) for name, x in recurrence.evaluate(kernel, stacked).items()}

    def expected(self) -> Array:
        return self.results()[self.kernel.outputs[-1]]

    def beats(self, port: Port) -> int:
        return streams.beat_count(self.mapping, self._flow(port), self.command)

    def order(self, port: Port) -> Array:
        return streams.stream_order(self.mapping, self._flow(port), self.kernel, self.problems, keep=bool(self.follows))

    def patterns(self, port: Port) -> tuple[Array, Array]:
        """Without the unused end of a last cell."""
        codes, scales = super().patterns(port)
        return codes[..., : self.shape(port.tensor)[-1]], scales[..., : self.shape(port.tensor)[-1]]

    def outside(self, port: Port) -> Array | int:
        """An operand's zero point, as the grid meets it."""
        if not (flow := self.mapping.zero_points.get(port.name)) or self.mapping.buffer(self._flow(port)):
            return 0
        order, name = streams.stream_order(replace(self.mapping, buffers=()), flow, self.kernel), flow.access.tensor
        codes = patterns(flow.type, self.inputs[name])[0][..., : self.shape(name)[-1]]
        return np.where(order < 0, 0, codes.reshape(-1)[np.maximum(order, 0)])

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
    inputs = {x: random_values(rng, (*job.batch, *kernel.shape(x)), kernel.types[x], terms=terms) for x in summed}
    if not kernel.is_sum and kernel.result_type.is_float:
        # One extreme spoils most of a recurrence's results, so only the first of several problems has them.
        for values in inputs.values():
            ordinary = values[len(job.batch) :]
            ordinary[...] = rng.standard_normal(ordinary.shape)
    inputs = with_stage_values(rng, kernel, inputs, job.mapping.reduction_order)
    return inputs | {x: random_values(rng, job.shape(x), kernel.types[x], terms=terms) for x in job.history}
