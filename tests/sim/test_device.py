"""`Device` and `ropewalk run`."""

import io

import numpy as np
import pytest
from accelerators import small_array
from support import array, seeded_jobs

import ropewalk
from ropewalk import Device, HardwareError, InputError, MemoryTiming
from ropewalk.config.writer import config_text
from ropewalk.sim.views import places_of

pytestmark = pytest.mark.xdist_group("array32")
RNG = np.random.default_rng(0)
BIG = RNG.integers(-128, 128, (40, 50), np.int8)


def product(a, b):
    return a.astype(np.int32) @ b.astype(np.int32)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "dut.yaml").write_text(config_text(small_array().config, []))
    return tmp_path / "dut.yaml"


def test_one_build_serves_calls_of_any_size(monkeypatch):
    device, cycles = Device(small_array()), 0
    for i, j, k in [(1, 1, 1), (9, 4, 17), (3, 33, 2)]:
        a, b = BIG[:i, :k].copy(), BIG[:k, :j].copy()
        assert np.array_equal(device({"A": a, "B": b}), product(a, b))
        cycles += device.last.cycles
        monkeypatch.setattr("ropewalk.sim.device.build_native", None)
    assert device.cycles == cycles


@pytest.mark.parametrize(
    ("a", "strides"),
    [
        (BIG[3:10, 5:11], (50, 1)),
        (BIG[1:7, 2:9].T, (1, 50)),
        (BIG[:21:3, :12:2], (150, 2)),
        (np.broadcast_to(BIG[0, :6], (7, 6)), (0, 1)),
        (BIG[6::-1, :6], (6, 1)),
        (BIG[:7, :6].astype(np.int64), (6, 1)),
    ],
    ids=["window", "transposed", "stepped", "broadcast", "reversed: copied", "int64: converted"],
)
def test_views_are_used_where_they_lie(a, strides):
    design, tensors, whole = small_array(), {"A": a, "B": BIG[20:26, 1:6]}, np.full((9, 12), 77, np.int32)
    out, wanted = whole[1:8, 2:12:2], whole.copy()
    places = places_of(design, design.job(tensors), tensors, out)
    assert (places["A"].strides, places["C"].strides) == (strides, (48, 8))
    assert (places["B"].address % 4096, places["C"].address % 4096) == (1001, 56)
    assert Device(design)(tensors, out=out, check=True) is out
    wanted[1:8, 2:12:2] = product(*tensors.values())
    assert np.array_equal(whole, wanted)


def test_an_output_that_overlaps_an_input_spoils_nothing():
    out = RNG.integers(1 << 30, size=(6, 6), dtype=np.int32)
    a = out.view(np.int8)[:, :6]
    wanted = product(a, a)
    assert np.array_equal(Device(small_array())({"A": a, "B": a}, out=out), wanted)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros((2, 2), np.int64), "this job gives int32"),
        (np.zeros((2, 3), np.int32), r"of shape \[2, 2\]"),
        (np.broadcast_to(np.int32(0), (2, 2)), "cannot be written"),
        ([[0, 0], [0, 0]], "numpy array"),
    ],
)
def test_an_unfit_out_is_refused(out, message):
    with pytest.raises(InputError, match=message):
        Device(small_array())({"A": BIG[:2, :2], "B": BIG[:2, :2]}, out=out)


@pytest.mark.regress
def test_elements_that_no_iteration_writes_are_zero():
    design = array({"space": {"i": 2}}, body="C[2*i, j + 1] += A[i, k] * B[k, j]", bus={"width": 32})
    wanted = np.zeros((5, 3), np.int32)
    wanted[::2, 1:] = product(BIG[:3, :4], BIG[:4, :2])
    assert np.array_equal(Device(design)({"A": BIG[:3, :4], "B": BIG[:4, :2]}, check=True), wanted)


def test_a_latency_is_whole():
    with pytest.raises(InputError, match="whole cycles"):
        MemoryTiming(2.5)


def test_a_check_that_fails_raises_and_leaves_out_alone(monkeypatch):
    monkeypatch.setattr("ropewalk.models.nest.evaluate_with_overflow", lambda *_: (np.ones((2, 2), np.int32), False))
    tensors, out = {"A": np.eye(2), "B": np.eye(2)}, np.full((2, 2), 5, np.int32)
    with pytest.raises(HardwareError, match=r"2 values differ; C\[0, 1\]"):
        Device(small_array())(tensors, out=out, check=True)
    assert (out == 5).all()
    assert np.array_equal(Device(small_array())(tensors), np.eye(2)), "unchecked, the model has no say"


def test_run_saves_the_hardwares_output_and_reports_traffic(cli, config):
    np.savez("in.npz", A=BIG[:8, :12], B=BIG[:12, :4])
    quick = cli("run", config, "--input", "in.npz", "--output", "out.npz", "--json").json
    assert np.array_equal(np.load("out.npz")["C"], product(BIG[:8, :12], BIG[:12, :4]))
    assert (quick["passed"], quick["mismatches"], quick["bytes_written"]) == (True, 0, 8 * 4 * 4)
    assert quick["bytes_read"] >= 8 * 12 + 12 * 4
    for slower in (["--memory-latency", 400], ["--memory-bandwidth", 0.05]):
        assert cli("run", config, "--input", "in.npz", *slower, "--json").json["cycles"] > quick["cycles"] + 600


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rope_axi", "--memory-latency", 0], "give 1 to"),
        (["rope_axi", "--memory-bandwidth", "nan"], "bandwidth is nan"),
        (["rope_axi", "--memory-bandwidth", 0.001, "--set", "rope.shape.seq=64"], "with this memory"),
        (["gemm", "--memory-latency", 3], "set interface: axi"),
    ],
)
def test_run_refuses(cli, arguments, message):
    outcome = cli("run", *arguments)
    assert outcome.status == 2 and message in outcome.err


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stderr", screen := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    device = Device(small_array(), timing=MemoryTiming(5000), progress=True)
    device({"A": BIG[:2, :2], "B": BIG[:2, :2]})
    assert "8,192 of about 10," in screen.getvalue()


def test_streams_run_natively_with_cocotbs_cycles():
    design = array({"space": {"i": 2}})
    jobs = seeded_jobs(design, 3)
    native, cocotb = ropewalk.run(design, jobs), ropewalk.simulate(design, jobs, simulator="icarus")
    assert native.passed and [job.cycles for job in native.jobs] == [job.cycles for job in cocotb.jobs]
    assert np.array_equal(Device(design)({"A": BIG[:3, :4], "B": BIG[:4, :5]}), product(BIG[:3, :4], BIG[:4, :5]))
