"""Systems that list their units by name."""

import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml
from systems import SEQUENCER, build, passes
from tiny_designs import run_testbench

import ropewalk
from ropewalk import InputError
from ropewalk.flow.emit import verilog

ROPE = {"rope": {"dtype": "f16", "head_dim": 4, "lanes": 1, "shape": {"seq": 2, "heads": 2}}}


def matvec(loop="i", x="x"):
    types = {"A": "int8", x: "int8", "y": "int8"}
    kernel = {"loops": {"i": 5, "k": 5}, "body": f"y[i] += A[i, k] * {x}[k]", "types": types}
    return {"kernel": kernel, "spacetime": {"space": {loop: 2}}}


TRIO = {"units": {"wide": matvec(), "deep": matvec("k"), "turn": ROPE}, "bus": {"width": 32}}


@cache
def programmed():
    return build(**TRIO, sequencer=SEQUENCER)


def test_registers_start_any_of_the_units():
    design = build(**TRIO)
    assert design.input_names[:4] == ("wide_A", "wide_x", "deep_A", "deep_x") and design.macs == 4
    a, x = np.arange(12).reshape(3, 4), np.array([1, 0, 2, -1])
    jobs = [design.random_job(np.random.default_rng(0)), design.job({"deep_A": a, "deep_x": x})]
    result = ropewalk.simulate(design, jobs, simulator="icarus")
    assert list(passes(result).outputs) == ["wide_y", "deep_y", "turn_y"]
    assert np.array_equal(result.jobs[1].outputs["deep_y"], a @ x)


@pytest.mark.xdist_group("trio")
def test_a_graph_passes_tensors_from_unit_to_unit():
    graph = programmed().graph()
    a, x = graph.input("a", "int8", (5, 5)), graph.input("x", "int8", (5,))
    y, z = (graph.output(name, "int8", (5,)) for name in "yz")
    graph.add("wide", {"A": a, "x": x, "y": y})
    graph.add("deep", {"A": a, "x": y, "y": z})
    text = graph.assembly()
    assert "CMD SET.DEEP i_bound, 5" in text and "CMD START.DEEP &wait=0" in text
    jobs = [programmed().assembly_job(text), programmed().random_job(np.random.default_rng(0))]
    result = passes(ropewalk.simulate(programmed(), jobs, simulator="icarus"))
    assert np.array_equal(result.outputs["z"], jobs[0].inputs["a"] @ (jobs[0].inputs["a"] @ jobs[0].inputs["x"]))


@pytest.mark.xdist_group("trio")
def test_emit_writes_a_config_that_gives_the_same_design(tmp_path):
    ropewalk.emit(programmed(), tmp_path)
    assert ropewalk.load_design(tmp_path / "dut.resolved.yaml").hardware == programmed().hardware
    assert "`START.TURN`" in (tmp_path / "dut.registers.md").read_text()
    assert run_testbench(tmp_path, "dut")[1].startswith("PASS")


def test_units_of_one_kind_each_get_their_own_hardware():
    unsigned = matvec()
    unsigned["kernel"]["types"] = {"A": "uint8", "x": "uint8", "y": "int32"}
    bf16 = {"rope": ROPE["rope"] | {"dtype": "bf16"}}
    design = build(units={"a": matvec(), "b": unsigned, "c": ROPE, "d": bf16}, bus={"width": 32})
    passes(ropewalk.simulate(design, [design.random_job(np.random.default_rng(0))], simulator="icarus"))


def test_an_error_in_the_input_names_the_unit_and_its_tensors():
    with pytest.raises(InputError, match='no tensor named "wide_x"'):
        programmed().job({"wide_A": np.ones((2, 2))})
    with pytest.raises(InputError, match=r"^unit deep: A\[i, k\] has shape"):
        programmed().job({"deep_A": np.ones((2, 2)), "deep_x": np.ones(3)})
    with pytest.raises(InputError, match="add sequencer"):
        build(**TRIO).graph()


