"""Tile memories: which box of a tensor each one holds, and where in its banks each element lies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice, product

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.hardware.bus import Bus
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Access, Affine
from ropewalk.spacetime import bus_timing, latency
from ropewalk.spacetime.flows import Flow, Movement
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.streams import lane_digits
from ropewalk.spacetime.sum_mapping import SumMapping

# A shallower bank is left to synthesis, which makes it of LUTs.
BLOCK_RAM_ROWS = 64
# A slice of a box that is still arriving is read once the next has arrived too, so that the test can be registered.
SLICES_AHEAD = 2

# Where each element of a beat lies in a box, from the first.
Lanes = tuple[tuple[int, ...], ...]
Moves = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Dimension:
    """A side of a box. A step along it moves each of the tensor's `axes` by the number beside it."""

    index: Affine
    axes: Moves
    # The least index in the first tile, and how many a tile spans.
    low: int
    extent: int

    def factor(self, loop: str) -> int:
        return dict(self.index.terms).get(loop, 0)


@dataclass(frozen=True)
class Box:
    """What a tile touches of a tensor. `origin` is the tensor's index where every dimension's is 0."""

    access: Access
    dimensions: tuple[Dimension, ...]
    origin: tuple[int, ...]
    lanes: Lanes


@dataclass(frozen=True)
class TileMemory:
    """Two halves, each holding a box with an element at the sum of pitch x coordinate, in bank address mod `banks`.

    There is a box for each of the kernel's variants. With `padded`, the tensor's shape is set apart from the
    bounds, and what lies outside it reads as zero.
    """

    flow: Flow
    boxes: tuple[Box, ...]
    padded: bool
    pitches: tuple[int, ...]
    banks: int
    half: int

    @property
    def element_bytes(self) -> int:
        return self.flow.type.storage.itemsize

    @property
    def rows(self) -> int:
        return 2 * self.half // self.banks

    @property
    def extents(self) -> tuple[int, ...]:
        return _extents(self.boxes)

    @property
    def row_side(self) -> int | None:
        """The side that steps from one row of a box to the next, if a box has several.

        Where rows follow each other in memory with no gap, those along this side move as one run. That needs each bus
        word to go to consecutive places here: either the rows are as long as their pitch, or they are whole words.
        """
        return max((n for n, extent in enumerate(self.extents[:-1]) if extent > 1), default=None)

    @property
    def row_bytes(self) -> int:
        return self.extents[-1] * self.element_bytes

    @property
    def longest_run(self) -> int:
        return self.row_bytes * (1 if self.row_side is None else self.extents[self.row_side])

    def address(self, coordinates: Sequence[int]) -> int:
        return sum(pitch * x for pitch, x in zip(self.pitches, coordinates, strict=True))


@dataclass(frozen=True)
class Tiling:
    """An array with its tile memories and its bus: all that its accelerator depends on."""

    mapping: SumMapping
    bus: Bus
    inputs: tuple[TileMemory, ...]
    output: TileMemory
    strides: tuple[str, ...]
    variants: tuple[tuple[int, ...], ...]

    @property
    def memories(self) -> tuple[TileMemory, ...]:
        return (*self.inputs, self.output)

    def sliced_level(self, memory: TileMemory) -> int | None:
        """The outermost digit of a tile, if it takes this box a slice at a time, in the order in which they arrive.

        The core then starts on the box before it is whole.
        """
        digits, flow = self.mapping.digits, memory.flow
        level = next((n for n, digit in enumerate(digits) if (digit.extent or 1) > 1), None)
        if level is None or flow not in self.mapping.operands or flow.movement is Movement.RESIDENT or memory.padded:
            return None
        in_order = all(box.dimensions[0].index.lone_loop == digits[level].loop for box in memory.boxes)
        return level if in_order and len(memory.pitches) > 1 and (digits[level].extent or 1) > SLICES_AHEAD else None

    @cached_property
    def checked(self) -> tuple[TileMemory, ...]:
        """A memory for each access, whose bytes must all have an address."""
        return tuple({tuple(x.access for x in memory.boxes): memory for memory in self.memories}.values())

    @property
    def result_fifo_depth(self) -> int:
        return latency.credit_fifo_depth(self.mapping.transit)

    @property
    def on_chip_bytes(self) -> int:
        """Every RAM: tiles, sums, resident words, the core's output FIFO and the two queues of open runs."""
        mapping, output = self.mapping, self.mapping.output_port
        bits = sum(2 * memory.half * memory.flow.type.bits for memory in self.memories)
        bits += mapping.accumulators * mapping.output.type.bits
        bits += sum(2 * f.depth * f.lanes * mapping.chain(f) * f.lane_bits for f in mapping.residents)
        bits += self.result_fifo_depth * (output.lanes * output.lane_bits + 1)
        return bits // 8 + 2 * bus_timing.OPEN_RUNS * 8


