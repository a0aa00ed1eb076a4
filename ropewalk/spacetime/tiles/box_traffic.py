"""What moving one box of a tensor asks of the bus and of the address generator."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from ropewalk.dtypes import Array
from ropewalk.hardware.bus import Place
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime.tiles.tiling import TileMemory, Tiling


class Transfer(NamedTuple):
    beats: float
    bursts: float
    runs: int
    # Rows that the generator walks, and those of them that come before the first run.
    rows: int
    lead: int
    # Of the beats' bytes, those that are wanted.
    bytes: int


class BoxTraffic:
    def __init__(self, tiling: Tiling, memory: TileMemory, kernel: Kernel, place: Place) -> None:
        self.box = tiling.box(memory, kernel.variant)
        self.tiles, self.word = tiling.mapping.tiles, tiling.bus.bytes
        self.element = kernel.types[self.box.access.tensor].cell_bytes if memory.in_blocks else memory.cell_bytes
        self.memory, self.burst = memory, tiling.bus.burst_bytes
        sides = self.box.dimensions
        self.address = place.address + sum(map(int.__mul__, self.box.origin, place.strides))
        self.strides = [sum(place.strides[axis] * n for axis, n in side.axes) for side in sides]
        given = kernel.shapes[self.box.access.tensor] if memory.padded else None
        self.sizes = given or [side.index.reach(kernel.loops).stop for side in sides]
        self.loops = [loop for loop in self.tiles if self.box.access.uses(loop)]
        # Bytes from one tile of each loop to the next.
        self.moves = {
            loop: sum(
                self.tiles[loop] * x.factor(loop) // x.granule * n for x, n in zip(sides, self.strides, strict=True)
            )
            for loop in self.loops
        }
        # A job has hundreds of kinds of tile, but few sizes and alignments of box.
        self._known: dict[tuple[range, ...], Transfer] = {}
        self._moved = cache(self._transfer)
        self._sides = [
            (x.low, x.granule, x.extent, size, stride, [(loop, n * self.tiles[loop]) for loop, n in x.index.terms])
            for x, size, stride in zip(sides, self.sizes, self.strides, strict=True)
        ]
        self._shifting = [(loop, move) for loop, move in self.moves.items() if move % self.burst]

    def transfer(self, tiles: Mapping[str, range]) -> Transfer:
        """For these tiles of each loop: the middle one's size, and the mean over all their alignments."""
        key = tuple([tiles[loop] for loop in self.loops])
        if known := self._known.get(key):
            return known
        address, cut = self.address, []
        for first, granule, extent, size, stride, terms in self._sides:
            middle = first
            for loop, weight in terms:
                span = tiles[loop]
                first, middle = first + weight * span.start, middle + weight * span[len(span) // 2]
            skip = max(-middle // granule, 0)
            cut.append((skip, -(-min(extent, size - middle) // granule) - skip))
            address += (first // granule + skip) * stride
        moves = tuple([(move, len(tiles[loop])) for loop, move in self._shifting if len(tiles[loop]) > 1])
        return self._known.setdefault(key, self._moved(address % self.burst, tuple(cut), moves))

    def _transfer(self, address: int, cut: Sequence[tuple[int, int]], moves: Sequence[tuple[int, int]]) -> Transfer:
        """`cut` has the cells that each side skips and that it moves."""
        skips, counts = map(list, zip(*cut, strict=True))
        if min(counts) < 1:
            return Transfer(beats=1, bursts=1, runs=1, rows=1, lead=0, bytes=0)

        length, along = self.element, self.memory.row_side
        if self.strides[-1] == self.element:
            length, counts[-1], skips[-1] = length * counts[-1], 1, 0
            if along is not None and self.strides[along] == length and self._joins(along, address):
                length, counts[along] = length * counts[along], 1
        steps = [*zip(self.strides, counts, strict=True), *moves]
        walked = [skip + count for skip, count in zip(skips, counts, strict=True)]
        lead = sum(skip * prod(walked[n + 1 :]) for n, skip in enumerate(skips) if skip)
        runs = prod(counts)
        beats, bursts = self._mean_beats(address, steps, length), self._mean_bursts(address, steps, length)
        return Transfer(runs * beats, runs * bursts, runs, prod(walked), lead, runs * length)

    def _joins(self, side: int, address: int) -> bool:
        """Whether rows that touch can move as one run."""
        steps = (stride for stride, extent in zip(self.strides[:-1], self.memory.extents, strict=False) if extent > 1)
        in_words = gcd(address, *steps) % self.word == 0 and not self.memory.in_blocks
        return in_words or self.memory.joins_blocks or self.strides[side] == self.box.pitches[side] * self.element

    def _mean_bursts(self, address: int, steps: Sequence[tuple[int, int]], length: int) -> float:
        """Runs are taken to start equally often at each place that their steps can reach."""
        unit = gcd(self.burst, *(step for step, count in steps if count > 1))
        return 1 + (address % unit + length - 1) // unit * unit / self.burst

    def _mean_beats(self, address: int, steps: Sequence[tuple[int, int]], length: int) -> float:
        shifting = tuple(sorted((step % self.word, count) for step, count in steps if step % self.word and count > 1))
        if not shifting:
            return -(-(address % self.word + length) // self.word)
        offsets = (address % self.word + np.arange(self.word)) % self.word
        return float(_offset_shares(shifting, self.word) @ -(-(offsets + length) // self.word))


@lru_cache(maxsize=1 << 12)
def _offset_shares(steps: tuple[tuple[int, int], ...], word: int) -> Array:
    """How the sums of step x (0 to count - 1) fall on the bytes of a word."""
    if not steps:
        return np.eye(word)[0]
    (step, count), period = steps[0], word // gcd(steps[0][0], word)
    places = np.arange(min(period, count))
    shares = (count - places + period - 1) // period / count
    return shares @ _offset_shares(steps[1:], word)[(np.arange(word) - step * places[:, None]) % word]
