"""What is known of the sequencer at one point of a program, over all paths that reach it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from ropewalk.isa.timing.values import Value

T = TypeVar("T")
# The registers' dictionary also holds these.
FIRST_OPERAND, SECOND_OPERAND, LINK, TIMER_HIGH, PATCH_ADDRESS = -1, -2, -3, -4, -5


class UnknownDuration(Exception):
    """Why there is no count, and the word at fault. `certain`: following every turn of every loop would not help."""

    def __init__(self, index: int, reason: str, *, certain: bool = False) -> None:
        self.index, self.reason, self.certain = index, reason, certain


class Cycles(NamedTuple):
    least: int
    most: int

    def plus(self, least: int, most: int | None = None) -> "Cycles":
        return Cycles(self.least + least, self.most + (least if most is None else most))

    def cover(self, other: "Cycles") -> "Cycles":
        return Cycles(min(self.least, other.least), max(self.most, other.most))


@dataclass(frozen=True)
class Timer:
    count: int
    started: Cycles


@dataclass
class State:
    address: int = 0
    time: Cycles = Cycles(0, 0)  # noqa: RUF009
    # By physical entry. One that is absent is unknown.
    registers: dict[int, Value] = field(default_factory=dict)
    window: int = 0
    # STK as the word straight after a write to it sees it.
    old_window: int = 0
    # The addresses of the calls that have not returned.
    calls: tuple[int, ...] = ()
    # The resume channels that are enabled, where that is known; 0 stands until the program writes RSM.
    channels: int | None = 0
    channels_written: bool = False
    timer: Timer | None = None
    # The longest time since the timer's start.
    timer_age: int = 0
    # The write to RSM that came too late for the last timer.
    late_write: int | None = None
    # The first branch on an unknown value since the time was last exact.
    fork: int | None = None
    # A bit for each address, up to the end's, that ICD may have written.
    rewritten: int = 0
    halted: bool = False

    @property
    def position(self) -> tuple[int, ...]:
        """Paths that are furthest behind go first, so that the arms of a branch meet again."""
        return (*self.calls, self.address)

    def copy(self) -> "State":
        return replace(self, registers=dict(self.registers))

    def spend(self, least: int, most: int | None = None) -> None:
        self.time = self.time.plus(least, most)
        self.timer_age += least if most is None else most

    def absorb(self, other: "State") -> None:
        """Keeps what holds on both paths."""
        self.registers = {key: value for key, value in self.registers.items() if other.registers.get(key) == value}
        self.time = self.time.cover(other.time)
        self.timer_age = max(self.timer_age, other.timer_age)
        self.channels = _shared(self.channels, other.channels) if self.timer == other.timer else None
        self.timer = _shared(self.timer, other.timer)
        self.late_write = other.late_write if self.late_write is None else self.late_write
        self.channels_written |= other.channels_written
        self.rewritten |= other.rewritten
        self.fork = other.fork if self.fork is None else self.fork


def _shared(first: T, second: T) -> T | None:
    return first if first == second else None
