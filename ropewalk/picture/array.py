"""An array as SVG: the grid, each port's route over it, and a legend."""

from dataclasses import dataclass
from itertools import pairwise

from ropewalk.base.wording import counted
from ropewalk.picture import symbols
from ropewalk.picture.canvas import COLOURS, MUTED, Canvas, Font, Point, tint
from ropewalk.picture.fabric import fabric_picture
from ropewalk.picture.layout import Direction, Layout, Route, Side, lay_out
from ropewalk.picture.legend import draw_legend
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.recurrence.place import RecurrenceMapping

_MOST_PES = 5
_MOST_LANES = 4
_TITLE_LENGTH = 100
_LINK, _GAP, _TRACK = 40, 36, 20  # between PEs; for those left out; between routes
_PORT, _LAYER = 32, 46  # a port's thickness; from one port of an edge to the next
_UNIT, _CHIP_ROW = 22, symbols.CHIP_HEIGHT + 4  # the pitch of arithmetic and of chips, in a PE
_POSITION = Font(13, colour=MUTED)


def array_picture(name: str, mapping: Mapping) -> str:
    if isinstance(mapping, RecurrenceMapping):
        return fabric_picture(name, mapping)
    layout, canvas = lay_out(mapping, most=_MOST_PES), Canvas()
    _Grid(canvas, layout).draw()
    draw_legend(canvas, layout, (canvas.right + 48, canvas.top))
    pes = " \N{MULTIPLICATION SIGN} ".join(map(str, mapping.space.values()))
    size = f"{pes} PE" + "s" * (pes != "1") + f" of {mapping.simd.lanes} lanes" * (mapping.simd.lanes > 1)
    title, rate = f"{name}: {mapping.statements[0]}", f"{size}, {counted(mapping.macs, 'multiply-add')} a cycle"
    if len(title) > _TITLE_LENGTH:
        return canvas.finish(name, str(mapping.statements[0]), rate)
    return canvas.finish(title, rate)


@dataclass(frozen=True)
class _Span:
    """Where a row or a column lies. With no index, it is the gap."""

    index: int | None
    start: float
    end: float

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


def _spans(side: Side, size: float) -> list[_Span]:
    spans: list[_Span] = []
    for index in side.shown:
        start = spans[-1].end + _LINK if spans else 0
        spans.append(_Span(index, start, start + (_GAP if index is None else size)))
    return spans


def _point(direction: Direction, along: float, across: float) -> Point:
    return (along, across) if direction is Direction.RIGHT else (across, along)


