"""Says which component each line of the Verilog came from."""

import re

from ropewalk.design.base import Design
from ropewalk.flow.verilog.elaboration import elaborate
from ropewalk.flow.verilog.printer import Printer


def blocks_of_lines(design: Design, verilog: str) -> dict[int, str]:
    """A block is a class of `rtl/`. The lines of one of Amaranth's own components count for the block that uses it."""
    scopes, blocks, block = Printer(design.name, elaborate(design.component(), design.name)).scopes, {}, ""
    for number, line in enumerate(verilog.splitlines(), 1):
        if header := re.match(r"module \\?(\w+)", line):
            classes = [type(module.origin) for module in scopes[header[1]].module.path]
            holder = [x for x in classes if x.__module__.startswith("ropewalk.")][-1]
            block = f"{holder.__module__.split('.')[2]}.{holder.__name__}"
        blocks[number] = block
    return blocks
