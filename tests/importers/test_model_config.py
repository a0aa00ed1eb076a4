import json
import shlex
from pathlib import Path

import pytest
from model_configs import LLAMA, LONGROPE, SCALINGS, YARN, sample, written

import ropewalk
from ropewalk.base.errors import InputError
from ropewalk.importers.huggingface.rope import read_model_config


@pytest.fixture
def unit(from_text):
    return lambda document: from_text("config.json", json.dumps(document)).rope


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("deepseek-v3", ("bf16", "gptj", 128, 192, 64, 128, 1e4, "yarn")),
        ("gpt-j-6b", ("f32", "gptj", 16, 256, 64, 0, 1e4, None)),
        ("gpt-oss-20b", ("f32", "neox", 64, 64, None, 0, 1.5e5, "yarn")),
        ("llama-3.1-8b", ("bf16", "neox", 32, 128, None, 0, 5e5, "llama3")),
        ("phi-4-multimodal-longrope", ("bf16", "neox", 24, 128, 96, 0, 1e4, "longrope")),
        ("pythia-70m", ("f16", "neox", 8, 64, 16, 0, 1e4, None)),
        ("qwen3-0.6b", ("bf16", "neox", 16, 128, None, 0, 1e6, None)),
        ("qwen3.5-27b", ("bf16", "neox", 24, 256, 64, 0, 1e7, None)),
        ("smollm2-135m-instruct", ("bf16", "neox", 9, 64, None, 0, 1e5, None)),
    ],
)
def test_real_models(unit, name, expected):
    rope = unit(sample(name))
    sizes = (rope.shape.heads, rope.head_dim, rope.rotary_dim, rope.rotary_offset)
    assert (rope.dtype, rope.style, *sizes, rope.theta, rope.scaling and rope.scaling.rope_type) == expected


@pytest.mark.parametrize(
    "document",
    [
        LLAMA | {"rope_scaling": {"type": "linear", "factor": 2}, "rope_theta": 500, "partial_rotary_factor": 0.5},
        LLAMA | {"rope_scaling": {"rope_type": "linear", "factor": 2}, "rotary_emb_base": 500, "rotary_pct": 0.5},
        {
            "n_embd": 64,
            "n_head": 2,
            "head_dim": 16,
            "rotary_dim": 8,
            "rope_scaling": None,
            "rope_parameters": {"rope_type": "linear", "factor": 2, "rope_theta": 500},
        },
        {
            "hidden_size": 999,
            "text_config": LLAMA
            | {"rope_parameters": {"type": "linear", "factor": 2, "rope_theta": 500, "partial_rotary_factor": 0.5}},
        },
    ],
)
def test_old_and_new_spellings_give_the_same_unit(unit, document):
    rope = unit(document)
    assert (rope.head_dim, rope.rotary_dim, rope.theta, rope.shape.heads) == (16, 8, 500, 2)
    assert rope.scaling.model_dump(exclude_none=True) == {"rope_type": "linear", "factor": 2}


def test_latent_attention_rotates_the_end_of_a_head_in_neighbouring_pairs(unit):
    rope = unit(LLAMA | {"model_type": "deepseek_v3", "qk_nope_head_dim": 12, "qk_rope_head_dim": 4})
    assert (rope.head_dim, rope.rotary_offset, rope.rotary_dim, rope.style) == (16, 12, 4, "gptj")


@pytest.mark.parametrize(
    ("keys", "trained", "stretch"),
    [
        ({"rope_scaling": SCALINGS["dynamic"]}, 4096, 2.5),
        ({"rope_scaling": LONGROPE}, 256, 16),
        ({"rope_scaling": LONGROPE, "original_max_position_embeddings": 1024}, 1024, 4),
        ({"rope_scaling": SCALINGS["yarn without trained length"]}, 4096, 4),
    ],
)
def test_lengths_come_from_the_rest_of_the_file(unit, keys, trained, stretch):
    scaling = unit(LLAMA | keys).scaling
    assert (scaling.trained_length, scaling.stretch) == (trained, stretch)


