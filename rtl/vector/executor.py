"""Runs the program's instructions on the lanes, a beat a cycle."""

from functools import partial

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.dtypes import F32
from ropewalk.rtl.pipeline import delay, named, selected
from ropewalk.rtl.replicate import replicate
from ropewalk.rtl.systolic.stores import Bank
from ropewalk.rtl.vector.fetcher import SLOT_BITS, WORD_BITS, fill_layout, repeats_along_row
from ropewalk.rtl.vector.lane import Lane
from ropewalk.rtl.vector.reductions import INDEX_BITS, Maximum, Summer
from ropewalk.rtl.vector.stepper import CONSTANT, step_layout
from ropewalk.rtl.vector.storer import result_layout
from ropewalk.spacetime import vector_timing
from ropewalk.vector import program
from ropewalk.vector.program import OPERAND_BITS, REDUCTIONS, REGISTER_BITS
from ropewalk.vector.spec import CHUNK_BEATS, CHUNKS_HELD, INPUTS, VectorSpec

_BEAT_BITS = exact_log2(CHUNK_BEATS)
_RING_BITS = exact_log2(CHUNKS_HELD) + WORD_BITS
_FILE_WORDS = len(program.TEMPORARIES) * CHUNK_BEATS + (1 << REGISTER_BITS)
# The bits of an f32 that holds 2^23 plus an index, above that index.
_WHOLE = Const(F32.bias + F32.precision - 1, F32.bits - INDEX_BITS)
_TO_RESULT = vector_timing.OPERANDS + vector_timing.LANE


def _address(register: Value, beat: Value) -> Value:
    """The temporaries come first, and then the scalars."""
    scalars = len(program.TEMPORARIES) * CHUNK_BEATS >> REGISTER_BITS
    return Mux(register[-2:].all(), Cat(beat, register[:4]), Cat(register, Const(scalars, 2)))


