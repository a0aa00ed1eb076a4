"""An accelerator whose sequencer drives its units."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ropewalk.base.errors import InputError, located
from ropewalk.config.schema import Config
from ropewalk.design.base import Job, Pin
from ropewalk.design.emulator import Emulator
from ropewalk.design.graph import Graph
from ropewalk.design.memory import Observables, Operand, Places, dense_places
from ropewalk.design.program_values import given_values, seeded_values
from ropewalk.design.system import System
from ropewalk.dtypes import Array, ElementType, Tensors, element_type, whole
from ropewalk.hardware.bus import PAGE_BYTES, WORD_BITS, MemoryTiming, Place, Traffic
from ropewalk.isa.assembler import Program, assemble
from ropewalk.isa.programs import load_program
from ropewalk.models.commands import Runner
from ropewalk.models.system import SystemRun, run_system
from ropewalk.spacetime import program_timing
from ropewalk.system.macros import SystemMacros
from ropewalk.system.spec import ARGUMENTS, program_registers
from ropewalk.system.tensors import Layout

_log = logging.getLogger(__name__)

# The program among a job's operands. No tensor can have this name.
PROGRAM = ".program"
# The model knows a job's cycles only roughly, so it vouches for nothing that changes if they are scaled by these.
_PACES = (0.5, 2)


@dataclass(eq=False)
class ProgramJob(Job):
    system: "ProgrammedSystem"
    program: Program
    layout: Layout
    inputs: Tensors
    arguments: tuple[int, ...]

    def __post_init__(self) -> None:
        self.command = {"program_words": len(self.program.words)}
        self._runs: dict[tuple[int, MemoryTiming], tuple[Emulator, SystemRun]] = {}
        emulator, outcome = self.emulate(PAGE_BYTES, MemoryTiming())
        self.written, self.work = tuple(emulator.written), sum(emulator.work[x] for x in self.system.counted)
        self.output_shape = self.layout[self.written[-1]].shape if self.written else (0,)
        self.predicted_cycles = outcome.cycles
        if outcome.run.unwritten:
            _log.warning("the program reads %s before it writes it; an earlier one may have", outcome.run.unwritten[0])

    def emulate(self, base: int, timing: MemoryTiming, *, compute: bool = False) -> tuple[Emulator, SystemRun]:
        if compute or (base, timing) not in self._runs:
            emulator = Emulator(self.system.units, self.layout, self.inputs, base, timing, compute=compute)
            self._runs[base, timing] = emulator, self._run(emulator.run, base)
        return self._runs[base, timing]

    def paced(self, base: int, timing: MemoryTiming, pace: float) -> SystemRun | None:
        """The outcome if each job took `pace` times as long, unless that would be refused."""
        emulator = Emulator(self.system.units, self.layout, self.inputs, base, timing, compute=False)
        try:
            return self._run(lambda unit, settings: round(pace * emulator.run(unit, settings)), base)
        except InputError:
            return None

    def _run(self, runner: Runner, base: int) -> SystemRun:
        maps = {name: unit.registers for name, unit in self.system.units.items()}
        return run_system(self.program.words, self.system.spec, maps, runner, base, self.arguments)

    @cached_property
    def results(self) -> Tensors:
        emulator = self.emulate(PAGE_BYTES, MemoryTiming(), compute=True)[0]
        self.wrapped = sum(emulator.wrapped) if emulator.wrapped else None
        return {name: emulator.tensors[name] for name in self.written}

    def expected(self) -> Array:
        return self.results[self.written[-1]] if self.written else np.zeros(0)


class ProgrammedSystem(System):
    """A job is a program with its tensors. Without one, it is a program that runs each unit once."""

    fixes_places = True

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        assert config.sequencer
        self.spec = config.sequencer.spec
        self.registers = program_registers(self.bus, self.spec)
        self.pins = {"ttl": Pin(self.spec.ttl_pins, is_output=True), "trigger": Pin(1)}

    def engine(self) -> Any:
        from ropewalk.rtl.commands.engine import ProgramEngine

        return ProgramEngine(self.bus, self.spec, self.engines())

    def graph(self) -> Graph:
        return Graph(self.units)

    def macros(self) -> SystemMacros:
        units = self.units.items()
        return SystemMacros({name: x.registers for name, x in units}, {name: x.constant for name, x in units})

    def program_job(
        self,
        path: Path | str,
        tensors: Tensors | None = None,
        rng: np.random.Generator | None = None,
        arguments: Sequence[int] = (),
    ) -> ProgramJob:
        macros = self.macros()
        program = load_program(path, self.spec, macros)
        with located(path):
            return self._job(program, macros.tensors, tensors, rng, arguments)

    def assembly_job(
        self,
        text: str,
        tensors: Tensors | None = None,
        rng: np.random.Generator | None = None,
        arguments: Sequence[int] = (),
    ) -> ProgramJob:
        """As `program_job`, for the text of a program."""
        macros = self.macros()
        return self._job(assemble(text, extension=macros), macros.tensors, tensors, rng, arguments)

    def joined(self, jobs: Mapping[str, Job]) -> ProgramJob:
        graph, tensors = self.graph(), dict[str, Array]()
        for name, job in jobs.items():
            unit, views = self.units[name], {}
            contents = {x: values for x, values in unit.contents(job).items() if x not in unit.constants(job)}
            types = unit.tensor_types(job)
            for x, operand in unit.operands(job).items():
                if x in unit.constants(job):
                    continue
                declare = graph.input if x in contents else graph.output
                element = types.get(x) or element_type(operand.dtype.name)
                views[x] = declare(self.named(name, x), element.name, element.value_shape(operand.shape))
            tensors |= {self.named(name, x): values for x, values in contents.items()}
            graph.add_job(name, job, views)
        return self.assembly_job(graph.assembly() if jobs else "CLO P TTL 1\nCLO - TTL 0\n", tensors)

    def operands(self, job: Job) -> dict[str, Operand]:
        own = _own(job)
        tensors = {x.name: Operand(x.shape, x.dtype) for x in own.layout.values()}
        return tensors | {PROGRAM: Operand((len(own.program.words),), np.dtype("<u4"))}

    def places(self, job: Job, base: int = PAGE_BYTES) -> Places:
        """The tensors from `base`, and then the program."""
        layout = _own(job).layout
        offsets = {x.name: x.offset for x in layout.values()} | {PROGRAM: layout.bytes}
        return {x: Place(base + offsets[x], at.strides) for x, at in dense_places(self.operands(job)).items()}

    def contents(self, job: Job) -> Tensors:
        own = _own(job)
        blank = {x.name: x.initial() for x in own.layout.values() if not x.is_input}
        return own.inputs | blank | {PROGRAM: np.array(own.program.words, np.uint32)}

    def outputs(self, job: Job) -> dict[str, ElementType]:
        own = _own(job)
        return {name: own.layout[name].held for name in own.written}

    def expected(self, job: Job) -> Tensors:
        return _own(job).results

    def settings(self, job: Job, places: Places) -> dict[str, int]:
        own, base = _own(job), self._base(job, places)
        settings = {"program_address": places[PROGRAM].address, "base_address": base, **own.command}
        return settings | {f"argument{n}": value for n, value in enumerate(own.arguments)}

    def predict(self, job: Job, places: Places, timing: MemoryTiming) -> Traffic:
        emulator, outcome = _own(job).emulate(self._base(job, places), timing)
        beats, loading = program_timing.loading(self.bus, places[PROGRAM].address, job.command["program_words"], timing)
        each = [traffic for traffic, _ in emulator.jobs]
        read, written = sum(x.bytes_read for x in each), sum(x.bytes_written for x in each)
        bottleneck = (
            max(each, key=lambda x: x.cycles).bottleneck if 2 * outcome.busy > outcome.cycles else "the program"
        )
        return Traffic(loading + outcome.cycles, read + beats * self.bus.bytes, written, bottleneck)

    def observables(self, job: Job, places: Places, timing: MemoryTiming) -> Observables:
        own, base = _own(job), self._base(job, places)
        outcome = own.emulate(base, timing)[1]
        seen = _seen(outcome)
        for pace in _PACES if outcome.sees_time else ():
            other = _seen(paced) if (paced := own.paced(base, timing, pace)) else {}
            seen = {name: value for name, value in seen.items() if other.get(name) == value}
        if unsure := [name for name in _seen(outcome) if name not in seen]:
            _log.warning("not compared with the model, as the jobs' exact cycles decide: %s", ", ".join(unsure))
        edges = None if seen.pop("ttl", None) is None else outcome.run.edges
        return Observables(seen, edges, is_timed=not outcome.busy)

    def _base(self, job: Job, places: Places) -> int:
        base = places[next(iter(self.operands(job)))].address
        for name, place in self.places(job, base).items():
            if name != PROGRAM and places[name] != place:
                raise InputError(
                    f"a program fixes where {name} lies from its first tensor; use design.places(job, base)"
                )
        return base

    def _job(
        self,
        program: Program,
        layout: Layout,
        tensors: Tensors | None,
        rng: np.random.Generator | None,
        arguments: Sequence[int],
    ) -> ProgramJob:
        numbers = [whole("an argument", value) for value in arguments]
        if len(numbers) > ARGUMENTS or any(not -1 << WORD_BITS - 1 <= value < 1 << WORD_BITS for value in numbers):
            raise InputError(f"a program takes at most {ARGUMENTS} arguments of {WORD_BITS} bits, not {numbers}")
        words = tuple(value % (1 << WORD_BITS) for value in [*numbers, *[0] * ARGUMENTS][:ARGUMENTS])
        if tensors is None:
            inputs = seeded_values(layout, rng or np.random.default_rng(0))
        else:
            inputs = given_values(layout, tensors)
        return ProgramJob(self, program, layout, inputs, words)


def _seen(outcome: SystemRun) -> dict[str, Any]:
    levels = [level for _, level in outcome.run.edges]
    return {"result": outcome.run.csrs.get("RES", 0), "commands": outcome.commands, "ttl": levels}


def _own(job: Job) -> ProgramJob:
    assert isinstance(job, ProgramJob)
    return job
