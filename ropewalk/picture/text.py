"""An array as a few lines of ASCII."""

from ropewalk.picture.fabric import fabric_diagram
from ropewalk.picture.layout import INITIAL, Direction, Layout, Route, lay_out
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.recurrence.place import RecurrenceMapping

_MOST_PES = 4
_LINK = len(" --> ")


def diagram(mapping: Mapping) -> str:
    if isinstance(mapping, RecurrenceMapping):
        return fabric_diagram(mapping)
    layout = lay_out(mapping, most=_MOST_PES)
    return "\n".join(f"  {line}".rstrip() for line in (*_Sheet(layout).lines(), "", *_key(layout)))


def _key(layout: Layout) -> list[str]:
    width = max(len(route.tag) for route in layout.routes)
    lines = []
    for route in layout.routes:
        name = f"{route.flow.name}, " * (route.tag != route.flow.name)
        initial = "initial value, " * (route.role == INITIAL)
        lines.append(f"{route.tag:{width}}  {name}{initial}{route.story}" + " (dotted)" * route.between_uses)
    lines += [f"{x.flow.name} comes once, into {x.text}" for x in layout.buffers]
    sides = zip(("down", "across"), layout.sides, strict=True)
    lines.append("; ".join(f"{way} {side.caption}" for way, side in sides if side.axis.loop))
    lanes = f"; each PE has {layout.simd.lanes} lanes on {layout.simd.loop}" * (layout.simd.lanes > 1)
    return [*lines, f"[+n] is a PE that runs n cycles after the first{lanes}"]


class _Sheet:
    """Characters by (line, column). The first PE starts at (0, 0)."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.characters: dict[tuple[int, int], str] = {}
        rows, columns = layout.sides
        self.held = "".join(f" {route.tag}" for route in layout.routes if route.stays)
        self.digits = len(str(layout.delay(rows.axis.pes - 1, columns.axis.pes - 1)))
        self.pitch = 1 + max((len(route.tag) for route in layout.running(Direction.DOWN)), default=0)
        self.width = max(self.digits + len(self.held) + 3, layout.tracks(Direction.DOWN) * self.pitch + 2)
        self.height = max(layout.tracks(Direction.RIGHT), 1)
        self.tops = _starts(rows.shown, self.height + 1, 2)
        self.lefts = _starts(columns.shown, self.width + _LINK, len("...") + _LINK)

    def lines(self) -> list[str]:
        self._pes()
        # A corner input's line breaks where another route crosses it.
        for route in sorted(self.layout.routes, key=lambda route: not route.from_corner):
            (self._down if route.direction is Direction.DOWN else self._right)(route)
        ys, xs = (range(min(values), max(values) + 1) for values in zip(*self.characters, strict=True))
        return ["".join(self.characters.get((y, x), " ") for x in xs) for y in ys]

    def _put(self, y: int, x: int, text: str) -> None:
        self.characters |= {(y, x + n): character for n, character in enumerate(text)}

    def _pes(self) -> None:
        for row, y in self.tops.items():
            for column, x in self.lefts.items():
                if row is None or column is None:
                    for line in range(1 if row is None else self.height):
                        self._put(y + line, x, "...".center(3 if column is None else self.width))
                    continue
                label = f"+{self.layout.delay(row, column):<{self.digits}}{self.held}"
                for line in range(self.height):
                    self._put(y + line, x, f"[{label * (line == 0):{self.width - 2}}]")

    def _corner_inputs(self, direction: Direction) -> list[Route]:
        return [route for route in self.layout.running(direction) if route.from_corner]

    def _down(self, route: Route) -> None:
        corners = self._corner_inputs(route.direction)
        xs = [x + 2 + route.track * self.pitch for column, x in self.lefts.items() if column is not None]
        start = -2 - (corners.index(route) if route.from_corner else len(corners))
        if route.from_corner:
            self._put(start, -len(route.tag) - 2, f"{route.tag} " + "-" * (xs[-1] + 1))
        for x in xs:
            if route.enters:
                self._put(start, x, "+" if route.from_corner else route.tag)
                for y in range(start + 1, 0):
                    self._put(y, x, "v" if y == -1 else "|")
            for y in list(self.tops.values())[1:] * route.crosses:
                self._put(y - 1, x, ":" if route.between_uses else "v")
            if route.leaves:
                bottom = max(self.tops.values()) + self.height
                self._put(bottom, x, "v")
                self._put(bottom + 1, x, route.tag)

    def _right(self, route: Route) -> None:
        corners = self._corner_inputs(route.direction)
        ys = [y + route.track for row, y in self.tops.items() if row is not None]
        shaft = "." if route.between_uses else "-"
        pitch = 1 + max((len(corner.tag) for corner in corners), default=0)
        start = -_LINK + 1 - pitch * (corners.index(route) + 1 if route.from_corner else len(corners))
        if route.from_corner:
            self._put(-2, start, route.tag)
            for y in range(-1, ys[-1]):
                self.characters.setdefault((y, start), "|")
        for y in ys:
            if route.enters:
                self._put(y, start, shaft * (-start - 2) + ">")
                source = "+" if route.from_corner else f"{route.tag} "
                self._put(y, start if route.from_corner else start - len(source), source)
            for x in list(self.lefts.values())[1:] * route.crosses:
                self._put(y, x - _LINK + 1, shaft * 2 + ">")
            if route.leaves:
                self._put(y, max(self.lefts.values()) + self.width + 1, f"{shaft * 2}> {route.tag}")


def _starts(shown: tuple[int | None, ...], pe: int, gap: int) -> dict[int | None, int]:
    return {index: sum(gap if before is None else pe for before in shown[:n]) for n, index in enumerate(shown)}
