"""Two units driven through registers; and systems through the command line."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import lint, seeded_jobs
from systems import SEQUENCER, UNITS, build, device, passes, programmed

import ropewalk
from ropewalk import Injection, InputError, Status
from ropewalk.dtypes import BF16
from ropewalk.flow.emit import verilog
from ropewalk.sim import simulators

# Its tensors have RoPE's names.
MATVEC = {
    "loops": {"i": 5, "k": 6},
    "body": "y[i] += A[i, k] * x[k]",
    "types": {"A": "int8", "x": "int8", "y": "int32"},
}
ROPE = {"dtype": "f16", "head_dim": 4, "lanes": 1, "shape": {"seq": 3, "heads": 2}}
BOTH = {"kernel": MATVEC, "spacetime": {"space": {"i": 2}}, "rope": ROPE, "bus": {"width": 32}}


def test_each_unit_runs_alone_or_beside_the_other_under_stalls(tmp_path):
    design = build(**BOTH)
    (both,) = seeded_jobs(design)
    array, rope = (design.job({x: both.inputs[x] for x in names}) for names in (("A", "x"), design.input_names[2:]))
    injections = [
        None,
        Injection(registers={"rope_batch": 0}),
        None,
        Injection(Status.BAD_TENSOR_SHAPE, registers={"rope_batch": 0}),
        None,
    ]
    result = ropewalk.simulate(
        design, [both, array, rope, both, both], stall=0.3, injections=injections, simulator="icarus"
    )
    first = passes(result)
    assert [list(job.outputs) for job in result.jobs[:3]] == [["y", "rope_y"], ["y"], ["rope_y"]]
    assert np.array_equal(first.outputs["y"], both.inputs["A"].astype(int) @ both.inputs["x"])
    assert lint(design, tmp_path) == ""


def test_a_unit_alone_takes_the_predicted_cycles():
    design = build(**BOTH)
    job = passes(ropewalk.simulate(design, [design.job({"A": np.ones((5, 6)), "x": np.ones(6)})], simulator="icarus"))
    assert job.cycles == pytest.approx(job.predicted_cycles, abs=4)


@pytest.mark.parametrize(
    "make", [device, pytest.param(lambda: ropewalk.Device(build(**UNITS)), marks=pytest.mark.regress)]
)
@pytest.mark.xdist_group("system")
def test_a_system_is_a_function_too(make):
    x, out = np.arange(6).reshape(3, 2).astype(BF16.storage), np.zeros((3, 6), BF16.storage)
    make()({"X": x, "W": x}, out=out[:, ::2], check=True)
    assert np.array_equal(out[:, ::2].astype(int), x.astype(int) @ x.T.astype(int))


def test_out_has_the_type_of_the_unit_that_runs():
    with pytest.raises(InputError, match="this job gives int32"):
        ropewalk.Device(build(**BOTH))({"A": np.ones((5, 6)), "x": np.ones(6)}, out=np.zeros(5, np.float16))


def test_an_option_outside_its_unit_is_refused():
    with pytest.raises(InputError, match="style is no unit of this system, which has array, rope"):
        programmed().job({"x": np.ones((2, 2, 8)), "pos_ids": np.arange(2)}, style="gptj")


def test_a_host_triggers_and_stops_a_program(tmp_path):
    log = (
        simulators.build(verilog(programmed()), "dut", simulators.Simulator.ICARUS)
        .run("system_bench", tmp_path)
        .read_text()
    )
    assert "TESTS=2 PASS=2" in log, log


def test_parts_share_only_a_bus():
    with pytest.raises(InputError, match="kernel and rope work together only on memory"):
        build(**BOTH, interface="stream")


@pytest.fixture
def config(cli):
    Path("my system.yaml").write_text(yaml.safe_dump({"name": "dut", **UNITS, "sequencer": SEQUENCER}, sort_keys=False))
    return "my system.yaml"


@pytest.mark.xdist_group("system")
def test_a_program_runs_from_its_file_on_the_models_saved_input(cli, config):
    design = ropewalk.load_design(config)
    graph = design.graph()
    x = graph.input("x", "bf16", (3, 5))
    graph.array({"X": x, "W": x, "Y": graph.output("gram", "bf16", (3, 3))})
    Path("gram.s").write_text(graph.assembly() + "CLO - RES 7\nCLO - TTL 1\n")
    assert cli("model", config, "--program", "gram.s", "--output", "model.npz", "--save-input", "in.npz").status == 0
    report = cli("run", config, "--program", "gram.s", "--input", "in.npz", "--output", "out.npz", "--json").json
    assert (report["passed"], report["registers"]["result"], len(report["edges"])) == (True, 7, 1)
    assert np.array_equal(np.load("out.npz")["gram"], np.load("model.npz")["gram"], equal_nan=True)

    assembled = cli("asm", "gram.s", "-o", "gram.hex", "--config", config, "--json").json
    assert assembled["tensors"] == {"x": 0, "gram": 128}
    assert [int(word, 16) for word in Path("gram.hex").read_text().split()] == list(
        design.program_job("gram.s").program.words
    )


def test_what_a_system_cannot_use_is_named(cli, config):
    Path("p.s").write_text("INPUT x bf16 2\nCLO - TTL 1\n")
    np.savez("in.npz", x=np.ones(2), z=np.ones(2))
    outcome = cli("model", config, "--program", "p.s", "--input", "in.npz", "--output", "out.npz")
    assert outcome.status == 0 and "ignoring z in the input" in outcome.err and not np.load("out.npz").files

    graph = programmed().graph()
    graph.array({name: graph.input(name, "bf16", (2, 2)) for name in "XWY"})
    Path("p.hex").write_text(programmed().assembly_job(graph.assembly()).program.hex())
    assert "give its source" in cli("run", config, "--program", "p.hex").err
    assert "without rope and sequencer" in cli("explore", config, "--pes", "4").err


def test_explain_and_its_picture_show_every_part(cli, config):
    outcome = cli("explain", config, "--svg", "system.svg", "--json")
    assert (list(outcome.json["units"]), outcome.json["macs"]) == (["array", "rope"], 4)
    assert "driven by a program" in outcome.err and "RTMQ sequencer" in Path("system.svg").read_text()


def test_explain_draws_no_data():
    design = build(**BOTH | {"kernel": MATVEC | {"loops": {"i": 4096, "k": 4096}}})
    tracemalloc.start()
    report = design.explain()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4096 * 4096 < report["bytes_read"]


def test_a_program_needs_a_sequencer(cli):
    outcome = cli("sim", "gemm", "--program", "any.s")
    assert outcome.status == 2 and "add sequencer: {}" in outcome.err
