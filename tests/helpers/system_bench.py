"""cocotb tests of programs that need their host. `system/test_units.py` runs them."""

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles
from systems import programmed

from ropewalk import Status, assemble
from ropewalk.hardware.registers import flag
from ropewalk.sim.axi_drivers import AxiHarness

DESIGN = programmed()
LIMIT = {"timeout_time": 1, "timeout_unit": "ms"}
ENDLESS_JOBS = "".join(f"CMD SET.ARRAY {loop}_bound, 3\n" for loop in "tod") + "#a:\nCMD MMA\nCLO P PTR #a"


async def ready(dut):
    harness = AxiHarness(dut)
    dut.trigger.value = 0
    await harness.reset(2)
    return harness


async def start(harness, text):
    words = assemble(text, extension=DESIGN.macros()).words
    harness.ram.load([0, 1], bytearray(4096) + np.array(words, "<u4").tobytes().ljust(4096, b"\0"))
    settings = {x.name: 0 for x in DESIGN.registers.job} | {"program_address": 4096, "program_words": len(words)}
    await harness.start(DESIGN.registers.writes(settings))


@cocotb.test(**LIMIT)
async def only_a_rising_edge_of_trigger_ends_a_hold(dut):
    harness = await ready(dut)
    dut.trigger.value = 1
    await start(harness, "CLO - RSM 32\nCLO H TTL 1\nCLO H TTL 2\nCLO - TTL 3")
    for level, pins in ((1, 1), (0, 1), (1, 2), (0, 2), (1, 3)):
        dut.trigger.value = level
        await ClockCycles(dut.clk, 40)
        assert dut.ttl.value == pins
    await harness.wait()
    assert await harness.read("status") == Status.SUCCESS and harness.fault is None


@cocotb.test(**LIMIT)
async def stop_ends_a_program_that_never_would(dut):
    harness = await ready(dut)
    for text, cycles in (("NOP H", 40), ("#a:\nCLO P PTR #a", 40), ("NOP -\n" * 200, 20), (ENDLESS_JOBS, 1100)):
        await start(harness, text)
        await ClockCycles(dut.clk, cycles)
        await harness.write(DESIGN.registers.offsets["control"], flag("control", "stop"))
        await harness.wait()
        assert await harness.read("status") == Status.STOPPED
    await start(harness, "CMD WAKE\nCLO - TTL 5")
    await harness.wait()
    assert (await harness.read("status"), dut.ttl.value, harness.fault) == (Status.SUCCESS, 5, None)
