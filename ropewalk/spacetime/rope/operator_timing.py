"""The RoPE operator's buffer sizes, and its delays in clock cycles."""

from ropewalk.base import limits
from ropewalk.rope.operator import OperatorSpec
from ropewalk.rope.unit import TABLES
from ropewalk.spacetime.tensor_timing import buffer_words, most_words

# Dividing the tasks among the cores: bits a cycle, the cycles that takes, and all until the shares are right.
SPLIT_BITS = 3
DIVISION = limits.BOUND_BITS // SPLIT_BITS
SPLIT = DIVISION + 7
# To work out where a pass's chunk lies.
CHUNK = 4
# For a core after the first to find where its share starts, and one more for each axis.
SEEK = limits.BOUND_BITS
# For each look-up of a position; from its turn in the cache to its id; from an id to its row.
LOOKUP = 2
CACHE = 2
ROW = 3
# From a core's last word to the end of its pass.
DONE = 3

# A core's position cache, in bus words; and the look-ups that it takes ahead of their answers.
CACHE_LINES = 32
LOOKUPS_AHEAD = 32

# Bus words that a core buffers, beyond two runs.
AHEAD = {"sin": 32, "cos": 32, "x": 64, "y": 16}


def longest_run(spec: OperatorSpec, tensor: str) -> int:
    """In bytes."""
    return spec.chunk_bytes // (2 if tensor in TABLES else 1)


def allowance(spec: OperatorSpec, tensor: str) -> int:
    """A run is asked for once no more than this many words are asked for and unused."""
    longest = longest_run(spec, tensor)
    return buffer_words(spec.bus, longest, AHEAD[tensor]) - most_words(spec.bus, longest)
