"""AXI4 conduct. Every run is held to the rules by the monitor and by `sim.bus_rules`; these tests bring the cases."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from accelerators import bytes_of, small_array, small_operator
from support import check, seeded_jobs

import ropewalk
from ropewalk import Injection, MemoryTiming, Status, Waits
from ropewalk.base.toolchain import find_tool
from ropewalk.design.memory import dense_places
from ropewalk.flow.emit import verilog
from ropewalk.regress.copier import Copier, copy
from ropewalk.regress.scenarios import scattered


def case(name, make, *marks):
    return pytest.param(make, id=name, marks=[pytest.mark.xdist_group(name), *marks])


@pytest.fixture(
    params=[
        case("copier32", lambda: Copier(width=32, address_bits=16, id_bits=1, max_burst=1)),
        case("copier512", lambda: Copier(width=512, address_bits=64)),
        case("array32", lambda: small_array(32)),
        case("array512", lambda: small_array(512), pytest.mark.regress),
        case("rope32", lambda: small_operator(32, cores=1), pytest.mark.regress),
        case("rope512", lambda: small_operator(512, cores=2), pytest.mark.regress),
    ]
)
def design(request):
    return request.param()


def play(design, jobs, places, injections=None, stall=0.3, **options):
    return check(design, jobs, places=places, injections=injections, stall=stall, **options).jobs


def test_unaligned_strided_tensors_across_pages_under_pauses_and_after_a_reset(design):
    jobs = seeded_jobs(design, 3)
    places = [scattered(design, job) for job in jobs]
    first, *_ = play(design, jobs, places, reset_at=150)
    if design.bus.bytes > first.output.itemsize:
        assert first.bytes_written > first.output.nbytes, "no beat had partial strobes"


def test_an_error_response_ends_the_job_and_the_next_one_works(design):
    (job,) = seeded_jobs(design)
    places = scattered(design, job)
    source, target = (bytes_of(design, job, places, x) for x in (design.input_names[0], design.output.tensor))
    injections = [
        Injection(Status.READ_ERROR, read_errors=source[:1]),
        Injection(Status.WRITE_ERROR, write_errors=target[:1]),
        None,
        Injection(Status.READ_ERROR, read_errors=source[-1:]),
        Injection(Status.WRITE_ERROR, write_errors=target[-1:]),
        Injection(Status.READ_ERROR, read_errors=source, write_errors=target),
        None,
    ]
    results = play(design, [job] * 7, [places] * 7, injections, stall=0.15)
    assert [result.status for result in results] == [33, 34, 0, 33, 34, 33, 0]


def test_a_tensor_may_end_at_the_top_of_memory_but_not_wrap(design):
    (job,) = seeded_jobs(design)
    places, operands = scattered(design, job), design.operands(job)
    top = {x: (1 << design.bus.address_bits) - len(bytes_of(design, job, places, x)) for x in operands}
    injections = [
        Injection(Status.ADDRESS_WRAPS, registers={f"{x}_address": top[x] + operands[x].dtype.itemsize}) for x in top
    ]
    output = design.output.tensor
    highest = places | {output: replace(places[output], address=top[output])}
    if isinstance(design, Copier):
        highest["x"] = replace(places["x"], address=0x1000 + top[output] % 64)
    *refused, last = play(design, [job] * (len(top) + 1), [places] * len(top) + [highest], [*injections, None], 0.1)
    assert {(x.status, x.bytes_read, x.bytes_written) for x in refused} == {(Status.ADDRESS_WRAPS, 0, 0)}
    assert last.status == Status.SUCCESS


def test_no_channel_waits_for_one_that_a_slave_may_hold_back(design):
    (job,) = seeded_jobs(design)
    # The copier has no buffer, so it alone needs a memory that reads and writes at once.
    kinds = [Waits.ADDRESS_FOR_DATA, Waits.DATA_FOR_ADDRESS] if isinstance(design, Copier) else list(Waits)[1:]
    places = [scattered(design, job)] * len(kinds)
    results = play(design, [job] * len(kinds), places, [Injection(waits=kind) for kind in kinds], stall=0.1)
    assert [result.status for result in results] == [Status.SUCCESS] * len(kinds)


def test_no_output_follows_an_input_within_a_cycle(design, tmp_path):
    """So no valid can wait on a ready. The copier's one such path, from wready to rready, shows that this can fail."""
    (tmp_path / "dut.v").write_bytes(verilog(design))
    script = (
        f"read_verilog dut.v; hierarchy -top {design.name}; proc -noopt; flatten; opt_clean; "
        "tee -o paths select -list i:* %co*:-$dff,$memwr_v2,$memwr o:* %i"
    )
    subprocess.run([find_tool("yosys").path, "-q", "-p", script], cwd=tmp_path, check=True)
    assert (tmp_path / "paths").read_text().split() == ["dut/m_axi_rready"] * isinstance(design, Copier)


