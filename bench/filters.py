"""The shipped filters on long streams, their size and clock rate on an ECP5-85F, and an image's traffic with `axi`."""

from collections.abc import Iterator

import numpy as np
from measuring import Result, report

import ropewalk

VGA = ["kernel.loops={r: 480, c: 640, p: 3, q: 3}", "kernel.shapes.X=[480, 640]", "interface=axi"]


def rates() -> Iterator[Result]:
    """Two lengths of each, whose difference leaves the fill out."""
    for name, loop, bound in (("fir_stream", "n", 50_000), ("decimator", "n", 12_500), ("image_filter", "r", 540)):
        design, rng = ropewalk.load_design(name), np.random.default_rng(0)
        port, jobs = design.ports[0], [design.random_job(rng, bounds={loop: n}) for n in (bound, 2 * bound)]
        result = ropewalk.run(design, jobs)
        (short, long), (few, many) = (x.cycles for x in result.jobs), (x.inputs[port.tensor].size for x in jobs)
        yield (
            f"{name}: {many:,} samples in {long:,} cycles ({jobs[1].predicted_cycles:,} predicted), "
            f"{(many - few) / (long - short):.4f} a cycle after the fill, through a port of {port.elements}",
            result.passed and (long - short, port.elements, long) == (many - few, 1, jobs[1].predicted_cycles),
        )


def fit() -> Iterator[Result]:
    targets = {"fir_stream": (180, {"luts": 1500, "dsps": 16}), "image_filter": (150, {"brams": 3})}
    for name, (mhz, most) in targets.items():
        found = ropewalk.synthesize(ropewalk.load_design(name), "ecp5", pnr=True, freq=mhz)
        used, reached = found.netlist.resources, found.timing.fmax_mhz
        is_met = reached >= mhz and all(getattr(used, key) <= n for key, n in most.items())
        yield f"{name}: {used}, {reached:.1f} MHz; target {most} and {mhz} MHz", is_met


def traffic() -> Iterator[Result]:
    design = ropewalk.load_design("image_filter", VGA)
    result = ropewalk.run(design, [design.random_job(np.random.default_rng(0))])
    times = result.jobs[0].bytes_read / (480 * 640)
    yield f"with axi, a 480x640 image is read {times:.3f} times; target 1.2", result.passed and times <= 1.2


if __name__ == "__main__":
    report(rates, fit, traffic)
