"""Scenarios for the sequencer, and for the systems in which a host or a program drives the units."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from random import Random
from typing import Any

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.design.array.accelerator import ArrayAccelerator
from ropewalk.design.programmed import ProgrammedSystem
from ropewalk.design.sequencer import SequencerDesign
from ropewalk.design.system import RegisterSystem
from ropewalk.hardware.bus import PAGE_BYTES, WORD_BITS
from ropewalk.hardware.status import Status
from ropewalk.isa.assembler import assemble
from ropewalk.isa.commands import command_table
from ropewalk.isa.machine import SYSTEM_CSRS, Tracing
from ropewalk.isa.random_program import random_program
from ropewalk.regress.scenarios import Scenario
from ropewalk.regress.stimulus import memory
from ropewalk.regress.stimulus.jobs import Rng, varied
from ropewalk.sim.memory_job import Injection
from ropewalk.system.macros import sending
from ropewalk.system.spec import BARRIERS, COMMAND_CSRS, QUEUED_COMMANDS, VALUE_BITS

# What random programs leave out.
_RARE_CSRS = "CHI - TIM 0\nCHI - DCA 0\nNOP P\n" + "".join(f"CSR - $02 {name}\n" for name in ("STK", "DCF", "TIM"))
# One in each half of the opcode space.
_UNASSIGNED = (0x00810000, 0x007C0000)
_ELEMENT_BYTES = {"a": 1, "b": 1, "y": 2}
_SIZED = "CMD SET.ARRAY i_bound, 9\nCMD SET.ARRAY k_bound, 1\n"


def sequencer(design: SequencerDesign, rng: Rng) -> Iterator[Scenario]:
    yield Scenario("random programs", varied(design, rng, 8))
    rare = np.array([*assemble(_RARE_CSRS).words, *_UNASSIGNED])
    yield Scenario("rare uses of CSRs, and unassigned words", [design.job({"program": rare})])
    short = [design.job(design.random_job(rng, words=200).inputs, tracing) for tracing in Tracing]
    yield Scenario("a slow reader after a reset", short, stall=0.6, reset_at=700)
    yield Scenario("many random programs", varied(design, rng, 150), is_long=True)


def launcher(design: RegisterSystem, rng: Rng) -> Iterator[Scenario]:
    own: dict[str, Any] = {"array": memory.array_accelerator, "rope": memory.operator}
    for name, unit in design.units.items():
        for scenario in own[name](unit, rng):
            yield _on_unit(design, name, scenario)
    yield Scenario("both units on the bus", [design.random_job(rng) for _ in range(2)], stall=0.5)
    refused = [*memory.bad_registers(design), None]
    yield Scenario("no such unit", [design.random_job(rng)] * len(refused), injections=refused)


def _on_unit(design: RegisterSystem, unit: str, scenario: Scenario) -> Scenario:
    injections = [
        x and replace(x, registers={f"{unit}_{name}": value for name, value in x.registers.items()})
        for x in scenario.injections or ()
    ]
    jobs = [design.joined({unit: job}) for job in scenario.jobs]
    return replace(scenario, name=f"{scenario.name}, on {unit}", jobs=jobs, injections=injections or None)


def commands(design: ProgrammedSystem, rng: Rng) -> Iterator[Scenario]:
    jobs = varied(design, rng, 5)
    yield Scenario("ragged sizes", jobs)
    written = [
        design.assembly_job(_product(step) + text, rng=rng, arguments=(1, 2, 3, -4)) for step, text in _programs()
    ]
    yield Scenario("every command, under stalls after a reset", written, stall=0.3, reset_at=300)
    # Each tensor in turn starts a word short of a 4 KiB boundary, so that its first run is two bursts.
    bases = [2 * PAGE_BYTES - design.bus.width // 8 - x.address for x in design.places(jobs[0], 0).values()]
    yield Scenario("across a page", [jobs[0]] * len(bases), [design.places(jobs[0], x) for x in bases], stall=0.6)

    array = design.units["array"]
    assert isinstance(array, ArrayAccelerator)
    long = [design.joined({"array": job}) for job in memory.long_jobs(array, rng)]
    yield Scenario("long jobs under heavy stalls", long, stall=0.7)

    troubles = list(memory.bad_registers(design))
    for status, address in ((Status.BAD_TENSOR_STRIDES, 1), (Status.ADDRESS_WRAPS, (1 << design.bus.address_bits) - 4)):
        troubles.append(Injection(status, registers={"program_address": address}))
    for name, place in design.places(jobs[0]).items():
        at = range(place.address, place.address + 1)
        writes = name == design.output.tensor
        troubles.append(Injection(Status.WRITE_ERROR, write_errors=at) if writes else Injection(Status.READ_ERROR, at))
    yield Scenario("refusals and bus errors", [jobs[0]] * (len(troubles) + 1), injections=[*troubles, None])

    sound, faulty = [], list(_faulty_programs(design))
    for _ in range(8):
        text = random_program(Random(int(rng.integers(1 << 62))), design.spec, design.spec.instructions)
        try:
            sound.append(design.assembly_job(text))
        except InputError:
            faulty.append((text, Status.PROGRAM_FAULT))
    # Each crosses a 4 KiB boundary, so that it loads in two bursts.
    yield Scenario("random programs", sound, [design.places(job, 2 * PAGE_BYTES - 256) for job in sound])
    yield _unchecked(design, faulty)
    yield replace(_unchecked(design, list(_stray_bits(design))), name="each bit that is refused", is_long=True)
    walks = [design.assembly_job(_register_walk(rng), rng=rng) for _ in range(60)]
    places = [design.places(job, 64 * int(rng.integers(1 << design.bus.address_bits - 7))) for job in walks]
    yield Scenario("registers set in every way", walks, places, is_long=True)
    for stall in (5, 10):
        yield Scenario(f"stalls of {stall}", [design.assembly_job(f"CMD NOP &stall={stall}\n" * 40)])


def _declared(elements: int) -> list[str]:
    return [f"{tensor} {elements}" for tensor in ("INPUT a int8", "INPUT b int8", "OUTPUT y int16")]


def _product(step: int) -> str:
    """Sets the array for every `step`th element of a and b."""
    lines = [*_declared(200), "CMD SET.ARRAY i_bound, 9", "CMD SET.ARRAY k_bound, 3"]
    for name, size in _ELEMENT_BYTES.items():
        lines += [f"CMD SET.ARRAY.BASE {name}_address, {name}", f"CMD SET.ARRAY {name}_stride0, {step * size}"]
    return "\n".join(lines) + "\n"


def _programs() -> Iterator[tuple[int, str]]:
    """Each with its step for `_product`."""
    yield 1, "".join(f"CMD MMA &read={n} &write={(n + 1) % BARRIERS}\nCMD WAKE &wait={n}\n" for n in range(BARRIERS))
    yield 3, "CLO - PRD 0x55\n" + "".join(f"CMD @P{n} SET.ARRAY.ADD a_address, 1\n" for n in range(7)) + "CMD MMA\n"
    yield 1, "".join(f"CMD SET.ARRAY.ADD {x}\n" for x in ("a_address, 3", "b_address, 1", "y_address, 2")) + "CMD MMA\n"
    yield 1, "CMD SET.ARRAY i_bound, 190\nCMD SET.ARRAY k_bound, 1\nCMD MMA\n"
    yield 2, "CMD MMA\nCMD NOP &stall=15\n" + "CLO H CMD3 0xFDE00\n" * 2 * QUEUED_COMMANDS
    reads = (f"CSR - $02 {x.name}\nNOP -\nAMK P RES $01 $02\n" for x in SYSTEM_CSRS)
    yield 1, _RARE_CSRS + "".join(reads)


def _register_walk(rng: Rng) -> str:
    """Two jobs. The second's registers are stepped from the first's while that runs, and the pins show a barrier."""
    lines, values = _declared(40_000), dict[str, int]()
    for _ in range(2):
        wanted = {"i_bound": int(rng.integers(9, 20)), "k_bound": int(rng.integers(1, 9))}
        for name, size in _ELEMENT_BYTES.items():
            wanted[f"{name}_address"] = size * int(rng.integers(9000))
            wanted[f"{name}_stride0"] = size * int(rng.integers(1, 1 << rng.integers(1, 11)))
        for name, value in wanted.items():
            detour = int(rng.integers(1 << 31))
            step = value - values.get(name, 0)
            if name.endswith("address") and not values:
                lines += [f"CMD SET.ARRAY.BASE {name}, {name[0]} + {value}"]
            elif rng.random() < 0.5:
                lines += [f"CMD SET.ARRAY.ADD {name}, {x}" for x in (detour, step - detour)]
            else:
                lines += [f"CMD SET.ARRAY.ADD {name}, {step}"]
        values = wanted
        read, write = rng.permutation(BARRIERS)[:2]
        lines += [f"CMD MMA &read={read} &write={write}"]
    shows = "NOP P\nAMK - TTL $01 BAR\nCSR - $02 BAR\nNOP -\nADD - $03 $03 $02\nNOP -\nAMK - RES $01 $03"
    return "\n".join([*lines, "GLO - $03 0", "CMD WAKE", shows, f"CMD WAKE &wait={write}", shows]) + "\n"


def _raw(command: str, flips: int = 0) -> str:
    return "\n".join(sending(command_table().encode(command) ^ flips)) + "\n"


def _stray_bits(design: ProgrammedSystem) -> Iterator[tuple[str, Status]]:
    """One wrong bit at a time: in a register's value, past its word, and anywhere in a command."""
    for register in design.units["array"].registers.job:
        for bit in range(register.checked.stop.bit_length(), register.bits):
            yield f"{_SIZED}CMD SET.ARRAY.ADD {register.name}, {1 << bit:#x}\nCMD MMA\n", register.refusal
    yield from ((_raw(f"SET.ARRAY R0, {1 << bit:#x}"), Status.BAD_PARAM) for bit in range(WORD_BITS, VALUE_BITS))
    for command, bit in product(("SET.ARRAY R0, 1", "NOP"), range(len(COMMAND_CSRS) * WORD_BITS)):
        if not command_table().matches(command_table().encode(command) ^ 1 << bit):
            yield _raw(command, 1 << bit), Status.BAD_COMMAND
    full = _raw("NOP &stall=15") + "CLO H CMD3 0xFDE00\n" * (2 * QUEUED_COMMANDS)
    yield from ((f"{full}CLO - CMD3 0xFDE00\nCLO - {x} 0\n", Status.BAD_COMMAND) for x in (*COMMAND_CSRS, "PRD"))


