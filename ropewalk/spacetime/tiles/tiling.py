"""Tile memories: which box of a tensor each one holds, and where in its banks each cell lies.

A cell is an element or, of a packed type, the elements that share their bytes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import gcd

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.hardware.bus import Bus
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Access, Affine
from ropewalk.spacetime import banking, bus_timing
from ropewalk.spacetime.banking import Lanes
from ropewalk.spacetime.flows import Flow, Movement
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.streams import beat_digits, lane_digits
from ropewalk.spacetime.sum_mapping import SumMapping

# A shallower bank is left to synthesis, which makes it of LUTs.
BLOCK_RAM_ROWS = 64
# A slice of a box that is still arriving is read once the next has arrived too, so that the test can be registered.
SLICES_AHEAD = 2

Moves = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Dimension:
    """A side of a box. A step along it moves each of the tensor's `axes` by the number beside it.

    Along the cells of a packed type, a step is a cell of `granule` elements, and the side is whole cells.
    """

    index: Affine
    axes: Moves
    # The least index in the first tile, and how many a tile spans.
    low: int
    extent: int
    granule: int = 1

    def factor(self, loop: str) -> int:
        return dict(self.index.terms).get(loop, 0)


@dataclass(frozen=True)
class Box:
    """What a tile touches of a tensor. `origin` is the tensor's index where every dimension's is 0.

    `phases` are the places in a cell at which a beat can start. `tile` has the tile's size on each loop, and a cell
    lies at the sum of pitch x coordinate.
    """

    access: Access
    dimensions: tuple[Dimension, ...]
    origin: tuple[int, ...]
    lanes: Lanes
    phases: range
    tile: tuple[tuple[str, int], ...]
    pitches: tuple[int, ...] = ()

    def address(self, coordinates: Sequence[int]) -> int:
        return sum(pitch * x for pitch, x in zip(self.pitches, coordinates, strict=True))

    def step(self, side: Dimension, loop: str) -> int:
        """How far the box moves on this side from one tile of a loop to the next."""
        return side.factor(loop) * dict(self.tile)[loop]

    def find(self, lane: tuple[int, ...], phase: int) -> tuple[tuple[int, ...], int]:
        """The cell that holds an element of a beat, from the cell of its first; and the element's place in it."""
        cell, place = divmod(phase + lane[-1], self.dimensions[-1].granule)
        return (*lane[:-1], cell), place

    @cached_property
    def cells(self) -> Lanes:
        """Those that a beat may touch."""
        if self.dimensions[-1].granule == 1:
            return self.lanes
        return tuple(dict.fromkeys(self.find(lane, phase)[0] for lane in self.lanes for phase in self.phases))


@dataclass(frozen=True)
class TileMemory:
    """Two halves, each holding a box. A cell is in the bank of its address mod `banks`.

    For each shape of tile, there is a box for each of the kernel's variants. With `padded`, the tensor's shape is set
    apart from the bounds, and what lies outside it reads as zero.
    """

    flow: Flow
    boxes: tuple[Box, ...]
    padded: bool
    banks: int
    half: int
    # The most cells that end in one bus word.
    per_word: int

    @property
    def rank(self) -> int:
        return len(self.boxes[0].dimensions)

    @property
    def cell_bytes(self) -> int:
        """Of the widest type that a job may choose."""
        return self.flow.type.cell_bytes

    @property
    def in_blocks(self) -> bool:
        """Blocks lie across bus words, and take a cycle more to unpack."""
        return self.flow.type.scale_bits > 0

    @property
    def joins_blocks(self) -> bool:
        """Whether at most one block ends in a bus word, so that a row of them may end anywhere."""
        return self.in_blocks and self.per_word == 1

    @property
    def bits(self) -> int:
        return 2 * self.half * self.flow.type.cell_bits

    @property
    def rows(self) -> int:
        return 2 * self.half // self.banks

    @cached_property
    def extents(self) -> tuple[int, ...]:
        """In cells."""
        return _extents(self.boxes)

    @property
    def element_extents(self) -> tuple[int, ...]:
        return (*self.extents[:-1], self.extents[-1] * self.flow.type.per_cell)

    @cached_property
    def row_side(self) -> int | None:
        """The side that steps from one row of a box to the next, if a box has several.

        Where rows follow each other in memory with no gap, those along this side move as one run. That needs each bus
        word to go to consecutive places here: the rows are as long as their pitch, or they are whole words of scalars,
        or the memory `joins_blocks`.
        """
        return max((n for n, extent in enumerate(self.extents[:-1]) if extent > 1), default=None)

    @property
    def row_bytes(self) -> int:
        return self.extents[-1] * self.cell_bytes

    @property
    def longest_run(self) -> int:
        return self.row_bytes * (1 if self.row_side is None else self.extents[self.row_side])


