"""A job of a vector unit: a compiled body, and its tensors."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.design.base import Job
from ropewalk.dtypes import Array, ElementType, Tensors
from ropewalk.models import vector
from ropewalk.models.quantization import dequantize
from ropewalk.vector import program
from ropewalk.vector.body import Body
from ropewalk.vector.compiler import compile_values
from ropewalk.vector.spec import INPUTS, OUTPUTS
from ropewalk.vector.values import AXES, Shape, broadcast

_SIGNATURE = re.compile(r"([^:]*)->([^:]*):(.*)", re.S)


class Compiled:
    """A body for inputs of these shapes. Its program depends only on the rank, and on which inputs have rows of one."""

    def __init__(self, body: Body, shapes: Mapping[str, Shape], whole: Shape) -> None:
        row = whole[-1]
        if row == 1:
            # Rows of one element run the program of longer ones, so that the text alone decides it.
            shapes, whole = {name: (*x[:-1], 2) for name, x in shapes.items()}, (*whole[:-1], 2)
        graph, values = body.values(shapes, whole)
        self.outputs = list(values.values())
        # One of constants alone fills the job's shape.
        written = {name: x.shape or whole for name, x in values.items()}
        self.output_shapes = {name: (*x[:-1], min(x[-1], row)) for name, x in written.items()}
        slots = (*zip(INPUTS, shapes.values(), strict=False), *zip(OUTPUTS, written.values(), strict=False))
        # The registers of the tensors that have one element for each row.
        self.narrow = [slot for slot, shape in slots if shape[-1] == 1]
        self.entries = compile_values(graph, self.outputs)
        self.encoded = program.encode(self.entries)
        self.passes = sum(x.ends_pass for x in self.entries)
        inputs, outputs = ", ".join(x + "[1]" * (shapes[x][-1] == 1) for x in body.inputs), ", ".join(body.outputs)
        # As a program's `DATA` gives it.
        self.text = f"{inputs} -> {outputs}: {body.text(len(whole))}".strip()

    @classmethod
    @lru_cache(maxsize=256)
    def of_text(cls, text: str) -> "Compiled":
        if not (found := _SIGNATURE.fullmatch(text)):
            raise InputError("expected inputs, outputs and a body, as in x, s[1] -> y: t = x * s; y = t - max(t)")
        inputs, outputs = ([x for x in part.replace(" ", "").split(",") if x] for part in found.group(1, 2))
        shapes = {x.removesuffix("[1]"): (2,) * (AXES - 1) + (1 if x.endswith("[1]") else 2,) for x in inputs}
        body = Body(found[3].strip(), [*shapes, *outputs])
        if [list(body.inputs), list(body.outputs)] != [list(shapes), outputs]:
            listed = f"{', '.join(body.inputs)} -> {', '.join(body.outputs)}"
            raise InputError(f"list the tensors in the order in which the body first uses them: {listed}")
        return cls(body, shapes, (2,) * AXES)


@dataclass(frozen=True)
class Held:
    """A tensor of a job. `shape` counts elements."""

    name: str
    type: ElementType
    shape: Shape


@dataclass(eq=False)
class VectorJob(Job):
    """`tensors` are by the names of their registers, inputs first."""

    compiled: Compiled
    shape: Shape
    tensors: Mapping[str, Held]
    lanes: int
    inputs: Tensors

    def __post_init__(self) -> None:
        self.work, self.command = prod(self.shape), {f"size{n}": size for n, size in enumerate(self.sizes)}
        self.output_shape = self.written[-1].type.stored_shape(self.written[-1].shape)

    @property
    def sizes(self) -> Shape:
        return broadcast(self.shape, (1,) * AXES)

    @property
    def read(self) -> Sequence[Held]:
        return [x for slot, x in self.tensors.items() if slot.startswith("in")]

    @property
    def written(self) -> Sequence[Held]:
        return [x for slot, x in self.tensors.items() if slot.startswith("out")]

    @cached_property
    def results(self) -> Tensors:
        """The golden model's value of each output."""
        with np.errstate(invalid="ignore"):
            given = [dequantize(x.type, self.inputs[x.name])[..., : x.shape[-1]].astype(np.float32) for x in self.read]
        found = vector.evaluate(self.compiled.outputs, given, self.shape, self.lanes)
        results = {}
        for x, values in zip(self.written, found, strict=True):
            # Where an output has no stride, the last write stays.
            kept = (slice(-size, None) for size in broadcast(x.shape, (1,) * len(self.shape)))
            results[x.name] = vector.stored(values[tuple(kept)].reshape(x.shape), x.type)
        return results

    def expected(self) -> Array:
        return self.results[self.written[-1].name]
