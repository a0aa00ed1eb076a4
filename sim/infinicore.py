"""InfiniCore's RoPE operator, `create` and `calculate`, on the simulated hardware."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.design import load_design
from ropewalk.design.kinds import load_config
from ropewalk.dtypes import Array, element_type
from ropewalk.hardware.bus import MemoryTiming
from ropewalk.hardware.status import Status
from ropewalk.models import rope_descriptor
from ropewalk.models.rope_descriptor import RopeError
from ropewalk.rope.unit import Style
from ropewalk.sim.device import Device

__all__ = ["Descriptor", "RopeError", "Style", "calculate", "create"]


@dataclass(frozen=True)
class Descriptor:
    """`device` counts the cycles of this descriptor's calls."""

    device: Device
    style: Style
    rotary_dim: int
    rotary_offset: int
    inverse: bool


def create(
    y: Array,
    x: Array,
    pos_ids: Array,
    sin: Array,
    cos: Array,
    algo: int,
    *,
    rotary_dim: int | None = None,
    rotary_offset: int = 0,
    inverse: bool = False,
    config: str | Path = "rope_axi",
    overrides: Iterable[str] = (),
    timing: MemoryTiming | None = None,
) -> Descriptor:
    """Checks types, shapes and strides, and picks the build: `config` with the arrays' type.

    It reads no value. A refusal is a `RopeError`, whose `code` is InfiniCore's status.
    """
    _require_arrays(y=y, x=x, pos_ids=pos_ids, sin=sin, cos=cos)
    checked = rope_descriptor.create(y, x, pos_ids, sin, cos, algo, rotary_dim=rotary_dim, rotary_offset=rotary_offset)
    overrides = tuple(overrides)
    if load_config(config, overrides).rope is None:
        raise InputError(f"{config}: has no rope section; give the config of a RoPE unit")
    design = load_design(config, (*overrides, "interface=axi", f"rope.dtype={element_type(x.dtype.name).name}"))
    device = Device(design, timing=timing)
    return Descriptor(device, checked.style, checked.rotary_dim, checked.rotary_offset, inverse)


def calculate(descriptor: Descriptor, y: Array, x: Array, pos_ids: Array, sin: Array, cos: Array) -> None:
    """Writes the hardware's result to `y`, which may be `x`. Shapes and strides may differ from those at `create`."""
    _require_arrays(y=y, x=x, pos_ids=pos_ids, sin=sin, cos=cos)
    settings = {"rotary_dim": descriptor.rotary_dim, "rotary_offset": descriptor.rotary_offset}
    rope_descriptor.create(y, x, pos_ids, sin, cos, descriptor.style, **settings)
    if x.dtype != (built := descriptor.device.design.output.type.storage):
        raise RopeError(Status.BAD_TENSOR_DTYPE, f"x is {x.dtype}, but the descriptor was created for {built}")
    tensors = {"x": x, "pos_ids": pos_ids, "sin": sin, "cos": cos}
    descriptor.device(tensors, out=y, check=False, style=descriptor.style, inverse=descriptor.inverse, **settings)


def _require_arrays(**tensors: object) -> None:
    for name, tensor in tensors.items():
        if not isinstance(tensor, np.ndarray):
            raise RopeError(Status.BAD_PARAM, f"{name} is a {type(tensor).__name__}; give a numpy array")
