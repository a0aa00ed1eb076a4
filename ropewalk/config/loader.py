"""Finds a config, reads it and checks it against the schema."""

import re
import unicodedata
from pathlib import Path
from types import NoneType
from typing import Any, get_args

from pydantic import ValidationError

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.base.files import read_file
from ropewalk.config.schema import Config
from ropewalk.config.text import read_yaml

_SHIPPED = Path(__file__).parent.parent / "configs"


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.yaml"))}


def read_config(source: str | Path) -> dict[str, Any]:
    """The keys as written, with a name; not yet checked."""
    path = Path(source)
    try:
        if not path.is_file():
            path = shipped_configs().get(str(source), path)
        text = read_file(path, limits.CONFIG_BYTES)
    except OSError as error:
        shipped = ", ".join(shipped_configs())
        raise InputError(f"{error.strerror}; give a YAML file or a shipped config: {shipped}") from None
    document = read_yaml(text)
    if not isinstance(document, dict):
        raise InputError("expected keys and values, with sections such as kernel and spacetime, or rope")
    bare: dict[str, Any] = {"sequencer": {}} if document.get("sequencer", {}) is None else {}
    return {"name": module_name(path.stem)} | document | bare


def validate(config: type[Config], document: dict[str, Any]) -> Config:
    try:
        return config.model_validate(document)
    except ValidationError as error:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        key = ".".join(str(part) for part in first["loc"] if part != "[key]")
        cause = _describe(config, first)
        raise InputError(f"{key}: {cause}" if key else cause) from None


def module_name(stem: str) -> str:
    """The nearest Verilog identifier to a file's name."""
    plain = unicodedata.normalize("NFKD", stem).encode("ascii", "ignore").decode()
    name = re.sub(r"\W+", "_", plain).strip("_")
    return (name if name[:1].isalpha() else f"design_{name}")[: limits.NAME_LENGTH]


def _describe(config: type[Config], problem: Any) -> str:
    value, context = problem["input"], problem.get("ctx", {})
    match problem["type"]:
        case "extra_forbidden":
            return f"unknown key; the keys here are {', '.join(_keys_of(config, problem['loc'][:-1]))}"
        case "missing":
            return "this key is missing; add it"
        case "value_error":
            return str(context["error"])
        case "less_than_equal":
            return f"{value} is past the limit of {context['le']:,}"
        case "too_long":
            return f"{len(value)} entries are past the limit of {context['max_length']}"
        case "too_short":
            return f"needs at least {context['min_length']} entries"
        case "model_type" | "dict_type":
            return "expected keys and values"
        case "string_type" if value is None or isinstance(value, bool):
            return "expected text; if it is a word such as null or on, put it in quotes"
    expected = problem["msg"].split(", unable")[0].replace("Input should be", "expected")
    return f'{expected}, not "{value[:60]}"' if isinstance(value, str) else expected


def _keys_of(section: Any, path: tuple[str, ...]) -> list[str]:
    for key in path:
        section = get_args(section)[1] if get_args(section) else section.model_fields[key].annotation
        section = get_args(section)[0] if NoneType in get_args(section) else section
    return list(section.model_fields)
