"""The rules on whole bursts, and on what a job may touch. Both benches leave a trace, which is judged here."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

from ropewalk.dtypes import Array
from ropewalk.hardware.bus import PAGE_BYTES, Bus
from ropewalk.sim.image import Image
from ropewalk.sim.plan import TRACED, Ending, beat_file

_INCR = 1


class Trace:
    """One job's handshakes on AR, AW and W."""

    def __init__(self, folder: Path, job: int, bus: Bus) -> None:
        self.bus = bus
        self.ar, self.aw, self.w = (
            np.fromfile(beat_file(folder, job, channel), [(field, "<u8") for field in fields])
            for channel, fields in TRACED.items()
        )
        self.read_beats, self.write_beats = (int(_beats(bursts).sum()) for bursts in (self.ar, self.aw))

    def breaches(self, image: Image, outputs: Collection[str], ending: Ending | None) -> Iterator[str]:
        """`ending` is None for a job that did not end."""
        yield from self._bad_bursts("read", self.ar)
        yield from self._bad_bursts("write", self.aw)
        yield from self._stray_reads(image.extents)
        yield from self._bad_writes(image, outputs)
        if ending:
            for what, done, due in (
                ("read beats", ending.read_beats, self.read_beats),
                ("write beats", len(self.w), self.write_beats),
                ("write responses", ending.responses, len(self.aw)),
            ):
                if done != due:
                    yield f"irq rose after {done} {what}, where the bursts call for {due}"

    def _bad_bursts(self, kind: str, bursts: Array) -> Iterator[str]:
        bus, beats = self.bus, _beats(bursts)
        in_page = (bursts["addr"] % PAGE_BYTES).astype(np.int64) // bus.bytes
        for breach, where in (
            ("is not INCR at the bus's full width", (bursts["size"] != bus.offset_bits) | (bursts["burst"] != _INCR)),
            ("crosses a 4 KiB boundary", in_page + beats > PAGE_BYTES // bus.bytes),
            (f"is longer than max_burst, {bus.max_burst}", beats > bus.max_burst),
        ):
            for n in np.flatnonzero(where)[:1]:
                yield f"the {kind} burst of {beats[n]} beats at {bursts['addr'][n]:#x} {breach}"

    def _stray_reads(self, extents: Sequence[range]) -> Iterator[str]:
        words, size = self._words(self.ar), self.bus.bytes
        stray = np.ones(len(words), bool)
        for span in extents:
            stray &= (words < span.start // size * size) | (words > span.stop - 1)
        for address in words[stray][:1]:
            yield f"a read of the bus word at {address:#x} lies outside every tensor"

    def _bad_writes(self, image: Image, outputs: Collection[str]) -> Iterator[str]:
        size, w = self.bus.bytes, self.w[: self.write_beats]
        words, last = self._words(self.aw)[: len(w)], np.zeros(self.write_beats, bool)
        last[np.cumsum(_beats(self.aw)) - 1] = True
        for n in np.flatnonzero(last[: len(w)] != w["last"])[:1]:
            yield f"wlast is {w['last'][n]} on the beat for {words[n]:#x}, against its burst's length"

        strobes = np.unpackbits(w["strb"].copy().view(np.uint8).reshape(-1, 8), axis=1, count=size, bitorder="little")
        index = image.locate(words)
        allowed = image.mask(*outputs).reshape(-1, size)[index // size] & (index >= 0)[:, None]
        for beat, byte in np.argwhere(strobes > allowed)[:1]:
            address, names = int(words[beat]) + int(byte), " or ".join(outputs) or "an output"
            yield f"a write strobes the byte at {address:#x}, which is in no element of {names}"

    def _words(self, bursts: Array) -> Array:
        """The address of each beat."""
        beats, size = _beats(bursts), self.bus.bytes
        in_burst = np.arange(beats.sum()) - np.repeat(np.cumsum(beats) - beats, beats)
        return (np.repeat(bursts["addr"] // size, beats) + in_burst.astype(np.uint64)) * np.uint64(size)


def _beats(bursts: Array) -> Array:
    return bursts["len"].astype(np.int64) + 1
