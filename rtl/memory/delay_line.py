"""Long delays of wide values."""

from contextlib import nullcontext

from amaranth import Module, Signal, Value
from amaranth.lib.memory import Memory

from ropewalk.rtl.pipeline import delay, held

# Below these, flip-flops cost less than a RAM and its counter.
LEAST_CYCLES, _LEAST_BITS = 10, 8
_LEAST_STAGES = 32


def delay_line(m: Module, value: Value, cycles: int, name: str, *, least_cycles: int = LEAST_CYCLES) -> Value:
    """As `delay`, but round a RAM where that pays: not every FPGA makes shift registers of its LUTs."""
    if cycles < least_cycles or len(value) < _LEAST_BITS:
        return delay(m, value, cycles, name)
    return _in_ram(m, value, None, cycles, name)


def shift_register(m: Module, value: Value, shift: Value, stages: int, name: str) -> Value:
    """As `held`, but round a RAM if it is long."""
    if stages < _LEAST_STAGES:
        return held(m, value, shift, stages, name)
    return _in_ram(m, value, shift, stages, name)


def _in_ram(m: Module, value: Value, shift: Value | None, stages: int, name: str) -> Value:
    # The read port and a register after it are two of the stages.
    behind = stages - 2
    m.submodules[f"{name}_line"] = words = Memory(shape=len(value), depth=1 << behind.bit_length(), init=[])
    write, read = words.write_port(), words.read_port()
    # Any start will do, so it needs no reset.
    oldest = Signal(len(read.addr), name=f"{name}_oldest", reset_less=True)
    m.d.comb += [write.addr.eq(oldest + behind), write.data.eq(value), read.addr.eq(oldest)]
    m.d.comb += [port.en.eq(1 if shift is None else shift) for port in (write, read)]
    with nullcontext() if shift is None else m.If(shift):
        m.d.sync += oldest.eq(oldest + 1)
        return delay(m, read.data, 1, name)
