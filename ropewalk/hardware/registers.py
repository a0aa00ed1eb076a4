"""The one description of an accelerator's registers. Hardware, C header and manual page are made from it."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ropewalk.base.errors import InputError
from ropewalk.hardware.bus import WORD_BITS, Bus
from ropewalk.hardware.status import Status

WORD_BYTES = WORD_BITS // 8
JOB_OFFSET = 0x40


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
    Register("layout", "read only: a checksum of this table's names and offsets"),
    Register("control", "write `start` to run a job, or `stop` to end one; reads 0", flags=("start", "stop")),
    Register("state", "write `done` to clear it, and with it the interrupt", flags=("busy", "done")),
    Register("status", "read only: how the last job ended"),
    Register("irq_enable", "`irq` is high while this and `done` are set", initial=1, flags=("done",)),
    Register("cycles", "read only: clock cycles of the last job, or of this one so far", words=2),
)


def flag(register: str, name: str) -> int:
    """The mask of one bit of a control register."""
    return 1 << next(x for x in CONTROL_REGISTERS if x.name == register).flags.index(name)


def byte_register(name: str, meaning: str, bus: Bus) -> Register:
    """An address or a stride."""
    words = -(-bus.address_bits // WORD_BITS)
    return Register(name, meaning, words, range(1 << bus.address_bits), Status.ADDRESS_WRAPS)


@dataclass(frozen=True)
class RegisterMap:
    """The control registers, which every accelerator has; its engine's `results`; from `JOB_OFFSET`, the `job`."""

    job: tuple[Register, ...]
    results: tuple[Register, ...] = ()

    @property
    def all(self) -> tuple[Register, ...]:
        return (*CONTROL_REGISTERS, *self.results, *self.job)

    @cached_property
    def offsets(self) -> dict[str, int]:
        offsets = {}
        for offset, registers in ((0, CONTROL_REGISTERS + self.results), (JOB_OFFSET, self.job)):
            for register in registers:
                offsets[register.name] = offset
                offset += WORD_BYTES * register.words
        return offsets

    @property
    def result_offsets(self) -> list[int]:
        return [self.offsets[x.name] for x in self.results]

    @property
    def checksum(self) -> int:
        return zlib.crc32(repr(self.offsets).encode())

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
