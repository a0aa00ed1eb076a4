"""The emitted Verilog against the model: the cycle, the effect, the pins and the events of every instruction."""

import re
from collections import Counter
from contextlib import suppress
from random import Random

import numpy as np
import pytest
from sequencer_programs import job, sequencer, words
from support import SIMULATORS, check, lint, seeded_jobs

import ropewalk
from ropewalk.base.errors import InputError
from ropewalk.design.sequencer import ProgramJob
from ropewalk.flow.emit import verilog
from ropewalk.isa.assembler import assemble
from ropewalk.isa.machine import CORE_CSRS, Alu, Effect, Event, SequencerSpec, Tracing
from ropewalk.isa.random_program import random_program
from ropewalk.models.sequencer import run_program

pytestmark = pytest.mark.xdist_group("sequencer")

OTHERS = ["CHI", "CLO", "AMK", "SFS", "NOP", "CSR", "GHI", "GLO", "OPL", "PLO", "PHI", "DIV", "MOD"]


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_random_programs_use_everything_and_agree(simulator):
    design = sequencer()
    jobs = seeded_jobs(design, 6, seed=SIMULATORS.index(simulator))
    check(design, jobs, simulator)

    steps = [step for x in jobs for step in x.run.trace]
    counts = sum((x.run.counts for x in jobs), Counter())
    assert set(counts) == {*Alu.__members__, *OTHERS}
    assert len(counts) == 30
    assert {step.effect for step in steps} == set(Effect)
    assert {event for event in Event for step in steps if step.events >> event & 1} == set(Event)
    writable = {csr.address for csr in CORE_CSRS if csr.name not in ("PTR", "LNK")}
    assert {step.target for step in steps if step.effect == Effect.CSR} == writable
    assert len({step.target for step in steps if step.effect == Effect.REGISTER and step.target >= 0x20}) > 20
    assert not any(x.run.unwritten for x in jobs)
    assert any(x.command["words"] < step.address < design.spec.instructions for x in jobs for step in x.run.trace)


@pytest.mark.parametrize(
    "keys",
    [
        {"signed": False, "registers": 512, "ttl_pins": 5},
        {"multiplier": False, "divider": False, "instructions": 256, "registers": 64, "data": 64, "ttl_pins": 1},
    ],
    ids=["unsigned", "no-arithmetic"],
)
def test_other_builds_agree_and_lint(keys, tmp_path):
    design = sequencer(**keys)
    jobs = seeded_jobs(design, 2)
    assert all(sum(x.run.counts[name] for x in jobs) for name in ("PLO", "PHI", "DIV", "MOD"))
    check(design, [*jobs, *([corner_job(design)] if design.spec.divider else [])])
    assert lint(design, tmp_path) == ""


def corner_job(design):
    """Two loops over the data memory give every operation every pair of corners."""
    corners = [0, 1, 31, 0xFFFF, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFF9, 0xFFFF_FFFF]
    lines = [f"CLO - DCA {4 * n}; CHI - DCD {x}; CLO - DCD {x}" for n, x in enumerate(corners)]
    lines += ["GLO - $08 0; #outer:; GLO - $09 0; #inner:"]
    lines += [f"AMK P DCA 2.0 {at}; NOP P; CSR - {into} DCD" for at, into in (("$08", "$02"), ("$09", "$03"))]
    lines += ["NOP -; OPL - $02 $03", *(f"{op.name} - $04 $02 $03" for op in Alu), *["NOP P"] * 3]
    lines += ["PLO - $04; PHI - $04; DIV - $04; MOD - $04"]
    for at, loop in (("$09", "inner"), ("$08", "outer")):
        lines += [f"ADD - {at} {at} 4; NOP -; EQU - $07 {at} 32; NOP -; AMK P PTR $07 2; CLO P PTR #{loop}"]
    drawn = job(design, ";".join(lines))
    assert drawn.run.counts["MOD"] == len(corners) ** 2
    return drawn


def test_every_operation_on_every_pair_of_corners():
    check(sequencer(), [corner_job(sequencer())], "verilator")


def test_a_slow_reader_and_a_reset_change_no_line():
    design = sequencer()
    rng = np.random.default_rng(5)
    check(design, [design.random_job(rng, words=300) for _ in range(2)], stall=0.6, reset_at=900)


