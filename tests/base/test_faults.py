"""Signals, killed tools, full disks and runs side by side leave nothing broken, and nothing behind."""

import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from ropewalk.base.cache import cache_root
from ropewalk.base.toolchain import find_tool, search_path

pytestmark = pytest.mark.xdist_group("faults")

TINY = """
kernel:
  loops: {i: 2, j: 2}
  body: y[i] += a[i, j] * x[j]
  types: {a: int8, x: int8, y: int32}
spacetime:
  space: {i: 1}
"""
EMIT, ICARUS, NATIVE = "emit tiny.yaml -o out", "sim tiny.yaml --sim icarus", "run tiny.yaml"
VERILATOR, MODEL = "sim tiny.yaml --sim verilator", "model tiny.yaml --output out/y.npz --save-input out/x.npz"
SYNTH = "synth tiny.yaml --target ice40"
# Only so that a broken test ends.
PATIENCE = 300

# The real program. With `HOLD`, the tool of that name is made to say when it runs, and never to finish.
PROGRAM = """
import os, runpy, subprocess

class Held(subprocess.Popen):
    def __init__(self, command, **options):
        if os.path.basename(command[0]) == os.environ.get("HOLD") and "-V" not in command:
            command = ["/bin/sh", os.environ["HOLDER"]]
        super().__init__(command, **options)

subprocess.Popen = Held
{prelude}
runpy.run_module("ropewalk", run_name="__main__")
"""
# As a bad tool might, it ignores signals, litters, and starts a child. Both keep the `alive` pipe open.
HOLDER = """#!/bin/sh
trap '' INT TERM HUP
touch "$TMPDIR/litter"
exec 3> {alive}
sleep {patience} > /dev/null 2>&1 &
echo $$ >&3
wait
"""


