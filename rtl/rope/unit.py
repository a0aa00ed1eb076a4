"""The RoPE unit's top."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ropewalk.rope.unit import RopeSpec
from ropewalk.rtl.axis import beat
from ropewalk.rtl.memory.window import WindowReader, WindowWriter
from ropewalk.rtl.pipeline import delay, named
from ropewalk.rtl.rope.cursor import Cursor
from ropewalk.rtl.rope.geometry import COMMAND, Geometry
from ropewalk.rtl.rope.rotator import Rotator
from ropewalk.rtl.rope.sender import Sender
from ropewalk.rtl.rope.stepper import Stepper
from ropewalk.spacetime.rope import unit_timing


class RopeUnit(wiring.Component):
    """Runs one job for each beat of `s_axis_cmd`, at one beat of x a cycle.

    x arrives and y leaves in memory order, each head from a new beat; a token's rows of sin and cos arrive
    once. Beats of x fill a ring of rows. Once a head is whole, two windows walk over it, and the results go
    to the same places in a second ring, from which y is sent. `spacetime.unit_timing` gives the latency.
    """

    def __init__(self, spec: RopeSpec) -> None:
        self.spec = spec
        self.x_rows = unit_timing.ring_rows(unit_timing.input_rows(spec))
        self.y_rows = unit_timing.ring_rows(unit_timing.output_rows(spec))
        table, row = (beat(data.ArrayLayout(spec.dtype.bits, n * spec.lanes)) for n in (1, 2))
        super().__init__(
            {
                "s_axis_cmd": In(beat(COMMAND)),
                "s_axis_x": In(row),
                "s_axis_sin": In(table),
                "s_axis_cos": In(table),
                "m_axis_y": Out(row),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, command, x, y = self.spec, self.s_axis_cmd, self.s_axis_x, self.m_axis_y
        sin, cos = self.s_axis_sin, self.s_axis_cos
        m.submodules.geometry = setup = Geometry(spec)
        geometry = setup.o
        m.submodules.receiver = receiver = Cursor(geometry.shape())
        m.submodules.stepper = stepper = Stepper(spec, rows=self.y_rows)
        m.submodules.rotator = rotator = Rotator(spec)
        m.submodules.sender = sender = Sender(spec)

        # The geometry serves every stage, so the next job waits until this one has left.
        busy = Signal()
        receiving = Signal()
        m.d.comb += [command.ready.eq(~busy), setup.load.eq(~busy), setup.command.eq(command.payload.data)]
        start = delay(m, command.valid & command.ready, unit_timing.SETUP - 1, "start", reset=True)
        with m.If(command.valid & command.ready):
            m.d.sync += busy.eq(1)
        with m.Elif(y.valid & y.ready & y.payload.last):
            m.d.sync += busy.eq(0)
        for stage in (receiver, stepper, sender):
            m.d.comb += [stage.geometry.eq(geometry), stage.start.eq(start)]

        # Rows of the ring, each the first that is not yet: written, in a whole head, rotated, sent.
        written, whole, finished, sent = (
            Signal(range(self.y_rows), name=f"{name}_row") for name in ("written", "whole", "finished", "sent")
        )
        x_room = (written - stepper.head_row)[: len(written)] < self.x_rows
        y_room = (written + 1)[: len(written)] != sent
        m.d.comb += [
            x.ready.eq(receiving & x_room & y_room),
            receiver.last_index.eq(geometry.last_row),
            receiver.step.eq(x.valid & x.ready),
        ]
        with m.If(start):
            m.d.sync += receiving.eq(1)
        with m.Elif(receiver.step):
            m.d.sync += [written.eq(written + 1), receiving.eq(~receiver.ends_job)]
            with m.If(receiver.ends_head):
                m.d.sync += whole.eq(written + 1)

        has_tables = ~stepper.first_head | (sin.valid & cos.valid)
        step = named(m, (whole != stepper.head_row) & has_tables, "step")
        m.d.comb += [
            stepper.step.eq(step),
            rotator.fresh.eq(step & stepper.first_head),
            sin.ready.eq(rotator.fresh),
            cos.ready.eq(rotator.fresh),
            rotator.sin.eq(sin.payload.data),
            rotator.cos.eq(cos.payload.data),
            rotator.index.eq(stepper.index),
            rotator.neox.eq(geometry.neox),
            rotator.inverse.eq(geometry.inverse),
        ]
        transit = unit_timing.transit(spec)
        with m.If(delay(m, step & stepper.ends_head, transit, "head_rotated", reset=True)):
            m.d.sync += finished.eq(finished + geometry.last_row + 1)

        m.d.comb += sender.available.eq(finished != sent)
        with m.If(sender.read):
            m.d.sync += sent.eq(sent + 1)
        wiring.connect(m, sender.o, wiring.flipped(y))

        self._buffers(m, stepper, rotator, sender, write=receiver.step, written=written, sent=sent)
        return m

    def _buffers(
        self,
        m: Module,
        stepper: Stepper,
        rotator: Rotator,
        sender: Sender,
        *,
        write: Value,
        written: Value,
        sent: Value,
    ) -> None:
        """Each window has a copy of both rings, as the two may want the same bank."""
        spec, row = self.spec, self.s_axis_x.payload.data
        bits, columns, lag = spec.dtype.bits, 2 * spec.lanes, unit_timing.transit(spec) - 1
        rotated = delay(m, stepper.step, lag, "step_rotated", reset=True)
        windows = []
        for n, name in enumerate(("lower", "upper")):
            m.submodules[f"x_{name}"] = reader = WindowReader(bits, rows=self.x_rows, columns=columns)
            m.submodules[f"y_{name}"] = writer = WindowWriter(bits, rows=self.y_rows, columns=columns)
            place = delay(m, getattr(stepper, name), 1, f"{name}_window")
            windows.append(reader.o)
            m.d.comb += [
                reader.write.eq(write),
                reader.row.eq(written),
                reader.i.eq(row),
                reader.start.eq(place),
                writer.write.eq(rotated),
                writer.start.eq(delay(m, place, lag - 1, f"{name}_place")),
                writer.i.eq(rotator.y.as_value().word_select(n, bits * spec.lanes)),
                writer.read.eq(sender.read),
                writer.row.eq(sent),
                getattr(sender, name).eq(writer.o),
            ]
        m.d.comb += rotator.x.eq(Cat(windows))

        # What lies outside the rotary part waits here, untouched.
        m.submodules.originals = originals = Memory(shape=row.shape(), depth=self.y_rows, init=[])
        store, fetch = originals.write_port(), originals.read_port()
        m.d.comb += [store.en.eq(write), store.addr.eq(written), store.data.eq(row)]
        m.d.comb += [fetch.en.eq(sender.read), fetch.addr.eq(sent), sender.original.eq(fetch.data)]
