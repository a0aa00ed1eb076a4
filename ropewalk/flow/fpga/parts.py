"""The FPGA families: how Yosys is run for each, what its cells count as, and how many each part has."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ropewalk.errors import InputError


class Resources(NamedTuple):
    """`luts` includes those used as memory or in a carry chain. `brams` are of 18 Kb, and on iCE40 of 4 Kb."""

    luts: int
    ffs: int
    dsps: int
    brams: int


@dataclass(frozen=True)
class Part:
    family: str
    name: str
    capacity: Resources
    synthesis: str
    # Empty if nextpnr cannot route for it.
    routing: tuple[str, ...] = ()

    def count(self, cells: Mapping[str, int]) -> Resources:
        return Resources(
            *(
                sum(number * each for cell, number in cells.items() for x, each in kinds.items() if re.match(x, cell))
                for kinds in _CELLS[self.family]
            )
        )


# For each field of `Resources`: the start of a cell's name, and how many it takes.
_CELLS = {
    "ecp5": (
        {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
        {"TRELLIS_FF": 1},
        {"MULT18X18D": 1},
        {"DP16KD|PDPW16KD": 1},
    ),
    "ice40": ({"SB_LUT4": 1}, {"SB_DFF": 1}, {"SB_MAC16": 1}, {"SB_RAM40_4K": 1}),
    "xc7": (
        {"LUT|INV|SRL|RAM(32|64)X1S": 1, "RAM(32|64)X1D|RAM128X1S": 2, "RAM(32|64)M|RAM128X1D|RAM256X1S": 4},
        {"FD": 1},
        {"DSP48E1": 1},
        {"RAMB18": 1, "RAMB36": 2},
    ),
}
TARGETS = tuple(_CELLS)
DEFAULT_PARTS = {"ecp5": "85F", "ice40": "hx8k", "xc7": "a200t"}

_ECP5 = {"12": (12_144, 28, 32), "25": (24_288, 28, 56), "45": (43_848, 72, 108), "85": (83_640, 156, 208)}
_ICE40 = {
    "hx1k": (1280, 0, 16, "tq144"),
    "lp1k": (1280, 0, 16, "qn84"),
    "hx8k": (7680, 0, 32, "ct256"),
    "lp8k": (7680, 0, 32, "cm81"),
    "up5k": (5280, 8, 30, "sg48"),
}
_XC7 = {
    "a15t": (10_400, 45, 50),
    "a35t": (20_800, 90, 100),
    "a50t": (32_600, 120, 150),
    "a75t": (47_200, 180, 210),
    "a100t": (63_400, 240, 270),
    "a200t": (134_600, 740, 730),
    "k70t": (41_000, 240, 270),
    "k160t": (101_400, 600, 650),
    "k325t": (203_800, 840, 890),
    "k410t": (254_200, 1540, 1590),
    "z010": (17_600, 80, 120),
    "z020": (53_200, 220, 280),
    "z030": (78_600, 400, 530),
    "z045": (218_600, 900, 1090),
}


def find_target(target: str) -> str:
    if target.lower() not in TARGETS:
        raise InputError(f'--target: no family named "{target}"; the families are {", ".join(TARGETS)}')
    return target.lower()


def find_part(target: str, part: str | None = None) -> Part:
    """A part by its short name or its maker's, such as 45F or LFE5U-45F-6BG381C. The package does not matter."""
    family = find_target(target)
    name = (part or DEFAULT_PARTS[family]).lower()
    if family == "ecp5":
        found = re.fullmatch(rf"(?:lfe5u(?:m|m5g)?-)?({'|'.join(_ECP5)})[fk](?:-([678])(?:[a-z]{{2}}\w*)?)?", name)
        if not found:
            raise _unknown(part, [f"{size}F" for size in _ECP5], ", with -6, -7 or -8 for the speed")
        size, speed = found[1], found[2] or "8"
        luts, dsps, brams = _ECP5[size]
        routing = (f"--{size}k", "--speed", speed)
        return Part(family, f"LFE5U-{size}F-{speed}", Resources(luts, luts, dsps, brams), "synth_ecp5", routing)
    if family == "ice40":
        if not (found := re.fullmatch(rf"(?:ice40-?)?({'|'.join(_ICE40)})(?:-\w+)?", name)):
            raise _unknown(part, list(_ICE40))
        luts, dsps, brams, package = _ICE40[found[1]]
        synthesis, routing = "synth_ice40" + " -dsp" * bool(dsps), (f"--{found[1]}", "--package", package)
        return Part(family, f"iCE40{found[1].upper()}", Resources(luts, luts, dsps, brams), synthesis, routing)
    if not (found := re.fullmatch(rf"(?:xc7)?({'|'.join(_XC7)})(?:[-a-z][-\w]*)?", name)):
        raise _unknown(part, list(_XC7))
    luts, dsps, brams = _XC7[found[1]]
    synthesis = "synth_xilinx -family xc7 -flatten -noiopad -noclkbuf"
    return Part(family, f"XC7{found[1].upper()}", Resources(luts, 2 * luts, dsps, brams), synthesis)


def _unknown(part: str | None, names: list[str], more: str = "") -> InputError:
    return InputError(f'--part: this family has no part named "{part}"; its parts are {", ".join(names)}{more}')
