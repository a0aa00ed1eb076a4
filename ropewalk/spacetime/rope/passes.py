"""What the RoPE operator does with a job: which chunks, on which cores, at which addresses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise

from ropewalk.rope.operator import AXES, OperatorSpec
from ropewalk.rope.unit import Style

Settings = Mapping[str, int]


@dataclass(frozen=True)
class Chunk:
    """The part of every head that one pass takes: a run of `length` elements from each of `starts`.

    `pairs` of them rotate, by the tables' columns from `column`. With none, the chunk is only copied.
    """

    starts: tuple[int, ...]
    length: int
    pairs: int = 0
    column: int = 0


def chunks(spec: OperatorSpec, job: Settings) -> Iterator[Chunk | None]:
    """None stands for an empty part before or after the rotary part, which takes a moment too."""
    capacity, offset, rotary = spec.unit.head_dim, job["rotary_offset"], job["rotary_dim"]
    if job["head_dim"] <= capacity:
        yield Chunk((0,), job["head_dim"], rotary // 2)
        return
    for part, (start, stop) in enumerate(pairwise((0, offset, offset + rotary, job["head_dim"]))):
        if start == stop:
            yield None
        for at in range(start, stop, capacity):
            taken, column = min(capacity, stop - at), (at - start) // 2
            if part != 1:
                yield Chunk((at,), taken)
            elif job["style"] == Style.NEOX:
                yield Chunk((start + column, start + column + rotary // 2), taken // 2, taken // 2, column)
            else:
                yield Chunk((at,), taken, taken // 2, column)


def shares(tasks: int, cores: int) -> list[range]:
    sizes = (tasks // cores + (core < tasks % cores) for core in range(cores))
    return [range(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def head_addresses(job: Settings, tensor: str, tasks: range) -> Iterator[int]:
    seq, heads, base = job["seq"], job["heads"], job[f"{tensor}_address"]
    per_batch, per_token, per_head = (job[f"{tensor}_{axis}_stride"] for axis in AXES)
    return (base + n // heads // seq * per_batch + n // heads % seq * per_token + n % heads * per_head for n in tasks)


def tokens(job: Settings, tasks: range) -> list[tuple[int, int]]:
    """Batch and place in the sequence, for each token that has a head among `tasks`."""
    numbers = range(tasks.start // job["heads"], (tasks.stop - 1) // job["heads"] + 1)
    return [divmod(number, job["seq"]) for number in numbers if tasks]
