"""Deals a job's (batch, seq, head) tasks to the cores, as BANG does."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.base import limits
from ropewalk.rtl.pipeline import delay
from ropewalk.spacetime.rope import operator_timing as timing

# Batch, seq and head.
TASK = data.ArrayLayout(limits.BOUND_BITS, 3)
SHARE = data.StructLayout({"first": TASK, "last": TASK, "empty": 1})


class Split(wiring.Component):
    """Gives each core consecutive tasks, the first `tasks % cores` one more. `done` rises when `shares` are right.

    With up to four cores, core n starts at floor(n x tasks / cores), or one later if there is a remainder. That is
    a long division whose digits are the three indices, so the number of tasks is never formed.
    """

    def __init__(self, cores: int) -> None:
        assert cores <= limits.ROPE_CORES
        self.cores = cores
        super().__init__({"sizes": In(TASK), "ends": In(TASK), "shares": Out(SHARE).array(cores), "done": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        cores = self.cores
        m.d.comb += self.shares[-1].last.eq(self.ends)
        if cores == 1:
            m.d.comb += self.done.eq(1)
            return m

        age = Signal(range(timing.SPLIT + 1))
        m.d.comb += self.done.eq(age == timing.SPLIT)
        m.d.sync += age.eq(age + ~self.done)
        divided = [self._divide(m, self.sizes[axis], age, f"axis{axis}") for axis in range(3)]

        def boundary(n: int) -> tuple[list[Value], Value]:
            """The indices of task floor(n x tasks / cores), and the remainder."""
            indices, carried = [], Const(n, range(cores))
            for axis, (quotient, remainder) in enumerate(divided):
                small, large = carried * remainder, Mux(carried[0], quotient, 0) + Mux(carried[1:], quotient << 1, 0)
                index = delay(m, large, 1, f"large{n}_{axis}") + _divided(small, cores)[0]
                indices.append(delay(m, index[: limits.BOUND_BITS], 1, f"boundary{n}_{axis}"))
                carried = delay(m, _divided(small, cores)[1], 1, f"carried{n}_{axis}")
            return indices, carried

        boundaries = [boundary(n) for n in range(1, cores)]
        uneven = boundaries[0][1].any()
        for n, (indices, _) in enumerate(boundaries, 1):
            borrow, carry, share = ~uneven, uneven, self.shares[n]
            for axis in (2, 1, 0):
                index, end = indices[axis], self.ends[axis]
                at_start, at_end = (
                    delay(m, index == x, 1, f"at_{k}{n}_{axis}") for k, x in (("start", 0), ("end", end))
                )
                before, after = Mux(borrow & at_start, end, index - borrow), Mux(carry & at_end, 0, index + carry)
                m.d.comb += self.shares[n - 1].last[axis].eq(delay(m, before[: len(index)], 1, f"last{n - 1}_{axis}"))
                m.d.comb += share.first[axis].eq(delay(m, after[: len(index)], 1, f"first{n}_{axis}"))
                borrow, carry = borrow & at_start, carry & at_end
            m.d.comb += share.empty.eq(delay(m, carry, 1, f"empty{n}"))
        return m

    def _divide(self, m: Module, size: Value, age: Value, name: str) -> tuple[Value, Value]:
        """Quotient and remainder by the number of cores, a few bits a cycle."""
        quotient = Signal(len(size), name=f"{name}_quotient", reset_less=True)
        remainder = Signal(range(self.cores), name=f"{name}_remainder", reset_less=True)
        digit, following = _divided(Cat(quotient[-timing.SPLIT_BITS :], remainder), self.cores)
        with m.If(age == 0):
            m.d.sync += [quotient.eq(size), remainder.eq(0)]
        with m.Elif(age <= timing.DIVISION):
            m.d.sync += [quotient.eq(Cat(digit[: timing.SPLIT_BITS], quotient)), remainder.eq(following)]
        return quotient, remainder


def _divided(value: Value, divisor: int) -> tuple[Value, Value]:
    """Quotient and remainder of a value of a few bits, from tables."""
    results = zip(*(divmod(n, divisor) for n in range(1 << len(value))), strict=True)
    widths = (len(value), (divisor - 1).bit_length())
    quotient, remainder = (
        Cat(
            Const(sum((entry >> bit & 1) << n for n, entry in enumerate(table)), len(table)).bit_select(value, 1)
            for bit in range(width)
        )
        for table, width in zip(results, widths, strict=True)
    )
    return quotient, remainder
