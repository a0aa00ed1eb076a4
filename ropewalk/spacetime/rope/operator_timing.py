"""The RoPE operator's buffer sizes, and its delays in clock cycles."""

from ropewalk.base import limits
from ropewalk.hardware.bus import Bus
from ropewalk.rope.operator import OperatorSpec
from ropewalk.rope.unit import TABLES

# Dividing the tasks among the cores: bits a cycle, the cycles that takes, and all until the shares are right.
SPLIT_BITS = 3
DIVISION = limits.BOUND_BITS // SPLIT_BITS
SPLIT = DIVISION + 7
# To work out where a pass's chunk lies.
CHUNK = 4
# For a core after the first to find where its share starts; from then to its first address; and for each task.
SEEK = limits.BOUND_BITS
WALK = 2
TASK = 2
# Through a queue; through an aligner; from a look-up's turn in the cache to its id; from an id to its row.
QUEUE = 2
ALIGN = 3
CACHE = 2
ROW = 3
# From a core's last word to the end of its pass.
DONE = 3

# A core's position cache, in bus words; and the look-ups that it takes ahead of their answers.
CACHE_LINES = 32
LOOKUPS_AHEAD = 32

# Bus words that a core may have asked for, beyond two runs. They hide about as many cycles of latency.
_AHEAD = {"sin": 32, "cos": 32, "x": 64}


def longest_run(spec: OperatorSpec, tensor: str) -> int:
    """In bytes."""
    return spec.chunk_bytes // (2 if tensor in TABLES else 1)


def most_words(bus: Bus, length: int) -> int:
    """That a run of this many bytes can touch."""
    return -(-length // bus.bytes) + 1


def buffer_words(spec: OperatorSpec, tensor: str) -> int:
    """The depth of a core's buffer for one tensor."""
    return 1 << (2 * most_words(spec.bus, longest_run(spec, tensor)) + _AHEAD.get(tensor, 16) - 1).bit_length()


def allowance(spec: OperatorSpec, tensor: str) -> int:
    """A run is asked for once no more than this many words are asked for and unused."""
    return buffer_words(spec, tensor) - most_words(spec.bus, longest_run(spec, tensor))
