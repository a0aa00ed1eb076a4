"""What a vector unit takes of an xc7 or ECP5 part, without synthesis."""

from ropewalk.dtypes import F32, BlockType
from ropewalk.dtypes.elements import any_of
from ropewalk.hardware.resources import Resources
from ropewalk.spacetime import vector_timing
from ropewalk.spacetime.costs import tensor
from ropewalk.spacetime.costs.arithmetic import adder, converter, multiplier, scaler
from ropewalk.spacetime.costs.cells import Cost, on_ecp5, ram, total
from ropewalk.spacetime.decoded import decoded
from ropewalk.spacetime.tensor_timing import buffer_words
from ropewalk.vector.spec import INPUTS, OUTPUTS, VectorSpec
from ropewalk.vector.values import AXES

# Two odometers, the addresses of six tensors, the program and the issue of its beats.
_CONTROL = Cost(2370, 960, brams=2) + on_ecp5(-300, 2700, brams=1)
# The function unit, the comparisons, the operands' multiplexers and the maximum.
_LANE = Cost(1400, 1800, dsps=1, brams=5) + on_ecp5(-200, 1150)
_QUANTIZER = Cost(260, 330)
# Of a ring, and of the registers.
_WORDS = 512


def estimate(spec: VectorSpec, family: str = "xc7") -> Resources:
    bus, tensors = spec.bus, len(INPUTS) + len(OUTPUTS)
    cost = _CONTROL + tensor.control(bus, counts=AXES + 2 + tensors, addresses=1 + tensors * (1 + AXES))
    depth, written = buffer_words(bus, spec.longest_run, vector_timing.AHEAD), spec.lanes * spec.widest
    sides = ((spec.read_unit, bus.bytes, spec.read_bytes, True), (spec.write_unit, written, bus.bytes, False))
    for unit, inputs, outputs, reads in sides:
        cost += tensor.bus_half(bus, spec.longest_run.bit_length() + 4)
        widths = {"inputs": inputs // unit, "outputs": outputs // unit}
        cost += tensor.buffered_aligner(bus, 8 * unit, **widths, depth=depth, reads=reads)

    lane = _LANE + 2 * adder(F32) + 2 * multiplier(F32, F32, F32)
    lane += total(2 * converter(x, F32) + converter(F32, x) for x in spec.formats if not x.is_packed)
    if blocks := [x for x in spec.formats if isinstance(x, BlockType)]:
        lane += scaler((decoded(any_of(blocks)),), 1) + sum(x.is_packed for x in spec.written) * _QUANTIZER
    beat = F32.bits * spec.lanes
    cost += spec.lanes * lane + (2 * len(INPUTS) + 4) * ram(beat, _WORDS, block=True) + ram(beat, vector_timing.RESULTS)
    return cost.on(family)
