"""The boards, each a target of litex-boards with its options."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ropewalk.base.errors import InputError


@dataclass(frozen=True)
class Board:
    """`target` is a module of `litex_boards.targets`, and `options` go to its `BaseSoC`."""

    name: str
    target: str
    clock_mhz: float
    family: str | None
    part: str
    # As openFPGALoader names the board.
    loader: str
    # As nextpnr names the chip's package. A board without one is built by its maker's tools.
    package: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    # From the DRAM's data sheet. LiteDRAM counts it in clocks of the fastest DDR3, which at our rate is far longer.
    refresh_ns: int | None = None

    @property
    def has_ethernet(self) -> bool:
        return "with_etherbone" in self.options

    @property
    def build_options(self) -> dict[str, bool]:
        """For whoever runs LiteX's own script, which would else pass over a missed clock."""
        return {"timingstrict": True} if self.package else {}


_ETHERNET = {"with_etherbone": True}
_ROWS = (
    Board("ecpix5", "lambdaconcept_ecpix5", 75, "ecp5", "LFE5UM5G-85F-8", "ecpix5", "CABGA554", _ETHERNET, 260),
    Board("ulx3s", "radiona_ulx3s", 50, "ecp5", "LFE5U-85F-6", "ulx3s", "CABGA381", {"device": "LFE5U-85F"}),
    Board("arty", "digilent_arty", 100, "xc7", "a100t", "arty_a7_100t", None, _ETHERNET | {"variant": "a7-100"}, 160),
)
SIMULATED = replace(_ROWS[0], name="sim", family=None, package=None)
BOARDS = {board.name: board for board in (*_ROWS, SIMULATED)}
BAUD_RATE = 1_000_000


def find_board(name: str) -> Board:
    if name.lower() not in BOARDS:
        raise InputError(f'--board: no board named "{name}"; the boards are {", ".join(BOARDS)}')
    return BOARDS[name.lower()]
