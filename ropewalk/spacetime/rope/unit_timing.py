"""The RoPE unit's pipeline depths, buffer sizes and cycle model."""

from ropewalk.rope.unit import RopeCommand, RopeSpec
from ropewalk.spacetime import latency

# From the command beat to the first beat of x: the command's register, then the geometry's stages.
SETUP = 4
# From a step to its pairs: the windows' places, the memory read, the rotator, the choice of pairing.
GATHER = 4
# From rotated pairs to their write: the choice of pairing, the rotator.
SCATTER = 2
# From the read of a row to its beat: the memory read, the choice of each element's source.
SEND = 2


def lane_latency(spec: RopeSpec) -> int:
    narrowing = latency.NARROWING if spec.working_type != spec.dtype else 0
    return latency.multiply(spec.dtype, spec.dtype) + latency.add(spec.working_type) + narrowing


def transit(spec: RopeSpec) -> int:
    """From a step to the write of its results."""
    return GATHER + lane_latency(spec) + SCATTER


def head_beats(spec: RopeSpec, head_dim: int) -> int:
    return -(-head_dim // (2 * spec.lanes))


def table_beats(spec: RopeSpec, rotary_dim: int) -> int:
    """Beats in a row of sin or cos, which is also the steps that one head takes."""
    return head_beats(spec, rotary_dim)


def input_rows(spec: RopeSpec) -> int:
    """Rows that x needs at full rate: one head arriving while the one before is read."""
    return 2 * head_beats(spec, spec.head_dim) + 1


def output_rows(spec: RopeSpec) -> int:
    """Rows between x and y at full rate, and one that the last window of a head may spill into."""
    return input_rows(spec) + transit(spec) + 1


def ring_rows(rows: int) -> int:
    """A ring's addresses wrap by themselves."""
    return 1 << (rows - 1).bit_length()


def predict_rope(spec: RopeSpec, command: RopeCommand) -> int:
    """The first head arrives and is rotated; from then on a beat leaves on every cycle."""
    beats = head_beats(spec, command.head_dim)
    first_head = SETUP + beats + table_beats(spec, command.rotary_dim) + transit(spec) + SEND
    return first_head + command.tokens * command.heads * beats - 1
