"""Time and peak memory of `ropewalk emit` from an empty cache, as the grid grows."""

import os
import sys
import tempfile
from pathlib import Path

from measuring import cost

import ropewalk

SIDES = (8, 16, 32, 64)
MOST_MIB = 2048


def measure(side: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = os.pathsep.join([os.environ["PATH"], str(Path(ropewalk.doctor()["iverilog"].path).parent)])
        command = ["emit", "gemm", "--set", f"spacetime.space={{i: {side}, j: {side}}}", "-o", folder]
        return cost(command, env=os.environ | {"ROPEWALK_CACHE": folder, "PATH": path})


if __name__ == "__main__":
    each = []
    for side in SIDES:
        seconds, mib = measure(side)
        each.append(seconds / side**2)
        print(f"emit {side}x{side}: {seconds:5.1f} s, {1000 * each[-1]:4.1f} ms a PE, {mib:4.0f} MiB", flush=True)
    if each[-1] > min(each[:-1]) or mib > MOST_MIB:
        sys.exit(f"emit grows faster than the grid, or takes more than {MOST_MIB} MiB")