class Machine:
    """A user's cache, temp folder and working folder."""

    def __init__(self, root):
        self.root, self.started = root, []
        self.cache, self.temp, self.work = (root / name for name in ("cache", "temp", "work"))
        for folder in (self.cache, self.temp, self.work):
            folder.mkdir()
        find_tool("verilator")
        for shared in ("tools", "ccache"):
            (cache_root() / shared).mkdir(parents=True, exist_ok=True)
            (self.cache / shared).symlink_to(cache_root() / shared)
        (self.work / "tiny.yaml").write_text(TINY)
        self.holder = root / "holder"
        self.holder.write_text(HOLDER.format(alive=shlex.quote(str(root / "alive")), patience=PATIENCE))
        self.holder.chmod(0o755)
        os.mkfifo(root / "alive")

    def start(self, command, *, prelude="", before=(), stdout=subprocess.PIPE, **variables):
        places = {"ROPEWALK_CACHE": str(self.cache), "TMPDIR": str(self.temp), "HOLDER": str(self.holder)}
        # A test runner in the background passes on an ignored SIGINT.
        prelude = f"import signal\nfor n in (1, 2): signal.signal(n, signal.SIG_DFL)\n{prelude}"
        process = subprocess.Popen(
            [*before, sys.executable, "-c", PROGRAM.format(prelude=prelude), *command.split()],
            cwd=self.work,
            env=os.environ | places | variables,
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def hold(self, command, tool):
        """Starts the command, and returns once `tool` runs. `compiler` is the C++ compiler, under Verilator's make."""
        variables = {"HOLD": tool}
        if tool == "compiler":
            folder = self.root / "bin"
            folder.mkdir(exist_ok=True)
            shutil.copy(self.holder, folder / "ccache")
            variables["PATH"] = f"{folder}{os.pathsep}{search_path(None)}"
        self.alive = os.open(self.root / "alive", os.O_RDONLY | os.O_NONBLOCK)
        process = self.start(command, prelude="os.cpu_count = lambda: 1", **variables)
        return process, int(self.hear())

    def hear(self):
        assert select.select([self.alive], [], [], PATIENCE / 2)[0]
        return os.read(self.alive, 100)

    def tools_have_ended(self):
        ended = self.hear() == b""
        os.close(self.alive)
        return ended

    def finish(self, process, status):
        errors = process.communicate(timeout=PATIENCE)[1]
        assert process.returncode == status, errors
        assert "Traceback" not in errors
        assert "Warning" not in errors
        return errors

    def run(self, command, status=0, **options):
        return self.finish(self.start(command, **options), status)

    def litter(self):
        builds = [path for path in self.cache.glob("*/*/") if path.is_dir() and not path.parent.is_symlink()]
        unfinished = [path for path in builds if not (path / ".finished").exists()]
        return [*unfinished, *self.temp.iterdir(), *self.work.rglob("*.part")]


@pytest.fixture
def cold(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    for process in machine.started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("built"))
    machine.run(ICARUS)
    machine.run(EMIT)
    return machine.cache


@pytest.fixture
def warm(cold, built):
    """The Verilog is there, with Icarus's build of it and the data sheet's diagram."""
    for kind in ("verilog", "icarus", "diagram"):
        shutil.copytree(built / kind, cold.cache / kind, symlinks=True)
    return cold


def interrupt(machine, command, tool):
    """Ctrl-C goes to the group, as a terminal sends it; SIGTERM to the program alone, as `kill` does."""
    for send, number in ((os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)):
        process, _ = machine.hold(command, tool)
        send(process.pid, number)
        machine.finish(process, 128 + number)
        assert machine.tools_have_ended()
        assert machine.litter() == []
        assert not (machine.work / "out").exists()


def kill_tool(machine, command, tool):
    process, pid = machine.hold(command, tool)
    os.kill(pid, signal.SIGKILL)
    message = machine.finish(process, 3)
    assert Path(message.strip().split("its log is ")[1]).exists()
    assert machine.tools_have_ended()
    assert list(machine.temp.iterdir()) == []


def test_faults_in_yosys(cold):
    interrupt(cold, SYNTH, "yosys")
    kill_tool(cold, SYNTH, "yosys")
    cold.run(SYNTH)
    assert cold.litter() == []


def test_faults_in_a_cocotb_run(warm):
    interrupt(warm, f"{ICARUS} --output out/y.npz", "vvp")
    kill_tool(warm, ICARUS, "vvp")
    warm.run(ICARUS)


def test_faults_in_a_native_build_and_run(warm):
    interrupt(warm, NATIVE, "compiler")
    kill_tool(warm, NATIVE, "compiler")
    interrupt(warm, f"{NATIVE} --output out/y.npz", "bench")
    kill_tool(warm, NATIVE, "bench")
    warm.run(NATIVE)


def test_an_interrupt_ends_the_compiler_under_cocotb(warm):
    interrupt(warm, VERILATOR, "compiler")


@pytest.mark.regress
def test_a_build_for_cocotb_works_after_its_compiler_was_killed(warm):
    kill_tool(warm, VERILATOR, "compiler")
    warm.run(VERILATOR)


def test_a_waiting_run_takes_over_from_one_that_is_killed_outright(cold):
    first, _ = cold.hold(SYNTH, "yosys")
    second = cold.start(SYNTH)
    first.kill()
    assert cold.tools_have_ended()
    cold.finish(second, 0)


@pytest.mark.parametrize("command", [ICARUS, pytest.param(NATIVE, marks=pytest.mark.regress)])
def test_two_runs_at_once_on_a_cold_cache(cold, command):
    for process in [cold.start(f"{command} --output y.npz") for _ in range(2)]:
        cold.finish(process, 0)
    assert cold.litter() == []


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (EMIT, "verilog/*/design.v"),
        (ICARUS, "icarus/*/sim.vvp"),
        (NATIVE, "native/*/bench"),
        pytest.param(VERILATOR, "verilator/*/tiny", marks=pytest.mark.regress),
        pytest.param("synth tiny.yaml --target xc7", "netlist/*/cells.json", marks=pytest.mark.regress),
    ],
)
def test_a_build_that_was_cut_short_in_the_cache_is_done_again(cold, command, name):
    cold.run(command)
    (path,) = cold.cache.glob(name)
    size = path.stat().st_size
    os.truncate(path, size // 2)
    assert "is damaged; building it again" in cold.run(command)
    assert path.stat().st_size == size
    assert "damaged" not in cold.run(command)


def signal_at(event, part, number):
    """Sent at every audit event of that name with `part` in its first argument."""
    return (
        f"import sys; sys.addaudithook(lambda event, arguments: event == {event!r} "
        f"and {part!r} in str(arguments[0]) and os.kill(os.getpid(), {number:d}))"
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_leaves_all_the_files_or_none(cold, number):
    cold.run(MODEL, 128 + number, prelude=signal_at("open", ".x.npz", number))
    assert not (cold.work / "out").exists()
    cold.run(MODEL, 128 + number, prelude=signal_at("os.rename", ".y.npz", number))
    assert sorted(path.name for path in (cold.work / "out").iterdir()) == ["x.npz", "y.npz"]


@pytest.mark.parametrize("module", ["typer", "ropewalk.rtl.systolic.grid"])
def test_ctrl_c_during_an_import_is_silent(cold, module):
    assert cold.run(EMIT, 130, prelude=signal_at("import", module, signal.SIGINT)) == ""
    assert cold.litter() == []


def file_size_limit(size):
    return f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"


def test_no_room_in_the_cache(cold):
    assert "ROPEWALK_CACHE" in cold.run(EMIT, 3, prelude=file_size_limit(1000))
    assert cold.litter() == []


def test_no_room_in_the_temp_folder(warm):
    assert "TMPDIR" in warm.run(f"{ICARUS} --set kernel.loops.i=4000", 3, prelude=file_size_limit(4000))
    assert warm.litter() == []


def test_no_room_for_the_output_leaves_the_old_files(warm):
    (warm.work / "out").mkdir()
    (warm.work / "out/tiny.v").write_text("old")
    assert "cannot write" in warm.run(EMIT, 2, prelude=file_size_limit(4000))
    assert {path.name: path.read_text() for path in (warm.work / "out").iterdir()} == {"tiny.v": "old"}


def test_no_room_for_standard_output(cold):
    with Path("/dev/full").open("w") as full:
        assert cold.run("explain tiny.yaml", 2, stdout=full).splitlines() == [
            "cannot write the output (No space left on device); make room"
        ]


def test_a_file_that_yosys_cuts_short_on_a_full_disk_is_not_cached(cold):
    """Yosys ends well after a failed write. Where a disk cannot be mounted, its free space is only reported as none."""
    folder = cold.cache / "netlist"
    folder.mkdir()
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=512k none "$0" && exec "$@"', str(folder)]
    options = {"prelude": "import shutil, types; shutil.disk_usage = lambda _: types.SimpleNamespace(free=0)"}
    with suppress(OSError, subprocess.CalledProcessError):
        subprocess.run([*mount, "true"], check=True, capture_output=True)
        options = {"before": mount}
    assert "No space left" in cold.run(SYNTH, 3, **options)
    cold.run(SYNTH)
    assert next(folder.glob("*/netlist.v")).read_text().endswith("endmodule\n")
