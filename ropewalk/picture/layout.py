"""What a picture of an array shows, in no unit of length. The text diagram and the SVG both draw this."""

from dataclasses import dataclass, replace
from enum import IntEnum

from ropewalk.base.wording import counted
from ropewalk.spacetime.buffers import Buffer
from ropewalk.spacetime.flows import Axis, Flow, Movement, Simd
from ropewalk.spacetime.mapping import Mapping

# A longer name stands in the legend, and a number takes its place on the grid.
_TAG_LENGTH = 8
INITIAL, OUTPUT = -2, -1


class Direction(IntEnum):
    DOWN = 0
    RIGHT = 1


@dataclass(frozen=True)
class Side:
    """An axis as it is drawn. In `shown`, None stands for the PEs that are left out."""

    axis: Axis
    shown: tuple[int | None, ...]

    @property
    def named_in_legend(self) -> bool:
        return len(self.axis.loop or "") > 2 * _TAG_LENGTH

    @property
    def size(self) -> str:
        pes, hop = self.axis.pes, self.axis.hop
        return counted(pes, "PE") + f", {counted(hop, 'cycle')} apart" * (pes > 1)

    @property
    def caption(self) -> str:
        return f"{self.axis.loop}: {self.size}"


@dataclass(frozen=True)
class Route:
    """One port's way over the grid. It is the same in every line of PEs."""

    flow: Flow
    tag: str
    heading: str
    story: str
    direction: Direction
    role: int  # a factor's position in the product, or INITIAL or OUTPUT
    crosses: bool = True  # goes from PE to PE
    stays: bool = False  # has a home in each PE
    track: int = 0  # its place among the routes that run the same way

    @property
    def leaves(self) -> bool:
        return self.role == OUTPUT

    @property
    def enters(self) -> bool:
        return not self.leaves

    @property
    def from_corner(self) -> bool:
        return self.flow.movement is Movement.SHARED

    @property
    def between_uses(self) -> bool:
        """A load or a drain, as opposed to a value that each PE works on as it passes."""
        return self.flow.movement in (Movement.RESIDENT, Movement.DRAINED)


@dataclass(frozen=True)
class Layout:
    sides: tuple[Side, Side]  # by the direction in which each one's PEs follow each other
    routes: tuple[Route, ...]
    simd: Simd
    lanes_share_a_sum: bool
    buffers: tuple[Buffer, ...]

    def delay(self, row: int, column: int) -> int:
        return row * self.sides[Direction.DOWN].axis.hop + column * self.sides[Direction.RIGHT].axis.hop

    def running(self, direction: Direction) -> list[Route]:
        return [route for route in self.routes if route.direction is direction]

    def tracks(self, direction: Direction) -> int:
        return len({route.track for route in self.running(direction)})


def lay_out(mapping: Mapping, *, most: int) -> Layout:
    """At most `most` PEs of an axis are shown. A 1-D array lies on its side, as pages are wider than tall."""
    down = 0 if mapping.axes[1].loop else 1
    routes: list[Route] = []

    def route(flow: Flow, role: int) -> Route:
        leaves = role == OUTPUT
        direction = Direction.DOWN if flow.along == down else Direction.RIGHT
        number = 1 + (len(mapping.operands) if role in (INITIAL, OUTPUT) else role)
        tag = flow.name if len(flow.name) <= _TAG_LENGTH else f"#{number}"
        heading = str(flow.access) if tag == flow.access.tensor else f"{tag}: {flow.access}"
        stays = flow.movement is Movement.RESIDENT or (leaves and mapping.ring_pes == 1)
        track = len({other.track for other in routes if other.direction is direction})
        story = _story(mapping, flow)
        return Route(flow, tag, heading, story, direction, role, stays=stays, track=track)

    for position, factor in enumerate(mapping.operands):
        routes.append(route(factor, position))
    if mapping.initial:
        initial = route(mapping.initial, INITIAL)
        initial = replace(initial, heading=f"{initial.heading}, initial", stays=False)
        if not initial.between_uses:
            initial = replace(initial, crosses=False, story="starts each sum")
        routes.append(initial)
    output = route(mapping.output, OUTPUT)
    # A travelling sum carries on from where its initial value came in.
    routes.append(output if routes[-1].crosses else replace(output, track=routes[-1].track))
    rows, columns = (Side(axis, shown(axis.pes, most)) for axis in (mapping.axes[down], mapping.axes[1 - down]))
    return Layout((rows, columns), tuple(routes), mapping.simd, mapping.tree_terms > 1, mapping.buffers)


def shown(count: int, most: int) -> tuple[int | None, ...]:
    """At most `most` places for so many things: the first few, None for those left out, and the last."""
    return tuple(range(count)) if count <= most else (*range(most - 2), None, count - 1)


def _story(mapping: Mapping, flow: Flow) -> str:
    along, edge = mapping.axes[flow.along].loop, mapping.axes[1 - flow.along].loop
    return {
        Movement.PASSED: f"passed along {along}" if along else "a lane to each PE",
        Movement.SHARED: f"from the corner along {edge}, " + (f"then along {along}" if along else "to each PE"),
        Movement.RESIDENT: f"loaded along {along}, then stays",
        Movement.SUMMED: f"summed along {along}" if along else "summed in its PE",
        Movement.DRAINED: f"summed in its PE, drained along {along}",
    }[flow.movement]
