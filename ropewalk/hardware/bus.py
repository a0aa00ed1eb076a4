"""An accelerator's AXI ports, and the memory behind them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ropewalk.base.errors import InputError

# No burst may cross a boundary of this many bytes.
PAGE_BYTES = 4096
WORD_BITS = 32
REGISTER_ADDRESS_BITS = 12
MAX_LATENCY = 100_000
MIN_BANDWIDTH = 0.001
MAX_BURSTS = 1 << 16


@dataclass(frozen=True)
class Channel:
    """One of an AXI port's five streams. A pin's name is the channel's and then the field's."""

    from_master: bool
    fields: dict[str, int]


@dataclass(frozen=True)
class Bus:
    width: int = 128
    address_bits: int = 32
    id_bits: int = 4
    max_burst: int = 256

    @property
    def bytes(self) -> int:
        return self.width // 8

    @property
    def offset_bits(self) -> int:
        """The low bits of an address, which pick a byte of a beat."""
        return self.bytes.bit_length() - 1

    @property
    def burst_beats(self) -> int:
        """Bursts end at multiples of this many beats. It is a power of two, so none crosses a page."""
        return min(1 << (self.max_burst.bit_length() - 1), PAGE_BYTES // self.bytes)

    @property
    def burst_bytes(self) -> int:
        return self.burst_beats * self.bytes

    @property
    def channels(self) -> dict[str, Channel]:
        burst = {"id": self.id_bits, "addr": self.address_bits, "len": 8, "size": 3, "burst": 2}
        burst |= {"lock": 1, "cache": 4, "prot": 3, "qos": 4}
        return {
            "aw": Channel(True, burst),
            "w": Channel(True, {"data": self.width, "strb": self.bytes, "last": 1}),
            "b": Channel(False, {"id": self.id_bits, "resp": 2}),
            "ar": Channel(True, burst),
            "r": Channel(False, {"id": self.id_bits, "data": self.width, "resp": 2, "last": 1}),
        }


LITE_CHANNELS = {
    "aw": Channel(True, {"addr": REGISTER_ADDRESS_BITS, "prot": 3}),
    "w": Channel(True, {"data": WORD_BITS, "strb": WORD_BITS // 8}),
    "b": Channel(False, {"resp": 2}),
    "ar": Channel(True, {"addr": REGISTER_ADDRESS_BITS, "prot": 3}),
    "r": Channel(False, {"data": WORD_BITS, "resp": 2}),
}


@dataclass(frozen=True)
class MemoryTiming:
    """The speed of a simulated memory, which the cycle models take too.

    - `latency` is the least number of cycles from a read burst's address to its first beat, and from a write burst's
      last beat to its response.
    - `bandwidth` is the share of cycles on which reads can move a beat, and likewise writes. Those cycles are evenly
      spread, and one that is not used is lost.
    - `bursts` is the most reads that may be in flight, and the most writes; by default, any number. A burst is in
      flight from its address to its last read beat or its response.

    The memory takes an address on every cycle until that limit is reached. Write data waits only if its burst would be
    one too many.
    """

    latency: int = 40
    bandwidth: float = 1.0
    bursts: int | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.latency <= MAX_LATENCY or self.latency % 1:
            raise InputError(f"the memory's latency is {self.latency}; give 1 to {MAX_LATENCY:,} whole cycles")
        if not MIN_BANDWIDTH <= self.bandwidth <= 1:
            raise InputError(f"the memory's bandwidth is {self.bandwidth}; give {MIN_BANDWIDTH} to 1 beat a cycle")
        if self.bursts is not None and (not 1 <= self.bursts <= MAX_BURSTS or self.bursts % 1):
            raise InputError(f"the memory takes {self.bursts} bursts at once; give 1 to {MAX_BURSTS:,}")

    @property
    def report(self) -> dict[str, Any]:
        return {f"memory_{key}": value for key, value in asdict(self).items()}


DEFAULT_MEMORY = MemoryTiming()


def memory_text(report: Mapping[str, Any]) -> str:
    """In words, what `MemoryTiming.report` put in a report."""
    latency, bandwidth, bursts = (report[key] for key in DEFAULT_MEMORY.report)
    slow = f", a beat on {bandwidth:.1%} of cycles" * (bandwidth < 1)
    return f"{latency} cycles of memory latency{slow}" + (f" and at most {bursts} bursts in flight" if bursts else "")


@dataclass(frozen=True)
class Place:
    """Where a tensor lies in memory.

    `address` is that of its first element. `strides` has, for each axis, the bytes from one index to the next.
    """

    address: int
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Traffic:
    """A prediction for one job. Bytes are counted in whole beats."""

    cycles: int
    bytes_read: int
    bytes_written: int
    bottleneck: str
