"""The data sheet's timing diagram: the testbench's first job on Icarus, as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from ropewalk.base.cache import cached, digest
from ropewalk.base.processes import run_tool
from ropewalk.base.toolchain import find_tool
from ropewalk.flow.driver import templates
from ropewalk.hardware.command import COMMAND_PORT

_BEAT, _WAIT, _IDLE, _SKIPPED = "#-.~"
_COLUMNS, _MOST_PANELS, _LONGEST_RUN = 96, 4, 12


@dataclass(frozen=True)
class Trace:
    """A character for each cycle of each channel or pin, from the beat that starts the job to the job's end."""

    rows: dict[str, str]

    @property
    def cycles(self) -> int:
        return len(next(iter(self.rows.values()))) - 1

    @property
    def beats(self) -> dict[str, tuple[int, int, int]]:
        """Each row's number of beats, and the cycles of its first and last."""
        return {name: (x.count(_BEAT), x.find(_BEAT), x.rfind(_BEAT)) for name, x in self.rows.items() if _BEAT in x}

    def diagram(self) -> str:
        columns: list[tuple[int | None, Sequence[str]]] = []
        for _, same in groupby(enumerate(zip(*self.rows.values(), strict=True)), key=lambda x: x[1]):
            run = list(same)
            columns += [*run[:4], (None, _SKIPPED * len(self.rows)), *run[-4:]] if len(run) > _LONGEST_RUN else run
        panels = [self._panel(columns[n : n + _COLUMNS]) for n in range(0, len(columns), _COLUMNS)]
        if len(panels) > _MOST_PANELS:
            panels[_MOST_PANELS - 1 : -1] = [_SKIPPED * 3]
        return "\n\n".join(panels)

    def _panel(self, columns: Sequence[tuple[int | None, Sequence[str]]]) -> str:
        ruler = ""
        for n, (cycle, _) in enumerate(columns):
            is_mark = cycle is not None and (n == 0 or cycle % 10 == 0 or columns[n - 1][0] is None)
            if is_mark and (n == 0 or n > len(ruler)):
                ruler = f"{ruler:{n or ''}}|{cycle}"
        rows = {"cycle": ruler} | {name: "".join(x[n] for _, x in columns) for n, name in enumerate(self.rows)}
        return "\n".join(f"{name:{max(map(len, rows))}}  {row}" for name, row in rows.items())


def trace(name: str, ports: Mapping[str, Any], verilog: bytes, bench: Mapping[str, str]) -> Trace:
    """`bench` holds the testbench's files. It checks the job's results, so a wrong one is an error."""
    channels = [x.removesuffix("valid") for x in ports if x.endswith("valid")]
    # Of the register bus, only the write of `start` falls within a job.
    channels = [x for x in channels if not x.startswith("s_axil_") or x == "s_axil_w"]
    levels = [x for x, port in ports.items() if port == {"direction": "output", "width": 1} and "_" not in x]
    pins = [x + end for x in channels for end in ("valid", "ready")] + levels
    probe = templates().get_template("project/probe.v.jinja").render(bench=f"{name}_tb", pins=pins)
    icarus = find_tool("iverilog")

    def build(folder: Path) -> None:
        for file, text in {**bench, "probe.v": probe}.items():
            (folder / file).write_text(text)
        (folder / "design.v").write_bytes(verilog)
        sources = [f"{name}.tb.v", "design.v", "probe.v"]
        failure, log = "the simulation for the data sheet failed", folder / "icarus.log"
        run_tool(failure, [icarus.path, "-g2005", "-o", "bench.vvp", *sources], log)
        run_tool(failure, [icarus.path.with_name("vvp"), "-n", "bench.vvp"], log)
        (folder / "bench.vvp").unlink()

    log = cached("diagram", digest(verilog, bench, probe), build) / "icarus.log"
    samples = [line[1:] for line in log.read_text().splitlines() if line.startswith("@")]
    bits = dict(zip(pins, zip(*samples, strict=True), strict=True))
    marks = {("1", "1"): _BEAT, ("1", "0"): _WAIT}
    rows = {
        x.removesuffix("_t"): "".join(
            marks.get(pair, _IDLE) for pair in zip(bits[f"{x}valid"], bits[f"{x}ready"], strict=True)
        )
        for x in channels
    }
    rows |= {x: "".join(_BEAT if bit == "1" else _IDLE for bit in bits[x]) for x in levels}
    if "irq" in rows:
        last = rows["irq"].index(_BEAT)
        first = rows["s_axil_w"].rindex(_BEAT, 0, last)
    else:
        first = rows[COMMAND_PORT].index(_BEAT)
        last = max(row.rfind(_BEAT) for x, row in rows.items() if x.startswith("m_axis_"))
    return Trace({x: row[first : last + 1] for x, row in rows.items()})
