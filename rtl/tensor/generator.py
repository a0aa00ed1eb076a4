"""The strided address generator."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.rtl.pipeline import delay, held, named
from ropewalk.rtl.tensor.descriptor import Pattern


class AddressGenerator(wiring.Component):
    """One run a cycle, the first a cycle after its descriptor. Bit n of `ends` marks the last run along axis n.

    Once it has taken a descriptor that `ends_job` it has `ended`, and ignores others until reset. One that seeks
    leaves each descriptor waiting, a cycle for each bit of the widest `first` and one for each split axis.
    """

    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern
        streams = {"i": In(stream.Signature(pattern.descriptor)), "o": Out(stream.Signature(pattern.run))}
        super().__init__(streams | {"ends": Out(len(pattern.counts) + 1), "idle": Out(1), "ended": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pattern, offered, run, ends = self.pattern, self.i.payload, self.o.payload, self.ends
        busy = Signal()
        # What a register takes is chosen without `o.ready`, which comes late and only enables it.
        moves, fresh = named(m, self.o.ready | ~self.o.valid, "moves"), named(m, ~busy | ends[0], "fresh")
        present = offered
        if not pattern.steady:
            present = data.View(pattern.descriptor, held(m, offered.as_value(), moves & fresh, 1, "present"))
        new, axes = ([x[f"axis{n}"] for n in range(len(pattern.counts))] for x in (offered, present))
        starts, found = self._seek(m, new) if pattern.seeks else ([offered.run.address] * len(axes), Const(1))
        m.d.comb += [self.i.ready.eq(moves & fresh & found), self.idle.eq(~busy)]
        with m.If(moves & fresh):
            m.d.sync += busy.eq(self.i.valid & found & ~self.ended)
        with m.If(self.i.valid & self.i.ready & offered.ends_job):
            m.d.sync += self.ended.eq(1)

        # For each axis, registers say whether its index is the last, is the final one, and is past the skipped ones.
        at = {name: [Signal(name=f"at_{name}{n}") for n in range(len(axes))] for name in ("last", "final", "skip")}
        inner = [named(m, Cat(at["last"][n:]).all(), f"inner{n}") for n in range(len(axes) + 1)]
        for n, axis in enumerate(axes):
            following, wraps = Signal(len(axis.last), name=f"following{n}", reset_less=True), at["last"][n]
            with m.If(moves & (fresh | inner[n + 1])):
                m.d.sync += following.eq(Mux(fresh, new[n].first + 1, Mux(wraps, 1, following + 1)))
                for name, flags in at.items():
                    reached = (following == axis[name]) | (flags[n] & (name == "skip"))
                    stepped = Mux(wraps, axis[name] == 0, reached)
                    m.d.sync += flags[n].eq(Mux(fresh, new[n][name] == new[n].first, stepped))

        def position(name: str, first: Value, starts: Sequence[Value], step: str) -> Value:
            """Each axis keeps where its present slice began; a step of one restarts those inside it from there."""
            following, start = None, first
            for n, axis in enumerate(axes):
                start = Signal(len(first), name=f"{name}{n}", reset_less=True)
                stepped = (start + axis[step])[: len(first)]
                following = stepped if following is None else Mux(inner[n], following, stepped)
                with m.If(moves & (fresh | inner[n + 1])):
                    m.d.sync += start.eq(Mux(fresh, starts[n], following))
            return start

        m.d.comb += [
            ends.eq(Cat(Cat(at["final"][: pattern.split_axes], inner[pattern.split_axes]).all(), *inner[1:])),
            self.o.valid.eq(busy & Cat(at["skip"] if pattern.padded else ()).all()),
            run.eq(present.run),
            run.address.eq(position("address", present.run.address, starts, "stride")),
            run.tag.place.eq(position("place", present.run.tag.place, [offered.run.tag.place] * len(axes), "pitch")),
            run.tag.closes.eq(ends[0] | ends[len(axes) - pattern.packet_axes]),
        ]
        return m

    def _seek(self, m: Module, axes: Sequence[data.View]) -> tuple[list[Value], Value]:
        """Where each axis's first slice begins, and whether that is known. Products take a cycle for each bit."""
        split, start = self.pattern.split_axes, self.i.payload.run.address
        cycles = max(len(axis.first) for axis in axes) + split
        left = Signal(range(cycles + 1), init=cycles)
        found, taken, starts = named(m, left == 0, "found"), self.i.valid & self.i.ready, []
        with m.If(self.i.valid & ~self.ended):
            m.d.sync += left.eq(Mux(taken, cycles, left - ~found))
        for n, axis in enumerate(axes[:split]):
            product = Signal(len(start), name=f"product{n}")
            bit = Cat(Const(0, split + 1), axis.first).bit_select(left, 1)
            with m.If(taken):
                m.d.sync += product.eq(0)
            with m.Elif(self.i.valid & (left > split)):
                m.d.sync += product.eq((product << 1) + Mux(bit, axis.stride, 0))
            start = delay(m, (start + product)[: len(start)], 1, f"start{n}")
            starts.append(start)
        return starts + [start] * (len(axes) - split), found
