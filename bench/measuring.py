"""Measures whole commands, each in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable

ROPEWALK = [sys.executable, "-m", "ropewalk"]
# A line to print, and whether its target is met.
Result = tuple[str, bool]


def report(*parts: Callable[[], Iterable[Result]]) -> None:
    """Runs the parts that the command line names, or all. A missed target fails the run, at its end."""
    missed = 0
    for part in (x for x in parts if x.__name__ in sys.argv[1:] or not sys.argv[1:]):
        for line, is_met in part():
            print(line + ("" if is_met else "  MISSED"), flush=True)
            missed += not is_met
    sys.exit(missed and f"targets missed: {missed}")


def timed(command: list[str], repeats: int = 1) -> tuple[float, str]:
    """The least seconds, and what the command printed."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        seconds.append(time.perf_counter() - start)
    return min(seconds), printed


def cost(arguments: list[str], *, status: int = 0, env: dict[str, str] | None = None) -> tuple[float, float]:
    """A Ropewalk command's CPU seconds with its tools', and the MiB of the largest process."""
    with tempfile.TemporaryFile("w+") as said:
        process = subprocess.Popen([*ROPEWALK, *arguments], stdout=said, stderr=said, env=env)
        _, ending, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(ending) != status:
            said.seek(0)
            sys.exit(f"{' '.join(arguments)} did not end with status {status}: {said.read()}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
