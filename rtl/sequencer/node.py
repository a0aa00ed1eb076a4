"""The sequencer as a design of its own: a program comes in on a stream, and its trace goes out on another."""

from amaranth import Cat, EnableInserter, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.command import FIELD_BITS
from ropewalk.isa.machine import TRACE_FIELDS, Delay, Effect, Event, Resume, SequencerSpec, Tracing
from ropewalk.rtl.axis import beat
from ropewalk.rtl.pipeline import delay
from ropewalk.rtl.sequencer.core import Sequencer

_COMMAND = data.StructLayout({"words": FIELD_BITS, "trace": FIELD_BITS})
_LINE = data.StructLayout(dict.fromkeys(TRACE_FIELDS, 32))
_QUEUED_LINES = 16


class SequencerNode(wiring.Component):
    """A command loads `words` words, runs them, and sends the lines that `trace` asks for.

    No line is ever dropped. If the queue fills, the whole core waits: the program's own count of cycles stays right,
    but the pins fall behind, and `late` says so until the next run. `trigger` and `halt` may be asynchronous.
    """

    def __init__(self, spec: SequencerSpec) -> None:
        self.spec = spec
        streams = {"s_axis_cmd": In(beat(_COMMAND)), "s_axis_program": In(beat(32)), "m_axis_trace": Out(beat(_LINE))}
        pins = {"ttl": Out(spec.ttl_pins), "trigger": In(1), "halt": In(1), "running": Out(1), "late": Out(1)}
        super().__init__(streams | pins)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        awake = Signal(init=1)
        runner = _Runner(self.spec)
        m.submodules.runner = EnableInserter(awake)(runner)
        m.submodules.queue = queue = SyncFIFOBuffered(width=_LINE.size + 1, depth=_QUEUED_LINES + 1)
        m.d.sync += awake.eq(queue.level < _QUEUED_LINES)
        for outer, inner in ((self.s_axis_cmd, runner.command), (self.s_axis_program, runner.program)):
            m.d.comb += [inner.payload.eq(outer.payload.data), inner.valid.eq(outer.valid)]
            m.d.comb += outer.ready.eq(inner.ready & awake)
        trace = self.m_axis_trace
        m.d.comb += [queue.w_data.eq(Cat(runner.line, runner.is_last)), queue.w_en.eq(runner.sends & awake)]
        m.d.comb += [trace.payload.eq(queue.r_data), trace.valid.eq(queue.r_rdy), queue.r_en.eq(trace.ready)]

        # Two registers against metastability, and one that keeps a pulse until the core is awake.
        trigger, halt = (
            delay(m, getattr(self, pin), Delay.TRIGGER_TO_REQUEST - 1, f"{pin}_settled", reset=True)
            for pin in ("trigger", "halt")
        )
        rises = trigger & ~delay(m, trigger, 1, "trigger_before", reset=True)
        m.d.sync += runner.trigger.eq(rises | (runner.trigger & ~awake))
        m.d.sync += runner.halt.eq(halt | (runner.halt & ~awake))
        m.d.sync += self.late.eq(~runner.starts & (self.late | (runner.running & ~awake)))
        m.d.comb += [self.ttl.eq(runner.ttl), self.running.eq(runner.running)]
        return m


class _Runner(wiring.Component):
    """All that waits when the queue is full."""

    def __init__(self, spec: SequencerSpec) -> None:
        self.spec = spec
        inputs = {"command": stream.Signature(_COMMAND), "program": stream.Signature(32), "trigger": 1, "halt": 1}
        outputs = {"line": _LINE, "sends": 1, "is_last": 1, "ttl": spec.ttl_pins, "starts": 1, "running": 1}
        super().__init__(
            {x: In(shape) for x, shape in inputs.items()} | {x: Out(shape) for x, shape in outputs.items()}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = core = Sequencer(self.spec)
        command, line, retired = self.command.payload, self.line, core.retired
        words = Signal(FIELD_BITS)
        tracing = Signal(range(len(Tracing)))

        m.d.sync += line.cycle.eq(line.cycle + 1)
        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.command.ready.eq(1)
                m.d.sync += [words.eq(command.words), tracing.eq(command.trace)]
                with m.If(self.command.valid & command.words.any()):
                    m.next = "LOAD"
                with m.Elif(self.command.valid):
                    m.next = "START"
            with m.State("LOAD"):
                m.d.comb += [self.program.ready.eq(1), core.program.valid.eq(self.program.valid)]
                with m.If(self.program.valid):
                    m.d.sync += words.eq(words - 1)
                    with m.If(words == 1):
                        m.next = "START"
            with m.State("START"):
                m.d.comb += self.starts.eq(1)
                m.d.sync += line.cycle.eq(1 - Delay.START_TO_ISSUE - Delay.ISSUE_TO_EVENT)
                m.next = "RUN"
            with m.State("RUN"):
                m.d.comb += self.is_last.eq(~core.running)
                with m.If(self.is_last):
                    m.next = "IDLE"

        m.d.comb += [core.program.payload.eq(self.program.payload), core.start.eq(self.starts)]
        m.d.comb += [core.resume[Resume.TRIGGER].eq(self.trigger), core.halt.eq(self.halt)]
        m.d.comb += [self.ttl.eq(core.ttl), self.running.eq(core.running)]

        # The pins show an instruction a cycle before its line.
        pins = delay(m, core.ttl, 1, "pins")
        changed = delay(m, core.ttl != pins, 1, "changed")
        wanted = (tracing == Tracing.EVERY_STEP) | ((tracing == Tracing.PIN_CHANGES) & changed)
        m.d.comb += [self.sends.eq(self.is_last | (retired.valid & wanted)), line.ttl.eq(pins)]
        m.d.comb += line.events.eq(Mux(self.is_last, core.events, core.events & ~(1 << Event.HALT)))
        with m.If(self.is_last):
            m.d.comb += line.effect.eq(Effect.END)
        with m.Else():
            m.d.comb += [line.address.eq(retired.address), line.effect.eq(retired.effect)]
            m.d.comb += [line.target.eq(retired.index), line.value.eq(retired.value)]
        return m
