"""One program for SmolLM2's Q, K, V, RoPE and scores on 8 tokens: with overlap, and the same commands in series."""

import sys
from pathlib import Path

import ropewalk

sys.path.append(str(Path(__file__).parent.parent / "examples"))
from attention import Sizes, attention_scores

MOST_CONTROL = 0.02

if __name__ == "__main__":
    system, cycles = ropewalk.load_design("system"), {}
    graph = attention_scores(system, Sizes(8, 576, 9, 3, 64))
    for label, overlap in (("in series", False), ("overlapped", True)):
        result = ropewalk.run(system, [system.assembly_job(graph.assembly(overlap=overlap))])
        if not result.passed:
            sys.exit(f"{label}: the hardware disagrees with the model")
        job = result.jobs[0]
        cycles[overlap], control = job.cycles, 1 - job.registers["busy_cycles"] / job.cycles
        print(
            f"{label:10} {job.cycles:,} cycles ({job.predicted_cycles:,} predicted), {job.registers['commands']} "
            f"commands, utilisation {job.utilization:.2%}, control {control:.2%} (target {MOST_CONTROL:.0%})"
        )
    if cycles[True] >= cycles[False] or control >= MOST_CONTROL:
        sys.exit("below target")
