"""The order in which a tensor's elements cross its port."""

from math import prod

import numpy as np

from ropewalk.dtypes import Array
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Affine, Bounds
from ropewalk.spacetime.buffers import KEEP
from ropewalk.spacetime.flows import Digit, Flow, Movement
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.recurrence.placement import Placement

# In place of an element's index: a lane past a loop's bound, whose value does not matter,
PADDING = -1
# and a read outside the tensor's given shape, which must be zero.
OUTSIDE = -2


def beat_digits(mapping: Mapping, flow: Flow) -> list[tuple[Digit, bool]]:
    """The digits that count a stream's beats, outermost first, each with whether it stops at the bound."""
    resident = flow.movement is Movement.RESIDENT
    of_output = flow.name == mapping.output.name or flow in mapping.stage_inputs
    digits = []
    for level, digit in enumerate(mapping.digits):
        loaded_ahead = resident and level >= flow.window
        if not (mapping.reduces(digit.loop) if of_output else loaded_ahead):
            digits.append((digit, not loaded_ahead))
    axis = mapping.axes[flow.along]
    if axis.loop and flow.movement in (Movement.RESIDENT, Movement.DRAINED):
        digits.append((Digit(axis.loop, mapping.pitch(axis), axis.pes), False))
    return digits


def lane_digits(mapping: Mapping, flow: Flow) -> list[Digit]:
    """The digits that count the elements of one beat; the last varies fastest, from the low bits."""
    across = mapping.axes[1 - flow.along]
    levels = [(across.loop, mapping.pitch(across), flow.lanes), (mapping.simd.loop, 1, flow.words)]
    return [Digit(loop, weight, extent) for loop, weight, extent in levels if loop and extent > 1]


def beat_count(mapping: Mapping, flow: Flow, bounds: Bounds) -> int:
    digits, bounds = beat_digits(mapping, flow), mapping.command(bounds)
    if buffer := mapping.buffer(flow):
        return -(-prod(buffer.sent_shape(bounds)) // buffer.port_lanes)
    finest = {digit.loop: digit.weight for digit, stops in digits if stops}
    whole = prod(digit.extent or 1 for digit, stops in digits if not stops)
    return whole * prod(-(-bounds[loop] // weight) for loop, weight in finest.items())


def stream_order(mapping: Mapping, flow: Flow, kernel: Kernel, problems: int = 1, *, keep: bool = False) -> Array:
    """[beats, elements]: each element's index in the flattened tensor, or PADDING, or OUTSIDE.

    With `keep`, a buffer's tensor has only the rows that the job sends.
    """
    shape = kernel.shape(flow.access.tensor)
    if buffer := mapping.buffer(flow):
        count = prod(buffer.sent_shape({**kernel.loops, KEEP: keep}))
        order = np.pad(np.arange(count), (0, -count % buffer.port_lanes), constant_values=PADDING)
        return order.reshape(-1, buffer.port_lanes)
    if kernel.is_sum:
        return _affine_order(mapping, flow, kernel.loops, shape)
    # Guards decide which PE of a line has the lane on each step.
    lanes = Placement(kernel, mapping.space).elements(flow.access).max(axis=(0, 1 + flow.along)).T
    lanes = np.pad(lanes, ((0, 0), (0, flow.lanes - lanes.shape[1])), constant_values=PADDING)
    starts = np.arange(problems)[:, None, None] * prod(shape)
    return np.where(lanes < 0, PADDING, starts + lanes).reshape(-1, flow.lanes)


def _affine_order(mapping: Mapping, flow: Flow, bounds: Bounds, shape: tuple[int, ...]) -> Array:
    beats = _count(beat_digits(mapping, flow), bounds)
    lanes = _count([(digit, False) for digit in lane_digits(mapping, flow)], bounds)

    def spread(index: Affine) -> Array:
        by_beat, by_lane = (np.broadcast_to(index.at(x), x[mapping.loops[0]].shape) for x in (beats, lanes))
        return by_beat[:, None] + (by_lane - index.offset)

    # An affine index is a beat's part plus a lane's, so only the last sum is as large as the stream.
    subscripts = flow.access.subscripts
    whole = sum((x * prod(shape[axis + 1 :]) for axis, x in enumerate(subscripts)), Affine())
    flat = spread(whole)
    for subscript, extent in zip(subscripts, shape, strict=True):
        if (reach := subscript.reach(bounds)).start < 0 or reach.stop > extent:
            position = spread(subscript)
            flat[(position < 0) | (position >= extent)] = OUTSIDE
    for loop in filter(flow.access.uses, mapping.loops):
        if beats[loop].max() + lanes[loop].max() >= bounds[loop]:
            flat[spread(Affine(((loop, 1),))) >= bounds[loop]] = PADDING
    return flat


def _count(digits: list[tuple[Digit, bool]], bounds: Bounds) -> dict[str, Array]:
    """Every loop's index at each value of these digits."""
    index = {loop: np.zeros(1, np.int64) for loop in bounds}
    for digit, stops in digits:
        counts = np.full_like(index[digit.loop], digit.extent or bounds[digit.loop])
        if stops:
            counts = np.minimum(counts, -(-(bounds[digit.loop] - index[digit.loop]) // digit.weight))
        values = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        index = {loop: np.repeat(base, counts) for loop, base in index.items()}
        index[digit.loop] += values * digit.weight
    return index
