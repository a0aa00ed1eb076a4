"""The AXI4-Lite slave, built from a `RegisterMap`."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.hardware.bus import LITE_CHANNELS, WORD_BITS
from ropewalk.hardware.registers import COUNTERS, DIAGNOSTIC_OFFSET, JOB_OFFSET, WAITING, WORD_BYTES, RegisterMap
from ropewalk.rtl.bus.signatures import OKAY, SLVERR, master
from ropewalk.rtl.control.engine import control, whole_layout
from ropewalk.rtl.pipeline import called, delay, gated

CYCLE_BITS = 48
_JOB = range(JOB_OFFSET, DIAGNOSTIC_OFFSET)


class RegisterFile(wiring.Component):
    """Takes one write and one read at a time; `control.start` pulses a cycle after its write is taken.

    While the unit is busy, a write to a job register or of `start` changes nothing and is answered with SLVERR,
    as is any access to an offset with no register. `stop` stands from its write until the job `ends`.
    """

    def __init__(self, registers: RegisterMap, *, build: int) -> None:
        self.registers, self.build = registers, build
        super().__init__(
            {
                "bus": In(master(LITE_CHANNELS)),
                "irq": Out(1),
                "control": Out(control(registers)),
                "stop": Out(1),
                "ends": In(1),
                "results": In(whole_layout(registers.results)),
                "counts": In(whole_layout((WAITING, *COUNTERS))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        registers, offsets = self.registers, self.registers.all_offsets
        stored = {x.name: Signal(x.bits, init=x.initial, name=x.name) for x in registers.job}
        port, busy = self.control, self.control.busy
        m.d.comb += [port.job[name].eq(value) for name, value in stored.items()]
        cycles = Signal(CYCLE_BITS)
        # The cycle of the write and that of `start` count too.
        m.d.sync += cycles.eq(Mux(port.start, 2, cycles + busy))
        done = Signal()
        irq_enable = Signal(init=1)
        shown = stored | {"layout": Const(registers.checksum), "control": Const(0), "state": Cat(busy, done)}
        shown |= {"status": port.status, "irq_enable": irq_enable, "cycles": cycles}
        shown |= {x.name: self.results[x.name] for x in registers.results}
        shown |= {"build": Const(self.build)} | {x.name: self.counts[x.name] for x in (WAITING, *COUNTERS)}
        words = {
            offsets[x.name] + WORD_BYTES * n: shown[x.name][WORD_BITS * n :][:WORD_BITS]
            for x in registers.all
            for n in range(x.words)
        }

        aw, w, b = self.bus.aw, self.bus.w, self.bus.b
        # Both halves of a write are taken together, a cycle after both are offered.
        takes = Signal()
        m.d.sync += takes.eq(aw.valid & w.valid & ~takes & ~b.valid)
        m.d.comb += [aw.ready.eq(takes), w.ready.eq(takes)]
        selected = {offset: Signal(name=f"at_{offset:03x}", reset_less=True) for offset in words}
        m.d.sync += [signal.eq(_is_at(aw.payload.addr, offset)) for offset, signal in selected.items()]

        def written(name: str) -> Value:
            return called(takes & selected[offsets[name]] & w.payload.strb[0], f"writes_{name}")

        starts = written("control") & w.payload.data[0]
        in_job = Cat(signal for offset, signal in selected.items() if offset in _JOB).any()
        with m.If(takes):
            refused = ~Cat(selected.values()).any() | (busy & (in_job | starts))
            m.d.sync += [b.valid.eq(1), b.payload.resp.eq(Mux(refused, SLVERR, OKAY))]
        with m.Elif(b.ready):
            m.d.sync += b.valid.eq(0)
        for offset, word in words.items():
            for byte in range(WORD_BYTES if offset in _JOB else 0):
                with m.If(called(takes & ~busy & selected[offset], f"writes_{offset:03x}") & w.payload.strb[byte]):
                    m.d.sync += word.word_select(byte, 8).eq(w.payload.data.word_select(byte, 8))

        copied = self._copy(m, {x: y for x, y in selected.items() if x in _JOB}, takes & ~busy & in_job)
        self._read(m, words, copied)

        m.d.sync += [port.start.eq(starts & ~busy), self.irq.eq((done | self.ends) & irq_enable)]
        with m.If(written("irq_enable")):
            m.d.sync += irq_enable.eq(w.payload.data[0])
        with m.If(self.ends):
            m.d.sync += done.eq(1)
        with m.Elif((starts & ~busy) | (written("state") & w.payload.data[1])):
            m.d.sync += [done.eq(0), self.irq.eq(0)]
        m.d.sync += self.stop.eq(busy & (self.stop | (written("control") & w.payload.data[1])))
        return m

    def _copy(self, m: Module, selected: dict[int, Signal], writes: Value) -> Value:
        """The job's word at the last cycle's read address, or 0. A copy in RAM spares a multiplexer over them all.

        A RAM has no reset, so a bit for each word says whether it has been written since.
        """
        aw, w, ar, offsets = self.bus.aw, self.bus.w, self.bus.ar, self.registers.offsets
        m.submodules.job_copy = copy = Memory(
            shape=WORD_BITS, depth=1 << max(len(selected) - 1, 1).bit_length(), init=[]
        )
        write, read = copy.write_port(granularity=8), copy.read_port()
        initial = {
            offsets[x.name] + WORD_BYTES * n: x.initial >> WORD_BITS * n
            for x in self.registers.job
            for n in range(x.words)
        }
        written = Signal(len(selected))
        m.d.sync += written.eq(written | Mux(writes, Cat(selected.values()), 0))
        strobed = Cat(bit.replicate(8) for bit in w.payload.strb)
        others = gated((chosen, initial[offset]) for offset, chosen in selected.items() if initial[offset])
        m.d.comb += [
            write.addr.eq(aw.payload.addr[exact_log2(WORD_BYTES) :]),
            write.data.eq((w.payload.data & strobed) | (others & ~strobed)),
            write.en.eq(Mux(writes, Mux((written & Cat(selected.values())).any(), w.payload.strb, -1), 0)),
            read.addr.eq(ar.payload.addr[exact_log2(WORD_BYTES) :]),
        ]
        asked = [(_is_at(ar.payload.addr, x), bit, initial[x]) for x, bit in zip(selected, written, strict=True)]
        is_written = delay(m, Cat(is_at & bit for is_at, bit, _ in asked).any(), 1, "is_written")
        return Mux(is_written, read.data, delay(m, gated((x, y) for x, _, y in asked if y), 1, "unwritten"))

    def _read(self, m: Module, words: dict[int, Value], copied: Value) -> None:
        ar, r = self.bus.ar, self.bus.r
        address = Signal.like(ar.payload.addr, reset_less=True)
        pending = Signal()
        m.d.comb += ar.ready.eq(~pending & ~r.valid)
        m.d.sync += [pending.eq(ar.valid & ar.ready), address.eq(ar.payload.addr)]
        asked = {offset: called(_is_at(address, offset), f"reads_{offset:03x}") for offset in words}
        value = copied | gated((asked[offset], word) for offset, word in words.items() if offset not in _JOB)
        known = Cat(asked.values()).any()
        with m.If(pending):
            m.d.sync += [r.valid.eq(1), r.payload.data.eq(value), r.payload.resp.eq(Mux(known, OKAY, SLVERR))]
        with m.Elif(r.ready):
            m.d.sync += r.valid.eq(0)


def _is_at(address: Value, offset: int) -> Value:
    return address[exact_log2(WORD_BYTES) :] == offset // WORD_BYTES
