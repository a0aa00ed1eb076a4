"""What the cocotb test does with a plan's jobs, on streams or on memory."""

from array import array
from pathlib import Path
from typing import Any

from cocotb.triggers import ClockCycles

from ropewalk.sim.axi_drivers import AxiHarness
from ropewalk.sim.drivers import Harness
from ropewalk.sim.plan import Ending, Plan, Record, Script, beat_file, read_words, write_words

# Cycles for which a design must stay quiet after the last job.
_AFTERWARDS = 32


class StreamSequence:
    def __init__(self, dut: Any, plan: Plan, record: Record) -> None:
        self.plan, self.record = plan, record
        self.harness = Harness(dut, plan.inputs, plan.outputs, stall=plan.stall, seed=plan.seed)

    async def run(self) -> None:
        plan, harness = self.plan, self.harness
        jobs = [
            {prefix: read_words(Path(), job, prefix, plan.bytes(prefix)) for prefix in plan.inputs}
            for job in range(plan.jobs)
        ]
        await harness.reset(2)
        if plan.reset_at:
            # The last job, so that nothing it leaves behind looks like the first one's results.
            harness.send(jobs[-1])
            await ClockCycles(harness.dut.clk, plan.reset_at)
            await harness.reset()
        for beats in jobs:
            harness.send(beats)
        for job in range(plan.jobs):
            received, cycles = await harness.receive_all()
            for prefix, words in received.items():
                write_words(Path(), job, prefix, words, plan.bytes(prefix))
            self.record.cycles.append(cycles)
            self.record.spans.append(harness.spans[-1])

        await ClockCycles(harness.dut.clk, _AFTERWARDS)
        for prefix, sink in harness.sinks.items():
            if not sink.empty() or not sink.idle() or sink.bus.tvalid.value != 0:
                harness.fail(f"{prefix} offers more beats after the last job's tlast")
        if waiting := self._waiting():
            harness.fail(f"the jobs ended with beats left on {waiting}")

    def describe_hang(self) -> str:
        waiting, outputs = self._waiting(), " or ".join(self.plan.outputs)
        return (
            f"the design hangs: the watchdog saw no tlast on {outputs} for job {len(self.record.cycles)} "
            f"within {self.plan.deadline} cycles, "
            + (f"with beats waiting on {waiting}" if waiting else "though it took every input")
        )

    def close(self) -> None:
        """Each job's beats were saved as it ended."""

    def _waiting(self) -> str:
        return ", ".join(prefix for prefix, source in self.harness.sources.items() if not source.idle())


class MemorySequence:
    def __init__(self, dut: Any, plan: Plan, record: Record) -> None:
        self.plan, self.record = plan, record
        self.harness = AxiHarness(dut, stall=plan.stall, seed=plan.seed)
        self._unsaved: int | None = None

    async def run(self) -> None:
        plan, harness, monitor = self.plan, self.harness, self.harness.monitor
        await harness.reset(2)
        if plan.reset_at:
            await self._start(plan.jobs - 1)
            await ClockCycles(harness.dut.clk, plan.reset_at)
            await harness.reset()
        for job in range(plan.jobs):
            self._unsaved = job
            memory = await self._start(job)
            cycles = await harness.wait()
            ending = Ending(await harness.read("status"), await harness.read("cycles"), *monitor.answers)
            counters = await harness.counters()
            results = [await harness.host.read_dword(offset) for offset in plan.results]
            await harness.acknowledge()
            beat_file(Path(), job, "memory").write_bytes(memory)
            self.close()
            self.record.cycles.append(cycles)
            self.record.counters.append((counters, monitor.counts))
            self.record.endings.append([*ending, *results])
        await ClockCycles(harness.dut.clk, _AFTERWARDS)

    def describe_hang(self) -> str:
        job = len(self.record.cycles)
        return f"the design hangs: the watchdog saw no end of job {job} within {self.plan.deadline} cycles"

    def close(self) -> None:
        """Saves the trace of the job under way: if that did not end, the trace may show why."""
        if self._unsaved is not None:
            for channel, numbers in self.harness.monitor.trace.items():
                beat_file(Path(), self._unsaved, channel).write_bytes(numbers.tobytes())
        self._unsaved = None

    async def _start(self, job: int) -> bytearray:
        script, ram = Script.load(beat_file(Path(), job, "script")), self.harness.ram
        memory = bytearray(beat_file(Path(), job, "memory").read_bytes())
        ram.load(array("Q", beat_file(Path(), job, "pages").read_bytes()), memory)
        ram.read_errors, ram.write_errors = script.read_errors, script.write_errors
        self.harness.waits = script.waits
        await self.harness.start(script.writes)
        return memory
