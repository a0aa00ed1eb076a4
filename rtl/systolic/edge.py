"""The grid's edge, where a token and its beats become links. It delays each to its stage, and skews it."""

from collections.abc import Callable
from functools import reduce
from operator import getitem

from amaranth import Cat, Const, Module, Value
from amaranth.lib import data

from ropewalk.rtl.memory.delay_line import LEAST_CYCLES, delay_line
from ropewalk.rtl.pipeline import delay
from ropewalk.spacetime import latency
from ropewalk.spacetime.fabric import Beat, Field, Guard, Link, Slot
from ropewalk.spacetime.mapping import Mapping

# From the value that is handed down the edge, and a line's position, to what that line gets.
Decode = Callable[[Value, int], Value]


def skewed(m: Module, mapping: Mapping, value: Value, cycles: int, name: str) -> Value:
    """With short hops it stays in registers, which spread along the edge and map to shift-register cells."""
    deep = max(axis.hop for axis in mapping.axes) >= LEAST_CYCLES
    return delay_line(m, value, cycles, name) if deep else delay(m, value, cycles, name)


def at_edge(m: Module, mapping: Mapping, name: str, token: data.View, beats: data.View) -> list[Value]:
    """What each line of PEs gets of a link, a hop after the line before."""
    link = mapping.fabric.links[name]
    # A PE's own register is the last cycle of the entry.
    across, lead = mapping.axes[1 - link.along], latency.ENTRY - link.registered + link.stage
    value, decode = _source(mapping, link, token, beats)
    if not link.is_common:
        lanes = (value.word_select(n, link.width) for n in range(across.pes))
        return [skewed(m, mapping, x, lead + n * across.hop, f"edge_{name}{n}") for n, x in enumerate(lanes)]
    values = []
    for n in range(across.pes):
        value = skewed(m, mapping, value, across.hop if n else lead, f"edge_{name}{n}")
        values.append(decode(value, n) if decode else value)
    return values


def _source(mapping: Mapping, link: Link, token: data.View, beats: data.View) -> tuple[Value, Decode | None]:
    match link.source:
        case Beat(flow):
            return beats[flow], None
        case Field(path):
            return reduce(getitem, path, token), None
        case Slot(path):
            transfer = reduce(getitem, path, token)
            return Cat(transfer.active, transfer.slot), lambda value, line: value[0] & (value[1:] == line)
        case Guard(steps):
            return token.step, lambda value, line: Cat(_within(value, run) for run in steps[line]).any()
    return Cat(token.compute, token.live), lambda value, line: _live(mapping, link, token, value, line)


def _within(step: Value, run: range) -> Value:
    if len(run) == 1:
        return step == run.start
    # A comparison that always holds is left out, as Verilator warns of it.
    return Cat([step >= run.start] * (run.start > 0), [step < run.stop] * (run.stop < 1 << len(step))).all()


def _live(mapping: Mapping, link: Link, token: data.View, value: Value, line: int) -> Value:
    across, live, bits = mapping.axes[1 - link.along], data.View(token.live.shape(), value[1:]), []
    for term in range(mapping.tree_terms):
        real = value[0]
        for loop in mapping.masked_loops:
            index = line * mapping.pitch(across) * (loop == across.loop) + term * (loop == mapping.simd.loop)
            real &= live[loop] > Const(index)
        bits.append(real)
    return Cat(bits)
