"""What a program's job takes beside the program itself."""

from ropewalk.hardware.bus import Bus, MemoryTiming
from ropewalk.hardware.registers import WORD_BYTES
from ropewalk.isa.machine import Delay
from ropewalk.spacetime import bus_timing, channels

# Registers in the loader, on the way to the run and from its words to the start; and in the unit, to the interrupt.
_LOADER, _CLOSING = 3, 3


def loading(bus: Bus, address: int, words: int, timing: MemoryTiming) -> tuple[int, int]:
    """The program's beats, and the job's cycles before its first instruction and after its end."""
    beats = channels.words(bus, address, WORD_BYTES * words)
    fetch = bus_timing.ADDRESS + timing.latency + bus_timing.READ_BEAT
    unpack = round(beats * max(bus.bytes // WORD_BYTES, 1 / timing.bandwidth))
    return beats, bus_timing.opening([[words - 1]]) + fetch + unpack + _LOADER + Delay.START_TO_ISSUE + _CLOSING
