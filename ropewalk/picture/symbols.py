"""The marks that a picture and its legend share."""

from itertools import product

from ropewalk.picture.canvas import COLOURS, INK, MUTED, WHITE, Canvas, Font, Point, tint
from ropewalk.picture.layout import OUTPUT, Route

LABEL = Font(18, bold=True)
NOTE = Font(16, colour=MUTED)
CHIP = Font(15, bold=True)
CHIP_HEIGHT = 22
BLOCK_HEIGHT = 64


def wire(canvas: Canvas, route: Route, *points: Point) -> None:
    width = 5.5 if route.flow.words > 1 else 3
    canvas.arrow(*points, colour=COLOURS[route.role], width=width, dashed=route.between_uses)


def plate(canvas: Canvas, corner: Point, opposite: Point, text: str, colour: str, *, upward: bool = False) -> None:
    """A port, with its name."""
    canvas.box(corner, opposite, fill=tint(colour, 0.2), stroke=colour)
    canvas.text(((corner[0] + opposite[0]) / 2, (corner[1] + opposite[1]) / 2), text, LABEL, upward=upward)


def block(canvas: Canvas, corner: Point, width: float, title: str, note: str) -> None:
    """One part of a block diagram."""
    left, top = corner
    with canvas.group(title.replace(" ", "-")):
        canvas.box(corner, (left + width, top + BLOCK_HEIGHT), fill=tint(MUTED, 0.1), stroke=MUTED)
        canvas.text((left + width / 2, top + 22), title, LABEL)
        canvas.text((left + width / 2, top + 46), note, NOTE)


def chip(canvas: Canvas, centre: Point, width: float, text: str, colour: str) -> None:
    """A value that stays in its PE."""
    (x, y), half = centre, CHIP_HEIGHT / 2
    canvas.box((x - width / 2, y - half), (x + width / 2, y + half), fill=tint(colour, 0.4), stroke=colour, radius=half)
    if text:
        canvas.text(centre, text, CHIP)


def cells(canvas: Canvas, centre: Point, rows: int, colour: str) -> None:
    """A buffer."""
    for row, column in product(range(rows), range(4)):
        x, y = centre[0] + 11 * (column - 2), centre[1] + 9 * (row - rows / 2)
        canvas.box((x, y), (x + 11, y + 9), fill=tint(colour, 0.2), stroke=colour, radius=0)


def multiplier(canvas: Canvas, centre: Point) -> None:
    x, y = centre
    canvas.circle(centre, 9, fill=WHITE, stroke=INK)
    for reach in (4, -4):
        canvas.line((x - 4, y - reach), (x + 4, y + reach), colour=INK, width=1.5)


def adder(canvas: Canvas, centre: Point) -> None:
    x, y = centre
    canvas.circle(centre, 9.5, fill=COLOURS[OUTPUT])
    canvas.line((x - 5.5, y), (x + 5.5, y), colour=WHITE, width=2)
    canvas.line((x, y - 5.5), (x, y + 5.5), colour=WHITE, width=2)


def dots(canvas: Canvas, centre: Point, step: Point) -> None:
    """Stands for what is left out."""
    for n in (-1, 0, 1):
        canvas.circle((centre[0] + n * step[0], centre[1] + n * step[1]), 2.2, fill=MUTED)
