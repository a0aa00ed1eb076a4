"""An accelerator with several parts on one bus, and the one whose host drives its units through registers."""

from abc import abstractmethod
from collections import ChainMap, Counter
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from ropewalk.base.errors import InputError, located
from ropewalk.config.schema import Config
from ropewalk.design import design_class
from ropewalk.design.base import Job
from ropewalk.design.memory import MemoryDesign, Operand, Places
from ropewalk.design.specification import Specification
from ropewalk.design.summary import listed, sequencer_facts
from ropewalk.design.unit import Unit
from ropewalk.design.values import require
from ropewalk.dtypes import Array, ElementType, Tensors
from ropewalk.hardware.bus import DEFAULT_MEMORY, Bus, MemoryTiming, Traffic
from ropewalk.hardware.resources import Resources
from ropewalk.spacetime import bus_timing
from ropewalk.system.spec import LAUNCH_CYCLES, launch_registers, unit_tokens


class System(MemoryDesign):
    """Each of `units` is the accelerator that its sections of the config would give alone."""

    kind = "system"

    def __init__(self, config: Config) -> None:
        self.config, self.bus = config, Bus(**config.bus.model_dump())
        self.units: dict[str, Unit] = {}
        for name, own in config.unit_configs.items():
            with located(f"units.{name}") if config.units else nullcontext():
                self.units[name] = design_class(own)(own)
        # A list, as the units' order is part of the hardware.
        self.hardware = (self.bus, config.sequencer, [(name, unit.hardware) for name, unit in self.units.items()])
        # Kinds differ in what they count as work, so utilisation is that of the first kind.
        kinds = {name: config.KINDS.index(unit.config.kinds[0]) for name, unit in self.units.items()}
        self.counted = [name for name, kind in kinds.items() if kind == min(kinds.values())]
        self.macs = sum(self.units[name].macs for name in self.counted)
        self.ports = tuple(port for unit in self.units.values() for port in unit.ports)
        self._names = _tensor_names(self.units)
        self.input_names = tuple(self.named(name, x) for name, unit in self.units.items() for x in unit.input_names)
        self.index_inputs = tuple(self.named(name, x) for name, unit in self.units.items() for x in unit.index_inputs)

    @classmethod
    def check_early(cls, config: Config, source: str, input_file: Path | None, *, simulated: bool) -> None:
        """A program has jobs of its own, and a file need not hold every unit's."""
        for name, own in () if input_file or config.sequencer else config.unit_configs.items():
            place = f"{source}: units.{name}" if config.units else source
            design_class(own).check_early(own, place, None, simulated=simulated)

    def specification(self) -> Specification:
        units, sequencer = {name: x.specification() for name, x in self.units.items()}, self.config.sequencer
        if sequencer:
            formula = "whatever its program asks, which a sequencer fetches from memory and runs."
            core = f" The sequencer has {'; '.join(sequencer_facts(sequencer.spec).values())}."
            latency = "A job lasts until its program and the jobs that it started have ended."
        else:
            formula = "a job on each unit whose bit is set in `units`, side by side. Its name starts its registers'."
            core, latency = "", f"A job takes as long as its slowest unit, and at least {LAUNCH_CYCLES} cycles more."
        mapping = f"Its units, which share one {self.bus.width}-bit bus, are {', '.join(units) or 'none'}.{core}"
        return Specification("system", (formula,), mapping=mapping, latency=latency, units=units)

    def explain(self, timing: MemoryTiming = DEFAULT_MEMORY) -> dict[str, Any]:
        units = {name: unit.explain(timing) for name, unit in self.units.items()}
        first = next(iter(units.values()), {})
        return super().explain(timing) | {
            **{key: first.get(key, []) for key in ("candidates", "reduction_order")},
            "flows": {name: flow for unit in reversed(units.values()) for name, flow in unit["flows"].items()},
            "units": units,
            "sequencer": self.config.sequencer and self.config.sequencer.model_dump(),
        }

    def summary(self, report: dict[str, Any]) -> str:
        parts = [unit.summary(report["units"][name]) for name, unit in self.units.items()]
        if sequencer := self.config.sequencer:
            parts.append(f"{self.name}: sequencer\n\n{listed(sequencer_facts(sequencer.spec))}")
        whole = f"{self.name}: one accelerator, driven by {'a program' if sequencer else 'registers'}"
        return "\n\n".join([*parts, f"{whole}\nall its units at once: {report['cycles']:,} cycles"])

    def cost(self, family: str = "xc7") -> Resources:
        from ropewalk.spacetime.costs.system import estimate

        units = [(unit.cost(family), unit.registers) for unit in self.units.values()]
        return estimate(units, self.bus, self.config.sequencer.spec if self.config.sequencer else None, family)

    def picture(self) -> str:
        from ropewalk.picture.system import system_picture

        units = [(name if self.config.units else x.title, x.macs, x.operation) for name, x in self.units.items()]
        sequencer = self.config.sequencer
        return system_picture(self.name, self.bus, units, sequencer.spec if sequencer else None)

    def resolved_sections(self) -> dict[str, Any]:
        units = {name: unit.resolved_sections() for name, unit in self.units.items()}
        return {"units": units} if self.config.units else dict(ChainMap(*units.values()))

    def blank_job(self) -> Job:
        return self.joined({name: unit.blank_job() for name, unit in self.units.items()})

    def small_job(self, rng: np.random.Generator) -> Job | None:
        """The testbench checks one output, which is the last unit's."""
        last = next(reversed(self.units), None)
        job = self.units[last].small_job(rng) if last else None
        return self.joined({last: job}) if last and job else None

    @abstractmethod
    def joined(self, jobs: Mapping[str, Job]) -> Job:
        """One job, in which each of these units does its own."""

    def random_job(self, rng: np.random.Generator, *, vary: bool = False) -> Job:
        chosen = rng.integers(1, 1 << len(self.units)) if vary and self.units else -1
        units = {name: unit for n, (name, unit) in enumerate(self.units.items()) if chosen >> n & 1}
        return self.joined({name: unit.random_job(rng, vary=vary) for name, unit in units.items()})

    def job(self, tensors: Tensors, **options: Any) -> Job:
        """Runs each unit that is given tensors. A keyword with a unit's name holds the options of its `job`."""
        if unknown := [key for key in options if key not in self.units]:
            raise InputError(
                f"{unknown[0]} is no unit of this system, which has {', '.join(self.units) or 'none'}; "
                "give a unit's options under its name, as in rope={'style': 'gptj'}"
            )
        jobs = {}
        for name, unit in self.units.items():
            if own := {x: tensors[self.named(name, x)] for x in unit.input_names if self.named(name, x) in tensors}:
                require(tensors, tuple(self.named(name, x) for x in unit.required_inputs))
                with located(f"unit {name}") if self.config.units else nullcontext():
                    jobs[name] = unit.job(own, **options.get(name, {}))
        if not jobs:
            names = ", ".join(self.input_names) or "a program"
            raise InputError(f"the input holds no tensor that a unit reads; give {names}")
        return self.joined(jobs)

    def named(self, unit: str, tensor: str) -> str:
        return self._names.get((unit, tensor), f"{unit}.{tensor}" if tensor.startswith(".") else f"{unit}_{tensor}")

    def check_simulable(self) -> None:
        for unit in self.units.values():
            unit.check_simulable()

    def graph(self) -> Any:
        raise InputError("this system has no sequencer to run a graph's program; add sequencer: {} to its config")

    def behaviour(self) -> object:
        """Commands know a unit by its token, and a host by the names of its registers."""
        units = [[token, self.units[name].build] for name, token in unit_tokens(self.units).items()]
        if not (core := self.config.sequencer):
            return {"units": units}
        sizes = [core.instructions, core.registers, core.data, core.ttl_pins]
        arithmetic = [core.multiplier, core.divider, core.signed and (core.multiplier or core.divider)]
        return {"units": units, "sizes": sizes, "arithmetic": arithmetic}

    def engines(self) -> dict[str, Any]:
        return {name: unit.engine() for name, unit in self.units.items()}


