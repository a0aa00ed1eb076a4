"""A search's result: every design ranked, and the winners as configs."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from math import inf

from ropewalk.base import limits
from ropewalk.base.cache import digest
from ropewalk.base.errors import InputError
from ropewalk.config.schema import Config
from ropewalk.design import kinds
from ropewalk.explore.candidates import Budget, Candidate, TooFewDspsError, pareto_front
from ropewalk.explore.network import Network
from ropewalk.explore.support import rank_systems
from ropewalk.explore.tables import Row, unit_text
from ropewalk.flow.fpga.parts import Part, find_part
from ropewalk.flow.fpga.synthesis import DEFAULT_MHZ
from ropewalk.hardware.bus import Bus, MemoryTiming
from ropewalk.importers.workload import Layer, Task, Workload
from ropewalk.spacetime.report import spacetime_keys

_log = logging.getLogger(__name__)

# Lanes share one operand's wire. That costs clock rate, which a count of cycles does not see.
DEFAULT_LANES = 16
_BYTES_PER_PE = 256
# Half of one, as other units need theirs and few are ever full.
_BYTES_PER_BRAM = 1024
_SUFFIX = 6


@dataclass(frozen=True)
class Exploration:
    """What a search found. `ranked` has every design, the best first."""

    network: Network
    budget: Budget
    ranked: list[Candidate]
    top: int
    mhz: float = DEFAULT_MHZ

    @cached_property
    def front(self) -> list[Candidate]:
        """The designs that no other beats in cycles, LUTs, DSPs and block RAMs together."""
        return pareto_front(candidate for candidate in self.ranked if candidate.layers)

    @cached_property
    def winners(self) -> list[Candidate]:
        """The `top` quickest that the cycle model has counted, and the `front`."""
        modelled = [candidate for candidate in self.ranked if candidate.layers]
        return [candidate for n, candidate in enumerate(modelled) if n < self.top or candidate in self.front]

    def config(self, candidate: Candidate) -> Config:
        """A design's config. Each array is sized for its first layer. The name is the same in every search."""
        workload = self.network.workload
        units = {workload.unit: candidate.sections(self.network)}
        units |= {name: x.sections for name, x in candidate.support.units.items()}
        is_plain = units.keys() <= {kind.name for kind in kinds.Config.KINDS}
        sections = {key: x for own in units.values() for key, x in own.items()} if is_plain else {"units": units}
        sections |= {"sequencer": workload.sequencer} if workload.sequencer else {}
        sections |= {"interface": "axi", "bus": asdict(candidate.tiling.bus)}
        name = f"{workload.name[: limits.NAME_LENGTH - _SUFFIX - 1]}_{digest(sections)[:_SUFFIX]}"
        return kinds.parse_config({"name": name} | sections)

    def summary(self, candidate: Candidate) -> Row:
        """A design's figures. The keys of `spacetime` are the leading array's, and `units` describes the others."""
        tiling, support = candidate.tiling, candidate.support
        macs = tiling.mapping.macs + support.macs
        return {
            "cycles": candidate.cycles,
            "cycles_from": "model" if candidate.layers else "rough count",
            "seconds": self.seconds(candidate.cycles),
            "utilization": self._work / (macs * candidate.cycles),
            "pareto": candidate in self.front,
            "macs": macs,
            **spacetime_keys(self.network.kernel, candidate.schedule),
            "units": {name: unit_text(x.sections) for name, x in support.units.items()},
            "bus_width": tiling.bus.width,
            "on_chip_bytes": tiling.on_chip_bytes + support.on_chip_bytes,
            **candidate.resources._asdict(),
        }

    def layers(self, candidate: Candidate) -> list[Row]:
        """What the arrays do, in the workload's order. Cycles and bytes are over all of a layer's repeats."""
        return self._in_order(candidate, self.network.workload.layers)

    def operations(self, candidate: Candidate) -> list[Row]:
        """The same for what the other units do."""
        return self._in_order(candidate, self.network.workload.tasks)

    def totals(self, candidate: Candidate, key: str) -> list[Row]:
        """The cycles and time of each `kind` of layer or each `workload`, as `key` says, the longest first."""
        cycles = Counter[str]()
        for row in (*self.layers(candidate), *self.operations(candidate)):
            cycles[row[key]] += row["cycles"]
        return [
            {key: name, "cycles": n, "seconds": self.seconds(n), "share": n / candidate.cycles}
            for name, n in cycles.most_common()
        ]

    def seconds(self, cycles: int) -> float:
        return cycles / self.mhz / 1e6

    @cached_property
    def _work(self) -> int:
        return sum(x.work for x in self.network.workload.layers)

    def _in_order(self, candidate: Candidate, work: Sequence[Layer | Task]) -> list[Row]:
        rows = {name: iter(x.rows) for name, x in candidate.support.units.items()}
        if any(x.unit not in rows for x in work):
            rows[self.network.workload.unit] = iter(self._rows(candidate))
        return [(row := next(rows[x.unit])) | {"seconds": self.seconds(row["cycles"])} for x in work]

    @cached_property
    def _rows(self) -> Callable[[Candidate], list[Row]]:
        return cache(lambda candidate: candidate.rows(self.network))