@pytest.mark.parametrize("name", SCALINGS)
def test_the_written_config_reads_back_the_same(cli, name):
    source = written(LLAMA | {"rope_scaling": SCALINGS[name], "rope_theta": 1e20}, Path())
    assert cli("import", source, "-o", "config.yaml").status == 0
    assert ropewalk.load_config("config.yaml") == ropewalk.import_config(source)


def test_a_note_gives_the_options_for_the_other_type_of_layer(cli):
    layers = {"sliding_attention": {"rope_theta": 100}, "full_attention": YARN | {"rope_theta": 900}}
    notes = cli("import", written(LLAMA | {"rope_parameters": layers}, Path()), "-o", "m.yaml", "--json").json["notes"]
    full = ropewalk.load_config("m.yaml").rope
    sliding = ropewalk.load_config("m.yaml", shlex.split(notes[-1].split("sliding_attention: ")[1])[1::2]).rope
    assert (full.theta, full.scaling.rope_type, sliding.theta, sliding.scaling) == (900, "yarn", 100, None)


def test_an_unknown_model_s_pairing_is_marked_as_assumed(cli):
    source = written(LLAMA | {"model_type": "new\nname: x", "rope_theta": 10}, Path())
    assert "style: neox, ASSUMED" in cli("import", source, "-o", "m.yaml").out
    assert ropewalk.load_config("m.yaml").name == "m"


def notes_on(document):
    return "\n".join(read_model_config(json.dumps(document).encode())[1])


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        ("llama", ("neox", False, "bang", False)),
        ("minicpm3", ("neox", False, "bang", False)),
        ("nanochat", ("neox", True, "bang", False)),
        ("cohere2_moe", ("gptj", False, "once", False)),
        ("olmo2", ("neox", False, "once", True)),
        ("llama4_text", ("gptj", False, "once", True)),
    ],
)
def test_a_family_s_code_decides_pairing_direction_and_rounding(unit, family, expected):
    document = LLAMA | {"model_type": family, "dtype": "bfloat16"}
    rope = unit(document)
    assert (rope.style, rope.inverse, rope.rounding, "NOT BIT FOR BIT" in notes_on(document)) == expected
    assert "NOT BIT FOR BIT" not in notes_on(document | {"dtype": "float32"})


@pytest.mark.parametrize(
    "keys",
    [
        {"model_type": "kimi_linear", "qk_nope_head_dim": 2, "qk_rope_head_dim": 2, "mla_use_nope": True},
        {"model_type": "kimi_linear", "qk_nope_head_dim": 2, "qk_rope_head_dim": 2},
        {"model_type": "glm5_next_text"},
        {"model_type": "new", "rope_theta": 10, "mla_use_nope": True},
        {"model_type": "zamba2", "rope_theta": 10, "use_mem_rope": False},
        {"model_type": "granitemoehybrid", "rope_theta": 10, "position_embedding_type": None},
        {"qk_nope_head_dim": 2, "qk_rope_head_dim": 0},
        {"alibi": True},
        {"use_alibi": True},
        {"rotary": False},
        {"use_rope": False},
        {"use_rotary_position_embeddings": False},
        {"position_embedding_type": "nope"},
        {"position_embeddings_type": "relative"},
        {"no_rope_layers": [0, 0]},
    ],
    ids=str,
)
def test_a_model_without_rope_is_refused(keys):
    with pytest.raises(InputError, match="says that the model does not use RoPE"):
        notes_on(LLAMA | keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"mla_use_nope": False},
        {"use_rope": True},
        {"use_rope_scaling": False},
        {"use_mrope": False},
        {"no_rope_layers": []},
        {"no_rope_layers": [1, 0]},
        {"indexer_use_rope": False},
    ],
    ids=str,
)
def test_flags_that_leave_rope_on_change_nothing(unit, keys):
    assert unit(LLAMA | keys) == unit(LLAMA)


@pytest.mark.parametrize("family", ["glm_moe_dsa", "deepseek_v32", "new"])
@pytest.mark.parametrize(
    ("key", "value"), [("indexer_rope_interleave", True), ("indexer_rope_interleave", False), ("index_rope_theta", 5)]
)
def test_the_indexer_s_keys_only_get_a_note(unit, family, key, value):
    document = LLAMA | {"model_type": family, "rope_interleave": True, key: value}
    assert (unit(document).style, unit(document).theta) == ("gptj", 10000)
    assert f"{key}: not read; it is for the indexer" in notes_on(document)