def tile_kernel(kernel: Kernel, mapping: Mapping, bus: Bus) -> Tiling:
    assert isinstance(mapping, SumMapping)

    def memory(flow: Flow, accesses: Sequence[Access]) -> TileMemory:
        written = flow.access == kernel.output
        boxes = tuple(_box(mapping, replace(flow, access=x), written) for x in accesses)
        lanes = tuple(box.lanes for box in boxes)
        banks = _least_banks(lanes, bus.bytes // flow.type.storage.itemsize)
        if banks is None:
            raise InputError(
                f"spacetime: a beat of {flow.access} needs more than {limits.BANKS} memory banks; "
                "use fewer PEs or SIMD lanes on its loops"
            )
        extents = _extents(boxes)
        pitches = _pitches(lanes, extents, banks)
        assert pitches
        half = -(-pitches[0] * extents[0] // banks) * banks
        return TileMemory(flow, boxes, not written and flow.access.tensor in kernel.shapes, pitches, banks, half)

    *factors, outputs = zip(*(statement.accesses for (statement,) in kernel.variants.values()), strict=True)
    inputs = [*map(memory, mapping.operands, factors), *([memory(mapping.initial, outputs)] if mapping.initial else [])]
    inputs += [memory(flow, [flow.access] * len(outputs)) for flow in mapping.stage_inputs]
    return Tiling(
        mapping, bus, tuple(inputs), memory(mapping.output_port, outputs), kernel.strides, tuple(kernel.variants)
    )


def _box(mapping: Mapping, flow: Flow, written: bool) -> Box:
    """An input's box has the tensor's axes. The output's has its loops, so that it has no element left unwritten."""
    subscripts = flow.access.subscripts
    sides: list[tuple[Affine, Moves]] = [(subscript, ((axis, 1),)) for axis, subscript in enumerate(subscripts)]
    origin = (0,) * len(subscripts)
    if written:
        moves = {
            loop: tuple((axis, n) for axis, x in enumerate(subscripts) for used, n in x.terms if used == loop)
            for loop in filter(flow.access.uses, mapping.loops)
        }
        loops = sorted(moves, key=lambda loop: (moves[loop][0][0], moves[loop][0][1] == 1))
        sides = [(Affine(((loop, 1),)), moves[loop]) for loop in loops] or [(Affine(), ())]
        origin = tuple(subscript.offset for subscript in subscripts)

    reaches = [index.reach(mapping.tiles) for index, _ in sides]
    dimensions = tuple(Dimension(*side, x.start, x.stop - x.start) for side, x in zip(sides, reaches, strict=True))
    digits = tuple(
        (tuple(side.factor(x.loop) * x.weight for side in dimensions), x.extent or 1)
        for x in lane_digits(mapping, flow)
    )
    return Box(flow.access, dimensions, origin, _lanes(digits, len(dimensions)))


@cache
def _lanes(digits: tuple[tuple[tuple[int, ...], int], ...], rank: int) -> Lanes:
    lanes: Lanes = ((0,) * rank,)
    for step, count in digits:
        lanes = tuple(tuple(x + n * dx for x, dx in zip(at, step, strict=True)) for at in lanes for n in range(count))
    return lanes


def _extents(boxes: Sequence[Box]) -> tuple[int, ...]:
    return tuple(max(side.extent for side in sides) for sides in zip(*(box.dimensions for box in boxes), strict=True))


@cache
def _least_banks(lanes: tuple[Lanes, ...], per_word: int) -> int | None:
    """A bus word takes one cycle too, so there are at least as many banks as it has elements."""
    banks = max(per_word, *(1 << (len(set(beat)) - 1).bit_length() for beat in lanes))
    while banks <= limits.BANKS:
        if _pitches(lanes, (1,) * len(lanes[0][0]), banks):
            return banks
        banks *= 2
    return None


def _paddings(lanes: tuple[Lanes, ...], extents: Sequence[int], banks: int) -> Iterator[tuple[int, ...]]:
    """Pitches, the least padded first. Those of the dimensions that a beat spans take every residue."""
    spanned = [n for n in range(len(extents) - 1) if any(at[n] for beat in lanes for at in beat)]
    # With more than two to choose, the outer ones keep a residue of 0.
    free, fixed = spanned[-2:], spanned[:-2]
    for pads in product(range(banks), repeat=len(free)):
        padding, pitches = dict(zip(reversed(free), pads, strict=True)), [1]
        for n in reversed(range(len(extents) - 1)):
            least = pitches[0] * extents[n + 1]
            pitches.insert(0, least + (-least % banks if n in fixed else padding.get(n, 0)))
        yield tuple(pitches)


def _pitches(lanes: tuple[Lanes, ...], extents: Sequence[int], banks: int) -> tuple[int, ...] | None:
    """The least padded with which each bank holds at most one of a beat's different elements."""
    beats, paddings, count = [np.array(list(set(beat))).T for beat in lanes], _paddings(lanes, extents, banks), 2
    while tried := list(islice(paddings, count := 4 * count)):
        residues = np.array([[pitch % banks for pitch in pitches] for pitches in tried])
        apart = np.all([np.diff(np.sort(residues @ beat % banks)).all(axis=1) for beat in beats], axis=0)
        if apart.any():
            return tried[apart.argmax()]
    return None
