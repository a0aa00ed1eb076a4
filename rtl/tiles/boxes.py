"""The affine address generator's outer half: for each tile of a job, the box of each tensor that it touches."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import zip_longest

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.hardware.bus import Bus
from ropewalk.rtl.arith.bits import weighted_sum
from ropewalk.rtl.pipeline import Pipeline, delay, one_of
from ropewalk.rtl.systolic.walk import Walk
from ropewalk.rtl.tensor.descriptor import Pattern
from ropewalk.rtl.tiles.settings import Settings
from ropewalk.spacetime.flows import Digit
from ropewalk.spacetime.tiles import timing as tile_timing
from ropewalk.spacetime.tiles.tiling import Box, Dimension, TileMemory


def box_pattern(bus: Bus, memories: tuple[TileMemory, ...]) -> Pattern:
    """A box is one packet. A run's tag names its memory, and says whether it is several rows `joined`."""
    sides = zip_longest(*(memory.extents[::-1] for memory in memories), fillvalue=1)
    counts, tags = tuple(map(max, sides))[::-1], {"memory": range(len(memories)), "joined": 1}
    longest, places = max(x.longest_run for x in memories), max(2 * x.half for x in memories)
    return Pattern(bus, longest, counts, packet_axes=len(counts), tags=tags, places=places, padded=True)


def inside_layout(memory: TileMemory) -> data.StructLayout:
    """The coordinates of a box that lie in the tensor: none, or on each side those from `skip` to `last`."""
    sides = {f"{end}{n}": range(extent) for n, extent in enumerate(memory.element_extents) for end in ("skip", "last")}
    return data.StructLayout({"none": 1, **sides})


class Boxes(wiring.Component):
    """Offers the memories' boxes in turn, each once that memory is `ready`, and `grants` it a half for the box.

    A box that the last tile used too is left out. A tile takes `tile_timing.GEOMETRY` cycles, and one for each memory.
    """

    def __init__(self, memories: tuple[TileMemory, ...], loops: Collection[str], settings: Settings) -> None:
        self.memories, self.settings = memories, settings
        self.loops = [loop for loop in settings.tiling.mapping.tiles if loop in loops]
        self.pattern = box_pattern(settings.tiling.bus, memories)
        super().__init__(
            {
                "start": In(1),
                "finished": Out(1),
                "ready": In(len(memories)),
                "grants": Out(len(memories)),
                "inside": Out(
                    data.StructLayout({n: inside_layout(x) for n, x in zip(self._names, memories, strict=True)})
                ),
                "o": Out(stream.Signature(self.pattern.descriptor)),
            }
        )
        self._constants = [_Constants(memory, self.loops, settings) for memory in memories]

    @property
    def _names(self) -> list[str]:
        return [f"memory{n}" for n in range(len(self.memories))]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        walk = self.settings.walk(
            m, lambda mapping: [(Digit(x, mapping.tiles[x]), True) for x in self.loops], self.start
        )
        count = len(self.memories)
        turn = Signal(count)
        changed = Signal(count, init=-1)
        halves = Signal(count)
        m.d.comb += [
            self.o.valid.eq((turn & changed & self.ready).any()),
            self.grants.eq(Mux(self.o.ready, turn & changed & self.ready, 0)),
        ]
        passes = ~(turn & changed).any() | self.grants.any()
        m.d.comb += walk.ready.eq(turn[-1] & passes)
        arrived = delay(m, self.start, 1, "starting", reset=True) | (walk.moves & ~walk.point.ends[0])
        with m.If(passes):
            m.d.sync += turn.eq(Cat(delay(m, arrived, tile_timing.GEOMETRY, "settled", reset=True), turn))
        with m.If(walk.moves):
            m.d.sync += changed.eq(Cat(walk.leaves_box(memory.flow.access) for memory in self.memories))
        with m.If(walk.moves & walk.point.ends[0]):
            m.d.sync += self.finished.eq(1)
        m.d.sync += halves.eq(halves ^ self.grants)

        boxes = [self._box(m, walk, n, halves[n]) for n in range(count)]
        m.d.comb += [self.o.payload.eq(one_of(turn, boxes)), self.o.payload.ends_job.eq(walk.point.ends[0] & turn[-1])]
        return m

    def _box(self, m: Module, walk: Walk, number: int, half: Value) -> Value:
        """A full tile's box, cut to the tensor. The tile holds still while these stages settle."""
        memory, constants, inside = self.memories[number], self._constants[number], self.inside[self._names[number]]
        box, name = Signal.like(self.o.payload, name=f"box{number}"), memory.flow.name
        bits = len(box.run.address)
        corner = delay(
            m, (constants.corner + walk.follow(f"{name}_moved", bits, constants.steps))[:bits], 1, f"{name}_corner"
        )

        outside = []
        for n in range(memory.rank):
            pipeline, (first, steps, most, extent) = Pipeline(m), constants.sides[n]
            shape = signed(max(len(most), len(first), memory.element_extents[n].bit_length()) + 2)
            low = Signal(shape, name=f"{name}_low{n}")
            m.d.comb += low.eq(first + walk.follow(f"{name}_side{n}_", shape, steps))
            s = pipeline.cut(low=low)
            s = pipeline.cut(before=-s.low if constants.starts_outside[n] else Const(0), room=most - s.low)
            s = pipeline.cut(
                skip=Mux(s.before > 0, s.before, 0)[: len(inside[f"skip{n}"])],
                last=Mux(s.room < extent, s.room, extent - 1)[: len(inside[f"last{n}"])],
                outside=(s.room < 0) | (s.before >= extent),
            )
            m.d.comb += [inside[f"skip{n}"].eq(s.skip), inside[f"last{n}"].eq(s.last)]
            outside.append(s.outside)
        assert pipeline.depth + 1 == tile_timing.GEOMETRY
        m.d.comb += inside.none.eq(Cat(outside).any() & memory.padded)

        # A box outside the tensor fetches one element that nothing reads, so that it ends like any other.
        run, inner, of_size = box.run, memory.rank - 1, partial(self.settings.of_size, memory)
        m.d.comb += [
            run.address.eq(self.settings.address(memory)),
            run.length.eq(of_size(int)),
            run.tag.memory.eq(number),
        ]
        m.d.comb += run.tag.place.eq(Mux(half, memory.half, 0))
        for n in range(memory.rank):
            pitch = self.settings.of_box(memory, partial(_pitch, n, 1))
            side, within = self._axis(box, memory, n), exact_log2(memory.boxes[0].dimensions[n].granule)
            skip, last = inside[f"skip{n}"][within:], inside[f"last{n}"][within:]
            m.d.comb += [side.stride.eq(constants.strides[n]), side.pitch.eq(pitch)]
            with m.If(~inside.none & ~(constants.dense & (n == inner))):
                m.d.comb += [side.skip.eq(skip), side.last.eq(last)]
        length = of_size(lambda size: weighted_sum([(last, size), (skip, -size)], size))[
            : memory.row_bytes.bit_length()
        ]
        with m.If(~inside.none):
            m.d.comb += run.address.eq(corner)
            with m.If(constants.dense):
                m.d.comb += [
                    run.address.eq(corner + of_size(lambda size: weighted_sum([(skip, size)]))),
                    run.length.eq(length),
                    run.tag.place.eq(Mux(half, memory.half, 0) + skip),
                ]
                self._join_rows(m, memory, box, inside, length)
        return delay(m, box.as_value(), 1, f"{name}_box")

    def _axis(self, box: data.View, memory: TileMemory, side: int) -> data.View:
        return box[f"axis{len(self.pattern.counts) - memory.rank + side}"]

    def _join_rows(self, m: Module, memory: TileMemory, box: data.View, inside: data.View, length: Value) -> None:
        """Makes one run of rows that touch, as `TileMemory.row_side` describes."""
        if (side := memory.row_side) is None:
            return
        settings, name, offset = self.settings, memory.flow.name, self.settings.tiling.bus.offset_bits
        *strides, _ = (settings.side_stride(memory, n) for n in range(memory.rank))
        stride, is_short = strides[side][: len(length)], strides[side][len(length) :] == 0
        ragged = Cat(x[:offset] for x, extent in zip(strides, memory.extents, strict=False) if extent > 1)
        pitch = settings.of_size(memory, lambda size: settings.of_box(memory, partial(_pitch, side, size)))
        unpadded = settings.derive(f"{name}_unpadded", is_short & (strides[side] == pitch))
        in_words = settings.derive(f"{name}_in_words", Const(0) if memory.in_blocks else is_short & (ragged == 0))
        joinable = is_short if memory.joins_blocks else unpadded | (in_words & (box.run.address[:offset] == 0))

        skip, last = inside[f"skip{side}"], inside[f"last{side}"]
        further = (last - skip)[: len(last)]
        with m.If((length == stride) & joinable):
            m.d.comb += [
                box.run.tag.joined.eq(1),
                # Shifts and adds, which leave the multipliers to the PEs.
                box.run.length.eq(sum((Mux(bit, stride, 0).shift_left(n) for n, bit in enumerate(further)), stride)),
                self._axis(box, memory, side).last.eq(skip),
            ]


