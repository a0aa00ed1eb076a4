"""A sequencer as SVG: its stages in a row, each with what it uses."""

from ropewalk.base.wording import counted
from ropewalk.isa.machine import SequencerSpec
from ropewalk.picture import symbols
from ropewalk.picture.canvas import COLOURS, Canvas

_WIDTH, _LINK, _MIDDLE = 190, 36, symbols.BLOCK_HEIGHT / 2


def sequencer_picture(name: str, spec: SequencerSpec) -> str:
    arithmetic = ["ALU", *["multiplier"] * spec.multiplier, *["divider"] * spec.divider]
    stages = {
        "fetch": counted(spec.instructions, "instruction"),
        "issue": "timer, trigger, halt",
        "read": counted(spec.registers, "register"),
        "execute": ", ".join(arithmetic),
        "CSRs": f"{counted(spec.data, 'word')}, {counted(spec.ttl_pins, 'pin')}",
    }
    canvas = Canvas()
    for n, (title, note) in enumerate(stages.items()):
        left = n * (_WIDTH + _LINK)
        symbols.block(canvas, (left, 0), _WIDTH, title, note)
        if n:
            canvas.arrow((left - _LINK, _MIDDLE), (left, _MIDDLE), colour=COLOURS[0])
    return canvas.finish(f"{name}: RTMQ v2 sequencer", "an instruction a cycle, with no interlocks")
