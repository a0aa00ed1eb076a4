import json
from math import prod
from pathlib import Path

import pytest

import ropewalk
from ropewalk.base.errors import InputError
from ropewalk.explore.exploration import explore_designs
from ropewalk.explore.readers import load_workload
from ropewalk.importers.workload import Layer

SAMPLES = Path(__file__).parents[3] / "shared" / "data"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the samples are not part of the project")

HEADER = "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, Strides,\n"
CONVOLUTIONS = HEADER + "stem, 12, 9, 3, 2, 4, 8, 2,\nDP1, 5, 6, 3, 3, 8, 1, 1,\n"
PRODUCTS = "Layer,M,N,K,\nup,2,3,4,\ndown,5,6,7,\n"
LLAMA = {"model_type": "llama", "hidden_size": 24, "num_attention_heads": 4, "num_key_value_heads": 2}
LLAMA |= {"intermediate_size": 40, "num_hidden_layers": 3, "vocab_size": 100}
MIXTRAL = LLAMA | {"model_type": "mixtral", "num_local_experts": 4, "num_experts_per_tok": 2}
RESAVED = {
    "no trailing commas": lambda text: "\n".join(line.rstrip(", ") for line in text.splitlines()),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n"),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "no header": lambda text: "\ufeff" + text.split("\n", 1)[1],
    "title": lambda text: "My network\n" + text,
    "title with a number": lambda text: "Version,2\n" + text,
    "comments": lambda text: "# mine\n" + text.replace("\n", "\n# first, of 2\n"),
    "notes": lambda text: text.replace(",\n", ",#note, of 2, 3\n").replace("#note, of 2, 3", "", 1),
    "notes with no comma": lambda text: text.split("\n", 1)[1].replace(",\n", " # note\n"),
    "dense": lambda text: text.replace(",\n", ",1:1,\n"),
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, name="net.csv", **options):
        if isinstance(content, dict):
            content, name, options = json.dumps(content), "config.json", {"tokens": 5} | options
        Path(name).write_bytes(content.encode())
        return load_workload(name, **options)

    return run


def sizes(workload):
    return {layer.name: (*layer.loops.values(), layer.repeats) for layer in workload.layers}


def test_a_config_is_one_layer_with_its_bus(load):
    shipped = load_workload("conv_axi", overrides=["kernel.strides.s=[2, 1]"])
    assert shipped.layers == (Layer("conv_axi", {"o": 8, "r": 7, "c": 7, "i": 8, "p": 3, "q": 3}, {"s": 2}),)
    assert shipped.bus.width == 64
    kernel = "kernel: {loops: {i: 2, k: 3}, body: 'y[i] += A[i, k] * x[k]', types: {A: f16, x: f16, y: f32}}\n"
    assert sizes(load(kernel, "mv.yaml")) == sizes(load(kernel + "spacetime: {no: 1}", "mv.yaml")) == {"mv": (2, 3, 1)}


def test_convolutions_share_one_kernel(load):
    workload = load(CONVOLUTIONS)
    assert workload.layers == (
        Layer("stem", {"o": 8, "r": 5, "c": 4, "i": 4, "p": 3, "q": 2}, {"s": 2}),
        Layer("DP1", {"o": 1, "r": 3, "c": 4, "i": 1, "p": 3, "q": 3}, {"s": 1}, repeats=8),
    )
    assert (list(workload.kernel.loops), workload.kernel.strides) == (list("orcipq"), {"s": [2, 1]})
    assert workload.notes[0].endswith("does not divide: stem")
    plain = load(CONVOLUTIONS.replace("8, 2,", "8, 1,"))
    assert plain.kernel.body == "Y[r, c, o] += X[r + p, c + q, i] * W[o, p, q, i]"
    assert plain.kernel.strides == plain.layers[0].strides == {}


@pytest.mark.parametrize("change", RESAVED)
@pytest.mark.parametrize("text", [CONVOLUTIONS, PRODUCTS], ids=["convolutions", "products"])
def test_a_topology_saved_another_way_is_the_same(load, text, change):
    assert load(RESAVED[change](text)) == load(text)


def test_a_layer_that_is_commented_out_is_not_counted_in_silence(load):
    with pytest.raises(InputError, match="line 3: starts with # like a comment"):
        load(PRODUCTS.replace("down", "# down"))


@pytest.mark.parametrize("header", ["", HEADER], ids=["by place", "by title"])
@pytest.mark.parametrize(
    ("end", "notes"),
    [
        ("#note", ()),
        ("1:1,,# 2, 3", ()),
        ("first 3x3", ("the text after the last value is not read: a",)),
        ("1:1,,stem", ("the text after the last value is not read: a",)),
    ],
)
def test_a_note_may_end_a_row(load, header, end, notes):
    workload = load(f"{header}a,6,6,3,3,2,4,1,{end}")
    assert ([prod(layer.loops.values()) for layer in workload.layers], workload.notes) == ([1152], notes)


