"""A `Device` keeps its memory, in one process."""

import gc
import os
import pickle
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from accelerators import small_array
from support import array
from systems import UNITS, build, programmed

from ropewalk import Device, HardwareError, Injection, InputError, MemoryTiming, Status, ToolError
from ropewalk.dtypes import BF16
from ropewalk.flow.emit import verilog
from ropewalk.sim.native.transport import NativeTransport

pytestmark = pytest.mark.xdist_group("array32")
RNG = np.random.default_rng(0)
A, W = RNG.integers(-128, 128, (2, 12, 10), np.int8)
PRODUCT = A.astype(np.int32) @ W.T


@pytest.fixture
def device():
    with Device(small_array()) as device:
        yield device


@pytest.fixture
def benches(monkeypatch):
    """Each process of the native harness that is started."""
    started = []

    class Noted(subprocess.Popen):
        def __init__(self, command, **options):
            super().__init__(command, **options)
            started.extend([self] * str(command[0]).endswith("bench"))

    monkeypatch.setattr(subprocess, "Popen", Noted)
    return started


@pytest.fixture
def touches(monkeypatch):
    """Counts the times that the host has read or written a buffer."""
    spans = []
    for name, size in (("read", int), ("write", len)):
        move = getattr(NativeTransport, name)

        def noted(self, address, what, move=move, size=size):
            spans.append((address, address + size(what)))
            return move(self, address, what)

        monkeypatch.setattr(NativeTransport, name, noted)
    return lambda buffer: sum(start < buffer.address + buffer.span and buffer.address < stop for start, stop in spans)


def test_weights_are_written_once_and_all_calls_use_one_process(device, benches, touches):
    w, c = device.upload(W), device.allocate((12, 12), "int32")
    for row in range(12):
        device({"A": A[row : row + 1], "B": w.T}, out=c[row : row + 1])
    device({"A": A, "B": W.T})
    assert (touches(w), touches(c), len(benches)) == (1, 1, 1)
    assert np.array_equal(device.read(c), PRODUCT)


def test_a_packed_type_is_allocated_by_its_elements(device):
    assert [device.allocate((2, 40), name).shape for name in ("q8_0", "int4x2")] == [(2, 68), (2, 20)]


def test_buffers_take_the_cycles_of_arrays_in_every_call():
    with Device(small_array(), timing=MemoryTiming(9, 0.3)) as device:
        device({"A": A[1:, ::2], "B": W.T[::2]})
        first, a, w = device.last.cycles, device.upload(A), device.upload(W)
        for _ in range(2):
            device({"A": a[1:, ::2], "B": w.T[::2]}, check=True)
            assert device.last.cycles == first


@pytest.mark.parametrize(
    "view",
    [lambda x: x[2:9:3, 1:], lambda x: x.T[3], lambda x: x[4, 5], lambda x: x.reshape(3, 4, 10)[..., None, 2]],
)
def test_a_view_is_read_and_written_as_in_numpy(device, view):
    wanted = A.astype(BF16.storage)
    buffer, values = device.upload(wanted), view(W.astype(BF16.storage))
    device.write(view(buffer), values)
    wanted.reshape(-1)[view(np.arange(A.size).reshape(A.shape))] = values
    assert np.array_equal(device.read(buffer), wanted) and np.array_equal(device.read(view(buffer)), values)


def test_run_leaves_buffers_alone_and_its_trouble_behind(device):
    a, job = device.upload(A), small_array().job({"A": W, "B": W.T})
    assert a.address == small_array().places(job)["A"].address
    assert device.run([job], injections=[Injection(Status.READ_ERROR, read_errors=range(1 << 32))]).passed
    assert np.array_equal(device.read(a), A)
    assert device.start(device.load(job).registers).status is Status.SUCCESS


