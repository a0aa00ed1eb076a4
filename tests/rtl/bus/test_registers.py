import pytest

from ropewalk.flow.emit import verilog
from ropewalk.regress.copier import Copier
from ropewalk.sim.simulators import Simulator, build


@pytest.mark.parametrize(("bench", "tests"), [("register_bench", 8), ("ropewalk.regress.any_registers", 3)])
def test_the_register_file_under_a_pausing_master(bench, tests, tmp_path):
    log = build(verilog(Copier()), "dut", Simulator.ICARUS).run(bench, tmp_path).read_text()
    assert f"TESTS={tests} PASS={tests}" in log, log
