"""What a RoPE operator takes of an xc7 or ECP5 part, without synthesis."""

from ropewalk.base import limits
from ropewalk.hardware.resources import Resources
from ropewalk.rope.operator import OperatorSpec
from ropewalk.rope.unit import RopeSpec
from ropewalk.spacetime.costs import tensor
from ropewalk.spacetime.costs.arithmetic import adder, converter, multiplier
from ropewalk.spacetime.costs.cells import Cost, bits_for, gather, logic, on_ecp5, ram, registers, skid_buffer, total
from ropewalk.spacetime.rope import operator_timing as timing
from ropewalk.spacetime.rope import unit_timing
from ropewalk.spacetime.tensor_timing import buffer_words

# Fitted to syntheses: the passes and refusals; a core's counters and rows; what a further core adds to the split.
_OPERATOR, _CORE, _SPLIT = Cost(250, 150), Cost(650, 670, dsps=2) + on_ecp5(1100, 1200), Cost(520, 340)
# Of x, y and the position ids together.
_AXES = 8


def estimate(spec: OperatorSpec, family: str = "xc7") -> Resources:
    bus, run = spec.bus, spec.chunk_bytes.bit_length() + bits_for(8 * spec.cores)
    shared = _OPERATOR + tensor.control(bus, counts=10, addresses=13) + logic(4 * bus.address_bits)
    shared += 2 * (tensor.bus_half(bus, run) + skid_buffer(bus.address_bits + run))
    seek = _AXES * logic(2 * bus.address_bits, 1.3) + _SPLIT
    cost = shared + spec.cores * (_core(spec) + _unit(spec.unit)) + (spec.cores - 1) * seek
    return cost.on(family)


def _core(spec: OperatorSpec) -> Cost:
    """Its address generators, buffers and position cache."""
    bus, bits, lanes, address = spec.bus, spec.unit.dtype.bits, spec.unit.lanes, spec.bus.address_bits
    cost = _CORE + (_AXES + 4) * logic(address, 2.2) + _AXES * logic(limits.BOUND_BITS) + ram(address, 16)
    cost += ram(address, timing.CACHE_LINES) + 2 * ram(bus.width, timing.CACHE_LINES, block=True)
    cost += skid_buffer(2 * lanes * bits)
    word = bus.width // bits
    sides = {"sin": (word, lanes), "cos": (word, lanes), "x": (word, 2 * lanes), "y": (2 * lanes, word)}
    for name, (inputs, outputs) in sides.items():
        depth = buffer_words(bus, timing.longest_run(spec, name), timing.AHEAD[name])
        cost += tensor.buffered_aligner(bus, bits, inputs=inputs, outputs=outputs, depth=depth, reads=name != "y")
    return cost


def _unit(spec: RopeSpec) -> Cost:
    dtype, working, bits, columns = spec.dtype, spec.working_type, spec.dtype.bits, 2 * spec.lanes
    lane = 4 * multiplier(dtype, dtype, working) + 2 * (adder(working) + converter(working, dtype))
    x, y = (unit_timing.ring_rows(rows(spec)) for rows in (unit_timing.input_rows, unit_timing.output_rows))
    window = columns * (ram(bits, x) + ram(bits, y)) + 2 * gather(bits, columns, set(range(spec.lanes)))
    tables = 2 * ram(bits * spec.lanes, max(unit_timing.table_beats(spec, spec.head_dim), 2))
    steering = logic(4 * bits * columns) + registers(3 * bits * columns)
    return total([spec.lanes * lane, 2 * window, tables, steering, ram(bits * columns, y)])
