"""`ropewalk explore` on ResNet-18 at 256 PEs, against SCALE-Sim on its first layer; then on two sizes of one layer."""

import json
import sys
import tempfile
from pathlib import Path

from against_scalesim import scalesim
from measuring import ROPEWALK, timed

LEAST_DESIGNS = 1000
# The layers of He et al. (2015), table 1.
HEADER, *RESNET18 = (Path(__file__).parent.parent / "examples/resnet18.csv").read_text().splitlines(keepends=True)


def explore(label: str, rows: list[str]) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        (topology := Path(folder) / "network.csv").write_text(HEADER + "".join(rows))
        command = [*ROPEWALK, "explore", str(topology), "--pes", "256", "-o", folder, "--json"]
        seconds, printed = timed(command)
    report = json.loads(printed)
    print(
        f"{label:14} {seconds:5.1f} s, {report['designs_ranked']:,} designs, {report['designs_modelled']} modelled; "
        f"the best takes {report['designs'][0]['cycles']:,} cycles, {report['designs'][0]['utilization']:.1%} busy",
        flush=True,
    )
    return seconds, report["designs_ranked"]


if __name__ == "__main__":
    ours, designs = explore("ResNet-18", RESNET18)
    for height, width in ((108, 192), (1080, 1920)):
        explore(f"{height}x{width}x32", [f"frame,{height},{width},3,3,32,32,1,\n"])
    theirs, _ = scalesim(HEADER + RESNET18[0], "conv", repeats=1)
    print(f"SCALE-Sim      {theirs:5.1f} s for ResNet-18's first layer on one 16x16 design")
    if ours >= theirs or designs < LEAST_DESIGNS:
        sys.exit("below target")
