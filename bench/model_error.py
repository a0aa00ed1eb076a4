"""How far the array accelerator's cycle model is from the simulator, at random sizes and five memories."""

import sys

import numpy as np

import ropewalk
from ropewalk import MemoryTiming

SMALL_GEMM = ["kernel.loops={i: 128, j: 128, k: 128}", "bus.width=64"]
DESIGNS = [
    *(("gemm_axi", [*SMALL_GEMM, f"spacetime={{preset: ST{n}, shape: [4, 4]}}"]) for n in (3, 4, 5)),
    ("conv_axi", []),
    *((name, ["interface=axi", "bus.width=64"]) for name in ("mttkrp", "depthwise")),
]
MEMORIES = [MemoryTiming(2), MemoryTiming(40), MemoryTiming(150, 0.5), MemoryTiming(bursts=8), MemoryTiming(bursts=2)]
JOBS = 20

if __name__ == "__main__":
    errors: dict[MemoryTiming, list[float]] = {memory: [] for memory in MEMORIES}
    for config, overrides in DESIGNS:
        design, rng = ropewalk.load_design(config, overrides), np.random.default_rng(0)
        jobs = [design.random_job(rng, vary=n > 0) for n in range(JOBS)]
        for memory in MEMORIES:
            result = ropewalk.run(design, jobs, timing=memory)
            if not result.passed:
                sys.exit(f"{config}: the hardware disagrees with the model")
            errors[memory] += [abs(job.predicted_cycles / job.cycles - 1) for job in result.jobs]
    for memory, found in errors.items():
        print(
            f"latency {memory.latency:3}, bandwidth {memory.bandwidth}, bursts {memory.bursts}: {len(found)} jobs, "
            f"median error {np.median(found):.2%}, {np.mean(np.less_equal(found, 0.02)):.1%} within 2%, "
            f"worst {max(found):.1%}"
        )
