"""The engine that runs a program, whose commands run the other units."""

from collections.abc import Mapping

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.bus import Bus
from ropewalk.hardware.registers import WORD_BYTES
from ropewalk.hardware.status import Status
from ropewalk.isa.machine import SYSTEM_CSRS, Resume, SequencerSpec
from ropewalk.rtl.bus.signatures import run_layout
from ropewalk.rtl.commands.dispatcher import ISSUED, Dispatcher
from ropewalk.rtl.commands.loader import Loader
from ropewalk.rtl.control.engine import Engine, Span
from ropewalk.rtl.control.unit import first_status
from ropewalk.rtl.memory.queue import Queue
from ropewalk.rtl.sequencer.core import Sequencer
from ropewalk.system.spec import ARGUMENTS, COMMAND_CSRS, FAULTS, QUEUED_COMMANDS, program_registers


class ProgramEngine(Engine):
    """reads -> Loader -> Sequencer -> Queue -> Dispatcher -> units

    It has finished when the program has ended and its last command is carried out.
    """

    answers_lookups = True

    def __init__(self, bus: Bus, spec: SequencerSpec, units: Mapping[str, Engine]) -> None:
        self.spec = spec
        read = run_layout(bus, longest=WORD_BYTES * spec.instructions)
        pins = {"ttl": Out(spec.ttl_pins), "trigger": In(1)}
        super().__init__(bus, program_registers(bus, spec), read=read, units=units, pins=pins)
        last = (self.job.program_words - 1)[: len(self.job.program_words)]
        self.spans = [Span(self.job.program_address, WORD_BYTES, [(last, Value.cast(WORD_BYTES))])]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job, results = self.job, self.results
        m.submodules.loader = loader = Loader(self.bus, self.read_run)
        m.submodules.sequencer = core = Sequencer(self.spec, SYSTEM_CSRS)
        m.submodules.dispatcher = dispatcher = Dispatcher(self.units)
        wiring.connect(m, loader.reads, wiring.flipped(self.reads))
        wiring.connect(m, loader.o, core.program)
        for name in self.units:
            wiring.connect(m, dispatcher.ports[name], wiring.flipped(self.ports[name]))
        m.d.comb += [
            loader.start.eq(self.start),
            loader.address.eq(job.program_address),
            loader.words.eq(job.program_words),
            core.start.eq(loader.done & ~self.aborted),
            core.halt.eq(self.aborted),
            core.resume[Resume.WAKE].eq(dispatcher.wake),
            core.csr.BAR.shown.eq(dispatcher.barriers),
            *(getattr(core.csr, f"ARG{n}").shown.eq(job[f"argument{n}"]) for n in range(ARGUMENTS)),
            dispatcher.base.eq(job.base_address),
            results.result.eq(core.csr.RES.value),
            results.ttl.eq(core.ttl),
        ]
        overrun, drained = self._queue(m, core, dispatcher)

        commands, working = (Signal(len(results.commands), name=name) for name in ("commands", "busy_cycles"))
        m.d.sync += commands.eq(commands + dispatcher.retired)
        m.d.sync += working.eq(working + Cat(port.busy for port in self.ports.values()).any())
        m.d.comb += [results.commands.eq(commands), results.busy_cycles.eq(working)]

        began = Signal()
        trigger = Signal()
        m.d.sync += [began.eq(began | core.start), trigger.eq(self.trigger)]
        ended = began & ~core.running
        crashed = Mux(ended & (core.events & FAULTS).any(), Status.PROGRAM_FAULT, 0)
        m.d.comb += [core.resume[Resume.TRIGGER].eq(self.trigger & ~trigger), self.finished.eq(ended & drained)]
        m.d.comb += self.fault.eq(first_status(dispatcher.fault, Mux(overrun, Status.BAD_COMMAND, 0), crashed))
        return m

    def _queue(self, m: Module, core: Sequencer, dispatcher: Dispatcher) -> tuple[Value, Value]:
        """Returns whether a command was overwritten while it waited for room, and whether none is left."""
        m.submodules.queue = queue = Queue(ISSUED, depth=QUEUED_COMMANDS, is_block_ram=True)
        wiring.connect(m, queue.o, dispatcher.i)
        words = [getattr(core.csr, name) for name in COMMAND_CSRS]
        waiting, overrun, taken = (Signal(name=name) for name in ("waiting", "overrun", "taken"))
        pending = Signal(range(QUEUED_COMMANDS + 3))
        m.d.comb += [
            queue.i.valid.eq(words[-1].written | waiting),
            queue.i.payload.word.eq(Cat(word.value for word in words)),
            queue.i.payload.predicates.eq(core.csr.PRD.value),
            core.resume[Resume.COMMAND_TAKEN].eq(taken),
        ]
        m.d.sync += [
            waiting.eq(queue.i.valid & ~queue.i.ready),
            taken.eq(queue.i.valid & queue.i.ready),
            overrun.eq(waiting & Cat(csr.written for csr in (*words, core.csr.PRD)).any()),
            pending.eq(pending + words[-1].written - dispatcher.retired),
        ]
        return overrun, pending == 0
