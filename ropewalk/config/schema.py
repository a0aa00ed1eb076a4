"""The keys of a config and the values that each takes."""

import re
from contextlib import suppress
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ropewalk.base import limits
from ropewalk.base.limits import NAME
from ropewalk.config.scaling import Scaling
from ropewalk.dtypes import element_type
from ropewalk.hardware.bus import Bus
from ropewalk.isa.machine import WORD_BITS, SequencerSpec
from ropewalk.rope.unit import Rounding


def _whole_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a whole number")
    written_as_float = isinstance(value, str) and re.fullmatch(r"[0-9.]+[eE]\+?[0-9]{1,2}", value)
    return float(value) if written_as_float else value


def _identifier(value: str) -> str:
    if not re.fullmatch(NAME, value) or len(value) > limits.NAME_LENGTH:
        raise ValueError(
            f"not a usable name; write at most {limits.NAME_LENGTH} ASCII letters, digits and "
            "underscores, with no digit first (and put a space after each colon)"
        )
    return value


def _not_a_port(value: str) -> str:
    if re.fullmatch(r"clk|rst|irq|([sm]_axis|m_axi|s_axil)_.*", value):
        raise ValueError(f'simulators confuse a module named "{value}" with its port; choose another name')
    return value


def _float_name(value: str) -> str:
    with suppress(ValueError):
        if element_type(value).is_float:
            return element_type(value).name
    raise ValueError(f'"{value[: limits.NAME_LENGTH]}" is no float type; use f16, bf16 or f32')


def _bus_width(value: int) -> int:
    if value not in limits.BUS_WIDTHS:
        raise ValueError(f"{value} is no bus width; use 32, 64, 128, 256 or 512")
    return value


def _power_of_two(value: int) -> int:
    if value & (value - 1):
        raise ValueError(f"{value} is no power of two; use {1 << value.bit_length()}")
    return value


def _access_text(value: Any) -> Any:
    if not isinstance(value, str):
        raise ValueError(
            'expected a tensor with subscripts, such as "s[j]", or "s[0]" for one value that the input holds'
        )
    return value


def _body(value: Any) -> Any:
    lines = value if isinstance(value, list) else [value]
    if not 1 <= len(lines) <= limits.STATEMENTS or not all(isinstance(line, str) for line in lines):
        raise ValueError(
            f"expected a sum of products, or a list of 1 to {limits.STATEMENTS} statements, each on a line of its own "
            'after "- " and with no colon in it'
        )
    return value


def _preset(value: Any) -> str:
    match = re.fullmatch(r"(?:ST)?([0-9]{1,2})", str(value).upper())
    if match is None:
        raise ValueError("expected ST and a number, such as ST3")
    return f"ST{int(match[1])}"


Whole = Annotated[int, BeforeValidator(_whole_number)]
Bound = Annotated[Whole, Field(ge=1, le=limits.BOUND)]
PeCount = Annotated[Whole, Field(ge=1, le=limits.PES_PER_AXIS)]
Name = Annotated[str, AfterValidator(_identifier)]
TypeName = Annotated[str, AfterValidator(lambda name: element_type(name).name)]
AccessText = Annotated[str, BeforeValidator(_access_text)]
AnyCase = BeforeValidator(lambda value: value.lower().replace("-", "") if isinstance(value, str) else value)
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class OutputSection(Section):
    bias: AccessText | None = None
    scale: AccessText | None = None
    relu: bool = False
    type: TypeName | None = None


class KernelSection(Section):
    loops: dict[Name, Bound] = Field(min_length=limits.LOOPS[0], max_length=limits.LOOPS[-1])
    body: Annotated[str | list[str], BeforeValidator(_body)]
    domain: str | None = None
    types: dict[Name, TypeName]
    shapes: dict[Name, Annotated[list[Bound], OneOrMore]] = {}
    strides: dict[Name, Annotated[list[Bound], OneOrMore, Field(min_length=1)]] = {}
    accumulate: bool = False
    output: OutputSection | None = None


class AutoSection(Section):
    pes: Whole = Field(ge=1, le=limits.AUTO_MACS)


