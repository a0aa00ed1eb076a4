"""A network as one kernel and the sizes at which it runs."""

from dataclasses import dataclass, field

from ropewalk.config.array import KernelSection
from ropewalk.config.schema import BusSection


@dataclass(frozen=True)
class Layer:
    """One job, run `repeats` times. `strides` chooses among the kernel's. `name` is the user's text."""

    name: str
    loops: dict[str, int]
    strides: dict[str, int] = field(default_factory=dict)
    repeats: int = 1


@dataclass(frozen=True)
class Workload:
    """`kernel` is sized for the first layer and lists every layer's strides. `name` is fit for a Verilog module."""

    name: str
    kernel: KernelSection
    layers: tuple[Layer, ...]
    bus: BusSection = field(default_factory=BusSection)
    # What the reader assumed or left out.
    notes: tuple[str, ...] = ()
