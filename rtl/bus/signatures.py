"""AXI ports, and the streams that an engine moves its data on."""

from collections.abc import Mapping

from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.bus import Bus, Channel

OKAY, SLVERR = 0, 2


def master(channels: Mapping[str, Channel]) -> wiring.Signature:
    """A stream for each channel. The emitter gives them AXI's pin names."""
    return wiring.Signature(
        {
            name: (Out if channel.from_master else In)(stream.Signature(data.StructLayout(channel.fields)))
            for name, channel in channels.items()
        }
    )


def run_layout(bus: Bus, *, longest: int, tag: ShapeLike = 0) -> data.StructLayout:
    """Consecutive bytes, `length` of them from 1 to `longest`, at any address. `tag` comes back with the data."""
    return data.StructLayout({"address": bus.address_bits, "length": range(longest + 1), "tag": tag})


def slot_layout(bus: Bus, run: data.StructLayout) -> data.StructLayout:
    """One bus word of a run."""
    return data.StructLayout(
        {
            "tag": run["tag"].shape,
            "offset": bus.offset_bits,  # where the run starts in its first word
            "keep": bus.bytes,  # the bytes of this word that are in the run
            "first": 1,
            "last": 1,
            "ends_burst": 1,
        }
    )


def reads(bus: Bus, run: data.StructLayout) -> wiring.Signature:
    """For each of `runs`, in order, `words` gives the bus words that it touches, as they lie in memory.

    Ask only for what there is room for: while `words` waits, so does the R channel.
    """
    word = data.StructLayout({"slot": slot_layout(bus, run), "data": bus.width})
    return wiring.Signature({"runs": Out(stream.Signature(run)), "words": In(stream.Signature(word))})


def writes(bus: Bus, run: data.StructLayout) -> wiring.Signature:
    """For each of `runs`, in order, `words` takes the bus words that it touches, as they will lie in memory.

    Offer a run only once its data depends on no further read: until then the W channel would be held.
    """
    return wiring.Signature({"runs": Out(stream.Signature(run)), "words": Out(stream.Signature(bus.width))})
