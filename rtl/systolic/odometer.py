"""Counts through a tiled loop nest whose bounds arrive with each job."""

from collections.abc import Iterable, Mapping, Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.base import limits
from ropewalk.rtl.pipeline import named, one_of
from ropewalk.spacetime.flows import Digit


class Odometer(wiring.Component):
    """Gives one point a cycle, the first two cycles after its `bounds`. Digits stop at their loop's bound.

    A point has these fields:
    - `first`, `last`: for each digit, whether it is at its first or its last value;
    - `ends`: for each level, whether every digit from there inwards is at its last;
    - `sums`: for each entry of `sums`, which maps levels to pitches, the sum of digit x pitch;
    - `live`: for each loop in `lanes`, how many of that many indices from here on are within the bound.

    `most` gives the greatest bound of a loop that needs only a short counter. With `chains`, the next `bounds` may
    come during a job if only the outermost differs, and that job's first point follows the last one at once.
    """

    def __init__(
        self,
        loops: Sequence[str],
        shapes: Sequence[Sequence[Digit]],
        *,
        sums: Mapping[str, Sequence[Mapping[int, int]]],
        lanes: Mapping[str, int],
        most: Mapping[str, int] | None = None,
        chains: bool = False,
    ) -> None:
        """The digits and each sum's pitches are for each shape of tile. Among several, `shape` chooses, one-hot."""
        self.most = dict.fromkeys(loops, limits.BOUND) | dict(most or {})
        self.loops, self.shapes, self.sums, self.lanes, self.chains = loops, shapes, sums, lanes, chains
        self.digits = digits = shapes[0]
        self.point = data.StructLayout(
            {
                "first": len(digits),
                "last": len(digits),
                "ends": len(digits) + 1,
                "sums": data.StructLayout({name: range(max(self._most(p)) + 1) for name, p in sums.items()}),
                "live": data.StructLayout({loop: range(count + 1) for loop, count in lanes.items()}),
            }
        )
        bounds = data.ArrayLayout(limits.BOUND_BITS, len(loops))
        members = {"bounds": In(stream.Signature(bounds)), "o": Out(stream.Signature(self.point))}
        super().__init__(members | ({"shape": In(len(shapes))} if shapes[1:] else {}))

    def _most(self, pitches: Sequence[Mapping[int, int]]) -> list[int]:
        """For each shape."""
        pairs = zip(self.shapes, pitches, strict=True)
        return [sum(((digits[n].extent or 1) - 1) * pitch for n, pitch in each.items()) for digits, each in pairs]

    def _chosen(self, values: Iterable[int]) -> Value:
        return one_of(getattr(self, "shape", Const(1)), list(values))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        point = self.o.payload
        starting = Signal()
        queued = Signal(name="queued") if self.chains else starting
        moves = self.o.valid & self.o.ready

        m.d.comb += [
            self.bounds.ready.eq(~queued if self.chains else ~starting & ~self.o.valid),
            point.ends.eq(Cat(point.last[level:].all() for level in range(len(self.digits) + 1))),
        ]
        accepts, begins = self.bounds.valid & self.bounds.ready, starting | (moves & point.ends[0])
        m.d.sync += queued.eq(accepts | (queued & ~begins) if self.chains else accepts)
        if self.chains:
            m.d.comb += starting.eq(queued & ~self.o.valid)
        with m.If(begins):
            m.d.sync += self.o.valid.eq(queued)

        def counter(level: int, register: Signal, start: Value | int, following: Value | int) -> Signal:
            """Follows one digit: back to `start` when it wraps, on to `following` when it steps."""
            with m.If(starting | (moves & point.ends[level + 1])):
                m.d.sync += register.eq(Mux(starting | point.last[level], start, following))
            return register

        def scaled(level: int, pitches: Sequence[int], name: str) -> Signal:
            most = max(self._most([{level: pitch} for pitch in pitches]))
            value = Signal(range(most + 1), name=f"{name}{level}", reset_less=True)
            return counter(level, value, 0, value + self._chosen(pitches))

        for level in range(len(self.digits)):
            first = Signal(name=f"first{level}", reset_less=True)
            m.d.comb += point.first[level].eq(counter(level, first, 1, 0))
        for name, pitches in self.sums.items():
            total = sum((scaled(level, [x[level] for x in pitches], name) for level in pitches[0]), Const(0, 0))
            m.d.comb += point.sums[name].eq(total)

        for loop, bound in zip(self.loops, self.bounds.payload, strict=True):
            top, *inner = (level for level, digit in enumerate(self.digits) if digit.loop == loop)
            tiles = [digits[top].weight for digits in self.shapes]
            tile = self._chosen(tiles)
            # One less than the indices beyond this tile, so that the sign bit marks the last tile.
            beyond = Signal(
                signed(max(self.most[loop], *tiles).bit_length() + 1), name=f"{loop}_beyond", reset_less=True
            )
            at_start = Signal.like(beyond, name=f"{loop}_at_start")
            with m.If(accepts if self.chains else self.bounds.ready):
                m.d.sync += at_start.eq(bound - self._chosen(x + 1 for x in tiles))
            is_one_tile = self.most[loop] <= min(tiles)
            counter(top, beyond, at_start, at_start if is_one_tile else beyond - tile)
            clipped = Const(1) if is_one_tile else beyond[-1]
            m.d.comb += point.last[top].eq(clipped)

            # In the last tile: one less than the indices left, which the low bits are enough to give.
            bits = (max(tiles) - 1).bit_length()
            left = (beyond[:bits] + tile)[:bits]
            for level in inner:
                digit = self.digits[level]
                offset = scaled(level, [digit.weight] * len(tiles), f"{loop}_offset")
                left = named(m, (left - offset)[:bits], f"{loop}_left{level}")
                at_extent = offset == self._chosen(self._most([{level: digit.weight}] * len(tiles)))
                m.d.comb += point.last[level].eq(at_extent | (clipped & (left < digit.weight)))
            if loop in self.lanes:
                ragged = clipped & point.last[[top, *inner][-1]] & (left < self.lanes[loop])
                m.d.comb += point.live[loop].eq(Mux(ragged, left + 1, self.lanes[loop]))
        return m