def _tensor_names(units: Mapping[str, Unit]) -> dict[tuple[str, str], str]:
    """A name that several units use becomes `UNIT_NAME` in each, but for the unit named `array`."""
    own = {name: dict.fromkeys([*unit.input_names, *(x.tensor for x in unit.ports)]) for name, unit in units.items()}
    users = Counter(tensor for tensors in own.values() for tensor in tensors)
    names: dict[tuple[str, str], str] = {}
    for unit, tensors in own.items():
        for tensor in tensors:
            name = tensor
            while users[tensor] > 1 and unit != "array" and (name in users or name in names.values()):
                name = f"{unit}_{name}"
            names[unit, tensor] = name
    return names


class JointJob(Job):
    """A job for each of some units, which run side by side."""

    def __init__(self, system: "RegisterSystem", jobs: Mapping[str, Job]) -> None:
        self.jobs = jobs
        self.inputs = {system.named(unit, x): values for unit, job in jobs.items() for x, values in job.inputs.items()}
        self.command = {f"{unit}_{x}": value for unit, job in jobs.items() for x, value in job.command.items()}
        self.work = sum(job.work for unit, job in jobs.items() if unit in system.counted)
        self.predicted_cycles = max(job.predicted_cycles for job in jobs.values())
        *_, self._last = jobs.values()
        self.output_shape = self._last.output_shape

    @property
    def wrapped(self) -> int | None:  # type: ignore[override]
        counts = [job.wrapped for job in self.jobs.values() if job.wrapped is not None]
        return sum(counts) if counts else None

    def expected(self) -> Array:
        return self._last.expected()


