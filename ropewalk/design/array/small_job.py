"""A seeded sum of products that stays small whatever sizes the config names."""

from dataclasses import replace
from math import prod

from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Bounds
from ropewalk.spacetime.cycles import predict
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.streams import beat_count
from ropewalk.system.tensors import ALIGNMENT

_STEPS = 5
_CYCLES = 1000
_ITERATIONS = 1 << 17
_STREAM_ELEMENTS = 1 << 16
_BYTES = 1 << 16
# For subscripts whose constants alone make a tensor large.
_MOST_BYTES = 1 << 22


def small_kernel(kernel: Kernel, mapping: Mapping, address_bits: int) -> Kernel | None:
    """It reaches every PE and lane and starts a ragged tile, as far as the config's bounds and the budget allow.

    None if even one iteration needs tensors that are too large.
    """
    spans = {mapping.simd.loop: mapping.simd.lanes} | {x.loop: x.pes * mapping.pitch(x) for x in mapping.axes}
    bounds = {loop: min(bound, max(_STEPS, spans.get(loop, 0) + 1)) for loop, bound in kernel.loops.items()}
    while max(bounds.values()) > 1 and not _is_small(mapping, _cut(kernel, bounds)):
        in_time = [loop for loop in bounds if loop not in spans and bounds[loop] > 2]
        longest = max(in_time or bounds, key=bounds.__getitem__)
        bounds[longest] = -(-bounds[longest] // 2)
    small = _cut(kernel, bounds)
    return small if _bytes(small) <= min(_MOST_BYTES, 1 << address_bits) else None


def _cut(kernel: Kernel, bounds: Bounds) -> Kernel:
    """A given shape keeps no more than these bounds reach."""
    reached = replace(kernel, loops=dict(bounds), shapes={})
    shapes = {
        tensor: tuple(max(1, min(sizes)) for sizes in zip(shape, reached.shape(tensor), strict=True))
        for tensor, shape in kernel.shapes.items()
    }
    return replace(reached, shapes=shapes)


def _is_small(mapping: Mapping, kernel: Kernel) -> bool:
    """What a single iteration costs on a large grid comes on top of the budget."""
    least = dict.fromkeys(kernel.loops, 1)

    def elements(bounds: Bounds) -> int:
        flows = (*mapping.input_ports, mapping.output_port)
        return sum(beat_count(mapping, flow, bounds) * flow.lanes * flow.words for flow in flows)

    return (
        kernel.iterations <= _ITERATIONS
        and _bytes(kernel) <= _BYTES
        and elements(kernel.loops) <= elements(least) + _STREAM_ELEMENTS
        and predict(mapping, kernel.loops).cycles <= predict(mapping, least).cycles + _CYCLES
    )


def _bytes(kernel: Kernel) -> int:
    """Enough memory for all its tensors, with a gap before each and after the last."""
    types = {**kernel.types, kernel.output.tensor: kernel.result_type}
    return ALIGNMENT + sum(
        prod(element.stored_shape(kernel.shape(x))) * element.storage.itemsize + 2 * ALIGNMENT
        for x, element in types.items()
    )
