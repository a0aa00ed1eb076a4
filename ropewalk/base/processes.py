"""The one way to run an outside tool. Nothing that it starts, or leaves in the temp folder, outlasts its use."""

import errno
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ropewalk.base.errors import ToolError

Command = Sequence[str | Path]

# Leads a tool's process group, and ends it when our end of the pipe closes: even if we are killed outright.
_KEEPER = ("/bin/sh", "-c", "read line; kill -s KILL 0")
# With less than this free, a disk counts as full.
_SPARE_BYTES = 1 << 20
# An error, as Yosys, nextpnr, Verilator and Icarus begin one or put it after its place.
_CAUSE = re.compile(r"(?:ERROR: |%Error\S*: |error: |(?=.*:\d+: (?:syntax )?error))(?P<cause>.{0,300})")


@contextmanager
def _started(command: Command, env: Mapping[str, str] | None, **options: Any) -> Iterator[subprocess.Popen[str]]:
    with (
        tempfile.TemporaryDirectory(prefix="ropewalk-", ignore_cleanup_errors=True) as scratch,
        subprocess.Popen(_KEEPER, stdin=subprocess.PIPE, process_group=0) as keeper,
        subprocess.Popen(
            command,
            env={**(os.environ if env is None else env), "TMPDIR": scratch},
            process_group=keeper.pid,
            encoding="utf-8",
            errors="replace",
            **{"stdin": subprocess.DEVNULL, **options},
        ) as process,
    ):
        try:
            yield process
        finally:
            os.killpg(keeper.pid, signal.SIGKILL)


def capture(
    command: Command, *, env: Mapping[str, str] | None = None, timeout: float | None = None
) -> subprocess.CompletedProcess[str]:
    """For a tool that says little, and whose status the caller judges."""
    with _started(command, env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        output, errors = process.communicate(timeout=timeout)
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def run_tool(
    failure: str,
    command: Command,
    log: Path,
    *,
    env: Mapping[str, str] | None = None,
    progress: Callable[[int], None] | None = None,
) -> None:
    """Runs in the log's folder, and adds to the log. `progress` takes the lines that are only a number.

    `failure` opens the message of a `ToolError`. A full disk is an `OSError`, whatever the tool makes of it.
    """
    with (
        log.open("a", buffering=1, encoding="utf-8") as output,
        _started(command, env, cwd=log.parent, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process,
    ):
        assert process.stdout
        cause, no_room = "", False
        for line in process.stdout:
            if progress and line.strip().isdecimal():
                progress(int(line))
                continue
            output.write(line)
            no_room |= os.strerror(errno.ENOSPC) in line
            if not cause and (found := _CAUSE.match(line)):
                cause = found["cause"].replace(f"{log.parent}{os.sep}", "").strip()
        status = process.wait()
    # Yosys and the simulators end well after a write has failed, and leave a file cut short.
    if (status and no_room) or shutil.disk_usage(log.parent).free < _SPARE_BYTES:
        fullest = min(str(log.parent), tempfile.gettempdir(), key=lambda folder: shutil.disk_usage(folder).free)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), fullest)
    if status:
        raise _failed(failure, status, cause, log)


@contextmanager
def serving(failure: str, command: Command, log: Path) -> Iterator[socket.socket]:
    """A tool that lasts as long as the block, and answers on the socket that is its standard input.

    A `ConnectionError` in the block means that it has ended, and becomes a `ToolError`.
    """
    ours, theirs = socket.socketpair()
    ours.settimeout(None)
    theirs.settimeout(None)
    with (
        ours,
        theirs,
        log.open("a") as output,
        _started(command, None, cwd=log.parent, stdin=theirs, stdout=output, stderr=output) as process,
    ):
        theirs.close()
        try:
            yield ours
        except ConnectionError:
            raise _failed(failure, process.wait(), "it ended early", log) from None


def _failed(failure: str, status: int, cause: str, log: Path) -> ToolError:
    cause = (signal.strsignal(-status) or "").lower() if status < 0 else cause
    return ToolError(f"{failure}{f' ({cause})' if cause else ''}; its log is {log}")
