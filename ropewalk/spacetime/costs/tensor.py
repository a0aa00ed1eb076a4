"""The blocks of `rtl.tensor`, `rtl.bus` and `rtl.control`, which all engines share."""

from ropewalk.base import limits
from ropewalk.hardware.bus import Bus
from ropewalk.spacetime import bus_timing
from ropewalk.spacetime.costs.cells import Cost, bits_for, gather, logic, ram, registers, skid_buffer
from ropewalk.spacetime.tensor_timing import aligned_at_once

_CONTROL = Cost(110, 145)
# The bus counters and their part of the register file. A system has them once.
DIAGNOSTICS = Cost(235, 155)
_BUS_HALF = Cost(95, 55)
# LUTs to read back a word of the register file, and to write and check it.
_REGISTER_LUTS = 36


def control(bus: Bus, *, counts: int, addresses: int) -> Cost:
    """The register file and the check of spans. Strides in bytes are among the `addresses`."""
    address = bus.address_bits
    words = counts + addresses * -(-address // 32)
    job = Cost(_REGISTER_LUTS * words, 32 * counts + address * addresses + 2 * words)
    check = Cost(addresses * (address + limits.BOUND_BITS) / 3 + 2 * address, addresses + 2 * address)
    return _CONTROL + DIAGNOSTICS + job + check


def bus_half(bus: Bus, tag: int) -> Cost:
    """The reader or the writer, for runs with this many bits of length and tag."""
    runs = ram(tag + bus.offset_bits + bits_for(bus.burst_beats), bus_timing.OPEN_RUNS)
    return _BUS_HALF + runs + Cost(bus.address_bits + 2 * bus.bytes, 2 * bus.address_bits + tag + 9 * bus.bytes)


def buffered_aligner(bus: Bus, bits: int, *, inputs: int, outputs: int, depth: int, reads: bool) -> Cost:
    """What turns bus words into beats of elements, or beats into words."""
    cost = ram(bus.width + 4, depth) + logic(3 * bits_for(depth), 2)
    if reads and (part := aligned_at_once(inputs, outputs)) < inputs:
        cost, inputs = cost + Cost(bus.width / 3, bits * part), part
    columns = -(-inputs // outputs) * outputs
    row = bits * columns
    rotator = gather(bits, columns, set(range(columns))) + registers(row + bits * inputs)
    choice = Cost(row / 3 if columns > outputs else 0)
    return cost + rotator + logic(row) + (reads or inputs > outputs) * skid_buffer(row) + choice
