"""The processing element."""

from collections import defaultdict

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.rtl.arith.adder import Adder
from ropewalk.rtl.arith.blocks import DotProduct, Scaler
from ropewalk.rtl.arith.divider import Divider
from ropewalk.rtl.arith.ieee import negated
from ropewalk.rtl.arith.multiplier import Multiplier
from ropewalk.rtl.arith.packed import PackedMultiplier
from ropewalk.rtl.memory.delay_line import delay_line
from ropewalk.rtl.pipeline import named
from ropewalk.rtl.systolic.stores import Bank, Hold, Resident, Ring
from ropewalk.spacetime import fabric as units
from ropewalk.spacetime.fabric import Datapath, Fabric, Tap, Unit


class ProcessingElement(wiring.Component):
    """A datapath, node for node. It takes a token a cycle, and has no reset and no counter.

    Each link that it reads enters at `<link>_i`, and each that it drives leaves at `<link>_o` one hop later.
    """

    def __init__(self, fabric: Fabric, datapath: Datapath) -> None:
        self.links, self.datapath = fabric.links, datapath
        super().__init__(
            {f"{name}_i": In(self.links[name].width) for name in datapath.arrivals}
            | {f"{name}_o": Out(self.links[name].width) for name, _ in datapath.exports}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        nodes, exports = self.datapath.nodes, self.datapath.exports
        waits = defaultdict(set)
        for _, tap in (*(x for node in nodes for x in node.inputs), *exports):
            waits[tap.node].add(tap.wait)

        taps: dict[Tap, Value] = {}
        driven = [(getattr(self, f"{link}_o"), tap) for link, tap in exports]
        for n, node in enumerate(nodes):
            if (block := _block(node.unit)) is None:
                name = node.name or f"{type(node.unit).__name__.lower()}{n}"
                value = self._wire(m, node.unit, name, [taps[tap] for _, tap in node.inputs])
            else:
                name = node.name or f"{type(block).__name__.lower()}{n}"
                m.submodules[name] = block
                value = Cat(getattr(block, x) for x, member in block.signature.members.items() if member.flow == Out)
                driven += [(getattr(block, port), tap) for port, tap in node.inputs]
            # One delay line serves all that wait for a value.
            waited = 0
            for wait in sorted(waits[n]):
                value = taps[Tap(n, wait)] = delay_line(m, value, wait - waited, f"{name}_after{wait}")
                waited = wait
        m.d.comb += [port.eq(taps[tap]) for port, tap in driven]
        return m

    def _wire(self, m: Module, unit: Unit, name: str, inputs: list[Value]) -> Value:
        match unit:
            case units.Arrival(link):
                return self._arrived(m, link)
            case units.Constant(bits, width):
                return Const(bits, width)
            case units.Select():
                return named(m, Mux(*inputs), name)
            case units.Slice(start, width):
                return inputs[0][start : start + width]
            case units.Negate(element):
                return named(m, negated(inputs[0]) if element.is_float else (-inputs[0])[: element.bits], name)
        return Cat(inputs)

    def _arrived(self, m: Module, name: str) -> Value:
        link, port = self.links[name], getattr(self, f"{name}_i")
        if not link.registered:
            return port
        # PEs on one diagonal hold the same common value. Synthesis would merge their registers into a
        # net that spans the grid.
        here = Signal(link.width, name=name, reset_less=True, attrs={"keep": 1} if link.is_common else {})
        m.d.sync += here.eq(port)
        return here


def _block(unit: Unit) -> wiring.Component | None:
    """None for a unit that is only wires and gates."""
    match unit:
        case units.Arithmetic("*", a, b, result, packed):
            return PackedMultiplier(a, b, result) if packed else Multiplier(a, b, result)
        case units.Arithmetic(symbol, result=result):
            return Divider(result) if symbol == "/" else Adder(result)
        case units.Dot(factors, terms):
            return DotProduct(factors, terms)
        case units.Scale(factors, terms):
            return Scaler(factors, terms)
        case units.Hold(width, steps):
            return Hold(width, steps=steps)
        case units.Resident(width, depth):
            return Resident(width, depth=depth)
        case units.Ring(width, depth, latency):
            return Ring(width, depth=depth, latency=latency)
        case units.Results(width, depth):
            return Bank(width, depth, registered=depth > 1)
    return None
