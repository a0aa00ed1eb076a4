"""The CSR file: a register for each CSR that can be written, and the multiplexer that reads them all."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from amaranth import Const, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.isa.machine import Csr, Kind
from ropewalk.rtl.pipeline import delay, gated, named
from ropewalk.rtl.sequencer.decode import SPLIT

WRITE = data.StructLayout({"a": 32, "b": 32, "is_amk": 1, "is_chi": 1})
# Bits that fall back to 0 in a cycle without a write.
_PULSES = {"RSM": 1}


def csr_ports(csrs: Iterable[Csr], *, shown: Iterable[Csr]) -> wiring.Signature:
    """A port for each CSR, by name. A program reads back `value`, or the input `shown` where there is one."""
    names = {csr.name for csr in shown}
    members = {"value": Out(32), "written": Out(1), "read": Out(1)}
    return wiring.Signature(
        {x.name: Out(wiring.Signature(members | ({"shown": In(32)} if x.name in names else {}))) for x in csrs}
    )


class CsrFile(wiring.Component):
    """A read names its `source` in stage 0, takes the value in stage 1 and has it on `found` in stage 2.

    A write names its `target` in stage 2. In stage 3 come `write`, and `reads` or `writes` to let either happen;
    `strobes` then says that `written` will follow. Stage 4 has the new value and the strobes on `csr`, and for the
    trace, on `stored` if `has_stored`.
    """

    def __init__(self, csrs: Sequence[Csr], *, shown: Iterable[Csr]) -> None:
        self.csrs = csrs
        inputs = {"source": 8, "wanted": 1, "target": 8, "write": WRITE, "reads": 1, "writes": 1}
        outputs = {"found": 32, "strobes": data.StructLayout({x.name: 1 for x in csrs}), "stored": 32, "has_stored": 1}
        super().__init__(
            {name: In(shape) for name, shape in inputs.items()}
            | {name: Out(shape) for name, shape in outputs.items()}
            | {"csr": Out(csr_ports(csrs, shown=shown))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sources, targets = [], []
        strobes_flags = named(m, self.write.a.any() & ~self.write.is_chi, "strobes_flags")
        for csr in self.csrs:
            port, name = getattr(self.csr, csr.name), csr.name.lower()
            is_source = delay(m, self.wanted & (self.source == csr.address), 1, f"{name}_is_source")
            sources.append((is_source, getattr(port, "shown", port.value)))
            m.d.sync += port.read.eq(self.reads & delay(m, is_source, 2, f"{name}_was_source"))
            if csr.kind == Kind.READ_ONLY:
                continue

            is_target = self.writes & delay(m, self.target == csr.address, 1, f"{name}_is_target")
            targets.append((delay(m, is_target, 1, f"{name}_was_target"), port.value))
            if csr.kind == Kind.NUMERIC:
                self._load_or_add(m, name, port.value, is_target)
                m.d.comb += self.strobes[csr.name].eq(is_target & self.write.a[1])
            else:
                self._mask(m, port.value, is_target, _PULSES.get(csr.name, 0))
                m.d.comb += self.strobes[csr.name].eq(is_target & strobes_flags)
            m.d.sync += port.written.eq(self.strobes[csr.name])
        m.d.comb += self.found.eq(delay(m, gated(sources), 1, "sampled"))
        m.d.comb += [self.stored.eq(gated(targets)), self.has_stored.eq(reduce(or_, (x for x, _ in targets)))]
        return m

    def _load_or_add(self, m: Module, name: str, value: Value, is_target: Value) -> None:
        a, b, is_amk = self.write.a, self.write.b, self.write.is_amk
        new = named(m, Mux(is_amk & a[0], value + b, b), f"{name}_new")
        with m.If(is_target & a[1]):
            m.d.sync += value[:SPLIT].eq(new[:SPLIT])
        with m.If(is_target & (self.write.is_chi | (is_amk & a[1]))):
            m.d.sync += value[SPLIT:].eq(new[SPLIT:])

    def _mask(self, m: Module, value: Value, changes: Value, pulses: int) -> None:
        old = value & ~Const(pulses, 32) if pulses else value
        m.d.sync += value.eq(Mux(changes, (old & ~self.write.a) | (self.write.b & self.write.a), old))
