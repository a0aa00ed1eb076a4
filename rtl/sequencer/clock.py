"""The timer and the wall clock."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.isa.machine import CSRS, SHORTEST_TIMER, Delay
from ropewalk.rtl.pipeline import delay, gated, named

_MEMBERS = dict(CSRS["WCL"].members)
# A run's reset ends this many cycles before its first instruction.
_LEAD = Delay.START_TO_ISSUE - 2


class Timer(wiring.Component):
    """`start` is TIM's strobe. `expired` pulses so that a hold ends `period` cycles after that write issued."""

    def __init__(self) -> None:
        super().__init__({"period": In(32), "start": In(1), "expired": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        count = Signal(32)
        counting = Signal()
        # The way here and back, and a cycle each in `count` and `expired`.
        assert SHORTEST_TIMER == Delay.ISSUE_TO_STROBE + Delay.REQUEST_TO_ISSUE + 2
        is_due = named(m, ~count[4:].any() & count[:4].matches(*range(SHORTEST_TIMER + 1)), "is_due")
        m.d.sync += self.expired.eq(counting & is_due & ~self.start)
        with m.If(self.start):
            m.d.sync += [count.eq(self.period), counting.eq(1)]
        with m.Else():
            m.d.sync += [count.eq(count - 1), counting.eq(counting & ~is_due)]
        return m


class WallClock(wiring.Component):
    """`low` is WCL for a read in stage 1; `latch` then keeps that time's upper half in `high`.

    `select` takes `member` in stage 3. `set` and `timer_starts` are strobes, so of stage 4.
    """

    def __init__(self) -> None:
        inputs = {"select": 1, "member": 8, "latch": 1, "set": 1, "time": 64, "timer_starts": 1, "period": 32}
        outputs = {"low": 32, "high": 32}
        super().__init__({x: In(bits) for x, bits in inputs.items()} | {x: Out(bits) for x, bits in outputs.items()})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Of the instruction in stage 4.
        stamp = Signal(64, init=(1 << 64) - _LEAD - Delay.ISSUE_TO_STROBE)
        begin = Signal(64)
        end = Signal(64)
        following = named(m, stamp + 1, "following")
        m.d.sync += stamp.eq(following)
        with m.If(self.set):
            m.d.sync += stamp.eq(self.time)
        with m.If(self.timer_starts):
            m.d.sync += [begin.eq(following), end.eq(stamp + self.period)]

        times = {"NOW": delay(m, (stamp + Delay.ISSUE_TO_STROBE)[:64], 1, "now"), "BGN": begin, "END": end}
        chosen = {name: Signal(init=name == "NOW", name=f"{name.lower()}_chosen") for name in times}
        with m.If(self.select):
            m.d.sync += [flag.eq(self.member == _MEMBERS[name]) for name, flag in chosen.items()]
        shown = named(m, gated((chosen[name], time) for name, time in times.items()), "shown")
        m.d.comb += self.low.eq(shown)
        with m.If(self.latch):
            m.d.sync += self.high.eq(shown[32:])
        return m