def test_fewer_lines_can_be_asked_for():
    design, text = sequencer(), "CLO - TTL 1; CLO - TTL 1; NOP P; CLO - TTL 2; NOP -"
    result = check(design, [job(design, text, tracing) for tracing in Tracing])
    assert [x.output[:, 0].tolist() for x in result.jobs] == [[11], [0, 9, 11], [0, 1, 2, 9, 10, 11]]


@pytest.mark.parametrize("seed", range(12))
def test_the_assembler_finds_random_programs_legal(seed):
    spec = SequencerSpec(instructions=64 << seed % 4, registers=64 << seed % 3, data=16)
    assert len(assemble(random_program(Random(seed), spec, spec.instructions)).words) <= spec.instructions


def careless_word(rng):
    """Close to an instruction, on few registers and CSRs so that they meet, and with no regard for gaps."""
    register = lambda: rng.choice([0, 1, 2, 3, 4, 0x20, 0x21])  # noqa: E731
    csr = lambda: rng.choice([*range(1, 12), 2, 3, 3, 5, 10, 11, 11, 15, 15, 16, 16, 17, 18, 20])  # noqa: E731
    target, small = csr(), rng.choice([rng.randrange(8), rng.randrange(32), 4 * rng.randrange(16)])
    small &= ~1 if target == 3 else ~0
    return rng.choice(
        [
            register() << 24 | rng.getrandbits(7) << 16 | register() << 8 | register(),
            register() << 24 | rng.choice(list(Alu)) << 18 | 3 << 16 | register() << 8 | register(),
            register() << 24 | 4 << 18 | csr(),
            register() << 24 | 4 << 18 | csr(),
            target << 24 | rng.choice([9, 9, 9, 9, 11]) << 20 | small,
            target << 24 | rng.choice([9, 9, 9, 9, 11]) << 20 | small,
            rng.choice([9, 9, 16, 16, 20, 2]) << 24
            | 8 << 20
            | rng.choice([0, 8, 9]) << 16
            | rng.choice([0, 1, 2, 0x400]),
            rng.choice([2, 10, 11, 16, 20]) << 24
            | rng.choice([12, 13, 13]) << 20
            | rng.getrandbits(4) << 16
            | register() << 8
            | small,
        ]
    )


def careless_job(design, rng):
    """With a handler, holds that a timer or the master ends, and every register and data word written first."""
    start = "CLO P PTR 5; CSR - $0E LNK; CSR - $0F EXC; AMK - EHN $01 EHN; AMK P PTR 2.0 $0E; CLO - EHN 1; CLO - DCF 16"
    start += "; CLO - DCA 0" + "; AMK - DCD $01 PTR" * 16 + "; CLO - DCF 0; CLO - DCA 0; CLO - EXC 0x7E; CLO - RSM 4"
    start += "".join(f"; CSR - ${n:02X} PTR" for n in (2, 3, 4, *range(0x20, 0x60)))
    holds = [words(x) for x in ("CLO H RSM 5", "CLO - TIM 12; CLO - RSM 4", "CLO H TIM 3", "CLO - TIM 9", "NOP H")]
    while True:
        body = [[careless_word(rng)] if rng.random() < 0.9 else rng.choice(holds) for _ in range(60)]
        with suppress(InputError):
            program = [*words(start), *(word for piece in body for word in piece)]
            if not (drawn := ProgramJob(program, design.spec)).run.unwritten and drawn.run.cycles < 1000:
                return drawn


@pytest.mark.parametrize("count", [25, pytest.param(1000, marks=pytest.mark.regress)])
def test_programs_that_keep_no_gap_agree_too(count, monkeypatch):
    monkeypatch.setitem(run_program.__kwdefaults__, "step_limit", 500)
    design, rng = sequencer(), Random(count)
    check(design, [careless_job(design, rng) for _ in range(count)], "verilator")


@pytest.mark.parametrize(("register", "value"), [("forwards_high1", "1'h0"), ("count", "32'd0"), ("flips", "1'h0")])
def test_a_planted_fault_fails(register, value):
    design = sequencer()
    broken, count = re.subn(rf"(?s)(\b{register} <= )[^;]+;", rf"\g<1>{value};", verilog(design).decode())
    assert count
    assert not ropewalk.simulate(design, seeded_jobs(design), simulator="icarus", verilog=broken.encode()).passed
