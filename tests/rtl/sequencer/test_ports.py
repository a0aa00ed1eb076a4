# amaranth: UnusedElaboratable=no
"""The pins of the sequencer alone, and the ports through which a system adds CSRs."""

import pytest
from amaranth.sim import Simulator as AmaranthSimulator
from sequencer_programs import sequencer, words

from ropewalk.flow.emit import verilog
from ropewalk.isa.machine import CSRS, SYSTEM_CSRS, Delay, Resume, SequencerSpec
from ropewalk.models.sequencer import run_program
from ropewalk.rtl.sequencer.core import Sequencer
from ropewalk.sim.simulators import Simulator, build

pytestmark = pytest.mark.xdist_group("sequencer")


def test_the_pins(tmp_path):
    log = build(verilog(sequencer()), "dut", Simulator.ICARUS).run("sequencer_pins_bench", tmp_path).read_text()
    assert "TESTS=4 PASS=4" in log, log


class Answering:
    """BAR shows the cycle, and each command is taken three cycles after its strobe."""

    def __init__(self):
        self.writes = []

    def read(self, name, cycle):
        return cycle

    def set_high(self, name, value, cycle):
        """Only strobes count here."""

    def write(self, name, value, cycle, request):
        self.writes.append((name, value, cycle))
        if name == "CMD3":
            request(Resume.COMMAND_TAKEN, cycle + 3)


def test_added_csrs_keep_the_named_delays():
    spec, modelled, wired = SequencerSpec(64, 64, 16), Answering(), Answering()
    program = words("CLO - RSM 8; CHI - CMD3 0x500000; CLO H CMD3 7; AMK - RES 2.0 BAR; AMK H CMD3 3.0 1; CLO - PRD 2")
    run, core = run_program(program, spec, csrs=SYSTEM_CSRS, peripherals=modelled), Sequencer(spec, SYSTEM_CSRS)
    reads, ends = [], []

    async def bench(context):
        for word in program:
            context.set(core.program.payload, word)
            context.set(core.program.valid, 1)
            await context.tick()
        context.set(core.program.valid, 0)
        requests = {}
        for cycle in range(-Delay.START_TO_ISSUE, 40):
            context.set(core.start, cycle == -Delay.START_TO_ISSUE)
            context.set(core.csr.BAR.shown, max(cycle, 0))
            for csr in SYSTEM_CSRS:
                if context.get((port := getattr(core.csr, csr.name)).written):
                    wired.write(
                        csr.name, context.get(port.value), cycle, lambda bit, at: requests.update({at: 1 << bit})
                    )
            context.set(core.resume, requests.get(cycle, 0))
            reads.extend([cycle] * context.get(core.csr.BAR.read))
            ends.extend([cycle] * (cycle > 0 and not context.get(core.running)))
            await context.tick()

    simulator = AmaranthSimulator(core)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    assert wired.writes == modelled.writes
    assert wired.writes == [("CMD3", 0x500007, 6), ("RES", 12, 15), ("CMD3", 0x500008, 16), ("PRD", 2, 25)]
    assert (reads, ends[0]) == ([15], run.cycles + Delay.END_TO_IDLE)


@pytest.mark.parametrize("name", ["TTL", "NEX"])
def test_a_csr_that_cannot_be_added_stops_elaboration(name):
    with pytest.raises(ValueError, match="an added CSR"):
        Sequencer(SequencerSpec(), [CSRS[name]])
