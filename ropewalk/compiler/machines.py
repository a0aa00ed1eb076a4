"""Where a compiled model's passes run: on the golden models, or on the RTL or a board."""

from collections.abc import Iterator, Mapping
from typing import Protocol

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.base.progress import progress_bar
from ropewalk.compiler.folder import CompiledModel
from ropewalk.design.base import Job
from ropewalk.design.emulator import Emulator, Prepared
from ropewalk.dtypes import Array
from ropewalk.graph.sizes import Formula, evaluate
from ropewalk.hardware.bus import PAGE_BYTES, MemoryTiming
from ropewalk.hardware.registers import WORD_BYTES
from ropewalk.models.system import run_system
from ropewalk.sim.device import Device
from ropewalk.sim.native.progress import progress_bar as cycles_bar
from ropewalk.sim.plan import deadline
from ropewalk.sim.transport import Completion
from ropewalk.spacetime import program_timing
from ropewalk.system.steps import Step, is_address
from ropewalk.system.tensors import Declared, Layout

Arguments = Mapping[str, int]
_MEMORY = "the model's memory"


class Machine(Protocol):
    """Addresses count from the start of the model's memory."""

    def write(self, address: int, data: Array) -> None: ...

    def read(self, address: int, size: int) -> Array: ...

    def run(self, arguments: Arguments, *, progress: bool) -> Completion | None:
        """One pass."""

    def close(self) -> None: ...


def connect(model: CompiledModel, on: str, timing: MemoryTiming | None, *, progress: bool = False) -> Machine:
    """With the weights in its memory, and its caches ready."""
    if on not in ("rtl", "model") and "://" not in on:
        raise InputError(f'--on: no place named "{on}"; give rtl, model or litex://HOST:PORT')
    if timing and on == "model":
        raise InputError("a memory's latency, bandwidth and bursts mean nothing to the golden models; use --on rtl")
    return (
        OnModel(model)
        if on == "model"
        else OnDevice(model, Device(model.design, timing=timing, progress=progress, on=on))
    )


def load_image(model: CompiledModel, memory: Array) -> Array:
    """Puts the weights, the empty caches and the program into zeros."""
    program, address = np.array(model.words, "<u4").view(np.uint8), model.manifest.weights_address
    memory[address : address + len(model.weights)] = model.weights
    memory[-len(program) :] = program
    for fill in model.manifest.fills:
        unit = np.frombuffer(bytes.fromhex(fill.pattern), np.uint8)
        memory[fill.address : fill.address + fill.size].reshape(-1, len(unit))[:] = unit
    return memory


def steps_run(model: CompiledModel, arguments: Arguments) -> Iterator[Step]:
    return (step for step in model.steps if evaluate(step.when, arguments))


def _emulator(model: CompiledModel, timing: MemoryTiming, *, compute: bool) -> Emulator:
    layout, size = Layout(), model.manifest.memory_bytes
    for n, made in enumerate(model.manifest.made):
        data, source = model.design.units[made.unit].constant(made.text), (made.unit, made.text)
        layout[str(n)] = Declared(str(n), "uint8", (len(data),), made.address, False, source=source, data=data)
    layout[_MEMORY] = Declared(_MEMORY, "uint8", (size,), 0, False)
    return Emulator(model.design.units, layout, {}, PAGE_BYTES, timing, compute=compute, cycle_limit=None)


def predict(model: CompiledModel, arguments: Arguments, timing: MemoryTiming) -> tuple[int, Emulator]:
    """A pass's cycles, by the models of the sequencer and of the units, and what those found for each job."""
    design, words, emulator = model.design, model.words, _emulator(model, timing, compute=False)
    values = [arguments[name] for name in model.manifest.arguments]
    maps = {name: unit.registers for name, unit in design.units.items()}
    outcome = run_system(words, design.spec, maps, emulator.run, PAGE_BYTES, values, limited=False)
    return program_timing.loading(design.bus, 0, len(words), timing)[1] + outcome.cycles, emulator


class OnModel:
    """It takes the jobs from the list of steps, which is quicker than following the sequencer."""

    def __init__(self, model: CompiledModel) -> None:
        self.model, self._emulator = model, _emulator(model, MemoryTiming(), compute=True)
        self._memory = load_image(model, self._emulator.tensors[_MEMORY])
        self._latest: dict[Step, tuple[dict[str, int], Prepared]] = {}
        self._kinds: dict[object, Job] = {}

    def write(self, address: int, data: Array) -> None:
        self._memory[address : address + len(data)] = data

    def read(self, address: int, size: int) -> Array:
        return self._memory[address : address + size].copy()

    def run(self, arguments: Arguments, *, progress: bool) -> None:
        steps = list(steps_run(self.model, arguments))
        self._kinds.clear()
        with progress_bar("jobs", progress * len(steps)) as advance:
            for step in steps:
                self._prepared(step, arguments).apply()
                advance()

    def _prepared(self, step: Step, arguments: Arguments) -> Prepared:
        """Most steps are the same job for every token, and all layers' jobs differ only in their addresses."""
        values = {x: evaluate(y, arguments) if isinstance(y, Formula) else int(y) for x, y in step.settings.items()}
        if step not in self._latest or self._latest[step][0] != values:
            made = {x.address for x in self.model.manifest.made}
            kind = (step.unit, *(x for x in values.items() if not is_address(x[0]) or x[1] in made))
            settings = {x: y + PAGE_BYTES * is_address(x) for x, y in values.items()}
            self._latest[step] = values, self._emulator.prepare(step.unit, settings, self._kinds.get(kind))
            self._kinds[kind] = self._latest[step][1].job
        return self._latest[step][1]

    def close(self) -> None:
        pass


class OnDevice:
    def __init__(self, model: CompiledModel, device: Device) -> None:
        self.model, self.device = model, device
        size, words = model.manifest.memory_bytes, len(model.words)
        self._memory = device.upload(load_image(model, np.zeros(size, np.uint8)))
        base = self._memory.address
        self._registers = {"program_address": base + size - WORD_BYTES * words, "program_words": words}
        self._registers["base_address"] = base

    def write(self, address: int, data: Array) -> None:
        self.device.write(self._memory[address : address + len(data)], data)

    def read(self, address: int, size: int) -> Array:
        return self.device.read(self._memory[address : address + size])

    def run(self, arguments: Arguments, *, progress: bool) -> Completion:
        values = {f"argument{n}": arguments[name] for n, name in enumerate(self.model.manifest.arguments)}
        self.predicted, self.emulator = predict(self.model, arguments, self.device.timing)
        with cycles_bar(self.predicted if progress else None) as reach:
            return self.device.start(self._registers | values, max_cycles=4 * deadline(self.predicted), progress=reach)

    def close(self) -> None:
        self.device.close()
