"""The legend of an array's SVG."""

from ropewalk.picture import symbols
from ropewalk.picture.canvas import COLOURS, MUTED, Canvas, Point
from ropewalk.picture.layout import OUTPUT, Direction, Layout

_WIDTH, _INDENT, _SPACING = 340, 62, 18


def draw_legend(canvas: Canvas, layout: Layout, corner: Point) -> None:
    x, y = corner
    # Lines may be as long as the longest name, which cannot be broken.
    words = (word for route in layout.routes for word in symbols.LABEL.wrap(route.heading, 0))
    width = max(_WIDTH, *map(symbols.LABEL.width, words))

    def entry(heading: str, *notes: str) -> Point:
        """Writes the next entry, and returns where its symbol goes."""
        nonlocal y
        centre = (x + 22, y + 13)
        y = canvas.paragraph((x + _INDENT, y), heading, symbols.LABEL, width)
        for note in notes:
            y = canvas.paragraph((x + _INDENT, y), note, symbols.NOTE, width)
        y += _SPACING
        return centre

    with canvas.group("legend"):
        for route in layout.routes:
            flow = route.flow
            beat = f"{flow.lanes * flow.words:,} \N{MULTIPLICATION SIGN} {flow.type} a beat"
            _, level = entry(route.heading, route.story, beat + f", {flow.words} to a PE" * (flow.words > 1))
            symbols.wire(canvas, route, (x, level), (x + 44, level))
        for buffer in layout.buffers:
            port = f"the port has {buffer.port_lanes} \N{MULTIPLICATION SIGN} {buffer.flow.type} a beat"
            role = next((x.role for x in layout.routes if x.flow == buffer.flow), OUTPUT)
            with canvas.group(f"buffer-{buffer.flow.name}"):
                centre = entry(f"Buffer of {buffer.flow.name}", buffer.text, port)
                symbols.cells(canvas, centre, min(buffer.parts[0][1], 3), COLOURS[role])
        y += _SPACING
        for direction, side in zip(Direction, layout.sides, strict=True):
            if side.named_in_legend:
                middle, level = entry(("Down", "Across")[direction], side.caption)
                dx, dy = (22, 0) if direction is Direction.RIGHT else (0, 14)
                canvas.arrow((middle - dx, level - dy), (middle + dx, level + dy), colour=MUTED, width=1.5)
        canvas.text(entry("Skew", "cycles after the first PE"), "+n", symbols.LABEL)
        simd = layout.simd
        sums = "added in a tree" if layout.lanes_share_a_sum else "a sum for each"
        lanes = f"{simd.lanes} SIMD lanes on {simd.loop}, {sums}" if simd.lanes > 1 else "one a cycle in each PE"
        middle, level = entry("Multiply-add", lanes)
        symbols.multiplier(canvas, (middle - 11, level))
        symbols.adder(canvas, (middle + 11, level))
        if any(route.stays for route in layout.routes):
            notes = ["dashes are its load or drain"] * any(route.between_uses for route in layout.routes)
            symbols.chip(canvas, entry("Stays in its PE", *notes), 44, "", MUTED)
