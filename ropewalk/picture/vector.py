"""A vector unit as SVG: the way from memory, through one lane's chain, and back."""

from ropewalk.base.wording import counted
from ropewalk.picture import symbols
from ropewalk.picture.canvas import COLOURS, Canvas
from ropewalk.vector.program import TEMPORARIES
from ropewalk.vector.spec import CHUNKS_HELD, INPUTS, OUTPUTS, VectorSpec

_WIDTH, _LINK, _GAP = 960, 40, 32


def vector_picture(name: str, spec: VectorSpec) -> str:
    rows = [
        [("memory", f"{len(INPUTS)} inputs and the body, over {spec.bus.width} bits of AXI4")],
        [
            ("rings", f"{CHUNKS_HELD * spec.chunk:,} elements of each input"),
            ("registers", f"{len(TEMPORARIES)} chunks, and scalars"),
        ],
        [("add", "or compare"), ("function", "from a table"), ("multiply", "twice"), ("reduce", "sum or maximum")],
        [("memory", f"{len(OUTPUTS)} outputs, rounded or quantised")],
    ]
    canvas = Canvas()
    for level, row in enumerate(rows):
        top, pitch = level * (symbols.BLOCK_HEIGHT + _LINK), (_WIDTH + _GAP) / len(row)
        for n, (title, note) in enumerate(row):
            symbols.block(canvas, (n * pitch, top), pitch - _GAP, title, note)
            if level == 2 and n:
                middle = top + symbols.BLOCK_HEIGHT / 2
                canvas.arrow((n * pitch - _GAP, middle), (n * pitch, middle), colour=COLOURS[0])
        # Down to the rings; to the chain's operands; from its last product.
        for eighths in ((), (1,), (1, 5), (5,))[level]:
            x = eighths * (_WIDTH + _GAP) / 8 - _GAP / 2
            canvas.arrow((x, top - _LINK), (x, top), colour=COLOURS[-1 if level == 3 else 0])
    return canvas.finish(f"{name}: vector unit", f"{counted(spec.lanes, 'lane')} in f32, each with this chain")
