"""What a system takes of an xc7 or ECP5 part, from what its units would take alone."""

from collections.abc import Sequence

from ropewalk.hardware.bus import Bus
from ropewalk.hardware.registers import RegisterMap
from ropewalk.hardware.resources import Resources
from ropewalk.isa.machine import WORD_BITS, SequencerSpec
from ropewalk.spacetime.costs.cells import Cost, on_ecp5, ram, registers, skid_buffer, total
from ropewalk.spacetime.costs.tensor import DIAGNOSTICS

# The core with its arithmetic, the loader and the dispatcher.
_SEQUENCER = Cost(3600, 3300, 4) + on_ecp5(brams=2)


def estimate(
    units: Sequence[tuple[Resources, RegisterMap]], bus: Bus, sequencer: SequencerSpec | None, family: str = "xc7"
) -> Resources:
    cost = (
        total(Cost(*own, lut4s=own.luts) for own, _ in units)
        + skid_buffer(bus.width)
        + len(units) * Cost(bus.width / 2 + 100, 100)
    )
    cost += (1 - len(units)) * DIAGNOSTICS
    if sequencer:
        # Each register is held twice, so that the next job can be set while one runs.
        cost += _SEQUENCER + registers(sum(x.checked.stop.bit_length() for _, own in units for x in own.job))
        cost += len(units) * (ram(WORD_BITS, 64, block=True) + on_ecp5(brams=2))
        cost += total(ram(WORD_BITS, x) for x in (sequencer.instructions, sequencer.data, *[sequencer.registers] * 2))
    return cost.on(family)
