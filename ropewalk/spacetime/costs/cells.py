"""What Yosys makes of registers, RAMs and rotators."""

from collections.abc import Iterable
from functools import lru_cache
from math import ceil
from operator import add
from typing import NamedTuple

from ropewalk.hardware.resources import Resources

_SHIFT_REGISTER = range(3, 33)
# From here on, the RTL makes a delay of a RAM.
_DELAY_RAM = 10
# A rotator takes a LUT for each two-way multiplexer, less this many for each output. In a tree, one LUT takes three.
_SAVED_MUXES, _TREE_MUX = 0.65, 1 / 3
# The LUTs of four inputs for one of six in ordinary logic, and for a rotator's multiplexer.
_LUT4S, _LUT4_MUX = 1.33, 1.3


class _Rams(NamedTuple):
    """Yosys's library for a family. Each of the `small` cells has a width, a depth, its LUTs and a price."""

    small: tuple[tuple[int, int, int, float], ...]
    price_by_bit: float
    # Width and depth, and how many of 18 Kb it is.
    blocks: tuple[tuple[int, int, int], ...]
    # Inputs of the multiplexer between stacked cells that one more LUT takes.
    chosen: float


_BLOCKS = tuple((wide, 16384 // (wide - wide // 9), 1) for wide in (1, 2, 4, 9, 18, 36))
_XC7 = _Rams(((6, 32, 4, 1), (3, 64, 4, 1)), 7, (*_BLOCKS, *((x, 2 * y, 2) for x, y, _ in _BLOCKS), (72, 512, 2)), 3)
_ECP5 = _Rams(((4, 16, 6, 4),), 0, _BLOCKS, 1.2)


class Cost:
    """LUTs, flip-flops, DSPs and block RAMs, on xc7 and then on ECP5."""

    __slots__ = ("counts",)

    def __init__(
        self, luts: float = 0, ffs: float = 0, dsps: int = 0, brams: int = 0, *, lut4s: float | None = None
    ) -> None:
        """`lut4s` are the LUTs on ECP5, which have four inputs and not six."""
        self.counts = (luts, ffs, dsps, brams, _LUT4S * luts if lut4s is None else lut4s, ffs, dsps, brams)

    @classmethod
    def of(cls, counts: Iterable[float]) -> "Cost":
        cost = cls.__new__(cls)
        cost.counts = tuple(counts)  # type: ignore[assignment]
        return cost

    def __add__(self, other: "Cost") -> "Cost":
        return Cost.of(map(add, self.counts, other.counts))

    def __rmul__(self, count: float) -> "Cost":
        return Cost.of([count * x for x in self.counts])

    def in_carry_chains(self) -> "Cost":
        """For counters and adders, which take a LUT for each bit whatever its inputs."""
        return Cost.of((*self.counts[:4], self.counts[0], *self.counts[5:]))

    def on(self, family: str) -> Resources:
        return Resources(*map(round, self.counts[4:] if family == "ecp5" else self.counts[:4]))


def on_ecp5(luts: float = 0, ffs: float = 0, dsps: int = 0, brams: int = 0) -> Cost:
    """What only that family needs."""
    return Cost.of((0, 0, 0, 0, luts, ffs, dsps, brams))


def either(xc7: Cost, ecp5: Cost) -> Cost:
    return Cost.of(xc7.counts[:4] + ecp5.counts[4:])


def total(costs: Iterable[Cost]) -> Cost:
    return sum(costs, Cost())


def bits_for(count: int) -> int:
    return (count - 1).bit_length()


def registers(bits: float) -> Cost:
    return Cost(0, bits)


def logic(bits: float, luts_per_bit: float = 1) -> Cost:
    """A register, and what computes its next value."""
    return Cost(bits * luts_per_bit, bits, lut4s=bits * luts_per_bit)


def skid_buffer(bits: int) -> Cost:
    return Cost(bits + 3, 2 * bits + 2, lut4s=bits + 3)


def delay(bits: int, cycles: int) -> Cost:
    """Only xc7 makes shift registers of its LUTs."""
    plain = registers(bits * cycles)
    if cycles < _SHIFT_REGISTER.start:
        return plain
    if cycles >= _DELAY_RAM and bits >= 8:
        plain = ram(bits, 1 << (cycles - 2).bit_length()) + registers(bits)
    return either(Cost(bits * ceil(cycles / _SHIFT_REGISTER[-1])), plain)


@lru_cache(4096)
def skew(bits: int, lines: int, first: int, hop: int) -> Cost:
    """A delay for each line, a hop longer than the last."""
    return total(delay(bits, first + n * hop) for n in range(lines))


@lru_cache(4096)
def ram(bits: int, depth: int, *, registered: bool = True, block: bool = False) -> Cost:
    """One write port and one read port, in the cells that have the lowest price in Yosys's library."""
    if depth == 1 and not block:
        return registers(bits * (1 + registered))
    return either(*(_ram(library, bits, depth, registered, block) for library in (_XC7, _ECP5)))


def _ram(library: _Rams, bits: int, depth: int, registered: bool, block: bool) -> Cost:
    offers = []
    for wide, deep, luts, price in () if block else library.small:
        stacked, cells = ceil(depth / deep), ceil(bits / wide)
        cost = Cost(luts * stacked * cells, bits * registered, lut4s=luts * stacked * cells)
        offers.append((stacked * (price * cells + library.price_by_bit * bits / wide), stacked, cost))
    for wide, deep, blocks in library.blocks if registered else ():
        stacked = ceil(depth / deep)
        # Bytes are written one by one, so the parts of a stack can lie side by side in a word.
        cells = ceil(stacked * ceil(bits / 9) / (wide // 9)) if wide >= 9 else stacked * ceil(bits / wide)
        offers.append((cells * (128 * blocks + 1), stacked, Cost(0, bits_for(stacked), brams=cells * blocks)))
    _, stacked, cost = min(offers, key=lambda x: x[0] + (x[1] > 1) * ((x[1] - 1) * bits + x[1]) / 2)
    choice = (stacked > 1) * (bits * ceil((stacked - 1) / library.chosen) + stacked)
    return cost + Cost(choice, lut4s=choice)


def scatter(bits: int, sources: list[int]) -> Cost:
    """A rotator and its register. Equal sources share their multiplexers."""
    muxes, count = 0, len(sources)
    for level in reversed(range(bits_for(count))):
        pairs = list(zip(sources, sources[-(1 << level) :] + sources, strict=False))
        numbers = {pair: n for n, pair in enumerate(pairs)}
        muxes += sum(a != b for a, b in numbers)
        sources = [numbers[pair] for pair in pairs]
    outputs = len(set(sources))
    return Cost(
        bits * (muxes - (muxes > outputs) * outputs * _SAVED_MUXES), bits * outputs, lut4s=bits * muxes * _LUT4_MUX
    )


def gather(bits: int, count: int, wanted: set[int]) -> Cost:
    """A rotator of which only some outputs are used."""
    mesh, saved, muxes = len(wanted) * bits_for(count), (count > 2) * len(wanted) * _SAVED_MUXES, 0
    for level in range(bits_for(count)):
        muxes += len(wanted)
        wanted = wanted | {(n + (1 << level)) % count for n in wanted}
    return Cost(bits * (mesh - saved + (muxes - mesh) * _TREE_MUX), lut4s=bits * muxes * _LUT4_MUX)
