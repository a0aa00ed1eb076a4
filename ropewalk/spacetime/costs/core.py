"""The blocks of `rtl.systolic`."""

from collections.abc import Sequence

from ropewalk.dtypes import BLOCK, F32, BlockType
from ropewalk.spacetime import latency
from ropewalk.spacetime.block_mapping import BlockMapping
from ropewalk.spacetime.costs.arithmetic import adder, converter, dot, finishing, multiplier, product, scaler
from ropewalk.spacetime.costs.cells import (
    Cost,
    bits_for,
    delay,
    either,
    logic,
    on_ecp5,
    ram,
    registers,
    skew,
    skid_buffer,
    total,
)
from ropewalk.spacetime.decoded import decoded
from ropewalk.spacetime.flows import Digit, Flow, Movement
from ropewalk.spacetime.sum_mapping import SumMapping

_LOOP_COUNTER = Cost(51, 47)
_PACER = Cost(25, 15)


def odometer(digits: Sequence[Digit]) -> Cost:
    inner = sum(bits_for(digit.extent) + 1 for digit in digits if digit.extent)
    return sum(digit.extent is None for digit in digits) * _LOOP_COUNTER + logic(inner, 1.5)


def sequencer(mapping: SumMapping) -> Cost:
    """The odometer, the pacer, and the registers after each."""
    address, member = bits_for(mapping.ring_depth), mapping.drains * bits_for(mapping.group_size)
    timers = sum(hazard.min_steps.bit_length() + 1 for hazard in mapping.hazards)
    token = address + 3 * member + sum(mapping.width(x).bit_length() for x in mapping.masked_loops) + 8
    counters = logic(2 * address + 3 * member + timers)
    buffers = skid_buffer(address + len(mapping.digits)) + skid_buffer(token)
    return odometer(mapping.digits) + _PACER + counters + buffers


def arithmetic(mapping: SumMapping) -> Cost:
    """Every PE's multipliers and adders."""
    if isinstance(mapping, BlockMapping):
        return _block_arithmetic(mapping)
    return either(_arithmetic(mapping, _dsp_adds(mapping)), _arithmetic(mapping, False))


