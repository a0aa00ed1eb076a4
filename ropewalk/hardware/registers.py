"""The one description of an accelerator's registers. Hardware, C header and manual page are made from it."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from ropewalk.base.errors import InputError
from ropewalk.hardware.bus import WORD_BITS, Bus
from ropewalk.hardware.status import Status

WORD_BYTES = WORD_BITS // 8
JOB_OFFSET = 0x40
# At the top, as an engine's results leave too little room below the job.
DIAGNOSTIC_OFFSET = 0xFE0


@dataclass(frozen=True)
class Register:
    """One or two words, the low one first. A job is refused with `refusal` if the value is not in `allowed`."""

    name: str
    meaning: str
    words: int = 1
    allowed: range | None = None
    refusal: Status = Status.BAD_PARAM
    initial: int = 0
    # Names of single bits, from bit 0.
    flags: tuple[str, ...] = ()
    # If the engine takes only some of `allowed`: those.
    choices: tuple[int, ...] = ()
    # The unit that it is passed on to. That checks it, and only when it runs.
    unit: str | None = None

    @property
    def bits(self) -> int:
        return WORD_BITS * self.words

    @property
    def values(self) -> range:
        return range(1 << self.bits) if self.allowed is None else self.allowed

    @property
    def checked(self) -> range:
        """What its own engine can be given."""
        return range(1 << self.bits) if self.unit else self.values


CONTROL_REGISTERS = (
    Register("layout", "read only: a checksum of the names and offsets of all registers but the diagnostic ones"),
    Register("control", "write `start` to run a job, or `stop` to end one; reads 0", flags=("start", "stop")),
    Register("state", "write `done` to clear it, and with it the interrupt", flags=("busy", "done")),
    Register("status", "read only: how the last job ended"),
    Register("irq_enable", "`irq` is high while this and `done` are set", initial=1, flags=("done",)),
    Register("cycles", "read only: clock cycles of the last job, or of this one so far", words=2),
)
WAITING = Register(
    "waiting", "read only: the channels of `m_axi` that wait for memory now", flags=("ar", "r", "aw", "w", "b")
)
COUNTERS = (
    Register("read_beats", "read only: cycles with `rvalid` and `rready` high"),
    Register("write_beats", "read only: cycles with `wvalid` and `wready` high"),
    Register(
        "read_stalls", "read only: cycles with `rready` high and `rvalid` low, in which the design waits for data"
    ),
    Register("write_stalls", "read only: cycles with `wvalid` high and `wready` low, in which memory takes no data"),
)
DIAGNOSTIC_REGISTERS = (Register("build", "read only: a checksum of what the design computes"), WAITING, *COUNTERS)


def flag(register: str, name: str) -> int:
    """The mask of one bit of a register that every accelerator has."""
    return 1 << next(x for x in (*CONTROL_REGISTERS, WAITING) if x.name == register).flags.index(name)


def byte_register(name: str, meaning: str, bus: Bus) -> Register:
    """An address or a stride."""
    words = -(-bus.address_bits // WORD_BITS)
    return Register(name, meaning, words, range(1 << bus.address_bits), Status.ADDRESS_WRAPS)


def _in_a_row(offset: int, registers: Sequence[Register]) -> dict[str, int]:
    starts = accumulate((WORD_BYTES * x.words for x in registers), initial=offset)
    return {x.name: start for x, start in zip(registers, starts, strict=False)}


@dataclass(frozen=True)
class RegisterMap:
    """The control registers; the engine's `results`; from `JOB_OFFSET`, the `job`; and the diagnostic registers."""

    job: tuple[Register, ...]
    results: tuple[Register, ...] = ()

    @property
    def all(self) -> tuple[Register, ...]:
        return (*CONTROL_REGISTERS, *self.results, *self.job, *DIAGNOSTIC_REGISTERS)

    @cached_property
    def offsets(self) -> dict[str, int]:
        """Those that `layout` stands for, which are all but the diagnostic registers'."""
        return _in_a_row(0, CONTROL_REGISTERS + self.results) | _in_a_row(JOB_OFFSET, self.job)

    @cached_property
    def all_offsets(self) -> dict[str, int]:
        return self.offsets | _in_a_row(DIAGNOSTIC_OFFSET, DIAGNOSTIC_REGISTERS)

    @property
    def result_offsets(self) -> list[int]:
        return [self.offsets[x.name] for x in self.results]

    @property
    def checksum(self) -> int:
        return zlib.crc32(repr(self.offsets).encode())

    def build(self, behaviour: object) -> int:
        """The `build` register of an engine that has these registers and this `MemoryDesign.behaviour`."""
        job = [[x.name, x.values[0], x.values[-1], x.choices, x.refusal.value, x.initial] for x in self.job]
        return zlib.crc32(json.dumps([self.checksum, job, behaviour], sort_keys=True).encode())

    def writes(self, settings: Mapping[str, int], raw: Mapping[str, int] | None = None) -> list[tuple[int, int]]:
        """Offset and word for each write that sets a job up.

        A value that its register does not allow is refused. One in `raw` takes its place, and only has to fit.
        """
        writes, raw = [], raw or {}
        names = [register.name for register in self.job]
        if unknown := [name for name in raw if name not in names]:
            raise InputError(f'no job register named "{unknown[0]}"; they are {", ".join(names)}')
        for register in self.job:
            value = int(raw.get(register.name, settings[register.name]))
            values = range(1 << register.bits) if register.name in raw else register.values
            if value not in values:
                raise InputError(
                    f"{register.name} would be {value:,}; this design takes {values.start:,} to {values.stop - 1:,} "
                    f"({register.refusal.name}, {register.refusal.value})"
                )
            for word in range(register.words):
                offset = self.offsets[register.name] + WORD_BYTES * word
                writes.append((offset, (value >> (WORD_BITS * word)) % (1 << WORD_BITS)))
        return writes
