"""Times runs of bytes on the bus, for cycle models whose parts run side by side and share it."""

import heapq
from collections import deque
from collections.abc import Generator, Iterable
from itertools import count, pairwise

from ropewalk.hardware.bus import Bus, MemoryTiming
from ropewalk.spacetime import bus_timing

# The cycles on which something happened, in order.
Timeline = list[float]
# It yields the cycle on which it will next use something shared, or a timeline that is still too short.
Process = Generator[float | Timeline, None, None]


def interleave(processes: Iterable[Process]) -> None:
    """Runs them all to their ends, always resuming the one whose cycle is the earliest."""
    order = count()
    due = [(0.0, next(order), process) for process in processes]
    blocked: list[tuple[Timeline, int, Process]] = []
    while due:
        now, _, process = heapq.heappop(due)
        wanted = next(process, None)
        if isinstance(wanted, list):
            blocked.append((wanted, len(wanted), process))
        elif wanted is not None:
            heapq.heappush(due, (wanted, next(order), process))
        for entry in [entry for entry in blocked if len(entry[0]) > entry[1]]:
            blocked = [other for other in blocked if other is not entry]
            heapq.heappush(due, (now, next(order), entry[2]))
    assert not blocked


def words(bus: Bus, address: int, length: int) -> int:
    """The bus words that a run touches."""
    return (address % bus.bytes + length - 1) // bus.bytes + 1


class Channel:
    """An arbiter, then the reader or the writer. `lead` is the least time from a run to its first beat."""

    def __init__(self, bus: Bus, memory: MemoryTiming, *, lead: int) -> None:
        self.bus, self.memory, self.lead, self.pace = bus, memory, lead, 1 / memory.bandwidth
        # The last beats of as many bursts as may be in flight.
        self._in_flight = deque[float](maxlen=memory.bursts or 0)
        self.beats = 0
        self._source, self._granted, self._free = 0, -1.0, 0.0
        self._taken = deque([-1.0] * 2, maxlen=2)
        self._ended = deque([-1.0] * (bus_timing.OPEN_RUNS + 1), maxlen=bus_timing.OPEN_RUNS + 1)

    def move(self, source: int, offered: float, address: int, length: int) -> tuple[float, float, float]:
        """The cycles of a run's grant, its first beat and its last. Call it in the order of `offered`."""
        # The turn takes a cycle to come round, and the arbiter holds two runs.
        self._granted = max(offered + (source != self._source), self._granted + 1, self._taken[0] + 1)
        taken = max(self._granted + 1, self._taken[1] + 1, self._ended[0] + 1)
        first = max(taken + self.lead + (self.pace - 1) / 2, self._free)
        beats = words(self.bus, address, length)
        first, last = self._bursts(first, address // self.bus.bytes, beats)
        self._source, self._free = source, last + self.pace
        self._taken.append(taken)
        self._ended.append(last)
        self.beats += beats
        return self._granted, first, last

    def _bursts(self, soonest: float, word: int, beats: int) -> tuple[float, float]:
        """A burst that is one too many has its first beat a latency after the oldest one's last."""
        if not self.memory.bursts:
            return soonest, soonest + (beats - 1) * self.pace
        most, starts = self.bus.burst_beats, []
        for start, stop in pairwise([0, *range(most - word % most, beats, most), beats]):
            if len(self._in_flight) == self.memory.bursts:
                soonest = max(soonest, self._in_flight[0] + self.memory.latency + 1 + (self.pace - 1) / 2)
            starts.append(soonest)
            soonest += (stop - start) * self.pace
            self._in_flight.append(soonest - self.pace)
        return starts[0], soonest - self.pace
