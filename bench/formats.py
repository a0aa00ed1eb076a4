"""What the block formats, `shift` and the shared output stage cost, each beside its target."""

import sys
from collections.abc import Iterator

import numpy as np
from measuring import Result, report

import ropewalk
from ropewalk.design.base import Design
from ropewalk.dtypes.elements import Q4_0
from ropewalk.sim.results import JobResult

MHZ = 110
LAYER = 'kernel.output={bias: "b[j]", scale: "s[j]", type: int8}'


def simulated(design: Design) -> JobResult:
    result = ropewalk.run(design, [design.random_job(np.random.default_rng(0))])
    if not result.passed:
        sys.exit(f"{design.name}: the hardware disagrees with the model")
    return result.jobs[0]


def rates() -> Iterator[Result]:
    job = simulated(ropewalk.load_design("gemm_gguf", ["kernel.loops={t: 1, o: 2048, d: 2048}"]))
    share = np.prod(Q4_0.stored_shape((2048, 2048))) / 16 / job.cycles
    yield f"1x2048x2048: {job.cycles:,} cycles, weights on {share:.2%} of them; target 95%", share >= 0.95
    cube = ["kernel.loops={t: 256, o: 256, d: 256}", "spacetime.space={t: 2, o: 2}"]
    job = simulated(ropewalk.load_design("gemm_gguf", cube))
    yield f"256x256x256: {job.cycles:,} cycles, {job.utilization:.2%} busy; target 99%", job.utilization >= 0.99


def block_pe() -> Iterator[Result]:
    """The whole stream core around one PE, so that nothing which the PE needs is left out."""
    for weights in ("q4_0", "q8_0"):
        design = ropewalk.load_design("gemm_gguf", ["interface=stream", f"kernel.types.W={weights}"])
        result = ropewalk.synthesize(design, "ecp5", pnr=True, freq=MHZ)
        used, mhz = result.netlist.resources, result.timing.fmax_mhz if result.timing else 0
        line = f"32 lanes of q8_0 by {weights}: {used.luts:,} LUT4, {used.dsps} DSPs, {mhz:.1f} MHz"
        yield f"{line}; targets 3,500, 36 and {MHZ}", used.luts <= 3500 and used.dsps <= 36 and mhz >= MHZ


def shift() -> Iterator[Result]:
    """The lanes of a Q15 product's output stage. The rest of a design changes with the output's width, too."""
    q15, lanes = ["kernel.types={A: int16, B: int16, C: int40}", "spacetime.space={j: 8, k: 2}"], 8
    for label, bias in {"shift": "", "shift and bias": ', bias: "b[j]"'}.items():
        design = ropewalk.load_design("gemm", [*q15, f"kernel.output={{shift: 15, type: int16{bias}}}"])
        blocks = ropewalk.synthesize(design, "ecp5").netlist.blocks
        used = [x for name, x in blocks.items() if name.startswith("output_stage.lane")]
        luts, dsps = sum(x.luts for x in used) / lanes, sum(x.dsps for x in used)
        yield f"{label}: {luts:.0f} LUT4 a lane, {dsps} DSPs; targets 100 and 0", 0 < luts < 100 and dsps == 0


def shared_stage() -> Iterator[Result]:
    grid = ["spacetime={space: {j: 11, k: 2}, simd: {j: 7}}", "kernel.loops={i: 64, j: 154, k: 128}"]
    plain, layer = (ropewalk.load_design("gemm_axi", [*grid, *more]) for more in ([], [LAYER]))
    dsps = [ropewalk.synthesize(x, "xc7").netlist.resources.dsps for x in (plain, layer)]
    cycles = [simulated(x).cycles for x in (plain, layer)]
    line = f"154 multipliers: {dsps[0]} DSPs, {cycles[0]:,} cycles; with bias, scale and int8 {dsps[1]}, {cycles[1]:,}"
    yield line, dsps[1] < 1.5 * dsps[0]


if __name__ == "__main__":
    report(rates, block_pe, shift, shared_stage)