def test_memory_fills_up_and_is_freed():
    with Device(array({"space": {"i": 2, "j": 2}}, bus={"width": 32, "address_bits": 16})) as device:
        first, second = device.upload(np.ones(8 * 4096, np.int8)), device.allocate(7 * 4096, np.int8)
        for ask in (lambda: device.allocate(1, np.int8), lambda: device({"A": A, "B": W.T})):
            with pytest.raises(InputError, match=r"memory is full.*16 bits"):
                ask()
        device.free(first[5:])
        again = device.allocate(100, np.int8)
        assert again.address == first.address < second.address and not device.read(again).any()
        assert np.array_equal(device({"A": A, "B": W.T}), PRODUCT)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda device, a: device.write(a, A.T), r"holds int8 of shape \[12, 10\]"),
        (lambda device, a: device.write(a, A.astype(int)), "values are int64"),
        (lambda device, a: device.read(A), "from device.allocate"),
        (lambda device, a: device.allocate((2, 0), np.int8), "sizes from 1 up"),
        (lambda device, a: device.allocate(2.5, np.int8), "whole number"),
        (lambda device, a: device.allocate(2, object), "cannot hold"),
        (lambda device, a: device.allocate(2, "int65"), "cannot hold"),
        (lambda device, a: a[::-1], "backwards"),
        (lambda device, a: a[[0, 2]], "needs a copy"),
        (lambda device, a: a.T.reshape(-1), "needs a copy"),
        (lambda device, a: a[12], "no such view"),
        (lambda device, a: device({"A": a, "B": a}), "shape"),
        (lambda device, a: device({"A": device.allocate((12, 10), "f32"), "B": a.T}), "design takes int8"),
        (lambda device, a: device({"A": a, "B": a.T}, out=a), "this job gives int32"),
        (lambda device, a: device.start({"nothing": 1}), "no job register"),
        (lambda device, a: device.start({}, max_cycles=0), "1 or more"),
        (lambda device, a: (device.free(a), device({"A": a[:2], "B": W.T})), "A has been freed"),
        (lambda device, a: (device.free(a), device.free(a)), "has been freed"),
        (lambda device, a: Device(small_array()).read(a), "another device"),
        (lambda device, a: pickle.loads(pickle.dumps(device)).read(a), "another device"),
        (lambda device, a: (device.close(), device.read(a)), "is closed"),
        (lambda device, a: (device.close(), device({"A": A, "B": W.T})), "is closed"),
        (lambda device, a: Device(array({"space": {"i": 2}})).upload(A), "set interface: axi"),
    ],
)
def test_a_misuse_is_refused(device, misuse, message):
    with pytest.raises(InputError, match=message):
        misuse(device, device.upload(A))


def test_the_device_outlives_an_error_status_and_a_job_that_is_too_long(device):
    loaded = device.load(small_array().job({"A": A, "B": W.T}))
    bad = loaded.registers | {"i_bound": 0}
    assert device.start(bad, strict=False).status is Status.BAD_TENSOR_SHAPE
    with pytest.raises(HardwareError, match="BAD_TENSOR_SHAPE"):
        device.start(bad)
    with pytest.raises(HardwareError, match=r"hangs.* within 200 cycles"):
        device.start(loaded.registers, max_cycles=200)
    end = device.start(loaded.registers)
    assert np.array_equal(device.read(loaded.buffers["C"]), PRODUCT)
    device({"A": A, "B": W.T.copy()})
    assert end.cycles == device.last.cycles


@pytest.mark.regress
def test_a_start_may_be_longer_than_a_simulation():
    with Device(small_array(), timing=MemoryTiming(100_000, bursts=1)) as device:
        a = np.ones((90, 2), np.int8)
        loaded = device.load(small_array().job({"A": a, "B": a[:2]}))
        assert device.start(loaded.registers).cycles > 1 << 23
        assert (device.read(loaded.buffers["C"]) == 2).all()


