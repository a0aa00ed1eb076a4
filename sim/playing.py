"""Runs the jobs in a bench's folder over any transport, and leaves there what cocotb's bench would."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from ropewalk.base.errors import HardwareError
from ropewalk.dtypes import Array
from ropewalk.hardware.bus import PAGE_BYTES
from ropewalk.hardware.registers import COUNTERS, RegisterMap
from ropewalk.sim.plan import Record, Script, beat_file
from ropewalk.sim.transport import Transport, run_job


@runtime_checkable
class Monitor(Protocol):
    """A transport that sees the design's pins, as a simulator does and a board does not."""

    def watching(self, script: Script, folder: Path, n: int) -> AbstractContextManager[None]:
        """Around job `n`: makes the script's trouble, and leaves the traces."""

    def counts(self) -> list[int]:
        """Of the latest job: its cycles, its write responses, and what each of `COUNTERS` should hold."""

    def check_idle(self) -> None: ...

    def activity(self) -> Array:
        """A row for each start or end of a unit in the latest job: the cycle, and a bit for each busy unit."""


def play(
    transport: Transport, folder: Path, jobs: int, registers: RegisterMap, limit: int, progress: Callable[[int], None]
) -> Record:
    """From a reset, for `limit` cycles in all."""
    monitor = transport if isinstance(transport, Monitor) else None
    record, started = Record(is_traced=bool(monitor)), time.perf_counter()
    try:
        transport.reset()
        for n in range(jobs):
            script, memory = Script.load(beat_file(folder, n, "script")), beat_file(folder, n, "memory")
            image = np.fromfile(memory, np.uint8)
            parts = _runs(np.fromfile(beat_file(folder, n, "pages"), "<u8"), image)
            for address, part in parts.items():
                transport.write(address, part)
            with monitor.watching(script, folder, n) if monitor else nullcontext():
                left = limit - sum(record.cycles)
                end = run_job(transport, registers, script.writes, left, lambda x: progress(sum(record.cycles) + x))
            for address, part in parts.items():
                part[:] = transport.read(address, len(part))
            image.tofile(memory)
            if monitor:
                cycles, responses, *counts = monitor.counts()
            else:
                cycles, responses, counts = end.cycles, 0, [end.counters[x.name] for x in COUNTERS]
            record.cycles.append(cycles)
            record.endings.append([end.status, end.cycles, counts[0], responses, *end.registers.values()])
            record.counters.append((end.counters, counts))
        if monitor:
            monitor.check_idle()
    except HardwareError as error:
        record.fault = str(error).replace("of the job", f"of job {len(record.cycles)}")
    finally:
        if transport.is_open:
            transport.reset()
    record.seconds = time.perf_counter() - started
    return record


def _runs(pages: Array, image: Array) -> dict[int, Array]:
    """Views of `image`, by address: one for each run of consecutive pages."""
    firsts = np.flatnonzero(np.diff(pages.astype(np.int64), prepend=-2) != 1)
    return dict(zip((pages[firsts] * PAGE_BYTES).tolist(), np.split(image, firsts * PAGE_BYTES)[1:], strict=True))
