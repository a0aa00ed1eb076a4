"""An accelerator with several parts as SVG: who commands whom, and the bus that they share."""

from collections.abc import Mapping

from ropewalk.hardware.bus import Bus
from ropewalk.isa.machine import SequencerSpec
from ropewalk.picture import symbols
from ropewalk.picture.canvas import COLOURS, Canvas
from ropewalk.picture.layout import counted
from ropewalk.system.spec import ARRAY, BARRIERS, QUEUED_COMMANDS, ROPE

_WIDTH, _LINK, _GAP = 760, 40, 24
_UNITS = {ARRAY: ("array", "multiply-add"), ROPE: ("RoPE operator", "pair")}


def system_picture(name: str, bus: Bus, units: Mapping[str, int], sequencer: SequencerSpec | None) -> str:
    """`units` gives each one's work per cycle."""
    rows = [[("registers", "AXI4-Lite, from the host")]]
    if sequencer:
        rows += [[("RTMQ sequencer", f"{sequencer.instructions:,} instructions, {counted(sequencer.ttl_pins, 'pin')}")]]
        rows += [[("scoreboard", f"{QUEUED_COMMANDS} commands of 128 bits, {BARRIERS} barriers")]]
    rows += [[(_UNITS[unit][0], f"{counted(work, _UNITS[unit][1])} a cycle") for unit, work in units.items()]]
    rows = [*filter(None, rows), [("memory", f"over {bus.width} bits of AXI4")]]

    canvas = Canvas()
    for level, row in enumerate(rows):
        top, pitch = level * (symbols.BLOCK_HEIGHT + _LINK), (_WIDTH + _GAP) / len(row)
        for n, (title, note) in enumerate(row):
            symbols.block(canvas, (n * pitch, top), pitch - _GAP, title, note)
        links = max(len(row), len(rows[level - 1])) if level else 0
        for x in ((n + 0.5) * (_WIDTH + _GAP) / links - _GAP / 2 for n in range(links)):
            canvas.arrow((x - 16, top - _LINK), (x - 16, top), colour=COLOURS[0])
            canvas.arrow((x + 16, top), (x + 16, top - _LINK), colour=COLOURS[-1])
    return canvas.finish(f"{name}: system", "driven by a program" if sequencer else "driven through registers")
