"""Applies `--set a.b=value` to a config that has been read but not yet checked."""

from collections.abc import Iterable
from typing import Any

from ropewalk.base.errors import InputError, located
from ropewalk.config.text import read_yaml

# Choosing the array one way drops the keys of the other ways.
_DROPS = {
    "space": ("preset", "shape", "auto"),
    "preset": ("space", "auto"),
    "auto": ("space", "preset", "shape"),
}


def apply_overrides(document: dict[str, Any], overrides: Iterable[str]) -> dict[str, Any]:
    for override in overrides:
        key, equals, text = override.partition("=")
        path = key.strip().split(".")
        with located(f"--set {key}"):
            if not equals or not all(path) or len(path) > 8:
                raise InputError("expected key=value, as in --set kernel.loops.i=128")
            document = _replaced(document, path, read_yaml(text))
        sections, path = (document["units"][path[1]], path[2:]) if path[0] == "units" and path[2:] else (document, path)
        if path[0] == "spacetime" and len(path) > 1:
            sections["spacetime"] = _chosen_by(sections["spacetime"], path[1])
    return document


def _replaced(node: Any, path: list[str], value: Any) -> Any:
    """Copies along the path, as an anchor may share a mapping with another key."""
    if not path:
        return value
    node = {} if node is None else node
    if not isinstance(node, dict):
        raise InputError(f'what stands before "{path[0]}" has no keys; set it whole')
    return node | {path[0]: _replaced(node.get(path[0]), path[1:], value)}


def _chosen_by(spacetime: dict[str, Any], key: str) -> dict[str, Any]:
    if key == "preset" and isinstance(spacetime.get("space"), dict):
        # Another dataflow on the same grid, unless a shape is set too.
        spacetime = {"shape": list(spacetime["space"].values())} | spacetime
    return {name: value for name, value in spacetime.items() if name not in _DROPS.get(key, ())}
