"""Static counts, timed edges and compiled arithmetic, as the emitted Verilog gives them."""

import re

import numpy as np
import pytest
from manual import listings
from python_programs import RandomProgram, build, in_python, patterns, wrap
from sequencer_programs import sequencer
from support import check

from ropewalk import assemble
from ropewalk.design.sequencer import trace_steps
from ropewalk.isa.machine import CSRS, Effect

pytestmark = pytest.mark.xdist_group("sequencer")


def on_rtl(*programs):
    """Each program's trace, whose length must be the one that the assembler counted."""
    design = sequencer()
    result = check(design, [design.job({"program": np.array(program.words)}) for program in programs])
    traces = [trace_steps(job.output) for job in result.jobs]
    assert [trace[-1].cycle for trace in traces] == [program.cycles for program in programs]
    return traces


def edges(trace):
    """Counted from the first."""
    changes = [step for step, before in zip(trace, [0, *(x.ttl for x in trace)], strict=False) if step.ttl != before]
    return [(step.cycle - changes[0].cycle, step.ttl) for step in changes]


def test_the_manual_examples_and_dense_patterns_keep_their_times():
    (shots,), (dense, wanted) = listings("python-programs.md", "python"), patterns(1, [0] + [1] * 20 + [300, 1, 2])
    timer = assemble("CLO - RSM 4\nCLO - TIM 40\nNOP P\nNOP H\nAMK - EXC 1.0 1.0\nNOP P")
    pulses, power, shots, dense, _ = on_rtl(
        *map(assemble, listings("assembly.md", "asm")), build(shots), build(dense), timer
    )
    assert edges(pulses) == [(14 * n + offset, 1 - offset // 2) for n in range(10) for offset in (0, 2)]
    assert power[-1].ttl == 81
    assert edges(shots)[:8] == [(0, 1), (10, 3), (11, 1), (15, 3), (16, 1), (20, 3), (21, 1), (1000, 0)]
    assert len(edges(shots)) == 6 * 8
    assert edges(dense) == wanted


def test_compiled_programs_give_what_python_gives():
    texts = [re.sub(r'read\("ARG(\d)"\)', r"same(-77 * \1 - 5)", RandomProgram(seed).text) for seed in (2, 5)]
    # Through a call, so that each write is one instruction.
    helpers = 'def same(x):\n    return x\ndef show(x):\n    write("EHN", x)\n'
    texts = [helpers + text.replace('write("RES", ', "show(") for text in texts]
    for text, trace in zip(texts, on_rtl(*map(build, texts)), strict=True):
        written = [step.value for step in trace if (step.effect, step.target) == (Effect.CSR, CSRS["EHN"].address)]
        assert list(map(wrap, written)) == in_python(text, ())
