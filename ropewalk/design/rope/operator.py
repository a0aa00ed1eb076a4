"""The RoPE operator: a `rope` config with `interface: axi`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.config.schema import Config
from ropewalk.design.base import Job
from ropewalk.design.memory import Operand, Places
from ropewalk.design.rope import lowering
from ropewalk.design.rope.specification import rope_specification
from ropewalk.design.rope.stream import PER_JOB, RopeDesign, RopeJob
from ropewalk.design.specification import Specification, Tensor
from ropewalk.design.unit import DecodedJob, Unit
from ropewalk.dtypes import ElementType, Tensors
from ropewalk.graph.operations import Operation
from ropewalk.graph.sizes import Size
from ropewalk.graph.tensors import Placed
from ropewalk.hardware.bus import DEFAULT_MEMORY, MemoryTiming, Place, Traffic
from ropewalk.hardware.resources import Resources
from ropewalk.hardware.status import Status
from ropewalk.models.rope_descriptor import RopeError
from ropewalk.picture.rope_operator import operator_picture
from ropewalk.rope.operator import AXES, ID_TYPES, OperatorSpec
from ropewalk.rope.unit import TABLES
from ropewalk.spacetime.rope.traffic import predict_traffic


class RopeOperatorDesign(Unit, RopeDesign):
    """Its jobs are the stream unit's, with heads of any size. To work in place, give `y` the place of `x`."""

    title, in_place = "RoPE operator", "x"
    index_inputs = ("pos_ids",)

    def __init__(self, config: Config) -> None:
        Unit.__init__(self, config)
        RopeDesign.__init__(self, config)
        section = self.section
        pairs = (section.buffer_bytes or limits.ROPE_BUFFER_BYTES) // (2 * self.spec.dtype.storage.itemsize)
        if not pairs:
            raise InputError(f"rope.buffer_bytes: {section.buffer_bytes} bytes do not hold a pair of {section.dtype}")
        self.spec = replace(self.spec, head_dim=min(section.head_dim, 2 * pairs))
        self.hardware = self.operator = OperatorSpec(self.spec, section.cores, self.bus)
        self.registers = self.operator.registers
        self.macs = section.cores * section.lanes

    def engine(self) -> Any:
        from ropewalk.rtl.rope_operator.operator import RopeOperator

        return RopeOperator(self.operator)

    def specification(self) -> Specification:
        spec, tokens = self.spec, {"batch": "batch", "token": "seq"}
        core = rope_specification(self.title, spec, tokens, {"position": "table_rows"})
        ids = Tensor("pos_ids", "input", "the integer that pos_ids_type names", ("batch", "seq"), tuple(tokens))
        shapes = {"x": list(self.shape), "pos_ids": list(self.shape[:2]), "y": list(self.shape)}
        return replace(
            core,
            formula=(*core.formula, "A token's row is pos_ids[batch, token]."),
            tensors=(ids, *core.tensors),
            padding="Tensors need none. Heads and tables are contiguous, and the other axes have strides.",
            mapping=f"Cores: {self.operator.cores}, among which the heads are divided. Each has {spec.lanes} lanes, "
            f"and takes up to {self.operator.chunk_bytes:,} bytes of a head at a time.",
            latency=f"A job takes at least batch * seq * heads * rotary_dim / {2 * self.macs} cycles, and the trips to "
            "memory for the first position, its rows and the last result.",
            job={"settings": {x: int(getattr(self.command, x)) for x in PER_JOB}, "shapes": shapes},
        )

    def explain(self, timing: MemoryTiming = DEFAULT_MEMORY) -> dict[str, Any]:
        report = super().explain(timing)
        report["rope"]["buffer_bytes"] = self.operator.chunk_bytes
        return report

    def facts(self, report: dict[str, Any]) -> dict[str, str]:
        cores = f"{self.operator.cores}, taking up to {self.operator.chunk_bytes:,} bytes of a head at a time"
        return super().facts(report) | {"cores": cores}

    def cost(self, family: str = "xc7") -> Resources:
        from ropewalk.spacetime.costs.rope import estimate

        return estimate(self.operator, family)

    def picture(self) -> str:
        return operator_picture(self.name, self.operator, self.command)

    def job(self, tensors: Tensors, **changes: Any) -> RopeJob:
        job = super().job(tensors, **changes)
        job.predicted_cycles = self._predict_dense(job).cycles
        return job

    def blank_job(self) -> RopeJob:
        """The config's sizes with int64 ids for every token, as in `random_job`, and zeros that take no memory."""
        zero = np.zeros((), self.spec.dtype.storage)
        table = np.broadcast_to(zero, (min(2 * self.shape[1], limits.POSITIONS), self.command.rotary_dim // 2))
        inputs = {"x": np.broadcast_to(zero, self.shape), "pos_ids": np.broadcast_to(np.int64(0), self.shape[:2])}
        job = RopeJob(self.spec, self.command, inputs | dict.fromkeys(TABLES, table), self.section.theta)
        job.predicted_cycles = self._predict_dense(job).cycles
        return job

    def check_job(self, job: Job) -> None:
        super().check_job(job)
        shape = self.operands(job)["sin"].shape
        if "sin" not in job.inputs and prod(shape) > limits.TENSOR_ELEMENTS:
            raise InputError(
                f"pos_ids holds {shape[0] - 1:,}, and a table with every row up to it is past the limit of "
                f"{limits.TENSOR_ELEMENTS:,} elements; give sin and cos with only the rows in use, and number those"
            )

    def check_simulable(self) -> None:
        self.check_job(self.blank_job())

    def operands(self, job: Job) -> dict[str, Operand]:
        """Tables that the job does not bring end with the last row that it names."""
        assert isinstance(job, RopeJob)
        positions, dtype = job.inputs["pos_ids"], self.spec.dtype.storage
        rows = len(job.inputs["sin"]) if "sin" in job.inputs else int(positions.max()) + 1
        heads, table = Operand(job.output_shape, dtype), Operand((rows, job.settings.rotary_dim // 2), dtype)
        ids = Operand(positions.shape, positions.dtype.newbyteorder("<"))
        return {"x": heads, "pos_ids": ids, "sin": table, "cos": table, "y": heads}

    def contents(self, job: Job) -> Tensors:
        assert isinstance(job, RopeJob)
        if "sin" in job.inputs:
            return job.inputs
        rows, *made = job.lookup()
        shape = self.operands(job)["sin"].shape
        tables = {name: np.zeros(shape, self.spec.dtype.storage) for name in TABLES}
        for name, values in zip(TABLES, made, strict=True):
            tables[name][job.inputs["pos_ids"].ravel()] = values[rows.ravel()]
        return job.inputs | tables

    def settings(self, job: Job, places: Places) -> dict[str, int]:
        operands = self.operands(job)
        settings = dict(zip(("batch", "seq", "heads"), (1, *job.output_shape)[-4:-1], strict=True))
        settings |= {name: value for name, value in job.command.items() if name != "tokens"}
        settings["table_rows"] = operands["sin"].shape[0]
        settings["pos_ids_type"] = ID_TYPES.index(operands["pos_ids"].dtype.str[1:])
        for name, operand in operands.items():
            place = places[name]
            # The stride of an axis with one index means nothing, and one of 0 serves every batch.
            strides = [stride * (size > 1) for size, stride in zip(operand.shape, place.strides, strict=True)]
            if name in TABLES:
                _require_dense(name, operand, strides, axes=2, rule="a table must be contiguous")
                strides = []
            elif name == "pos_ids":
                strides = [0, *strides][-2:]
            else:
                _require_dense(name, operand, strides, axes=1, rule="a head must be contiguous")
                strides = [0, *strides][-4:-1]
            settings[f"{name}_address"] = place.address
            settings |= {f"{name}_{axis}_stride": stride for axis, stride in zip(AXES, strides, strict=False)}
        return settings

    def decode(self, settings: Mapping[str, int]) -> DecodedJob:
        dtype, shape = self.spec.dtype.storage, tuple(settings[x] for x in ("batch", "seq", "heads", "head_dim"))
        heads, table = Operand(shape, dtype), Operand((settings["table_rows"], settings["rotary_dim"] // 2), dtype)
        ids = Operand(shape[:2], np.dtype(f"<{ID_TYPES[settings['pos_ids_type']]}"))

        def place(name: str, axes: int, *inner: int) -> Place:
            return Place(settings[f"{name}_address"], (*(settings[f"{name}_{x}_stride"] for x in AXES[:axes]), *inner))

        places = {name: place(name, 3, dtype.itemsize) for name in "xy"} | {"pos_ids": place("pos_ids", 2)}
        places |= {name: place(name, 0, table.shape[1] * dtype.itemsize, dtype.itemsize) for name in TABLES}
        options = {name: settings[name] for name in PER_JOB}
        return DecodedJob({"x": heads, "pos_ids": ids, "sin": table, "cos": table, "y": heads}, places, options)

    def operand_types(self, operation: Operation) -> Mapping[str, Sequence[ElementType]] | None:
        return lowering.operand_types(self.spec.dtype, operation)

    def lower(
        self, operation: Operation, views: Mapping[str, Placed], constant: Callable[[str], int]
    ) -> Sequence[Mapping[str, Size]]:
        return [lowering.lower(operation, views)]

    def predict(self, job: Job, places: Places, timing: MemoryTiming) -> Traffic:
        ids = np.atleast_2d(job.inputs["pos_ids"])
        # A workload with no data has one id for millions of tokens, which must not be copied for each.
        ids = ids[tuple(slice(None if stride else 1) for stride in ids.strides)].astype(np.int64)
        return _predict(self.operator, tuple(self.settings(job, places).items()), ids.tobytes(), ids.shape, timing)

    def behaviour(self) -> object:
        return {"type": self.spec.dtype.name, "rounds to": self.spec.working_type.name}

    def _check_head(self, shape: tuple[int, ...]) -> None:
        limits.check("the size of a head", shape[-1], limits.HEAD_DIM)

    def _predict_dense(self, job: Job) -> Traffic:
        return self.predict(job, self.places(job), DEFAULT_MEMORY)


@lru_cache(maxsize=16)
def _predict(
    spec: OperatorSpec, settings: tuple[tuple[str, int], ...], ids: bytes, shape: tuple[int, ...], timing: MemoryTiming
) -> Traffic:
    """Remembered, as it takes longer than the native harness, and every layer of a model asks for the same."""
    return predict_traffic(spec, dict(settings), np.frombuffer(ids, np.int64).reshape(shape), timing)


def _require_dense(name: str, operand: Operand, strides: list[int], *, axes: int, rule: str) -> None:
    """The last `axes` axes leave no gap."""
    step = operand.dtype.itemsize
    for size, stride in list(zip(operand.shape, strides, strict=True))[: -axes - 1 : -1]:
        if size > 1 and stride != step:
            raise RopeError(Status.BAD_TENSOR_STRIDES, f"{name} has strides of {strides} bytes; {rule}")
        step *= size
