"""The blocks of `rtl.tiles`."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from operator import mul

from ropewalk.base import limits
from ropewalk.spacetime.banking import Lanes
from ropewalk.spacetime.costs import tensor
from ropewalk.spacetime.costs.cells import Cost, bits_for, gather, logic, ram, registers, scatter, skid_buffer, total
from ropewalk.spacetime.costs.core import odometer
from ropewalk.spacetime.tiles.tiling import BLOCK_RAM_ROWS, TileMemory, Tiling

_BUFFER = Cost(20, 15)
# LUTs a bit for each further signed digit of a constant factor.
_SHIFT_AND_ADD = 1.6


def control(tiling: Tiling) -> Cost:
    tensors = {memory.flow.access.tensor: memory for memory in tiling.memories}.values()
    addresses = sum(1 + len(x.flow.access.subscripts) for x in tensors)
    sizes = sum(x.padded * len(x.flow.access.subscripts) for x in tensors)
    counts = (
        len(tiling.mapping.loops) + len(tiling.strides) + sizes + sum(len(x.flow.type.options) > 1 for x in tensors)
    )
    ends = (len(tiling.mapping.loops) + sizes) * logic(limits.BOUND_BITS, 0.25)
    return tensor.control(tiling.bus, counts=counts, addresses=addresses) + ends


def bus_half(tiling: Tiling, memories: Sequence[TileMemory]) -> Cost:
    return tensor.bus_half(tiling.bus, _run_bits(memories))


def addresses(tiling: Tiling, memories: Sequence[TileMemory], loops: Sequence[str]) -> Cost:
    """The boxes of these memories, the constants that they step by, and their rows."""
    mapping, address = tiling.mapping, tiling.bus.address_bits
    cost = odometer([x for x in mapping.digits[: len(mapping.loops)] if x.loop in loops])
    for memory in memories:
        sides = memory.boxes[0].dimensions
        cost += registers(3 * address)
        if memory.row_side is not None:
            # Joining rows: a product, and two tests of the stride.
            cost += Cost(2 * bits_for(memory.row_bytes) * bits_for(memory.extents[memory.row_side]) + address / 2, 12)
        for side in sides:
            terms = len(side.index.terms)
            # Its pitch, in the settings and in the box; where the tile starts on it, and how much of it is left.
            cost += registers(2 * address) + Cost(16 + 48 * terms, 52 + 22 * terms + bits_for(side.extent))
            cost += (terms > 1 and not memory.padded) * logic(limits.BOUND_BITS, 1 + len(memory.boxes))
            cost += (side.low < 0) * Cost(2 * limits.BOUND_BITS + 2 * address, limits.BOUND_BITS)
            for loop, _ in side.index.terms:
                steps = {box.step(x, loop) for box in memory.boxes for x in box.dimensions} - {0}
                adds = max(_signed_digits(step) for step in steps) - 1 + (len(steps) - 1) / 2
                cost += Cost(address * (2.8 + adds * _SHIFT_AND_ADD), address * (1.8 - 0.9 * (steps == {1})))
    rank, run = max(memory.rank for memory in memories), address + _run_bits(memories)
    place = bits_for(max(2 * memory.half for memory in memories))
    rows = rank * Cost(2.2 * address + 2 * place + 15, 2 * address + place + 15) + skid_buffer(run)
    return cost + rows + Cost((len(memories) - 1) * (rank + 1) * address * 0.7, run - address)


def walk(tiling: Tiling, memory: TileMemory) -> Cost:
    """What counts a buffer's beats, and finds each one's place."""
    mapping, flow = tiling.mapping, memory.flow
    of_output = flow.name == mapping.output.name or flow in mapping.stage_inputs
    digits = [x for x in mapping.digits if not (of_output and mapping.reduces(x.loop))]
    moving = sum(1 for x in digits if x.extent and flow.access.uses(x.loop)) + of_output * mapping.drains
    place = bits_for(2 * memory.half)
    cost = _BUFFER + odometer(digits) + Cost(place * (2 + 1.8 * moving), place * (2 + 0.8 * moving))
    if tiling.sliced_level(memory) is not None:
        cost += Cost(4 * place, 2 * place)
    if memory.padded:
        lanes = memory.boxes[0].lanes
        for n, extent in enumerate(memory.extents):
            bits, tests = bits_for(extent), len({lane[n] for lane in lanes})
            cost += Cost(bits * (4 + 2 * tests), 6 * bits)
        cost += Cost(2 * len(lanes))
    return cost


def buffer(tiling: Tiling, memory: TileMemory) -> Cost:
    """The banks, their rotators, and the registers on either side."""
    bits, per_word = memory.flow.type.cell_bits, memory.per_word
    lanes, is_input = tuple(box.cells for box in memory.boxes), memory is not tiling.output
    residues = tuple(pitch % memory.banks for pitch in memory.boxes[0].pitches)
    cost = _rotators(bits, memory.banks, per_word, lanes, residues, is_input)
    row = bits_for(memory.rows)
    # A beat that spans rows gives each bank an offset of its own.
    offset = max(abs(memory.boxes[0].address(beat[-1])) // memory.banks for beat in lanes).bit_length()
    bank = ram(bits, memory.rows, block=memory.rows >= BLOCK_RAM_ROWS) + Cost(4 + 1.7 * offset, 2 * row)
    beat, word = memory.flow.lanes * memory.flow.lane_bits, per_word * bits
    # Taking a beat from its cells, and a block from its bus words.
    cost += Cost(beat * (len(memory.boxes[0].phases) // 3))
    cost += memory.in_blocks * logic(word, 0.7)
    if memory is max((x for x in tiling.inputs if x.in_blocks), key=lambda x: x.flow.type.cell_bits, default=None):
        cost += Cost(
            word * tiling.bus.offset_bits / 2,
            bits + tiling.bus.width,
            lut4s=tiling.bus.width * tiling.bus.offset_bits * 2,
        )
    if is_input:
        ends = logic(memory.banks, bits_for(memory.banks) * 0.8) + registers(beat + per_word) + skid_buffer(beat)
        ends += (memory is tiling.inputs[0]) * registers(word)
    else:
        ends = registers(beat + word) + skid_buffer(word) + Cost(2 * per_word)
    # Synthesis finds that a tensor of one element never leaves its first bank.
    return ends + (bank if prod(memory.extents) == 1 else cost + memory.banks * bank)


@lru_cache(4096)
def _rotators(
    bits: int, banks: int, per_word: int, lanes: tuple[Lanes, ...], pitches: tuple[int, ...], is_input: bool
) -> Cost:
    beats = [[sum(map(mul, pitches, at)) % banks for at in beat] for beat in lanes]
    word = list(range(per_word))
    writes, reads = ([word], beats) if is_input else (beats, [word])
    placed = {bank: n for n, bank in enumerate(writes[0])}
    sources = [placed.get(bank, bank % len(writes[0])) for bank in range(banks)]
    choices = sum(len(set(banks)) // 2 for banks in zip(*beats, strict=False))
    return total([scatter(bits, sources), gather(bits, banks, {n for x in reads for n in x}), Cost(bits * choices)])


def _run_bits(memories: Sequence[TileMemory]) -> int:
    """A run's length and tag."""
    longest = max(memory.longest_run for memory in memories)
    return longest.bit_length() + bits_for(max(2 * memory.half for memory in memories)) + bits_for(len(memories)) + 2


def _signed_digits(factor: int) -> int:
    return (3 * abs(factor) ^ abs(factor)).bit_count()
