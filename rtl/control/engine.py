"""What an accelerator asks of the unit inside it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from amaranth import Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.bus import Bus
from ropewalk.hardware.registers import Register, RegisterMap
from ropewalk.hardware.status import Status
from ropewalk.rtl.bus.signatures import reads, writes

STATUS_BITS = max(Status).bit_length()


def job_layout(registers: RegisterMap) -> data.StructLayout:
    """Each job register, cut to the bits that its allowed values need."""
    return data.StructLayout({x.name: (x.checked.stop - 1).bit_length() for x in registers.job})


def whole_layout(registers: Iterable[Register]) -> data.StructLayout:
    return data.StructLayout({x.name: x.bits for x in registers})


def control(registers: RegisterMap) -> wiring.Signature:
    """Runs a job on a unit. `job` holds still from `start` on, and `busy` rises a cycle after it.

    `reading` rises with `busy`, and falls once the job's sources are read.
    """
    told = {"job": Out(whole_layout(registers.job)), "start": Out(1)}
    return wiring.Signature(told | {"busy": In(1), "reading": In(1), "status": In(STATUS_BITS)})


@dataclass(frozen=True)
class Span:
    """A tensor's bytes. Each of `axes` is a last index and a stride in bytes.

    If given, `needed` says for the address and then for each axis whether this job has it. Others are not checked.
    """

    address: Value
    element_bytes: Value | int
    axes: Sequence[tuple[Value, Value]]
    needed: Sequence[Value] = ()


class Lookup:
    """After a cycle with `enable`, `value` is the job register that the one-hot `chosen` picked of `names`, or 0.

    A sequencer answers from RAM, so that a register which is only looked up needs no flip-flop and no multiplexer.
    """

    def __init__(self, label: str, names: Sequence[str], bits: int) -> None:
        self.label, self.names = label, names
        self.chosen = Signal(len(names), name=f"{label}_chosen")
        self.enable = Signal(init=1, name=f"{label}_enable")
        self.value = Signal(bits, name=f"{label}_value")


class Engine(wiring.Component):
    """Runs one job from `start`, and is held in reset between jobs.

    `job` is steady from `bus_timing.SETTLE` cycles before `spans` and `refusal` are read; registers that derive
    those from it must be `reset_less`. A `refusal` other than 0 keeps the job from starting, and a `fault` ends it;
    it is then `aborted` until the bus is quiet.
    `finished` rises once the last run is written to `writes.runs`, or later; `fetched` may rise once the last is read.

    It starts jobs on its `units` through `ports`, a `control` for each. An output among its `pins` is also a result.
    """

    # Whether it answers its units' `lookups`.
    answers_lookups = False

    def __init__(
        self,
        bus: Bus,
        registers: RegisterMap,
        *,
        read: data.StructLayout | None = None,
        write: data.StructLayout | None = None,
        units: Mapping[str, "Engine"] | None = None,
        pins: Mapping[str, wiring.Member] | None = None,
    ) -> None:
        self.bus, self.registers, self.read_run, self.write_run = bus, registers, read, write
        self.units, self.pins = dict(units or {}), dict(pins or {})
        super().__init__(
            {
                "job": In(job_layout(registers)),
                "refusal": Out(STATUS_BITS),
                "start": In(1),
                "aborted": In(1),
                "finished": Out(1),
                "fault": Out(STATUS_BITS),
                "fetched": Out(1),
                "results": Out(whole_layout(registers.results)),
            }
            | ({} if read is None else {"reads": Out(reads(bus, read))})
            | ({} if write is None else {"writes": Out(writes(bus, write))})
            | {f"unit_{name}": Out(control(engine.registers)) for name, engine in self.units.items()}
            | {name: pin for name, pin in self.pins.items() if pin.flow == In}
        )
        self.ports = {name: getattr(self, f"unit_{name}") for name in self.units}
        # Every tensor that a job touches. A subclass lists them when it is constructed.
        self.spans: list[Span] = []
        self.lookups: list[Lookup] = []

    def lookup(self, label: str, names: Sequence[str]) -> Lookup:
        """Of addresses and strides. Ask for it when the engine is constructed."""
        self.lookups.append(Lookup(label, names, self.bus.address_bits))
        return self.lookups[-1]
