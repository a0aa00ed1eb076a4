"""Runs the simulated SoC behind LiteX's own server, so that a host cannot tell it from a board."""

import logging
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.base.processes import serving
from ropewalk.design.base import Design
from ropewalk.dtypes import Array
from ropewalk.sim.batch import bench_folder
from ropewalk.sim.litex.link import SCHEME
from ropewalk.sim.native.harness import build_program
from ropewalk.sim.plan import LOG_FILE
from ropewalk.soc.boards import SIMULATED
from ropewalk.soc.project import BANK, Project, make_project

_log = logging.getLogger(__name__)

_HOST = "127.0.0.1"
_CLIENTS = 4
# The commands of LiteX's bridge.
_WRITE, _READ = 1, 2
# Addresses go through a row of one bank, and then on to the next bank.
_BANKS, _ROW_WORDS, _WORD_BYTES = 8, 128, 16


class Bridge:
    """What LiteX's server calls a `comm`. `stopped` is set when the simulator has ended."""

    def __init__(self, simulator: socket.socket) -> None:
        self._simulator, self.stopped = simulator, threading.Event()

    def read(self, address: int, length: int, burst: str) -> list[int]:
        answer = self._ask(struct.pack(">BBI", _READ, length, address // 4), 4 * length)
        return list(struct.unpack(f">{length}I", answer))

    def write(self, address: int, words: Sequence[int]) -> None:
        self._ask(struct.pack(f">BBI{len(words)}I", _WRITE, len(words), address // 4, *words), 0)

    def _ask(self, request: bytes, size: int) -> bytes:
        with suppress(OSError):
            self._simulator.sendall(request, socket.MSG_NOSIGNAL)
            if len(answer := self._simulator.recv(size, socket.MSG_WAITALL) if size else b"") == size:
                return answer
        self.stopped.set()
        raise ConnectionError


@dataclass(frozen=True)
class Served:
    url: str
    bridge: Bridge

    def wait(self) -> None:
        """Until Ctrl-C, or the simulator's failure."""
        self.bridge.stopped.wait()
        raise ConnectionError


def build_simulator(project: Project) -> Path:
    files = {"soc.v": project.verilog, "soc_bench.cpp": Path(__file__).with_name("soc_bench.cpp").read_bytes()}
    return build_program(files, project.top)


@contextmanager
def serve_board(design: Design, port: int = 0, *, image: Array | bytes | None = None) -> Iterator[Served]:
    """Serves a simulated board that holds this design on 127.0.0.1, for the length of a `with` block.

    Give the `url` of what it yields as `on` to a `Device` or a `Runtime`. Port 0 takes any that is free. The DRAM
    starts with the bytes of `image`, which spares a long load through the simulated bridge.
    """
    project = make_project(SIMULATED, design)
    from litex.tools import litex_server

    try:
        # LiteX's own socket would share a port that is taken.
        listener = socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"--serve: cannot listen on port {port} ({error}); give another") from None
    with listener, bench_folder() as folder:
        program, port = build_simulator(project), listener.getsockname()[1]
        _write_banks(folder, np.frombuffer(b"" if image is None else image, np.uint8))
        # It would print each connection on our standard output.
        litex_server.print = _log.debug
        with serving("the simulation failed", [program], folder / LOG_FILE) as simulator:
            bridge = Bridge(simulator)
            bridge.read(0, 1, "incr")
            server = litex_server.RemoteServer(bridge, _HOST, port)
            server.socket = listener
            for _ in range(_CLIENTS):
                threading.Thread(target=_answer, args=(server,), daemon=True).start()
            try:
                yield Served(f"{SCHEME}{_HOST}:{port}", bridge)
            finally:
                listener.shutdown(socket.SHUT_RDWR)


def _answer(server: Any) -> None:
    """The server's own threads would end, and keep its lock, at a client that breaks off or sends nonsense."""
    while server.socket.fileno() >= 0 and not server.comm.stopped.is_set():
        with suppress(Exception):
            server._serve_thread()
        server.lock = False


def _write_banks(folder: Path, image: Array) -> None:
    stripe = _BANKS * _ROW_WORDS * _WORD_BYTES
    words = np.pad(image, (0, -len(image) % stripe)).reshape(-1, _BANKS, _ROW_WORDS, _WORD_BYTES)
    for n in range(_BANKS):
        (folder / f"{BANK}{n}.hex").write_text(words[:, n, :, ::-1].tobytes().hex("\n", _WORD_BYTES) + "\n")
