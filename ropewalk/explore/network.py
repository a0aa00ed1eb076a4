"""A workload's layers as kernels, and what the cycle model says of them on one design."""

from dataclasses import dataclass, replace
from math import prod

from ropewalk.config.nest import build_kernel
from ropewalk.design.array.accelerator import dense_traffic
from ropewalk.hardware.bus import DEFAULT_MEMORY, MemoryTiming, Traffic
from ropewalk.importers.workload import Layer, Workload
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime.dependence import check_uniform
from ropewalk.spacetime.tiles.tiling import Tiling


@dataclass(frozen=True)
class Job:
    kernel: Kernel
    # Over all the layers of this size.
    repeats: int


class Network:
    """`kernel` has each loop's largest bound."""

    def __init__(self, workload: Workload, timing: MemoryTiming = DEFAULT_MEMORY) -> None:
        self.workload, self.timing, first = workload, timing, build_kernel(workload.kernel)
        check_uniform(first)
        self.kernel = replace(first, loops={x: max(layer.loops[x] for layer in workload.layers) for x in first.loops})
        self.jobs: dict[object, Job] = {}
        for layer in workload.layers:
            chosen = dict(zip(first.strides, first.variant, strict=True)) | layer.strides
            variant = tuple(chosen.values())
            loops = {loop: layer.loops[loop] for loop in first.loops}
            kernel = replace(first, loops=loops, statements=first.variants[variant], variant=variant)
            earlier = self.jobs.get(_size(layer), Job(kernel, 0))
            self.jobs[_size(layer)] = Job(kernel, earlier.repeats + layer.repeats)
        self.iterations = sum(job.kernel.iterations * job.repeats for job in self.jobs.values())

    @property
    def address_bits(self) -> int:
        """Enough for the tensors of any one layer."""
        kernels = (job.kernel for job in self.jobs.values())
        return max(
            sum(prod(t.stored_shape(k.shape(x))) * t.storage.itemsize for x, t in k.types.items()) for k in kernels
        ).bit_length()

    def kernel_of(self, layer: Layer) -> Kernel:
        return self.jobs[_size(layer)].kernel

    def predict(self, tiling: Tiling) -> tuple[Traffic, ...]:
        """For one run of each layer."""
        traffic = {size: dense_traffic(job.kernel, tiling, self.timing) for size, job in self.jobs.items()}
        return tuple(traffic[_size(layer)] for layer in self.workload.layers)

    def effort(self, tiling: Tiling) -> int:
        """What `predict` costs: it tells a loop's first, middle and last tiles apart."""
        tiles = tiling.mapping.tiles
        kinds = (prod(min(-(-n // tiles[x]), 3) for x, n in job.kernel.loops.items()) for job in self.jobs.values())
        return sum(kinds) + 4 * len(self.jobs) + 8


def _size(layer: Layer) -> object:
    return frozenset(layer.loops.items()), frozenset(layer.strides.items())
