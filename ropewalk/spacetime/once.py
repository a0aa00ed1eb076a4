"""Derives the buffers of `spacetime.once` from the inputs' subscripts and the order of the steps."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Bounds
from ropewalk.spacetime import banking
from ropewalk.spacetime.buffers import Buffer, Store
from ropewalk.spacetime.cycles import StepCounter
from ropewalk.spacetime.flows import Digit, Flow, Movement
from ropewalk.spacetime.mapping import Cause, Mapping
from ropewalk.spacetime.streams import beat_digits, lane_digits


def with_buffers(kernel: Kernel, mapping: Mapping, tensors: Sequence[str]) -> Mapping:
    """A loop that sizes a buffer may then be at most as long as in the config."""
    outer = mapping.digits[0].loop
    flows = [next(x for x in mapping.input_ports if x.access.tensor == name) for name in tensors]
    buffers = [_buffer(kernel, mapping, flow) for flow in flows]
    tapped = [_with_taps(kernel, mapping, x) if x.step else x for x in buffers]
    sliding = [x for x in tapped if x and x.step]
    # Taps set the pace of every step, so either all sliding inputs have them or none.
    has_taps = bool(all(tapped) and len({x.sizes[2:] for x in sliding}) == 1)
    sizing = (x for x in kernel.loops if x != outer and (has_taps or any(flow.access.uses(x) for flow in flows)))
    chosen = tuple(x if x.store is Store.TAPS else _banked(x) for x in (filter(None, tapped) if has_taps else buffers))
    return replace(mapping, buffers=chosen, sized_for=tuple((x, kernel.loops[x]) for x in sizing))


def _moving(digits: Sequence[Digit], bounds: Bounds, outer: str) -> list[Digit]:
    """Those that have more than one value."""
    return [x for x in digits if x.extent != 1 and (x.loop == outer or x.weight < bounds[x.loop])]


def _buffer(kernel: Kernel, mapping: Mapping, flow: Flow) -> Buffer:
    """In RAM or registers. Its `capacity` counts rows, until it is `_banked`."""
    access, outer = flow.access, mapping.digits[0]
    sizes, shape, (first, *others) = kernel.sizes(access.tensor), kernel.shape(access.tensor), access.subscripts
    stride = dict(first.terms).get(outer.loop, 0)
    if any(outer.loop in dict(x.terms) for x in others) or dict(sizes[0].terms).get(outer.loop, 0) != stride:
        raise InputError(f"with {outer.loop} outermost, {access} is not read in row-major order")

    digits = tuple(
        (tuple(dict(x.terms).get(digit.loop, 0) * digit.weight for x in access.subscripts), digit.extent or 1)
        for digit in lane_digits(mapping, flow)
    )
    offsets = banking.lanes_of(digits, len(shape))
    lanes = tuple(tuple(n + x.offset for n, x in zip(lane, access.subscripts, strict=True)) for lane in offsets)
    reach = tuple(x.reach({**kernel.loops, outer.loop: outer.weight}) for x in access.subscripts)
    ends = zip((x.reach(kernel.loops) for x in access.subscripts), shape, strict=True)
    padded = tuple((x.start < 0, x.stop > size) for x, size in ends)
    buffer = Buffer(flow, Store.RAM, sizes, shape, reach, lanes, padded, stride, stride * outer.weight)

    rows = shape[0]
    if stride:
        overlap = shape[0] - stride * kernel.loops[outer.loop]
        # A window that has reached past the end has seen zeros, where a continued stream would have had samples.
        continues = flow in mapping.operands and not any(after for _, after in padded)
        # A resident's next words are loaded during the run before theirs, and drained sums finish in the run after.
        ahead, behind = 1 + (flow.movement is Movement.RESIDENT), mapping.drains and flow in mapping.stage_inputs
        port_lanes = _port_lanes(kernel, mapping, buffer)
        buffer = replace(buffer, overlap=overlap if continues else None, port_lanes=port_lanes, ahead=ahead)
        newest = max(buffer.first_rows, overlap) + buffer.step + (port_lanes - 1) * (not others)
        rows = newest - reach[0].start + behind * buffer.step
    elif not any(access.uses(x.loop) for x in _moving([x for x, _ in beat_digits(mapping, flow)], kernel.loops, "")):
        buffer = replace(buffer, store=Store.REGISTERS)
    return replace(buffer, capacity=rows)


def _banked(buffer: Buffer) -> Buffer:
    lanes, rows = buffer.lanes if buffer.store is Store.RAM else buffer.lanes[:1], buffer.capacity
    beats = (tuple(tuple(map(int.__sub__, lane, lanes[0])) for lane in lanes),)
    if (banks := banking.least_banks(beats, buffer.port_lanes)) is None:
        raise InputError(f"a beat of {buffer.flow.access} needs more than {limits.BANKS} memory banks")
    pitches = banking.pitches(beats, (rows, *buffer.shape[1:]), banks)
    capacity = max(1 << (rows * pitches[0] - 1).bit_length(), 2 * banks)
    return replace(buffer, pitches=pitches, banks=banks, capacity=capacity)


def _port_lanes(kernel: Kernel, mapping: Mapping, buffer: Buffer) -> int:
    """The fewest that bring a run's rows in as many tokens as it has steps, leaving the window's overhang aside."""
    outer, counter = mapping.digits[0], StepCounter(mapping, mapping.hazards)
    (_, run), *_ = counter.parts(counter.job({**kernel.loops, outer.loop: 2 * outer.weight}))
    walked = ([n * kernel.loops[loop] for loop, n in x.terms[-1:]] for x in buffer.sizes[1:])
    *lines, length = buffer.step, *(min([size, *x]) for size, x in zip(buffer.shape[1:], walked, strict=True))
    options = range(1, min(length, limits.BANKS) + 1)
    return min(options, key=lambda n: max(prod(lines) * -(-length // n), counter.count(run)))


def _with_taps(kernel: Kernel, mapping: Mapping, buffer: Buffer) -> Buffer | None:
    """None unless time is one loop for each axis, and each step moves the window by one element."""
    subscripts, moving = buffer.flow.access.subscripts, _moving(mapping.digits, kernel.loops, mapping.digits[0].loop)
    loops = [x.loop for x in moving]
    walks = [[term for term in x.terms if term[0] in loops] for x in subscripts]
    if walks != [[(loop, 1)] for loop in loops] or walks != [list(x.terms[-1:]) for x in buffer.sizes]:
        return None
    if any(x.weight > 1 or mapping.reduces(x.loop) for x in moving) or buffer.flow not in mapping.operands:
        return None
    reach = tuple(x.reach({**kernel.loops, **dict.fromkeys(loops, 1)}) for x in subscripts)
    tapped = replace(buffer, store=Store.TAPS, reach=reach, port_lanes=1, capacity=0)
    extra = [size - kernel.loops[loop] for size, loop in zip(buffer.shape, loops, strict=True)]
    # The last step must take the last element, and the window cannot go back at the end of a line.
    fits = all(map(int.__le__, extra, tapped.lead)) and min(extra[1:], default=0) >= 0
    resumes = buffer.overlap is None or tuple(extra) == tapped.lead
    is_steady = not mapping.residents and all(x.cause is Cause.RING for x in mapping.hazards)
    return tapped if fits and resumes and is_steady else None
