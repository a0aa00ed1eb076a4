"""An accelerator with several parts on one bus, and the one whose host drives its units through registers."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.config.schema import Config
from ropewalk.design import build_design
from ropewalk.design.base import Job, Port
from ropewalk.design.memory import MemoryDesign, Operand, Places
from ropewalk.dtypes import Array, ElementType, Tensors
from ropewalk.hardware.bus import DEFAULT_MEMORY, Bus, MemoryTiming, Traffic
from ropewalk.spacetime import bus_timing
from ropewalk.system.spec import ARRAY, LAUNCH_CYCLES, ROPE, launch_registers

_SECTIONS = {ARRAY: ("kernel", "spacetime"), ROPE: ("rope",)}


class System(MemoryDesign):
    """Each of `units` is the accelerator that its sections of the config would give alone."""

    kind = "system"

    def __init__(self, config: Config) -> None:
        self.config, self.bus = config, Bus(**config.bus.model_dump())
        self.units: dict[str, MemoryDesign] = {}
        for name, sections in _SECTIONS.items():
            if sections[0] in config.parts:
                others = {key: None for key in ("kernel", "spacetime", "rope", "sequencer") if key not in sections}
                unit = build_design(config.model_copy(update=others))
                assert isinstance(unit, MemoryDesign)
                self.units[name] = unit
        self.hardware = (self.bus, config.sequencer, {name: unit.hardware for name, unit in self.units.items()})
        # Utilisation is that of the first unit, as a rotation is no multiply-add.
        self.macs = next((unit.macs for unit in self.units.values()), 0)
        self.ports = tuple(port for unit in self.units.values() for port in unit.ports)
        self.input_names = tuple(self.named(name, x) for name, unit in self.units.items() for x in unit.input_names)

    def explain(self, timing: MemoryTiming = DEFAULT_MEMORY) -> dict[str, Any]:
        job = self.joined({name: unit.blank_job() for name, unit in self.units.items()})
        units = {name: unit.explain(timing) for name, unit in self.units.items()}
        first = next(iter(units.values()), {})
        traffic = self.predict(job, self.places(job), timing)
        return {
            **self.labels,
            **timing.report,
            **{key: first.get(key, []) for key in ("candidates", "reduction_order")},
            "flows": {name: flow for unit in reversed(units.values()) for name, flow in unit["flows"].items()},
            "units": units,
            "sequencer": self.config.sequencer and self.config.sequencer.model_dump(),
            "macs": self.macs,
            "cycles": traffic.cycles,
            "utilization": job.work / max(self.macs * traffic.cycles, 1),
            "bytes_read": traffic.bytes_read,
            "bytes_written": traffic.bytes_written,
            "bottleneck": traffic.bottleneck,
        }

    def picture(self) -> str:
        from ropewalk.picture.system import system_picture

        units = {name: unit.macs for name, unit in self.units.items()}
        sequencer = self.config.sequencer
        return system_picture(self.name, self.bus, units, sequencer.spec if sequencer else None)

    def resolved_config(self) -> Config:
        array = self.units.get(ARRAY)
        return Config.model_validate(self._keys() | ({"spacetime": array.resolved_config().spacetime} if array else {}))

    @abstractmethod
    def joined(self, jobs: Mapping[str, Job]) -> Job:
        """One job, in which each of these units does its own."""

    def random_job(self, rng: np.random.Generator, *, vary: bool = False) -> Job:
        chosen = rng.integers(1, 1 << len(self.units)) if vary and self.units else -1
        units = {name: unit for n, (name, unit) in enumerate(self.units.items()) if chosen >> n & 1}
        return self.joined({name: unit.random_job(rng, vary=vary) for name, unit in units.items()})

    def job(self, tensors: Tensors, **options: Any) -> Job:
        """Runs each unit that is given tensors. `array=` and `rope=` hold the options of that unit's `job`."""
        if unknown := [key for key in options if key not in self.units]:
            raise InputError(
                f"{unknown[0]} is no unit of this system, which has {', '.join(self.units) or 'none'}; "
                "give a unit's options under its name, as in rope={'style': 'gptj'}"
            )
        jobs = {}
        for name, unit in self.units.items():
            if own := {x: tensors[self.named(name, x)] for x in unit.input_names if self.named(name, x) in tensors}:
                jobs[name] = unit.job(own, **options.get(name, {}))
        if not jobs:
            names = ", ".join(self.input_names) or "a program"
            raise InputError(f"the input holds no tensor that a unit reads; give {names}")
        return self.joined(jobs)

    def named(self, unit: str, tensor: str) -> str:
        """A tensor has the name that it has in its unit. Where the kernel has taken that, RoPE's is `rope_NAME`."""
        taken = {port.tensor for port in self.units[ARRAY].ports} if unit == ROPE and ARRAY in self.units else set()
        while tensor in taken:
            tensor = f"{unit}_{tensor}"
        return tensor

    def check_simulable(self) -> None:
        for unit in self.units.values():
            unit.check_simulable()

    def engines(self) -> dict[str, Any]:
        return {name: unit.engine() for name, unit in self.units.items()}


class MemoryOnlyJob(Job):
    def beats(self, port: Port) -> int:
        raise InputError("this job has no streams; its tensors lie in memory")

    def order(self, port: Port) -> Array:
        return np.zeros(self.beats(port))


class JointJob(MemoryOnlyJob):
    """A job for each of some units, which run side by side."""

    def __init__(self, system: "RegisterSystem", jobs: Mapping[str, Job]) -> None:
        self.jobs = jobs
        self.inputs = {system.named(unit, x): values for unit, job in jobs.items() for x, values in job.inputs.items()}
        self.command = {f"{unit}_{x}": value for unit, job in jobs.items() for x, value in job.command.items()}
        self.work = jobs[ARRAY].work if ARRAY in jobs else 0
        self.predicted_cycles = max(job.predicted_cycles for job in jobs.values())
        *_, self._last = jobs.values()
        self.output_shape = self._last.output_shape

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

    def _each(self, job: Job, ask: Callable[[MemoryDesign, Job], dict[str, Any]]) -> dict[str, Any]:
        """What `ask` says of the tensors of each unit's job, under the system's names."""
        assert isinstance(job, JointJob)
        return {self.named(x, name): it for x, own in job.jobs.items() for name, it in ask(self.units[x], own).items()}
