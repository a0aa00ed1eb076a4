"""A cocotb test of a sequencer on streams, with jobs that the model has no form for."""

from typing import Any

import cocotb

from ropewalk.hardware.bus import WORD_BITS
from ropewalk.hardware.command import FIELD_BITS
from ropewalk.isa.assembler import assemble
from ropewalk.isa.machine import TRACE_FIELDS, Event, Tracing
from ropewalk.sim.drivers import Harness

# Of the sequencer that this is for.
INSTRUCTIONS = 1024


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_program_that_is_too_long_loses_its_tail_and_runs_again(dut: Any) -> None:
    dut.trigger.value = dut.halt.value = 0
    harness = Harness(dut, ["s_axis_cmd", "s_axis_program"], "m_axis_trace")
    await harness.reset(2)
    words = list(assemble("NOP -\n" * (INSTRUCTIONS - 1) + "CLO - TTL 1\nCLO - TTL 2\n").words)
    for loaded in (words, []):
        beats = {"s_axis_cmd": [len(loaded) | Tracing.END << FIELD_BITS], "s_axis_program": loaded}
        harness.send({port: x for port, x in beats.items() if x})
        (line,), _ = await harness.receive()
        assert line >> WORD_BITS * TRACE_FIELDS.index("events") + Event.HALT & 1 and dut.ttl.value == 1
