"""Builds each PE's datapath from the statements that run in it, and wires the PEs together."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.dtypes import Array
from ropewalk.models.rounding import round_to
from ropewalk.nest.statements import NEGATE, Access, Expression, Operation
from ropewalk.spacetime.fabric import (
    STEPS,
    Arithmetic,
    Beat,
    Constant,
    Datapath,
    Draft,
    Exit,
    Fabric,
    Field,
    Guard,
    Hold,
    Link,
    Negate,
    Position,
    Select,
    Tap,
)
from ropewalk.spacetime.flows import Flow
from ropewalk.spacetime.recurrence.dependences import Dependence
from ropewalk.spacetime.recurrence.placement import Placement

# The link that tells a token from a gap.
_COMPUTE = "compute"
# One of the values that a choice can take: its name, the steps on which it is taken, and how to build its node.
Option = tuple[Hashable, Array, Callable[[], Tap]]


def wire(
    placement: Placement, dependences: Sequence[Dependence], operands: Sequence[Flow], outputs: Sequence[Flow]
) -> Fabric:
    """With nothing timed yet."""
    placement.check_lines()
    grid = _Grid(placement, dependences, operands, outputs)
    drafts = {(row, column): _Pe(grid, (row, column)) for row, column in np.argwhere(placement.occupied).tolist()}
    tokens = {choice.link: choice.guard(placement.occupied.shape) for choice in grid.choices.values()}
    if any(pe.feeds for pe in drafts.values()):
        tokens[_COMPUTE] = Link(1, STEPS[1], Field(("compute",)))
    kinds: dict[Datapath, int] = {}
    pes = {position: kinds.setdefault(pe.finish(tokens), len(kinds)) for position, pe in drafts.items()}
    return Fabric(grid.links | tokens, tuple(kinds), pes, tuple(Exit(link, 0) for link in grid.outputs))


@dataclass
class _Choice:
    """For each PE that makes this choice, the steps on which its guard must be set, and those on which it must not."""

    link: str
    subject: str
    needs: dict[Position, tuple[Array, Array]] = field(default_factory=dict)

    def guard(self, shape: Sequence[int]) -> Link:
        for along in (1, 0):
            lines = np.zeros((shape[1 - along], *np.shape(next(iter(self.needs.values())))), bool)
            for position, needs in self.needs.items():
                lines[position[1 - along]] |= needs
            if not lines.all(axis=1).any():
                return Link(1, STEPS[along], Guard(tuple(_runs(steps) for steps, _ in lines)))
        raise InputError(
            f"a guard on {self.subject} depends on time and on both space loops, but a line of PEs shares one; "
            "leave a space loop out of it"
        )


class _Grid:
    """What all PEs have in common."""

    def __init__(
        self, placement: Placement, dependences: Sequence[Dependence], operands: Sequence[Flow], outputs: Sequence[Flow]
    ) -> None:
        self.placement, self.type = placement, placement.kernel.result_type
        self.statements, self.choices = placement.kernel.statements, dict[Hashable, _Choice]()
        self.sources = list(zip(dependences, placement.sources(dependences), strict=True))
        self.inputs = {f"in{n}": flow for n, flow in enumerate(operands)}
        self.outputs = {f"out{n}": flow for n, flow in enumerate(outputs)}
        self.touches = {x: placement.elements(x.access).max(axis=0) >= 0 for x in (*operands, *outputs)}
        self.links = {link: Link(x.lane_bits, STEPS[x.along], Beat(x.name)) for link, x in self.inputs.items()}
        self.links |= {link: Link(x.lane_bits, STEPS[x.along]) for link, x in self.outputs.items()}
        # The statements whose values leave their iteration, by what they write; and a link for each that leaves its PE.
        self.senders: dict[Access, set[int]] = {}
        self.carriers: dict[tuple[Access, Position], str] = {}
        for dependence in dependences:
            written, (step, later) = self.statements[dependence.writer].output, placement.reach(dependence)
            if any(step) or later:
                self.senders.setdefault(written, set()).add(dependence.writer)
            if any(step):
                link = self.carriers.setdefault((written, step), f"carry{len(self.carriers)}_{written.tensor}")
                self.links[link] = Link(self.type.bits, step, carries=written)


class _Pe(Draft):
    """Builds only the nodes that some link or hold needs."""

    def __init__(self, grid: _Grid, position: Position) -> None:
        super().__init__()
        self.grid, self.position = grid, position
        self.values: dict[int, Tap] = {}
        self.feeds: dict[Tap, Callable[[], Tap]] = {}
        self.runs = [active[position] for active in grid.placement.active]
        self.exports = {
            link: self._sent(access) for (access, _), link in grid.carriers.items() if self._senders(access)
        }
        for link, flow in grid.inputs.items():
            if self._along(flow, slice(position[flow.along] + 1, None)).any():
                self.exports[link] = self.arrival(link)
        for link, flow in grid.outputs.items():
            writers = [n for n, x in enumerate(grid.statements) if x.output.tensor == flow.access.tensor]
            passing: Option = ("passing", self._along(flow, slice(position[flow.along])), partial(self.arrival, link))
            options = [*self._own(writers), passing]
            if any(steps.any() for _, steps, _ in options):
                self.exports[link] = self._choose(link, flow.access.tensor, options)
        fed: set[Tap] = set()
        while unfed := [hold for hold in self.feeds if hold not in fed]:
            self.feed(unfed[0], i=self.feeds[unfed[0]](), advance=self.arrival(_COMPUTE))
            fed.add(unfed[0])

    def finish(self, tokens: Iterable[str]) -> Datapath:
        """Every PE passes the token's bits on."""
        return self.datapath((self.exports | {link: self.arrival(link) for link in tokens}).items())

    def _along(self, flow: Flow, part: slice) -> Array:
        """The steps on which a part of this PE's line touches the port."""
        line = self.grid.touches[flow].take(self.position[1 - flow.along], axis=1 - flow.along)
        return line[part].any(axis=0)

    def _senders(self, access: Access) -> list[int]:
        return [n for n in sorted(self.grid.senders[access], reverse=True) if self.runs[n].any()]

    def _own(self, statements: Iterable[int]) -> list[Option]:
        return [(n, self.runs[n], partial(self._value, n)) for n in statements]

    def _sent(self, access: Access) -> Tap:
        return self._choose(access, str(access), self._own(self._senders(access)))

    def _choose(self, site: Hashable, subject: str, options: Iterable[Option]) -> Tap:
        """The first option that is taken on a step wins it."""
        merged: dict[Tap, tuple[Hashable, Array]] = {}
        taken = np.zeros_like(self.runs[0])
        for name, steps, build in options:
            if (steps := steps & ~taken).any():
                first, before = merged.get(value := build(), (name, False))
                merged[value], taken = (first, steps | before), taken | steps
        *others, (result, (_, rest)) = merged.items()
        for value, (name, steps) in reversed(others):
            choice = self.grid.choices.setdefault((site, name), _Choice(f"guard{len(self.grid.choices)}", subject))
            choice.needs[self.position] = (steps, rest)
            result = self.add(Select(), when=self.arrival(choice.link), then=value, otherwise=result)
            rest = rest | steps
        return result

    def _value(self, statement: int) -> Tap:
        if statement not in self.values:
            self.values[statement] = self._expression(statement, self.grid.statements[statement].value)
        return self.values[statement]

    def _expression(self, statement: int, expression: Expression) -> Tap:
        element = self.grid.type
        if isinstance(expression, Operation):
            operands = [self._expression(statement, x) for x in expression.operands]
            if expression.symbol in (NEGATE, "-"):
                operands[-1] = self.add(Negate(element), i=operands[-1])
            if expression.symbol == NEGATE:
                return operands[0]
            unit = Arithmetic(expression.symbol.replace("-", "+"), element, element, element)
            return self.add(unit, a=operands[0], b=operands[1])
        if not isinstance(expression, Access):
            number = np.array([expression])
            stored = round_to(number, element) if element.is_float else number.astype(element.storage)
            return self.add(Constant(int(element.to_bits(stored)[0]), element.bits))
        for link, flow in self.grid.inputs.items():
            if flow.access == expression:
                return self.arrival(link)
        sources = ((x, where) for x, where in self.grid.sources if (x.reader, x.access) == (statement, expression))
        options = [(x.writer, where[self.position], partial(self._source, x)) for x, where in sources]
        return self._choose((statement, expression), str(expression), options)

    def _source(self, dependence: Dependence) -> Tap:
        written, (step, later) = self.grid.statements[dependence.writer].output, self.grid.placement.reach(dependence)
        link = self.grid.carriers.get((written, step))
        if not later:
            return self.arrival(link) if link else self._value(dependence.writer)
        hold = self.add(Hold(self.grid.type.bits, later, written, step))
        self.feeds[hold] = lambda: self.arrival(link) if link else self._sent(written)
        return hold


def _runs(steps: Array) -> tuple[range, ...]:
    ends = np.flatnonzero(np.diff(steps, prepend=False, append=False)).tolist()
    return tuple(map(range, ends[::2], ends[1::2]))
