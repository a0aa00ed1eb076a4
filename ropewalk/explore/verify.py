"""Measures designs: their cells by synthesis, and each layer's cycles by simulation against the golden model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ropewalk.base.errors import HardwareError, InputError, LimitError
from ropewalk.base.toolchain import find_tool
from ropewalk.config.schema import Config
from ropewalk.design import build_design
from ropewalk.design.array.accelerator import ArrayAccelerator
from ropewalk.design.kinds import parse_config
from ropewalk.flow.fpga.synthesis import synthesize
from ropewalk.hardware.bus import DEFAULT_MEMORY, MemoryTiming
from ropewalk.hardware.resources import Resources
from ropewalk.importers.workload import Layer
from ropewalk.sim.batch import make_batch
from ropewalk.sim.device import run
from ropewalk.sweep.runner import Outcome, Task, sweep

TARGET = "xc7"
SEED = 0


@dataclass(frozen=True)
class MeasuredLayer:
    """One run, whatever the layer's `repeats`. Figures are for `loops`, which are less than the layer's if `cut`."""

    loops: dict[str, int]
    cut: bool
    cycles: int
    predicted_cycles: int
    bytes_read: int
    bytes_written: int
    passed: bool


@dataclass(frozen=True)
class Measured:
    """What a failed task would have measured is None. `errors` tells why, and why any layer has not `passed`."""

    resources: Resources | None
    layers: tuple[MeasuredLayer | None, ...]
    errors: tuple[str, ...]


def verify(
    configs: Sequence[Config],
    layers: Sequence[Layer],
    store: Path,
    *,
    scheduler: str | None = None,
    timing: MemoryTiming | None = None,
    target: str = TARGET,
) -> list[Measured]:
    """Measures each config, which is resolved and has `interface: axi`. `store` and `scheduler` are as for `sweep`.

    All of it is synthesised for `target`. A layer runs on its own array alone, with row-major tensors.
    """
    for config in configs:
        arrays = {name for name, x in config.unit_configs.items() if x.kernel}
        if not arrays or config.interface != "axi" or not arrays >= {x.unit for x in layers}:
            raise InputError(f"{config.name}: only an array on memory runs layers; give a kernel and interface: axi")
    documents = [config.model_dump(mode="json") for config in configs]
    # The default is left out, so that results that were stored without it are found.
    other = {} if target == TARGET else {"target": target}
    # Synthesis takes longest, so it starts first.
    tasks = {
        _Step(n, config.name): Task(f"{__name__}:measure_resources", {"config": documents[n]} | other)
        for n, config in enumerate(configs)
    }
    for m, layer in enumerate(layers):
        sizes: dict[str, Any] = {
            "loops": dict(sorted(layer.loops.items())),
            "strides": dict(sorted(layer.strides.items())),
        }
        sizes |= {"types": layer.types} if layer.types else {}
        for n, config in enumerate(configs):
            arguments = (
                {"config": config.unit_configs[layer.unit].model_dump(mode="json")}
                | sizes
                | asdict(timing or MemoryTiming())
            )
            tasks[_Step(n, config.name, m, layer.name)] = Task(f"{__name__}:measure_layer", arguments)
    outcomes = sweep(tasks, store, scheduler=scheduler)
    return [_measured({step: x for step, x in outcomes.items() if step.design == n}) for n in range(len(configs))]


def measure_resources(config: dict[str, Any], target: str = TARGET) -> dict[str, Any]:
    resources = synthesize(build_design(parse_config(config)), target).netlist.resources
    return {"resources": resources._asdict(), "yosys": find_tool("yosys").version}


def measure_layer(
    config: dict[str, Any],
    loops: dict[str, int],
    strides: dict[str, int],
    types: dict[str, str] | None = None,
    **memory: Any,
) -> dict[str, Any]:
    design, timing = ArrayAccelerator(parse_config(config)), MemoryTiming(**memory)
    whole = {**design.kernel.loops, **loops}
    bounds = simulable_bounds(design, whole, strides, timing)
    jobs = [design.random_job(np.random.default_rng(SEED), bounds=bounds, strides=strides, types=types)]
    result = run(design, jobs, timing=timing, seed=SEED)
    if not result.jobs:
        raise HardwareError(result.fault)
    (job,) = result.jobs
    assert job.bytes_read is not None and job.bytes_written is not None
    layer = MeasuredLayer(
        bounds, bounds != whole, job.cycles, job.predicted_cycles, job.bytes_read, job.bytes_written, result.passed
    )
    fault = None if result.passed else result.fault or f"{result.mismatches:,} values differ from the golden model's"
    return {"layer": asdict(layer), "fault": fault}


def simulable_bounds(
    design: ArrayAccelerator, loops: dict[str, int], strides: dict[str, int], timing: MemoryTiming = DEFAULT_MEMORY
) -> dict[str, int]:
    """`loops`, with the largest parallel one halved until the job is within every limit. Sums keep their length."""
    bounds = dict(loops)
    while True:
        try:
            make_batch(design, [design.empty_job(bounds, strides)], timing, None, None)
        except LimitError:
            largest = max(design.kernel.parallel_loops, key=bounds.__getitem__)
            if bounds[largest] == 1:
                raise
            bounds[largest] = -(-bounds[largest] // 2)
        else:
            return bounds


@dataclass(frozen=True)
class _Step:
    """A design's synthesis, or one of its layers. It holds their places, as names may repeat."""

    design: int
    design_name: str
    layer: int | None = None
    layer_name: str = ""

    @property
    def what(self) -> str:
        return "synthesis" if self.layer is None else f"layer {self.layer_name}"

    def __str__(self) -> str:
        return f"{self.design_name}, {self.what}"


def _measured(outcomes: dict[_Step, Outcome]) -> Measured:
    cells, *runs = (outcome.result for outcome in outcomes.values())
    causes = {step: x.result.get("fault") if x.error is None else x.error for step, x in outcomes.items()}
    return Measured(
        Resources(**cells["resources"]) if cells else None,
        tuple(MeasuredLayer(**result["layer"]) if result else None for result in runs),
        tuple(f"{step.what}: {cause}" for step, cause in causes.items() if cause),
    )
