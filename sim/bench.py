"""The cocotb test. It plays the jobs that `simulate` left in its folder, and records what comes back."""

import faulthandler
import json
import os
import signal
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import First, Timer

from ropewalk.sim.drivers import PERIOD_NS
from ropewalk.sim.plan import PLAN_FILE, RECORD_FILE, STASIS_FILE, Plan, Record
from ropewalk.sim.sequences import MemorySequence, StreamSequence


@cocotb.test()
async def play(dut: Any) -> None:
    plan, record = Plan(**json.loads(Path(PLAN_FILE).read_text())), Record()
    started = time.perf_counter()
    try:
        record.fault = _port_mismatch(dut, plan)
        if not record.fault:
            for name in plan.held_low:
                dut[name].value = 0
            await _supervise((StreamSequence if plan.inputs else MemorySequence)(dut, plan, record))
    finally:
        record.seconds = time.perf_counter() - started
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        Path(RECORD_FILE).write_text(json.dumps(asdict(record)))


async def _supervise(sequence: StreamSequence | MemorySequence) -> None:
    plan, harness = sequence.plan, sequence.harness
    cocotb.start_soon(_watch_for_stasis(plan.patience))
    jobs = cocotb.start_soon(sequence.run())
    try:
        await First(jobs.complete, harness.faulted.wait(), Timer(plan.deadline * PERIOD_NS, "ns"))
        if not jobs.done():
            harness.fail(sequence.describe_hang())
    finally:
        # cocotbext-axi's models end the test on an X or a bad burst. By then the monitor has seen the cause.
        sequence.record.fault = harness.fault
        sequence.close()


async def _watch_for_stasis(patience: float) -> None:
    """On a combinational loop no Python runs again, so the kernel ends the process, and a C handler leaves word."""
    faulthandler.register(signal.SIGVTALRM, os.open(STASIS_FILE, os.O_WRONLY | os.O_CREAT), chain=True)
    while True:
        signal.setitimer(signal.ITIMER_VIRTUAL, patience)
        await Timer(16 * PERIOD_NS, "ns")


def _port_mismatch(dut: Any, plan: Plan) -> str | None:
    for name, width in plan.pins.items():
        if not hasattr(dut, name) or len(getattr(dut, name)) != width:
            return f"the Verilog has no {width}-bit port {name}; it was not emitted from this config"
    return None
