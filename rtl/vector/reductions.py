"""The sum and the maximum of a row, from a beat on each cycle."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ropewalk.base import limits
from ropewalk.dtypes import F32
from ropewalk.rtl.arith.adder import Adder
from ropewalk.rtl.arith.ieee import Unpacked
from ropewalk.rtl.pipeline import delay, named
from ropewalk.vector.spec import PARTIAL_SUMS

INDEX_BITS = limits.VECTOR_SIZE.bit_length()
_MINUS_ZERO = 1 << F32.bits - 1


def _members(lanes: int) -> dict[str, wiring.Member]:
    beat = {"i": In(data.ArrayLayout(F32.bits, lanes)), "valid": In(1), "last": In(1)}
    return beat | {"o": Out(F32.bits), "done": Out(1)}


class Summer(wiring.Component):
    """Adds a beat's lanes in a tree, and then the beat to the oldest of several partial sums.

    After the `last` beat it adds the two oldest until one is left, and is then `done`. No beat may come before that.
    """

    def __init__(self, lanes: int) -> None:
        super().__init__(_members(lanes))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        terms, cycles = list(self.i), 0
        while len(terms) > 1:
            adders = [Adder(F32) for _ in terms[::2]]
            for n, adder in enumerate(adders):
                m.submodules[f"tree{len(adders)}_{n}"] = adder
                m.d.comb += [adder.a.eq(terms[2 * n]), adder.b.eq(terms[2 * n + 1])]
            terms, cycles = [adder.o for adder in adders], cycles + adder.latency
        arrives, ends = delay(m, self.valid, cycles, "arrives", reset=True), delay(m, self.last, cycles, "ends")
        m.submodules.accumulator = adder = Adder(F32)
        m.submodules.partial_sums = waiting = SyncFIFO(width=F32.bits, depth=PARTIAL_SUMS)

        # Those in the queue and in the adder.
        count = Signal(range(PARTIAL_SUMS + 1))
        folding = Signal()
        holding = Signal()
        held = Signal(F32.bits, reset_less=True)
        is_full, folds = count[-1], named(m, folding & waiting.r_rdy, "folds")
        with m.If(arrives):
            m.d.sync += [count.eq(count + ~is_full), folding.eq(ends)]
        with m.If(folds):
            m.d.sync += [holding.eq(~holding), held.eq(waiting.r_data), count.eq(count - holding)]
        m.d.sync += self.done.eq(folds & (count == 1))
        with m.If(folds & (count == 1)):
            m.d.sync += [holding.eq(0), folding.eq(0), count.eq(0)]
        m.d.comb += [
            adder.a.eq(Mux(folding, held, terms[0])),
            adder.b.eq(Mux(folding | is_full, waiting.r_data, _MINUS_ZERO)),
            waiting.r_en.eq(folds | (arrives & is_full)),
            waiting.w_en.eq(delay(m, arrives | (folds & holding), adder.latency, "added", reset=True)),
            waiting.w_data.eq(adder.o),
            self.o.eq(held),
        ]
        return m


class Maximum(wiring.Component):
    """The greatest of the `live` elements up to the `last` beat, and the `index` of the first such. NaN is greatest.

    With `by_size` it ignores signs. The next row may follow at once.
    """

    def __init__(self, lanes: int) -> None:
        self.lanes, self.latency = lanes, lanes.bit_length() + 1
        super().__init__(_members(lanes) | {"live": In(lanes), "by_size": In(1), "index": Out(INDEX_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        found = [(delay(m, self._key(n), 1, f"key{n}"), Const(0, 0)) for n in range(self.lanes)]
        while len(found) > 1:
            pairs, found = list(zip(found[::2], found[1::2], strict=True)), []
            for n, ((first, first_lane), (second, second_lane)) in enumerate(pairs):
                name = f"{len(pairs)}_{n}"
                later = named(m, second > first, f"later{name}")
                lane = Cat(Mux(later, second_lane, first_lane), later)
                found.append((delay(m, Mux(later, second, first), 1, f"best{name}"), delay(m, lane, 1, f"lane{name}")))
        ((key, lane),) = found

        arrives, ends = (
            delay(m, x, self.latency - 1, name, reset=True)
            for x, name in ((self.valid, "arrives"), (self.last, "ends"))
        )
        fresh = Signal(init=1)
        best = Signal(F32.bits, reset_less=True)
        beat = Signal(INDEX_BITS - len(lane))
        with m.If(arrives):
            m.d.sync += [fresh.eq(ends), beat.eq(Mux(ends, 0, beat + 1))]
            with m.If(fresh | (key > best)):
                m.d.sync += [best.eq(key), self.index.eq(Cat(lane, beat))]
        m.d.sync += self.done.eq(arrives & ends)
        m.d.comb += self.o.eq(_flipped(best, ~best[-1]))
        return m

    def _key(self, lane: int) -> Value:
        """An integer that is ordered as the floats are."""
        value = self.i[lane]
        key = _flipped(value, value[-1] & ~self.by_size) | Unpacked(value, F32).nan.replicate(F32.bits)
        return Mux(self.live[lane], Cat(key[:-1], key[-1] | self.by_size), 0)


def _flipped(value: Value, is_negative: Value) -> Value:
    return Cat(value[:-1] ^ is_negative.replicate(len(value) - 1), ~value[-1])
