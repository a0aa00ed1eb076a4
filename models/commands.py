"""What a sequencer's commands do, and when. Each job takes effect whole and in program order, whatever its barriers."""

from collections import deque
from collections.abc import Callable, Mapping
from functools import lru_cache

from ropewalk.base.errors import InputError, located
from ropewalk.hardware.registers import RegisterMap
from ropewalk.isa.commands import command_table
from ropewalk.isa.encoding import Decoded
from ropewalk.isa.machine import Delay
from ropewalk.system.spec import (
    BARRIERS,
    DISPATCH_CYCLES,
    MODIFIERS,
    PREDICATES,
    QUEUE_CYCLES,
    QUEUED_COMMANDS,
    RUNS,
    VALUE_BITS,
    unit_tokens,
)

# Runs a job on a unit, given its name and registers, and returns its cycles.
Runner = Callable[[str, Mapping[str, int]], int]


@lru_cache(maxsize=4096)
def _decoded(word: int) -> tuple[str, Decoded]:
    command = command_table().decode(word)
    entry = command_table().entries[command.key]
    if BARRIERS in (command.r_bar, command.w_bar) or any(x.bits.read(word) not in x.rows for x in entry.modifiers):
        raise InputError(f"{command.text} has a barrier or a modifier that is not in the table")
    return entry.name, command


class Commands:
    """A read barrier is taken to be held for the whole of its job."""

    def __init__(self, units: Mapping[str, RegisterMap], run: Runner, base: int) -> None:
        self.units, self.run, self.base = units, run, base
        self.staged = {name: dict.fromkeys((x.name for x in registers.job), 0) for name, registers in units.items()}
        self.count = 0
        # The cycles in which each job's unit is busy.
        self.jobs: list[range] = []
        self.next_offer = self.last_retired = 0
        # The first cycle in which each unit is free.
        self._free = dict.fromkeys(units, 0)
        # A barrier, and the cycles in which it shows as held.
        self._holds: list[tuple[int, range]] = []
        self._retirements: deque[int] = deque(maxlen=QUEUED_COMMANDS + 1)

    def send(self, word: int, predicates: int, cycle: int) -> tuple[int, int | None]:
        """The cycle in which it is taken and, if it wakes the sequencer, that in which it is carried out."""
        with located(f"command {self.count}"):
            name, command = _decoded(word)
            full = len(self._retirements) == self._retirements.maxlen
            taken = max(cycle, self._retirements[0] + 1 if full else 0)
            negated, number = divmod(command.predicate, PREDICATES + 1)
            enabled = (number == PREDICATES or predicates >> number & 1) != negated
            unit = self._unit(name, command) if enabled and name in ("START", *RUNS.values()) else None
            if name == "SET" and enabled:
                self._set(command)

            # No later read of BAR samples it before this command's instruction issued.
            self._holds = [hold for hold in self._holds if hold[1].stop > cycle - Delay.ISSUE_TO_STROBE]
            waits = [cycles.stop for barrier, cycles in self._holds if command.b_mask >> barrier & 1]
            ready = max(taken + QUEUE_CYCLES, self.next_offer) + DISPATCH_CYCLES
            retired = max(ready, *waits, self._free.get(unit or "", 0))
            if unit:
                self._launch(unit, command, retired)
        self.last_retired, self.next_offer = retired, retired + 1 + command.stall
        self._retirements.append(retired)
        self.count += 1
        return taken, retired if name == "WAKE" and enabled else None

    def barriers(self, cycle: int) -> int:
        return sum({1 << barrier for barrier, cycles in self._holds if cycle in cycles})

    def _unit(self, name: str, command: Decoded) -> str:
        own = (unit.upper() for unit, run in RUNS.items() if run == name)
        (token,) = (*own, *(x for x in command.modifiers if x not in MODIFIERS))
        for unit, known_as in unit_tokens(self.units).items():
            if known_as == token:
                return unit
        raise InputError(f"this design has no {token.lower()} unit; it has {', '.join(self.units) or 'none'}")

    def _set(self, command: Decoded) -> None:
        (number, value), unit = command.operands, self._unit("SET", command)
        assert number is not None and value is not None
        if number >= len(self.units[unit].job):
            raise InputError(f"{command.text} names no register; the {unit} unit has {len(self.staged[unit])}")
        register = self.units[unit].job[number]
        if "BASE" in command.modifiers:
            value += self.base
        elif "ADD" in command.modifiers:
            value = (value + self.staged[unit][register.name]) % (1 << VALUE_BITS)
        if value >> register.bits:
            raise InputError(f"{command.text} makes {register.name} {value:#x}, past its {register.bits} bits")
        self.staged[unit][register.name] = value

    def _launch(self, unit: str, command: Decoded, cycle: int) -> None:
        self.units[unit].writes(self.staged[unit])
        busy = range(cycle + 2, cycle + self.run(unit, self.staged[unit]))
        self.jobs.append(busy)
        self._free[unit] = busy.stop
        shown = range(busy.start + 1, busy.stop + 1)
        self._holds += [(barrier, shown) for barrier in (command.r_bar, command.w_bar) if barrier < BARRIERS]
