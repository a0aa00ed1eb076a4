"""cocotb tests of the AXI4-Lite slave that hold for any accelerator."""

from itertools import product
from random import Random
from typing import Any

import cocotb
from cocotb.triggers import gather
from cocotbext.axi import AxiResp

from ropewalk.hardware.registers import DIAGNOSTIC_REGISTERS, JOB_OFFSET, WORD_BYTES, RegisterMap, flag
from ropewalk.hardware.status import Status
from ropewalk.sim.axi_drivers import AxiHarness

_AT = RegisterMap(()).all_offsets


async def ready(dut: Any) -> AxiHarness:
    harness = AxiHarness(dut, stall=0.4)
    await harness.reset(2)
    return harness


async def answer(harness: AxiHarness, offset: int, word: int) -> Any:
    return (await harness.host.write(offset, word.to_bytes(WORD_BYTES, "little"))).resp


async def _job_bytes(harness: AxiHarness) -> int:
    size = 0
    while (await harness.host.read(JOB_OFFSET + size, WORD_BYTES)).resp == AxiResp.OKAY:
        size += WORD_BYTES
    assert size
    return size


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def registers_hold_their_bytes_with_many_accesses_queued(dut: Any) -> None:
    harness = await ready(dut)
    size = await _job_bytes(harness)
    draw = Random(0)
    # Each pattern and its inverse, so that every bit both rises and falls.
    for pattern, mask in product([draw.randbytes(size) for _ in range(2)], (0, 0xFF, 0)):
        wanted = bytearray(x ^ mask for x in pattern)
        await gather(harness.host.write(JOB_OFFSET, wanted), harness.host.read(0, 16))
        for at in draw.sample(range(size - 1), 8):
            part = slice(at, at + draw.randint(1, 2))
            wanted[part] = bytes(x ^ 0xFF for x in wanted[part])
            await harness.host.write(JOB_OFFSET + at, wanted[part])
        assert (await harness.host.read(JOB_OFFSET, size)).data == wanted
    assert harness.fault is None


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def an_offset_with_no_register_answers_slverr(dut: Any) -> None:
    harness = await ready(dut)
    layout = await harness.read("layout")
    for offset in (JOB_OFFSET - 4, JOB_OFFSET + await _job_bytes(harness), 0x800 + _AT["control"], 0xFFC):
        assert await answer(harness, offset, 1) == (await harness.host.read(offset, 4)).resp == AxiResp.SLVERR
    assert await answer(harness, _AT["layout"], 0) == AxiResp.OKAY
    for name in (x.name for x in DIAGNOSTIC_REGISTERS):
        held = await harness.read(name)
        assert await answer(harness, _AT[name], held ^ 0xFFFFFFFF) == AxiResp.OKAY
        assert await harness.read(name) == held and bool(held) == (name == "build")
    assert (await harness.read("layout"), await harness.read("state")) == (layout, 0)
    assert harness.fault is None


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_stop_does_not_hide_a_refusal(dut: Any) -> None:
    harness = await ready(dut)
    await harness.write(_AT["irq_enable"], 0)
    assert await harness.read("irq_enable") == 0
    statuses = []
    for stop in (0, flag("control", "stop")):
        # After a reset the sizes are 0, and a system has no unit chosen.
        await harness.start([])
        await harness.write(_AT["control"], stop)
        while await harness.read("state") != flag("state", "done"):
            pass
        statuses.append(await harness.read("status"))
    assert dut.irq.value == 0 and statuses[0] == statuses[1] in (Status.BAD_TENSOR_SHAPE, Status.BAD_PARAM)
    assert harness.fault is None
