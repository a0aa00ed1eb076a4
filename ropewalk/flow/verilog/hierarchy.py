"""A tree of Amaranth fragments as modules of nets: what drives each net, and which modules it passes through."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from amaranth.hdl import Format, Instance, MemoryInstance, Shape, Signal, Value
from amaranth.hdl._ast import Assign as AmaranthAssign
from amaranth.hdl._ast import Switch
from amaranth.lib import wiring

from ropewalk.flow.verilog.expressions import Assign, Expression, If, Net, Statement, assigned_net, assignments, nets_of
from ropewalk.flow.verilog.lowering import Lowering, targets


class Pin(NamedTuple):
    """A port of the top module, and the interface that it belongs to."""

    group: str
    signal: Signal
    is_input: bool


class Cell(NamedTuple):
    """An instance of a module that is defined elsewhere."""

    name: str
    instance: Instance
    ports: dict[str, Expression]

    @property
    def outputs(self) -> list[Net]:
        return nets_of(value for port, value in self.ports.items() if self.instance.ports[port][1] == "o")


@dataclass(eq=False)
class Module:
    name: str
    fragment: Any
    parent: "Module | None"
    children: list["Module"] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    wires: dict[Net, Expression] = field(default_factory=dict)
    clocked: list[Statement] = field(default_factory=list)
    # For each memory, its clocked ports.
    memories: dict[Net, list[Statement]] = field(default_factory=dict)
    # Whether each port is an input.
    ports: dict[Net, bool] = field(default_factory=dict)

    @property
    def path(self) -> list["Module"]:
        return [*(self.parent.path if self.parent else ()), self]

    @property
    def origin(self) -> Any:
        """The component that it was elaborated from."""
        origins = self.fragment.origins or (self.fragment,)
        return next((x for x in origins if isinstance(x, wiring.Component)), origins[0])

    def subfragments(self, kind: type) -> Iterator[tuple[str, Any]]:
        for n, (fragment, name, _) in enumerate(self.fragment.subfragments):
            if type(fragment) is kind:
                yield name or f"block{n}", fragment


class Hierarchy:
    """`live` holds the nets that can affect a pin. A net's `home` is the module that declares it in Amaranth."""

    def __init__(self, fragment: Any, pins: Sequence[Pin], names: Mapping[int, Any], *, has_reset: bool) -> None:
        self.clk, self.rst, self.has_reset = Net("clk", 1), Net("rst", 1), has_reset
        self.build = Lowering(self._parts, names, self.clk, self.rst)
        self.top = Module("", fragment, None)
        self.modules = [self.top]
        for module in self.modules:
            module.children = [Module(name, x, module) for name, x in module.subfragments(type(fragment))]
            self.modules += module.children

        # By a signal's id: its runs of bits that something drives, its parts, and the module that it is a port of.
        self._driven: dict[int, list[tuple[int, int, object]]] = defaultdict(list)
        self._known: dict[int, list[Expression]] = {}
        self._interface: dict[int, tuple[Module, int]] = {}
        self.driver: dict[Net, Module] = {}
        self._survey(pins)
        self.pins = {self.build.bits(pin.signal).value: pin for pin in pins}
        for module in self.modules:
            self._lower(module)
        self.live = self._trace()

    def home(self, net: Net) -> Module | None:
        return self._interface.get(id(net.signal), (self.driver.get(net),))[0]

    def place_in_interface(self, net: Net, module: Module) -> int | None:
        """Where it comes in the module's signature, if it is there."""
        owner, place = self._interface.get(id(net.signal), (None, 0))
        return place if owner is module else None

    def _survey(self, pins: Sequence[Pin]) -> None:
        def drives(value: Value, driver: object) -> None:
            for signal, start, stop in targets(value):
                self._driven[id(signal)].append((start, stop, driver))

        for pin in (x for x in pins if x.is_input):
            drives(pin.signal, "outside")
        for module in self.modules:
            read = []
            for domain, body in module.fragment.statements.items():
                for statement in _flattened(body):
                    read.append(statement.test if isinstance(statement, Switch) else statement.rhs)
                    if isinstance(statement, AmaranthAssign):
                        drives(statement.lhs, (module, domain))
            for _, instance in module.subfragments(Instance):
                for value, direction in instance.ports.values():
                    drives(value, instance) if direction == "o" else read.append(value)
            for name, memory in module.subfragments(MemoryInstance):
                for n, port in enumerate(memory._read_ports):
                    # With an initial value, it could not be the register inside a block RAM.
                    data = Net(f"{name}_read{n or ''}", len(port._data), port._data, init=None)
                    self._known[id(port._data)] = [self.build.net(data)]
            self.build.count_readers(read)
            origin = module.origin
            # Amaranth's FIFOs have no signature.
            ports = [x for x in vars(origin).values() if isinstance(x, Signal)]
            if isinstance(origin, wiring.Component):
                ports = [Value.cast(value) for _, _, value in origin.signature.flatten(origin)]
            self._interface |= {id(port): (module, place) for place, port in enumerate(ports)}

    def _parts(self, signal: Signal) -> list[Expression]:
        """A net for each field, cut further wherever its driver changes."""
        if id(signal) not in self._known:
            drivers: list[object] = [None] * len(signal)
            for start, stop, driver in self._driven[id(signal)]:
                drivers[start:stop] = [driver] * (stop - start)
            parts = self._known[id(signal)] = []
            for name, start, stop, states in _fields(signal, signal._format, signal.name, 0):
                cuts = [start, *(n for n in range(start + 1, stop) if drivers[n] != drivers[n - 1]), stop]
                for low, high in pairwise(cuts if stop > start else ()):
                    init = self.build.const(signal.init >> low, high - low)
                    is_cut = len({drivers[n] for n in cuts[:-1]} - {None}) > 1 or len(cuts) > 3 or low > start
                    net = Net(f"{name}_{low - start}" if is_cut else name, high - low, signal, low, init.value)
                    net.has_reset, net.attributes = self.has_reset and not signal.reset_less, signal.attrs
                    net.states = states if len(cuts) == 2 else {}
                    parts.append(init if drivers[low] is None else self.build.net(net))
        return self._known[id(signal)]

    def _lower(self, module: Module) -> None:
        build, statements = self.build, module.fragment.statements
        assert set(statements) <= {"comb", "sync"}, "a design has one clock"
        module.clocked = build.statements(statements.get("sync", ()))
        module.wires = self._continuous(build.statements(statements.get("comb", ())))
        for name, memory in module.subfragments(MemoryInstance):
            self._memory(module, name, memory)
        driven = [*module.wires, *module.memories]
        for name, instance in module.subfragments(Instance):
            module.cells.append(
                Cell(name, instance, {x: build.bits(value) for x, (value, _) in instance.ports.items()})
            )
            driven += module.cells[-1].outputs
        driven += [assigned_net(x.target) for x, _ in assignments(clocked_statements(module))]
        self.driver |= dict.fromkeys(driven, module)

    def _continuous(self, body: list[Statement]) -> dict[Net, Expression]:
        """One expression for each net. Icarus leaves an `always @*` block at X until an input changes."""
        build, cuts = self.build, defaultdict[Net, set[int]](lambda: {0})
        for (target, _), _ in assignments(body):
            net, start = assigned_net(target), _first_bit(target)
            cuts[net] |= {start, start + target.width, net.width}
        runs = {net: list(pairwise(sorted(places))) for net, places in cuts.items()}

        def run(body: list[Statement], values: MutableMapping[tuple[Net, int], Expression]) -> None:
            for statement in body:
                if isinstance(statement, Assign):
                    net, start = assigned_net(statement.target), _first_bit(statement.target)
                    for low, high in runs[net]:
                        if start <= low < start + statement.target.width:
                            values[net, low] = build.slice(statement.source, low - start, high - start)
                    continue
                arms = [(condition, ChainMap({}, values), inner) for condition, inner in statement.arms]
                for _, changed, inner in arms:
                    run(inner, changed)
                for key in dict.fromkeys(key for _, changed, _ in arms for key in changed.maps[0]):
                    value = values[key]
                    for condition, changed, _ in reversed(arms):
                        value = build.mux(condition, changed[key], value) if condition else changed[key]
                    values[key] = value

        values = {(net, a): build.const((net.init or 0) >> a, b - a) for net in runs for a, b in runs[net]}
        run(body, values)
        return {net: build.cat(values[net, low] for low, _ in runs[net]) for net in runs}

    def _memory(self, module: Module, name: str, memory: Any) -> None:
        build, shape = self.build, memory._data.shape
        rows = tuple(memory._data._init._raw)
        net = Net(name, Shape.cast(shape).width, rows=rows, attributes=memory._attrs)
        body = module.memories[net] = []

        def word(port: Any) -> Expression:
            return build.node("word", net.width, build.net(net), build.bits(port._addr, 0, max(len(port._addr), 1)))

        def writes(port: Any, target: Expression, *tests: Expression) -> Iterator[Statement]:
            for n, low in enumerate(range(0, net.width, port._granularity)):
                high, enable = low + port._granularity, build.cat([build.bits(port._en, n, n + 1), *tests])
                write = Assign(build.slice(target, low, high), build.bits(port._data, low, high))
                yield If([(build.reduce("&", enable), [write])])

        for port in memory._write_ports:
            body += writes(port, word(port))
        for port in memory._read_ports:
            data = build.bits(port._data).value
            if port._domain == "comb":
                module.wires[data] = word(port)
                continue
            reads: list[Statement] = [Assign(build.net(data), word(port))]
            for writer in (memory._write_ports[x] for x in port._transparent_for):
                same = build.compare("==", build.bits(writer._addr), build.bits(port._addr))
                reads += writes(writer, build.net(data), same)
            body.append(If([(build.bits(port._en), reads)]))

    def _trace(self) -> dict[Net, None]:
        """Works back from the outputs, and gives each module the ports that the nets on the way need."""
        sources = defaultdict[Net, list[Expression]](list)
        for module in self.modules:
            for net, value in module.wires.items():
                sources[net].append(value)
            for (target, source), guards in assignments(clocked_statements(module)):
                net = assigned_net(target)
                sources[net] += [source, target, *guards, *map(self.build.net, [self.clk, *[self.rst] * net.has_reset])]
            for cell in module.cells:
                inputs = [value for port, value in cell.ports.items() if cell.instance.ports[port][1] == "i"]
                sources |= dict.fromkeys(cell.outputs, inputs)
        waiting = [net for net, pin in self.pins.items() if not pin.is_input]
        live = dict.fromkeys(waiting)
        for net in waiting:
            readers = self.driver[net].path if net in self.driver else []
            for read in nets_of(sources[net]):
                drivers = self.driver.get(read, self.top).path
                for module in {*readers} ^ {*drivers}:
                    module.ports[read] = module in readers
                if read not in live:
                    live[read] = None
                    waiting.append(read)
        self.top.ports = dict.fromkeys([self.clk, *[self.rst] * self.has_reset], True)
        self.top.ports |= {net: pin.is_input for net, pin in self.pins.items()}
        return live


