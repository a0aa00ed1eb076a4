"""The contract of a kind of unit. Systems, commands, benches and emitted files know a unit only through it."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

from ropewalk.base.errors import InputError
from ropewalk.config.schema import Config
from ropewalk.design.base import Job
from ropewalk.design.memory import MemoryDesign, Operand, Places
from ropewalk.design.specification import Tensor
from ropewalk.dtypes import ElementType, Tensors
from ropewalk.graph.operations import Operation
from ropewalk.graph.sizes import Size, most
from ropewalk.graph.tensors import Placed
from ropewalk.hardware.bus import Bus


@dataclass(frozen=True)
class DecodedJob:
    """The job that a unit's registers describe. `options` are for the unit's `job`.

    `outputs` are the operands that it writes, if those are not the unit's one output.
    """

    operands: dict[str, Operand]
    places: Places
    options: dict[str, Any] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()


class Unit(MemoryDesign):
    """The base class of every kind of unit: an accelerator that works alone, or as one part of a system.

    | a subclass gives | as |
    | --- | --- |
    | its tensors | `input_names`, and an output among `ports` |
    | its registers | `registers`, with `NAME_address` for each tensor; `settings`, and its inverse `decode` |
    | its hardware | `engine` |
    | its golden model | `job` and `random_job`, whose jobs know what is `expected` |
    | for a port of a packed type | `types` and `shapes` among the options of `job`, as bytes tell neither |
    | its cycle model and cost | `predict` and `cost` |
    | if its tensors differ by job | `operands`, `outputs`, `tensor_types`, `packed_tensors`, `address_registers` |
    | if a job has data that the unit makes | `constants`, `constant` and `decoded_job` |
    | if compiled models are to use it | `operand_types` and `lower`; `effort`, to be chosen among several |
    | optionally, its formula for the emitted files | `specification` |
    """

    macs = 1

    def __init__(self, config: Config) -> None:
        self.config, self.bus = config, Bus(**config.bus.model_dump())

    @cached_property
    def hardware(self) -> object:  # type: ignore[override]
        """The netlist itself, which is safe for any unit. One that is slow to elaborate sets something smaller."""
        return self.netlist

    def tensors(self) -> tuple[Tensor, ...]:
        return tuple(
            Tensor(
                name,
                "input" if name in self.input_names else "output",
                operand.dtype.name,
                ("set by the job",) * len(operand.shape),
                tuple(f"axis {n}" for n in range(len(operand.shape))),
            )
            for name, operand in self.operands(self.blank_job()).items()
        )

    def tensor_types(self, job: Job) -> dict[str, ElementType]:
        """Returns the element type of each of the job's tensors, which a numpy dtype does not always tell."""
        return {port.tensor: port.type for port in self.ports}

    def packed_tensors(self, given: Collection[str]) -> Collection[str]:
        """Returns those of the `given` tensors that a job may take as the bytes of a packed type."""
        return [x.tensor for x in self.ports if x.type.is_packed and x.tensor in given]

    def address_registers(self, job: Job) -> dict[str, str]:
        """Returns, for each register that holds an address, the name of its tensor."""
        return {f"{name}_address": name for name in self.operands(job)}

    def constants(self, job: Job) -> dict[str, str]:
        """Returns the operands that the unit makes itself, such as a compiled body, each as the text for `constant`."""
        return {}

    def constant(self, text: str) -> bytes:
        """Returns the bytes that a program's `DATA` line with this text puts in memory for the unit."""
        raise InputError(f"this {self.title} takes no DATA")

    def decoded_job(self, decoded: DecodedJob, views: Tensors, texts: Mapping[str, str]) -> Job:
        """Makes a job from the result of `decode`.

        `views` has its tensors, and `texts` has the source of each one that is a constant.
        """
        return self.job(views, **decoded.options)

    def operand_types(self, operation: Operation) -> Mapping[str, Sequence[ElementType]] | None:
        """Returns the types, best first, that each view of a model's operation may have on this unit.

        It returns None if the unit cannot do the operation.
        """
        return None

    def effort(self, operation: Operation) -> float:
        """Estimates the cycles that a model's operation takes on this unit."""
        return prod(map(most, operation.shape)) / self.macs

    def lower(
        self, operation: Operation, views: Mapping[str, Placed], constant: Callable[[str], int]
    ) -> Sequence[Mapping[str, Size]]:
        """Returns the register values of each of the jobs that do a model's operation.

        `views` says where its tensors lie. `constant` gives the address of one of the unit's constants, from its text.
        """
        raise NotImplementedError

    def picture(self) -> str:
        from ropewalk.picture.system import system_picture

        return system_picture(self.name, self.bus, [(self.title, self.macs, self.operation)], None)

    @abstractmethod
    def decode(self, settings: Mapping[str, int]) -> DecodedJob:
        """Returns the shapes, places and options of the job that these register values describe.

        It is the inverse of `settings`, and lets the golden model run the jobs that a program starts.
        """
