"""A RoPE unit and its jobs."""

from dataclasses import asdict, fields, replace
from math import prod
from typing import Any

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.config.scaling import Scaling
from ropewalk.config.schema import Config
from ropewalk.design.base import Design, Job, Port
from ropewalk.design.rope.specification import rope_specification
from ropewalk.design.specification import Specification
from ropewalk.design.summary import pairs
from ropewalk.design.values import convert, random_values, require
from ropewalk.dtypes import Array, Tensors, element_type
from ropewalk.hardware.status import Status
from ropewalk.models import rope, rope_descriptor
from ropewalk.models.rope_descriptor import Descriptor, RopeError
from ropewalk.models.tables import rope_tables
from ropewalk.picture.rope import rope_picture
from ropewalk.rope.unit import TABLES, RopeCommand, RopeSpec, Style
from ropewalk.spacetime.rope import unit_timing
from ropewalk.spacetime.streams import PADDING

PER_JOB = ("style", "inverse", "rotary_dim", "rotary_offset")


def _descriptor(settings: RopeCommand, y: Array, x: Array, ids: Array, sin: Array, cos: Array) -> Descriptor:
    """Refuses tensors that InfiniCore would."""
    part = {"rotary_dim": settings.rotary_dim, "rotary_offset": settings.rotary_offset}
    return rope_descriptor.create(y, x, ids, sin, cos, settings.style, **part)


