import json
import tracemalloc
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import ropewalk


def test_explain_tells_of_cores_bus_and_traffic(cli):
    outcome = cli("explain", "rope_axi", "--set", "rope.cores=4", "--set", "rope.buffer_bytes=66")
    assert "rope_axi: RoPE operator" in outcome.out
    assert "4, taking up to 64 bytes of a head at a time" in outcome.out
    assert "128 bits, with 40 cycles of memory latency" in outcome.out
    assert "16,384 written" in outcome.out


def test_the_picture_shows_each_cores_share(cli):
    shape = "rope.shape={seq: 5, heads: 2}"
    assert cli("explain", "rope_axi", "--set", "rope.cores=4", "--set", shape, "--svg", "a.svg").status == 0
    groups = ElementTree.parse("a.svg").iterfind(".//{*}g[@id]")
    shares = [g.findall("{*}text")[1].text for g in groups if g.get("id").startswith("core-")]
    assert shares == ["3 tasks", "3 tasks", "2 tasks", "2 tasks"]


@pytest.mark.parametrize(
    ("settings", "bottleneck"),
    [
        ([], "bus: reads"),
        (["rope.lanes=1"], "compute"),
        (["rope.head_dim=2", "bus.width=512", "rope.shape={seq: 1024, heads: 1}"], "addresses"),
        (["rope.shape={seq: 1, heads: 1}"], "latency"),
    ],
)
def test_the_model_names_the_bottleneck(settings, bottleneck):
    design = ropewalk.load_design("rope_axi", ["rope.shape={seq: 16, heads: 32}", *settings])
    assert design.explain()["bottleneck"].startswith(bottleneck)


def test_the_model_holds_nothing_for_each_token():
    design = ropewalk.load_design("rope_axi", ["rope.shape={batch: 4000, seq: 4000, heads: 32}"])
    tracemalloc.start()
    report = design.explain()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4000 * 4000
    assert report["bytes_written"] == 4000 * 4000 * 32 * 256
    assert report["bytes_read"] == pytest.approx(4000 * 4000 * (33 * 256 + 8), 0.001)


@pytest.mark.xdist_group("rope_axi")
def test_sim_gives_what_model_gives_on_the_verilog_that_emit_writes(cli):
    assert cli("emit", "rope_axi", "-o", "out").status == 0
    assert "y_head_stride" in json.loads(Path("out/rope_axi.json").read_text())["registers"]
    assert cli("model", "rope_axi", "--output", "model.npz", "--save-input", "in.npz").status == 0
    files = ("--verilog", "out/rope_axi.v", "--input", "in.npz", "--output", "sim.npz")
    report = cli("sim", "rope_axi", "--sim", "verilator", *files, "--json").json
    assert report["cycles"] == report["predicted_cycles"]
    assert np.array_equal(np.load("sim.npz")["y"], np.load("model.npz")["y"], equal_nan=True)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("rope.cores=5", "rope.cores: 5 is past the limit of 4"),
        ("rope.buffer_bytes=3", "3 bytes do not hold a pair of bf16"),
        ("rope.head_dim=65538", "past the limit of 65,536"),
        ("rope.shape={batch: 5000, seq: 5000}", "the number of tokens is 25,000,000"),
        ("rope.shape={seq: 100000, heads: 32}", "past the limit"),
        ("interface=stream", "set interface: axi"),
    ],
)
def test_a_config_past_a_limit_is_refused(cli, setting, cause):
    outcome = cli("sim", "rope_axi", "--set", setting)
    assert outcome.status == 2
    assert cause in outcome.err


@pytest.mark.parametrize(
    ("shape", "position", "cause"),
    [
        ((1, 1, 65538), 0, "the size of a head is 65,538"),
        ((1, 1, 128), -1, "BAD_PARAM"),
        ((1, 1, 128), 1 << 23, "give sin and cos with only the rows in use"),
    ],
)
def test_an_input_past_a_limit_is_refused(cli, shape, position, cause):
    np.savez("in.npz", x=np.zeros(shape, np.float32), pos_ids=[position])
    outcome = cli("sim", "rope_axi", "--input", "in.npz")
    assert outcome.status == 2
    assert cause in outcome.err


def test_tensors_past_the_address_space_are_refused(cli):
    outcome = cli("sim", "rope_axi", "--set", "bus.address_bits=16", "--set", "rope.shape={seq: 16, heads: 16}")
    assert outcome.status == 2
    assert "raise bus.address_bits" in outcome.err
