"""An engine as an IP block: registers, an AXI4 master and an interrupt."""

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.bus import LITE_CHANNELS
from ropewalk.hardware.registers import WAITING
from ropewalk.hardware.status import Status
from ropewalk.rtl.bus.sharing import share_reads, share_writes
from ropewalk.rtl.bus.signatures import master
from ropewalk.rtl.control.bus_counters import BusCounters
from ropewalk.rtl.control.engine import STATUS_BITS, Engine
from ropewalk.rtl.control.register_file import RegisterFile
from ropewalk.rtl.control.unit import Unit, first_status
from ropewalk.rtl.pipeline import delay


class Accelerator(wiring.Component):
    """The host's job runs on the engine, which may start jobs on its `units`. A fault in one stops them all."""

    def __init__(self, engine: Engine, *, build: int) -> None:
        self.engine, self.build = engine, build
        ports = {"s_axil": In(master(LITE_CHANNELS)), "m_axi": Out(master(engine.bus.channels)), "irq": Out(1)}
        super().__init__(ports | engine.pins)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.registers = registers = RegisterFile(self.engine.registers, build=self.build)
        m.submodules.unit = lead = Unit(self.engine)
        wiring.connect(m, wiring.flipped(self.s_axil), registers.bus)
        wiring.connect(m, registers.control, lead.control)
        m.d.comb += [self.irq.eq(registers.irq), registers.ends.eq(lead.ends)]

        units = [lead, *self._units(m, lead, registers.stop)]
        share_reads(m, [unit.reader for unit in units if unit.reader is not None], self.m_axi)
        share_writes(m, [unit.writer for unit in units if unit.writer is not None], self.m_axi)

        m.submodules.counters = counters = BusCounters()
        channels = [getattr(self.m_axi, name) for name in WAITING.flags]
        m.d.comb += [
            counters.valid.eq(Cat(x.valid for x in channels)),
            counters.ready.eq(Cat(x.ready for x in channels)),
            counters.wlast.eq(self.m_axi.w.payload.last),
            counters.clear.eq(registers.control.start),
            registers.counts.eq(counters.counts),
        ]

        # The engine is reset after a job, so what it shows is kept here.
        with m.If(registers.control.start):
            m.d.sync += registers.results.eq(0)
        with m.Elif(~lead.resting):
            m.d.sync += registers.results.eq(self.engine.results)
        for name, pin in self.engine.pins.items():
            outer = getattr(self, name)
            m.d.comb += outer.eq(registers.results[name]) if pin.flow == Out else getattr(self.engine, name).eq(outer)
        return m

    def _units(self, m: Module, lead: Unit, stop: Signal) -> list[Unit]:
        units = {name: Unit(x, is_answered=self.engine.answers_lookups) for name, x in self.engine.units.items()}
        for name, unit in units.items():
            m.submodules[f"unit_{name}"] = unit
            port = self.engine.ports[name]
            m.d.comb += [unit.control.job.eq(port.job), unit.control.start.eq(port.start & ~lead.aborted)]
            m.d.comb += [port.busy.eq(unit.control.busy), port.reading.eq(unit.control.reading)]
            m.d.comb += unit.fault.eq(Mux(lead.aborted, Status.STOPPED, 0))

        failure = Signal(STATUS_BITS)
        # A status may come only as its job ends.
        lately = [delay(m, unit.control.busy, 1, f"{name}_was_busy", reset=True) for name, unit in units.items()]
        statuses = (Mux(x, unit.control.status, 0) for x, unit in zip(lately, units.values(), strict=True))
        m.d.sync += failure.eq(first_status(*statuses, Const(0)))
        m.d.comb += lead.fault.eq(first_status(failure, Mux(stop, Status.STOPPED, 0)))
        m.d.comb += lead.held.eq(Cat(*lately, *(unit.control.busy for unit in units.values())).any())
        return list(units.values())
