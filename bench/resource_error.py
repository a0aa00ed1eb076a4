"""The estimate of resources beside the count of Yosys for xc7, on designs that had no part in making it."""

import sys
from pathlib import Path

import ropewalk
from ropewalk.design.array.accelerator import ArrayAccelerator
from ropewalk.flow.fpga.synthesis import RESOURCE_NAMES
from ropewalk.spacetime.costs.array import estimate

TOLERANCE = 0.15


def measure(config: Path) -> bool:
    design = ropewalk.load_design(config)
    assert isinstance(design, ArrayAccelerator)
    pairs = list(zip(estimate(design.tiling), ropewalk.synthesize(design, "xc7").netlist.resources, strict=True))
    cells = (f"{guess:,} / {count:,} ({(guess - count) / max(count, 1):+.1%})" for guess, count in pairs)
    print(f"{config.stem:20}", *(f"{cell:>26}" for cell in cells), flush=True)
    return all(abs(guess - count) <= TOLERANCE * count for guess, count in pairs)


if __name__ == "__main__":
    configs = [*map(Path, sys.argv[1:])] or sorted(Path(__file__).with_name("held_out").glob("*.yaml"))
    print(f"{'estimate / Yosys':20}", *(f"{name:>26}" for name in RESOURCE_NAMES))
    if misses := [config.stem for config in configs if not measure(config)]:
        sys.exit(f"more than {TOLERANCE:.0%} from Yosys: {', '.join(misses)}")
