"""Only clock and reset may reach more cells as the grid grows."""

import json
import re
import subprocess
from collections import defaultdict

import pytest
from support import BF16, CONV, CONV_TYPES, array

from ropewalk.base.toolchain import find_tool
from ropewalk.flow.emit import verilog


def largest_fanout(source, folder):
    """In cells of the flat, optimised netlist, where registers with equal inputs have been merged; and in PEs."""
    (folder / "dut.v").write_bytes(source)
    script = "read_verilog dut.v; hierarchy -top dut; proc; flatten; opt; memory -nomap; opt_clean; write_json dut.json"
    subprocess.run([find_tool("yosys").path, "-q", "-p", script], cwd=folder, check=True)
    top = json.loads((folder / "dut.json").read_text())["modules"]["dut"]
    loads = defaultdict(set)
    for name, cell in top["cells"].items():
        for port, bits in cell["connections"].items():
            for bit in bits if cell["port_directions"][port] == "input" else ():
                loads[bit].add(name)
    exempt = {"0", "1", "x", *top["ports"]["clk"]["bits"], *top["ports"]["rst"]["bits"]}
    nets = [cells for bit, cells in loads.items() if bit not in exempt]
    # A float PE's own nets are wide, and would hide a net that reaches every PE of a small grid.
    pes = [{found[0] for name in cells if (found := re.search(r"pe_\d+_\d+", name))} for cells in nets]
    return max(map(len, nets)), max(map(len, pes))


CONV_LOOPS = {"o": 4, "r": 4, "c": 4, "i": 2, "p": 2, "q": 2}
DESIGNS = {
    "ST0": lambda n: array({"space": {"i": 2 * n}, "latency": {}}),
    "ST2": lambda n: array({"space": {"k": 2 * n}, "latency": {"j": 4}}),
    "ST3": lambda n: array({"space": {"i": n, "j": n}, "latency": {}}),
    "ST4": lambda n: array({"space": {"i": n, "k": n}, "latency": {"j": 4}}, accumulate=True),
    "conv": lambda n: array({"space": {"r": n, "c": n}, "latency": {"o": 2}}, CONV_LOOPS, CONV, CONV_TYPES),
    "bf16": lambda n: array({"space": {"j": n // 4, "k": n // 4}, "latency": {"i": 4}}, types=BF16),
}


@pytest.mark.parametrize("kind", DESIGNS)
def test_fanout_does_not_grow_with_the_grid(kind, tmp_path):
    small, large = (largest_fanout(verilog(DESIGNS[kind](n)), tmp_path) for n in (8, 12))
    assert large[0] <= small[0] and 1 <= large[1] <= small[1] <= 4


def test_the_measure_sees_the_diagonals_that_keep_prevents(tmp_path):
    assert largest_fanout(verilog(DESIGNS["ST3"](8)).replace(b"(* keep", b"(* note"), tmp_path)[1] > 4
