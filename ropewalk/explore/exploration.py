"""A search's result: every design ranked, and the winners as configs."""

import logging
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from ropewalk.base import limits
from ropewalk.base.cache import digest
from ropewalk.base.errors import InputError
from ropewalk.config.schema import Config
from ropewalk.design.array.accelerator import explained
from ropewalk.design.kinds import parse_config
from ropewalk.explore.network import Network
from ropewalk.explore.search import Budget, Candidate, pareto_front, search
from ropewalk.hardware.bus import Bus, MemoryTiming
from ropewalk.importers.workload import Workload
from ropewalk.spacetime.report import spacetime_keys

_log = logging.getLogger(__name__)

# Lanes share one operand's wire. That costs clock rate, which a count of cycles does not see.
DEFAULT_LANES = 16
_BYTES_PER_PE = 256
_SUFFIX = 6


@dataclass(frozen=True)
class Exploration:
    """`ranked` is best first. The winners are its first `top` that the cycle model has seen, and the Pareto front."""

    network: Network
    budget: Budget
    ranked: list[Candidate]
    top: int

    @cached_property
    def front(self) -> list[Candidate]:
        return pareto_front(candidate for candidate in self.ranked if candidate.layers)

    @cached_property
    def winners(self) -> list[Candidate]:
        modelled = [candidate for candidate in self.ranked if candidate.layers]
        return [candidate for n, candidate in enumerate(modelled) if n < self.top or candidate in self.front]

    def config(self, candidate: Candidate) -> Config:
        """Sized for the first layer, with nothing left to choose. The name is the same in every search."""
        workload = self.network.workload
        sections = {
            "kernel": workload.kernel.model_dump(exclude_unset=True),
            "spacetime": spacetime_keys(self.network.kernel, candidate.schedule),
            "interface": "axi",
            "bus": asdict(candidate.tiling.bus),
        }
        name = f"{workload.name[: limits.NAME_LENGTH - _SUFFIX - 1]}_{digest(sections)[:_SUFFIX]}"
        return parse_config({"name": name} | sections)

    def summary(self, candidate: Candidate) -> dict[str, Any]:
        tiling = candidate.tiling
        return {
            "cycles": candidate.cycles,
            "cycles_from": "model" if candidate.layers else "rough count",
            "utilization": self.network.iterations / (tiling.mapping.macs * candidate.cycles),
            "pareto": candidate in self.front,
            "macs": tiling.mapping.macs,
            **spacetime_keys(self.network.kernel, candidate.schedule),
            "bus_width": tiling.bus.width,
            "on_chip_bytes": tiling.on_chip_bytes,
            **candidate.resources._asdict(),
        }

    def layers(self, candidate: Candidate) -> list[dict[str, Any]]:
        """Cycles and bytes are over all of a layer's repeats."""
        rows = []
        for layer, traffic in zip(self.network.workload.layers, candidate.layers or (), strict=True):
            kernel = self.network.kernel_of(layer)
            rows.append(
                asdict(layer)
                | {
                    "cycles": layer.repeats * traffic.cycles,
                    "utilization": kernel.iterations / (candidate.tiling.mapping.macs * traffic.cycles),
                    "bytes_read": layer.repeats * traffic.bytes_read,
                    "bytes_written": layer.repeats * traffic.bytes_written,
                    "bottleneck": explained(traffic, kernel, candidate.tiling).bottleneck,
                }
            )
        return rows


def explore_designs(
    workload: Workload,
    pes: int,
    *,
    dsps: int | None = None,
    on_chip_bytes: int | None = None,
    bus_width: int | None = None,
    simd: int = DEFAULT_LANES,
    top: int = 10,
    timing: MemoryTiming | None = None,
    progress: bool = False,
) -> Exploration:
    """Searches designs with at most `pes` multiply-adds a cycle. The options before `top` are upper limits."""
    memory = max(limits.ON_CHIP_BUDGET, _BYTES_PER_PE * pes) if on_chip_bytes is None else on_chip_bytes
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
    if network.address_bits > bus.address_bits:
        _log.warning("the largest layer needs %d address bits, so the designs have that many", network.address_bits)
        bus = replace(bus, address_bits=network.address_bits)
    budget = Budget(pes, memory, bus, dsps, simd)
    return Exploration(network, budget, search(network, budget, leaders=top, progress=progress), top)
