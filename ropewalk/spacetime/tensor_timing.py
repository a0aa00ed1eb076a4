"""Buffer sizes of the tensor reader and writer, and their delays in clock cycles."""

from ropewalk.hardware.bus import Bus

# From a descriptor to its first run; through a queue; through an aligner.
WALK = 1
QUEUE = 2
ALIGN = 3


def aligned_at_once(per_word: int, per_beat: int) -> int:
    """The part of a bus word that a reader takes in a cycle. Cutting a word into parts adds a cycle of delay."""
    return min(per_word, 1 << (per_beat - 1).bit_length())


def most_words(bus: Bus, length: int) -> int:
    """That a run of this many bytes can touch."""
    return -(-length // bus.bytes) + 1


def buffer_words(bus: Bus, longest: int, ahead: int) -> int:
    """The depth of a buffer for two runs and `ahead` more words, which hide about as many cycles of latency."""
    return 1 << (2 * most_words(bus, longest) + ahead - 1).bit_length()