def _pitch(side: int, cell_bytes: int, box: Box) -> int:
    return box.pitches[side] * cell_bytes


class _Constants:
    """For one memory, what stays the same through a job."""

    def __init__(self, memory: TileMemory, loops: Sequence[str], settings: Settings) -> None:
        name, sides = memory.flow.name, range(memory.rank)

        def in_cells(box: Box, elements: Callable[[Dimension], int]) -> list[tuple[Value, int]]:
            return [(self.strides[n], elements(side) // side.granule) for n, side in enumerate(box.dimensions)]

        def step(loop: str) -> Signal:
            return settings.distance(memory, f"{loop}_step", lambda box: in_cells(box, lambda x: box.step(x, loop)))

        def corner(box: Box) -> list[tuple[Value, int]]:
            terms = [(settings.stride(memory, axis), offset) for axis, offset in enumerate(box.origin)]
            return [(settings.address(memory), 1), *terms, *in_cells(box, lambda side: side.low)]

        def side(n: int) -> tuple[Value, dict[int, Value], Value, Value]:
            """Its first tile's least index, that index's steps, the greatest index in the tensor, and its extent."""
            steps = {
                level: one_of(settings.variant, [box.step(box.dimensions[n], loop) for box in memory.boxes])
                for level, loop in enumerate(loops)
                if memory.boxes[0].dimensions[n].factor(loop)
            }
            return (
                settings.of_box(memory, lambda box: box.dimensions[n].low),
                steps,
                settings.last_index(memory, n, lambda box: box.dimensions[n].index),
                settings.of_box(memory, lambda box: box.dimensions[n].extent),
            )

        self.strides = [settings.side_stride(memory, n) for n in sides]
        self.steps: dict[int, Value] = {n: step(x) for n, x in enumerate(loops) if memory.flow.access.uses(x)}
        self.corner = settings.distance(memory, "first_corner", corner)
        self.dense = settings.derive(f"{name}_dense", self.strides[-1] == settings.of_size(memory, int))
        self.sides = [side(n) for n in sides]
        self.starts_outside = [
            any(x.low < 0 or any(k < 0 for _, k in x.index.terms) for x in (box.dimensions[n] for box in memory.boxes))
            for n in sides
        ]
