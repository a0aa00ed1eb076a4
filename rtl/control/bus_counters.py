"""What a host can see of the AXI4 master's traffic."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ropewalk.hardware.registers import COUNTERS, WAITING
from ropewalk.rtl.control.engine import whole_layout
from ropewalk.rtl.pipeline import called, delay

# A writer alone leaves at most 1,024 bursts unanswered, and a shared bus fewer.
_UNANSWERED_BITS = 11


class BusCounters(wiring.Component):
    """Counts the master's beats and stalled cycles since `clear`, and shows which channels wait for memory.

    The handshakes are registered first, so that they carry little more load. `counts` is that cycle late.
    """

    def __init__(self) -> None:
        channels = len(WAITING.flags)
        handshakes = {"valid": In(channels), "ready": In(channels), "wlast": In(1)}
        super().__init__(handshakes | {"clear": In(1), "counts": Out(whole_layout((WAITING, *COUNTERS)))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        valid, ready = (
            {x: delay(m, pins[n], 1, f"{x}{pin}", reset=True) for n, x in enumerate(WAITING.flags)}
            for pin, pins in (("valid", self.valid), ("ready", self.ready))
        )
        moves = {x: valid[x] & ready[x] for x in valid}
        waits = {x: called(valid[x] & ~ready[x], f"{x}_waits") for x in ("ar", "aw", "w")}
        # `rready` is high only while a beat is due, but `bready` says nothing, so responses are counted.
        unanswered = Signal(_UNANSWERED_BITS)
        m.d.sync += unanswered.eq(unanswered + (moves["w"] & delay(m, self.wlast, 1, "was_last")) - moves["b"])
        waits |= {"r": called(ready["r"] & ~valid["r"], "r_waits"), "b": unanswered.any() & ~valid["b"]}
        m.d.comb += self.counts[WAITING.name].eq(Cat(waits[x] for x in WAITING.flags))

        for register, event in zip(COUNTERS, (moves["r"], moves["w"], waits["r"], waits["w"]), strict=True):
            count = Signal(register.bits, name=register.name)
            m.d.comb += self.counts[register.name].eq(count)
            with m.If(self.clear):
                m.d.sync += count.eq(0)
            with m.Elif(event):
                m.d.sync += count.eq(count + 1)
        return m