def _faulty_programs(design: ProgrammedSystem) -> Iterator[tuple[str, Status]]:
    registers = design.units["array"].registers.job
    yield "CLO - CMD0 0x77\nCLO - CMD3 0\n", Status.BAD_COMMAND
    settings = (f"SET.{unit} R0, 1" for unit in ("ROPE", "U1", "U1.ADD", "U1.BASE"))
    yield from ((_raw(absent), Status.BAD_COMMAND) for absent in ("ROPE", "START.U1", *settings))
    yield _raw(f"SET.ARRAY R{len(registers)}, 1"), Status.BAD_COMMAND
    yield _raw("SET.ARRAY R0, 0x100000001"), Status.BAD_PARAM
    yield _raw("SET.ARRAY.BASE R2, 0xffffffff"), Status.ADDRESS_WRAPS
    yield _raw("NOP &stall=15") + "CLO - CMD3 0xFDE00\n" * 2 * QUEUED_COMMANDS, Status.BAD_COMMAND
    yield "OPL - $01 0\n" + "NOP P\n" * 6 + "DIV - $02\n", Status.PROGRAM_FAULT
    for register in registers:
        for value in (register.values.start - 1, register.values.stop):
            if 0 <= value < 1 << register.bits:
                yield f"{_SIZED}CMD SET.ARRAY {register.name}, {value}\nCMD MMA\n", register.refusal
    yield f"{_SIZED}CMD SET.ARRAY y_address, 1\nCMD MMA\n", Status.BAD_TENSOR_STRIDES
    top = (1 << design.bus.address_bits) - 4
    yield f"{_SIZED}CMD SET.ARRAY y_address, {top}\nCMD SET.ARRAY y_stride0, 2\nCMD MMA\n", Status.ADDRESS_WRAPS


def _unchecked(design: ProgrammedSystem, programs: Sequence[tuple[str, Status]]) -> Scenario:
    """The model refuses these programs, so each lies in memory as a tensor, and the registers point to that."""
    jobs, injections = [], []
    for text, status in programs:
        words = np.array(assemble(text, extension=design.macros()).words, np.uint32).view(np.int32)
        # The watchdog allows for the job's own program, so that one waits.
        waits = f"INPUT words int32 {len(words)}\nCLO - RSM 4\nCLO H TIM {4 * len(words) + 200}\n"
        jobs.append(design.assembly_job(waits, {"words": words}))
        address = design.places(jobs[-1])["words"].address
        injections.append(Injection(status, registers={"program_address": address, "program_words": len(words)}))
    return Scenario("faulty programs", jobs, injections=injections)
