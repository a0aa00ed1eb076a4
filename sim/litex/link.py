"""Reads and writes words on a SoC's bus, in the Etherbone protocol that `litex_server` speaks over TCP."""

import socket
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np

from ropewalk.base.errors import HardwareError, InputError, ToolError
from ropewalk.dtypes import Array

SCHEME = "litex://"
# How long anything may take to answer.
PATIENCE_SECONDS = 10
# How often a write is sent before it counts as failed.
TRIES = 3
# The magic number, version 1, 32-bit addresses and data, and one record that enables every byte.
_HEADER = bytes.fromhex("4e6f 10 44 00000000 00 0f")
_RECORD_WORDS = 255


def endpoint(url: str) -> tuple[str, int]:
    try:
        parts = urlsplit(url)
        if url.startswith(SCHEME) and parts.hostname and parts.port and parts.path in ("", "/"):
            return parts.hostname.encode("idna").decode(), parts.port
    except ValueError:
        pass
    raise InputError(f'--on: "{url[:100]}" is no board\'s address; give litex://HOST:PORT')


class Link:
    """LiteX's own client is of no use here, as it answers a read that times out with zeros."""

    def __init__(self, url: str) -> None:
        self.url = url
        try:
            self._socket = socket.create_connection(endpoint(url), PATIENCE_SECONDS)
        except OSError as error:
            advice = "start litex_server there, or `ropewalk board --board sim` with `--serve`"
            raise ToolError(f"{url}: cannot connect ({error.strerror or error}); {advice}") from None
        with self._exchange():
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # The server greets with a line that has no end mark.
            self._socket.recv(128)

    @property
    def is_open(self) -> bool:
        return self._socket.fileno() >= 0

    def close(self) -> None:
        self._socket.close()

    def read(self, address: int, words: int) -> Array:
        """One record at a time: the server stops for good if a client leaves while answers are owed."""
        found = np.empty(words, "<u4")
        with self._exchange(), self._socket.makefile("rb") as answers:
            for first in range(0, words, _RECORD_WORDS):
                part = found[first : first + _RECORD_WORDS]
                addresses = address + 4 * np.arange(first, first + len(part))
                self._socket.sendall(_HEADER + struct.pack(">BBI", 0, len(part), 0) + addresses.astype(">u4").tobytes())
                size = len(_HEADER) + 6 + part.nbytes
                if len(answer := answers.read(size)) < size or answer[:2] != _HEADER[:2]:
                    raise ConnectionError("the server hung up, or does not speak Etherbone")
                part[:] = np.frombuffer(answer[-part.nbytes :], ">u4")
        return found

    def write(self, address: int, words: Array | Sequence[int]) -> None:
        """Nothing acknowledges it."""
        with self._exchange():
            for first in range(0, len(words), _RECORD_WORDS):
                part = np.asarray(words[first : first + _RECORD_WORDS], ">u4")
                self._socket.sendall(_HEADER + struct.pack(">BBI", len(part), 0, address + 4 * first) + part.tobytes())

    def __getitem__(self, address: int) -> int:
        return int(self.read(address, 1)[0])

    def __setitem__(self, address: int, word: int) -> None:
        self.write(address, [word])

    def set(self, address: int, word: int) -> None:
        """Writes a register until it reads back so, as Ethernet may drop a write."""
        for _ in range(TRIES):
            self[address] = word
            if self[address] == word:
                return
        raise HardwareError(f"{self.url}: the register at {address:#x} takes no write; is another host at work?")

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # As after Ctrl-C, half a record may be under way.
            self.close()
            if not isinstance(error, OSError):
                raise
            cause = f"no answer in {PATIENCE_SECONDS} s" if isinstance(error, TimeoutError) else error.strerror or error
            raise ToolError(
                f"{self.url}: the link is lost ({cause}); check the board, and restart its server"
            ) from None
