"""The engine that lets a host drive several units through registers."""

from collections.abc import Mapping

from amaranth import Module

from ropewalk.hardware.bus import Bus
from ropewalk.rtl.control.engine import Engine
from ropewalk.system.spec import launch_registers


class Launcher(Engine):
    """Starts each unit whose bit of `units` is set. The job ends when all of them have."""

    def __init__(self, bus: Bus, units: Mapping[str, Engine]) -> None:
        registers = launch_registers({name: engine.registers for name, engine in units.items()})
        super().__init__(bus, registers, units=units)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for n, (name, engine) in enumerate(self.units.items()):
            port = self.ports[name]
            m.d.comb += port.start.eq(self.start & self.job.units[n])
            m.d.comb += [port.job[x.name].eq(self.job[f"{name}_{x.name}"]) for x in engine.registers.job]
        m.d.comb += self.finished.eq(self.start)
        return m