def _arithmetic(mapping: SumMapping, dsp_adds: bool) -> Cost:
    element, lanes, terms = mapping.output.type, mapping.simd.lanes, mapping.tree_terms
    factors = [flow.type for flow in mapping.factors]
    pairs = mapping.packed * (lanes // 2)
    pe = (lanes - 2 * pairs) * product(factors, element) + pairs * either(Cost(dsps=1), Cost(30, 73, 2, lut4s=30))
    pe += _sums_in_luts(mapping, dsp_adds) * adder(element)
    bits = element.bits if element.is_float or len(factors) > 2 else sum(x.bits for x in factors)
    for level in range(bits_for(terms)):
        bits = min(bits + 1, element.bits)
        if level or not dsp_adds:
            pe += terms // 2 * (adder(element) if element.is_float else logic(bits))
        pe += terms % 2 * delay(bits, latency.add(element))
        terms -= terms // 2
    return _pes(mapping) * pe


def _block_arithmetic(mapping: BlockMapping) -> Cost:
    formats, exact, dots = mapping.formats, mapping.exact, mapping.simd.lanes // mapping.dot_terms
    each = dot(formats, mapping.dot_terms)
    if mapping.adding_pes > 1:
        each += adder(exact) + registers(sum(x.scale_bits for x in formats))
    last = scaler(formats, BLOCK) + adder(F32)
    if mapping.block_level is not None:
        last += adder(exact) + ram(exact.bits, mapping.group_size) + logic(exact.bits) + on_ecp5(0, 250)
    return dots * (_pes(mapping) * each + _pes(mapping) // mapping.adding_pes * last)


def input_stage(mapping: SumMapping) -> Cost:
    cost = Cost()
    for flow, factor in zip(mapping.operands, mapping.factors, strict=True) if mapping.input_cycles else ():
        if isinstance(flow.type, BlockType) and not mapping.block_loop:
            cost += flow.lanes * flow.words * scaler((decoded(flow.type),), 1)
        elif factor.type != flow.type:
            cost += logic(factor.lanes * factor.lane_bits, len(flow.type.options) / 2)
        else:
            cost += delay(flow.lanes * flow.lane_bits, mapping.input_cycles)
    return cost


def stores(mapping: SumMapping) -> Cost:
    """Rings, hold buffers with their drain chains, and resident words."""
    bits, pes = mapping.output.lane_bits, _pes(mapping)
    if mapping.store_latency:
        ring = _store(bits, mapping.ring_depth, mapping.store_latency > 2) + logic(bits, mapping.accumulate)
    else:
        # A DSP block that holds a sum can also start it again.
        sums = (_sums_in_luts(mapping, dsp_adds) for dsp_adds in (_dsp_adds(mapping), False))
        luts = (n * mapping.output.type.bits + mapping.accumulate * bits for n in sums)
        ring = either(*(Cost(n, lut4s=n) for n in luts))
    cost = pes // mapping.ring_pes * ring
    if mapping.drains:
        cost += pes * _store(bits, mapping.group_size, mapping.group_size > 1)
        cost += (pes - mapping.output.lanes) * logic(bits)
    for flow in mapping.residents:
        cost += pes * (ram(flow.lane_bits, 2 * flow.depth) if flow.depth > 1 else registers(2 * flow.lane_bits))
    return cost


def _store(bits: int, depth: int, registered: bool) -> Cost:
    """An ECP5's block RAM needs a bypass, as a sum may be read while it is written."""
    cost = ram(bits, depth, registered=registered)
    return cost + bool(cost.on("ecp5").brams) * on_ecp5(bits + 8, bits + 10)


def links(mapping: SumMapping) -> Cost:
    """What carries operands and controls from PE to PE, and the skew at the edges."""
    stages, output = mapping.stages, mapping.output
    cost = total(_operand(mapping, flow, stage) for flow, stage in zip(mapping.factors, stages.factors, strict=True))
    if mapping.initial:
        cost += _operand(mapping, mapping.initial, stages.inject)
    ring = 1 + bool(mapping.store_latency) * (1 + 2 * bits_for(mapping.ring_depth))
    across = mapping.axes[1 - output.along]
    # A drain chain's last register is the first of its delay.
    cost += skew(output.lane_bits, across.pes, mapping.drains, across.hop)
    controls = 2 * len(mapping.residents) + (mapping.tree_terms if mapping.masked_loops else 1)
    if mapping.drains:
        controls += ring + 2 + 2 * bits_for(mapping.group_size)
    else:
        cost += across.pes * registers(ring) + Cost(ring)
    return cost + _pes(mapping) * registers(controls) + max(axis.pes for axis in mapping.axes) * logic(controls, 0.2)


def results(mapping: SumMapping) -> Cost:
    """The output stage and the FIFO after it."""
    port, depth, lanes = mapping.output_port, mapping.queue_depth, mapping.stage_lanes
    cost = ram(port.lanes * port.lane_bits, depth) + logic(3 * depth.bit_length()) + registers(mapping.transit)
    if mapping.turns > 1:
        sums = mapping.output.lanes * mapping.output.lane_bits
        cost += ram(sums, depth) + Cost(sums / 3, sums // mapping.turns + port.lanes * port.lane_bits, lut4s=sums)
    for role, flow in mapping.stage_operands.items():
        words, stored = min(flow.lanes * flow.words, lanes), mapping.stage_lead + mapping.operand_times[role] - 2
        cost += words * converter(
            flow.type, F32 if mapping.working_type.is_float and role != "zero_point" else flow.type
        )
        cost += ram(words * flow.type.bits, 1 << max(stored, 1).bit_length()) + registers(words * flow.type.bits)
    return cost + lanes * total(map(finishing, mapping.stage_steps))


def _pes(mapping: SumMapping) -> int:
    return mapping.axes[0].pes * mapping.axes[1].pes


def _dsp_adds(mapping: SumMapping) -> bool:
    """Whether the first adder after a multiplier is in its DSP block, on xc7."""
    element, factors = mapping.output.type, [flow.type for flow in mapping.factors]
    so_far = element if len(factors) > 2 else factors[0]
    return not element.is_float and multiplier(so_far, factors[-1], element).on("xc7").dsps == 1


def _sums_in_luts(mapping: SumMapping, dsp_adds: bool) -> int:
    """Of one PE. A DSP block cannot add to a half of its product."""
    if mapping.tree_terms == 1 and dsp_adds:
        return mapping.packed * (mapping.simd.lanes // 2 * 2)
    return mapping.output.words


def _operand(mapping: SumMapping, flow: Flow, stage: int) -> Cost:
    along, across, bits = mapping.axes[flow.along], mapping.axes[1 - flow.along], flow.lane_bits
    if flow.movement is Movement.SHARED:
        edge = delay(bits, 1 + stage) + (across.pes - 1) * delay(bits, across.hop)
        return edge + across.pes * (along.pes * registers(bits) + (along.pes - 1) * delay(bits, along.hop - 1))
    # The edge's delay and the first PE's register make one shift register.
    lead = latency.ENTRY + stage - (flow.movement is Movement.RESIDENT)
    passes = mapping.drains or flow is not mapping.initial
    return skew(bits, across.pes, lead, across.hop) + passes * across.pes * (along.pes - 1) * delay(bits, along.hop)
