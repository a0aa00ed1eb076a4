"""A sequencer's run with the commands that it sends."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ropewalk.base.errors import InputError
from ropewalk.hardware.registers import RegisterMap
from ropewalk.isa.machine import SYSTEM_CSRS, WORD_BITS, Delay, Event, Resume, SequencerSpec
from ropewalk.models.commands import Commands, Runner
from ropewalk.models.sequencer import Request, Run, run_program
from ropewalk.system.spec import COMMAND_CSRS, FAULTS


@dataclass(frozen=True)
class SystemRun:
    """`cycles` run from the first instruction until all is done; in `busy` of them, a unit is at work."""

    run: Run
    commands: int
    cycles: int
    busy: int

    @property
    def sees_time(self) -> bool:
        """Whether the program can tell how long its jobs take."""
        return bool(self.busy and ("TIM" in self.run.csrs or self.run.csrs_read & {"BAR", "WCL"}))


def run_system(
    words: Sequence[int],
    spec: SequencerSpec,
    units: Mapping[str, RegisterMap],
    runner: Runner,
    base: int,
    arguments: Sequence[int],
    *,
    limited: bool = True,
) -> SystemRun:
    """Only a program that is known to end may run without the limits on its cycles and instructions."""
    commands = Commands(units, runner, base)
    bounds = {} if limited else {"cycle_limit": sys.maxsize, "step_limit": sys.maxsize}
    run = run_program(words, spec, csrs=SYSTEM_CSRS, peripherals=_Csrs(commands, arguments), requests=(), **bounds)
    if faults := [event.name for event in Event if (run.events & FAULTS) >> event & 1]:
        raise InputError(f"the program ends with the exception {faults[0]}; remove its cause, or read it from EXC")
    busy = end = 0
    for job in commands.jobs:
        busy, end = busy + len(range(max(job.start, end), job.stop)), max(end, job.stop)
    return SystemRun(run, commands.count, max(run.cycles + Delay.END_TO_IDLE, commands.last_retired + 1, end), busy)


class _Csrs:
    def __init__(self, commands: Commands, arguments: Sequence[int]) -> None:
        self.commands, self.arguments = commands, arguments
        self.values = dict.fromkeys((*COMMAND_CSRS, "PRD"), 0)
        self.taken = -1

    def read(self, name: str, cycle: int) -> int:
        return self.commands.barriers(cycle) if name == "BAR" else self.arguments[int(name.removeprefix("ARG"))]

    def set_high(self, name: str, value: int, cycle: int) -> None:
        if name not in self.values:
            return
        if cycle <= self.taken:
            raise InputError(
                f"{name} is written while command {self.commands.count - 1} waits for room; send it with H"
            )
        self.values[name] = value

    def write(self, name: str, value: int, cycle: int, request: Request) -> None:
        self.set_high(name, value, cycle)
        if name == COMMAND_CSRS[-1]:
            word = sum(self.values[csr] << WORD_BITS * n for n, csr in enumerate(COMMAND_CSRS))
            self.taken, woken = self.commands.send(word, self.values["PRD"], cycle)
            request(Resume.COMMAND_TAKEN, self.taken + 1)
            if woken:
                request(Resume.WAKE, woken + 1)
