"""cocotb tests of the AXI4-Lite slave, on the copier. `bus/test_registers.py` runs them."""

import cocotb
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiResp

from ropewalk.hardware.registers import flag
from ropewalk.hardware.status import Status
from ropewalk.regress.any_registers import answer, ready
from ropewalk.regress.copier import Copier, copy

DESIGN = Copier()
AT = DESIGN.registers.offsets
WRITES = DESIGN.registers.writes(DESIGN.settings(*copy(4, 1000)))
LIMIT = {"timeout_time": 1, "timeout_unit": "ms"}


@cocotb.test(**LIMIT)
async def a_running_job_cannot_be_changed_or_restarted(dut):
    harness = await ready(dut)
    harness.ram.read_if.ar_channel.clear_pause_generator()
    harness.ram.read_if.ar_channel.pause = True
    await harness.start(WRITES)
    assert await harness.read("layout") == DESIGN.registers.checksum
    assert await harness.read("state") == flag("state", "busy")
    assert await answer(harness, AT["rows"], 9) == await answer(harness, AT["control"], 1) == AxiResp.SLVERR
    assert await harness.host.read_dword(AT["rows"]) == 4
    harness.ram.read_if.ar_channel.pause = False
    assert await harness.wait() == await harness.read("cycles")
    assert (await harness.read("state"), await harness.read("status")) == (flag("state", "done"), 0)
    assert harness.fault is None


@cocotb.test(**LIMIT)
@cocotb.parametrize(
    (("held", "waiting"), [("ar", "ar r"), ("r", "r"), ("aw", "aw b"), ("w", "w"), ("b", "b")]),
)
async def waiting_shows_the_channel_that_memory_holds(dut, held, waiting):
    harness = await ready(dut)
    channel = getattr(harness.ram.read_if if "r" in held else harness.ram.write_if, f"{held}_channel")
    channel.clear_pause_generator()
    channel.pause = True
    await harness.start(DESIGN.registers.writes(DESIGN.settings(*copy(1, 40))))
    await ClockCycles(dut.clk, 200)
    assert await harness.read("waiting") == sum(flag("waiting", x) for x in waiting.split())
    channel.pause = False
    await harness.wait()
    assert list((await harness.counters()).values()) == [*harness.monitor.counts, 0]
    assert harness.fault is None


@cocotb.test(**LIMIT)
async def irq_is_a_level_under_its_enable(dut):
    harness = await ready(dut)
    await harness.write(AT["irq_enable"], 0)
    # After a reset the sizes are 0, so this job is refused at once.
    await harness.start([])
    while await harness.read("state") != flag("state", "done"):
        pass
    assert dut.irq.value == 0 and await harness.read("status") == 11
    await harness.write(AT["irq_enable"], 1)
    await ClockCycles(dut.clk, 20)
    assert dut.irq.value == 1
    await harness.start(WRITES)
    assert dut.irq.value == 0, "a start clears done"
    await harness.wait()
    await harness.acknowledge()
    assert await harness.read("state") == 0 and harness.fault is None


@cocotb.test(**LIMIT)
async def stop_ends_a_running_job_and_no_later_one(dut):
    harness = await ready(dut)
    await harness.start(WRITES)
    await ClockCycles(dut.clk, 100)
    await harness.write(AT["control"], flag("control", "stop"))
    await harness.wait()
    assert await harness.read("status") == Status.STOPPED
    await harness.write(AT["control"], flag("control", "stop"))
    await harness.start(WRITES)
    await harness.wait()
    assert await harness.read("status") == Status.SUCCESS
    assert harness.fault is None
