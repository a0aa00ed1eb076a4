"""The FPGA families: how Yosys is run for each, what its cells count as, and how many each part has."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ropewalk.base.errors import InputError
from ropewalk.hardware.resources import Resources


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
_XILINX_CELLS = (
    {
        "LUT|INV|SRL|RAM(32|64)X1S": 1,
        "RAM(32|64)X1D|RAM128X1S": 2,
        "RAM(32|64)M$|RAM128X1D|RAM256X1S": 4,
        "RAM32M16|RAM64M8|RAM32X16DR8|RAM64X8SW|RAM256X1D|RAM512X1S": 8,
    },
    {"FD": 1},
    {"DSP48E": 1},
    {"RAMB18": 1, "RAMB36": 2},
)
_CELLS = {
    "ecp5": (
        {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
        {"TRELLIS_FF": 1},
        {"MULT18X18D": 1},
        {"DP16KD|PDPW16KD": 1},
    ),
    "ice40": ({"SB_LUT4": 1}, {"SB_DFF": 1}, {"SB_MAC16": 1}, {"SB_RAM40_4K": 1}),
    "xc7": _XILINX_CELLS,
    "xcup": _XILINX_CELLS,
}
TARGETS = tuple(_CELLS)
DEFAULT_PARTS = {"ecp5": "85F", "ice40": "hx8k", "xc7": "a200t", "xcup": "zu7ev"}

# LUTs, DSPs and block RAMs.
_ECP5 = {"12": (12_144, 28, 32), "25": (24_288, 28, 56), "45": (43_848, 72, 108), "85": (83_640, 156, 208)}
_ICE40 = {
    "hx1k": (1280, 0, 16, "tq144"),
    "lp1k": (1280, 0, 16, "qn84"),
    "hx8k": (7680, 0, 32, "ct256"),
    "lp8k": (7680, 0, 32, "cm81"),
    "up5k": (5280, 8, 30, "sg48"),
}
_XC7 = {
    "s6": (3750, 10, 10),
    "s15": (8000, 20, 20),
    "s25": (14_600, 80, 90),
    "s50": (32_600, 120, 150),
    "s75": (48_000, 140, 180),
    "s100": (64_000, 160, 240),
    "a12t": (8000, 40, 40),
    "a15t": (10_400, 45, 50),
    "a25t": (14_600, 80, 90),
    "a35t": (20_800, 90, 100),
    "a50t": (32_600, 120, 150),
    "a75t": (47_200, 180, 210),
    "a100t": (63_400, 240, 270),
    "a200t": (134_600, 740, 730),
    "k70t": (41_000, 240, 270),
    "k160t": (101_400, 600, 650),
    "k325t": (203_800, 840, 890),
    "k355t": (222_600, 1440, 1430),
    "k410t": (254_200, 1540, 1590),
    "k420t": (260_600, 1680, 1670),
    "k480t": (298_600, 1920, 1910),
    "v585t": (364_200, 1260, 1590),
    "v2000t": (1_221_600, 2160, 2584),
    "vx330t": (204_000, 1120, 1500),
    "vx415t": (257_600, 2160, 1760),
    "vx485t": (303_600, 2800, 2060),
    "vx550t": (346_400, 2880, 2360),
    "vx690t": (433_200, 3600, 2940),
    "vx980t": (612_000, 3600, 3000),
    "vx1140t": (712_000, 3360, 3760),
    "vh580t": (362_800, 1680, 1880),
    "vh870t": (547_600, 2520, 2820),
    "z007s": (14_400, 66, 100),
    "z010": (17_600, 80, 120),
    "z012s": (34_400, 120, 144),
    "z014s": (40_600, 170, 214),
    "z015": (46_200, 160, 190),
    "z020": (53_200, 220, 280),
    "z030": (78_600, 400, 530),
    "z035": (171_900, 900, 1000),
    "z045": (218_600, 900, 1090),
    "z100": (277_400, 2020, 1510),
}
# The CG, EG and EV parts of one size have the same logic. K26 is the Kria module's.
_XCUP = {
    "zu1": (37_440, 216, 216),
    "zu2": (47_232, 240, 300),
    "zu3": (70_560, 360, 432),
    "zu3t": (72_000, 576, 288),
    "zu4": (87_840, 728, 256),
    "zu5": (117_120, 1248, 288),
    "zu6": (214_604, 1973, 1428),
    "zu7": (230_400, 1728, 624),
    "zu9": (274_080, 2520, 1824),
    "zu11": (298_560, 2928, 1200),
    "zu15": (341_280, 3528, 1488),
    "zu17": (423_403, 1590, 1592),
    "zu19": (522_720, 1968, 1968),
    "k26": (117_120, 1248, 288),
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
        pattern = rf"(?:(?:lfe5)?(u|um|um5g)-)?({'|'.join(_ECP5)})[fk](?:-([678])(?:[a-z]{{2}}\w*)?)?"
        found = re.fullmatch(pattern, name)
        kind, size, speed = (found[1] or "u", found[2], found[3] or "8") if found else ("", "", "")
        if not found or (size == "12" and kind != "u") or (kind == "um5g" and speed != "8"):
            more = ", with -6, -7 or -8 for the speed; from 25F, UM- or, at speed 8, UM5G- may come first"
            raise _unknown(part, [f"{size}F" for size in _ECP5], more)
        luts, dsps, brams = _ECP5[size]
        routing = (f"--{size}k" if kind == "u" else f"--{kind}-{size}k", "--speed", speed)
        capacity = Resources(luts, luts, dsps, brams)
        return Part(family, f"LFE5{kind.upper()}-{size}F-{speed}", capacity, "synth_ecp5", routing)
    if family == "ice40":
        if not (found := re.fullmatch(rf"(?:ice40-?)?({'|'.join(_ICE40)})(?:-\w+)?", name)):
            raise _unknown(part, list(_ICE40))
        luts, dsps, brams, package = _ICE40[found[1]]
        synthesis, routing = "synth_ice40" + " -dsp" * bool(dsps), (f"--{found[1]}", "--package", package)
        return Part(family, f"iCE40{found[1].upper()}", Resources(luts, luts, dsps, brams), synthesis, routing)
    prefix, sizes = ("xc7", _XC7) if family == "xc7" else ("xc", _XCUP)
    # Longest first, so that zu3t is not taken for a zu3.
    choices = "|".join(sorted(sizes, key=len, reverse=True))
    if not (found := re.fullmatch(rf"(?:{prefix})?(({choices})(?:cg|eg|ev)?)(?:[-a-z][-\w]*)?", name)):
        raise _unknown(part, list(sizes))
    luts, dsps, brams = sizes[found[2]]
    synthesis = f"synth_xilinx -family {family} -flatten -noiopad -noclkbuf"
    return Part(family, (prefix + found[1]).upper(), Resources(luts, 2 * luts, dsps, brams), synthesis)


def _unknown(part: str | None, names: list[str], more: str = "") -> InputError:
    return InputError(f'--part: this family has no part named "{part}"; its parts are {", ".join(names)}{more}')
