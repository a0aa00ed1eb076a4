"""The netlist of a grid: the links from PE to PE, and the datapath of each kind of PE.

Every PE computes all that it can on every token; the token's bits only choose among the values. Stages count cycles
from a token's arrival in a PE.
"""

from collections.abc import Iterable
from collections.abc import Mapping as Table
from dataclasses import dataclass, replace
from typing import NamedTuple

from ropewalk.dtypes import ElementType
from ropewalk.nest.statements import Access
from ropewalk.spacetime.decoded import Decoded

Position = tuple[int, int]
# From a PE to its neighbour along each axis.
STEPS: tuple[Position, Position] = ((1, 0), (0, 1))


@dataclass(frozen=True)
class Beat:
    """An input's data: a lane for each line of PEs, or one value that is handed down the edge."""

    flow: str
    laned: bool = True


@dataclass(frozen=True)
class Field:
    """A field of the token, by its path."""

    path: tuple[str, ...]


@dataclass(frozen=True)
class Slot:
    """Set for the one line of PEs that a load or a drain, at this path in the token, has reached."""

    path: tuple[str, ...]


@dataclass(frozen=True)
class Live:
    """For each term of a PE's sum, whether it is a real one."""


@dataclass(frozen=True)
class Guard:
    """For each line of PEs, the steps of a problem on which it is set."""

    steps: tuple[tuple[range, ...], ...]


Source = Beat | Field | Slot | Live | Guard


@dataclass(frozen=True)
class Link:
    """A value that moves one `step` a hop, and reaches each PE at `stage`.

    The edge feeds it from its `source`; with none, PEs do. A PE takes it into a register, unless it comes straight from
    one (`registered` is false).
    """

    width: int
    step: Position
    source: Source | None = None
    stage: int = 0
    registered: bool = True
    # For people: what it takes from one statement to another.
    carries: Access | None = None

    @property
    def along(self) -> int:
        return STEPS.index(self.step)

    @property
    def is_common(self) -> bool:
        """Whether lines of PEs may have the same value on it."""
        return self.source is not None and not (isinstance(self.source, Beat) and self.source.laned)


@dataclass(frozen=True)
class Arrival:
    link: str


@dataclass(frozen=True)
class Constant:
    bits: int
    width: int


@dataclass(frozen=True)
class Select:
    """`when` chooses `then` over `otherwise`."""


@dataclass(frozen=True)
class Slice:
    """`width` bits of `i`, from `start`."""

    start: int
    width: int

    @classmethod
    def word(cls, index: int, width: int) -> "Slice":
        return cls(index * width, width)


@dataclass(frozen=True)
class Join:
    """Its inputs side by side, the first in the low bits."""


@dataclass(frozen=True)
class Negate:
    type: ElementType


@dataclass(frozen=True)
class Arithmetic:
    """`a` `+`, `*` or `/` `b`. With `packed`, the two products of `a` with `b0` and `b1`."""

    symbol: str
    a: ElementType
    b: ElementType
    result: ElementType
    packed: bool = False


@dataclass(frozen=True)
class Dot:
    """The exact sum of the products of `terms` elements of `a` and `b`, where `live`."""

    factors: tuple[Decoded, ...]
    terms: int


@dataclass(frozen=True)
class Scale:
    """`i`, an exact sum of up to `terms` products, times each factor's scale, rounded to f32."""

    factors: tuple[Decoded, ...]
    terms: int


@dataclass(frozen=True)
class Hold:
    """What `i` was `steps` tokens ago. That is `written` by the PE one `step` before, which may be this one."""

    width: int
    steps: int
    written: Access
    step: Position


@dataclass(frozen=True)
class Resident:
    width: int
    depth: int


@dataclass(frozen=True)
class Ring:
    width: int
    depth: int
    latency: int


@dataclass(frozen=True)
class Results:
    """Finished sums that wait for the drain."""

    width: int
    depth: int


Unit = Arrival | Constant | Select | Slice | Join | Negate | Arithmetic | Dot | Scale | Hold | Resident | Ring | Results


class Tap(NamedTuple):
    """A node's value, `wait` cycles after the node has it."""

    node: int
    wait: int = 0


@dataclass(frozen=True)
class Node:
    """A unit, and the tap on each of its ports. Only a unit with registers may tap a later node."""

    unit: Unit
    name: str
    inputs: tuple[tuple[str, Tap], ...] = ()


@dataclass(frozen=True)
class Datapath:
    """A kind of PE: its nodes, and the tap that it sends on each link."""

    nodes: tuple[Node, ...]
    exports: tuple[tuple[str, Tap], ...]

    @property
    def arrivals(self) -> list[str]:
        return [node.unit.link for node in self.nodes if isinstance(node.unit, Arrival)]

    @property
    def operators(self) -> str:
        """An adder of a negated value shows as `-`."""
        found = ""
        for node in self.nodes:
            if isinstance(node.unit, Arithmetic):
                negated = any(isinstance(self.nodes[tap.node].unit, Negate) for _, tap in node.inputs)
                found += "-" if negated and node.unit.symbol == "+" else node.unit.symbol
        return found


class Draft:
    """A datapath in the making. Equal nodes are one."""

    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._indices: dict[Node, int] = {}

    def add(self, unit: Unit, name: str = "", **inputs: Tap) -> Tap:
        node = Node(unit, name, tuple(inputs.items()))
        if node not in self._indices:
            self._indices[node] = len(self._nodes)
            self._nodes.append(node)
        return Tap(self._indices[node])

    def arrival(self, link: str) -> Tap:
        return self.add(Arrival(link), link)

    def feed(self, store: Tap, **inputs: Tap) -> None:
        """Closes a loop through a store."""
        node = self._nodes[store.node]
        self._nodes[store.node] = replace(node, inputs=(*node.inputs, *inputs.items()))

    def datapath(self, exports: Iterable[tuple[str, Tap]]) -> Datapath:
        return Datapath(tuple(self._nodes), tuple(exports))


class Exit(NamedTuple):
    """The link on which an output reaches the end of each line, and the stage at which it leaves a PE."""

    link: str
    stage: int


@dataclass(frozen=True)
class Fabric:
    """`pes` gives each PE's kind, as an index of `kinds`; `exits` has an entry for each output.

    Beside each line of PEs that an output is summed along, a `closer` takes its link from the last PE to the first.
    """

    links: Table[str, Link]
    kinds: tuple[Datapath, ...]
    pes: Table[Position, int]
    exits: tuple[Exit, ...]
    closer: Datapath | None = None

    def lines(self, along: int) -> dict[int, list[Position]]:
        """The PEs of each line that has any, by its place on the other axis."""
        found: dict[int, list[Position]] = {}
        for position in self.pes:
            found.setdefault(position[1 - along], []).append(position)
        return found

    def ends(self, link: str) -> dict[int, Position]:
        """For each line that carries anything on this link, the last PE that does."""
        across = 1 - self.links[link].along
        sends = [link in dict(kind.exports) for kind in self.kinds]
        return {position[across]: position for position, kind in self.pes.items() if sends[kind]}
