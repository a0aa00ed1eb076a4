"""A workload's layers as kernels, and what the cycle model says of them on one design."""

from dataclasses import dataclass, replace
from math import prod

from ropewalk.config.nest import build_kernel
from ropewalk.design.array.accelerator import dense_traffic
from ropewalk.design.array.sizes import with_choices
from ropewalk.hardware.bus import DEFAULT_MEMORY, MemoryTiming, Place, Traffic
from ropewalk.importers.workload import Layer, Workload
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime.dependence import check_uniform
from ropewalk.spacetime.tiles.tiling import Tiling


@dataclass(frozen=True)
class Job:
    kernel: Kernel
    # Over all the layers of this size.
    repeats: int
    places: dict[str, Place]


class Network:
    """The `layers` of the workload's leading array. `kernel` has each loop's largest bound."""

    def __init__(self, workload: Workload, timing: MemoryTiming = DEFAULT_MEMORY) -> None:
        self.workload, self.timing, first = workload, timing, build_kernel(workload.kernel)
        check_uniform(first)
        self.layers = [x for x in workload.layers if x.unit == workload.unit]
        self.kernel = replace(first, loops={x: max(layer.loops[x] for layer in self.layers) for x in first.loops})
        self.jobs: dict[object, Job] = {}
        for layer in self.layers:
            chosen = dict(zip(first.strides, first.variant, strict=True)) | layer.strides
            variant = tuple(chosen.values())
            loops = {loop: layer.loops[loop] for loop in first.loops}
            kernel = replace(first, loops=loops, statements=first.variants[variant], variant=variant)
            places = {name: Place(0, pitches) for name, pitches in layer.pitches.items()}
            job = self.jobs.get(layer.size, Job(with_choices(kernel, layer.types), 0, places))
            self.jobs[layer.size] = replace(job, repeats=job.repeats + layer.repeats)
        self.iterations = sum(job.kernel.iterations * job.repeats for job in self.jobs.values())

    @property
    def address_bits(self) -> int:
        """Enough for the tensors of any one layer."""
        kernels = (job.kernel for job in self.jobs.values())
        return max(
            sum(prod(t.stored_shape(k.shape(x))) * t.storage.itemsize for x, t in k.types.items()) for k in kernels
        ).bit_length()

    def kernel_of(self, layer: Layer) -> Kernel:
        return self.jobs[layer.size].kernel

    def predict(self, tiling: Tiling) -> tuple[Traffic, ...]:
        """For one run of each layer."""
        traffic = {size: dense_traffic(x.kernel, tiling, self.timing, x.places) for size, x in self.jobs.items()}
        return tuple(traffic[layer.size] for layer in self.layers)

    def effort(self, tiling: Tiling) -> int:
        """What `predict` costs: it tells a loop's first, middle and last tiles apart."""
        tiles = tiling.mapping.tiles
        kinds = (prod(min(-(-n // tiles[x]), 3) for x, n in job.kernel.loops.items()) for job in self.jobs.values())
        return sum(kinds) + 4 * len(self.jobs) + 8
