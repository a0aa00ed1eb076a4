"""What `explore` chooses hardware for: kernels, the sizes at which they run, and a model's other operations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

from ropewalk.config.array import KernelSection
from ropewalk.config.schema import BusSection
from ropewalk.graph.operations import ModelGraph, Operation
from ropewalk.hardware.bus import Traffic

PRODUCT, DEPTHWISE = "matrix product", "depthwise convolution"


def convolution_kind(taps: int) -> str:
    return "convolution" if taps > 1 else "pointwise convolution"


class _Listed:
    """What a report has a row for. `size` is equal for jobs that take equal cycles."""

    def row(self, traffic: Traffic, least: float) -> dict[str, Any]:
        """From the traffic of one run, which would take `least` cycles with all lanes busy."""
        keys = vars(self)
        return {
            **{x: keys[x] for x in ("name", "loops", "strides", "repeats", "kind", "workload", "unit") if x in keys},
            "cycles": keys["repeats"] * traffic.cycles,
            "utilization": least / traffic.cycles,
            "bytes_read": keys["repeats"] * traffic.bytes_read,
            "bytes_written": keys["repeats"] * traffic.bytes_written,
            "bottleneck": traffic.bottleneck,
        }


@dataclass(frozen=True)
class Layer(_Listed):
    """One job, run `repeats` times on the array `unit`. `name` is the user's text.

    `strides` and `types` choose among the kernel's. `pitches` has tensors' strides in bytes, if they are not dense.
    """

    name: str
    loops: dict[str, int]
    strides: dict[str, int] = field(default_factory=dict)
    repeats: int = 1
    kind: str = field(default="kernel", compare=False)
    workload: str = field(default="", compare=False)
    unit: str = field(default="array", compare=False)
    types: dict[str, str] = field(default_factory=dict, compare=False)
    pitches: dict[str, tuple[int, ...]] = field(default_factory=dict, compare=False)

    @property
    def work(self) -> int:
        return self.repeats * prod(self.loops.values())

    @cached_property
    def size(self) -> object:
        return tuple(frozenset(x.items()) for x in (self.loops, self.strides, self.types, self.pitches))


@dataclass(frozen=True)
class Task(_Listed):
    """An operation for a unit that is no array."""

    name: str
    operation: Operation
    repeats: int
    kind: str
    workload: str
    unit: str

    @cached_property
    def size(self) -> object:
        return getattr(self.operation, "body", ""), *(x.placed(0) for x in self.operation.views.values())


@dataclass(frozen=True)
class Workload:
    """`kernel` is that of the array `unit`, sized for its first layer. `name` is fit for a Verilog module.

    A system has `other_kernels` for more arrays, the sections of the `helpers` that do the `tasks`, and a `sequencer`.
    """

    name: str
    kernel: KernelSection
    layers: tuple[Layer, ...]
    bus: BusSection = field(default_factory=BusSection)
    # What the reader assumed or left out.
    notes: tuple[str, ...] = ()
    unit: str = "array"
    other_kernels: Mapping[str, KernelSection] = field(default_factory=dict)
    helpers: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    tasks: tuple[Task, ...] = ()
    sequencer: dict[str, Any] | None = None

    @property
    def kernels(self) -> dict[str, KernelSection]:
        return {self.unit: self.kernel, **self.other_kernels}

    def led_by(self, unit: str) -> "Workload":
        """The same work, with this array's kernel as `kernel`."""
        others = self.kernels
        return replace(self, kernel=others.pop(unit), unit=unit, other_kernels=others)


class Passes(NamedTuple):
    """A graph, and how often it runs with each set of its arguments."""

    graph: ModelGraph
    runs: Sequence[tuple[Mapping[str, int], int]] = (({}, 1),)
