import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import SIMULATORS

from ropewalk import load_design, load_tensors, save_tensors
from ropewalk.dtypes import BF16
from ropewalk.flow.emit import describe

SMALL = ["gemm", "--set", "spacetime.space={i: 2, j: 2}", "--set", "kernel.loops={i: 3, j: 3, k: 4}"]
# Enough beats that one is sure to meet a stall.
STALLED = ["--stall", 0.7, "--jobs", 6]


def test_explain_gives_one_json_object_and_a_table(cli):
    outcome = cli("explain", "gemm", "--json")
    report = outcome.json
    assert [entry["space"] for entry in report["candidates"]][3:] == [["i", "j"], ["i", "k"], ["j", "k"]]
    assert {name: flow["along"] for name, flow in report["flows"].items()} == {"A": ["j"], "B": ["i"], "C": []}
    assert (report["macs"], report["cycles"], report["bottleneck"]) == (256, 1081, "compute")
    assert re.search(r"\*\s+ST3\s+i, j\s+along j\s+along i", outcome.err)


def test_explain_rope(cli):
    assert cli("explain", "rope", "--set", "rope.rotary_dim=16", "--json").json["bottleneck"].startswith("x:")


@pytest.mark.parametrize("suffix", ["npz", "safetensors"])
@pytest.mark.parametrize("config", [SMALL, ["rope", "--set", "rope.shape={seq: 2, heads: 1}"]], ids=["gemm", "rope"])
def test_sim_on_the_models_saved_input_writes_the_models_output(cli, config, suffix):
    assert cli("model", *config, "--seed", 3, "--output", f"model.{suffix}", "--save-input", f"in.{suffix}").status == 0
    outcome = cli("sim", *config, "--input", f"in.{suffix}", "--output", f"sim.{suffix}", "--json")
    assert (outcome.status, outcome.json["passed"], outcome.json["mismatches"]) == (0, True, 0)
    assert "changed" not in outcome.err
    (model,), (sim,) = (load_tensors(Path(f"{name}.{suffix}")).values() for name in ("model", "sim"))
    assert np.array_equal(model.astype(float), sim.astype(float), equal_nan=True)
    assert (sim.dtype == BF16.storage) == (suffix == "safetensors" and config[0] == "rope")


def test_bounds_come_from_the_input_however_it_is_laid_out(cli):
    a, b = np.arange(35).reshape(5, 7), np.arange(-7, 7).reshape(7, 2)
    np.savez_compressed("in.npz", A=np.asfortranarray(a).astype(">i8"), B=b.astype(np.float32))
    assert cli("sim", *SMALL, "--input", "in.npz", "--output", "out.npz").status == 0
    assert np.array_equal(np.load("out.npz")["C"], a @ b)


def test_rounding_the_input_gives_a_notice(cli):
    save_tensors({Path("in.npz"): {"x": np.array([[[1.0, 1.001]]]), "pos_ids": np.array([0])}})
    outcome = cli("model", "rope", "--input", "in.npz", "--output", "out.npz")
    assert "x: 1 of 2 values changed in rounding to bf16" in outcome.err
    assert np.load("out.npz")["y"].tolist() == [[[1, 1]]]


def broken(cli, pattern, replacement):
    cli("emit", *SMALL, "-o", ".")
    # Each of these ports is wired straight to the output FIFO.
    text = Path("gemm.v").read_text()
    for port, bits in (("m_axis_C_tdata", 64), ("m_axis_C_tlast", 1)):
        text = text.replace(f"({port})", f"(sound_{port})")
        text = text.replace(
            "\n);\n", f"\n);\n  wire [{bits - 1}:0] sound_{port};\n  assign {port} = sound_{port};\n", 1
        )
    text, count = re.subn(pattern, replacement, text)
    assert count
    Path("broken file.v").write_text(text)
    return ["sim", *SMALL, "--verilog", "broken file.v", "--json"]


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_broken_arithmetic_fails_with_the_values_and_a_replay(cli, simulator):
    outcome = cli(*broken(cli, r"\) \* \$signed", ") + $signed"), "--sim", simulator, "--output", "out.npz")
    assert (outcome.status, outcome.json["passed"]) == (1, False)
    found = re.search(r"C\[0, 0\]: hardware (-?\d+) \(0x\w+\), model (-?\d+)", outcome.err)
    assert np.load("out.npz")["C"][0, 0] == int(found[1]) != int(found[2])

    replayed = cli(*shlex.split(outcome.json["replay"])[1:], "--json")
    assert (replayed.status, replayed.json["mismatches"]) == (1, outcome.json["mismatches"])
    assert Path(replayed.json["waves"]).stat().st_size > 1000


@pytest.mark.parametrize(
    ("pattern", "replacement", "options", "fault"),
    [
        (r"assign s_axis_A_tready = .*;", "assign s_axis_A_tready = 0;", [], "beats left on s_axis_A"),
        (r"assign m_axis_C_tlast = .*;", "assign m_axis_C_tlast = 0;", [], "the design hangs"),
        (r"assign m_axis_C_tlast = .*;", "assign m_axis_C_tlast = 1;", [], "tlast on beat 1"),
        (r"assign m_axis_C_tdata = .*;", "assign m_axis_C_tdata = 'bx;", [], "drives X or Z on m_axis_C"),
        (r"(assign m_axis_C_tdata = )(.*);", r"\1m_axis_C_tready ? \2 : 0;", STALLED, "changed or withdrew"),
        (r"(assign (s_axis_A_t)ready = ).*;", r"\1\2valid === 1 && \2ready !== 1;", [], "combinational loop"),
        (r"s_axis_B_", "s_axis_D_", [], "no 16-bit port s_axis_B_tdata"),
    ],
    ids=["stuck", "no-tlast", "early-tlast", "x", "unstable", "loop", "other-ports"],
)
def test_broken_handshakes_fail_with_the_cause(cli, pattern, replacement, options, fault):
    outcome = cli(*broken(cli, pattern, replacement), "--sim", "icarus", *options)
    assert outcome.status == 1
    assert fault in outcome.json["fault"]