class SpacetimeSection(Section):
    space: dict[Name, PeCount] | None = Field(None, min_length=1, max_length=2)
    preset: Annotated[str, BeforeValidator(_preset)] | None = None
    shape: Annotated[list[PeCount], OneOrMore] | None = Field(None, min_length=1, max_length=2)
    auto: AutoSection | None = None
    simd: dict[Name, Annotated[Whole, Field(ge=1, le=limits.SIMD_LANES)]] = {}
    latency: dict[Name, Bound] | None = None
    tile: dict[Name, Bound] = {}
    order: list[Name] | None = None
    pack: bool = False
    on_chip_bytes: Whole | None = Field(default=None, ge=1, le=limits.ON_CHIP_BYTES)

    @model_validator(mode="after")
    def _one_choice_of_array(self) -> Self:
        if [self.space, self.preset, self.auto].count(None) != 2:
            raise ValueError("give exactly one of space, preset and auto")
        if (self.preset is None) != (self.shape is None):
            raise ValueError("preset and shape go together, as in {preset: ST3, shape: [16, 16]}")
        return self

    @property
    def most_macs(self) -> int:
        return self.auto.pes if self.auto else prod([*(self.shape or (self.space or {}).values()), *self.simd.values()])


class Workload(Section):
    batch: Bound = 1
    seq: Bound = 16
    heads: Bound = 9


class RopeSection(Section):
    dtype: Annotated[str, AfterValidator(_float_name)]
    head_dim: Whole = Field(ge=2, le=limits.HEAD_DIM)
    lanes: Whole = Field(ge=1, le=limits.ROPE_LANES)
    style: Annotated[Literal["neox", "gptj"], AnyCase] = "neox"
    rotary_dim: Whole | None = Field(None, ge=2)
    rotary_offset: Whole = Field(0, ge=0)
    rounding: Annotated[Rounding, AnyCase] = "bang"
    shape: Workload = Workload()
    theta: float = Field(10000.0, ge=1, le=1e30)
    scaling: Scaling | None = None
    inverse: bool = False
    cores: Whole = Field(1, ge=1, le=limits.ROPE_CORES)
    buffer_bytes: Whole | None = Field(None, ge=1)


Words = Annotated[Whole, Field(le=limits.SEQUENCER_WORDS), AfterValidator(_power_of_two)]


class SequencerSection(Section):
    instructions: Words = Field(SequencerSpec.instructions, ge=64)
    registers: Words = Field(SequencerSpec.registers, ge=64)
    data: Words = Field(SequencerSpec.data, ge=16)
    ttl_pins: Whole = Field(SequencerSpec.ttl_pins, ge=1, le=WORD_BITS)
    multiplier: bool = True
    divider: bool = True
    signed: bool = True

    @property
    def spec(self) -> SequencerSpec:
        return SequencerSpec(**self.model_dump())


class BusSection(Section):
    width: Annotated[Whole, AfterValidator(_bus_width)] = Bus.width
    address_bits: Whole = Field(default=Bus.address_bits, ge=16, le=64)
    id_bits: Whole = Field(default=Bus.id_bits, ge=1, le=16)
    max_burst: Whole = Field(default=Bus.max_burst, ge=1, le=256)


_PARTS = ("kernel", "rope", "sequencer")


class Config(Section):
    name: Annotated[Name, AfterValidator(_not_a_port)]
    kernel: KernelSection | None = None
    spacetime: SpacetimeSection | None = None
    rope: RopeSection | None = None
    sequencer: SequencerSection | None = None
    interface: Annotated[Literal["stream", "axi"], AnyCase] = "stream"
    bus: BusSection = BusSection()

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(part for part in _PARTS if getattr(self, part) is not None)

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, keys: Any) -> Any:
        """Parts can share only a bus."""
        if not isinstance(keys, dict):
            return keys
        return ({"interface": "axi"} if sum(keys.get(part) is not None for part in _PARTS) > 1 else {}) | keys

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        if not self.parts:
            raise ValueError("give at least one of kernel, rope and sequencer")
        if len(self.parts) > 1 and self.interface != "axi":
            raise ValueError(f"{' and '.join(self.parts)} work together only on memory; set interface: axi")
        if (self.kernel is None) != (self.spacetime is None):
            raise ValueError("kernel and spacetime go together, as in spacetime: {space: {i: 4, j: 4}}")
        return self
