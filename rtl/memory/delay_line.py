"""Long delays of wide values."""

from amaranth import Module, Signal, Value
from amaranth.lib.memory import Memory

from ropewalk.rtl.pipeline import delay

# Below these, flip-flops cost less than a RAM and its counter.
LEAST_CYCLES, _LEAST_BITS = 10, 8


def delay_line(m: Module, value: Value, cycles: int, name: str, *, least_cycles: int = LEAST_CYCLES) -> Value:
    """As `delay`, but round a RAM where that pays: not every FPGA makes shift registers of its LUTs."""
    if cycles < least_cycles or len(value) < _LEAST_BITS:
        return delay(m, value, cycles, name)
    # The read port and a register after it take two of the cycles.
    behind = cycles - 2
    m.submodules[f"{name}_line"] = words = Memory(shape=len(value), depth=1 << behind.bit_length(), init=[])
    write, read = words.write_port(), words.read_port()
    # Any start will do, so it needs no reset.
    oldest = Signal(len(read.addr), name=f"{name}_oldest", reset_less=True)
    m.d.sync += oldest.eq(oldest + 1)
    m.d.comb += [write.addr.eq(oldest + behind), write.data.eq(value), write.en.eq(1), read.addr.eq(oldest)]
    return delay(m, read.data, 1, name)
