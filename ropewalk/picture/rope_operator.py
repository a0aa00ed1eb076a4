"""A RoPE operator as SVG: the bus and the cores with their shares, over the unit that each core holds."""

from ropewalk.base.wording import counted
from ropewalk.picture import symbols
from ropewalk.picture.canvas import COLOURS, MUTED, Canvas, Font, tint
from ropewalk.picture.rope import draw_unit
from ropewalk.rope.operator import OperatorSpec
from ropewalk.rope.unit import RopeCommand
from ropewalk.spacetime.rope.passes import shares

_READS, _WRITES = COLOURS[0], COLOURS[-1]
_GAP, _CORE, _LINK, _BUS = 16, 84, 44, 44


def operator_picture(name: str, spec: OperatorSpec, settings: RopeCommand) -> str:
    canvas = Canvas()
    rate = draw_unit(canvas, spec.unit, settings)
    right, bottom = canvas.right, canvas.top - 64
    canvas.text((0, bottom + 40), "The unit in each core", symbols.LABEL, "start")
    top, pitch = bottom - _CORE, (right + _GAP) / spec.cores
    bus = top - _LINK
    canvas.box((0, bus - _BUS), (right, bus), fill=tint(MUTED, 0.1), stroke=MUTED)
    canvas.text((right / 2, bus - _BUS / 2), f"memory, over {spec.bus.width} bits of AXI4", Font(18))

    for n, share in enumerate(shares(settings.tokens * settings.heads, spec.cores)):
        left, centre = n * pitch, (n + 0.5) * pitch - _GAP / 2
        with canvas.group(f"core-{n}"):
            canvas.box((left, top), (left + pitch - _GAP, bottom), fill=tint(MUTED, 0.14), stroke=MUTED)
            canvas.text((centre, top + 20), f"core {n}", symbols.LABEL)
            canvas.text((centre, top + 44), counted(len(share), "task"), symbols.NOTE)
            if share:
                canvas.text((centre, top + 66), f"from {share.start}", symbols.NOTE)
            canvas.arrow((centre + 30, bus), (centre + 30, top), colour=_READS)
            canvas.text((centre + 18, bus + _LINK / 2), "x, ids, sin, cos", symbols.NOTE, "end")
            canvas.arrow((centre + 70, top), (centre + 70, bus), colour=_WRITES)
            canvas.text((centre + 82, bus + _LINK / 2), "y", symbols.NOTE, "start")
    chunks = f"a task is one head of a token, taken up to {counted(spec.unit.head_dim, 'element')} at a time"
    return canvas.finish(f"{name}: RoPE operator", f"{counted(spec.cores, 'core')}, each with {rate}", chunks)
