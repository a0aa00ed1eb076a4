"""An array with `interface: axi`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.config.schema import Config
from ropewalk.design.array import lowering
from ropewalk.design.array.job import ArrayJob
from ropewalk.design.array.sizes import with_choices
from ropewalk.design.array.specification import array_specification
from ropewalk.design.array.stream import ArrayDesign
from ropewalk.design.base import Job
from ropewalk.design.memory import Operand, Places, dense_places
from ropewalk.design.specification import Specification
from ropewalk.design.unit import DecodedJob, Unit
from ropewalk.dtypes import Array, BlockType, ElementType, Tensors
from ropewalk.dtypes.elements import BLOCK_TYPES
from ropewalk.graph.operations import Operation
from ropewalk.graph.sizes import Size
from ropewalk.graph.tensors import Placed
from ropewalk.hardware.bus import DEFAULT_MEMORY, MemoryTiming, Place, Traffic
from ropewalk.hardware.resources import Resources
from ropewalk.models.nest import parallel_indices
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime.choice import Goal
from ropewalk.spacetime.cycles import NEGLIGIBLE, compute_steps
from ropewalk.spacetime.report import bottleneck
from ropewalk.spacetime.schedule import Schedule, map_kernel
from ropewalk.spacetime.tiles.defaults import best_tiles, check_room
from ropewalk.spacetime.tiles.registers import array_behaviour, array_registers
from ropewalk.spacetime.tiles.tiling import Tiling, tile_kernel
from ropewalk.spacetime.tiles.timing import predict_traffic, quickest_shape, tiling_cost


class ArrayAccelerator(Unit, ArrayDesign):
    picture = ArrayDesign.picture

    def __init__(self, config: Config) -> None:
        Unit.__init__(self, config)
        ArrayDesign.__init__(self, config)
        self.hardware = self.tiling = self._tiling(self.schedule)
        self.mapping = self.tiling.mapping
        self.registers = array_registers(self.tiling)
        if self.mapping.shapes:
            check_room(self.tiling, config.spacetime.on_chip_bytes)

    def engine(self) -> Any:
        from ropewalk.rtl.tiles.engine import ArrayEngine

        return ArrayEngine(self.tiling)

    def specification(self) -> Specification:
        sized = list(dict.fromkeys(x.flow.access.tensor for x in self.tiling.memories if x.padded))
        core = array_specification(self.kernel, self.mapping, sized)
        reads = "adds nothing" if self.kernel.zero_points else "reads as 0"
        zeros = f" An element of {' or '.join(sized)} outside its shape {reads}." if sized else ""
        cycles = dense_traffic(self.kernel, self.tiling).cycles
        return replace(
            core,
            padding=f"Tensors need none, as tiles are clipped to the bounds.{zeros}",
            latency=f"{core.latency} Fetching the first tiles and writing the last come on top; the rest overlap.",
            job={**core.job, "cycles": cycles, "memory_latency": DEFAULT_MEMORY.latency},
        )

    def explain(self, timing: MemoryTiming = DEFAULT_MEMORY) -> dict[str, Any]:
        report = super().explain(timing)
        report["cycles_spent"]["memory"] = max(report["cycles"] - sum(report["cycles_spent"].values()), 0)
        memories = {
            x.flow.name: {"box": list(x.element_extents), "banks": x.banks, "bytes": x.bits // 8}
            for x in self.tiling.memories
        }
        return report | {"tile_memories": memories, "on_chip_bytes": self.tiling.on_chip_bytes}

    def cost(self, family: str = "xc7") -> Resources:
        from ropewalk.spacetime.costs.array import estimate

        return estimate(self.tiling, family)

    def blank_job(self) -> ArrayJob:
        job, operands = self._job(self.kernel), _operands(self.kernel)
        job.inputs = {x: np.broadcast_to(np.zeros((), operands[x].dtype), operands[x].shape) for x in self.input_names}
        return job

    def job(self, *given: Any, tile_shape: int | None = None, **options: Any) -> ArrayJob:
        """As on streams. `tile_shape` is the value of that register, and by default the quickest."""
        if tile_shape not in (None, *range(len(self.tiling.shaped))):
            raise InputError(f"tile_shape is {tile_shape}; give 0 to {len(self.tiling.shaped) - 1}")
        return self._shaped(super().job(*given, **options), tile_shape)

    def random_job(self, rng: np.random.Generator, *, vary: bool = False, **options: Any) -> ArrayJob:
        shape = int(rng.integers(len(self.mapping.shapes))) if vary and self.mapping.shapes else None
        return self._shaped(super().random_job(rng, vary=vary, **options), shape)

    def operands(self, job: Job) -> dict[str, Operand]:
        return _operands(_kernel_of(job))

    def tensor_types(self, job: Job) -> dict[str, ElementType]:
        kernel = _kernel_of(job)
        return super().tensor_types(job) | {name: kernel.types[name] for name in kernel.listed}

    def contents(self, job: Job) -> Tensors:
        if _writes_all(_kernel_of(job), job):
            return job.inputs
        return job.inputs | {self.output.tensor: job.blank_output(self.output)}

    def written(self, job: Job) -> Array | bool:
        kernel = _kernel_of(job)
        if _writes_all(kernel, job):
            return True
        mask = np.zeros(job.output_shape, bool)
        mask[tuple(subscript.at(parallel_indices(kernel)) for subscript in kernel.output.subscripts)] = True
        return mask

    def settings(self, job: Job, places: Places) -> dict[str, int]:
        kernel = _kernel_of(job)
        settings = {f"{loop}_bound": bound for loop, bound in kernel.loops.items()}
        settings |= {f"{name}_value": value for name, value in zip(kernel.strides, kernel.variant, strict=True)}
        settings["tile_shape"] = self._tiling_of(job, places).shape
        settings |= {f"{name}_type": x.code for name, x in kernel.types.items() if isinstance(x, BlockType)}
        for name in _operands(kernel):
            settings[f"{name}_address"] = places[name].address
            for axis, (size, stride) in enumerate(zip(kernel.shape(name), places[name].strides, strict=True)):
                settings |= {f"{name}_stride{axis}": stride, f"{name}_size{axis}": size}
        return {register.name: settings[register.name] for register in self.registers.job}

    def decode(self, settings: Mapping[str, int]) -> DecodedJob:
        bounds = {loop: settings[f"{loop}_bound"] for loop in self.kernel.loops}
        strides = {name: settings[f"{name}_value"] for name in self.kernel.strides}
        shapes = {
            name: tuple(settings[f"{name}_size{axis}"] for axis in range(len(shape)))
            for name, shape in self.kernel.shapes.items()
            if f"{name}_size0" in settings
        }
        codes = {x.code: x.name for x in BLOCK_TYPES}
        types = {x: codes.get(settings[f"{x}_type"], "of an unknown type") for x in self.kernel.listed}
        operands = _operands(self._resized(bounds, strides, shapes, types))
        places = {
            name: Place(settings[f"{name}_address"], tuple(settings[f"{name}_stride{n}"] for n in range(len(x.shape))))
            for name, x in operands.items()
        }
        options = {"bounds": bounds, "strides": strides, "types": types, "shapes": shapes}
        return DecodedJob(operands, places, options | {"tile_shape": settings.get("tile_shape")})

    def operand_types(self, operation: Operation) -> Mapping[str, Sequence[ElementType]] | None:
        return lowering.operand_types(self.kernel, operation)

    def effort(self, operation: Operation) -> float:
        return lowering.effort(self.kernel, self.mapping, operation)

    def lower(
        self, operation: Operation, views: Mapping[str, Placed], constant: Callable[[str], int]
    ) -> Sequence[Mapping[str, Size]]:
        def cycles(fit: lowering.Fit, tiling: Tiling) -> int:
            return tiling_cost(fit.kernel, tiling, {name: Place(0, strides) for name, strides in fit.strides.items()})

        choices = list(product(lowering.best_fits(self.kernel, self.mapping, operation, views), self.tiling.shaped))
        fit, tiling = min(choices, key=lambda choice: cycles(*choice)) if choices[1:] else choices[0]
        shape = {"tile_shape": tiling.shape} if self.mapping.shapes else {}
        return [settings | shape for settings in lowering.jobs(fit, operation, views)]

    def predict(self, job: Job, places: Places, timing: MemoryTiming) -> Traffic:
        kernel, tiling = _kernel_of(job), self._tiling_of(job, places)
        return explained(predict_traffic(kernel, tiling, places, timing), kernel, tiling)

    def behaviour(self) -> object:
        return array_behaviour(self.tiling)

    def _goal(self) -> Goal:
        budget = self.config.spacetime.on_chip_bytes

        # For the widest of each list, so that its order does not change the hardware.
        widest = {
            x: max(y, key=lambda block: (block.cell_bytes, block.code)).name for x, y in self.kernel.listed.items()
        }
        kernel = with_choices(self.kernel, widest)

        def cycles(_: Schedule, tiling: Tiling) -> int:
            return tiling_cost(kernel, tiling, dense_places(_operands(kernel)))

        def tune(given: Schedule, *, free_latency: bool, free_order: bool) -> Schedule:
            free = {"free_latency": free_latency, "free_order": free_order}
            enough = compute_steps(map_kernel(kernel, given), kernel.loops) * (1 + NEGLIGIBLE)
            return best_tiles(self.kernel, given, self.bus, cycles, budget=budget, enough=enough, **free)

        return Goal(tune, lambda schedule: cycles(schedule, self._tiling(schedule)))

    def _job(self, kernel: Kernel, batch: tuple[int, ...] = ()) -> ArrayJob:
        job = super()._job(kernel, batch)
        job.predicted_cycles = dense_traffic(kernel, self.tiling).cycles
        return job

    def _shaped(self, job: ArrayJob, shape: int | None) -> ArrayJob:
        if shape is not None:
            places = dense_places(_operands(job.kernel))
            job.tile_shape = shape
            job.predicted_cycles = predict_traffic(job.kernel, self.tiling.shaped[shape], places, DEFAULT_MEMORY).cycles
        return job

    def _tiling_of(self, job: Job, places: Places) -> Tiling:
        assert isinstance(job, ArrayJob)
        return (
            quickest_shape(job.kernel, self.tiling, places)
            if job.tile_shape is None
            else self.tiling.shaped[job.tile_shape]
        )

    def _tiling(self, schedule: Schedule) -> Tiling:
        return tile_kernel(self.kernel, map_kernel(self.kernel, schedule), self.bus)


def dense_traffic(
    kernel: Kernel, tiling: Tiling, timing: MemoryTiming = DEFAULT_MEMORY, places: Places | None = None
) -> Traffic:
    """With the quickest shape of tile, and row-major tensors unless `places` are given."""
    places = places or dense_places(_operands(kernel))
    return predict_traffic(kernel, quickest_shape(kernel, tiling, places), places, timing)


def explained(traffic: Traffic, kernel: Kernel, tiling: Tiling) -> Traffic:
    """With the core's bottleneck, if memory is not one."""
    return replace(traffic, bottleneck=traffic.bottleneck or bottleneck(kernel, tiling.mapping))


def _writes_all(kernel: Kernel, job: Job) -> bool:
    return prod(kernel.loops[loop] for loop in kernel.parallel_loops) == prod(job.output_shape)


def _kernel_of(job: Job) -> Kernel:
    assert isinstance(job, ArrayJob)
    return job.kernel


def _operands(kernel: Kernel) -> dict[str, Operand]:
    types = {name: kernel.types[name] for name in kernel.inputs} | {kernel.output.tensor: kernel.result_type}
    return {name: Operand.of(element, kernel.shape(name)) for name, element in types.items()}