@pytest.mark.parametrize("max_burst", [3, 256])
def test_long_runs_are_cut_at_pages_and_at_max_burst(max_burst):
    job, places = copy(1, 4200, x=0xFF1, y=0x8FF1)
    (result,) = play(Copier(max_burst=max_burst), [job], [places], stall=0.1)
    assert result.bytes_read == result.bytes_written == 263 * 16


def test_many_bursts_are_outstanding():
    """Were there one at a time, each of the 60 rows would wait for memory in its turn."""
    job, places = copy(60, 16)
    (result,) = check(Copier(), [job], "native", places=[places], timing=MemoryTiming(1000)).jobs
    assert 2000 < result.cycles < 2200


def test_more_rows_than_can_be_open_wait_their_turn():
    job, places = copy(1500, 5, y=0x80000)
    result = ropewalk.run(Copier(), [job], places=[places], timing=MemoryTiming(2))
    assert result.passed and result.jobs[0].bytes_written == 1500 * 16


@pytest.mark.xdist_group("array32")
@pytest.mark.parametrize("latency", [1, 90])
def test_an_error_at_any_word_leaves_nothing_behind_for_the_next_job(latency):
    design = small_array()
    job = design.random_job(np.random.default_rng(0), bounds={"i": 11, "j": 6, "k": 9})
    places = dense_places(design.operands(job))
    words = {x: bytes_of(design, job, places, x)[:: design.bus.bytes] for x in places}
    errors = [Injection(Status.READ_ERROR, read_errors=range(at, at + 1)) for at in (*words["A"], *words["B"])]
    errors += [Injection(Status.WRITE_ERROR, write_errors=range(at, at + 1)) for at in words["C"][::3]]
    injections = [injection for error in errors for injection in (error, None)]
    result = ropewalk.run(design, [job] * len(injections), injections=injections, timing=MemoryTiming(latency))
    assert result.passed, result.fault
    assert len({x.cycles for x in result.jobs[1::2]}) == 1


@pytest.mark.xdist_group("array32")
@pytest.mark.parametrize(
    ("registers", "status"),
    [
        ({"i_bound": 0}, Status.BAD_TENSOR_SHAPE),
        ({"k_bound": 1 << 24}, Status.BAD_TENSOR_SHAPE),
        ({"C_address": 0x3002}, Status.BAD_TENSOR_STRIDES),
        ({"C_stride0": 21}, Status.BAD_TENSOR_STRIDES),
        ({"A_stride0": 1 << 31}, Status.ADDRESS_WRAPS),
        ({"A_stride0": (1 << 32) - 6}, Status.ADDRESS_WRAPS),
        ({"i_bound": (1 << 23) + 1, "C_stride0": 512}, Status.ADDRESS_WRAPS),
    ],
)
def test_a_refused_job_touches_no_memory(registers, status):
    jobs = seeded_jobs(small_array()) * 2
    result = ropewalk.run(small_array(), jobs, injections=[Injection(status, registers=registers), None])
    assert result.passed, result.fault
    assert (result.jobs[0].bytes_read, result.jobs[0].bytes_written) == (0, 0)