def test_a_design_that_ignores_reset_fails_only_a_reset_in_mid_job(cli):
    command = broken(cli, r"if \(rst\)", "if (1'b0)")
    assert cli(*command).status == 0
    assert cli(*command, "--reset-at", 12, "--jobs", 2).status == 1


def test_verilog_that_does_not_compile_is_a_tool_failure_with_its_log(cli):
    outcome = cli(*broken(cli, "endmodule", ""))
    assert outcome.status == 3 and re.search(r"\(design\.v:\d+: .*error", outcome.json["error"])
    assert "error" in Path(outcome.json["error"].split("its log is ")[1]).read_text()


@pytest.mark.parametrize(
    ("command", "check"),
    [
        (["sim", "--sim", "icarus"], 'assert (0) else $error("mine")'),
        (["sim", "--sim", "icarus", "--waves"], '$fatal(1, "mine")'),
        (["sim", "--sim", "verilator", "--waves"], 'assert (0) else $error("mine")'),
        (["run"], '$fatal(1, "mine")'),
    ],
)
def test_a_users_assertion_fails_the_run(cli, command, check):
    _, *options = broken(
        cli, r"  assign m_axis_C_tlast", rf"always @(posedge clk) if (m_axis_C_tvalid) {check};\n\g<0>"
    )
    line = Path("broken file.v").read_text().partition("mine")[0].count("\n") + 1
    outcome = cli(*command, *options)
    assert (outcome.status, outcome.json["fault"]) == (1, f"the assertion on line {line} of the Verilog failed: mine")


def test_edited_verilog_may_have_a_bom_but_no_include(cli):
    assert cli(*broken(cli, r"\A", '\ufeff// `include "a.v"\n')).status == 0
    outcome = cli(*broken(cli, r"\A", '\n`include "a.v"\n'))
    assert outcome.status == 2 and "line 2 of the Verilog has an `include" in outcome.err


def test_a_loop_in_no_subscript_is_pointed_out(cli):
    outcome = cli("explain", "gemm", "--set", "kernel.body=C[i, j] += A[i, j] * B[j, i]")
    assert outcome.status == 0 and "no subscript has k" in outcome.err


def test_waves_of_a_design_named_by_a_keyword(cli):
    outcome = cli("sim", *SMALL, "--set", "name=config", "--sim", "icarus", "--waves", "--reset-at", 500)
    assert outcome.status == 0 and Path("config.fst").stat().st_size > 1000
    assert "cuts nothing off" in outcome.err


def test_doctor_names_each_tool(cli):
    tools = cli("doctor", "--json").json["tools"]
    assert {name: Path(path).name for name, path in tools.items()} == {x: x for x in ("verilator", "iverilog", "yosys")}


def test_a_fresh_process_reads_bfloat16_and_an_integer_job_never_loads_that_type(cli):
    assert cli("model", "rope", "--save-input", "x.safetensors", "--output", "y.npz").status == 0
    program = [sys.executable, "-X", "importtime", "-m", "ropewalk", "model", "--output", "again.npz"]
    assert subprocess.run([*program, "rope", "--input", "x.safetensors"], capture_output=True).returncode == 0
    assert b"ml_dtypes" not in subprocess.run([*program, "gemm"], capture_output=True, check=True).stderr


@pytest.mark.parametrize(
    ("config", "labels"),
    [
        ("gemm", ("sum", "stream")),
        ("lu", ("recurrence", "stream")),
        ("rope_axi", ("rope", "axi")),
        ("sequencer", ("sequencer", "stream")),
        ("system", ("system", "axi")),
    ],
)
def test_reports_and_descriptions_name_their_kind(cli, config, labels):
    for keys in (cli("explain", config, "--json").json, describe(load_design(config))):
        assert (keys["kind"], keys["interface"]) == labels


def test_version_and_help(cli):
    assert re.fullmatch(r"ropewalk \d+\.\d+\.\d+\n", cli("--version").out)
    commands = cli("--help").out.partition("Commands:")[2]
    assert re.findall(r"^  (\w+)", commands, re.M)[3:9] == ["explain", "sim", "run", "model", "emit", "synth"]
    assert "..." not in commands + cli("encoding", "--help").out.partition("Commands:")[2]


def test_explain_and_run_take_a_limit_on_bursts(cli):
    design = [*SMALL, "--set", "interface=axi", "--set", "bus.width=32"]
    free, limited = (cli("explain", *design, *x, "--json") for x in ([], ["--memory-bursts", 1]))
    assert (free.json["memory_bursts"], limited.json["memory_bursts"]) == (None, 1)
    assert "at most 1 bursts in flight" in limited.err
    assert cli("run", *design, "--memory-bursts", 1, "--json").json["cycles"] == pytest.approx(
        limited.json["cycles"], 0.05
    )
    assert limited.json["cycles"] > free.json["cycles"] + 40
    assert "interface: axi" in cli("explain", *SMALL, "--memory-bursts", 1).err
    assert "give 1 to" in cli("explain", *design, "--memory-bursts", 0).err


def test_explain_describes_a_sequencer_in_words(cli):
    text = cli("explain", "system", "--set", "sequencer.divider=false").out
    assert "4,096 instructions" in text and "8 ttl pins, a multiplier, signed arithmetic" in text
    assert "True" not in text
