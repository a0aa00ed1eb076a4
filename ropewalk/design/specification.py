"""What a design computes, as every emitted file tells it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Tensor:
    """`shape` is in terms of a job's command or registers, and `axes` says what indexes each axis."""

    name: str
    role: str
    type: str
    shape: tuple[str, ...] = ()
    axes: tuple[str, ...] = ()

    def __str__(self) -> str:
        layout = f", shape [{', '.join(self.shape)}], axes [{', '.join(self.axes)}]" if self.axes else ""
        return f"{self.name}: {self.role}, {self.type}{layout}"


@dataclass(frozen=True)
class Specification:
    """All but `job` must follow from the hardware alone, as it opens the Verilog."""

    title: str
    formula: tuple[str, ...]
    tensors: tuple[Tensor, ...] = ()
    padding: str = ""
    mapping: str = ""
    latency: str = ""
    # The config's own job: its `settings`, the `shapes` of its tensors and, if quick to predict, its `cycles`.
    job: Mapping[str, Any] = field(default_factory=dict)
    units: Mapping[str, "Specification"] = field(default_factory=dict)

    @property
    def notes(self) -> dict[str, str]:
        notes = {"Padding": self.padding, "Mapping": self.mapping, "Latency": self.latency}
        return {label: text for label, text in notes.items() if text}

    def paragraphs(self, subject: str = "This") -> list[str]:
        """For a comment, without `job`."""
        return [
            f"{subject} {self.title} computes:",
            *self.formula,
            *(f"Tensor {tensor}" for tensor in self.tensors),
            *(f"{label}: {text}" for label, text in self.notes.items()),
            *(x for name, unit in self.units.items() for x in ("", *unit.paragraphs(f"Unit {name}: this"))),
        ]
