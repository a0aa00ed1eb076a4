"""A whole config. It takes the sections of whichever kinds of unit it is given."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, create_model, model_validator

from ropewalk.base import limits
from ropewalk.config.section import AnyCase, Name, Section, Whole, key
from ropewalk.hardware.bus import Bus
from ropewalk.isa.machine import WORD_BITS, SequencerSpec
from ropewalk.system.spec import MODIFIERS, RUNS


def _not_a_port(value: str) -> str:
    if re.fullmatch(r"clk|rst|irq|([sm]_axis|m_axi|s_axil)_.*", value):
        raise ValueError(f'simulators confuse a module named "{value}" with its port; choose another name')
    return value


def _bus_width(value: int) -> int:
    if value not in limits.BUS_WIDTHS:
        raise ValueError(f"{value} is no bus width; use 32, 64, 128, 256 or 512")
    return value


def _power_of_two(value: int) -> int:
    if value & (value - 1):
        raise ValueError(f"{value} is no power of two; use {1 << value.bit_length()}")
    return value


Words = Annotated[Whole, Field(le=limits.SEQUENCER_WORDS), AfterValidator(_power_of_two)]


class SequencerSection(Section):
    instructions: Words = key(
        "The words of program memory. It must be a power of two.", SequencerSpec.instructions, ge=64
    )
    registers: Words = key("The words in the register file. It must be a power of two.", SequencerSpec.registers, ge=64)
    data: Words = key("The words of data memory. It must be a power of two.", SequencerSpec.data, ge=16)
    ttl_pins: Whole = key(
        "How many low bits of the control register `TTL` (`&14`) are pins.", SequencerSpec.ttl_pins, ge=1, le=WORD_BITS
    )
    multiplier: bool = key("Whether the core has a multiplier. Without one, products are 0.", True)
    divider: bool = key("Whether the core has a divider. Without one, quotients and remainders are 0.", True)
    signed: bool = key("Whether the multiplier and the divider take their operands as signed.", True)

    @property
    def spec(self) -> SequencerSpec:
        return SequencerSpec(**self.model_dump())


class BusSection(Section):
    width: Annotated[Whole, AfterValidator(_bus_width)] = key(
        "The bits of data in a beat: 32, 64, 128, 256 or 512.", Bus.width
    )
    address_bits: Whole = key("The bits of an address.", Bus.address_bits, ge=16, le=64)
    id_bits: Whole = key("The bits of a transaction's ID, whose value is always 0.", Bus.id_bits, ge=1, le=16)
    max_burst: Whole = key("The beats in the longest burst.", Bus.max_burst, ge=1, le=256)


@dataclass(frozen=True)
class UnitKind:
    """A kind of unit, as `register_kind` takes it.

    `sections` maps each config key that makes such a unit to the class of that section. `on_memory` is the unit's
    design with `interface: axi`, and `on_streams` is its design on streams, if it has one. Each design is a class, or a
    string `module:class` that is imported when it is needed.
    """

    name: str
    sections: Mapping[str, type[Section]]
    on_memory: type | str
    on_streams: type | str | None = None


class UnitSections(Section):
    KINDS: ClassVar[tuple[UnitKind, ...]]

    if TYPE_CHECKING:

        def __getattr__(self, section: str) -> Any: ...

    @property
    def kinds(self) -> list[UnitKind]:
        return [kind for kind in self.KINDS if any(getattr(self, x) for x in kind.sections)]

    @model_validator(mode="after")
    def _whole_kinds(self) -> Self:
        for kind in self.kinds:
            if missing := [x for x in kind.sections if not getattr(self, x)]:
                raise ValueError(f"{' and '.join(kind.sections)} go together; add {missing[0]}")
        return self


class _Named(Section):
    name: Annotated[Name, AfterValidator(_not_a_port)] = key(
        "The name of the top Verilog module, and the prefix of the others. By default it comes from the file's name."
    )


class Config(UnitSections):
    if TYPE_CHECKING:
        name: str

    units: dict[Name, UnitSections] | None = None
    sequencer: SequencerSection | None = key(
        "A [small processor](sequencer.md) with exact timing. It stands alone, or drives a [system](system.md).", None
    )
    interface: Annotated[Literal["stream", "axi"], AnyCase] = key(
        "With [`axi`](axi.md), the design finds its tensors in memory. A system always has `axi`.", "stream"
    )
    bus: BusSection = key("The AXI4 bus to memory. A design on streams ignores it, with a notice.", BusSection())

    @property
    def is_system(self) -> bool:
        return self.interface == "axi" and bool(self.units or self.sequencer or self.kinds[1:])

    @property
    def unit_configs(self) -> dict[str, Self]:
        """By each unit's name, the config that would give it alone."""
        none = dict.fromkeys(["units", "sequencer", *(x for kind in self.KINDS for x in kind.sections)])
        own = {kind.name: {x: getattr(self, x) for x in kind.sections} for kind in self.kinds}
        own |= {name: dict(sections) | {"name": name} for name, sections in (self.units or {}).items()}
        return {name: self.model_copy(update=none | sections) for name, sections in own.items()}

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, keys: Any) -> Any:
        """Parts can share only a bus."""
        if not isinstance(keys, dict):
            return keys
        kinds = [kind for kind in cls.KINDS if any(keys.get(x) is not None for x in kind.sections)]
        several = keys.get("units") or len(kinds) + (keys.get("sequencer") is not None) > 1
        return ({"interface": "axi"} if several or not all(kind.on_streams for kind in kinds) else {}) | keys

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        parts = [*_first_sections(self.kinds), *(x for x in ("units", "sequencer") if getattr(self, x))]
        if not parts:
            raise ValueError(f"give at least one of {', '.join(_first_sections(self.KINDS))}, units and sequencer")
        if self.units and self.kinds:
            raise ValueError(f"{parts[0]} stands beside units; move it into a unit there")
        if self.interface != "axi" and (parts[1:] or self.units or not all(x.on_streams for x in self.kinds)):
            verb = "work together" if parts[1:] else "can work"
            raise ValueError(f"{' and '.join(parts)} {verb} only on memory; set interface: axi")
        for name, unit in (self.units or {}).items():
            if len(unit.kinds) != 1:
                raise ValueError(f"units.{name}: give exactly one of {', '.join(_first_sections(self.KINDS))}")
            if name.upper() in MODIFIERS or (name.lower() in RUNS and name.lower() != unit.kinds[0].name):
                raise ValueError(f"units.{name}: SET.{name.upper()} already has another meaning; rename the unit")
            if twins := [x for x in self.units or () if x != name and x.upper() == name.upper()]:
                raise ValueError(f"units.{name}: commands ignore case, so this clashes with {twins[0]}; rename one")
        return self


def config_types(kinds: tuple[UnitKind, ...], module: str) -> dict[str, Any]:
    """By name, `Config` and `UnitSections` with a key for each section of these kinds, as classes of `module`."""
    keys: dict[str, Any] = {
        name: (section | None, key(section.__doc__ or "", None)) for x in kinds for name, section in x.sections.items()
    }
    sections = create_model("UnitSections", __base__=UnitSections, __module__=module, **keys)
    sections.KINDS = kinds
    description = "In place of those sections, the [named units of a system](system.md#named-units), each with its own."
    by_name: Any = dict[Name, sections] | None  # type: ignore[valid-type]
    units = by_name, key(description, None, min_length=1, max_length=limits.UNITS)
    config = create_model("Config", __base__=(Config, sections, _Named), __module__=module, units=units)
    return {"Config": config, "UnitSections": sections}


def _first_sections(kinds: Iterable[UnitKind]) -> list[str]:
    return [next(iter(kind.sections)) for kind in kinds]
