"""Sweeps on a real scheduler and real workers, all on loopback."""

import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from distributed import LocalCluster

import ropewalk
from ropewalk.base.errors import InputError, ToolError
from ropewalk.sweep import cluster as connection
from ropewalk.sweep.runner import Outcome, Task, sweep
from ropewalk.sweep.store import Store

pytestmark = pytest.mark.xdist_group("sweep")

PACKAGE, TESTS = Path(ropewalk.__file__).parent, Path(__file__).parent.parent / "helpers"
HERE = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def squares(numbers, **more):
    return {n: Task("sweep_tasks:square", {"n": n, **more}) for n in numbers}


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def environment(source=PACKAGE.parent):
    return os.environ | {"PYTHONPATH": f"{source}:{TESTS}"}


class Cluster:
    """A scheduler in this process, and workers that each have a process and a folder."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.workers = folder, stack, {}
        self.dask = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=HERE)
        self.address = stack.enter_context(self.dask).scheduler_address

    def add(self, *names, source=PACKAGE.parent):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--no-nanny", "--nthreads", "1"]
        command += ["--host", HERE["host"], "--no-dashboard", "--dashboard-address", HERE["dashboard_address"]]
        wanted = len(self.dask.scheduler.workers) + len(names)
        for name in names:
            (self.folder / name).mkdir()
            (self.folder / name / "started").touch()
            worker = subprocess.Popen(
                [*command, "--local-directory", "."], cwd=self.folder / name, env=environment(source)
            )
            self.workers[name] = self.stack.enter_context(worker)
            self.stack.callback(worker.kill)
        until(lambda: len(self.dask.scheduler.workers) == wanted)

    def started(self, *names):
        return [int(n) for name in names or self.workers for n in (self.folder / name / "started").read_text().split()]


@contextmanager
def running_cluster(folder):
    with ExitStack() as stack:
        yield Cluster(folder, stack)


@pytest.fixture
def empty(tmp_path):
    with running_cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def staffed(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("workers")) as cluster:
        cluster.add("only")
        yield cluster


@pytest.fixture
def store(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def background():
    pool = ThreadPoolExecutor()
    yield pool.submit
    pool.shutdown(wait=False)


def test_ending_a_worker_in_mid_run_loses_and_doubles_nothing(empty, store, background, caplog):
    caplog.set_level(logging.INFO, "ropewalk")
    empty.add("a", "b")
    tasks = squares(range(12), gate="open")
    run = background(sweep, tasks, store, scheduler=empty.address)
    until(lambda: empty.started("a") and empty.started("b"))
    (held,) = empty.started("a")
    (empty.folder / "b" / "open").touch()
    # Results are kept while the sweep still waits for worker a.
    until(lambda: len(list(store.glob("v1/*.json"))) >= 2)
    assert not run.done()
    empty.workers["a"].kill()

    assert list(run.result(120).items()) == [(n, Outcome({"square": n * n})) for n in tasks]
    assert Counter(empty.started()) == Counter([*tasks, held])
    assert {path.stem for path in store.glob("v1/*")} == {task.key for task in tasks.values()}
    progress = [line.split() for line in caplog.messages if line.endswith(": done")]
    assert [count for count, _, _ in progress] == [f"[{n + 1}/12]" for n in tasks]
    assert sorted(int(name[:-1]) for _, name, _ in progress) == list(tasks)


def test_a_resumed_sweep_runs_only_what_is_missing_or_damaged(staffed, store):
    tasks = squares(range(6))
    sweep(squares(range(4)), store, scheduler=staffed.address)
    (store / "v1" / f"{tasks[1].key}.json").write_text('{"result":')
    before = len(staffed.started())
    outcomes = sweep(tasks | {"again": tasks[5]}, store, scheduler=staffed.address)
    assert sorted(staffed.started()[before:]) == [1, 4, 5]
    assert [outcome.result["square"] for outcome in outcomes.values()] == [0, 1, 4, 9, 16, 25, 25]
    assert [name for name, outcome in outcomes.items() if outcome.reused] == [0, 2, 3]
    assert Store(store)[tasks[1]] == {"square": 1}


def test_a_failed_task_gives_its_message_and_is_not_kept(staffed, store):
    messages = {"tool": "Yosys failed", "bug": "ZeroDivisionError: ", "json": "TypeError: Object of type set"}
    tasks = {kind: Task("sweep_tasks:fail", {"kind": kind}) for kind in messages} | squares([7])
    outcomes = sweep(tasks, store, scheduler=staffed.address)
    for kind, message in messages.items():
        assert outcomes[kind].error.startswith(message)
    assert outcomes[7] == Outcome({"square": 49})
    assert [path.stem for path in store.glob("v1/*")] == [tasks[7].key]


def test_a_worker_with_another_ropewalk_is_refused_even_if_it_joins_late(empty, store, background, tmp_path, caplog):
    other = shutil.copytree(PACKAGE, tmp_path / "other" / "ropewalk", ignore=shutil.ignore_patterns("__pycache__"))
    (other / "rtl" / "systolic" / "core.py").write_text("")
    run = background(sweep, squares([1]), store, scheduler=empty.address)
    until(lambda: "has no workers; waiting" in caplog.text)
    empty.add("late", source=other.parent)
    with pytest.raises(ToolError, match=r"worker at tcp://127.0.0.1:\d+ does not have the same Ropewalk"):
        run.result(120)
    assert not empty.started() and not store.exists()


def test_a_scheduler_that_gets_no_worker_ends_the_sweep(empty, store):
    with pytest.raises(ToolError, match="has had no workers"):
        sweep(squares([1]), store, scheduler=empty.address, patience=0)


def test_a_lost_scheduler_ends_the_sweep(empty, store, background):
    run = background(sweep, squares([1]), store, scheduler=empty.address)
    until(lambda: empty.dask.scheduler.tasks)
    empty.dask.close()
    with pytest.raises(ToolError, match="lost the scheduler"):
        run.result(120)


@pytest.mark.parametrize("listens", [False, True])
def test_a_port_with_no_scheduler_ends_the_sweep(store, listens, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(ToolError, match=f"no Dask scheduler answers at {address}"):
            sweep(squares([1]), store, scheduler=address)


def test_a_worker_s_address_is_not_taken_for_a_scheduler_s(staffed, store):
    (address,) = staffed.dask.scheduler.workers
    with pytest.raises(ToolError, match="that is a Worker"):
        sweep(squares([1]), store, scheduler=address)


@pytest.mark.parametrize("address", ["", "head", "tcp://head", "tcp://head:99999", "http://head:8787/status"])
def test_what_is_no_address_is_refused(address, store):
    with pytest.raises(InputError, match="write tcp://HOST:PORT"):
        sweep({}, store, scheduler=address)


def test_a_store_that_cannot_be_written_is_refused_before_any_work(store):
    store.touch()
    with pytest.raises(InputError, match="not a folder"):
        sweep(squares([1]), store)


def test_only_a_missing_result_needs_dask(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    Store(store)[squares([2])[2]] = 4
    assert sweep(squares([2]), store) == {2: Outcome(4, reused=True)}
    with pytest.raises(ToolError, match="dask extra"):
        sweep(squares([2, 3]), store)


_LOCAL_SWEEP = """
import pathlib, signal, sys
from ropewalk.sweep.runner import Task, sweep
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    sweep({"long": Task("sweep_tasks:long_tool", {})}, pathlib.Path("results"))
except KeyboardInterrupt:
    sys.exit(130)
