"""What emitting and simulating need to know of a design, whichever unit it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.config.schema import Config
from ropewalk.design.specification import Specification, Tensor
from ropewalk.design.summary import listed, performance
from ropewalk.dtypes import Array, ElementType, Tensors
from ropewalk.dtypes.cells import patterns


@dataclass(frozen=True)
class Pin:
    """A plain port, outside any bus. The benches hold an input low."""

    width: int
    is_output: bool = False


@dataclass(frozen=True)
class Port:
    """A stream of `elements` values a beat, the first in the low bits. `order` says which, for people.

    Of blocks, that many `scales` follow them.
    """

    name: str
    tensor: str
    type: ElementType
    elements: int = 1
    order: dict[str, Any] = field(default_factory=dict)
    is_output: bool = False
    scales: int = 0

    @property
    def prefix(self) -> str:
        return f"{'m' if self.is_output else 's'}_axis_{self.name}"

    @property
    def bytes(self) -> int:
        return -(-(self.elements * self.type.bits + self.scales * self.type.scale_bits) // 8)


class Job(ABC):
    """One run of a design, with checked `inputs`. `predicted_cycles` is the cycle model's count for it."""

    inputs: Tensors
    command: Mapping[str, int] = MappingProxyType({})
    output_shape: tuple[int, ...]
    # Multiply-adds, or pairs rotated.
    work: int
    predicted_cycles: int = 0
    # Of one size, which follow each other under this one command.
    problems: int = 1
    # How many integer sums overflowed, once the golden model has run.
    wrapped: int | None = None
    # Gives the job whose state this one goes on from. The link is weak, so that a long chain of jobs can be freed.
    follows: Callable[[], "Job | None"] | None = None

    @abstractmethod
    def expected(self) -> Array:
        """The golden model's output."""

    def beats(self, port: Port) -> int:
        raise InputError("this job has no streams; its tensors lie in memory")

    def order(self, port: Port) -> Array:
        """[beats, elements]: indices into the flattened tensor, as `spacetime.streams` marks them."""
        return np.zeros(self.beats(port))

    def source(self, port: Port) -> Array:
        """The tensor that an input port's order indexes."""
        return self.inputs[port.tensor]

    def patterns(self, port: Port) -> tuple[Array, Array]:
        """The bits of each element of `source`, and of its scale."""
        return patterns(port.type, self.source(port))

    def outside(self, port: Port) -> Array | int:
        """The bits to send in place of each element that lies outside the tensor."""
        return 0

    def blank_output(self, port: Port) -> Array:
        """The output before any beat of it has arrived."""
        return np.zeros(self.output_shape, port.type.storage)


