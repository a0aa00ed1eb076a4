"""The commands on a config that holds only a sequencer."""

from pathlib import Path

import numpy as np
import pytest
from sequencer_programs import words

from ropewalk.isa.machine import SequencerSpec
from ropewalk.models.sequencer import run_program

pytestmark = pytest.mark.xdist_group("sequencer")

PULSE = "CLO - RSM 4; CLO - TTL 1; CLO H TIM 99; CLO - TTL 0"
SMALL = ("--set", "name=dut", "--set", "sequencer={instructions: 1024, registers: 128, data: 16}")


@pytest.mark.parametrize(
    "command", [("sim",), pytest.param(("run",), marks=pytest.mark.regress), ("model",)], ids=lambda x: x[0]
)
def test_a_program_reports_its_cycles_and_edges(cli, command):
    Path("pulse.s").write_text(PULSE.replace(";", "\n"))
    outcome = cli(*command, "sequencer", *SMALL, "--program", "pulse.s", "--output", "out.npz", "--json")
    assert outcome.status == 0
    assert [outcome.json[key] for key in ("program_cycles", "events", "edges")] == [102, [], [[5, 1], [105, 0]]]
    assert np.load("out.npz")["trace"][:, 0].tolist() == [0, 1, 2, 101, 102]


def test_a_saved_random_program_gives_the_same_trace(cli):
    assert cli("model", "sequencer", "--seed", 3, "--output", "a.npz", "--save-input", "in.npz").status == 0
    assert cli("model", "sequencer", "--input", "in.npz", "--output", "b.npz").status == 0
    assert np.array_equal(np.load("a.npz")["trace"], np.load("b.npz")["trace"])


def test_explain_and_its_picture(cli):
    outcome = cli("explain", "sequencer", "--set", "sequencer.divider=false", "--svg", "core.svg", "--json")
    assert outcome.json["sequencer"]["divider"] is False
    assert "jump: 10" in outcome.err
    assert "ALU, multiplier<" in Path("core.svg").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("NOP -; NOP H", "address 1, in cycle 1: it holds for ever"),
        ("CLO - RSM 4; CHI - TIM 0x7F000000; CLO H TIM 0; NOP -", "after the limit of 8,388,608 cycles"),
        ("OPL - $01 3; NOP -; PLO - $02", "PLO has no result yet"),
        ("CLO - ICA 3; CLO - ICD 0; NOP -; NOP -", "fetched before ICD rewrote it"),
        ("CLO - ICA 3; CLO - ICD 0; NOP -", "fetched before ICD rewrote it"),
    ],
)
def test_a_program_with_no_defined_end_is_refused(cli, text, cause):
    Path("p.hex").write_text("".join(f"{word:08x}\n" for word in words(text)))
    outcome = cli("sim", "sequencer", "--program", "p.hex")
    assert outcome.status == 2
    assert "p.hex: " in outcome.err
    assert cause in outcome.err


def test_the_module_cannot_have_the_name_of_a_pin(cli):
    outcome = cli("explain", "sequencer", "--set", "name=ttl")
    assert outcome.status == 2
    assert 'a module named "ttl"' in outcome.err


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("ADD - $02 $03 1", "register 3"),
        ("CLO - ICA 99; NOP P; CSR - $02 ICD", "instruction 99"),
        ("CLO - ICA 99; CLO - ICD 0; CLO P PTR 98", "instruction 98"),
    ],
)
def test_reading_what_was_never_written_draws_a_warning(cli, text, place):
    Path("p.s").write_text(text.replace(";", "\n"))
    outcome = cli("model", "sequencer", "--program", "p.s", "--output", "out.npz")
    assert outcome.status == 0
    assert f"reads {place} before writing it" in outcome.err


def test_the_model_skips_a_long_hold():
    program = words("CLO - RSM 4; CHI - TIM 4000000000; CLO H TIM 4000000000")
    assert run_program(program, SequencerSpec(), cycle_limit=1 << 32, step_limit=3).cycles == 4_000_000_002
