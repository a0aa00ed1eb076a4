"""RoPE as Cambricon's BANG kernel in InfiniCore computes it: by core, by chunk, in six rounded steps.

It differs from that kernel where the kernel is wrong. NeoX pairs halves of the head, not of a chunk; each
batch has its own row of position ids; and cached ids count against the memory for chunks.
"""

from itertools import accumulate, pairwise

import numpy as np

from ropewalk.dtypes import Array
from ropewalk.models.rope_descriptor import Descriptor, check_positions
from ropewalk.rope.unit import Rounding, Style

CORES = 4
BUFFER_BYTES = 245_760
_ALIGNMENT_BYTES = 9 * 128
_ELEMENTS_PER_PAIR = 18


def split_tasks(tasks: int, cores: int = CORES) -> list[range]:
    """Each core's run of (token, head) tasks; the first cores take the remainder."""
    counts = (tasks // cores + (core < tasks % cores) for core in range(cores))
    return [range(*ends) for ends in pairwise(accumulate(counts, initial=0))]


def chunk_pairs(pairs: int, element_bytes: int, id_bytes: int, buffer_bytes: int = BUFFER_BYTES) -> int:
    """How many pairs a core holds at once. The position ids are cached if they fit in half its memory."""
    cached = id_bytes if id_bytes <= buffer_bytes // 2 else 0
    fitting = (buffer_bytes - _ALIGNMENT_BYTES - cached) // (_ELEMENTS_PER_PAIR * element_bytes)
    if fitting < 1:
        raise ValueError(f"{buffer_bytes} bytes do not hold one pair")
    return min(pairs, fitting)


def rotate(x0: Array, x1: Array, sin: Array, cos: Array, rounding: Rounding = "bang") -> tuple[Array, Array]:
    """numpy rounds each operation to its operands' type, as each BANG vector operation does."""
    dtype = x0.dtype
    with np.errstate(all="ignore"):
        if rounding == "once":
            x0, x1, sin, cos = (value.astype(np.float32) for value in (x0, x1, sin, cos))
        return (x0 * cos - x1 * sin).astype(dtype), (x0 * sin + x1 * cos).astype(dtype)


def calculate(
    descriptor: Descriptor,
    y: Array,
    x: Array,
    pos_ids: Array,
    sin: Array,
    cos: Array,
    *,
    rounding: Rounding = "bang",
    inverse: bool = False,
    cores: int = CORES,
    buffer_bytes: int = BUFFER_BYTES,
) -> None:
    """Writes `y`, which may be `x` or any strided view. A bad position raises before anything is written."""
    check_positions(pos_ids, len(sin))
    if x.ndim == 3:
        x, y = x[None], y[None]
    positions = np.broadcast_to(pos_ids, x.shape[:2])
    start, pairs = descriptor.rotary_offset, descriptor.rotary_dim // 2
    chunk = chunk_pairs(pairs, x.itemsize, pos_ids.nbytes, buffer_bytes)

    for outside in (slice(start), slice(start + 2 * pairs, None)):
        y[..., outside] = x[..., outside]
    for tasks in split_tasks(x.size // x.shape[-1], cores):
        batch, token, head = np.unravel_index(np.arange(tasks.start, tasks.stop), x.shape[:3])
        rows = positions[batch, token]
        for low in range(0, pairs, chunk):
            high = min(low + chunk, pairs)
            if descriptor.style is Style.NEOX:
                first, second = (slice(start + half + low, start + half + high) for half in (0, pairs))
            else:
                first, second = (slice(start + 2 * low + odd, start + 2 * high, 2) for odd in (0, 1))
            sines = -sin[rows, low:high] if inverse else sin[rows, low:high]
            y[batch, token, head, first], y[batch, token, head, second] = rotate(
                x[batch, token, head, first],
                x[batch, token, head, second],
                sines,
                cos[rows, low:high],
                rounding,
            )
