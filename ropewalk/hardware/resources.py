"""What a design takes of an FPGA."""

from typing import NamedTuple


class Resources(NamedTuple):
    """`luts` includes those used as memory or in a carry chain. `brams` are of 18 Kb, and on iCE40 of 4 Kb."""

    luts: int
    ffs: int
    dsps: int
    brams: int
