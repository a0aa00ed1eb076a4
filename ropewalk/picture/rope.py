"""A RoPE unit as SVG: its ports, its lanes, and which elements of a head are paired."""

from itertools import pairwise

from ropewalk.base.wording import counted
from ropewalk.picture import symbols
from ropewalk.picture.canvas import COLOURS, MUTED, Canvas, Font, tint
from ropewalk.picture.layout import shown
from ropewalk.rope.unit import RopeCommand, RopeSpec, Style

_X, _SIN, _COS, _, _Y = COLOURS
_MOST = 4  # lanes or pairs that are drawn
_LANE, _LANE_PITCH = 58, 70
_LANES_LEFT, _LANES_RIGHT, _RIGHT = 350, 690, 1040
_FORMULA, _INDEX = Font(16), Font(14)


def rope_picture(name: str, spec: RopeSpec, settings: RopeCommand) -> str:
    canvas = Canvas()
    rate = draw_unit(canvas, spec, settings)
    return canvas.finish(f"{name}: RoPE unit", rate)


def draw_unit(canvas: Canvas, spec: RopeSpec, settings: RopeCommand) -> str:
    """Returns a line that describes it."""
    _blocks(canvas, spec, settings)
    _pairing(canvas, settings, canvas.bottom + 44)
    rate = f"{counted(spec.lanes, 'pair')} of {spec.dtype} a cycle, rounding {spec.rounding}"
    return rate + ", inverse" * settings.inverse


def _blocks(canvas: Canvas, spec: RopeSpec, settings: RopeCommand) -> None:
    lanes = shown(spec.lanes, _MOST)
    bottom = 12 + len(lanes) * _LANE_PITCH
    middle, centre = bottom / 2, (_LANES_LEFT + _LANES_RIGHT) / 2
    canvas.box((_LANES_LEFT, 0), (_LANES_RIGHT, bottom), fill=tint(MUTED, 0.04), stroke=MUTED, radius=8)
    for n, lane in enumerate(lanes):
        top = 12 + n * _LANE_PITCH
        if lane is None:
            symbols.dots(canvas, (centre, top + _LANE / 2), (0, 10))
        else:
            _lane(canvas, lane, top, inverse=settings.inverse)

    def port(x: float, y: float, name: str, elements: int, colour: str, note: float) -> None:
        symbols.plate(canvas, (x - 40, y - 18), (x + 40, y + 18), name, colour)
        canvas.text((x, y + note), f"{elements} \N{MULTIPLICATION SIGN} {spec.dtype}", symbols.NOTE)

    port(40, middle, "x", 2 * spec.lanes, _X, 34)
    port(_RIGHT - 40, middle, "y", 2 * spec.lanes, _Y, 34)
    for x, name, colour in ((centre - 70, "sin", _SIN), (centre + 70, "cos", _COS)):
        port(x, -62, name, spec.lanes, colour, -34)
        canvas.arrow((x, -44), (x, 0), colour=colour)
    for left, text in ((140, "head buffer"), (_RIGHT - 290, "result buffer")):
        canvas.box((left, 0), (left + 150, bottom), fill=tint(MUTED, 0.1), stroke=MUTED, radius=8)
        canvas.text((left + 75, middle), text, Font(18))
    canvas.arrow((80, middle), (140, middle), colour=_X, width=5.5)
    canvas.arrow((_RIGHT - 140, middle), (_RIGHT - 80, middle), colour=_Y, width=5.5)
    if settings.rotary_dim < settings.head_dim:
        below = bottom + 28
        canvas.arrow((215, bottom), (215, below), (_RIGHT - 110, below), (_RIGHT - 110, middle + 3), colour=MUTED)
        others = counted(settings.head_dim - settings.rotary_dim, "element")
        canvas.text((centre, below + 18), f"{others} of each head unchanged", symbols.NOTE)


def _lane(canvas: Canvas, lane: int, top: float, *, inverse: bool) -> None:
    signs = "\N{MINUS SIGN}+"[:: -1 if inverse else 1]
    formulas = f"y0 = x0 cos {signs[0]} x1 sin", f"y1 = x1 cos {signs[1]} x0 sin"
    with canvas.group(f"lane-{lane}"):
        canvas.box((_LANES_LEFT + 12, top), (_LANES_RIGHT - 12, top + _LANE), fill=tint(MUTED, 0.14), stroke=MUTED)
        canvas.text((_LANES_LEFT + 24, top + _LANE / 2), f"lane {lane}", symbols.LABEL, "start")
        for y, formula in zip((top + 18, top + _LANE - 18), formulas, strict=True):
            canvas.text((_LANES_RIGHT - 212, y), formula, _FORMULA, "start")
            canvas.arrow((_LANES_LEFT - 60, y), (_LANES_LEFT + 12, y), colour=_X)
            canvas.arrow((_LANES_RIGHT - 12, y), (_LANES_RIGHT + 60, y), colour=_Y)


def _pairing(canvas: Canvas, settings: RopeCommand, top: float) -> None:
    """The head as a strip of elements, with a bracket under each pair."""
    half, offset, neox = settings.rotary_dim // 2, settings.rotary_offset, settings.style is Style.NEOX
    pitch, apart = (1, half) if neox else (2, 1)
    pairs = [(offset + n * pitch, offset + n * pitch + apart) for n in shown(half, _MOST) if n is not None]
    rule = f"NeoX: each element with the one {half} on" if neox else "GPT-J: neighbours"
    canvas.text((0, top), f"Pairs in a head of {settings.head_dim}. {rule}", symbols.LABEL, "start")

    drawn = sorted({0, settings.head_dim - 1, *(index for pair in pairs for index in pair)})
    cells: list[int | None] = [drawn[0]]
    for before, index in pairwise(drawn):
        cells += [None, index] if index > before + 1 else [index]
    width, bottom = min(_RIGHT / len(cells), 104), top + 62
    for n, cell in enumerate(cells):
        centre = ((n + 0.5) * width, bottom - 18)
        if cell is None:
            symbols.dots(canvas, centre, (10, 0))
            continue
        colour = _X if offset <= cell < offset + settings.rotary_dim else MUTED
        canvas.box((n * width + 2, bottom - 36), ((n + 1) * width - 2, bottom), fill=tint(colour, 0.2), stroke=colour)
        canvas.text(centre, str(cell), _INDEX)
    for n, pair in enumerate(pairs):
        first, second = ((cells.index(index) + 0.5) * width for index in pair)
        depth = bottom + 18 + 14 * n * neox
        with canvas.group(f"pair-{pair[0]}-{pair[1]}"):
            canvas.line((first, bottom), (first, depth), (second, depth), (second, bottom), colour=_X, width=2)
