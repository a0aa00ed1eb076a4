"""An accelerator with several parts as SVG: who commands whom, and the bus that they share."""

from collections.abc import Sequence

from ropewalk.base.wording import counted
from ropewalk.hardware.bus import Bus
from ropewalk.isa.machine import SequencerSpec
from ropewalk.picture import symbols
from ropewalk.picture.canvas import COLOURS, Canvas
from ropewalk.system.spec import BARRIERS, QUEUED_COMMANDS

_LEAST_WIDTH, _UNIT_WIDTH, _LINK, _GAP = 760, 280, 40, 24


def system_picture(name: str, bus: Bus, units: Sequence[tuple[str, int, str]], sequencer: SequencerSpec | None) -> str:
    """`units` gives each one's title, and how many of which operation it does in a cycle."""
    rows = [[("registers", "AXI4-Lite, from the host")]]
    if sequencer:
        rows += [[("RTMQ sequencer", f"{sequencer.instructions:,} instructions, {counted(sequencer.ttl_pins, 'pin')}")]]
        rows += [[("scoreboard", f"{QUEUED_COMMANDS} commands of 128 bits, {BARRIERS} barriers")]]
    rows += [[(title, f"{counted(count, operation)} a cycle") for title, count, operation in units]]
    rows = [*filter(None, rows), [("memory", f"over {bus.width} bits of AXI4")]]

    canvas, width = Canvas(), max(_LEAST_WIDTH, _UNIT_WIDTH * len(units))
    for level, row in enumerate(rows):
        top, pitch = level * (symbols.BLOCK_HEIGHT + _LINK), (width + _GAP) / len(row)
        for n, (title, note) in enumerate(row):
            symbols.block(canvas, (n * pitch, top), pitch - _GAP, title, note)
        links = max(len(row), len(rows[level - 1])) if level else 0
        for x in ((n + 0.5) * (width + _GAP) / links - _GAP / 2 for n in range(links)):
            canvas.arrow((x - 16, top - _LINK), (x - 16, top), colour=COLOURS[0])
            canvas.arrow((x + 16, top), (x + 16, top - _LINK), colour=COLOURS[-1])
    return canvas.finish(f"{name}: system", "driven by a program" if sequencer else "driven through registers")