def clocked_statements(module: Module) -> list[Statement]:
    return [*module.clocked, *(x for body in module.memories.values() for x in body)]


def _first_bit(target: Expression) -> int:
    return target.value if target.op == "slice" else 0


def _flattened(body: Sequence[Any]) -> Iterator[Any]:
    for statement in (x for x in body if isinstance(x, AmaranthAssign | Switch)):
        yield statement
        for _, inner, _ in getattr(statement, "cases", ()):
            yield from _flattened(inner)


def _fields(signal: Signal, layout: Any, name: str, start: int) -> Iterator[tuple[str, int, int, Mapping[int, str]]]:
    """The name, bits and named states of each field. A row of plain numbers stays one vector."""
    inner = getattr(layout, "_fields", {})
    fields = dict(enumerate(inner)) if isinstance(inner, list) else inner
    is_plain = isinstance(layout, Format.Array) and not any(isinstance(x, Format.Struct) for x in inner)
    if is_plain or not fields or sum(map(_width, fields.values())) != _width(layout):
        states = getattr(layout, "_variants", {})
        if signal.decoder and not states:
            states = _machine_states(signal)
        yield name, start, start + _width(layout), states
        return
    for key, part in fields.items():
        yield from _fields(signal, part, f"{name}_{key}", start)
        start += _width(part)


def _width(layout: Any) -> int:
    return len(layout._chunks[0][0] if isinstance(layout, Format) else layout._value)


def _machine_states(signal: Signal) -> dict[int, str]:
    """The states of an `FSM` are numbered from 0, and known only to its decoder."""
    states: dict[int, str] = {}
    try:
        while len(states) < 1 << len(signal):
            states[len(states)] = signal.decoder(len(states)).partition("/")[0]
    except KeyError:
        pass
    return states
