"""The limits of a search, the designs that it finds, and their Pareto front."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ropewalk.base.errors import InputError
from ropewalk.design.array.accelerator import explained
from ropewalk.explore.network import Network
from ropewalk.explore.tables import RESOURCES, Row
from ropewalk.flow.fpga.parts import Part
from ropewalk.hardware.bus import Bus, Traffic
from ropewalk.hardware.resources import Resources
from ropewalk.spacetime.report import spacetime_keys
from ropewalk.spacetime.schedule import Schedule
from ropewalk.spacetime.tiles.tiling import Tiling

# A slower design joins the front only if it saves a quarter of something, well past the estimates' error.
_SAVING = 0.75
_FEW_BRAMS = 24
# The share of a part's LUTs and flip-flops that a design may take. The rest covers the estimates' error.
_FILL = 0.9
_NOTHING, _UNLIMITED = Resources(0, 0, 0, 0), 1 << 40


class TooFewDspsError(InputError):
    pass


def added(*parts: Resources) -> Resources:
    return Resources(*map(sum, zip(*parts, strict=True)))


def without(whole: Resources, *parts: Resources) -> Resources:
    return Resources(*map(int.__sub__, whole, added(*parts)))


@dataclass(frozen=True)
class Budget:
    """Other units have `taken` some of the `dsps` and of the `part`."""

    pes: int
    on_chip_bytes: int
    bus: Bus
    dsps: int | None
    lanes: int
    part: Part | None = None
    taken: Resources = _NOTHING

    @property
    def family(self) -> str:
        return "ecp5" if self.part and self.part.family == "ecp5" else "xc7"

    @cached_property
    def room(self) -> Resources:
        luts, ffs, dsps, brams = self.part.capacity if self.part else [_UNLIMITED] * 4
        return Resources(
            int(_FILL * luts), int(_FILL * ffs), min(dsps, dsps if self.dsps is None else self.dsps), brams
        )

    def allows(self, used: Resources) -> bool:
        return all(map(int.__le__, added(used, self.taken), self.room))

    def refusal(self, least: Resources) -> InputError:
        """For a search whose smallest design needs this."""
        needs = added(least, self.taken)
        if not self.part or (self.dsps is not None and needs.dsps > self.dsps):
            return TooFewDspsError(
                f"no design fits in --max-dsps {self.dsps}; the least that one needs is {needs.dsps:,}"
            )
        rows = zip(RESOURCES.values(), needs, self.room, strict=True)
        short = " and ".join(f"{used:,} {name}, with room for {most:,}" for name, used, most in rows if used > most)
        return InputError(f"no design fits {self.part.name}: the smallest needs {short}; give a larger --part")


class Choice(NamedTuple):
    """One way to build a unit, with a row for each of its layers or tasks. The last two are an array's."""

    sections: dict[str, Any]
    resources: Resources
    rows: list[Row]
    macs: int = 0
    on_chip_bytes: int = 0

    @property
    def cycles(self) -> int:
        return sum(x["cycles"] for x in self.rows)


class Support:
    """A system without its main array: the other `units`, and the `joints` between all, a sequencer included."""

    def __init__(self, units: Mapping[str, Choice] | None = None, joints: Resources = _NOTHING) -> None:
        self.units = units or {}
        self.resources = added(joints, *(x.resources for x in self.units.values()))
        self.cycles, self.macs, self.on_chip_bytes = (
            sum(getattr(x, key) for x in self.units.values()) for key in ("cycles", "macs", "on_chip_bytes")
        )


@dataclass(eq=False)
class Candidate:
    """`layers` is from the cycle model, as `cycles` then is; without it, `cycles` is the rough count.

    `cycles` and `resources` include the `support`.
    """

    schedule: Schedule
    tiling: Tiling
    resources: Resources
    cycles: int
    layers: tuple[Traffic, ...] | None = None
    support: Support = field(default_factory=Support)

    @property
    def rank(self) -> tuple[int, ...]:
        return self.cycles, self.layers is None, self.resources.dsps, self.resources.luts, self.tiling.on_chip_bytes

    def sections(self, network: Network) -> dict[str, Any]:
        kernel = network.workload.kernel.model_dump(exclude_unset=True)
        return {"kernel": kernel, "spacetime": spacetime_keys(network.kernel, self.schedule)}

    def rows(self, network: Network) -> list[Row]:
        rows = []
        for layer, traffic in zip(network.layers, self.layers or (), strict=True):
            kernel = network.kernel_of(layer)
            rows.append(
                layer.row(explained(traffic, kernel, self.tiling), kernel.iterations / self.tiling.mapping.macs)
            )
        return rows


def pareto_front(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Those that none beats in cycles, LUTs, DSPs and block RAMs together, thinned; the quickest first."""

    def within(ahead: Candidate, behind: Candidate, share: float = 1, brams: int = 0) -> bool:
        a, b = ahead.resources, behind.resources
        return a.luts * share <= b.luts and a.dsps * share <= b.dsps and a.brams * share <= b.brams + brams

    unbeaten: list[Candidate] = []
    front: list[Candidate] = []
    ordered = sorted(candidates, key=lambda x: (x.cycles, x.resources.dsps, x.resources.luts, x.resources.brams))
    for candidate in ordered:
        if not any(within(ahead, candidate) for ahead in unbeaten):
            unbeaten.append(candidate)
            if not any(within(ahead, candidate, _SAVING, _FEW_BRAMS) for ahead in front):
                front.append(candidate)
    return front