class RegisterSystem(System):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.registers = launch_registers({name: unit.registers for name, unit in self.units.items()})

    def engine(self) -> Any:
        from ropewalk.rtl.control.launcher import Launcher

        return Launcher(self.bus, self.engines())

    def joined(self, jobs: Mapping[str, Job]) -> JointJob:
        return JointJob(self, jobs)

    def check_job(self, job: Job) -> None:
        assert isinstance(job, JointJob)
        for name, own in job.jobs.items():
            self.units[name].check_job(own)

    def operands(self, job: Job) -> dict[str, Operand]:
        return self._each(job, lambda unit, own: unit.operands(own))

    def contents(self, job: Job) -> Tensors:
        return self._each(job, lambda unit, own: unit.contents(own))

    def outputs(self, job: Job) -> dict[str, ElementType]:
        return self._each(job, lambda unit, own: unit.outputs(own))

    def expected(self, job: Job) -> Tensors:
        return self._each(job, lambda unit, own: unit.expected(own))

    def settings(self, job: Job, places: Places) -> dict[str, int]:
        assert isinstance(job, JointJob)
        settings = {x.name: x.values.start for x in self.registers.job}
        settings["units"] = sum(1 << n for n, name in enumerate(self.units) if name in job.jobs)
        for name, own in job.jobs.items():
            theirs = self.units[name].settings(own, self._own_places(name, own, places))
            settings |= {f"{name}_{key}": value for key, value in theirs.items()}
        return settings

    def predict(self, job: Job, places: Places, timing: MemoryTiming) -> Traffic:
        """The slowest unit, unless the bus cannot carry all in that time. Units that meet on it wait a little more."""
        assert isinstance(job, JointJob)
        each = [self.units[x].predict(own, self._own_places(x, own, places), timing) for x, own in job.jobs.items()]
        read, written = sum(x.bytes_read for x in each), sum(x.bytes_written for x in each)
        slowest, bus = max(each, key=lambda x: x.cycles), max(read, written) / self.bus.bytes / timing.bandwidth
        cycles = bus_timing.opening([]) + LAUNCH_CYCLES + max(slowest.cycles, round(bus))
        return Traffic(cycles, read, written, "the shared bus" if bus > slowest.cycles else slowest.bottleneck)

    def _own_places(self, unit: str, job: Job, places: Places) -> Places:
        return {name: places[self.named(unit, name)] for name in self.units[unit].operands(job)}

    def _each(self, job: Job, ask: Callable[[Unit, Job], dict[str, Any]]) -> dict[str, Any]:
        """What `ask` says of the tensors of each unit's job, under the system's names."""
        assert isinstance(job, JointJob)
        return {self.named(x, name): it for x, own in job.jobs.items() for name, it in ask(self.units[x], own).items()}
