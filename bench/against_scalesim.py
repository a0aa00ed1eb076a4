"""A 256x256x256 layer on 16x16: a warm `ropewalk run`, which computes it, against SCALE-Sim, which counts it.

Each is timed as a whole command, best of three.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

from measuring import ROPEWALK, timed

TARGET = 10
# `make bench` installs SCALE-Sim here.
PYTHON = Path(__file__).parent.parent / "build/scalesim/bin/python"
SETTINGS = {
    "general": {"run_name": "layer"},
    "architecture_presets": {
        **dict.fromkeys(("ArrayHeight", "ArrayWidth"), 16),
        **dict.fromkeys(("IfmapSramSzkB", "FilterSramSzkB", "OfmapSramSzkB"), 1024),
        **{"IfmapOffset": 0, "FilterOffset": 10_000_000, "OfmapOffset": 20_000_000},
        **{"Dataflow": "os", "Bandwidth": 16, "ReadRequestBuffer": 32, "WriteRequestBuffer": 32},
    },
    "layout": {
        f"{tensor}{key}": value
        for tensor in ("Ifmap", "Filter")
        for key, value in {"CustomLayout": False, "SRAMBankBandwidth": 16, "SRAMBankNum": 16, "SRAMBankPort": 2}.items()
    },
    "sparsity": {"SparsitySupport": False},
    "run_presets": {"InterfaceBandwidth": "CALC", "UseRamulatorTrace": False},
}


def scalesim(topology: str, kind: str, repeats: int = 3) -> tuple[float, int]:
    """Seconds and cycles for a one-layer topology, with no traces written."""
    with tempfile.TemporaryDirectory() as folder:
        config, layers, layout = (Path(folder) / name for name in ("array.cfg", "layers.csv", "layout.csv"))
        sections = (f"[{x}]\n" + "".join(f"{k} = {v}\n" for k, v in keys.items()) for x, keys in SETTINGS.items())
        config.write_text("".join(sections))
        layers.write_text(topology)
        layout.write_text("Layer,\n")
        options = ["-c", config, "-t", layers, "-l", layout, "-i", kind, "-p", folder, "-s", "N"]
        seconds, printed = timed([str(PYTHON), "-m", "scalesim.scale", *map(str, options)], repeats)
    return seconds, int(re.findall(r"Compute cycles: (\d+)", printed)[0])


if __name__ == "__main__":
    run = [*ROPEWALK, "run", "gemm", "--set", "kernel.loops={i: 256, j: 256, k: 256}", "--json"]
    timed(run)  # builds
    ours, report = timed(run, 3)
    theirs, counted = scalesim("Layer,M,N,K,\ncube,256,256,256,\n", "gemm")
    print(f"ropewalk run: {ours:5.2f} s for {json.loads(report)['cycles']:,} cycles, every value computed and checked")
    print(f"SCALE-Sim:    {theirs:5.2f} s for {counted:,} cycles; {theirs / ours:.1f} times as long (target {TARGET})")
    if theirs / ours < TARGET:
        sys.exit("below target")
