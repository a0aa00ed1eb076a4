"""Says which component each line of the flattened Verilog came from."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from amaranth.hdl import Fragment

from ropewalk.design.base import Design
from ropewalk.rtl.replicate import ModuleLibrary

_DRIVER = re.compile(r"\s*(?:assign )?(\w+)(?:\[.*?\])? <?= (.*);")
_DECLARATION = re.compile(r"\s*(?:reg|wire|input|output) (?:signed )?(?:\[\S+\] )?(\w+)")
_ANONYMOUS = re.compile(r"_\d+_")


def blocks_of_lines(design: Design, verilog: str) -> dict[int, str]:
    """A block is a class of `rtl/`. A line belongs to the one that holds the nearest named signal that it feeds."""
    scopes, blocks, first = components(design), {}, 1
    for text in re.split(r"(?m)^(?=module )", verilog):
        lines = text.splitlines()
        if header := re.match(r"module (\w+)", text):
            prefixes = scopes[header[1]]
            for number, signal in enumerate(_signals(lines), first):
                holder = prefixes[max(filter(signal.startswith, prefixes), key=len)]
                blocks[number] = f"{holder.__module__.split('.')[2]}.{holder.__name__}"
        first += len(lines)
    return blocks


def components(design: Design) -> dict[str, dict[str, type]]:
    """For each module of the Verilog, the class of each of our components, by the prefix of its signals."""
    library = ModuleLibrary(design.name)
    scopes = {design.name: dict(_scopes(Fragment.get(design.component(), library), ""))}
    while library.blocks:
        module, block = library.blocks.popitem()
        scopes[module] = dict(_scopes(Fragment.get(block, library), ""))
    return scopes


def _scopes(fragment: Any, prefix: str) -> Iterator[tuple[str, type]]:
    """The signals of a library's component are its parent's."""
    ours = [type(x) for x in fragment.origins or () if type(x).__module__.startswith("ropewalk.")]
    if ours:
        yield prefix, ours[0]
    for child, name, _ in fragment.subfragments:
        yield from _scopes(child, f"{prefix}{name}_")


def _signals(lines: list[str]) -> Iterator[str]:
    readers = defaultdict(list)
    for found in filter(None, map(_DRIVER.match, lines)):
        for name in _ANONYMOUS.findall(found[2]):
            readers[name].append(found[1])
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        # The `if` of a memory's port has its assignment on the next line.
        subject = _DRIVER.match(line) or _DECLARATION.match(line) or _DRIVER.match(following)
        waiting, seen = deque([subject[1]] if subject else []), set()
        while waiting and _ANONYMOUS.fullmatch(waiting[0]):
            if (name := waiting.popleft()) not in seen:
                seen.add(name)
                waiting.extend(readers[name])
        yield waiting[0] if waiting else ""
