"""What Yosys makes of registers, RAMs and rotators."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import ceil

_SHIFT_REGISTER = range(3, 33)
# Width and depth of four LUTs as RAM, and of a block RAM with how many of 18 Kb it is.
_LUT_RAMS = ((6, 32), (3, 64))
_BLOCK_RAMS = tuple(
    (wide, blocks * 16384 // (wide - wide // 9), blocks)
    for blocks in (1, 2)
    for wide in (1, 2, 4, 9, 18, 36, 72)
    if wide <= 36 * blocks
)
# A rotator takes a LUT for each two-way multiplexer, less this many for each output. In a tree, one LUT takes three.
_SAVED_MUXES, _TREE_MUX = 0.65, 1 / 3


@dataclass(slots=True)
class Cost:
    luts: float = 0
    ffs: float = 0
    dsps: int = 0
    brams: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.luts + other.luts, self.ffs + other.ffs, self.dsps + other.dsps, self.brams + other.brams)

    def __rmul__(self, count: int) -> "Cost":
        return Cost(count * self.luts, count * self.ffs, count * self.dsps, count * self.brams)


def total(costs: Iterable[Cost]) -> Cost:
    return sum(costs, Cost())


def bits_for(count: int) -> int:
    return (count - 1).bit_length()


def registers(bits: float) -> Cost:
    return Cost(0, bits)


def logic(bits: float, luts_per_bit: float = 1) -> Cost:
    """A register, and what computes its next value."""
    return Cost(bits * luts_per_bit, bits)


def skid_buffer(bits: int) -> Cost:
    return Cost(bits + 3, 2 * bits + 2)


def delay(bits: int, cycles: int) -> Cost:
    if cycles < _SHIFT_REGISTER.start:
        return Cost(0, bits * cycles)
    return Cost(bits * ceil(cycles / _SHIFT_REGISTER[-1]))


@lru_cache(4096)
def skew(bits: int, lines: int, first: int, hop: int) -> Cost:
    """A delay for each line, a hop longer than the last."""
    return total(delay(bits, first + n * hop) for n in range(lines))


@lru_cache(4096)
def ram(bits: int, depth: int, *, registered: bool = True, block: bool = False) -> Cost:
    """One write port and one read port, in the cells that have the lowest price in Yosys's library for xc7."""
    if depth == 1 and not block:
        return registers(bits * (1 + registered))
    offers = []
    for wide, deep in () if block else _LUT_RAMS:
        stacked, cells = ceil(depth / deep), ceil(bits / wide)
        cost = Cost(4 * stacked * cells, bits * registered)
        offers.append((stacked * (cells + 7 * bits / wide), stacked, cost))
    for wide, deep, blocks in _BLOCK_RAMS if registered else ():
        stacked = ceil(depth / deep)
        # Bytes are written one by one, so the parts of a stack can lie side by side in a word.
        cells = ceil(stacked * ceil(bits / 9) / (wide // 9)) if wide >= 9 else stacked * ceil(bits / wide)
        offers.append((cells * (128 * blocks + 1), stacked, Cost(0, bits_for(stacked), brams=cells * blocks)))
    _, stacked, cost = min(offers, key=lambda x: x[0] + (x[1] > 1) * ((x[1] - 1) * bits + x[1]) / 2)
    return cost + Cost((stacked > 1) * (bits * ceil((stacked - 1) / 3) + stacked))


def scatter(bits: int, sources: list[int]) -> Cost:
    """A rotator and its register. Equal sources share their multiplexers."""
    muxes, count = 0, len(sources)
    for level in reversed(range(bits_for(count))):
        pairs = list(zip(sources, sources[-(1 << level) :] + sources, strict=False))
        numbers = {pair: n for n, pair in enumerate(pairs)}
        muxes += sum(a != b for a, b in numbers)
        sources = [numbers[pair] for pair in pairs]
    outputs = len(set(sources))
    return Cost(bits * (muxes - (muxes > outputs) * outputs * _SAVED_MUXES), bits * outputs)


def gather(bits: int, count: int, wanted: set[int]) -> Cost:
    """A rotator of which only some outputs are used."""
    mesh, saved, muxes = len(wanted) * bits_for(count), (count > 2) * len(wanted) * _SAVED_MUXES, 0
    for level in range(bits_for(count)):
        muxes += len(wanted)
        wanted = wanted | {(n + (1 << level)) % count for n in wanted}
    return Cost(bits * (mesh - saved + (muxes - mesh) * _TREE_MUX))
