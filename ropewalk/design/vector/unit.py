"""A vector unit."""

from collections.abc import Callable, Collection, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.config.schema import Config
from ropewalk.design.base import Job, Port
from ropewalk.design.memory import Operand, Places, dense_places
from ropewalk.design.specification import Specification
from ropewalk.design.unit import DecodedJob, Unit
from ropewalk.design.values import convert, holds_bytes, random_values, require, value_shape
from ropewalk.design.vector import lowering
from ropewalk.design.vector.job import Compiled, Held, VectorJob
from ropewalk.design.vector.specification import sum_order, vector_facts, vector_specification
from ropewalk.dtypes import UINT8, BlockType, ElementType, Outline, Tensors, element_type
from ropewalk.graph.operations import Operation
from ropewalk.graph.sizes import Size
from ropewalk.graph.tensors import Placed
from ropewalk.hardware.bus import DEFAULT_MEMORY, MemoryTiming, Place, Traffic
from ropewalk.hardware.resources import Resources
from ropewalk.spacetime import vector_timing
from ropewalk.vector import program
from ropewalk.vector.body import Body
from ropewalk.vector.spec import CHUNKS_HELD, INPUTS, OUTPUTS, VectorSpec, type_code
from ropewalk.vector.values import AXES, Shape, broadcast

# The compiled body among a job's operands. No tensor can have this name.
BODY = ".body"


