"""All that a host needs of an accelerator, wherever that is, and the steps of one job in those terms."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from ropewalk.base.errors import HardwareError
from ropewalk.dtypes import Array
from ropewalk.hardware.bus import WORD_BITS
from ropewalk.hardware.registers import COUNTERS, WAITING, WORD_BYTES, RegisterMap, flag

# Cycles from one look at a running job to the next.
SLICE = 8192


class RefusedAccess(HardwareError):
    """A register answered with an error."""


class Transport(Protocol):
    """Memory is addressed as the accelerator sees it, and moves as rows of uint8."""

    memory_bytes: int

    @property
    def is_open(self) -> bool:
        """False after `close`, and once the other end is lost."""

    def read(self, address: int, size: int) -> Array: ...

    def write(self, address: int, data: Array) -> None: ...

    def read_register(self, offset: int) -> int: ...

    def write_register(self, offset: int, word: int) -> None: ...

    def wait(self, cycles: int) -> bool:
        """Whether the interrupt came within so many cycles."""

    def reset(self) -> None:
        """Ends any job. Memory keeps what it holds."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Completion:
    """The registers after a job. `status` equals a `Status`, and `registers` has the design's results by name.

    `counters` has the bus counters and `waiting`. Verilog from before they were added has none.
    """

    status: int
    cycles: int
    registers: Mapping[str, int]
    counters: Mapping[str, int] = field(default_factory=dict)


def run_job(
    transport: Transport,
    registers: RegisterMap,
    writes: Iterable[tuple[int, int]],
    limit: int,
    progress: Callable[[int], None],
) -> Completion:
    """Waits for `limit` cycles at most. `progress` takes those that have passed."""
    offsets = registers.all_offsets
    for offset, word in (*writes, (offsets["control"], flag("control", "start"))):
        transport.write_register(offset, word)
    for waited in range(0, limit, SLICE):
        progress(waited)
        if transport.wait(min(SLICE, limit - waited)):
            break
    else:
        raise HardwareError(f"the design hangs: the watchdog saw no end of the job within {limit:,} cycles")
    status, low, high = map(
        transport.read_register, (offsets["status"], offsets["cycles"], offsets["cycles"] + WORD_BYTES)
    )
    transport.write_register(offsets["state"], flag("state", "done"))
    results = {x.name: transport.read_register(offsets[x.name]) for x in registers.results}
    counters = {}
    with suppress(RefusedAccess):
        counters = {x.name: transport.read_register(offsets[x.name]) for x in (*COUNTERS, WAITING)}
    return Completion(status, high << WORD_BITS | low, results, counters)
