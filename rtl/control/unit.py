"""The course of one engine's jobs."""

from amaranth import Cat, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.status import Status
from ropewalk.rtl.bus.dma import Reader, Writer
from ropewalk.rtl.control.engine import STATUS_BITS, Engine, control
from ropewalk.rtl.control.span_check import SpanCheck
from ropewalk.rtl.pipeline import delay, gated, held, named
from ropewalk.spacetime import bus_timing


class Unit(wiring.Component):
    """A job is checked, run and closed. The first fault ends it; it is done once every open burst is complete.

    `fault` is one from outside, and must stand until the job `ends`. That waits while `held`. The `reader` and the
    `writer` are each there if the engine needs it, and their channels are for the parent to connect. The engine's
    look-ups are read from `control`, unless it `is_answered` elsewhere.
    """

    def __init__(self, engine: Engine, *, is_answered: bool = False) -> None:
        self.engine, self.check, self.is_answered = engine, SpanCheck(engine), is_answered
        self.reader = None if engine.read_run is None else Reader(engine.bus, engine.read_run)
        self.writer = None if engine.write_run is None else Writer(engine.bus, engine.write_run)
        super().__init__(
            {
                "control": In(control(engine.registers)),
                "fault": In(STATUS_BITS),
                "held": In(1),
                "ends": Out(1),
                "resting": Out(1, init=1),
                "aborted": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        engine, port, resting, check = self.engine, self.control, self.resting, self.check
        checking = Signal()
        closing = Signal()
        m.submodules.check = ResetInserter(named(m, ~checking, "not_checking"))(check)
        m.submodules.engine = ResetInserter(resting)(engine)
        errors, idle = [], []
        for name, half, end, error in (
            ("reader", self.reader, "reads", Status.READ_ERROR),
            ("writer", self.writer, "writes", Status.WRITE_ERROR),
        ):
            if half is not None:
                m.submodules[name] = half
                wiring.connect(m, getattr(engine, end), half.engine)
                m.d.comb += half.abort.eq(self.aborted)
                errors.append(Mux(half.error, error, 0))
                idle.append(half.idle)
        m.d.comb += engine.aborted.eq(self.aborted)
        m.d.comb += [engine.job[x.name].eq(port.job[x.name]) for x in engine.registers.job]
        for lookup in () if self.is_answered else engine.lookups:
            chosen = gated(zip(lookup.chosen, (engine.job[name] for name in lookup.names), strict=True))
            m.d.comb += lookup.value.eq(held(m, chosen, lookup.enable, 1, f"{lookup.label}_found"))

        m.d.sync += engine.start.eq(0)
        with m.If(port.start):
            m.d.sync += [port.busy.eq(1), port.reading.eq(1), port.status.eq(0), self.aborted.eq(0)]
        with m.If(delay(m, port.start, bus_timing.SETTLE - 1, "settled", reset=True)):
            m.d.sync += checking.eq(1)

        refusal = first_status(
            self._bad_register(m),
            engine.refusal,
            Mux(check.misaligned, Status.BAD_TENSOR_STRIDES, 0),
            Mux(check.wraps, Status.ADDRESS_WRAPS, 0),
        )
        with m.If(checking & check.done):
            refused = refusal.any()
            m.d.sync += [checking.eq(0), port.status.eq(refusal), closing.eq(refused)]
            m.d.sync += [resting.eq(refused), engine.start.eq(~refused)]

        # An error can still arrive while the last writes are answered.
        fault = first_status(*errors, engine.fault, self.fault)
        with m.If(~resting & ~self.aborted & fault.any()):
            m.d.sync += [port.status.eq(fault), self.aborted.eq(1), closing.eq(1)]
        with m.If(~resting & engine.finished):
            m.d.sync += closing.eq(1)
        if self.reader is not None:
            has_read = ~resting & ~self.aborted & ~fault.any() & (engine.fetched | engine.finished) & self.reader.idle
            # A register, as the dispatcher may lie far from the reader.
            with m.If(delay(m, has_read, 1, "has_read", reset=True)):
                m.d.sync += port.reading.eq(0)
        m.d.comb += self.ends.eq(Cat(closing, ~self.held, *idle).all())
        with m.If(self.ends):
            m.d.sync += [port.busy.eq(0), port.reading.eq(0), closing.eq(0), resting.eq(1)]
        return m

    def _bad_register(self, m: Module) -> Value:
        """The refusal of the first register whose value is not allowed."""
        refusal = Signal(STATUS_BITS, name="bad_register")
        m.d.sync += refusal.eq(0)
        for register in reversed(self.engine.registers.job):
            value, allowed = self.control.job[register.name], register.checked
            bad = Signal(name=f"{register.name}_bad", reset_less=True)
            # The high bits need no carry chain.
            low = value[: (allowed.stop - 1).bit_length()]
            too_low = low == 0 if allowed.start == 1 else low < allowed.start
            m.d.sync += bad.eq(value[len(low) :].any() | too_low | (low > allowed.stop - 1))
            with m.If(bad):
                m.d.sync += refusal.eq(register.refusal)
        return refusal


def first_status(*codes: Value) -> Value:
    """The first that is not 0."""
    return Mux(codes[0].any(), codes[0], first_status(*codes[1:])) if len(codes) > 1 else codes[0]