class VectorUnit(Unit):
    kind, title, operation = "vector", "vector unit", "element"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.section = section = config.vector
        self.types = {name: element_type(x) for name, x in section.types.items()}
        formats = {*map(element_type, section.formats or section.types.values())}
        for element in (x for x in formats if x.is_packed and not isinstance(x, BlockType)):
            raise InputError(f"vector: the unit does not take {element}; use {element.unpacked}")
        self.hardware = self.spec = VectorSpec(section.lanes, tuple(sorted(formats, key=type_code)), self.bus)
        if self.spec.widest > self.bus.bytes:
            raise InputError("bus.width: an element of 8 bytes needs a bus of 64 bits or more; raise it")
        with located("vector.body"):
            self.body = Body(section.body, self.types)
        for key, names, known in (
            ("types", self.types, {**self.body.inputs, **self.body.outputs}),
            ("shapes", section.shapes, self.body.inputs),
        ):
            for name in (x for x in names if x not in known):
                raise InputError(f'vector.{key}: "{name}" is none of the body\'s {", ".join(known)}; remove it')
        for name, shape in section.shapes.items():
            pairs = zip(shape[::-1], section.shape[::-1], strict=False)
            if len(shape) > len(section.shape) or any(a not in (1, b) for a, b in pairs):
                with located("vector.body"):
                    raise self.body.refusal(
                        name, f"{name} has shape {shape}, which does not broadcast to {section.shape}"
                    )
        self.macs, self.input_names = section.lanes, tuple(self.body.inputs)
        outputs = (Port(x, x, _in_numpy(self.types[x]), is_output=True) for x in self.body.outputs)
        self.ports = (*(Port(x, x, self.types[x]) for x in self.input_names), *outputs)
        with located("vector.body"):
            self.blank_job()

    @property
    def registers(self) -> Any:  # type: ignore[override]
        return self.spec.registers

    def engine(self) -> Any:
        from ropewalk.rtl.vector.engine import VectorEngine

        return VectorEngine(self.spec)

    def behaviour(self) -> object:
        """The lanes set the order of a sum. The formats are among the registers' choices."""
        return {"vector": 1, "lanes": self.spec.lanes}

    def specification(self) -> Specification:
        job = self.blank_job()
        return vector_specification(self.spec, job, self.predict(job, self.places(job), DEFAULT_MEMORY).cycles)

    def explain(self, timing: MemoryTiming = DEFAULT_MEMORY) -> dict[str, Any]:
        job, report = self.blank_job(), super().explain(timing)
        instructions = [x for x in job.compiled.entries if not x.is_constant]
        return report | {
            "body": self.section.body,
            "shape": list(job.shape),
            "formats": [x.name for x in self.spec.formats],
            "tensors": {
                slot: {"name": x.name, "type": x.type.name, "shape": list(x.shape)} for slot, x in job.tensors.items()
            },
            "passes": job.compiled.passes,
            "instructions": {
                "element": sum(not x.is_scalar for x in instructions),
                "row": sum(x.is_scalar for x in instructions),
            },
            "longest_row_held": CHUNKS_HELD * self.spec.chunk,
            "reduction_order": sum_order(self.spec),
            "program": job.compiled.encoded.hex(),
        }

    def facts(self, report: dict[str, Any]) -> dict[str, str]:
        return vector_facts(self.spec, report)

    def picture(self) -> str:
        from ropewalk.picture.vector import vector_picture

        return vector_picture(self.name, self.spec)

    def cost(self, family: str = "xc7") -> Resources:
        from ropewalk.spacetime.costs.vector import estimate

        return estimate(self.spec, family)

    def job(
        self,
        tensors: Tensors,
        body: str | Sequence[str] | None = None,
        types: Mapping[str, str] | None = None,
        shapes: Mapping[str, Sequence[int]] | None = None,
    ) -> VectorJob:
        """With a `body` of its own, its tensors are those in `tensors` and `types`, and the config's outputs.

        A tensor's type is from `types`, or else the config's; with a body of its own, its array's comes before the
        config's. `shapes` counts the elements of a tensor that is given as the bytes of blocks.
        """
        arrays, named = {name: np.atleast_1d(x) for name, x in tensors.items()}, types or {}
        known = {name: self.types[name] for name in self.body.outputs} if body else dict(self.types)
        known |= {name: _type_of(name, x) for name, x in arrays.items() if body and name not in named}
        known |= {name: _named_type(name, x) for name, x in named.items()}
        parsed = Body(body, known) if body else self.body
        require(arrays, tuple(parsed.inputs))
        for name in (x for x in named if x not in {**arrays, **parsed.outputs}):
            raise InputError(f'types: the body has no tensor named "{name}"')
        # A body without inputs fills the output that is given.
        given = {name: arrays[name] for name in parsed.inputs or parsed.outputs if name in arrays}
        sizes = {name: x.shape for name, x in given.items() if not holds_bytes(x, known[name])}
        usual = max((x[-1] for x in sizes.values() if x[-1] > 1), default=self.section.shape[-1])
        for name in [x for x in given if x not in sizes]:
            sizes[name] = value_shape(name, known[name], given[name].shape, (shapes or {}).get(name, [usual])[-1])
        whole = parsed.job_shape(sizes) if parsed.inputs else next(iter(sizes.values()), tuple(self.section.shape))
        job = self._job(parsed, known, {name: sizes[name] for name in parsed.inputs}, whole)
        job.inputs = {name: convert(name, given[name], known[name]) for name in parsed.inputs}
        return job

    def packed_tensors(self, given: Collection[str]) -> Collection[str]:
        return given

    def blank_job(self) -> VectorJob:
        job = self._seeded(tuple(self.section.shape))
        job.inputs = {x.name: Outline.of(x.type.stored_shape(x.shape), x.type.storage) for x in job.read}
        return job

    def random_job(
        self, rng: np.random.Generator, *, vary: bool = False, shape: Sequence[int] | None = None
    ) -> VectorJob:
        drawn = (int(rng.integers(1, size, endpoint=True)) if vary else size for size in self.section.shape)
        job = self._seeded(tuple(shape or drawn))
        job.inputs = {x.name: random_values(rng, x.shape, x.type, terms=4 * job.shape[-1]) for x in job.read}
        return job

    def small_job(self, rng: np.random.Generator) -> VectorJob:
        *outer, row = self.section.shape
        return self.random_job(rng, shape=[*(min(size, 2) for size in outer), min(row, self.spec.chunk + 3)])

    def check_simulable(self) -> None:
        self.check_job(self.blank_job())

    def _seeded(self, whole: Shape) -> VectorJob:
        """The config's body at other sizes. An input with a shape of its own follows on the axes that it has."""
        shapes = {name: tuple(self.section.shapes.get(name, self.section.shape)) for name in self.input_names}
        whole = broadcast(whole, (1,) * len(self.section.shape))
        shapes = {
            name: tuple(b if a > 1 else 1 for a, b in zip(x, whole[-len(x) :], strict=True))
            for name, x in shapes.items()
        }
        return self._job(self.body, self.types, shapes, self.body.job_shape(shapes) if shapes else whole)

    def _job(
        self, body: Body, types: Mapping[str, ElementType], shapes: Mapping[str, Shape], whole: Shape
    ) -> VectorJob:
        limits.check("a size of the job", max(whole), limits.VECTOR_SIZE)
        limits.check_tensor("the job", whole)
        compiled = Compiled(body, shapes, whole)
        for names, formats, verb in (
            (body.inputs, self.spec.formats, "read"),
            (body.outputs, self.spec.written, "write"),
        ):
            for name in (x for x in names if types[x] not in formats):
                remedy = "use q8_0 or an MX type" if types[name] in self.spec.formats else "add it to vector.formats"
                raise body.refusal(name, f"{name} is {types[name]}, which this unit cannot {verb}; {remedy}")
        for name in (x for x in body.inputs if types[x].is_packed and shapes[x][-1] < whole[-1]):
            raise body.refusal(
                name, f"{name} is in blocks, which do not broadcast along the row; give it a scalar type"
            )
        for name in (
            x for slot, x in zip(OUTPUTS, body.outputs, strict=False) if types[x].is_packed and slot in compiled.narrow
        ):
            raise body.refusal(name, f"{name} has one value for a row, which is no block; give it a scalar type")
        for name in (x for x in body.outputs if x in shapes and shapes[x] != compiled.output_shapes[x]):
            raise body.refusal(name, f"{name} is read and written, but with different shapes; use another name for one")
        for name in (x for x in body.outputs if x in shapes and prod(shapes[x][:-1]) < prod(whole[:-1])):
            raise body.refusal(name, f"{name} is written, but later rows still read it; assign to another name")
        held = {slot: Held(x, types[x], shapes[x]) for slot, x in zip(INPUTS, body.inputs, strict=False)}
        held |= {
            slot: Held(x, types[x], y) for slot, (x, y) in zip(OUTPUTS, compiled.output_shapes.items(), strict=False)
        }
        job = VectorJob(compiled, whole, held, self.spec.lanes, {})
        job.predicted_cycles = self.predict(job, dense_places(self.operands(job)), DEFAULT_MEMORY).cycles
        return job

    def operands(self, job: Job) -> dict[str, Operand]:
        own = _own(job)
        words = Operand((len(own.compiled.encoded) // program.ENTRY_BYTES,), np.dtype("<u8"))
        return {BODY: words} | {x.name: Operand.of(x.type, x.shape) for x in own.tensors.values()}

    def contents(self, job: Job) -> Tensors:
        return job.inputs | {BODY: np.frombuffer(_own(job).compiled.encoded, "<u8")}

    def outputs(self, job: Job) -> dict[str, ElementType]:
        return {x.name: _in_numpy(x.type) for x in _own(job).written}

    def tensor_types(self, job: Job) -> dict[str, ElementType]:
        return {x.name: x.type for x in _own(job).tensors.values()}

    def expected(self, job: Job) -> Tensors:
        return _own(job).results

    def in_place_inputs(self, job: Job) -> Collection[str]:
        """A chunk is read before its results are written, and a row's last pass is the only one that writes."""
        own = _own(job)
        return [x.name for x in own.read if prod(x.shape) == own.work]

    def constants(self, job: Job) -> dict[str, str]:
        return {BODY: _own(job).compiled.text}

    def constant(self, text: str) -> bytes:
        return Compiled.of_text(text).encoded

    def address_registers(self, job: Job) -> dict[str, str]:
        return {"body_address": BODY} | {f"{slot}_address": x.name for slot, x in _own(job).tensors.items()}

    def settings(self, job: Job, places: Places) -> dict[str, int]:
        own = _own(job)
        if places[BODY].strides != (program.ENTRY_BYTES,):
            raise InputError(f"the compiled body has gaps; give {BODY} a stride of {program.ENTRY_BYTES} bytes")
        settings = {x.name: 0 for x in self.registers.job} | dict(own.command)
        settings |= {"body_address": places[BODY].address, "body_passes": own.compiled.passes}
        settings["body_lines"] = len(own.compiled.encoded) // program.LINE_BYTES
        for slot, (element, place) in _placed(own, places).items():
            settings |= {f"{slot}_type": type_code(element), f"{slot}_address": place.address}
            settings |= {f"{slot}_stride{n}": stride for n, stride in enumerate(place.strides)}
        return settings

    def decode(self, settings: Mapping[str, int]) -> DecodedJob:
        types, sizes = {type_code(x): x for x in self.spec.formats}, tuple(settings[f"size{n}"] for n in range(AXES))
        held, places = {}, {"body": Place(settings["body_address"], (program.ENTRY_BYTES,))}
        for slot in (x for x in (*INPUTS, *OUTPUTS) if settings[f"{x}_type"]):
            if (element := types.get(settings[f"{slot}_type"])) is None:
                raise InputError(f"{slot}_type is {settings[f'{slot}_type']}, which is no format of this unit")
            places[slot] = Place(settings[f"{slot}_address"], tuple(settings[f"{slot}_stride{n}"] for n in range(AXES)))
            moves = (*places[slot].strides[:-1], places[slot].strides[-1] or element.is_packed)
            held[slot] = Held(
                slot, element, tuple(size if moved else 1 for size, moved in zip(sizes, moves, strict=True))
            )
        operands = {
            "body": Operand((settings["body_lines"] * program.LINE_BYTES // program.ENTRY_BYTES,), np.dtype("<u8"))
        }
        operands |= {slot: Operand.of(x.type, x.shape) for slot, x in held.items()}
        options = {"shape": sizes, "tensors": held, "passes": settings["body_passes"]}
        return DecodedJob(operands, places, options, tuple(x for x in held if x in OUTPUTS))

    def decoded_job(self, decoded: DecodedJob, views: Tensors, texts: Mapping[str, str]) -> Job:
        if "body" not in texts:
            raise InputError("body_address is not that of a DATA line, so the model cannot tell what the job computes")
        compiled, held = Compiled.of_text(texts["body"]), decoded.options["tensors"]
        inputs = texts["body"].partition("->")[0].replace(",", " ").split()
        wanted = {"lines": len(compiled.encoded) // program.LINE_BYTES, "passes": compiled.passes}
        if list(wanted.values()) != [views["body"].nbytes // program.LINE_BYTES, decoded.options["passes"]]:
            raise InputError("set body_lines to {lines} and body_passes to {passes} for this body".format_map(wanted))
        if list(held) != (slots := [*INPUTS[: len(inputs)], *OUTPUTS[: len(compiled.outputs)]]):
            raise InputError(f"this body has {', '.join(slots)}; give those a type, and the others 0")
        for slot in (x for x in compiled.narrow if held[x].shape[-1] > 1):
            raise InputError(f"{slot} has one element for each row in this body; set {slot}_stride{AXES - 1} to 0")
        given = {slot: convert(slot, views[slot], x.type) for slot, x in held.items() if slot in INPUTS}
        return VectorJob(compiled, decoded.options["shape"], held, self.spec.lanes, given)

    def operand_types(self, operation: Operation) -> Mapping[str, Sequence[ElementType]] | None:
        return lowering.operand_types(self.spec, operation)

    def lower(
        self, operation: Operation, views: Mapping[str, Placed], constant: Callable[[str], int]
    ) -> Sequence[Mapping[str, Size]]:
        return list(lowering.lower(operation, views, constant))

    def predict(self, job: Job, places: Places, timing: MemoryTiming) -> Traffic:
        own = _own(job)
        return vector_timing.predict_traffic(self.spec, own.compiled.entries, own.sizes, _placed(own, places), timing)


def _placed(job: VectorJob, places: Places) -> dict[str, vector_timing.Tensor]:
    """With a stride for each of the unit's axes, which is 0 where the tensor broadcasts."""
    found = {}
    for slot, x in job.tensors.items():
        strides = [stride * (size > 1) for size, stride in zip(x.shape, places[x.name].strides, strict=True)]
        found[slot] = vector_timing.Tensor(x.type, Place(places[x.name].address, (*[0] * AXES, *strides)[-AXES:]))
    return found


def _in_numpy(element: ElementType) -> ElementType:
    return UINT8 if element.is_packed else element


def _type_of(name: str, values: np.ndarray[Any, Any]) -> ElementType:
    return _named_type(name, {"float64": "f32"}.get(values.dtype.name, values.dtype.name))


def _named_type(tensor: str, name: str) -> ElementType:
    try:
        return element_type(str(name))
    except ValueError as error:
        raise InputError(f"{tensor}: {error}") from None


def _own(job: Job) -> VectorJob:
    assert isinstance(job, VectorJob)
    return job
