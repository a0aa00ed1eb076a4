"""Lets a block that appears many times be emitted once."""

import zlib
from collections.abc import Iterable
from functools import partial
from typing import Any

from amaranth import ClockSignal, Instance, Module
from amaranth.lib import wiring

from ropewalk.base import limits


class ModuleLibrary:
    """As the `platform` of an elaboration, collects the blocks to emit as modules of their own.

    `target` is the FPGA family whose cells a block may use.
    """

    def __init__(self, prefix: str, target: str | None = None) -> None:
        self.prefix, self.target = prefix, target
        self.blocks: dict[str, wiring.Component] = {}
        # For each kind of block, a number for each set of arguments that it has been built from.
        self.variants: dict[str, dict[str, int]] = {}


def shortened(name: str, length: int = limits.NAME_LENGTH) -> str:
    """A name that is too long for the Verilog ends in a checksum."""
    return name if len(name) <= length else f"{name[: length - 9]}_{zlib.crc32(name.encode()):08x}"


def uses_cells(platform: object, target: str) -> bool:
    return isinstance(platform, ModuleLibrary) and platform.target == target


def replicate(
    m: Module, platform: object, kind: str, build: partial[wiring.Component], names: Iterable[str]
) -> list[Any]:
    """One copy of a block for each name. The block has plain ports and no reset.

    Under any other platform the copies are ordinary submodules, so Amaranth's own tools work too.
    """
    copies = []
    if not isinstance(platform, ModuleLibrary):
        for name in names:
            m.submodules[name] = copy = build()
            copies.append(copy)
        return copies

    # With one underscore, a design named gemm_pe could not share a project with gemm.
    variants = platform.variants.setdefault(kind, {})
    number = variants.setdefault(repr(build), len(variants) + 1)
    module = f"{platform.prefix}__{kind}" + f"_{number}" * (number > 1)
    if module not in platform.blocks:
        platform.blocks[module] = build()
    block = platform.blocks[module]
    members = {name: member for name, member in block.signature.members.items() if len(getattr(block, name))}
    for name in names:
        copy = block.signature.create(path=(name,))
        ports = [
            ("i" if members[port].flow == wiring.In else "o", shortened(port), getattr(copy, port)) for port in members
        ]
        m.submodules[name] = Instance(module, ("i", "clk", ClockSignal()), *ports)
        copies.append(copy)
    return copies
