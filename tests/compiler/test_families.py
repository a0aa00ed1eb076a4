"""Tiny models of every family, from their files to their logits."""

import json

import numpy as np
import pytest
from language_models import CONFIGS, error, exact_logits, in_f32, logits, prompt, read_model, write_model
from safetensors.numpy import save_file

import ropewalk
from ropewalk import InputError

VARIANTS = [
    *((family, {}) for family in CONFIGS),
    ("llama", {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": False, "shards": 3}),
    ("llama", {"rope_scaling": {"rope_type": "linear", "factor": 4.0}, "num_hidden_layers": 5}),
    ("llama", {"partial_rotary_factor": 0.5, "head_dim": 16}),
    ("gpt_neox", {"use_parallel_residual": False}),
]


@pytest.mark.parametrize(("family", "changes"), VARIANTS)
def test_with_f32_arrays_the_logits_are_those_of_float64(family, changes, tmp_path):
    source, ids = write_model(tmp_path / "model", family, **changes), prompt(70)
    model = ropewalk.compile_model(source, tmp_path / "out", **in_f32())
    assert error(logits(model, ids), exact_logits(*read_model(source), ids)) < 2e-5


@pytest.mark.xdist_group("chat")
@pytest.mark.parametrize("family", CONFIGS)
def test_the_rtl_gives_the_models_bits_which_are_near_float64(family, tmp_path):
    source, ids = write_model(tmp_path / "model", family), prompt(67)
    model = ropewalk.compile_model(source, tmp_path / "out")
    found = logits(model, ids, "rtl")
    assert found.tobytes() == logits(model, ids).tobytes()
    assert error(found, exact_logits(*read_model(source), ids)) < 0.04


@pytest.mark.parametrize("family", CONFIGS)
def test_the_cache_gives_the_bits_of_one_whole_pass(family, tmp_path):
    model = ropewalk.compile_model(write_model(tmp_path / "model", family, eos_token_id=None), tmp_path / "out")
    with ropewalk.Runtime(model, on="model") as runtime:
        ids, rows = prompt(29), []
        for token in runtime.generate(ids.copy(), 40):
            ids.append(token.id)
            rows.append(runtime._read("logits", 1)[0])
        whole = runtime.infer(ids[:-1])[28:]
    assert len(rows) > 4 and whole.tobytes() == np.array(rows).tobytes()
    assert whole.argmax(1).tolist() == ids[29:]


def test_q4_0_keeps_the_embedding_and_the_head_in_q8_0(tmp_path):
    source = write_model(tmp_path / "model", "qwen2", hidden_size=192, intermediate_size=64, vocab_size=1000)
    sizes = {x: ropewalk.compile_model(source, tmp_path / x, weights=x).manifest.weight_bytes for x in ("q8_0", "q4_0")}
    assert sizes["q8_0"] - sizes["q4_0"] == 2 * (4 * 192 + 3 * 64) * 192 // 2
    assert 0.04 < error(logits(tmp_path / "q4_0", prompt(9)), exact_logits(*read_model(source), prompt(9))) < 0.4


def test_layers_are_a_loop_and_only_the_first_can_be_kept(tmp_path):
    source = write_model(tmp_path / "model", "llama", num_hidden_layers=9)
    few, all_ = (ropewalk.compile_model(source, tmp_path / str(n), layers=n, **in_f32()) for n in (4, 9))
    config, tensors = read_model(source)
    assert len(all_.words) < 1.01 * len(few.words)
    assert error(logits(few, [5, 6]), exact_logits(config | {"num_hidden_layers": 4}, tensors, [5, 6])) < 2e-5


def change_tensors(change):
    return lambda folder: save_file(change(read_model(folder)[1]), folder / "model.safetensors")


def change_config(**keys):
    return lambda folder: (folder / "config.json").write_text(json.dumps(read_model(folder)[0] | keys))


def cut(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:-9])


def test_a_stored_head_counts_though_the_config_ties_it(tmp_path):
    source = write_model(tmp_path / "model", "qwen2")
    change_config(tie_word_embeddings=True)(source)
    model = ropewalk.compile_model(source, tmp_path / "out")
    assert error(logits(model, prompt(5)), exact_logits(*read_model(source), prompt(5))) < 0.04


def test_small_values_keep_their_precision_when_attention_is_spread(tmp_path):
    source, ids = write_model(tmp_path / "model", "llama", num_hidden_layers=1), prompt(100)
    gains = {"q_proj": 0, "v_proj": 2**-10, "o_proj": 2**13}
    change_tensors(lambda x: {name: y * gains.get(name.split(".")[-2], 1) for name, y in x.items()})(source)
    model = ropewalk.compile_model(source, tmp_path / "out")
    assert error(logits(model, ids), exact_logits(*read_model(source), ids)) < 0.04


UP = "model.layers.1.mlp.up_proj.weight"
SLIDING = ["sliding_attention", "full_attention"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (change_config(model_type="mamba"), 'family "mamba" cannot be compiled.*llama'),
        (change_config(use_sliding_window=True, sliding_window=16, layer_types=SLIDING), "window allows 1 to 16"),
        (change_config(hidden_act="prelu"), '"prelu" is not supported'),
        (change_config(num_key_value_heads=2), "3 heads do not fall into groups"),
        (change_config(quantization_config={"bits": 4}), "quantization_config"),
        (change_tensors(lambda x: {name: y for name, y in x.items() if name != UP}), f"{UP} is missing"),
        (change_tensors(lambda x: x | {UP: x[UP][1:]}), rf"{UP} has shape \[52, 42\].*\[53, 42\]"),
        (change_tensors(lambda x: x | {UP: x[UP].astype(np.int8)}), f"{UP} holds no floats"),
        (change_tensors(lambda x: x | {UP: x[UP] * np.nan}), f"{UP} .*not finite"),
        (cut("model.safetensors"), "model.safetensors"),
        (cut("config.json"), "config.json"),
        (cut("tokenizer.json"), "tokenizer.json"),
        (lambda x: (x / "model.safetensors").rename(x / "pytorch_model.bin"), "never from a pickle"),
    ],
)
def test_a_bad_model_is_refused_by_name_and_nothing_is_written(damage, message, tmp_path):
    damage(write_model(tmp_path / "model", "llama"))
    with pytest.raises(InputError, match=message):
        ropewalk.compile_model(tmp_path / "model", tmp_path / "out")
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize(
    ("config", "changes", "options", "message"),
    [
        ("gemm", [], {}, "needs units under a sequencer"),
        ("system", [], {}, "needs a vector unit"),
        ("chat", ["rope=null"], {}, "attn_k_rope needs a rope unit"),
        ("chat", [], {"weights": "mxfp4"}, "mxfp4, a format that the .* lacks"),
        ("chat", [], {"weights": "int8"}, "int8 has no scale"),
        ("chat", ["bus.address_bits=16"], {}, "past the address space of 65,536"),
        ("chat", ["sequencer.instructions=1024"], {}, "raise sequencer.instructions"),
        ("chat", [], {"context": 0}, "the context is 0"),
        ("chat", [], {"context": np.float64(2.5)}, "context is 2.5"),
        ("chat", [], {"layers": 3}, "the model has 2"),
    ],
)
def test_what_the_hardware_cannot_run_is_refused(config, changes, options, message, source, tmp_path):
    with pytest.raises(InputError, match=message):
        ropewalk.compile_model(source, tmp_path, design=ropewalk.load_design(config, changes), **options)
