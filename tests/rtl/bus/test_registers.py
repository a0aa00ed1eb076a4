import pytest

from ropewalk.flow.emit import verilog
from ropewalk.regress.copier import Copier
from ropewalk.sim.simulators import Simulator, build


@pytest.mark.parametrize("bench", ["register_bench", "ropewalk.regress.any_registers"])
def test_the_register_file_under_a_pausing_master(bench, tmp_path):
    log = build(verilog(Copier()), "dut", Simulator.ICARUS).run(bench, tmp_path).read_text()
    assert "TESTS=3 PASS=3" in log, log
