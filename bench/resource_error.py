"""The estimates of resources beside the counts of Yosys, on designs that had no part in making them."""

from collections.abc import Iterator
from pathlib import Path

from measuring import Result, report

import ropewalk
from ropewalk.flow.fpga.synthesis import RESOURCE_NAMES

CONFIGS = sorted(Path(__file__).with_name("held_out").glob("*.yaml"))


def measured(family: str, tolerance: float) -> Iterator[Result]:
    for config in CONFIGS:
        design = ropewalk.load_design(config)
        rows = list(
            zip(RESOURCE_NAMES, design.cost(family), ropewalk.synthesize(design, family).netlist.resources, strict=True)
        )
        cells = (
            f"{name} {guess:,} / {count:,} ({(guess - count) / max(count, 1):+.1%})" for name, guess, count in rows
        )
        is_near = all(abs(guess - count) <= tolerance * count for _, guess, count in rows)
        yield f"{config.stem} on {family}, estimate / Yosys: {', '.join(cells)}", is_near


def xc7() -> Iterator[Result]:
    return measured("xc7", 0.15)


def ecp5() -> Iterator[Result]:
    return measured("ecp5", 0.1)


if __name__ == "__main__":
    report(xc7, ecp5)
