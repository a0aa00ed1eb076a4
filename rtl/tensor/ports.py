"""Puts several streams of elements on an engine's one read port, or its one write port."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Value
from amaranth.lib import data, wiring

from ropewalk.rtl.memory.arbiter import Arbiter
from ropewalk.rtl.memory.queue import Queue
from ropewalk.spacetime import bus_timing


def merged_run(runs: Sequence[data.StructLayout]) -> data.StructLayout:
    """The run of a read port that readers of these runs share. Its tag says whose it is."""
    widths = {name: max(run[name].width for run in runs) for name in runs[0].members}
    return data.StructLayout(widths | {"tag": data.StructLayout({"own": widths["tag"], "source": range(len(runs))})})


def merge_reads(m: Module, sources: Sequence[Any], port: Any, *, turn: Value | None = None) -> None:
    """The `reads` ports of `sources` take turns, a cycle later; or `turn` says whose it is. None may refuse a word."""
    runs, words = port.runs, port.words
    m.d.comb += words.ready.eq(1)
    if turn is None:
        m.submodules.read_turns = turns = Arbiter(runs.payload.shape(), inputs=len(sources))
        m.d.comb += [runs.valid.eq(turns.o.valid), runs.payload.eq(turns.o.payload.data), turns.o.ready.eq(runs.ready)]
    for n, source in enumerate(sources):
        run, slot, own = source.runs.payload, words.payload.slot, source.words.payload.slot
        target = turns.i[n] if turn is None else runs
        with m.If(turn is None or turn == n):
            m.d.comb += [target.valid.eq(source.runs.valid), source.runs.ready.eq(target.ready)]
            m.d.comb += [target.payload[name].eq(run[name]) for name in ("address", "length")]
            m.d.comb += [target.payload.tag.own.eq(run.tag), target.payload.tag.source.eq(n)]
        m.d.comb += [Cat(own[name]).eq(slot.tag.own if name == "tag" else slot[name]) for name, _ in own.shape()]
        m.d.comb += source.words.valid.eq(words.valid & (slot.tag.source == n))
        m.d.comb += source.words.payload.data.eq(words.payload.data)


def merge_writes(m: Module, writers: Sequence[Any], port: Any) -> None:
    """Each has a `TensorWriter`'s `writes`, with the port's run, and `last`. A queue keeps the order of their runs."""
    runs, words = port.runs, port.words
    m.submodules.write_turns = turns = Arbiter(runs.payload.shape(), inputs=len(writers))
    m.submodules.write_order = order = Queue(range(max(len(writers), 2)), depth=bus_timing.OPEN_RUNS)
    m.d.comb += [runs.valid.eq(turns.o.valid & order.i.ready), runs.payload.eq(turns.o.payload.data)]
    m.d.comb += [order.i.valid.eq(runs.valid & runs.ready), order.i.payload.eq(turns.o.payload.source)]
    m.d.comb += turns.o.ready.eq(runs.ready & order.i.ready)
    for n, writer in enumerate(writers):
        wiring.connect(m, writer.writes.runs, turns.i[n])
        with m.If(order.o.valid & (order.o.payload == n)):
            wiring.connect(m, writer.writes.words, wiring.flipped(words))
            m.d.comb += order.o.ready.eq(words.valid & words.ready & writer.last)
