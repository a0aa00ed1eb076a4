"""The registers that watch the bus, and the benches' check of them."""

import re
from functools import cache

import pytest

import ropewalk
from ropewalk import Injection, InputError, MemoryTiming, Waits
from ropewalk.flow.emit import verilog
from ropewalk.hardware.registers import COUNTERS, WAITING
from ropewalk.regress.copier import Copier, copy

NAMES = [x.name for x in (*COUNTERS, WAITING)]
BENCHES = ["icarus", "native"]
# The rows of a job whose diagnostic registers answer SLVERR.
ABSENT = 7


@cache
def miscounting():
    """The copier, in which a job of n + 1 rows flips a bit of the nth of `NAMES`. One build serves every case."""
    text = verilog(Copier()).decode()
    header = re.search(r"^module dut \(.*?^\);\n", text, re.S | re.M)[0]
    pins = re.findall(r"^ *(?:input|output) .*?(\w+),?$", header, re.M)
    wrong = " || ".join(f"rows == {n + 1} && at == {Copier().registers.all_offsets[x]}" for n, x in enumerate(NAMES))
    inner = {"s_axil_rdata": "data", "s_axil_rresp": "resp"}
    wrapper = f"""{re.sub(r"output +reg", "output wire", header)}
      reg [11:0] at = 0, rows = 0;
      wire [31:0] data;
      wire [1:0] resp;
      always @(posedge clk) if (s_axil_arvalid && s_axil_arready) at <= s_axil_araddr;
      always @(posedge clk) if (s_axil_awvalid && s_axil_wvalid && s_axil_awaddr == 'h40) rows <= s_axil_wdata[11:0];
      assign s_axil_rdata = data ^ ({wrong});
      assign s_axil_rresp = rows == {ABSENT} && at >= 'hFE0 ? 2 : resp;
      honest honest({", ".join(f".{x}({inner.get(x, x)})" for x in pins)});
    endmodule
    """
    return (text.replace("module dut (", "module honest (") + wrapper).encode()


def run(bench, *rows):
    jobs, places = zip(*(copy(n, 40) for n in rows), strict=True)
    trouble = [Injection(waits=Waits.DATA_FOR_ADDRESS)] * len(jobs)
    options = {"verilog": miscounting(), "places": places, "injections": trouble}
    if bench == "native":
        return ropewalk.run(Copier(), jobs, timing=MemoryTiming(5, 0.3), **options)
    return ropewalk.simulate(Copier(), jobs, simulator=bench, stall=0.3, **options)


@pytest.mark.parametrize("bench", BENCHES)
def test_each_job_is_counted_afresh(bench):
    result = run(bench, 9, 6)
    assert result.passed, result.fault
    for job, beats in zip(result.jobs, (27, 18), strict=True):
        assert job.counters["read_beats"] == job.counters["write_beats"] == beats
        assert 0 < job.counters["read_stalls"] < job.cycles
    assert any(job.counters["write_stalls"] for job in result.jobs)


@pytest.mark.parametrize("bench", BENCHES)
@pytest.mark.parametrize("name", NAMES)
def test_a_bench_catches_a_wrong_count(bench, name):
    assert f"the {name} register holds" in run(bench, NAMES.index(name) + 1).fault


@pytest.mark.parametrize("bench", BENCHES)
def test_verilog_from_before_the_counters_still_runs(bench):
    result = run(bench, ABSENT)
    assert result.passed and result.jobs[0].counters == {}


def test_a_device_reads_its_registers():
    design = Copier()
    with ropewalk.Device(design, verilog=miscounting()) as device:
        assert device.read_register("build") == design.build
        end = device.start(design.settings(*copy(6, 40)))
        assert device.read_register("read_beats") == end.counters["read_beats"] == 18
        assert device.read_register("cycles") == end.cycles
        with pytest.raises(InputError, match='no register named "built"; they are layout, '):
            device.read_register("built")