@dataclass(frozen=True)
class Tiling:
    """An array with its tile memories and its bus: all that its accelerator depends on."""

    mapping: SumMapping
    bus: Bus
    inputs: tuple[TileMemory, ...]
    output: TileMemory
    strides: tuple[str, ...]
    variants: tuple[tuple[int, ...], ...]
    # The one of the mapping's shapes that its digits are.
    shape: int = 0

    @cached_property
    def shaped(self) -> tuple["Tiling", ...]:
        return tuple(replace(self, mapping=x, shape=n) for n, x in enumerate(self.mapping.shaped))

    def box(self, memory: TileMemory, variant: tuple[int, ...]) -> Box:
        return memory.boxes[self.shape * len(self.variants) + self.variants.index(variant)]

    @property
    def memories(self) -> tuple[TileMemory, ...]:
        return (*self.inputs, self.output)

    def sliced_level(self, memory: TileMemory) -> int | None:
        """The outermost digit of a tile, if it takes this box a slice at a time, in the order in which they arrive.

        The core then starts on the box before it is whole.
        """
        digits, flow = self.mapping.digits, memory.flow
        level = next((n for n, digit in enumerate(digits) if (digit.extent or 1) > 1), None)
        is_streamed = flow in self.mapping.operands and flow.movement is not Movement.RESIDENT
        if level is None or not is_streamed or memory.padded or self.mapping.shapes:
            return None
        in_order = all(box.dimensions[0].index.lone_loop == digits[level].loop for box in memory.boxes)
        return level if in_order and memory.rank > 1 and (digits[level].extent or 1) > SLICES_AHEAD else None

    @cached_property
    def checked(self) -> tuple[TileMemory, ...]:
        """A memory for each access, whose bytes must all have an address."""
        return tuple({tuple(x.access for x in memory.boxes): memory for memory in self.memories}.values())

    @property
    def on_chip_bytes(self) -> int:
        """Every RAM: tiles, sums, resident words, the core's output FIFO and the two queues of open runs."""
        mapping, output = self.mapping, self.mapping.output if self.mapping.turns > 1 else self.mapping.output_port
        bits = sum(memory.bits for memory in self.memories)
        bits += mapping.accumulators * mapping.output.type.bits
        bits += sum(2 * f.depth * f.lanes * mapping.chain(f) * f.lane_bits for f in mapping.residents)
        bits += mapping.queue_depth * (output.lanes * output.lane_bits + 1)
        return bits // 8 + 2 * bus_timing.OPEN_RUNS * 8


def _tile_by_tile(mapping: SumMapping) -> SumMapping:
    """Loads each resident input for every tile, as a load for a later one would wait behind boxes that have no room."""
    levels = len(mapping.loops)

    def reloaded(flow: Flow) -> Flow:
        return replace(flow, window=max(flow.window, levels)) if flow.movement is Movement.RESIDENT else flow

    zero_points = {name: reloaded(flow) for name, flow in mapping.zero_points.items()}
    operands = tuple(map(reloaded, mapping.operands))
    return replace(mapping, operands=operands, zero_points=zero_points, tile_levels=levels)


def tile_kernel(kernel: Kernel, mapping: Mapping, bus: Bus) -> Tiling:
    assert isinstance(mapping, SumMapping)
    for flow in (x for x in (*mapping.input_ports, mapping.output_port) if x.type.storage.itemsize > bus.bytes):
        raise InputError(f"bus.width: {flow.name} is {flow.type}, which needs a bus of 64 bits or more; raise it")
    mapping = _tile_by_tile(mapping)
    if mapping.working_type.is_float and (mapping.bias or mapping.scale):
        # More lanes of float arithmetic than fill a bus word would only wait for the bus.
        port = mapping.output_port
        mapping = replace(mapping, turns=-(-port.lanes * port.words * port.type.cell_bytes // bus.bytes))

    def memory(flow: Flow, accesses: Sequence[Access]) -> TileMemory:
        written = flow.access == kernel.output
        shapes = [[_box(shape, replace(flow, access=x), written) for x in accesses] for shape in mapping.shaped]
        lanes = tuple(box.cells for box in shapes[0])
        per_word = max(-(-bus.bytes // x.cell_bytes) for x in flow.type.options)
        banks = banking.least_banks(lanes, per_word)
        if banks is None:
            raise InputError(
                f"spacetime: a beat of {flow.access} needs more than {limits.BANKS} memory banks; "
                "use fewer PEs or SIMD lanes on its loops"
            )
        boxes, half = [], 0
        for shape in shapes:
            extents = _extents(shape)
            pitches = banking.pitches(lanes, extents, banks)
            boxes += [replace(box, pitches=pitches) for box in shape]
            half = max(half, -(-pitches[0] * extents[0] // banks) * banks)
        return TileMemory(
            flow, tuple(boxes), not written and flow.access.tensor in kernel.shapes, banks, half, per_word
        )

    *factors, outputs = zip(*(statement.accesses for (statement,) in kernel.variants.values()), strict=True)
    inputs = [*map(memory, mapping.operands, factors), *([memory(mapping.initial, outputs)] if mapping.initial else [])]
    inputs += [memory(flow, [flow.access] * len(outputs)) for flow in mapping.input_ports[len(inputs) :]]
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
    phases = range(1)
    if (size := flow.type.per_cell) > 1:
        last, before = dimensions[-1], dimensions[-1].low % size
        whole = replace(last, low=last.low - before, extent=-(-(last.extent + before) // size) * size, granule=size)
        step = gcd(size, *(last.factor(x.loop) * x.weight for x, _ in beat_digits(mapping, flow)))
        dimensions, phases = (*dimensions[:-1], whole), range(last.index.offset % step, size, step)
    digits = tuple(
        (tuple(side.factor(x.loop) * x.weight for side in dimensions), x.extent or 1)
        for x in lane_digits(mapping, flow)
    )
    return Box(
        flow.access, dimensions, origin, banking.lanes_of(digits, len(dimensions)), phases, (*mapping.tiles.items(),)
    )


def _extents(boxes: Sequence[Box]) -> tuple[int, ...]:
    sides = zip(*(box.dimensions for box in boxes), strict=True)
    return tuple(max(x.extent // x.granule for x in side) for side in sides)
