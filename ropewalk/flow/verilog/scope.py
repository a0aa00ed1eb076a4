"""One module made ready to print: which of its nets and expressions get a wire, and what each is called."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from ropewalk.flow.verilog.expressions import (
    Assign,
    Expression,
    If,
    Net,
    Statement,
    assigned_net,
    assignments,
    nets_of,
    walk,
)
from ropewalk.flow.verilog.hierarchy import Hierarchy, Module
from ropewalk.flow.verilog.names import Namespace, escaped, plain

# Their width or sign would depend on what stands around them.
_ALONE = ("*", "s*", "s>>>")
# An expression with fewer operands is easier to read than a name; one with more needs a name to fit on a few lines.
_FEW, _MANY = 3, 40
_ROLES = {"+": "sum", "-": "difference", "*": "product", "s*": "product", "mux": "choice", "cat": "bits"}
_ROLES |= dict.fromkeys(("<<", ">>", "s>>>"), "shifted")


class Scope:
    """`inner` has the scope of each child. `unnamed` lists the wires for which Amaranth's source has no name."""

    def __init__(self, design: Hierarchy, module: Module, inner: Mapping[Module, "Scope"]) -> None:
        self.design, self.module, self.build = design, module, design.build
        self.children = {child: inner[child] for child in module.children if child.ports}
        self.hints = dict[Expression, str]()
        self.ports: dict[Net, str] = self._ordered_ports()
        self._wires = {net: value for net, value in module.wires.items() if net in design.live}
        self._resolved: dict[Expression, Expression] = {}
        # A wire that only joins a port of a child, a cell or a memory to something is left out.
        self._passing = {net for net in self._wires if net not in module.ports and self._is_inner_port(net)}
        self._merge_outputs()

        self.connections = {
            child: {scope.names[net]: self._resolve(self.build.net(net)) for net in scope.ports}
            for child, scope in self.children.items()
        }
        self.cells = [
            cell._replace(ports={port: self._resolve(value) for port, value in cell.ports.items()})
            for cell in module.cells
            if any(net in design.live for net in cell.outputs)
        ]
        self.clocked = self.only(module.clocked, design.live.__contains__)
        self.memories = {x: self.only(body, design.live.__contains__) for x, body in module.memories.items()}
        self.memories = {net: body for net, body in self.memories.items() if net in design.live}
        self.wires = {net: self._resolve(x) for net, x in self._wires.items() if net not in self._passing}
        statements = [*self.clocked, *(x for body in self.memories.values() for x in body)]
        targets = (assigned_net(x.target) for x, _ in assignments(statements))
        self.registers = [net for net in dict.fromkeys(targets) if net.rows is None]

        self.names: dict[object, str] = {}
        self.unnamed: list[str] = []
        self._name(list(self._roots(statements)))

    def only(self, body: Sequence[Statement], wanted: Callable[[Net], bool]) -> list[Statement]:
        """The statements that assign to the `wanted` nets."""
        kept: list[Statement] = []
        for statement in body:
            if isinstance(statement, Assign):
                if wanted(assigned_net(statement.target)):
                    kept.append(Assign(*map(self._resolve, statement)))
                continue
            arms = [(condition, self.only(inner, wanted)) for condition, inner in statement.arms]
            while arms and not arms[-1][1]:
                arms.pop()
            kept += self._simplified([(x and self._resolve(x), inner) for x, inner in arms])
        return kept

    def _simplified(self, arms: list[tuple[Expression | None, list[Statement]]]) -> list[Statement]:
        arms = [(x, inner) for x, inner in arms if not (x and x.op == "const" and not x.value)]
        for n, (condition, inner) in enumerate(arms):
            if condition is None or condition.op == "const":
                return [If([*arms[:n], (None, inner)])] if n else inner
        return [If(arms)] if arms else []

    def _is_inner_port(self, net: Net) -> bool:
        design, home = self.design, self.design.home(net)
        is_top_port = home is design.top and design.place_in_interface(net, design.top) is not None
        return (
            home is not self.module
            or is_top_port
            or ("__" in net.name and design.place_in_interface(net, home) is None)
        )

    def _merge_outputs(self) -> None:
        """A child's output that only drives a wire of this module is connected to that wire."""
        self.merged: dict[Net, Net] = {}
        for net in [x for x in self._wires if x not in self._passing]:
            source = self._resolve(self._wires[net])
            inside = source.op == "net" and self.design.driver.get(source.value, self.module) is not self.module
            if inside and source.value not in self.module.ports and source.value not in self.merged:
                self.merged[source.value] = net
                del self._wires[net]

    def _resolve(self, x: Expression) -> Expression:
        """With each passing wire replaced by its value."""
        if x not in self._resolved:
            self._resolved[x] = x
            if x.op == "net" and x.value in self._passing:
                value = self._resolve(self._wires[x.value])
                if x.value in nets_of([value]):
                    self._passing.remove(x.value)
                else:
                    self._resolved[x] = value
                    self.hints.setdefault(value, self._wanted(x.value))
            elif x.operands:
                operands = [self._resolve(operand) for operand in x.operands]
                self._resolved[x] = x if tuple(operands) == x.operands else self.build.rebuilt(x, operands)
            if x in self.build.hints:
                self.hints[self._resolved[x]] = plain(self.build.hints[x])
        return self._resolved[x]

    def _ordered_ports(self) -> dict[Net, str]:
        """Each with its group: clock and reset, then each interface, then what the module shares with others."""
        design, module = self.design, self.module
        if module is design.top:
            return {net: design.pins[net].group or "pins" if net in design.pins else "" for net in module.ports}
        places = {net: design.place_in_interface(net, module) for net in module.ports}
        own = sorted((x for x in places if places[x] is not None), key=lambda x: (places[x], x.offset))
        ports = {net: "" for net in (design.clk, design.rst) if net in places}
        ports |= {net: net.name.partition("__")[0] if "__" in net.name else "pins" for net in own}
        return ports | {net: "shared" for net in sorted(places, key=lambda x: x.name) if net not in ports}

    def _roots(self, statements: Sequence[Statement]) -> Iterator[tuple[Expression, str]]:
        """Every expression that is printed, once for each time, with a name for what it is part of."""
        yield from ((value, self._wanted(net)) for net, value in self.wires.items())
        for child, ports in self.connections.items():
            yield from ((value, f"{plain(child.name)}_{port}") for port, value in ports.items())
        for cell in self.cells:
            yield from ((value, f"{plain(cell.name)}_{port}") for port, value in cell.ports.items())
        conditions: dict[Expression, str] = {}
        for (target, source), guards in assignments(statements):
            owner = self._wanted(assigned_net(target))
            yield from ((source, owner), (target, owner))
            conditions |= dict.fromkeys(guards, owner)
        yield from conditions.items()

    def _wanted(self, net: Net) -> str:
        home, path = self.design.home(net), self.module.path
        below = home.path[len(path) :] if home and home.path[: len(path)] == path else []
        return plain("_".join([*(x.name for x in below[:1]), net.name]))

    def _name(self, roots: list[tuple[Expression, str]]) -> None:
        names = self.names
        if self.module is self.design.top:
            names |= {net: escaped(net.name) for net in self.ports}
        take = Namespace(*names.values()).take
        names |= {net: take(self._wanted(net)) for net in self.ports if net not in names}
        names |= {child: take(plain(child.name)) for child in self.children}
        names |= {cell.instance: take(plain(cell.name)) for cell in self.cells}
        for net in [*self.wires, *self.merged.values(), *nets_of(x for x, _ in roots)]:
            if net not in names and net not in self.merged:
                names[net] = take("unused_" * (net not in self.design.live) + self._wanted(net))
        names |= {net: names[wire] for net, wire in self.merged.items()}
        names |= {(net, "clearing"): take(f"{names[net]}_clearing") for net in self.memories}
        names["unused"] = take("unused")
        self.temporaries = self._temporaries(roots)
        for node, owner in self.temporaries.items():
            names[node] = take(self.hints.get(node) or f"{owner}_{_ROLES.get(node.op, 'logic')}")
            self.unnamed += [names[node]] * (node not in self.hints)
        named = [x for x in names if isinstance(x, Net) and x.states]
        labels = {x: take(plain(x).upper()) for x in dict.fromkeys(y for net in named for y in net.states.values())}
        self.states = {(net, value): labels[label] for net in named for value, label in net.states.items()}

    def _temporaries(self, roots: list[tuple[Expression, str]]) -> dict[Expression, str]:
        """The expressions that get a wire, each with the name of what first reads it."""
        nodes = list(walk(x for x, _ in roots))
        readers = Counter([*(x for x, _ in roots), *(x for node in nodes for x in node.operands)])
        owners = dict(reversed(roots))
        for node in reversed(nodes):
            owners |= {x: self.hints.get(node) or owners[node] for x in node.operands if x not in owners}
        sliced = {node.operands[0] for node in nodes if node.op == "slice"}
        # A wire's own name serves for the whole of its value.
        for net, value in self.wires.items():
            if value.operands and value.op != "slice":
                self.names.setdefault(value, self.names[net])
        whole = {x for x, _ in roots if readers[x] == 1}

        chosen, size = {}, dict[Expression, int]()
        for node in nodes:
            size[node] = sum(size[x] for x in node.operands) or 1
            is_needed = (node in sliced and node.op not in ("net", "word")) or (node.op in _ALONE and node not in whole)
            is_worth = readers[node] > 1 or (node in self.hints and node not in whole and node.op != "cat")
            is_common = readers[node] > 1 and node in self.hints and node.op != "cat"
            is_clearer = (size[node] >= _FEW - is_common and is_worth) or (size[node] > _MANY and node not in whole)
            if node in self.names:
                size[node] = 1
            elif node.op != "word" and (is_needed or is_clearer):
                chosen[node], size[node] = owners[node], 1
        return chosen
