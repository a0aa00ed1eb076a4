"""A seeded job that stays small whatever sizes the config names."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from ropewalk.design.array.stream import ArrayDesign
from ropewalk.design.base import Design, Job, Kind
from ropewalk.design.memory import MemoryDesign
from ropewalk.design.rope.stream import RopeDesign
from ropewalk.design.system import System
from ropewalk.design.values import random_values
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Bounds
from ropewalk.spacetime.cycles import predict
from ropewalk.spacetime.streams import beat_count
from ropewalk.system.tensors import ALIGNMENT

_STEPS = 5
_CYCLES = 1000
_WORDS = 400
_ITERATIONS = 1 << 17
_STREAM_ELEMENTS = 1 << 16
_BYTES = 1 << 16
# For subscripts whose constants alone make a tensor large.
_MOST_BYTES = 1 << 22


def small_job(design: Design, rng: np.random.Generator) -> Job | None:
    """None if even one iteration needs tensors that are too large."""
    return _BY_KIND[design.kind](design, rng)


def _system_job(design: System, rng: np.random.Generator) -> Job | None:
    """The testbench checks one output, which is the last unit's."""
    if not design.units:
        return None
    *_, last = design.units
    job = small_job(design.units[last], rng)
    return design.joined({last: job}) if job else None


def _rope_job(design: RopeDesign, rng: np.random.Generator) -> Job:
    """Three tokens of two heads, each head a little over two beats long."""
    head_dim, dtype = min(design.section.head_dim, 4 * design.section.lanes + 2), design.spec.dtype
    rotary_dim = min(design.command.rotary_dim, head_dim)
    tensors = {"x": random_values(rng, (3, 2, head_dim), dtype), "pos_ids": rng.permutation(4)[:3]}
    # Not true sines, whose last bit would depend on the machine's mathematics library.
    tensors |= {name: rng.uniform(-1, 1, (4, rotary_dim // 2)).astype(dtype.storage) for name in ("sin", "cos")}
    offset = min(design.command.rotary_offset, head_dim - rotary_dim)
    return design.job(tensors, rotary_dim=rotary_dim, rotary_offset=offset)


def _sum_job(design: ArrayDesign, rng: np.random.Generator) -> Job | None:
    """It reaches every PE and lane and starts a ragged tile, as far as the config's bounds and the budget allow."""
    mapping = design.mapping
    spans = {mapping.simd.loop: mapping.simd.lanes} | {x.loop: x.pes * mapping.pitch(x) for x in mapping.axes}
    bounds = {loop: min(bound, max(_STEPS, spans.get(loop, 0) + 1)) for loop, bound in design.kernel.loops.items()}
    while max(bounds.values()) > 1 and not _is_small(design, _cut(design.kernel, bounds)):
        in_time = [loop for loop in bounds if loop not in spans and bounds[loop] > 2]
        longest = max(in_time or bounds, key=bounds.__getitem__)
        bounds[longest] = -(-bounds[longest] // 2)
    smaller = copy(design)
    smaller.kernel = _cut(design.kernel, bounds)
    room = min(_MOST_BYTES, 1 << design.bus.address_bits) if isinstance(design, MemoryDesign) else _MOST_BYTES
    return smaller.random_job(rng) if _bytes(smaller.kernel) <= room else None


_BY_KIND: dict[Kind, Callable[[Any, np.random.Generator], Job | None]] = {
    "sum": _sum_job,
    # It is not tiled, so its own size is small.
    "recurrence": lambda design, rng: design.random_job(rng),
    "rope": _rope_job,
    "sequencer": lambda design, rng: design.random_job(rng, words=_WORDS),
    "system": _system_job,
}


def _cut(kernel: Kernel, bounds: Bounds) -> Kernel:
    """A given shape keeps no more than these bounds reach."""
    reached = replace(kernel, loops=dict(bounds), shapes={})
    shapes = {
        tensor: tuple(max(1, min(sizes)) for sizes in zip(shape, reached.shape(tensor), strict=True))
        for tensor, shape in kernel.shapes.items()
    }
    return replace(reached, shapes=shapes)


def _is_small(design: ArrayDesign, kernel: Kernel) -> bool:
    """What a single iteration costs on a large grid comes on top of the budget."""
    mapping, least = design.mapping, dict.fromkeys(kernel.loops, 1)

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
        prod(kernel.shape(x)) * element.storage.itemsize + 2 * ALIGNMENT for x, element in types.items()
    )
