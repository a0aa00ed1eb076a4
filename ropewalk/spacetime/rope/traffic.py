"""The RoPE operator's cycle model. It follows each run of bytes through the bus, the buffers and the unit."""

from collections import Counter
from dataclasses import replace

import numpy as np

from ropewalk.dtypes import Array
from ropewalk.hardware.bus import MemoryTiming, Traffic
from ropewalk.rope.operator import OperatorSpec
from ropewalk.spacetime import bus_timing
from ropewalk.spacetime.channels import Channel, interleave
from ropewalk.spacetime.rope import operator_timing as timing
from ropewalk.spacetime.rope.core_model import CoreModel
from ropewalk.spacetime.rope.passes import Chunk, Settings, chunks, shares

# Tasks that are followed one by one. A larger job is scaled up from the first tasks of each core.
FOLLOWED_TASKS = 1 << 13

_BOTTLENECKS = {
    "reads": "bus: reads",
    "writes": "bus: writes",
    "unit": "compute",
    "addresses": "addresses: tokens are too short to fill the cycles that their positions take",
}
# A part sets the pace if it is busy on this share of all cycles.
_BUSY = 0.7
_WAITING = "latency: of memory, and of starting and ending each pass"


def predict_traffic(spec: OperatorSpec, job: Settings, positions: Array, memory: MemoryTiming) -> Traffic:
    """`job` holds the registers' values. `positions` matter where rows of the tables are not whole bus words."""
    positions = np.broadcast_to(positions, (job["batch"], job["seq"]))
    passes = list(chunks(spec, job))
    kinds = _kinds(spec, passes)
    followed = max(FOLLOWED_TASKS // len(kinds), FOLLOWED_TASKS // 16) // spec.cores
    spent: dict[str, float] = dict.fromkeys(("cycles", *_BOTTLENECKS), 0)
    caches: list[dict[int, int]] = [{} for _ in range(spec.cores)]
    for (chunk, _), count in kinds.items():
        for name, amount in _pass(spec, job, chunk, positions, memory, caches, followed).items():
            spent[name] += count * amount

    opening = bus_timing.opening(_last_indices(job)) + timing.SPLIT * (spec.cores > 1) + 1
    # The last response is awaited from the last word on, while the engine finishes.
    answered = bus_timing.WRITE_BEAT + memory.latency - timing.DONE - timing.CHUNK * (passes[-1] is None)
    cycles = opening + timing.CHUNK * len(passes) + spent.pop("cycles") + max(answered, 0) + bus_timing.CLOSING
    read, written = (round(spent[name] * memory.bandwidth) * spec.bus.bytes for name in ("reads", "writes"))
    busiest = max(spent, key=spent.__getitem__)
    bottleneck = _BOTTLENECKS[busiest] if spent[busiest] >= _BUSY * cycles else _WAITING
    return Traffic(round(cycles), read, written, bottleneck)


def _last_indices(job: Settings) -> list[list[int]]:
    """Of x, y, the ids and both tables."""
    heads = [job[name] - 1 for name in ("batch", "seq", "heads", "head_dim")]
    table = [job["table_rows"] - 1, job["rotary_dim"] // 2 - 1]
    return [heads, heads, heads[:2], table, table]


def _kinds(spec: OperatorSpec, passes: list[Chunk | None]) -> Counter[tuple[Chunk, bool]]:
    """Passes that lie whole bus words apart take the same time, once the first has filled the position caches."""
    per_word, is_warm = spec.bus.bytes // spec.element_bytes, False
    kinds = Counter[tuple[Chunk, bool]]()
    for chunk in filter(None, passes):
        starts = tuple(start % per_word for start in chunk.starts)
        kinds[replace(chunk, starts=starts, column=chunk.column % per_word), is_warm] += 1
        is_warm |= chunk.pairs > 0
    return kinds


def _pass(
    spec: OperatorSpec,
    job: Settings,
    chunk: Chunk,
    positions: Array,
    memory: MemoryTiming,
    caches: list[dict[int, int]],
    followed: int,
) -> dict[str, float]:
    """The pass's cycles, and for how many of them each part is busy."""
    tasks = job["batch"] * job["seq"] * job["heads"]
    followed -= followed % job["heads"] * (followed > job["heads"])
    cores = [
        CoreModel(spec, job, chunk, number=n, tasks=share[:followed])
        for n, share in enumerate(shares(tasks, spec.cores))
    ]
    reads = Channel(spec.bus, memory, lead=max(bus_timing.ADDRESS + memory.latency, bus_timing.FIRST_SLOT))
    interleave(process for core in cores for process in core.processes(reads, positions, caches[core.number]))
    writes = Channel(spec.bus, memory, lead=bus_timing.FIRST_SLOT)
    runs, length = sorted(run for core in cores for run in core.writes), chunk.length * spec.element_bytes
    ends = [writes.move(core, whole, address, length)[2] for whole, core, address in runs]

    scale = tasks / sum(len(core.tasks) for core in cores)
    busy = {name: channel.beats * channel.pace for name, channel in (("reads", reads), ("writes", writes))}
    busy |= {name: max(core.busy[name] for core in cores) for name in cores[0].busy}
    cycles = ends[0] + (ends[-1] - ends[0]) * scale + timing.DONE
    return {"cycles": cycles} | {name: amount * scale for name, amount in busy.items()}