@pytest.mark.parametrize("family", ["qwen2_vl", "qwen2_5_vl_text", "new"])
@pytest.mark.parametrize(
    ("keys", "kind"),
    [
        ({"type": "mrope"}, None),
        ({"rope_type": "MRoPE"}, None),
        ({"type": "mrope", "rope_type": "default"}, None),
        ({"mrope_interleaved": True, "interleaved": True}, None),
        (YARN | {"type": "mrope"}, "yarn"),
    ],
    ids=str,
)
def test_mrope_is_plain_rope_for_text(unit, family, keys, kind):
    document = LLAMA | {"model_type": family, "head_dim": 8, "rope_scaling": keys | {"mrope_section": [2, 1, 1]}}
    rope = unit(document)
    assert (rope.style, rope.head_dim, rope.scaling and rope.scaling.rope_type) == ("neox", 8, kind)
    assert "TEXT ONLY" in notes_on(document)


def test_the_letter_case_of_a_family_and_a_type_changes_nothing(unit):
    written = unit(LLAMA | {"model_type": "Cohere", "torch_dtype": "Float16"})
    assert (written.style, written.dtype) == ("gptj", "f16")


def test_a_file_saved_on_windows_reads_the_same(unit, from_text):
    text = "\ufeff" + json.dumps(LLAMA, indent=2).replace("\n", "\r\n")
    assert from_text("CONFIG.JSON", text).rope == unit(LLAMA)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"rope_parameters": {"rope_type": "proportional"}}, 'rope_parameters: the kind "proportional" is not'),
        ({"rope_scaling": {"factor": 2}}, '"factor"; set rope_type to one of linear'),
        ({"rope_scaling": {"interleaved": True}}, 'does not support "interleaved"'),
        ({"rope_parameters": {"full_attention": {}, "local": {"type": "ntk"}}}, 'local: the kind "ntk" is not'),
        ({"rope_scaling": LONGROPE | {"long_mscale": 1.2}}, 'does not support "long_mscale"'),
        ({"rope_scaling": LONGROPE, "rotary_pct": 0.5}, "short_factor has 8 entries, but 4 pairs"),
        ({"rope_scaling": "linear"}, "rope_scaling: expected keys"),
        ({"rope_scaling": YARN, "rope_parameters": LONGROPE}, "rope_parameters and rope_scaling disagree"),
        ({"rope_ratio": 500}, "rope_ratio: this key is not supported"),
        ({"use_dynamic_ntk": True}, "use_dynamic_ntk: this key is not supported"),
        ({"rope_interleaved": True}, "whatever this key says"),
        ({"model_type": "gpt2"}, "no RoPE settings"),
        ({"rope_theta": "1e4"}, "rope_theta: expected a number"),
        ({"rope_theta": float("nan")}, "rope_theta: expected a number"),
        ({"rotary_dim": 8, "rotary_pct": 0.25}, "disagree on how many"),
        ({"rotary_dim": 18}, "rotates 18 elements"),
        ({"num_attention_heads": 3}, "32 / 3 is no whole number"),
        ({"num_attention_heads": None}, "num_attention_heads: this key is missing"),
        ('{"rope_theta": 1,\n}', "line 2, column 1: not JSON"),
        ('```json\n{"rope_theta": 1}\n```', "Markdown fence"),
        ("\n", "the file is empty"),
        ('{"rope_theta": 1, "rope_theta": 2}', "repeated"),
        ("[]", "expected keys and values"),
        pytest.param("[" * 100_000, "too deeply", id="deep"),
    ],
)
def test_refusals_name_the_cause(cli, change, reason):
    Path("config.json").write_text(change if isinstance(change, str) else json.dumps(LLAMA | change))
    outcome = cli("import", "config.json", "-o", "m.yaml")
    assert reason in outcome.err
    assert (outcome.status, "config.json: " in outcome.err, Path("m.yaml").exists()) == (2, True, False)
