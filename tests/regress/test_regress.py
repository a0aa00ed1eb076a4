"""The regression's own checks: each of its measures can fail."""

import pkgutil
import re
import shlex
from dataclasses import asdict, replace
from importlib import import_module
from xml.etree import ElementTree

import pytest
from amaranth import Elaboratable
from typer.testing import CliRunner

from ropewalk import load_design, rtl
from ropewalk.flow.emit import verilog
from ropewalk.flow.verilog.elaboration import elaborate
from ropewalk.regress import verdicts
from ropewalk.regress.__main__ import app
from ropewalk.regress.blocks import block_name
from ropewalk.regress.coverage import cover
from ropewalk.regress.cross import case, complaint
from ropewalk.regress.mutants import plant
from ropewalk.regress.mutation import MUTATED, first_complaint
from ropewalk.regress.scenarios import mistimed
from ropewalk.regress.subjects import COVERED, subject, subject_design


def test_the_cases_cross_every_kind_simulator_and_stall_and_follow_the_seed():
    cases = [case(5, number) for number in range(195)]
    assert len({x.name.split("-", 1)[1] for x in cases}) == 8 * 2 * 4
    assert cases[0] == case(5, 0) != case(6, 0)


def test_a_failure_is_in_the_xml_with_a_line_that_replays_it(cli, tmp_path):
    sound = case(0, 0)
    text = verilog(load_design(sound.config, sound.overrides))
    stuck = text.replace(b"assign issue = ", b"assign issue = 1'b0 & ")
    (tmp_path / "my edit.v").write_bytes(stuck)
    broken = replace(sound, options=[*sound.options, "--verilog", "my edit.v"])
    report = ElementTree.fromstring(verdicts.junit([verdicts.of_case(broken, complaint(**asdict(broken)))], 0))
    (failure,) = report.iter("failure")
    assert report[0].get("failures") == "1" and "hangs" in failure.get("message") and "\n" not in failure.text
    replayed = cli(*shlex.split(failure.text)[1:])
    assert replayed.status == 1 and failure.get("message") in replayed.out


def test_a_refused_case_is_a_failure():
    assert complaint("refused", "gemm", ["kernel.loops.i=0"], []).startswith("exit status 2: gemm: kernel.loops.i")


def test_cycles_are_exact_on_streams_and_close_on_memory():
    assert mistimed(101, 100, on_memory=False) and mistimed(1021, 1000, on_memory=True)
    assert not mistimed(100, 100, on_memory=False) and not mistimed(1020, 1000, on_memory=True)


@pytest.mark.parametrize(("survivors", "passes"), [(4, True), (5, False)])
def test_only_a_proof_takes_a_fault_out_of_the_count(survivors, passes):
    kinds = [(None, True)] * 20 + [(None, False)] * survivors + [("a hang", False)] * (80 - survivors)
    verdict = verdicts.of_mutation("array", [{"fault": "", "caught": x, "harmless": y} for x, y in kinds])
    assert (verdict.passed, len(verdict.details)) == (passes, survivors)


@pytest.mark.parametrize(
    ("block", "line", "passes"),
    [
        ("arith.Narrower", "assign kept = once_more ? s2_window<then>[10:0] : s2_window[11:1];", True),
        ("arith.Narrower", "assign kept = once_more ? s2_window<else>[10:0] : s2_window[11:1];", False),
        ("arith.Adder", "assign kept = once_more ? s2_window<then>[10:0] : s2_window[11:1];", False),
    ],
)
def test_only_the_arm_that_is_unreachable_is_excused(block, line, passes):
    tally = {"choices": 2, "missed": [f"7 in narrower: {line}"], "toggles": 0, "toggled": 0}
    assert [x.passed for x in verdicts.of_coverage({"narrowed": {block: tally}})] == [passes]


def test_every_component_is_in_a_covered_design_and_gets_faults():
    modules = [import_module(x.name) for x in pkgutil.walk_packages(rtl.__path__, f"{rtl.__name__}.")]
    classes = {x for module in modules for x in vars(module).values() if isinstance(x, type)}
    written = {x for x in classes if issubclass(x, Elaboratable) and x.__module__.startswith(rtl.__name__)}
    tops = {name: elaborate(subject_design(name).component(), "dut").values() for name in (*COVERED, "dma")}
    held = {name: {type(x.origin) for top in found for x in top.modules} & written for name, found in tops.items()}
    covered = (x for name in COVERED for x in held[name])
    mutated = (x for name, blocks, _ in MUTATED.values() for x in held[name] if re.match(blocks, block_name(x)))
    assert len(written) > 50
    for reached in (covered, mutated):
        assert written - {base for x in reached for base in x.__mro__} == set()


@pytest.mark.regress
def test_the_command_runs_cases_on_dask(tmp_path):
    result = CliRunner().invoke(app, ["cross", "--cases", "2", "--out", str(tmp_path)])
    assert result.exit_code == 0 and "2 of 2 passed" in result.output
    assert len(list(ElementTree.parse(tmp_path / "junit.xml").iter("testcase"))) == 2


@pytest.mark.regress
def test_coverage_falls_with_less_stimulus():
    design, (plain, *others) = subject("array", 0)
    one_job = cover(design, [replace(plain, jobs=plain.jobs[:1])])
    fuller = cover(design, [plain, *(x for x in others if x.stall)])
    assert sum(len(x["missed"]) for x in one_job.values()) > sum(len(x["missed"]) for x in fuller.values())
    assert sum(x["toggled"] for x in one_job.values()) < sum(x["toggled"] for x in fuller.values())
    assert not all(x.passed for x in verdicts.of_coverage({"array": one_job}))


@pytest.mark.regress
def test_no_fault_that_a_bench_catches_is_proved_harmless():
    design, scenarios = subject("array", 0)
    mutants = plant(design, 100, 0)
    caught = [n for n in range(9) if first_complaint(design, scenarios[:1], mutants.verilog, n)]
    assert len(caught) > 3 and 0 not in caught
    for proves in (mutants.is_dead, mutants.is_harmless):
        assert proves(0) and not any(map(proves, caught))