def test_a_hash_in_a_name_or_a_title_is_no_note(load):
    assert sizes(load("# M,# N,# K,Layer\n1,2,3,block #1,#note\n")) == {"block #1": (1, 2, 3, 1)}


@pytest.mark.parametrize("header", ["", "Layer,M,N,K,\n", "name,rows,columns,depth\n"])
def test_rows_that_hold_only_a_title_are_skipped_with_a_notice(load, header):
    workload = load(f"{header}Encoder,\nup,2,3,4,\n,Block 2,,\ndown,5,6,7,\n```")
    assert workload.layers == load(PRODUCTS).layers
    assert workload.notes == ("rows that hold only a title are skipped: Encoder, Block 2, ```",)


def test_one_filter_without_dp_counts_as_dense_with_a_notice(load):
    workload = load(HEADER + "dw,5,5,3,3,8,1,1\nDP,5,5,3,3,8,1,1\nmask,5,5,1,1,8,1,1\nblur,5,5,3,3,1,1,1\n")
    assert sizes(workload)["dw"] == (1, 3, 3, 8, 3, 3, 1)
    (note,) = workload.notes
    assert "count as dense" in note and note.endswith("put DP in the name: dw")


def test_a_long_topology_is_explored(cli):
    Path("long.csv").write_text("".join(f"x{n},{1 + n % 2},2,2\n" for n in range(1103)))
    workload = load_workload("long.csv")
    exploration = explore_designs(workload, 1, top=1)
    assert exploration.network.iterations == 552 * 4 + 551 * 8
    assert [row["name"] for row in exploration.layers(exploration.ranked[0])] == [f"x{n}" for n in range(1103)]


def test_a_config_that_lists_its_quantized_layers_is_read_by_both_commands(load):
    plain = load(LLAMA).layers, ropewalk.import_config("config.json")
    names = [f"model.layers.{n}.mlp.experts.down_proj" for n in range(72_000)]
    workload = load(LLAMA | {"quantization_config": {"ignore": names}})
    assert Path("config.json").stat().st_size > 3_000_000
    assert (workload.layers, ropewalk.import_config("config.json")) == plain


def test_names_titles_and_sparsity(load):
    workload = load('K,Layer,M,N,FLOPs\n4,"a, ""b""; c",2,3.0,48,2:4\n')
    assert sizes(workload) == {'a, "b"; c': (2, 3, 4, 1)}
    for note, part in zip(workload.notes, ("by their titles", "not read: FLOPs", "count as dense"), strict=True):
        assert part in note


def test_a_name_is_one_line_of_text(load):
    assert sizes(load('"e\u0301\n\x1b[2J",1,2,3\n,4,5,6')) == {"\u00e9 [2J": (1, 2, 3, 1), "line 3": (4, 5, 6, 1)}


def test_overrides_reach_every_kind(load):
    topology = load(PRODUCTS, overrides=["kernel.types.A=int16", "bus.width=256"])
    assert (topology.kernel.types, topology.bus.width) == ({"A": "int16", "B": "int8", "C": "int32"}, 256)
    assert load(LLAMA, overrides=["kernel.types={X: int8, W: int4, Y: int32}"]).kernel.types["W"] == "int4"


def test_a_model_is_its_matrix_products(load):
    workload = load(LLAMA)
    assert sizes(workload) == {
        "q_proj, o_proj": (5, 24, 24, 6),
        "k_proj, v_proj": (5, 12, 24, 6),
        "attention scores": (5, 5, 6, 12),
        "attention values": (5, 6, 5, 12),
        "gate_proj, up_proj": (5, 40, 24, 6),
        "down_proj": (5, 24, 40, 3),
        "lm_head": (5, 100, 24, 1),
    }
    assert (workload.name, workload.kernel.types) == ("llama", {"X": "bf16", "W": "bf16", "Y": "f32"})
    assert load({"text_config": LLAMA, "torch_dtype": "float16"}).kernel.types["W"] == "f16"


