"""RoPE operators with several cores, other types and other buses."""

import re
import subprocess

import pytest
from rope_jobs import operator, random_case, random_operator, rope_job, run_cases
from support import check, lint

import ropewalk
from ropewalk.base.toolchain import find_tool
from ropewalk.design.memory import dense_places
from ropewalk.flow.emit import verilog
from ropewalk.hardware.bus import Place
from ropewalk.hardware.status import Status
from ropewalk.sim.bus_rules import Trace
from ropewalk.sim.memory_job import Injection
from ropewalk.spacetime.costs.rope import estimate

# By their number of cores.
BUILDS = {
    2: operator({"width": 512, "address_bits": 40}, dtype="f32", cores=2, buffer_bytes=24),
    3: operator({"width": 64, "address_bits": 16, "max_burst": 1}, cores=3, buffer_bytes=16, rounding="once"),
    4: operator({"width": 32, "address_bits": 24}, dtype="f16", cores=4, buffer_bytes=16),
}
MARKS = {cores: [pytest.mark.xdist_group(f"rope{cores}"), *[pytest.mark.regress] * (cores < 4)] for cores in BUILDS}
builds = pytest.mark.parametrize(
    "design", [pytest.param(x, marks=MARKS[n], id=f"{n} cores, {x.bus.width} bits") for n, x in BUILDS.items()]
)


@builds
def test_cores_take_consecutive_tasks_and_the_first_take_one_more(design, monkeypatch):
    traces, breaches = [], Trace.breaches
    monkeypatch.setattr(Trace, "breaches", lambda self, *rest: traces.append(self) or breaches(self, *rest))
    job, y = rope_job(design, (5, 1, 31, 2)), Place(0x8000, (31 * 64, 0, 64, design.operator.element_bytes))
    run_cases(design, [(job, dense_places(design.operands(job)) | {"y": y})], "icarus")
    order = [(int(address) - y.address) // 64 for address in traces[0].aw["addr"]]
    # Only where a core's share starts is a task written before the one in front of it.
    firsts = [n for n in range(1, 155) if order.index(n) < order.index(n - 1)]
    assert firsts == {2: [78], 3: [52, 104], 4: [39, 78, 117]}[design.operator.cores]


@builds
def test_cores_may_have_no_task(design):
    check(design, [rope_job(design, (1, 1, 2))])


@builds
def test_a_bad_position_in_the_last_core_then_random_jobs_under_stalls(design):
    bad = rope_job(design, (6, 1, 4))
    bad.inputs["pos_ids"][-1] = -1
    cases = [(bad, None), *(random_case(design, seed, most=(2, 3, 2), longest=14) for seed in range(2))]
    run_cases(design, cases, "icarus", injections=[Injection(Status.BAD_PARAM), None, None], stall=0.3)


@builds
def test_lint(design, tmp_path):
    assert lint(design, tmp_path) == ""


@pytest.mark.regress
@pytest.mark.parametrize("seed", range(10))
def test_random_jobs_on_a_random_build(seed, tmp_path):
    design = random_operator(seed)
    assert lint(design, tmp_path) == ""
    cases = [random_case(design, 100 * seed + n, longest=100) for n in range(40)]
    run_cases(design, cases)
    run_cases(design, cases[:2], "icarus", stall=0.5)


@pytest.mark.regress
def test_the_model_knows_that_a_run_can_wait_for_the_end_of_the_one_before():
    design = random_operator(4)
    job = rope_job(design, (30, 11, 64))
    run_cases(design, [(job, dense_places(design.operands(job)) | {"y": Place(0x20002, (11 * 176, 176, 2))})])


@pytest.mark.regress
def test_the_estimate_is_close_to_synthesis():
    design = operator({"width": 64}, dtype="f16", head_dim=64, lanes=2)
    assert estimate(design.operator) == pytest.approx(ropewalk.synthesize(design, "xc7").netlist.resources, 0.1)


@pytest.mark.regress
def test_buffers_are_block_ram_and_no_memory_is_flip_flops(tmp_path):
    (tmp_path / "dut.v").write_bytes(verilog(ropewalk.load_design("rope_axi")))
    script = "read_verilog dut.v; synth_ecp5 -top rope_axi -run :map_ffram; select -assert-none t:$mem_v2"
    log = subprocess.check_output([find_tool("yosys").path, "-p", script], cwd=tmp_path, text=True)
    in_blocks = " ".join(re.findall(r"mapping memory (\S+) via \S+16KD", log))
    assert [x for x in (".x.words", ".sin.words", ".cos.words", ".y.buffer") if x not in in_blocks] == []