def test_the_sections_at_the_top_are_units_named_array_and_rope():
    bus = {"width": 32}
    top, named = build(**matvec(), **ROPE, bus=bus), build(units={"array": matvec(), "rope": ROPE}, bus=bus)
    assert (top.registers, top.input_names, verilog(top)) == (named.registers, named.input_names, verilog(named))
    words = [
        build(units={"rope": ROPE, "array": matvec()}, sequencer={}).macros().expand("CMD", x)
        for x in ("START.ARRAY", "MMA")
    ]
    assert words == [build(**matvec(), sequencer={}).macros().expand("CMD", "MMA")] * 2


def test_eight_units_share_six_barriers():
    design = build(units={f"u{7 - n}": matvec() for n in range(8)}, sequencer=SEQUENCER, bus={"width": 32})
    graph = design.graph()
    a, x = graph.input("a", "int8", (2, 2)), graph.input("x", "int8", (2,))
    for unit in design.units:
        graph.add(unit, {"A": a, "x": x, "y": (x := graph.output(unit, "int8", (2,)))})
    job = design.assembly_job(graph.assembly(), {"a": np.array([[1, 1], [1, 0]]), "x": np.array([1, 0])})
    assert design.expected(job)["u0"].tolist() == [34, 21]
    assert graph.assembly().count("&wait") == 7


def test_commands_take_the_units_names(cli):
    Path("trio.yaml").write_text(yaml.safe_dump(TRIO | {"sequencer": {}}, sort_keys=False))
    outcome = cli("explain", "trio.yaml", "--set", "units.deep.spacetime.preset=ST0", "--svg", "trio.svg", "--json")
    assert outcome.json["units"]["deep"]["space"] == {"i": 2} and "turn: RoPE operator" in outcome.err
    assert ">deep<" in Path("trio.svg").read_text()
    Path("p.s").write_text("CMD set.wide i_bound, 8\nCMD START.WIDE\n")
    assert cli("asm", "p.s", "-o", "p.hex", "--config", "trio.yaml").status == 0
    assert "give --config" in cli("asm", "p.s", "-o", "p.hex").err
    for command, cause in (("MMA", "no array unit; it has wide, deep, turn"), ("START", "as in START.WIDE")):
        Path("p.s").write_text(f"CMD {command}\n")
        assert cause in cli("asm", "p.s", "-o", "p.hex", "--config", "trio.yaml").err


def test_a_config_survives_pickle():
    assert pickle.loads(pickle.dumps(programmed().config)) == programmed().config


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"units": {"add": ROPE}}, "units.add: SET.ADD already has another meaning"),
        ({"units": {"Base": ROPE}}, "SET.BASE already"),
        ({"units": {"array": ROPE}}, "SET.ARRAY already"),
        ({"units": {"turn": ROPE, "Turn": ROPE}}, "commands ignore case"),
        ({"units": {"a b": ROPE}}, "not a usable name"),
        ({"units": {}}, "units: needs at least 1"),
        ({"units": {f"u{n}": ROPE for n in range(9)}}, "9 entries are past the limit of 8"),
        ({"units": {"a": ROPE | matvec()}}, "units.a: give exactly one of kernel, rope"),
        ({"units": {"a": ROPE | {"bus": {}}}}, "units.a.bus: unknown key; the keys here are kernel, spacetime, rope"),
        ({"units": {"a": {"rope": {"lane": 1}}}}, "units.a.rope.lane: unknown key; the keys here are dtype"),
        ({"units": {"a": matvec("j")}}, 'units.a: spacetime.space: no loop named "j"'),
        ({"units": {"a": ROPE}} | ROPE, "rope stands beside units"),
        ({"units": {"a": ROPE}, "interface": "stream"}, "set interface: axi"),
        ({"units": {"a": ROPE, "a_pos": matvec(x="ids")}}, "two registers would be named a_pos_ids_address"),
    ],
)
def test_what_is_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        build(**keys)