def test_the_process_ends_with_the_device(benches, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with Device(small_array()) as closed:
        closed.upload(A)
    dropped = Device(small_array())
    buffer = dropped.upload(A)
    assert [bench.poll() is None for bench in benches] == [False, True]
    del dropped
    gc.collect()
    assert benches[1].poll() is not None and buffer.shape == A.shape
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("holds_buffers", [False, True])
def test_a_killed_process_is_reported(device, benches, holds_buffers):
    device({"A": A, "B": device.upload(W).T if holds_buffers else W.T})
    os.kill(benches[0].pid, signal.SIGKILL)
    with pytest.raises(ToolError, match=r"simulation failed \(killed\); its log is") as caught:
        device({"A": A, "B": W.T})
    assert Path(str(caught.value).split("its log is ")[1]).exists()
    if holds_buffers:
        with pytest.raises(ToolError, match="buffers are lost"):
            device({"A": A, "B": W.T})
    else:
        assert np.array_equal(device({"A": A, "B": W.T}), PRODUCT)


@pytest.mark.regress
def test_a_failed_assertion_is_the_fault():
    text = verilog(small_array()).decode()
    end = text.index("endmodule", text.index(f"module {small_array().name} ("))
    edited = text[:end] + 'always @(posedge clk) if (m_axi_wvalid) $fatal(1, "no writes");\n' + text[end:]
    with Device(small_array(), verilog=edited.encode()) as device:
        for _ in range(2):
            assert "failed: no writes" in device.run([small_array().job({"A": A, "B": W.T})]).fault


def test_threads_and_forked_children_may_share_a_device(device):
    def call(_=None):
        assert np.array_equal(device({"A": A, "B": W.T}), PRODUCT)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(call, range(6)))
    child = get_context("fork").Process(target=lambda: (call(), device.close()))
    child.start()
    call()
    child.join()
    call()
    assert child.exitcode == 0


@pytest.mark.regress
def test_a_sum_grows_in_its_buffer(touches):
    with Device(array({"space": {"i": 2}}, accumulate=True, bus={"width": 32})) as device:
        c, other = device.allocate((12, 12), np.int32), device.allocate((12, 12), np.int32)
        for _ in range(2):
            device({"A": A, "B": W.T, "C": c}, out=c)
        assert touches(c) == 1
        device({"A": A, "B": W.T, "C": c}, out=other, check=True)
        assert np.array_equal(device.read(c), 2 * PRODUCT) and np.array_equal(device.read(other), 3 * PRODUCT)


@pytest.mark.regress
def test_one_units_output_is_the_next_ones_input(touches):
    x, w = RNG.standard_normal((2, 8, 8)).astype(BF16.storage)
    with Device(build(**UNITS)) as device:
        wanted = device({"x": device({"X": x, "W": w})[:, None], "pos_ids": np.arange(8)}, check=True)
        q, ids = device.allocate((8, 8), "bf16"), device.upload(np.arange(8))
        before = touches(q)
        device({"X": x, "W": w}, out=q)
        assert np.array_equal(device({"x": q[:, None], "pos_ids": ids}), wanted)
        assert touches(q) == before
        with pytest.raises(InputError, match="out overlaps X"):
            device({"X": q, "W": w}, out=q)


@pytest.mark.xdist_group("system")
def test_a_program_is_loaded_once_and_started_often(touches):
    system, w = programmed(), np.eye(4, k=1).astype(BF16.storage)
    graph = system.graph()
    x, weights, y = (
        graph.input("x", "bf16", (1, 4)),
        graph.input("w", "bf16", (4, 4)),
        graph.output("y", "bf16", (1, 4)),
    )
    graph.array({"X": x, "W": weights, "Y": y})
    graph.array({"X": y, "W": weights, "Y": x})
    with Device(system) as device:
        w_elsewhere = device.upload(w)
        loaded = device.load(system.assembly_job(graph.assembly(), {"x": np.array([[1, 2, 3, 4]]), "w": w}))
        for wanted in ([3, 4, 0, 0], [0, 0, 0, 0]):
            assert device.start(loaded.registers).registers["commands"] > 0
            assert device.read(loaded.buffers["x"]).tolist() == [wanted]
        assert touches(loaded.buffers["w"]) == 1
        out = device({"X": w_elsewhere, "W": w_elsewhere}, out=device.allocate((4, 4), "bf16"), check=True)
        assert np.array_equal(device.read(out), np.diag([1, 1, 1, 0]))
