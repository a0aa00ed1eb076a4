"""The vector unit's cycles, the error of its cycle model, and its size and clock rate, each beside its target.

Name `rates` or `size` to run only that.
"""

from collections.abc import Iterator

import numpy as np
from measuring import Result, report

import ropewalk
from ropewalk.design.vector.unit import VectorUnit
from ropewalk.sim.results import JobResult

ROW, ROWS, ALONE, MHZ = 576, 64, 250, 100
# The first two are for the rates, and all for the cycle model.
SHAPES = ((ROWS, ROW), (1, ROW), (1, 7), (300, 64), (2, 49_152))
# Each with its target, in cycles for an element of a lane.
BODIES = {
    "a sum of two tensors": ("y = x + z", 1.1),
    "RMSNorm": ("y = x * rsqrt(mean(x * x) + 1e-5) * w", 3),
    "SiLU times a gate": ("y = silu(x) * z", 3),
    "softmax": ("e = exp(x - max(x)); y = e / sum(e)", 4),
}


def simulated(device: ropewalk.Device, body: str, rows: int, length: int) -> JobResult:
    rng, types = np.random.default_rng(0), dict.fromkeys("xzwy", "bf16")
    shapes = {"x": (rows, length), "z": (rows, length), "w": (length,)}
    tensors = {name: rng.standard_normal(shape).astype(ropewalk.dtypes.BF16.storage) for name, shape in shapes.items()}
    device(tensors, body=body, types=types, check=True)
    assert device.last
    return device.last


def rates() -> Iterator[Result]:
    for lanes in (2, 4):
        design = ropewalk.load_design("softmax", [f"vector.lanes={lanes}"])
        assert isinstance(design, VectorUnit)
        errors = []
        with ropewalk.Device(design) as device:
            for name, (body, target) in BODIES.items():
                many, one, *others = (simulated(device, body, *shape) for shape in SHAPES)
                errors += [abs(x.predicted_cycles / x.cycles - 1) for x in (many, one, *others)]
                rate, added = many.cycles * lanes / (ROWS * ROW), one.cycles - (many.cycles - one.cycles) / (ROWS - 1)
                line = f"{lanes} lanes, {name}: {rate:.2f} cycles an element of a lane; a row alone adds {added:.0f}"
                yield f"{line}; targets {target} and {ALONE}", rate <= target and added <= ALONE
        yield f"{lanes} lanes: the cycle model is within {max(errors):.1%}; target 3%", max(errors) <= 0.03


def size() -> Iterator[Result]:
    result = ropewalk.synthesize(ropewalk.load_design("rmsnorm"), "ecp5", pnr=True, freq=MHZ)
    used, mhz = result.netlist.resources, result.timing.fmax_mhz if result.timing else 0
    yield f"2 lanes on ECP5: {used.luts:,} LUT4 and {used.brams} block RAMs; target 16,000 LUT4", used.luts <= 16_000
    yield f"2 lanes on ECP5: {used.dsps} DSPs, {mhz:.1f} MHz; targets 20 and {MHZ}", used.dsps <= 20 and mhz >= MHZ


if __name__ == "__main__":
    report(rates, size)