class Executor(wiring.Component):
    """Issues the beats of each step, once the inputs are `filled` that far and a result has room. No lane stalls.

    A step that reads an earlier one's results waits for the first of them. After a reduction, all wait for its result.
    """

    def __init__(self, spec: VectorSpec, job: data.View) -> None:
        self.spec, self.job = spec, job
        super().__init__(
            {
                "steps": In(stream.Signature(step_layout(spec))),
                "constants": In(stream.Signature(CONSTANT, always_ready=True)),
                "fill": In(fill_layout(spec)),
                "filled": In(SLOT_BITS + WORD_BITS),
                "released": Out(SLOT_BITS),
                "has_room": In(1),
                "reserve": Out(1),
                "results": Out(stream.Signature(result_layout(spec), always_ready=True)),
                "peaks": Out(stream.Signature(F32.bits - 1, always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, step = self.spec, self.steps.payload
        entry = step.entry
        beat = Signal(_BEAT_BITS)
        issue, ends_step, reduced = self._issue(m, beat)
        live = Cat(Cat(Const(n, range(spec.lanes)), beat) < step["count"] for n in range(spec.lanes))

        write = Signal(data.StructLayout({"enable": 1, "address": range(_FILE_WORDS), "data": F32.bits * spec.lanes}))
        operands = self._operands(m, beat, write)
        lanes = replicate(m, platform, "lane", partial(Lane), [f"lane_{n}" for n in range(spec.lanes)])
        controls = {
            x: delay(m, entry[x], vector_timing.OPERANDS, f"lane_{x}") for x in ("operation", "function_code", "gate")
        }
        # A scalar is kept in every lane.
        lane_live = delay(m, live | entry.is_scalar.replicate(spec.lanes), vector_timing.OPERANDS, "lane_live")
        for n, lane in enumerate(lanes):
            m.d.comb += [
                getattr(lane, name).eq(x.word_select(n, F32.bits)) for name, x in zip("abcd", operands, strict=True)
            ]
            m.d.comb += [lane.live.eq(lane_live[n]), *(getattr(lane, name).eq(x) for name, x in controls.items())]

        def at_result(value: Value, name: str, *, reset: bool = False) -> Value:
            return delay(m, value, _TO_RESULT, f"result_{name}", reset=reset)

        results, valid = Cat(lane.o for lane in lanes), at_result(issue, "valid", reset=True)
        store, reduction, live = (
            at_result(entry.store, "store"),
            at_result(entry.reduction, "reduction"),
            at_result(live, "live"),
        )
        ends_block = step.in_blocks & beat[: exact_log2(spec.block_beats)].all()
        last, in_blocks = (
            at_result(ends_block | (ends_step & step.ends_row), "last"),
            at_result(step.in_blocks, "in_blocks"),
        )
        m.d.comb += [
            self.results.valid.eq(valid & store.any()),
            self.results.payload.data.eq(results),
            self.results.payload.live.eq(live),
            self.results.payload.tensor.eq(store[1]),
        ]

        m.submodules.summer = summer = Summer(spec.lanes)
        m.submodules.maximum = maximum = Maximum(spec.lanes)
        sums = reduction == REDUCTIONS.index("sum")
        for unit, works in ((summer, sums), (maximum, in_blocks | (reduction.any() & ~sums))):
            m.d.comb += [unit.i.eq(results), unit.valid.eq(valid & works), unit.last.eq(last)]
        is_peak = delay(m, in_blocks, maximum.latency, "is_peak")
        m.d.comb += [maximum.live.eq(live | in_blocks.replicate(spec.lanes)), maximum.by_size.eq(in_blocks)]
        m.d.comb += [self.peaks.valid.eq(maximum.done & is_peak), self.peaks.payload.eq(maximum.o)]
        m.d.comb += reduced.eq(summer.done | (maximum.done & ~is_peak))

        # Nothing else is written while a reduction ends, or while the program loads.
        pending = Signal(data.StructLayout({"target": REGISTER_BITS, "is_index": 1}), reset_less=True)
        with m.If(issue):
            m.d.sync += pending.eq(Cat(entry.target, entry.reduction == REDUCTIONS.index("argmax")))
        greatest = Mux(pending.is_index, Cat(maximum.index, _WHOLE), maximum.o)
        constant, is_scalar = self.constants.payload, reduced | self.constants.valid
        scalar = Mux(self.constants.valid, constant.value, Mux(summer.done, summer.o, greatest))
        target = Mux(self.constants.valid, constant.target, pending.target)
        m.d.comb += [
            write.enable.eq(is_scalar | (valid & ~reduction.any())),
            write.address.eq(
                Mux(
                    is_scalar,
                    _address(target, Const(0, _BEAT_BITS)),
                    at_result(_address(entry.target, beat), "address"),
                )
            ),
            write.data.eq(Mux(is_scalar, scalar.replicate(spec.lanes), results)),
        ]
        return m

    def _issue(self, m: Module, beat: Signal) -> tuple[Value, Value, Signal]:
        """Whether a beat issues, whether it is its step's last, and an input that ends the wait for a reduction."""
        step, entry = self.steps.payload, self.steps.payload.entry
        reducing = Signal()
        reduced = Signal()
        # Negative once the first result of the last step can be read.
        cooling = Signal(range(-CHUNK_BEATS - 1, vector_timing.DEPENDENT), init=-1)
        has_inputs = delay(m, Cat(self.job[f"{name}_type"] for name in INPUTS).any(), 1, "has_inputs")
        arrived = (Cat(beat[1:], step.slot) - self.filled)[len(self.filled) - 1] | entry.is_scalar | ~has_inputs
        may_start = ~reducing & (cooling[-1] | ~entry.wait)
        issue = named(m, self.steps.valid & may_start & arrived & (self.has_room | ~entry.store.any()), "issue")
        ends_step = named(m, beat == step.last_beat, "ends_step")
        m.d.comb += [self.steps.ready.eq(issue & ends_step), self.reserve.eq(issue & entry.store.any())]
        m.d.sync += cooling.eq(cooling - ~cooling[-1])
        with m.If(issue):
            m.d.sync += beat.eq(Mux(ends_step, 0, beat + 1))
        with m.If(reduced):
            m.d.sync += reducing.eq(0)
        with m.If(self.steps.ready):
            m.d.sync += [
                cooling.eq(vector_timing.DEPENDENT - 2 - beat),
                reducing.eq(entry.reduction.any() & step.ends_row),
                self.released.eq(self.released + step.releases),
            ]
        return issue, ends_step, reduced

    def _operands(self, m: Module, beat: Value, write: data.View) -> list[Value]:
        """Each has a copy of the registers, so that all four can be read at once."""
        step, bits = self.steps.payload, F32.bits * self.spec.lanes
        inputs, found = [self._ring(m, n, beat) for n in range(len(INPUTS))], []
        for n in range(4):
            operand = step.entry.operands.word_select(n, OPERAND_BITS)
            m.submodules[f"registers{n}"] = file = Bank(bits, _FILE_WORDS, registered=True, is_block_ram=True)
            m.d.comb += [file.write.eq(write.enable), file.write_address.eq(write.address), file.i.eq(write.data)]
            m.d.comb += file.read_address.eq(_address(operand[:REGISTER_BITS], beat))
            stored = delay(m, file.o, 1, f"stored{n}")
            outside = delay(m, operand[REGISTER_BITS - 3 : REGISTER_BITS].all(), 2, f"is_outside{n}")
            operand = delay(m, operand, 2, f"operand{n}")
            given = selected(operand[:2], inputs)
            if n == 0:
                given = Mux(operand[3], self._indices(m, beat), given)
            value = Mux(outside, given, stored)
            negated, absolute = operand[REGISTER_BITS:]
            words = (value.word_select(lane, F32.bits) for lane in range(self.spec.lanes))
            found.append(delay(m, Cat(Cat(x[:-1], (x[-1] & ~absolute) ^ negated) for x in words), 1, "abcd"[n]))
        return found

    def _ring(self, m: Module, number: int, beat: Value) -> Value:
        """An input's beat, two cycles later. One that repeats along the row has only its chunk's first beat."""
        name, fill, halves = INPUTS[number], self.fill, []
        repeats = delay(m, repeats_along_row(self.job, name, self.spec.formats), 1, f"{name}_repeats")
        for half in range(2):
            m.submodules[f"{name}_ring{half}"] = ring = Bank(
                len(fill.data[half]), 1 << _RING_BITS, registered=True, is_block_ram=True
            )
            m.d.comb += [ring.write.eq(fill.halves[half] & (fill.tensor == number)), ring.i.eq(fill.data[half])]
            m.d.comb += ring.write_address.eq(fill.place)
            m.d.comb += ring.read_address.eq(Cat(Mux(repeats, 0, beat[1:]), self.steps.payload.slot))
            halves.append(ring.o)
        return delay(m, selected(delay(m, beat[0] & ~repeats, 1, f"{name}_half"), halves), 1, f"{name}_beat")

    def _indices(self, m: Module, beat: Value) -> Value:
        """Each lane's index, two cycles later."""
        step, lanes = self.steps.payload, self.spec.lanes
        along = step.entry.operands[:REGISTER_BITS] == program.INDICES[-2]
        in_chunk = Cat(Const(0, exact_log2(lanes)), beat)
        index, along = delay(m, step.index | Mux(along, in_chunk, 0), 2, "index"), delay(m, along, 2, "along")
        return Cat(Cat(index | Mux(along, n, 0), _WHOLE) for n in range(lanes))
