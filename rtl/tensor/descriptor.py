"""What a tensor reader or writer is built for, and how it is told of a tensor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from amaranth.hdl import ShapeLike, ValueLike
from amaranth.lib import data

from ropewalk.hardware.bus import Bus
from ropewalk.rtl.bus.signatures import run_layout


@dataclass(frozen=True)
class Pattern:
    """Runs of up to `longest` bytes, repeated along axes of up to `counts` steps, the outermost first."""

    bus: Bus
    longest: int
    counts: tuple[int, ...] = ()
    # The runs along this many inner axes form a packet, whose last run's tag `closes` it.
    packet_axes: int = 0
    # More fields of the tag. Its `place`, one of `places` in the engine's own memory, steps by each axis's `pitch`.
    tags: Mapping[str, ShapeLike] = field(default_factory=dict)
    places: int = 1
    # Each axis has a `skip`: indices before it take a cycle and give no run.
    padded: bool = False
    # On this many outer axes, the walk ends at the indices `final` and, if it `seeks`, starts at `first`.
    split_axes: int = 0
    seeks: bool = False
    # The descriptor holds still through its walk, so no copy is kept.
    steady: bool = False

    @property
    def run(self) -> data.StructLayout:
        tag = data.StructLayout({**self.tags, "place": range(self.places), "closes": 1})
        return run_layout(self.bus, longest=self.longest, tag=tag)

    @property
    def descriptor(self) -> data.StructLayout:
        """The run at index 0 of all axes, and each one's `last` index and `stride` in bytes, which may be 0."""
        axes = {}
        for n, count in enumerate(self.counts):
            split = n < self.split_axes
            indices = {"last": True, "skip": self.padded, "first": split and self.seeks, "final": split}
            fields = {name: range(count if used else 1) for name, used in indices.items()}
            steps = {"stride": self.bus.address_bits, "pitch": range(self.places)}
            axes[f"axis{n}"] = data.StructLayout(fields | steps)
        return data.StructLayout({"run": self.run, "ends_job": 1, **axes})


@dataclass(frozen=True)
class Elements:
    """A stream of `lanes` elements a beat, each of `size` bytes. `ahead` bus words are buffered beyond two runs.

    A beat for a writer that `is_ragged` is a struct, with the `count` of the elements in its `data`.
    """

    size: int
    lanes: int
    ahead: int = 64
    is_ragged: bool = False

    @property
    def layout(self) -> data.Layout:
        elements = data.ArrayLayout(8 * self.size, self.lanes)
        return data.StructLayout({"data": elements, "count": range(self.lanes + 1)}) if self.is_ragged else elements


def describe(
    descriptor: data.View,
    address: ValueLike,
    length: ValueLike,
    axes: Sequence[tuple[ValueLike, ValueLike]] = (),
    *,
    ends_job: ValueLike = 1,
) -> list[object]:
    """The assignments that fill in a descriptor. As in a `Span`, each of `axes` is a last index and a stride."""
    fields = [descriptor.run.address.eq(address), descriptor.run.length.eq(length), descriptor.ends_job.eq(ends_job)]
    for n, (last, stride) in enumerate(axes):
        fields += [descriptor[f"axis{n}"].last.eq(last), descriptor[f"axis{n}"].stride.eq(stride)]
    return fields
