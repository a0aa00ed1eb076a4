import gguf
import numpy as np
import pytest
from language_models import (
    CORPUS,
    IN_BLOCKS,
    error,
    exact_logits,
    in_f32,
    logits,
    prompt,
    read_model,
    tokenizer,
    write_gguf,
    write_model,
)

import ropewalk
from ropewalk import InputError
from ropewalk.importers.language.gguf_text import read_text
from ropewalk.importers.language.text import Text


def written(folder, family, kind, extra=None, **changes):
    """The file, and a function that gives the logits of the values that it holds."""
    config, tensors = read_model(write_model(folder / "model", family, **IN_BLOCKS | changes))
    held = write_gguf(folder / "model.gguf", config, tensors, kind, extra)
    return folder / "model.gguf", lambda ids: exact_logits(config, held, ids)


@pytest.mark.parametrize(("family", "changes"), [("llama", {}), ("qwen2", {}), ("qwen3", {"head_dim": 32})])
def test_a_file_of_floats_gives_the_logits_of_float64(family, changes, tmp_path):
    path, exact = written(tmp_path, family, lambda name: "BF16" if "ffn" in name else "F16", **changes)
    model = ropewalk.compile_model(path, tmp_path / "out", **in_f32())
    assert error(logits(model, prompt(40)), exact(prompt(40))) < 2e-5


@pytest.mark.xdist_group("chat")
def test_blocks_are_kept_bit_for_bit_though_layers_differ_in_type(tmp_path):
    def kind(name):
        return "Q4_0" if name.startswith(("blk.0", "blk.3", "token")) else "Q8_0"

    path, exact = written(tmp_path, "llama", kind, num_hidden_layers=5)
    model, ids = ropewalk.compile_model(path, tmp_path / "out"), prompt(5)
    assert all(x.data.tobytes() in model.weights.tobytes() for x in gguf.GGUFReader(path).tensors)
    assert logits(model, ids, "rtl").tobytes() == logits(model, ids).tobytes()
    assert error(logits(model, ids), exact(ids)) < 0.05


def test_a_type_that_we_lack_becomes_q8_0_with_a_notice(tmp_path, caplog):
    path, exact = written(tmp_path, "qwen2", lambda name: "Q5_1" if name == "output.weight" else "Q8_0")
    model = ropewalk.compile_model(path, tmp_path / "out", weights="q4_0")
    assert "Q5_1 to q8_0" in caplog.text and "output.weight" in caplog.text
    assert error(logits(model, prompt(9)), exact(prompt(9))) < 0.03


def test_the_tokenizer_and_the_template_are_the_files(tmp_path):
    model = ropewalk.compile_model(written(tmp_path, "llama", lambda _: "Q8_0")[0], tmp_path / "out")
    assert model.text.encode(CORPUS) == tokenizer().encode(CORPUS).ids
    assert model.text.decode(model.text.encode("né 😀")) == "né 😀"
    assert model.text.encode("Hi", chat=True) == tokenizer().encode("<s>user: Hi</s><s>assistant:").ids
    assert model.manifest.language.end_ids == [1]


def test_sentencepiece_joins_the_best_pair_first_and_falls_back_on_bytes():
    tokens = ["<unk>", "<s>", "<0xC3>", "<0xA9>", "▁", "a", "b", "c", "ab", "bc", "▁a"]
    keys = {"model": "llama", "tokens": tokens, "scores": [0] * 8 + [-3, -1, -2], "bos_token_id": 1}
    text = read_text({f"tokenizer.ggml.{key}": x for key, x in (keys | {"token_type": [2, 3, 6, 6]}).items()})
    ids = text.encode("abc é")
    assert [tokens[n] for n in ids] == ["<s>", "▁a", "bc", "▁", "<0xC3>", "<0xA9>"] and text.decode(ids) == "abc é"
    assert text.added(ids, [2, 10]) == "\ufffd a" and text.added(ids, [10]) == " a"


def test_a_template_sees_what_it_would_in_transformers():
    template = (
        "{% if tools is not none %}tools{% endif %}{% generation -%} {{ messages[0].content }}{% endgeneration %}"
    )
    assert Text(tokenizer().to_str(), template, {}).encode("Hi", chat=True) == tokenizer().encode("Hi").ids


@pytest.mark.parametrize(
    ("extra", "message"),
    [({"sliding_window": 16}, "window allows"), ({"rope_scaling_attn_factors": 2.0}, "attn_factor")],
)
def test_keys_that_change_attention_are_not_ignored(extra, message, tmp_path):
    with pytest.raises(InputError, match=message):
        ropewalk.compile_model(written(tmp_path, "qwen2", lambda _: "Q8_0", extra)[0], tmp_path / "out")


def test_an_unknown_tokenizer_leaves_prompts_to_be_given_as_ids(tmp_path, caplog):
    path, _ = written(tmp_path, "llama", lambda _: "Q8_0", {"tokenizer_pre": "new"})
    with ropewalk.Runtime(ropewalk.compile_model(path, tmp_path / "out"), on="model") as runtime:
        assert "--ids" in caplog.text and len(list(runtime.generate([5], 1))) == 1
        with pytest.raises(InputError, match="without a tokenizer"):
            runtime.generate("text", 1)


@pytest.mark.parametrize("kept", [0, 3, 20, 700, 9000, -40])
def test_a_truncated_file_is_refused(kept, tmp_path):
    path, _ = written(tmp_path, "llama", lambda _: "Q8_0")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"model\.gguf: is truncated"):
        ropewalk.compile_model(path, tmp_path / "out")


def test_a_missing_tensor_and_an_unknown_family_are_named(tmp_path):
    config, tensors = read_model(write_model(tmp_path / "model", "llama"))
    del tensors["model.layers.1.self_attn.v_proj.weight"]
    for family, message in (("llama", r"blk\.1\.attn_v\.weight is missing"), ("gemma", 'family "gemma"')):
        write_gguf(tmp_path / "model.gguf", config | {"model_type": family}, tensors, lambda _: "F32")
        with pytest.raises(InputError, match=message):
            ropewalk.compile_model(tmp_path / "model.gguf", tmp_path / "out")


def test_rope_factors_divide_the_frequencies(tmp_path):
    config, tensors = read_model(write_model(tmp_path / "model", "llama"))
    write_gguf(tmp_path / "a.gguf", config, tensors | {"rope_freqs.weight": np.full(7, 4, "f4")}, lambda _: "F32")
    model = ropewalk.compile_model(tmp_path / "a.gguf", tmp_path / "out", **in_f32())
    exact = exact_logits(config | {"rope_scaling": {"factor": 4}}, tensors, prompt(20))
    assert error(logits(model, prompt(20)), exact) < 2e-5
