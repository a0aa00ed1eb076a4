"""The pacer's part for an input that crosses its port once: when to take its elements, and where they go."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.base import limits
from ropewalk.nest.statements import Affine
from ropewalk.rtl.arith.bits import weighted_sum
from ropewalk.rtl.pipeline import held, named
from ropewalk.rtl.systolic.token import buffer_layout, edges
from ropewalk.rtl.systolic.walk import Follower, Walk
from ropewalk.spacetime.buffers import Buffer, Store
from ropewalk.spacetime.flows import Movement
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.streams import beat_digits


def command_layout(mapping: Mapping) -> data.StructLayout:
    return data.StructLayout({"bounds": data.ArrayLayout(limits.BOUND_BITS, len(mapping.loops)), "keep": 1})


class Loader(wiring.Component):
    """Gives a buffer's part of each token in `o`, with no latency. The *head* is the next element to be loaded.

    A `command` is held from `accept` until its job's `start`, at which `keeps` repeats its bit. The pacer offers a
    token that is `filling` until all loaders are `filled`, and then `working` ones. It holds a point after it has
    computed while the loader is `short`, and before that while it is `blocked`. The token `leaves`, with the point if
    that `advances`, and `reads` a beat of this buffer.
    """

    def __init__(self, mapping: Mapping, buffer: Buffer, point: data.StructLayout) -> None:
        self.mapping, self.buffer, self.outer = mapping, buffer, mapping.digits[0].loop
        self._pieces = [*[1] * (len(buffer.shape) - 1), buffer.port_lanes]
        given = ("accept", "start", "keeps", "filling", "working", "computes", "leaves", "advances", "reads")
        super().__init__(
            {"command": In(command_layout(mapping)), "point": In(point), "o": Out(buffer_layout(buffer))}
            | dict.fromkeys(given, In(1))
            | dict.fromkeys(("filled", "short", "blocked"), Out(1))
        )

    def elaborate(self, platform: object) -> Module:
        m, buffer = Module(), self.buffer
        loads = Signal()
        exhausted = Signal(init=1)
        loaded = named(m, loads & self.leaves, "loaded")
        at_start, ends, count = self._head(m, loaded)
        with m.If(self.start):
            m.d.sync += exhausted.eq(0 if buffer.step else self.keeps)
        with m.Elif(loaded & ends[0]):
            m.d.sync += exhausted.eq(1)

        if buffer.store is Store.TAPS:
            m.d.comb += loads.eq(self._pace_taps(m, loaded, at_start))
            m.d.comb += [self.o.take.eq(loads & ~exhausted), self.o.write.eq(loads)]
            opens = Signal.like(self.o.opens, reset_less=True)
            with m.If(self.start | loaded):
                m.d.sync += opens.eq(Mux(self.start, -1, Cat(ends[1:])))
            m.d.comb += self.o.opens.eq(opens)
        else:
            if buffer.step:
                m.d.comb += loads.eq(~exhausted & self._pace_ring(m, loads, exhausted, ends))
            else:
                m.d.comb += [loads.eq(self.filling & ~exhausted), self.filled.eq(exhausted)]
            self._write(m, loads, loaded, ends, count)
        self._read(m, at_start)
        return m

    @property
    def _resumes(self) -> Value:
        return self.keeps if self.buffer.overlap is not None else Const(0)

    def _bound(self, loop: str) -> Value:
        bound = self.command.bounds[self.mapping.loops.index(loop)]
        return bound[: self.mapping.largest.get(loop, limits.BOUND).bit_length()]

    def _of_command(self, m: Module, name: str, value: Affine, values: range, *, kept: int = 0) -> Signal:
        """A register that holds a sum of the bounds, with `kept` more if the job continues a stream."""
        terms = [*((self._bound(loop), n) for loop, n in value.terms), (self.command.keep, kept)]
        register = Signal(values, name=name, reset_less=True)
        with m.If(self.accept):
            m.d.sync += register.eq(weighted_sum(terms, value.offset))
        return register

    def _head(self, m: Module, loaded: Value) -> tuple[list[Value], list[Value], Value]:
        """For each axis, its count at a job's start, and whether this token's elements end it and all the axes within.

        Last comes how many those elements are.
        """
        buffer, lanes = self.buffer, self.buffer.port_lanes
        # One less than the elements beyond this piece, so that the sign bit marks the last one.
        at_start, beyond = [], []
        for n, (size, piece) in enumerate(zip(buffer.sizes, self._pieces, strict=True)):
            most = buffer.shape[n] + (n == 0) * buffer.stride * limits.BOUND
            kept, first = -(buffer.overlap or 0) * (n == 0), size - Affine((), piece + 1)
            at_start.append(self._of_command(m, f"axis{n}_at_start", first, range(-piece, most), kept=kept))
            beyond.append(Signal.like(at_start[n], name=f"axis{n}_beyond"))
        ends = [named(m, Cat(x[-1] for x in beyond[n:]).all(), f"axis{n}_ends") for n in range(len(beyond))]
        for n, (left, inner) in enumerate(zip(beyond, [*ends[1:], 1], strict=True)):
            with m.If(self.start | (loaded & inner)):
                wraps = self.start | left[-1] if n else self.start
                m.d.sync += left.eq(Mux(wraps, at_start[n], left - self._pieces[n]))
        bits = lanes.bit_length()
        count = Mux(beyond[-1][-1], (beyond[-1] + (lanes + 1))[:bits], lanes) if lanes > 1 else Const(1)
        return at_start, ends, count

    def _pace_taps(self, m: Module, loaded: Value, at_start: Sequence[Value]) -> Value:
        """A step moves the window by one element. Before it come those that are `owed`: the lead, or a line's end.

        That count has a digit for each axis, in the radix of the job's shape.
        """
        buffer, digits = self.buffer, self.mapping.digits
        most = [lead if n == 0 else max(lead, buffer.shape[n]) for n, lead in enumerate(buffer.lead)]
        owed = [Signal(range(x + 1), name=f"axis{n}_owed", reset_less=True) for n, x in enumerate(most)]
        paid = named(m, ~Cat(owed).any(), "paid")
        for n, (size, digit) in enumerate(zip(buffer.sizes, owed, strict=True)):
            loop, skipped, borrowed = size.terms[-1][0], Const(0), digit - 1
            if n:
                level = next(level for level, x in enumerate(digits) if x.loop == loop)
                extra = self._of_command(m, f"axis{n}_extra", size - Affine(((loop, 1),)), range(buffer.lead[n] + 1))
                skipped = Mux(self.point.ends[level], extra, 0)
                borrowed = Mux(digit.any(), borrowed, at_start[n] + 1)
            with m.If(self.start & ~self._resumes):
                m.d.sync += digit.eq(buffer.lead[n])
            with m.Elif(self.advances):
                m.d.sync += digit.eq(skipped)
            with m.Elif(loaded & ~paid & ~Cat(owed[n + 1 :]).any()):
                m.d.sync += digit.eq(borrowed if n else Mux(digit.any(), borrowed, 0))
        m.d.comb += [self.filled.eq(paid), self.blocked.eq(~paid)]
        return Mux(paid, self.computes, self.filling | self.working)

    def _pace_ring(self, m: Module, loads: Value, exhausted: Value, ends: Sequence[Value]) -> Value:
        """Each run loads the rows of a later one, and the last run loads all that are left."""
        buffer, point, step = self.buffer, self.point, self.buffer.step
        starts = [buffer.first_rows + step, buffer.first_rows + step - (buffer.overlap or 0)]
        # The rows that this run has yet to load, less one. A stream that has no more stays where it is.
        least = min(*starts, 0) - 2 * (step + buffer.port_lanes) - buffer.capacity
        due = Signal(range(least, max(*starts, 0) + 2 * step), reset_less=True)
        done = Mux(loads & ends[1], 1, 0) if ends[1:] else Mux(loads, buffer.port_lanes, 0)
        after = named(m, due - done, "due_after")
        with m.If(self.start):
            m.d.sync += due.eq(Mux(self._resumes, starts[1] - 1, starts[0] - 1))
        with m.Elif(self.leaves & ~exhausted):
            m.d.sync += due.eq(Mux(self.advances & point.ends[1], after + step, after))
        has_more = ~exhausted & ~(loads & ends[0])
        m.d.comb += [
            self.filled.eq(exhausted | (due < step)),
            self.short.eq(has_more & point.ends[1] & ~point.last[0] & ~after[-1]),
            self.blocked.eq(has_more & point.ends[0]),
        ]
        return (self.filling & ~self.filled) | (self.working & (~due[-1] | point.last[0]))

    def _write(self, m: Module, loads: Value, loaded: Value, ends: Sequence[Value], count: Value) -> None:
        """A beat may hold the end of one line and the start of the next, so part of it may be `spare`."""
        buffer, lanes, address = self.buffer, self.buffer.port_lanes, Const(0)
        for n, (pitch, inner) in enumerate(zip(buffer.pitches, [*ends[1:], 1], strict=True)):
            offset = Signal.like(self.o.write_address, name=f"axis{n}_offset", reset_less=True)
            with m.If((self.start & ~self._resumes) | (loaded & ends[n] if n else 0)):
                m.d.sync += offset.eq(0)
            with m.Elif(loaded & inner):
                m.d.sync += offset.eq(offset + (pitch if ends[n + 1 :] else count))
            address += offset
        spare = Signal(range(lanes), reset_less=True)
        with m.If(self.start | loaded):
            m.d.sync += spare.eq(Mux(self.start, 0, spare + Mux(self.o.take, lanes, 0) - count))
        m.d.comb += [self.o.take.eq(loads & (spare < count)), self.o.spare.eq(spare)]
        m.d.comb += [self.o.write.eq(Cat(loads & (count > n) for n in range(lanes))), self.o.write_address.eq(address)]

    def _follower(self, m: Module) -> Follower:
        """Of the buffer's beats. An operand that is not resident has one for each point."""
        mapping, flow = self.mapping, self.buffer.flow
        if self.buffer.store is Store.REGISTERS:
            return Follower(m, [], self.point, self.advances)
        if flow in mapping.operands and flow.movement is not Movement.RESIDENT:
            return Follower(m, mapping.digits, self.point, self.advances)

        def bounds(loops: Sequence[str]) -> Value:
            return Cat(self.command.bounds[mapping.loops.index(x)] for x in loops)

        walk = Walk(m, [beat_digits(mapping, flow)], bounds, self.accept, most=mapping.largest)
        m.d.comb += walk.ready.eq(self.reads & self.leaves)
        return walk

    def _read(self, m: Module, at_start: Sequence[Value]) -> None:
        """Where the next beat lies, and which of its elements are inside the tensor."""
        buffer, follower, subscripts = self.buffer, self._follower(m), self.buffer.flow.access.subscripts
        is_bounded = [x.weight < self.mapping.largest.get(x.loop, limits.BOUND) for x in follower.digits]

        def follow(name: str, bits: int, index: Affine, first: int = 0) -> Value:
            moves = ((n, dict(index.terms).get(x.loop, 0) * x.weight) for n, x in enumerate(follower.digits))
            pitches = {n: Const(x % (1 << bits), bits) for n, x in moves if x and n >= first and is_bounded[n]}
            return named(m, (follower.follow(name, bits, pitches) + Const(0, bits))[:bits], name)

        if buffer.store is Store.RAM:
            bits, flat = len(self.o.read_address), sum(map(Affine.__mul__, subscripts, buffer.pitches), Affine())
            m.d.comb += self.o.read_address.eq(follow("address", bits, flat) + flat.offset + self._base(m, bits))
        for n, indices in edges(buffer).items():
            slides, (before, after) = bool(n == 0 and buffer.step), buffer.padded[n]
            bits = max(abs(x - subscripts[n].offset) for x in (buffer.reach[n].start, buffer.reach[n].stop))
            bits = (bits + buffer.shape[n] * (not slides)).bit_length() + 1
            place = follow(f"axis{n}_place", bits, subscripts[n], first=slides).as_signed()
            passed, last = self._rows_around(m, follower, at_start[0]) if slides else (0, at_start[n])
            lows = (place + passed >= -index if before else 1 for index in indices)
            highs = (place + (index - self._pieces[n] - 1) < last if after else 1 for index in indices)
            m.d.comb += self.o.inside[f"axis{n}"].eq(Cat(low & high for low, high in zip(lows, highs, strict=True)))

    def _base(self, m: Module, bits: int) -> Value:
        """Where the job's first row lies in the ring."""
        if self.buffer.overlap is None:
            return Const(0)
        moved = Affine(((self.outer, self.buffer.stride * self.buffer.pitches[0]),))
        length = self._of_command(m, "length", moved, range(1 << bits))
        following = Signal(bits, reset_less=True)
        base = Mux(self.keeps, following, 0)
        with m.If(self.start):
            m.d.sync += following.eq(base + length)
        return held(m, base, self.start, 1, "base")

    def _rows_around(self, m: Module, follower: Follower, at_start: Value) -> tuple[Value, Value]:
        """The rows before this run's, as far as a window reaches back; and `at_start` for those from it on."""
        buffer, most = self.buffer, max(-self.buffer.reach[0].start, 0)
        passed, following = (Signal(range(most + 1), name=x, reset_less=True) for x in ("passed", "history"))
        rest = Signal(signed(len(at_start) + 1), reset_less=True)

        def capped(rows: Value) -> Value:
            return Mux(rows > most, most, rows)[: len(passed)]

        rows = held(m, capped(weighted_sum([(self._bound(self.outer), buffer.stride)])), self.accept, 1, "rows")
        history = Mux(self._resumes, following, 0)
        with m.If(self.start):
            m.d.sync += [passed.eq(history), following.eq(capped(history + rows)), rest.eq(at_start)]
        with m.Elif(follower.moves & follower.point.ends[1]):
            m.d.sync += [passed.eq(capped(passed + buffer.step)), rest.eq(rest - buffer.step)]
        return passed, rest