class Design(ABC):
    """The hardware that a config describes. It makes jobs, predicts them, and is what `emit` and `simulate` take."""

    config: Config
    kind: str
    # For people: what it is, and what it does `macs` of in a cycle.
    title: str
    operation = "operation"
    # For the data sheet, in Markdown: what a stream design's command holds, and how its streams are ordered.
    command_notes = order_notes = ""
    # Everything that the Verilog depends on, bar its name.
    hardware: object
    # Work per cycle at full utilisation.
    macs: int
    ports: tuple[Port, ...]
    command_fields: tuple[str, ...]
    input_names: tuple[str, ...]
    pins: Mapping[str, Pin] = MappingProxyType({})

    @property
    def name(self) -> str:
        """That of the top Verilog module."""
        return self.config.name

    @property
    def labels(self) -> dict[str, Any]:
        """Its name, and what tells a reader of its JSON which other keys to expect."""
        return {"name": self.name, "kind": self.kind, "interface": self.config.interface}

    @property
    def required_inputs(self) -> tuple[str, ...]:
        return self.input_names

    @property
    def output(self) -> Port:
        return self.ports[-1]

    @property
    def input_ports(self) -> list[Port]:
        return [port for port in self.ports if not port.is_output]

    @property
    def output_ports(self) -> list[Port]:
        return [port for port in self.ports if port.is_output]

    @abstractmethod
    def component(self) -> Any:
        """A new Amaranth component."""

    def specification(self) -> Specification:
        """What it computes, for the emitted files. By default, a function named after its kind."""
        tensors = self.tensors()
        inputs, outputs = (", ".join(x.name for x in tensors if x.role == role) for role in ("input", "output"))
        latency = f"Its peak rate is {self.macs} {self.operation}{'s' * (self.macs > 1)} a cycle."
        return Specification(self.title, (f"{outputs} = {self.kind}({inputs})",), tensors, latency=latency)

    def tensors(self) -> tuple[Tensor, ...]:
        """What the default `specification` knows of them."""
        return tuple(Tensor(x.tensor, "output" if x.is_output else "input", x.type.name) for x in self.ports)

    def explain(self) -> dict[str, Any]:
        """The design and the prediction for the config's own sizes, as `explain --json` prints them."""
        flows = {port.name: {"kind": "streamed", "along": []} for port in self.ports}
        return self.labels | {"candidates": [], "flows": flows, "reduction_order": [], "macs": self.macs}

    def summary(self, report: dict[str, Any]) -> str:
        """`explain`'s report as text."""
        return f"{self.name}: {self.title}\n\n{listed(self.facts(report) | performance(report))}"

    def facts(self, report: dict[str, Any]) -> dict[str, str]:
        """The summary's lines that are particular to this kind."""
        return {}

    @abstractmethod
    def picture(self) -> str:
        """The design as an SVG document, as `explain --svg` writes it."""

    def resolved_config(self) -> Config:
        """The config with every default and every search's result written out."""
        keys = self.config.model_dump(exclude=None if self.config.interface == "axi" else {"bus"})
        return self.config.model_validate(keys | self.resolved_sections())

    def resolved_sections(self) -> dict[str, Any]:
        return {name: getattr(self.config, name).model_dump() for kind in self.config.kinds for name in kind.sections}

    @abstractmethod
    def job(self, tensors: Tensors) -> Job:
        """A job on the user's tensors, whose shapes set its sizes."""

    @abstractmethod
    def random_job(self, rng: np.random.Generator, *, vary: bool = False) -> Job:
        """Seeded data of the config's sizes or, with `vary`, of random ones."""

    def next_job(self, rng: np.random.Generator, last: Job) -> Job:
        """A seeded job of random sizes, to run right after `last`."""
        return self.random_job(rng, vary=True)

    def small_job(self, rng: np.random.Generator) -> Job | None:
        """For the plain testbench: a seeded job that stays small whatever sizes the config names, if there is one."""
        return self.random_job(rng)

    def program_job(self, path: Path, tensors: Tensors | None, rng: np.random.Generator) -> Job:
        """A job that runs the program in this file, on `tensors` or else on seeded data."""
        raise InputError("this design has no sequencer to run a program; add sequencer: {} to its config")

    def outputs(self, job: Job) -> dict[str, ElementType]:
        """The tensors that the job writes. The last is its main result."""
        return {port.tensor: port.type for port in self.output_ports}

    def expected(self, job: Job) -> Tensors:
        """The golden model's value of each of `outputs`."""
        return {self.output.tensor: job.expected()}

    def findings(self, outputs: Tensors) -> dict[str, Any]:
        """What a report says of a job's outputs, besides whether they are right."""
        return {}

    def edges(self, outputs: Tensors) -> list[tuple[int, int]]:
        """Each change of `ttl` that a job's outputs record: its cycle and the new value."""
        return []

    @classmethod  # noqa: B027
    def check_early(cls, config: Config, source: str, input_file: Path | None, *, simulated: bool) -> None:
        """If the design is slow to build, refuses first what would be too large for it."""

    def check_simulable(self) -> None:  # noqa: B027
        """Refuses the config's own sizes if they are past the simulator's limits, before data is drawn."""

    def check_job(self, job: Job) -> None:
        limits.check("the number of cycles to simulate", job.predicted_cycles, limits.SIM_CYCLES)
        for port in self.ports:
            elements = job.beats(port) * port.elements
            limits.check(f"the number of elements on {port.prefix}", elements, limits.SIM_STREAM_ELEMENTS)
