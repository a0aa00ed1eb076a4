"""The storage of the inputs that cross their ports once. It obeys the tokens, and never stalls."""

from itertools import pairwise, product
from math import prod

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ropewalk.rtl.memory.attributes import ram_attributes
from ropewalk.rtl.memory.banks import Banks
from ropewalk.rtl.memory.delay_line import shift_register
from ropewalk.rtl.pipeline import delay, gated, held
from ropewalk.rtl.systolic.token import buffer_layout, edges
from ropewalk.spacetime.buffers import LINE_CYCLES, Buffer, Store


class InputBuffer(wiring.Component):
    """Makes the grid's beat of a `token` and of the port's beat `i`, `latency` cycles later.

    An element outside the tensor is replaced by its place in `outside`, which comes with the result.
    """

    def __init__(self, buffer: Buffer, *, latency: int) -> None:
        self.buffer, self.latency, bits = buffer, latency, buffer.flow.type.bits
        beat = data.ArrayLayout(bits, len(buffer.lanes))
        port = data.ArrayLayout(bits, buffer.port_lanes)
        super().__init__({"token": In(buffer_layout(buffer)), "i": In(port), "outside": In(beat), "o": Out(beat)})

    def elaborate(self, platform: object) -> Module:
        m, buffer = Module(), self.buffer
        # The port is narrower than the beat, so that is the side to wait on.
        token, i = (delay(m, x, self.latency - buffer.latency, name) for x, name in ((self.token, "t"), (self.i, "i")))
        build = {Store.TAPS: self._taps, Store.REGISTERS: self._registers, Store.RAM: self._ram}[buffer.store]
        elements, inside = build(m, token, i), delay(m, token.inside, buffer.latency, "inside")
        for n, (lane, element) in enumerate(zip(buffer.lanes, elements, strict=True)):
            is_inside = Cat(inside[f"axis{axis}"][x.index(lane[axis])] for axis, x in edges(buffer).items()).all()
            m.d.comb += self.o[n].eq(Mux(is_inside, element, self.outside[n]))
        return m

    def _taps(self, m: Module, token: data.View, i: data.View) -> list[Value]:
        """Each axis multiplies the taps by its span. A tap's key is its age on the axes so far."""
        buffer = self.buffer
        ages: dict[tuple[int, ...], Value] = {(): i[0]}
        for axis, span in enumerate(buffer.spans[:-1]):
            older = [Cat(ages.values())]
            if span > 1:
                name, depth = f"lines{axis}", prod(buffer.shape[axis + 1 :])
                m.submodules[name] = lines = LineBuffers(len(older[0]), lines=span, length=depth)
                m.d.comb += [lines.i.eq(older[0]), lines.shift.eq(token.write), lines.opens.eq(token.opens[axis])]
                older, token = list(lines.o), delay(m, token, LINE_CYCLES, f"{name}_token")
            places = product(range(span), enumerate(ages))
            ages = {(*key, age): older[age].word_select(n, len(i[0])) for age, (n, key) in places}
        # A lane that is past its loop's bound in every job may take any tap.
        spans = list(zip(buffer.lead, buffer.spans, strict=True))
        wanted = [tuple((lead - x) % span for x, (lead, span) in zip(at, spans, strict=True)) for at in buffer.lanes]
        window = {}
        for key, tap in ages.items():
            for before, age in pairwise([-1, *sorted({x[-1] for x in wanted if x[:-1] == key})]):
                name = "_".join(["tap", *map(str, (*key, age))])
                tap = window[*key, age] = shift_register(m, tap, token.write, age - before, name)
        return [window[x] for x in wanted]

    def _address(self, lane: tuple[int, ...]) -> int:
        return sum(map(int.__mul__, lane, self.buffer.pitches))

    def _registers(self, m: Module, token: data.View, i: data.View) -> list[Value]:
        write, address = delay(m, token.write, 1, "write"), delay(m, token.write_address, 1, "address")
        element, places = (
            delay(m, i[0], 1, "element"),
            [self._address(x) % (1 << len(address)) for x in self.buffer.lanes],
        )
        stored = {x: held(m, element, write & (address == x), 1, f"element{x}") for x in dict.fromkeys(places)}
        return [stored[x] for x in places]

    def _ram(self, m: Module, token: data.View, i: data.View) -> list[Value]:
        buffer, lanes, bits = self.buffer, self.buffer.port_lanes, len(i[0])
        reads = [self._address(x) - self._address(buffer.lanes[0]) for x in buffer.lanes]
        rows = buffer.capacity // buffer.banks
        m.submodules.banks = banks = Banks(bits, banks=buffer.banks, rows=rows, writes=[range(lanes)], reads=[reads])
        # The spare elements of the last beat come first.
        both = Cat(held(m, i, token.take, 1, "last_beat"), i)
        piece = gated((token.spare == n, both[(lanes - n) * bits :][: lanes * bits]) for n in range(lanes))
        m.d.comb += [banks.variant.eq(1), banks.advance.eq(1), banks.i.eq(delay(m, piece, 1, "piece"))]
        m.d.comb += [getattr(banks, x).eq(delay(m, token[x], 1, x)) for x in ("write", "write_address", "read_address")]
        return list(banks.o)


class LineBuffers(wiring.Component):
    """For each element that `shift` brings, gives it and those above it in the lines before, `LINE_CYCLES` later.

    `opens` marks a line's first element, so a line may have any length up to `length`. The lines take turns to be
    written, so no RAM's output feeds another, and even a line of one element is ready in time.
    """

    def __init__(self, bits: int, *, lines: int, length: int) -> None:
        self.bits, self.lines, self.length = bits, lines, length
        super().__init__({"i": In(bits), "shift": In(1), "opens": In(1), "o": Out(data.ArrayLayout(bits, lines))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        column = Signal(range(self.length), reset_less=True)
        turn = Signal(self.lines, init=1)
        with m.If(self.shift):
            m.d.sync += column.eq(Mux(self.opens, 0, column + 1))
        with m.If(self.shift & self.opens):
            m.d.sync += turn.eq(turn.rotate_left(1))
        element, writes, stored = delay(m, self.i, 1, "element"), delay(m, self.shift, 1, "writes"), []
        for n in range(self.lines):
            m.submodules[f"line{n}"] = line = Memory(
                shape=self.bits, depth=self.length, init=[], attrs=ram_attributes()
            )
            write, read = line.write_port(), line.read_port()
            m.d.comb += [write.addr.eq(column), write.data.eq(element), write.en.eq(writes & turn[n])]
            m.d.comb += read.addr.eq(column)
            stored.append(delay(m, read.data, 1, f"stored{n}"))
        newest = delay(m, turn, 2, "newest")
        above = (gated((newest[n], stored[n - age]) for n in range(self.lines)) for age in range(1, self.lines))
        m.d.comb += self.o.eq(delay(m, Cat(delay(m, element, 2, "same"), *above), 1, "column_above"))
        return m