class _Grid:
    """The first PE's corner is the origin."""

    def __init__(self, canvas: Canvas, layout: Layout) -> None:
        self.canvas, self.layout = canvas, layout
        self.held = [route for route in layout.routes if route.stays]
        rows, columns = layout.sides
        last = (rows.axis.pes - 1, columns.axis.pes - 1)
        self.skew = layout.delay(*last)
        # A port is as long as its edge, so even one PE has room for a tag.
        tags = max(symbols.LABEL.width(route.tag) for route in layout.routes) + 16
        height, width = (
            max(tags, layout.tracks(Direction(1 - direction)) * _TRACK + 16, least)
            for direction, least in enumerate((72 + _CHIP_ROW * len(self.held), 96))
        )
        header = _POSITION.width(self._position(*last)) + symbols.LABEL.width(f"+{self.skew}") + 20
        width = max(width, header, (min(layout.simd.lanes, _MOST_LANES) + 1) * _UNIT + 16)
        self.spans = (_spans(rows, round(height)), _spans(columns, round(width)))

    def draw(self) -> None:
        for row in self.spans[Direction.DOWN]:
            for column in self.spans[Direction.RIGHT]:
                self._pe(row, column)
        for direction in Direction:
            routes = self.layout.running(direction)
            # Corner inputs go innermost, so that their lines to the PEs pass under no port.
            entering = sorted((route for route in routes if route.enters), key=lambda route: not route.from_corner)
            edges = {route: -_LINK - n * _LAYER for n, route in enumerate(entering)}
            for route in reversed([*entering, *(route for route in routes if route.leaves)]):
                with self.canvas.group(f"{'in' if route.enters else 'out'}-{route.flow.name}"):
                    self._route(route, edges.get(route, 0))
        corner = (self.canvas.left, self.canvas.top)
        for direction in Direction:
            self._axis(direction, corner[direction] - 22)

    def _position(self, row: int, column: int) -> str:
        return f"{row}, {column}" if self.layout.sides[Direction.DOWN].axis.loop else str(column)

    def _pe(self, row: _Span, column: _Span) -> None:
        canvas, x = self.canvas, column.middle
        if row.index is None or column.index is None:
            symbols.dots(canvas, (x, row.middle), (10 * (column.index is None), 10 * (row.index is None)))
            return
        delay = self.layout.delay(row.index, column.index)
        with canvas.group(f"pe-{row.index}-{column.index}"):
            fill = tint(MUTED, 0.04 + 0.18 * delay / max(self.skew, 1))
            canvas.box((column.start, row.start), (column.end, row.end), fill=fill, stroke=MUTED, radius=8)
            canvas.text((column.start + 8, row.start + 18), self._position(row.index, column.index), _POSITION, "start")
            canvas.text((column.end - 8, row.start + 18), f"+{delay}", symbols.LABEL, "end")
            y = row.middle + 13 - _CHIP_ROW * len(self.held) / 2
            self._arithmetic(x, y)
            for n, route in enumerate(self.held, 1):
                width = column.end - column.start - 16
                symbols.chip(canvas, (x, y + n * _CHIP_ROW + 2), width, route.tag, COLOURS[route.role])

    def _arithmetic(self, x: float, y: float) -> None:
        lanes = self.layout.simd.lanes
        drawn = min(lanes, _MOST_LANES)
        left = x - drawn * _UNIT / 2
        for lane in range(drawn):
            if lanes > drawn and lane == drawn - 2:
                symbols.dots(self.canvas, (left + lane * _UNIT, y), (6.5, 0))
            else:
                symbols.multiplier(self.canvas, (left + lane * _UNIT, y))
        symbols.adder(self.canvas, (left + drawn * _UNIT, y))

    def _route(self, route: Route, edge: float) -> None:
        """`edge` is where an input starts."""
        direction = route.direction
        chain, lines = self.spans[direction], self.spans[1 - direction]
        offset = (route.track - (self.layout.tracks(direction) - 1) / 2) * _TRACK
        tracks = [line.middle + offset for line in lines if line.index is not None]
        hops = [(here.end, following.start) for here, following in pairwise(chain)] * route.crosses
        if route.from_corner:
            edge -= _PORT / 2
            self._corner(route, edge, tracks)
        end = chain[-1].end
        for track in tracks:
            for start, stop in [(edge, 0), *hops] if route.enters else [*hops, (end, end + _LINK)]:
                symbols.wire(self.canvas, route, _point(direction, start, track), _point(direction, stop, track))
        if not route.from_corner:
            near, length = edge - _PORT if route.enters else end + _LINK, lines[-1].end
            label = route.heading if symbols.LABEL.width(route.heading) <= length - 8 else route.tag
            self._port(route, label, near, 0, length)

    def _corner(self, route: Route, edge: float, tracks: list[float]) -> None:
        """One port beside the first PE, and a line from it down the edge."""
        colour, start = COLOURS[route.role], -_LINK / 2
        self._port(route, route.tag, edge - _PORT / 2, start - symbols.LABEL.width(route.tag) - 24, start)
        for before, track in pairwise([start, *tracks]):
            symbols.wire(self.canvas, route, *(_point(route.direction, edge, x) for x in (before, track - 4)))
            self.canvas.circle(_point(route.direction, edge, track), 5, fill=colour)

    def _port(self, route: Route, label: str, near: float, start: float, end: float) -> None:
        corners = _point(route.direction, near, start), _point(route.direction, near + _PORT, end)
        upward = route.direction is Direction.RIGHT and len(label) > 1
        symbols.plate(self.canvas, *corners, label, COLOURS[route.role], upward=upward)

    def _axis(self, direction: Direction, across: float) -> None:
        side, length = self.layout.sides[direction], self.spans[direction][-1].end
        if side.axis.loop:
            ends = _point(direction, 0, across), _point(direction, length, across)
            self.canvas.arrow(*ends, colour=MUTED, width=1.5)
            caption = side.size if side.named_in_legend else side.caption
            at = _point(direction, max(length, symbols.NOTE.width(caption)) / 2, across - 18)
            self.canvas.text(at, caption, symbols.NOTE, upward=direction is Direction.DOWN)
