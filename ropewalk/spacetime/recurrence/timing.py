"""Times a fabric: the least interval between tokens, then the least hops, then each node's stage."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator
from collections.abc import Mapping as Table
from dataclasses import replace
from typing import NamedTuple

from ropewalk.spacetime import latency
from ropewalk.spacetime.fabric import Arithmetic, Arrival, Constant, Datapath, Exit, Fabric, Hold, Node, Position, Tap

# `later` comes at least so many cycles after `earlier`. Each is a link's name, or a kind and one of its nodes.
Rule = tuple[Hashable, Hashable, int]


class Timing(NamedTuple):
    """Tokens are at least `interval` cycles apart, for a value of `slowest` that one step computes from the last's."""

    fabric: Fabric
    hops: Position
    interval: int
    slowest: str


def timed(fabric: Fabric) -> Timing:
    """Fills in the stage of each link and exit, and the wait of each tap."""
    interval, hops = _least_spacing(fabric)
    stages = _stages(fabric, interval, hops)
    leaves = {name: stages[name] + _hop(link.step, hops) - 1 for name, link in fabric.links.items()}
    kinds = (_waiting(x, [stages[k, n] for n in range(len(x.nodes))], leaves) for k, x in enumerate(fabric.kinds))
    links = {name: replace(link, stage=stages[name]) for name, link in fabric.links.items()}
    exits = tuple(Exit(link, leaves[link]) for link, _ in fabric.exits)
    loops = (
        (stages[k, source] + _takes(kind.nodes[source]) - stages[k, n], node.unit.written.tensor)
        for k, kind in enumerate(fabric.kinds)
        for n, node in enumerate(kind.nodes)
        if isinstance(node.unit, Hold)
        for source in [dict(node.inputs)["i"].node]
    )
    return Timing(Fabric(links, tuple(kinds), fabric.pes, exits), hops, interval, max(loops, default=(0, ""))[1])


def _takes(node: Node) -> int:
    if not isinstance(unit := node.unit, Arithmetic):
        return 0
    takes = {"+": latency.add(unit.result), "*": latency.multiply(unit.a, unit.b), "/": latency.divide(unit.result)}
    return takes[unit.symbol]


def _hop(step: Position, hops: Position) -> int:
    return step[0] * hops[0] + step[1] * hops[1]


def _least_spacing(fabric: Fabric) -> tuple[int, Position]:
    ample = 1 + sum(1 + _takes(node) for kind in fabric.kinds for node in kind.nodes)

    def least(works: Callable[[int], object]) -> int:
        return bisect_left(range(ample + 1), True, lo=1, key=lambda n: works(n) is not None)

    interval = least(lambda n: _earliest(fabric, n, (ample, ample)))
    down = least(lambda n: _earliest(fabric, interval, (n, ample)))
    across = least(lambda n: _earliest(fabric, interval, (ample, n)))
    # A path that runs along both axes may spend its cycles on either.
    choices = (
        (least(lambda n: _earliest(fabric, interval, (n, across))), across),
        (down, least(lambda n: _earliest(fabric, interval, (down, n)))),
    )
    return interval, min(choices, key=lambda hops: max(_hop(position, hops) for position in fabric.pes))


def _stages(fabric: Fabric, interval: int, hops: Position) -> dict[Hashable, int]:
    """Links come as early as they can. Nodes then move as late as they can, so that a value waits once, coming in."""
    earliest = _earliest(fabric, interval, hops)
    assert earliest is not None
    latest: dict[Hashable, int] = {link: earliest.get(link, 0) for link in fabric.links}
    rules, moved = [rule for rule in _rules(fabric, interval, hops) if rule[0] not in fabric.links], True
    while moved:
        moved = False
        for earlier, later, cycles in rules:
            if later in latest and (earlier not in latest or latest[later] - cycles < latest[earlier]):
                latest[earlier], moved = latest[later] - cycles, True
    for k, kind in enumerate(fabric.kinds):
        latest |= {(k, n): latest[x.unit.link] for n, x in enumerate(kind.nodes) if isinstance(x.unit, Arrival)}
    return latest


def _waiting(kind: Datapath, stages: list[int], leaves: Table[str, int]) -> Datapath:
    ready = [stage + _takes(node) for stage, node in zip(stages, kind.nodes, strict=True)]

    def at(tap: Tap, stage: int) -> Tap:
        return tap if isinstance(kind.nodes[tap.node].unit, Constant) else Tap(tap.node, stage - ready[tap.node])

    nodes = []
    for node, stage in zip(kind.nodes, stages, strict=True):
        # A hold must not take the next value in before this one has been read.
        takes_in = max(stage, ready[dict(node.inputs)["i"].node]) if isinstance(node.unit, Hold) else stage
        nodes.append(replace(node, inputs=tuple((port, at(tap, takes_in)) for port, tap in node.inputs)))
    return Datapath(tuple(nodes), tuple((link, at(tap, leaves[link])) for link, tap in kind.exports))


def _rules(fabric: Fabric, interval: int, hops: Position) -> Iterator[Rule]:
    for k, kind in enumerate(fabric.kinds):
        takes = [_takes(node) for node in kind.nodes]
        for n, node in enumerate(kind.nodes):
            if isinstance(node.unit, Arrival):
                yield node.unit.link, (k, n), 0
            elif isinstance(node.unit, Hold):
                source = dict(node.inputs)["i"].node
                yield (k, source), (k, n), takes[source] + 1 - interval
            else:
                yield from (((k, tap.node), (k, n), takes[tap.node]) for _, tap in node.inputs)
        for link, tap in kind.exports:
            # The next PE's own register is the last cycle of the hop.
            yield (k, tap.node), link, takes[tap.node] + 1 - _hop(fabric.links[link].step, hops)


def _earliest(fabric: Fabric, interval: int, hops: Position) -> dict[Hashable, int] | None:
    """The least times from 0 that keep the rules; None if a cycle of them cannot be kept."""
    rules = list(_rules(fabric, interval, hops))
    times = {name: 0 for rule in rules for name in rule[:2]}
    holds = sum(isinstance(node.unit, Hold) for kind in fabric.kinds for node in kind.nodes)
    # A PE's rules are in the order of its nodes, so a pass settles all but those that go through a link or a hold.
    for _ in range(2 + len(fabric.links) + holds):
        before = dict(times)
        for earlier, later, cycles in rules:
            times[later] = max(times[later], times[earlier] + cycles)
        if times == before:
            return times
    return None
