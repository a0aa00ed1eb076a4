"""The native harness as a transport: one process, which serves requests until it is closed."""

import os
import socket
import struct
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import IntEnum
from pathlib import Path

import numpy as np

from ropewalk.base.errors import HardwareError, ToolError
from ropewalk.base.processes import serving
from ropewalk.dtypes import Array
from ropewalk.hardware.bus import MemoryTiming
from ropewalk.sim.batch import bench_folder
from ropewalk.sim.plan import EDGES, LOG_FILE, TRACED, Script, beat_file
from ropewalk.sim.transport import RefusedAccess
from ropewalk.sim.user_verilog import failed_assertion

# As in memory_bench.cpp.
_Request = IntEnum("_Request", "READ WRITE READ_REGISTER WRITE_REGISTER WAIT RESET WATCH IDLE COUNTS TRACE", start=0)
_ARGUMENTS = 5
# What a forked child must neither end nor let be collected, as it is the parent's.
_inherited: list[ExitStack] = []


class NativeTransport:
    """A `Transport` that is a `Monitor` too. A broken rule of the bus is a `HardwareError`."""

    memory_bytes = 1 << 64

    def __init__(self, program: Path, timing: MemoryTiming) -> None:
        command = [str(x) for x in (program, int(timing.latency), timing.bandwidth, int(timing.bursts or 0))]
        with ExitStack() as stack:
            self._log = stack.enter_context(bench_folder()) / LOG_FILE
            self._socket = stack.enter_context(serving("the simulation failed", command, self._log))
            self._stack, self._owner = stack.pop_all(), os.getpid()
        self._end = weakref.finalize(self, _end, self._stack, self._owner)
        self.reset()

    @property
    def is_open(self) -> bool:
        return self._end.alive and self._owner == os.getpid()

    def read(self, address: int, size: int) -> Array:
        return self._ask(_Request.READ, address, size)

    def write(self, address: int, data: Array) -> None:
        self._ask(_Request.WRITE, address, len(data), data=data.data)

    def read_register(self, offset: int) -> int:
        return self._numbers(_Request.READ_REGISTER, offset)[0]

    def write_register(self, offset: int, word: int) -> None:
        self._ask(_Request.WRITE_REGISTER, offset, word)

    def wait(self, cycles: int) -> bool:
        return bool(self._numbers(_Request.WAIT, cycles)[0])

    def reset(self) -> None:
        self._ask(_Request.RESET)

    def close(self) -> None:
        self._end()

    def activity(self) -> Array:
        return self._ask(_Request.TRACE, len(TRACED) + 1).view("<i8").reshape(-1, 2)

    @contextmanager
    def watching(self, script: Script, folder: Path, n: int) -> Iterator[None]:
        self._ask(_Request.WATCH, *(min(max(x, 0), (1 << 64) - 1) for x in script.trouble))
        try:
            yield
        finally:
            # The trace of a job that did not end may show why.
            for index, channel in enumerate((*TRACED, EDGES) if self.is_open else ()):
                self._ask(_Request.TRACE, index).tofile(beat_file(folder, n, channel))

    def counts(self) -> list[int]:
        return self._numbers(_Request.COUNTS)

    def check_idle(self) -> None:
        self._ask(_Request.IDLE)

    def _numbers(self, request: int, *arguments: int) -> list[int]:
        return list(self._ask(request, *arguments).view("<u8").tolist())

    def _ask(self, request: int, *arguments: int, data: bytes | memoryview = b"") -> Array:
        try:
            padding = [0] * (_ARGUMENTS - len(arguments))
            for part in filter(len, (struct.pack(f"<{1 + _ARGUMENTS}Q", request, *arguments, *padding), data)):
                self._socket.sendall(part, socket.MSG_NOSIGNAL)
            is_fault, size = self._receive(16).view("<u8").tolist()
            answer = self._receive(size)
        except ConnectionError:
            self._end.detach()
            raise self._cause_of_death() from None
        except BaseException:
            # As after Ctrl-C: half a request or an answer may be under way.
            self.close()
            raise
        if is_fault:
            fault = answer.tobytes().decode()
            raise RefusedAccess(fault) if fault.endswith("was refused") else HardwareError(fault)
        return answer

    def _receive(self, size: int) -> Array:
        data = np.empty(size, np.uint8)
        left = data.data
        while left:
            if not (count := self._socket.recv_into(left)):
                raise ConnectionError
            left = left[count:]
        return data

    def _cause_of_death(self) -> Exception:
        fault = failed_assertion(self._log)
        try:
            with self._stack:
                raise HardwareError(fault) if fault else ConnectionError
        except (HardwareError, ToolError) as error:
            return error


def _end(stack: ExitStack, owner: int) -> None:
    if owner == os.getpid():
        stack.close()
    else:
        _inherited.append(stack)
