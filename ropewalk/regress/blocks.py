"""Says which component each module or line of the Verilog came from."""

import re

from ropewalk.design.base import Design
from ropewalk.flow.verilog.elaboration import elaborate
from ropewalk.flow.verilog.printer import Printer


def blocks_of_modules(design: Design) -> dict[str, str]:
    """A block is a class of `rtl/`. One of Amaranth's own components counts for the block that uses it."""
    blocks = {}
    for name, scope in Printer(design.name, elaborate(design.component(), design.name)).scopes.items():
        classes = [type(module.origin) for module in scope.module.path]
        blocks[name] = block_name([x for x in classes if x.__module__.startswith("ropewalk.")][-1])
    return blocks


def blocks_of_lines(design: Design, verilog: str) -> dict[int, str]:
    modules, blocks, block = blocks_of_modules(design), {}, ""
    for number, line in enumerate(verilog.splitlines(), 1):
        if header := re.match(r"module \\?(\w+)", line):
            block = modules[header[1]]
        blocks[number] = block
    return blocks


def block_name(component: type) -> str:
    return f"{component.__module__.split('.')[2]}.{component.__name__}"