"""


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("interrupt", [os.killpg, os.kill], ids=["terminal", "client_alone"])
def test_a_local_sweep_stays_on_loopback_and_ctrl_c_leaves_no_process(interrupt, tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    command = [sys.executable, "-c", _LOCAL_SWEEP]
    with (tmp_path / "stderr").open("w") as errors:
        client = psutil.Popen(command, cwd=tmp_path, env=environment(), stderr=errors, start_new_session=True)
    try:
        until((tmp_path / "tool").exists)
        family = [client, *client.children(recursive=True)]
        assert "sleep" in [process.name() for process in family]
        assert {x.laddr.ip for process in family for x in process.net_connections()} == {"127.0.0.1"}
        interrupt(client.pid, signal.SIGINT)
        assert client.wait(60) == 130
        until(lambda: not any(map(is_alive, family)))
        assert (tmp_path / "stderr").read_text() == ""
        assert not (tmp_path / "results").exists()
        assert [path.name for path in (tmp_path / "temp").glob("ropewalk-*")] == []
    finally:
        with suppress(ProcessLookupError):
            os.killpg(client.pid, signal.SIGKILL)


def test_ctrl_c_while_the_workers_start_prints_nothing(tmp_path):
    command = [sys.executable, "-c", _LOCAL_SWEEP]
    with (tmp_path / "stderr").open("w") as errors:
        client = psutil.Popen(command, cwd=tmp_path, env=environment(), stderr=errors, start_new_session=True)

    def is_importing(process):
        with suppress(psutil.NoSuchProcess):
            return "--multiprocessing-fork" in process.cmdline() and process.cpu_times().user > 0.05

    try:
        until(lambda: any(map(is_importing, client.children())))
        family = client.children(recursive=True)
        os.killpg(client.pid, signal.SIGINT)
        assert client.wait(60) == 130
        until(lambda: not any(map(is_alive, family)))
        assert (tmp_path / "stderr").read_text() == ""
    finally:
        with suppress(ProcessLookupError):
            os.killpg(client.pid, signal.SIGKILL)
