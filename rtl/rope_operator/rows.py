"""From position ids to rows of the tables."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.base import limits
from ropewalk.hardware.bus import WORD_BITS
from ropewalk.rope.operator import OperatorSpec
from ropewalk.rtl.control.engine import job_layout

_POSITION_BITS = (limits.POSITIONS - 1).bit_length()
# A position is multiplied in two halves, each of which fits one DSP block.
_HALF = _POSITION_BITS // 2


class Rows(wiring.Component):
    """Gives the byte offset of each id's row, three cycles later. A 64-bit id comes as two words, the low one first.

    From the first position that is not in the tables, `outside` is high and no row leaves.
    """

    def __init__(self, spec: OperatorSpec) -> None:
        self.spec = spec
        super().__init__(
            {
                "job": In(job_layout(spec.registers)),
                "i": In(stream.Signature(WORD_BITS)),
                "o": Out(stream.Signature(spec.bus.address_bits)),
                "outside": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job, word, moves = self.job, self.i.payload, self.o.ready | ~self.o.valid
        log_bytes, is_signed = job.pos_ids_type[:2], ~job.pos_ids_type[2]
        # A negative id of 32 or 64 bits is past any table as it stands.
        value = Mux(log_bytes[1], word, Mux(log_bytes[0], word[:16], word[:8]))
        negative = is_signed & ~log_bytes[1] & Mux(log_bytes[0], word[15], word[7])

        is_high = Signal()
        decoded = Signal()
        multiplied = Signal()
        position = Signal(_POSITION_BITS, reset_less=True)
        offset = Signal.like(self.o.payload, reset_less=True)
        beyond = Signal(reset_less=True)
        bad = Signal(reset_less=True)
        pairs = job.rotary_dim[1:]
        low, high = (Signal(_HALF + len(pairs), name=name, reset_less=True) for name in ("low", "high"))
        m.d.comb += [self.i.ready.eq(moves), self.o.payload.eq(offset)]
        with m.If(moves):
            with m.If(self.i.valid):
                m.d.sync += is_high.eq(log_bytes.all() & ~is_high)
            with m.If(self.i.valid & is_high):
                m.d.sync += beyond.eq(beyond | word.any())
            with m.Elif(self.i.valid):
                m.d.sync += [position.eq(value), beyond.eq(negative | value[_POSITION_BITS:].any())]
            m.d.sync += [
                decoded.eq(self.i.valid & (is_high | ~log_bytes.all())),
                multiplied.eq(decoded),
                bad.eq(beyond | (position >= job.table_rows)),
                low.eq(position[:_HALF] * pairs),
                high.eq(position[_HALF:] * pairs),
                offset.eq(Cat(low[:_HALF], low[_HALF:] + high).shift_left(exact_log2(self.spec.element_bytes))),
                self.outside.eq(self.outside | (multiplied & bad)),
                self.o.valid.eq(multiplied & ~bad & ~self.outside),
            ]
        return m