def explore_designs(
    workload: Workload,
    pes: int | None = None,
    *,
    dsps: int | None = None,
    on_chip_bytes: int | None = None,
    bus_width: int | None = None,
    simd: int = DEFAULT_LANES,
    part: str | None = None,
    top: int = 10,
    mhz: float = DEFAULT_MHZ,
    timing: MemoryTiming | None = None,
    progress: bool = False,
) -> Exploration:
    """Searches designs with at most `pes` multiply-adds a cycle. The options before `top` are upper limits.

    An FPGA `part` sets the defaults of `pes` and `on_chip_bytes`. `mhz` only turns cycles into time.
    """
    chosen = _estimable(part) if part else None
    if pes is None:
        if not chosen:
            raise InputError("give --pes, the most multiply-adds in a cycle; or a --part, such as 85F")
        pes = min(chosen.capacity.dsps * (1 if chosen.family == "ecp5" else 2), limits.AUTO_MACS)
    usual = chosen.capacity.brams * _BYTES_PER_BRAM if chosen else max(limits.ON_CHIP_BUDGET, _BYTES_PER_PE * pes)
    memory = min(usual, limits.ON_CHIP_BYTES) if on_chip_bytes is None else on_chip_bytes
    if not 0 < mhz < inf:
        raise InputError(f"--mhz is {mhz}; give the clock rate, such as 100")
    width = workload.bus.width if bus_width is None else bus_width
    for option, value, allowed in (
        ("--pes", pes, range(1, limits.AUTO_MACS + 1)),
        ("--max-dsps", dsps or 0, range(1 << 20)),
        ("--max-memory", memory, range(1, limits.ON_CHIP_BYTES + 1)),
        ("--max-bus-width", width, range(limits.BUS_WIDTHS[0], 1 << 20)),
        ("--max-simd", simd, range(1, limits.SIMD_LANES + 1)),
        ("--top", top, range(1, limits.WINNERS + 1)),
    ):
        if value not in allowed:
            raise InputError(f"{option} is {value:,}; give a whole number from {allowed[0]} to {allowed[-1]:,}")
    network = Network(workload, timing or MemoryTiming())
    bus = replace(Bus(**workload.bus.model_dump()), width=max(x for x in limits.BUS_WIDTHS if x <= width))
    if (bits := max(Network(workload.led_by(x)).address_bits for x in workload.kernels)) > bus.address_bits:
        _log.warning("the largest layer needs %d address bits, so the designs have that many", bits)
        bus = replace(bus, address_bits=bits)
    budget = Budget(pes, memory, bus, dsps, simd, chosen)
    try:
        ranked = rank_systems(network, budget, leaders=top, progress=progress)
    except TooFewDspsError as error:
        if workload.other_kernels or not workload.helpers:
            raise
        note = f"only the array is ranked, and only its layers count, as for a whole system {error}"
        network = Network(
            replace(workload, helpers={}, tasks=(), sequencer=None, notes=(*workload.notes, note)), network.timing
        )
        ranked = rank_systems(network, budget, leaders=top, progress=progress)
    return Exploration(network, budget, ranked, top, mhz)


def _estimable(name: str) -> Part:
    for family in ("ecp5", "xc7", "xcup"):
        with suppress(InputError):
            return find_part(family, name)
    raise InputError(
        f'--part: resources are estimated for ECP5 and Xilinx parts, such as 85F and a100t, not for "{name}"'
    )
