"""The arithmetic of one RoPE lane on an iCE40 without DSPs, in LUT4."""

import sys

import ropewalk
from ropewalk.flow.fpga.netlist import synthesize_verilog
from ropewalk.flow.fpga.parts import find_part
from ropewalk.flow.verilog import verilog_file
from ropewalk.rtl.rope.lane import RopeLane

TARGETS = {"bf16": 1800, "f16": 2550}
# Berkeley HardFloat's four multipliers and two adders, with no registers, in Yosys 0.71.
HARDFLOAT = {"bf16": 2025, "f16": 2910}


def lane_luts(dtype: str) -> int:
    spec = ropewalk.load_design("rope", [f"rope.dtype={dtype}", "rope.rounding=bang"]).hardware
    source = verilog_file("lane", ("lane", spec), lambda: RopeLane(spec))
    return synthesize_verilog(source.read_bytes(), "lane", find_part("ice40", "hx8k")).resources.luts


if __name__ == "__main__":
    counts = {dtype: lane_luts(dtype) for dtype in TARGETS}
    for dtype, luts in counts.items():
        print(
            f"{dtype:4} lane, pipelined: {luts:,} LUT4; target {TARGETS[dtype]:,}; "
            f"HardFloat, unpipelined: {HARDFLOAT[dtype]:,} (quoted, not run here)"
        )
    if any(counts[dtype] > most for dtype, most in TARGETS.items()):
        sys.exit("a lane is larger than its target")
