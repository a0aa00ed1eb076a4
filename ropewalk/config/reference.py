"""The config's schema for others to read: as JSON Schema, and as a page of the manual."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ropewalk.config.schema import Config

Schema = dict[str, Any]

# pydantic leaves a bound under its own name if a validator comes before it.
_RENAMED = {"ge": "minimum", "le": "maximum"}
_WORDS = {"integer": "whole number", "string": "text", "boolean": "true or false", "number": "number"}
_INTRODUCTION = (
    "This page lists every key of a config, the YAML file that describes a design. [Configs](configs.md) tells how to\n"
    "write one, and the [glossary](../glossary.md) defines the terms. `ropewalk schema --markdown` prints this page."
)


def json_schema(config: type[Config], *, links: bool = False) -> Schema:
    """It has each value's plainest spelling. The loader takes some others too, and checks more."""
    whole = config.model_json_schema()
    sections = whole.pop("$defs")
    sections["Scaling"]["properties"]["type"] = {"type": "string", "description": "Another name for `rope_type`."}

    def tidied(schema: Schema) -> Schema:
        options = [x for x in schema.get("anyOf", ()) if x != {"type": "null"}]
        if len(options) == 1:
            return tidied(options[0]) | ({} if schema["default"] is None else {"default": schema["default"]})
        if "$ref" in schema:
            return tidied(sections[schema["$ref"].rpartition("/")[2]])
        result = {_RENAMED.get(name, name): value for name, value in schema.items() if name != "title"}
        for name in ("items", "additionalProperties"):
            result |= {name: tidied(schema[name])} if schema.get(name) else {}
        for name, part in schema.get("properties", {}).items():
            # A key that has no description of its own shares its section's.
            text = part.get("description") or schema.get("description", "")
            text = text if links else re.sub(r"\[([^][]*)\]\(.*?\)", r"\1", text)
            result["properties"] = result["properties"] | {name: tidied(part) | {"description": text}}
        return result

    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Ropewalk config"}
    # A file's name stands in for `name`.
    return head | tidied(whole) | {"required": []}


def reference_page(config: type[Config]) -> str:
    lines = ["# Config reference", "", _INTRODUCTION]
    for heading, rows in _tables(json_schema(config, links=True), ""):
        lines += ["", f"## {heading}", "", "| key | takes | default | meaning |", "| --- | --- | --- | --- |", *rows]
    return "\n".join(lines) + "\n"


def _tables(section: Schema, prefix: str) -> Iterator[tuple[str, list[str]]]:
    rows = []
    for name, schema in section["properties"].items():
        default = f"`{json.dumps(schema['default']).strip(chr(34))}`" if schema.get("default", {}) != {} else ""
        default = "needed" if name in section.get("required", ()) else default
        rows.append(f"| `{name}` | {_takes(schema)} | {default} | {schema['description']} |")
    yield prefix.rstrip(".") or "Top level", rows
    for name, schema in section["properties"].items():
        if "properties" in schema:
            yield from _tables(schema, f"{prefix}{name}.")


def _takes(schema: Schema) -> str:
    if "anyOf" in schema:
        return ", or ".join(map(_takes, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(f"`{value}`" for value in schema["enum"])
    if "properties" in schema:
        return "the keys below"
    if schema["type"] == "array":
        return f"list of {_takes(schema['items'])}"
    if "properties" in schema.get("additionalProperties", {}):
        return "name: sections"
    if schema["type"] == "object":
        return f"name: {_takes(schema['additionalProperties'])}"
    ends = [schema[end] for end in _RENAMED.values() if end in schema]
    texts = [f"{end:,}" if isinstance(end, int) else f"{end:g}" for end in ends]
    if len(texts) == 1:
        return f"{texts[0]} up"
    return " to ".join(texts) or _WORDS[schema["type"]]
