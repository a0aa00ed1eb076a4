"""The registers of an accelerator with several parts, and the depths and delays of its commands."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ropewalk.base.errors import InputError
from ropewalk.base.limits import NAME_LENGTH
from ropewalk.hardware.bus import Bus
from ropewalk.hardware.registers import DIAGNOSTIC_OFFSET, JOB_OFFSET, WORD_BYTES, Register, RegisterMap, byte_register
from ropewalk.hardware.status import Status
from ropewalk.isa.machine import Event, SequencerSpec

# Units of these names have commands of their own, in place of `START`.
RUNS = {"array": "MMA", "rope": "ROPE"}
# The modifiers of `SET` that are not units.
MODIFIERS = ("ADD", "BASE")
ARGUMENTS = 4
BARRIERS = 6
PREDICATES = 7
# A write to the last sends the command.
COMMAND_CSRS = ("CMD0", "CMD1", "CMD2", "CMD3")
# The bits of EXC with which a program must not end.
FAULTS = sum(1 << event for event in Event if event not in (Event.HALT, Event.EARLY_RESUME))
# Of `SET`'s value and its sums.
VALUE_BITS = 64

# Commands that can wait for the dispatcher, beside the one in it.
QUEUED_COMMANDS = 32
# From entering the queue to being offered; and from there to being carried out, if nothing holds it up.
QUEUE_CYCLES = 2
DISPATCH_CYCLES = 5
# What the launcher adds to its unit's cycles, with the steps that a burst takes through the shared bus.
LAUNCH_CYCLES = 8


def unit_tokens(units: Iterable[str]) -> dict[str, str]:
    """The modifier by which the command table knows each unit."""
    return {name: name.upper() if name.lower() in RUNS else f"U{n}" for n, name in enumerate(units)}


def find_unit(name: str, units: Iterable[str]) -> str:
    """Commands ignore case."""
    if found := [unit for unit in units if unit.upper() == name.upper()]:
        return found[0]
    raise InputError(f"this design has no {name.lower()[:NAME_LENGTH]} unit; it has {', '.join(units) or 'none'}")


def launch_registers(units: Mapping[str, RegisterMap]) -> RegisterMap:
    """For a host that drives the units itself."""
    choice = Register("units", "a bit for each unit to run", allowed=range(1, 1 << len(units)), flags=tuple(units))
    theirs = (replace(x, name=f"{unit}_{x.name}", unit=unit) for unit, own in units.items() for x in own.job)
    registers = RegisterMap((choice, *theirs))
    if twice := [name for name, count in Counter(x.name for x in registers.all).items() if count > 1]:
        raise InputError(f"units: two registers would be named {twice[0]}; rename a unit")
    if JOB_OFFSET + WORD_BYTES * sum(x.words for x in registers.job) > DIAGNOSTIC_OFFSET:
        raise InputError("units: their registers need more than 4 KiB of addresses; use fewer, or add sequencer: {}")
    return registers


def program_registers(bus: Bus, spec: SequencerSpec) -> RegisterMap:
    words = range(1, spec.instructions + 1)
    job = (
        byte_register("program_address", "of the program's first word", bus),
        Register("program_words", "its length", allowed=words, refusal=Status.BAD_TENSOR_SHAPE),
        byte_register("base_address", "what `SET.BASE` adds: where the program's tensors start", bus),
        *(Register(f"argument{n}", f"what the program reads from ARG{n}") for n in range(ARGUMENTS)),
    )
    results = (
        Register("result", "read only: what the program left in RES"),
        Register("ttl", "read only: the `ttl` pins, which keep their value until the next start"),
        Register("commands", "read only: commands carried out or skipped"),
        Register("busy_cycles", "read only: cycles with a unit at work, modulo 2^32; the rest of `cycles` is control"),
    )
    return RegisterMap(job, results)
