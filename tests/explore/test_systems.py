"""Whole systems for models: what `explore` ranks is what `compile` then builds for."""

import json
from pathlib import Path

import numpy as np
import pytest
from language_models import IN_BLOCKS, read_model, write_gguf, write_model
from networks import quantised, reference
from onnx_networks import IMAGE, convolutional, encoder

import ropewalk
from ropewalk import InputError, MemoryTiming
from ropewalk.compiler.machines import predict
from ropewalk.importers.huggingface.families import FAMILIES

LLAMA = {"model_type": "llama", "hidden_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
LLAMA |= {"intermediate_size": 96, "num_hidden_layers": 3, "vocab_size": 100}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}


@pytest.fixture(autouse=True)
def little_effort(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ropewalk.explore.search._EFFORT", 100)
    monkeypatch.setattr("ropewalk.explore.search._REFINED", 2)
    monkeypatch.setattr("ropewalk.explore.grids._QUOTAS", (16, 2, 2, 2))


def saved(keys, name="config.json"):
    Path(name).write_text(json.dumps(keys))
    return name


def network():
    return quantised(convolutional().save(Path("net.onnx")), [IMAGE], per_channel=True)


def total(design, kind):
    return next(x["cycles"] for x in design["kinds"] if x["kind"] == kind)


def test_a_networks_winner_runs_it_in_about_the_cycles_that_it_was_ranked_by(cli):
    path = network()
    outcome = cli("explore", path, "--shape", "batch=1", "--pes", 6, "--top", 1, "--mhz", 50, "--json")
    best = outcome.json["designs"][0]
    kinds = {"convolution", "depthwise convolution", "matrix product", "pooling", "softmax", "elementwise"}
    assert {x["kind"] for x in best["kinds"]} == kinds and all(x in outcome.err for x in kinds)
    rows = best["layers"] + best["operations"]
    assert sum(x["cycles"] for x in best["kinds"]) == sum(x["cycles"] for x in rows) == best["cycles"]
    assert best["seconds"] == pytest.approx(best["cycles"] / 50e6)

    model = ropewalk.compile_model(path, "out", design=best["config"], shapes={"batch": [1]})
    assert model.design.macs == best["macs"] <= 6
    assert model.design.cost() == pytest.approx([best[x] for x in ("luts", "ffs", "dsps", "brams")], abs=3)
    # Loading the program and setting registers are not counted, and show only beside such tiny jobs.
    assert 0 <= predict(model, {}, MemoryTiming())[0] - best["cycles"] < 200 * len(rows)
    found = ropewalk.Runtime(model, on="model").run(IMAGE)["y"]
    assert np.allclose(found, reference(path, IMAGE)["y"], atol=0.02)


def test_a_gguf_files_winner_takes_its_types_and_runs_a_token_in_about_the_ranked_cycles(cli):
    config, tensors = read_model(write_model(Path("model"), "llama", **IN_BLOCKS))
    write_gguf(Path("a.gguf"), config, tensors, lambda name: "Q4_0" if "ffn" in name else "Q8_0")
    best = cli("explore", "a.gguf", "--context", 40, "--pes", 4, "--top", 1, "--json").json["designs"][0]
    model = ropewalk.compile_model("a.gguf", "out", design=best["config"], context=40)
    assert model.design.config.kernel.types["W"] == ["q4_0", "q8_0"]
    assert "pooling" not in [x["kind"] for x in best["kinds"]]
    assert list(model.design.units) == ["array", "rope", "vector"]
    cycles, _ = predict(model, {"tokens": 1, "length": 40, "outputs": 1}, MemoryTiming())
    assert cycles == pytest.approx(best["cycles"], 0.15)


@pytest.mark.parametrize("weights", ["q4_0", "bf16"])
def test_the_winner_for_a_bare_config_runs_the_model_with_weights(cli, weights):
    write_model(Path("model"), "llama", **IN_BLOCKS)
    options = ["--context", 8, "--weights", weights, "--pes", 1, "--top", 1, "--json"]
    outcome = cli("explore", "model/config.json", *options)
    best = outcome.json["designs"][0]
    assert cli("compile", "model", "--for", best["config"], "--weights", weights, "-o", "out").status == 0
    assert f"give compile --weights {weights}" in outcome.err
    assert all(0 < x["utilization"] <= 1 for x in best["operations"])


def test_more_dsps_never_give_a_slower_winner_and_too_few_leave_the_array_alone():
    workload = ropewalk.load_workload(saved(LLAMA), context=64, weights="q8_0")
    winners = {n: ropewalk.explore_designs(workload, 16, dsps=n, top=1).winners[0] for n in (8, 44, 52, 70)}
    assert all(x.resources.dsps <= n and bool(x.support.units) == (n > 8) for n, x in winners.items())
    assert winners[44].cycles > winners[52].cycles >= winners[70].cycles


def test_a_bare_config_has_the_products_of_the_model_with_weights():
    def products(source):
        workload = ropewalk.load_workload(source, context=64, weights="q8_0")
        return sorted((*x.loops.values(), x.repeats, x.kind) for x in workload.layers)

    write_model(Path("model"), "llama", **IN_BLOCKS)
    assert products("model/config.json") == products("model")


@pytest.mark.parametrize("family", [name for name, x in FAMILIES.items() if x.mlp])
def test_every_family_gives_a_graph_with_work_for_the_vector_unit(family):
    keys = LLAMA | {"model_type": family, "num_hidden_layers": 4} | (EXPERTS if FAMILIES[family].expert_width else {})
    keys |= {"kv_lora_rank": 32} | {f"linear_{x}": 2 for x in ("num_key_heads", "num_value_heads")}
    keys |= {f"linear_{x}_head_dim": 16 for x in ("key", "value")}
    workload = ropewalk.load_workload(saved(keys), tokens=3, context=9)
    kinds = {"normalisation", "softmax", "elementwise"} | ({"RoPE"} if FAMILIES[family].style else set())
    assert {x.kind for x in workload.tasks} == kinds
    assert any(x.name.startswith("router") for x in workload.layers) == bool(FAMILIES[family].expert_width)


def test_a_context_lengthens_only_attention_and_a_head_of_keys_is_read_once_for_its_group(cli):
    short, long = (
        cli("explore", saved(LLAMA), "--context", n, "--pes", 1, "--top", 1, "--json").json["designs"][0]
        for n in (64, 6400)
    )
    assert total(long, "attention") > 50 * total(short, "attention")
    assert total(long, "matrix product") == pytest.approx(total(short, "matrix product"), 0.5)
    scores = next(x for x in long["layers"] if x["name"] == "attention scores")
    assert (scores["loops"], scores["repeats"]) == ({"t": 2, "o": 6400, "i": 16}, 2 * 3)


def test_a_long_prompt_of_a_large_model_takes_no_memory_for_its_tensors():
    keys = LLAMA | {"hidden_size": 8192, "num_attention_heads": 64, "vocab_size": 262144}
    found = ropewalk.explore_designs(ropewalk.load_workload(saved(keys), tokens=1 << 20), 1, top=1)
    softmax = next(x for x in found.operations(found.winners[0]) if x["kind"] == "softmax")
    assert softmax["cycles"] > 3 * 64 * (1 << 40) / 8


def test_topologies_share_one_array(cli):
    Path("conv.csv").write_text("stem,9,9,3,3,4,8,2\n")
    Path("gemm.csv").write_text("fc,5,6,7\n")
    best = cli("explore", "conv.csv", "gemm.csv", "--pes", 2, "--top", 1, "--json").json["designs"][0]
    assert [(x["workload"], x["kind"]) for x in best["layers"]] == [("conv", "convolution"), ("gemm", "matrix product")]
    assert best["layers"][1]["loops"] == {"o": 6, "r": 1, "c": 5, "i": 7, "p": 1, "q": 1}
    assert sum(x["cycles"] for x in best["workloads"]) == best["cycles"] and not best["units"]


def test_one_system_runs_models_of_different_kinds(cli):
    sources = {network(): {"batch": [1]}, encoder().save(Path("encoder.onnx")): {"ids": [1, 5]}}
    options = ["--shape", "batch=1", "--shape", "ids=1x5", "--tokens", 2, "--pes", 8, "--top", 1]
    best = cli("explore", *sources, saved(LLAMA), *options, "--json").json["designs"][0]
    assert {x["workload"] for x in best["workloads"]} == {"net_int8", "encoder", "llama"}
    for path, shapes in sources.items():
        model = ropewalk.compile_model(path, path.stem, design=best["config"], shapes=shapes)
        assert {*model.design.units} == {"array", "dense", "depthwise", "rope", "vector"}


def test_designs_for_a_part_fill_it_and_no_more(cli):
    report = cli("explore", saved(LLAMA), "--tokens", 64, "--part", "85F", "--top", 1, "--json").json
    best, luts = report["designs"][0], 83_640
    assert (report["limits"]["part"], report["family"]) == ("LFE5U-85F-8", "ecp5")
    assert 0.5 * luts < best["luts"] and all(x["luts"] <= 0.9 * luts for x in report["designs"])
    assert ropewalk.load_design(best["config"]).cost("ecp5").luts == pytest.approx(best["luts"], abs=3)
    assert "no design fits LFE5U-12F-8" in cli("explore", "config.json", "--tokens", 1, "--part", "12F").err


@pytest.mark.parametrize(
    ("row", "spacetime", "cause"),
    [
        ("stem,66,66,3,3,3,32,1", {"space": {"o": 4, "i": 8}, "latency": {"c": 16}}, "62% of the lanes are idle"),
        ("thin,66,66,1,1,64,1,1", {"space": {"c": 16}, "latency": {"r": 16}}, "wasted beats"),
    ],
)
def test_a_bottleneck_names_idle_lanes_and_wasted_beats(row, spacetime, cause):
    Path("net.csv").write_text(row)
    kernel = ropewalk.load_workload("net.csv").kernel.model_dump(exclude_unset=True)
    tile = {"o": 4, "r": 16, "c": 16, "i": spacetime["space"].get("i", 2), "p": 3, "q": 3}
    keys = {"name": "d", "kernel": kernel, "spacetime": spacetime | {"tile": tile}, "interface": "axi"}
    assert cause in ropewalk.build_design(ropewalk.parse_config(keys)).explain()["bottleneck"]


@pytest.mark.parametrize(
    ("sources", "options", "cause"),
    [
        (["config.json"], {"tokens": 9, "context": 8}, "counts the 9 --tokens too"),
        (["config.json"], {"context": 0}, "--context: expected a number from 1"),
        (["config.json"], {"tokens": 1, "weights": "int8"}, "int8 has no scale"),
        (["config.json"], {"tokens": 1, "shapes": {"x": [1]}}, "--shape is for an ONNX file"),
        (["gemm"], {"context": 8}, "--context is for a model"),
        (["gemm", "missing.onnx"], {}, "missing.onnx: cannot read it"),
        ([], {}, "give 1 to 16 workloads"),
    ],
)
def test_options_that_suit_no_workload_are_refused(sources, options, cause):
    saved(LLAMA)
    with pytest.raises(InputError, match=cause):
        ropewalk.load_workload(sources, **options)


@pytest.mark.parametrize(("options", "cause"), [([], "give --pes"), (["--part", "hx8k"], "ECP5 and Xilinx parts")])
def test_a_search_needs_a_size(cli, options, cause):
    outcome = cli("explore", "gemm", *options)
    assert outcome.status == 2 and cause in outcome.err