class RopeJob(Job):
    """Without tables among the inputs, it makes the rows that its positions name from `theta` and `scaling`."""

    def __init__(
        self, spec: RopeSpec, settings: RopeCommand, inputs: Tensors, theta: float, scaling: Scaling | None = None
    ) -> None:
        self.spec, self.settings, self.inputs, self.theta = spec, settings, inputs, theta
        self.scaling = scaling
        self.command = {name: int(value) for name, value in asdict(settings).items()}
        self.output_shape = inputs["x"].shape if inputs else ()
        self.work = settings.pairs
        self.predicted_cycles = unit_timing.predict_rope(spec, settings)

    def expected(self) -> Array:
        x, settings = self.inputs["x"], self.settings
        y = np.empty_like(x)
        tensors = (y, x, *self.lookup())
        rope.calculate(_descriptor(settings, *tensors), *tensors, rounding=self.spec.rounding, inverse=settings.inverse)
        return y

    def beats(self, port: Port) -> int:
        rows, length = self._rows(port)
        return rows * -(-length // port.elements)

    def order(self, port: Port) -> Array:
        rows, length = self._rows(port)
        column = np.arange(-(-length // port.elements) * port.elements)
        return np.where(column < length, np.arange(rows)[:, None] * length + column, PADDING).reshape(-1, port.elements)

    def source(self, port: Port) -> Array:
        if port.name not in TABLES:
            return super().source(port)
        rows, *tables = self.lookup()
        return tables[TABLES.index(port.name)][np.resize(rows, self.settings.tokens)]

    def _rows(self, port: Port) -> tuple[int, int]:
        settings = self.settings
        if port.name in TABLES:
            return settings.tokens, settings.rotary_dim // 2
        return settings.tokens * settings.heads, settings.head_dim

    def lookup(self) -> tuple[Array, Array, Array]:
        """Each token's row, and the two tables."""
        positions = self.inputs["pos_ids"]
        if "sin" in self.inputs:
            return positions, self.inputs["sin"], self.inputs["cos"]
        used, rows = np.unique(positions, return_inverse=True)
        return rows, *rope_tables(used, self.settings.rotary_dim, self.theta, self.spec.dtype, self.scaling)


class RopeDesign(Design):
    kind, title, operation = "rope", "RoPE unit", "pair"
    command_notes = f"""\
`tokens` and `heads` run from 1 to {limits.BOUND}, and `head_dim` up to the config's. The even number
`rotary_dim` of elements from `rotary_offset` is rotated, and must lie within the head. `style` is 0 for GPT-J's
neighbours and 1 for NeoX's halves; `inverse` is 0 or 1."""
    order_notes = """\
Each head, and each token's row of `rotary_dim / 2` sines or cosines, starts a new beat. The rest of its last beat is
padding: any value will do in an input, and none is promised in the output."""

    def __init__(self, config: Config) -> None:
        self.config, self.section = config, config.rope
        section, dtype = self.section, element_type(self.section.dtype)
        for key, is_set in (("cores", section.cores > 1), ("buffer_bytes", section.buffer_bytes)):
            if is_set and config.interface != "axi":
                raise InputError(
                    f"rope.{key}: only a design that reads memory has this; set interface: axi, or remove it"
                )
        if section.head_dim % 2:
            raise InputError(f"rope.head_dim: {section.head_dim} is odd; pairs need an even size")
        self.spec = RopeSpec(dtype, section.head_dim, section.lanes, section.rounding)
        self.hardware = self.spec
        self.shape = (section.shape.batch, section.shape.seq, section.shape.heads, section.head_dim)
        with located("rope.shape"):
            limits.check("the number of tokens", prod(self.shape[:2]), limits.BOUND)
        with located("rope.rotary_dim" if section.rotary_dim else "rope.rotary_offset"):
            self.command = self._settings(self.shape)
        self._check_scaling(self.command)
        self.macs = section.lanes
        heads = {"beats": ["token", "head", "part of the head"], "elements": ["index in the head"]}
        rows = {"beats": ["token", "part of its row"], "elements": ["pair"]}
        self.ports = (
            Port("x", "x", dtype, 2 * section.lanes, heads),
            *(Port(name, name, dtype, section.lanes, rows) for name in TABLES),
            Port("y", "y", dtype, 2 * section.lanes, heads, is_output=True),
        )
        self.command_fields = tuple(field.name for field in fields(RopeCommand))
        self.input_names = ("x", "pos_ids", *TABLES)

    @property
    def required_inputs(self) -> tuple[str, ...]:
        """Tables that are not given are made."""
        return self.input_names[:2]

    def component(self) -> Any:
        from ropewalk.rtl.rope.unit import RopeUnit

        return RopeUnit(self.spec)

    def specification(self) -> Specification:
        spec, command, tokens = self.spec, self.command, {"token": "tokens"}
        shapes = {name: [command.tokens, *self.shape[2:]] for name in "xy"}
        shapes |= {name: [command.tokens, command.rotary_dim // 2] for name in TABLES}
        one_head = unit_timing.predict_rope(spec, RopeCommand(1, 1, spec.head_dim, spec.head_dim))
        return replace(
            rope_specification(self.title, spec, tokens, tokens),
            padding="Each head, and each row of sin and cos, starts a new beat. The rest of its last beat is padding: "
            "any value will do in an input, and none is promised in the output.",
            mapping=f"{spec.lanes} lanes each rotate a pair a cycle, of heads with up to {spec.head_dim} elements.",
            latency=f"A job of one whole head takes {one_head} cycles, and each further head "
            f"ceil(head_dim / {2 * spec.lanes}) more.",
            job={
                "settings": {name: int(value) for name, value in asdict(command).items()},
                "shapes": shapes,
                "cycles": unit_timing.predict_rope(spec, command),
            },
        )

    def explain(self) -> dict[str, Any]:
        settings, cycles = self.command, unit_timing.predict_rope(self.spec, self.command)
        beats = unit_timing.head_beats(self.spec, settings.head_dim)
        limited = unit_timing.table_beats(self.spec, settings.rotary_dim) < beats
        return super().explain() | {
            "rope": self.section.model_dump() | {"rotary_dim": settings.rotary_dim},
            "cycles": cycles,
            "utilization": settings.pairs / (self.macs * cycles),
            "bottleneck": "x: elements that only pass through take beats too" if limited else "compute",
        }

    def facts(self, report: dict[str, Any]) -> dict[str, str]:
        rope = report["rope"]
        return {
            "lanes": f"{rope['lanes']} of {rope['dtype']}, rounding {rope['rounding']}",
            "head": f"{rope['head_dim']}, of which {rope['rotary_dim']} rotate from {rope['rotary_offset']} on",
            "pairing": rope["style"] + ", inverse" * rope["inverse"],
            "workload": pairs(rope["shape"]),
        }

    def picture(self) -> str:
        return rope_picture(self.name, self.spec, self.command)

    def job(self, tensors: Tensors, **changes: Any) -> RopeJob:
        """`changes` replace the config's `style`, `inverse`, `rotary_dim` or `rotary_offset` for this job."""
        has_tables = any(name in tensors for name in TABLES)
        require(tensors, self.input_names if has_tables else self.required_inputs)
        positions = tensors["pos_ids"]
        rope_descriptor.check_layout(tensors["x"], positions)
        settings = self._settings(tensors["x"].shape, **changes)
        floats = ("x", *TABLES) if has_tables else ("x",)
        inputs = {name: convert(name, tensors[name], self.spec.dtype) for name in floats}
        if has_tables:
            x, sin, cos = inputs.values()
            _descriptor(settings, x, x, positions, sin, cos)
        else:
            self._check_scaling(settings)
        rope_descriptor.check_positions(positions, len(inputs["sin"]) if has_tables else limits.POSITIONS)
        native = positions.astype(positions.dtype.newbyteorder("="))
        return RopeJob(self.spec, settings, inputs | {"pos_ids": native}, self.section.theta, self.section.scaling)

    def random_job(self, rng: np.random.Generator, *, vary: bool = False) -> RopeJob:
        shape: tuple[int, ...] = self.shape
        changes: dict[str, Any] = {}
        if vary:
            shape = (*(int(rng.integers(n) + 1) for n in shape[:3]), 2 * int(rng.integers(shape[3] // 2) + 1))
            rotary_dim = 2 * int(rng.integers(shape[3] // 2) + 1)
            changes = {
                "rotary_dim": rotary_dim,
                "rotary_offset": int(rng.integers(shape[3] - rotary_dim + 1)),
                "style": Style(int(rng.integers(2))),
                "inverse": bool(rng.integers(2)),
            }
        limits.check_tensor("x", shape)
        rows = np.arange(2 * shape[1])
        rotary_dim = self._settings(shape, **changes).rotary_dim
        tensors = {"x": random_values(rng, shape, self.spec.dtype), "pos_ids": rng.choice(rows, shape[:2])}
        theta, scaling = self.section.theta, self.section.scaling
        if scaling and scaling.misfit(rotary_dim, theta):
            scaling = None  # longrope's factors are for one size, and this job has drawn another
        length = int(tensors["pos_ids"].max()) + 1
        sin, cos = rope_tables(rows, rotary_dim, theta, self.spec.dtype, scaling, length=length)
        return self.job(tensors | {"sin": sin, "cos": cos}, **changes)

    def small_job(self, rng: np.random.Generator) -> RopeJob:
        """Three tokens of two heads, each head a little over two beats long."""
        head_dim, dtype = min(self.section.head_dim, 4 * self.section.lanes + 2), self.spec.dtype
        rotary_dim = min(self.command.rotary_dim, head_dim)
        tensors = {"x": random_values(rng, (3, 2, head_dim), dtype), "pos_ids": rng.permutation(4)[:3]}
        # Not true sines, whose last bit would depend on the machine's mathematics library.
        tensors |= {name: rng.uniform(-1, 1, (4, rotary_dim // 2)).astype(dtype.storage) for name in TABLES}
        offset = min(self.command.rotary_offset, head_dim - rotary_dim)
        return self.job(tensors, rotary_dim=rotary_dim, rotary_offset=offset)

    def check_simulable(self) -> None:
        self.check_job(RopeJob(self.spec, self.command, {}, self.section.theta))

    def _check_head(self, shape: tuple[int, ...]) -> None:
        if shape[-1] > self.section.head_dim:
            raise InputError(
                f"x has shape {list(shape)}, with heads longer than this design's {self.section.head_dim}; "
                "raise rope.head_dim"
            )

    def _check_scaling(self, settings: RopeCommand) -> None:
        if self.section.scaling and (reason := self.section.scaling.misfit(settings.rotary_dim, self.section.theta)):
            raise InputError(f"rope.scaling: {reason}")

    def _settings(self, shape: tuple[int, ...], **changes: Any) -> RopeCommand:
        heads, head_dim = shape[-2:]
        self._check_head(shape)
        if unknown := [name for name in changes if name not in PER_JOB]:
            raise InputError(f'a job has no setting named "{unknown[0]}"; it has {", ".join(PER_JOB)}')
        style, inverse, *part = (changes.get(name, getattr(self.section, name)) for name in PER_JOB)
        rotary_dim, rotary_offset = rope_descriptor.check_rotary(head_dim, *part)
        tokens = prod(shape[:-2])
        limits.check("the number of tokens or heads", max(tokens, heads), limits.BOUND)
        number = Style.__members__.get(style.upper().replace("-", "")) if isinstance(style, str) else style
        if number not in list(Style):
            raise RopeError(Status.BAD_PARAM, f'style is {style!r}; use "gptj" or 0, or "neox" or 1')
        if inverse not in (False, True):
            raise RopeError(Status.BAD_PARAM, f"inverse is {inverse!r}; use True or False")
        return RopeCommand(tokens, heads, head_dim, rotary_dim, rotary_offset, Style(number), bool(inverse))
