"""What a SoC and its host agree on. Addresses here are those of the SoC's own bus."""

from dataclasses import dataclass

REGISTERS_ADDRESS = 0x8000_0000
# A ROM that holds a `Description` as JSON, padded with spaces.
DESCRIPTION_ADDRESS, DESCRIPTION_BYTES = 0x8000_1000, 2048
FORMAT = 1


@dataclass(frozen=True)
class Description:
    """All that a host must know of a SoC, so that it needs no file from the build."""

    format: int
    design: str
    clock_hz: int
    memory_address: int
    memory_bytes: int
    # The memory controller moves a word of so many bytes in so many cycles at best.
    word_bytes: int
    word_cycles: int
    # The addresses of LiteX's control and status registers (CSRs), by name.
    csrs: dict[str, int]
    # The writes that start the DRAM, as address and value. There are none if a CPU does that.
    startup: list[tuple[int, int]]
    # Each lane of 8 data pins reads at one of so many bit slips and delays. No lanes means nothing to choose.
    lanes: int
    bitslips: int
    delays: int
