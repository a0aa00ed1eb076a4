"""Walks a box of a tensor, as runs of bytes."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.bus import Bus
from ropewalk.rtl.bus.signatures import run_layout
from ropewalk.rtl.memory.skid import SkidBuffer
from ropewalk.spacetime.tiles.tiling import TileMemory


def row_layout(bus: Bus, memories: tuple[TileMemory, ...]) -> data.StructLayout:
    """A run whose tag says which tile memory it belongs to, where its first element lies there, and whether it
    is several rows `joined`.
    """
    place = range(max(2 * memory.half for memory in memories))
    tag = data.StructLayout({"memory": range(len(memories)), "place": place, "joined": 1, "ends_box": 1})
    return run_layout(bus, longest=max(x.longest_run for x in memories), tag=tag)


def box_layout(bus: Bus, memories: tuple[TileMemory, ...]) -> data.StructLayout:
    """The first run, and how to count from it to the others. Sides are numbered from the innermost, as `side0`."""
    run = row_layout(bus, memories)
    sides = {}
    for n in range(max(len(memory.pitches) for memory in memories)):
        extent = max(memory.extents[-1 - n] for memory in memories if n < len(memory.pitches))
        counts = {"skip": range(extent), "last": range(extent)}
        sides[f"side{n}"] = data.StructLayout(
            counts | {"stride": bus.address_bits, "pitch": run["tag"].shape["place"].shape}
        )
    return data.StructLayout({"run": run, "ends_job": 1, "sides": data.StructLayout(sides)})


class Rows(wiring.Component):
    """One row a cycle, the first two cycles after its box. Rows before a side's `skip` take a cycle and give no run."""

    def __init__(self, bus: Bus, memories: tuple[TileMemory, ...]) -> None:
        self.box, self.run = box_layout(bus, memories), row_layout(bus, memories)
        super().__init__(
            {"i": In(stream.Signature(self.box)), "o": Out(stream.Signature(self.run)), "finished": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.runs = runs = SkidBuffer(self.run)
        wiring.connect(m, runs.o, wiring.flipped(self.o))
        loads = self.i.ready
        box = Signal(self.box, reset_less=True)
        busy = Signal()

        # From the inside out: whether every side so far is at its end, and past its skipped rows.
        ends: list[Value] = [Const(1)]
        wanted: Value = Const(1)
        for name, field in self.box["sides"].shape:
            side, first = box.sides[name], self.i.payload.sides[name]
            # Both end at -1, so that a register's bit says so.
            left, skip = (
                Signal(signed(field.shape["last"].width + 1), name=f"{name}_{x}", reset_less=True)
                for x in ("left", "skip")
            )
            with m.If(loads):
                m.d.sync += [left.eq(first.last - 1), skip.eq(first.skip - 1)]
            with m.Elif(runs.i.ready & ends[-1]):
                m.d.sync += left.eq(Mux(left[-1], side.last, left) - 1)
                m.d.sync += skip.eq(Mux(left[-1], side.skip, Mux(skip[-1], 0, skip)) - 1)
            ends.append(ends[-1] & left[-1])
            wanted &= skip[-1]

        def position(name: str, start: Value, step: str) -> Value:
            """Each side keeps where its present slice began; a step of one restarts those inside it from there."""
            following = None
            for n, (side, _) in reversed(list(enumerate(self.box["sides"].shape))):
                slice_start = Signal(len(start), name=f"{side}_{name}", reset_less=True)
                stepped = (slice_start + box.sides[side][step])[: len(start)]
                following = stepped if following is None else Mux(ends[n + 1], following, stepped)
                with m.If(loads | (runs.i.ready & ends[n])):
                    m.d.sync += slice_start.eq(Mux(loads, start, following))
            return slice_start

        run = runs.i.payload
        m.d.comb += [
            self.i.ready.eq(~busy | (runs.i.ready & ends[-1])),
            runs.i.valid.eq(busy & wanted),
            run.eq(box.run),
            run.address.eq(position("address", self.i.payload.run.address, "stride")),
            run.tag.place.eq(position("place", self.i.payload.run.tag.place, "pitch")),
            run.tag.ends_box.eq(ends[-1]),
        ]
        with m.If(loads):
            m.d.sync += [busy.eq(self.i.valid), box.eq(self.i.payload)]

        taken_last = Signal()
        with m.If(self.i.valid & loads):
            m.d.sync += taken_last.eq(self.i.payload.ends_job)
        m.d.comb += self.finished.eq(Cat(taken_last, ~busy, ~self.o.valid).all())
        return m
