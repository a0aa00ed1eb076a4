"""The kinds of unit, and configs that can name them."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from ropewalk.base.errors import InputError, located
from ropewalk.config.array import KernelSection, SpacetimeSection
from ropewalk.config.loader import read_config, validate
from ropewalk.config.overrides import apply_overrides
from ropewalk.config.rope import RopeSection
from ropewalk.config.schema import Config as AnyConfig
from ropewalk.config.schema import UnitKind, config_types
from ropewalk.config.vector import VectorSection

# Designs are named as text, since a short run is mostly imports.
_KINDS = [
    UnitKind(
        "array",
        {"kernel": KernelSection, "spacetime": SpacetimeSection},
        "ropewalk.design.array.accelerator:ArrayAccelerator",
        "ropewalk.design.array.stream:ArrayDesign",
    ),
    UnitKind(
        "rope",
        {"rope": RopeSection},
        "ropewalk.design.rope.operator:RopeOperatorDesign",
        "ropewalk.design.rope.stream:RopeDesign",
    ),
    UnitKind("vector", {"vector": VectorSection}, "ropewalk.design.vector.unit:VectorUnit"),
]


def register_kind(kind: UnitKind) -> None:
    """Adds a kind of unit, so that configs read later in this process can have its sections."""
    taken = {*_types()["Config"].model_fields, *(x.name for x in _KINDS)}
    if clashes := sorted(taken & {kind.name, *kind.sections}):
        raise InputError(f"{clashes[0]} is already a key or a kind of unit; choose another name")
    _KINDS.append(kind)
    _types.cache_clear()


def load_config(source: str | Path, overrides: Iterable[str] = ()) -> AnyConfig:
    """Reads a config from YAML, and checks it against the schema.

    `source` is a path or the name of a shipped config. Each of `overrides` is a `KEY=VALUE`, as for `--set`.
    """
    with located(source):
        return parse_config(apply_overrides(read_config(source), overrides))


def parse_config(document: dict[str, Any]) -> AnyConfig:
    """Makes a checked config from a dictionary that has the keys of a config file."""
    return validate(_types()["Config"], document)


def json_schema() -> dict[str, Any]:
    """Returns the JSON Schema of a config, with the sections of every registered kind of unit."""
    from ropewalk.config import reference

    return reference.json_schema(_types()["Config"])


@cache
def _types() -> dict[str, Any]:
    return config_types(tuple(_KINDS), __name__)


def __getattr__(name: str) -> Any:
    """`Config` and `UnitSections`, where pickle looks for them."""
    if name not in _types():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _types()[name]
