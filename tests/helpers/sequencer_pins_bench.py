"""A cocotb bench for the pins of a sequencer on streams. Cycles count from a program's first instruction."""

import cocotb
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge
from sequencer_programs import sequencer, words

from ropewalk.isa.machine import Delay, Effect, Resume, Tracing
from ropewalk.models.sequencer import Step, run_program
from ropewalk.sim.drivers import Harness


async def attach(dut):
    dut.trigger.value = dut.halt.value = 0
    harness = Harness(dut, ["s_axis_cmd", "s_axis_program"], "m_axis_trace")
    await harness.reset(2)
    return harness


async def play(harness, program, tracing=Tracing.END, **high):
    """The last line and the edges of `ttl`. `high` gives the cycles in which each input pin is high."""
    dut, cycle, edges = harness.dut, -Delay.START_TO_ISSUE, []
    harness.send({"s_axis_cmd": [len(program) | tracing << 32]} | ({"s_axis_program": program} if program else {}))
    await RisingEdge(dut.running)
    while cycle < 0 or dut.running.value:
        await FallingEdge(dut.clk)
        cycle += 1
        for pin, cycles in high.items():
            getattr(dut, pin).value = cycle in cycles
        if cycle >= 0 and dut.ttl.value != (edges[-1][1] if edges else 0):
            edges.append((cycle, int(dut.ttl.value)))
    beats, _ = await harness.receive()
    return Step(*(beats[-1] >> 32 * n & 0xFFFF_FFFF for n in range(len(Step._fields)))), edges


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def triggers_end_holds_in_a_second_run_too(dut):
    harness = await attach(dut)
    program = words("CLO - RSM 0x20; NOP H; CLO - TTL 1; CLO H TTL 2; CLO P TTL 3; NOP P; NOP H; CLO - TTL 4")
    for loaded, rises in ((program, [20, 40, 48]), ((), [0, 9, 60])):
        requests = [(Resume.TRIGGER, rise + Delay.TRIGGER_TO_REQUEST) for rise in rises]
        run = run_program(program, sequencer().spec, requests=requests)
        end, edges = await play(harness, loaded, trigger=[rise + n for rise in rises for n in range(3)])
        assert (end, edges) == (run.trace[-1], run.edges)
        assert edges[-1 if not loaded else 0][0] == rises[-1 if not loaded else 0] + 9
        assert dut.late.value == 0


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def halt_ends_a_loop_and_a_hold(dut):
    harness = await attach(dut)
    for text in ("CLO - TTL 6; AMK P PTR 3.0 0", "CLO H TTL 6; CLO - TTL 7"):
        end, edges = await play(harness, words(text), halt=[30])
        assert (end, edges) == (Step(30, 0, Effect.END, 0, 0, 6, 1), [(4, 6)])


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_program_that_is_too_long_has_no_clean_end(dut):
    harness, depth = await attach(dut), sequencer().spec.instructions
    end, _ = await play(harness, words(f"CLO P PTR {depth - 1}" + "; CLO - TTL 1" * depth))
    assert (end.cycle, end.events) == (11, 0b10001)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def only_an_unread_trace_makes_the_pins_late(dut):
    harness, program = await attach(dut), words("NOP -;" * 40 + "CLO - TTL 1")

    async def read_later():
        harness.sink.pause = True
        await ClockCycles(dut.clk, 150)
        harness.sink.pause = False

    for tracing in reversed(Tracing):
        cocotb.start_soon(read_later())
        end, edges = await play(harness, program, tracing)
        assert end.cycle == 41
        assert bool(dut.late.value) == (edges != [(44, 1)]) == (tracing == Tracing.EVERY_STEP)
