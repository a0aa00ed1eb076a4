"""A GTKWave save file that opens a dump with the design's ports, grouped by channel."""

import io
from collections.abc import Mapping

from vcd.gtkw import GTKWSave

# Fields of AXI that no design varies.
_CONSTANT = ("id", "size", "burst", "lock", "cache", "prot", "qos")


def wave_layout(top: str, pins: Mapping[str, int], dump: str) -> bytes:
    """`pins` has each port's width, and `dump` is the name of the file beside it."""
    channels = [pin.removesuffix("valid") for pin in pins if pin.endswith("valid")]
    groups: dict[str, list[str]] = {top: []} | {channel: [] for channel in channels}
    for pin in sorted(pins, key=lambda pin: not pin.endswith(("valid", "ready"))):
        channel = max(filter(pin.startswith, channels), key=len, default=None)
        if channel is None or pin.removeprefix(channel) not in _CONSTANT:
            groups[channel or top].append(pin)

    text = io.StringIO()
    layout = GTKWSave(text)
    layout.dumpfile(dump, abspath=False)
    layout.treeopen(top)
    for group, members in groups.items():
        with layout.group(group.removesuffix("_t") if group in channels else group):
            for pin in members:
                layout.trace(f"{top}.{pin}" + f"[{pins[pin] - 1}:0]" * (pins[pin] > 1))
    return text.getvalue().encode()
