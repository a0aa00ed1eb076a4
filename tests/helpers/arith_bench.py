"""A cocotb test that streams `a.bin` and `b.bin` through a pipeline, and writes what comes out to `o.bin`."""

from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import RisingEdge

FLUSH_CYCLES = 20


@cocotb.test()
async def stream(dut):
    size, results = len(dut.a) // 8, []
    a, b = (Path(f"{name}.bin").read_bytes() for name in "ab")
    Clock(dut.clk, 10, "ns").start(start_high=False)
    for start in range(0, len(a) + FLUSH_CYCLES * size, size):
        dut.a.value = int.from_bytes(a[start : start + size], "little")
        dut.b.value = int.from_bytes(b[start : start + size], "little")
        await RisingEdge(dut.clk)
        results.append(int(dut.o.value).to_bytes(size, "little"))
    Path("o.bin").write_bytes(b"".join(results))