@pytest.mark.parametrize(("tokens", "loads"), [(1, {1: 2}), (4, {2: 4}), (5, {3: 2, 2: 2})])
def test_experts_share_the_tokens_evenly(load, tokens, loads):
    layers = load(MIXTRAL, tokens=tokens).layers
    assert {x.loops["t"]: x.repeats / 3 for x in layers if x.name.startswith("expert down_proj")} == loads
    assert len({x.name for x in layers}) == len(layers)


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        (HEADER, {}, "net.csv: has no layers"),
        (PRODUCTS + "\nx,1,2\n", {}, "net.csv: line 5: K is missing"),
        (PRODUCTS + "x,1,024,2,3\n", {}, 'line 4: column 5: "3" is one value too many'),
        (PRODUCTS + "x,1.000,2,3\n", {}, "line 4: M: expected a whole number"),
        (PRODUCTS + "Total,7,9,11\n", {}, 'line 4: "Total" looks like a row of totals'),
        ("M,N,K\n1,2,3\n", {}, "net.csv: the header has no column for the layers' names"),
        ("x,2,-3,4\n", {}, "line 1: N: expected a whole number"),
        ("Layer,M,N,K\nx,a,b,c\ny,1,2,3\n", {}, "line 2: M: expected a whole number"),
        ("x,1,2,3,4\n", {}, "line 1: has 4 values"),
        (PRODUCTS + '"x,1,2,3\ny,1,2,3\n', {}, "line 4: M is missing"),
        (HEADER + "x,2,9,3,3,1,1,1", {}, "line 2: the 3x3 filter is larger than the 2x9 input"),
        (PRODUCTS + "x;1;2;3\n", {}, "line 4: M is missing"),
        (PRODUCTS + "x 1 2 3\n", {}, "line 4: M is missing"),
        (PRODUCTS + "x,1,2,#3\n", {}, "line 4: K is missing"),
        ("Encoder,\nDecoder,\n", {}, "has no layers"),
        pytest.param("x,1,2,3\n" * 10001, {}, "10,001 layers are past the limit", id="layers"),
        pytest.param("x,1,2,3\n" * 70000, {}, "larger than the limit of 512 KiB", id="bytes"),
        (PRODUCTS, {"tokens": 8}, "--tokens is for a model"),
        (PRODUCTS, {"overrides": ["kernel.loops.i=9"]}, "takes its sizes from the file"),
        (PRODUCTS, {"overrides": ["kernel.types.X=int8"]}, 'no tensor named "X"'),
        (PRODUCTS, {"overrides": ["spacetime.pack=true"]}, "the search chooses the array"),
        pytest.param("[" * 100_000, {"name": "config.json", "tokens": 1}, "nest too deeply", id="deep"),
        ("rope: {}", {"name": "r.yaml"}, "rope has no one array to choose"),
        (LLAMA, {"tokens": None}, "config.json: .* add --tokens"),
        (LLAMA, {"tokens": 0}, "--tokens: expected a number from 1"),
        (LLAMA | {"model_type": "mamba"}, {}, 'the layers of "mamba" are not known'),
        (LLAMA | {"vocab_size": None}, {}, "vocab_size: this key is missing"),
        (LLAMA | {"layer_types": ["conv"] * 3}, {}, 'layer_types: "conv" is not known'),
        (MIXTRAL | {"num_experts_per_tok": 5}, {}, "5 is more than the 4 experts"),
        (MIXTRAL | {"model_type": "llama"}, {}, "num_local_experts: .* no experts"),
    ],
)
def test_refusals_name_the_cause(load, content, options, reason):
    with pytest.raises(InputError, match=reason):
        load(content, **options)


@needs_samples
def test_scalesims_own_files_load(load):
    counts = {"Resnet18": 21, "alexnet": 5, "gpt2": 6, "mobilenet": 27, "vit_s": 5, "yolo_tiny": 9}
    for name, count in counts.items():
        text = (SAMPLES / "scalesim" / f"{name}.csv").read_text()
        assert len(load(text).layers) == count
        assert all(load(change(text)) == load(text) for change in RESAVED.values())
    depthwise = "put DP in the name: Conv2, Conv4, Conv6, Conv8, Conv10 and 8 more"
    assert load_workload(SAMPLES / "scalesim" / "mobilenet.csv").notes[0].endswith(depthwise)
    for name, space in {
        "eyeriss": {"k": 12, "j": 14},
        "scale": {"k": 32, "j": 32},
        "google": {"i": 64, "j": 64},
    }.items():
        assert ropewalk.import_config(SAMPLES / "scalesim" / f"{name}.cfg").spacetime.space == space


@needs_samples
@pytest.mark.parametrize(
    ("name", "depth", "parameters"),
    [
        ("smollm2-135m-instruct", 30, 134.5e6),
        ("pythia-70m", 6, 70.43e6),
        ("qwen3-0.6b", 28, 596e6),
        ("phi-4-multimodal-longrope", 32, 3.836e9),
        ("gpt-j-6b", 28, 6.051e9),
        ("llama-3.1-8b", 32, 8.03e9),
        ("gpt-oss-20b", 24, 20.91e9),
        ("qwen3.5-27b", 64, 26.9e9),
        ("deepseek-v3", 61, 671e9),
    ],
)
def test_weights_add_up_to_the_models_size(load, name, depth, parameters):
    keys = json.loads((SAMPLES / "model-configs" / f"{name}.json").read_text())
    # Two of the samples are cut to one block.
    keys |= {key: depth for key in ("n_layer", "num_hidden_layers") if key in keys}
    layers = sizes(load(keys, tokens=1001))
    weights = sum(prod(x[1:]) for layer, x in layers.items() if not layer.startswith("attention"))
    embedding = 0 if keys["tie_word_embeddings"] else prod(layers["lm_head"][1:])
    assert weights + embedding == pytest.approx(parameters, rel=1e-3)
