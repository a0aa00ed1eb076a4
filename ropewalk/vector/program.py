"""The vector unit's own program: entries of 64 bits, each an instruction or a constant.

An instruction takes four operands through one chain: an operation on the first two, a function, a product with the
third, a product with the fourth, and then perhaps a reduction.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

ENTRY_BYTES = 8
# A program is whole lines, and at most this many.
LINE_BYTES, LINES = 64, 64

# The registers that an operand can name. A temporary holds a chunk of a row, and a scalar one value for the row.
SCALARS, TEMPORARIES, INPUTS, INDICES = range(96), range(96, 108), range(112, 116), range(120, 125)
NOWHERE = 127
REGISTER_BITS = 7
NEGATED, ABSOLUTE = 1 << REGISTER_BITS, 2 << REGISTER_BITS

# `where` takes its condition from the third operand, which then multiplies nothing.
OPERATIONS = ("add", "maximum", "minimum", "less", "less_equal", "equal", "where", "copysign")
FUNCTIONS = (
    "", "exp", "recip", "sqrt", "rsqrt", "log_fraction", "log_exponent", "tanh_ratio", "gelu_ratio", "gelu_tanh_ratio",
)  # fmt: skip
REDUCTIONS = ("", "sum", "max", "argmax")


class Entry(NamedTuple):
    """A constant has its bits in place of the operands, and is written to `target` once, as the program loads."""

    operands: int
    target: int
    is_constant: int = 0
    operation: int = 0
    function_code: int = 0
    gate: int = 0  # a function's zero stays zero, even times an infinity
    reduction: int = 0
    store: int = 0  # one more than the number of the output that gets the result
    wait: int = 0  # it reads what another instruction wrote
    is_scalar: int = 0  # it runs once for a row
    ends_pass: int = 0  # the instructions of a pass run on each chunk in turn


OPERAND_BITS = REGISTER_BITS + 2
FIELD_BITS: Mapping[str, int] = dict(
    zip(Entry._fields, (4 * OPERAND_BITS, REGISTER_BITS, 1, 3, 4, 1, 2, 2, 1, 1, 1), strict=True)
)


def encode(entries: Sequence[Entry]) -> bytes:
    spare = [Entry(0, NOWHERE, is_constant=1)] * (-len(entries) % (LINE_BYTES // ENTRY_BYTES))
    starts = list(accumulate(FIELD_BITS.values(), initial=0))
    words = (sum(field << start for field, start in zip(entry, starts, strict=False)) for entry in (*entries, *spare))
    return b"".join(word.to_bytes(ENTRY_BYTES, "little") for word in words)
