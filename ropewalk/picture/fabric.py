"""An array whose PEs differ, as text and as SVG: each PE, what it computes, and the links between them."""

from itertools import cycle

from ropewalk.base.wording import counted
from ropewalk.picture import symbols
from ropewalk.picture.canvas import COLOURS, MUTED, Canvas, Font, Point, tint
from ropewalk.spacetime.fabric import Beat, Position
from ropewalk.spacetime.mapping import Mapping

_BOX, _PITCH, _TRACK = 66, 100, 15
_SIGNS = str.maketrans({"*": "\N{MULTIPLICATION SIGN}", "/": "\N{DIVISION SIGN}", "-": "\N{MINUS SIGN}"})
_MOST_SIGNS = 3


def fabric_diagram(mapping: Mapping) -> str:
    fabric = mapping.fabric
    width = max(1, *(len(kind.operators) for kind in fabric.kinds))
    cells = {position: f"[{fabric.kinds[kind].operators:{width}}]" for position, kind in fabric.pes.items()}
    rows, columns = (range(axis.pes) for axis in mapping.axes)
    lines = [" ".join(cells.get((row, column), " " * (width + 2)) for column in columns) for row in rows]
    return "\n".join(f"  {line}".rstrip() for line in (*lines, "", f"{_sides(mapping)}; each PE shows its operators"))


def fabric_picture(name: str, mapping: Mapping) -> str:
    canvas, fabric = Canvas(), mapping.fabric
    for position, kind in fabric.pes.items():
        (x, y), operators = _centre(position), fabric.kinds[kind].operators
        colour = COLOURS[3] if "/" in operators else MUTED
        signs = " ".join(operators[:_MOST_SIGNS].translate(_SIGNS))
        if len(operators) > _MOST_SIGNS:
            signs += "\N{HORIZONTAL ELLIPSIS}"
        with canvas.group(f"pe-{position[0]}-{position[1]}"):
            canvas.box(
                (x - _BOX / 2, y - _BOX / 2), (x + _BOX / 2, y + _BOX / 2), fill=tint(colour, 0.16), stroke=colour
            )
            canvas.text((x, y - 8), signs or "copy", Font(22, bold=True) if signs else symbols.NOTE)
            canvas.text((x, y + 18), f"+{mapping.offset(position)}", Font(14, colour=MUTED))

    names = {name: link.source.flow for name, link in fabric.links.items() if isinstance(link.source, Beat)}
    names |= {leaving.link: flow.name for leaving, flow in zip(fabric.exits, mapping.outputs, strict=True)}
    names |= {name: link.carries.tensor for name, link in fabric.links.items() if link.carries}
    colours = dict(zip(names, cycle((*COLOURS, MUTED))))
    for link, colour in colours.items():
        with canvas.group(f"link-{link}"):
            parallel = [other for other in names if fabric.links[other].step == fabric.links[link].step]
            _link(canvas, mapping, link, names[link], _TRACK * (parallel.index(link) - (len(parallel) - 1) / 2), colour)
    left, y = canvas.left, canvas.bottom + 30
    for n, (link, colour) in enumerate(colours.items()):
        canvas.arrow((left, y + 26 * n), (left + 40, y + 26 * n), colour=colour)
        canvas.text((left + 52, y + 26 * n), names[link], symbols.LABEL, "start")
    return canvas.finish(
        f"{name}: {counted(len(fabric.pes), 'PE')}", _sides(mapping), "+n is a PE that runs n cycles after the first"
    )


def _sides(mapping: Mapping) -> str:
    sides = (f"{way} {axis.loop}" for way, axis in zip(("down", "across"), mapping.axes, strict=True) if axis.loop)
    return f"{', '.join(sides)}, time {mapping.loops[-1]}"


def _centre(position: Position) -> Point:
    return position[1] * _PITCH, position[0] * _PITCH


def _link(canvas: Canvas, mapping: Mapping, link: str, name: str, aside: float, colour: str) -> None:
    fabric, (down, across) = mapping.fabric, mapping.fabric.links[link].step

    def into(position: Position) -> tuple[Point, Point]:
        """From the PE before."""
        x, y = _centre(position)
        x, y = x + aside * down, y + aside * across * (1 - 2 * down)
        near, far = _BOX / 2, _PITCH - _BOX / 2
        return (x - far * across, y - far * down), (x - near * across, y - near * down)

    for (row, column), kind in fabric.pes.items():
        if link in fabric.kinds[kind].arrivals:
            start, end = into((row, column))
            canvas.arrow(start, end, colour=colour)
            if (row - down, column - across) not in fabric.pes:
                canvas.text(
                    (start[0] - 6 * across, start[1] - 14 * down), name, symbols.CHIP, "end" if across else "middle"
                )
    for row, column in fabric.ends(link).values() if link in dict(fabric.exits) else ():
        start, end = into((row + down, column + across))
        canvas.arrow(start, end, colour=colour)
        canvas.text((end[0] + 6 * across, end[1] + 14 * down), name, symbols.CHIP, "start" if across else "middle")
