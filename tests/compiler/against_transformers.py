"""Compiled models against transformers itself. `make regress` runs this file."""

import numpy as np
import pytest
import torch
from language_models import CONFIGS, IN_BLOCKS, error, in_f32, logits, prompt, read_model, write_gguf, write_model
from safetensors.numpy import save_file
from transformers import AutoModelForCausalLM

import ropewalk

TRAINED = {"factor": 4.0, "original_max_position_embeddings": 25}
VARIANTS = [
    *((family, {}) for family in CONFIGS),
    ("llama", {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": False, "shards": 3}),
    ("llama", {"rope_scaling": {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0} | TRAINED}),
    ("qwen2", {"rope_scaling": {"rope_type": "yarn"} | TRAINED}),
    ("gpt2", {"scale_attn_by_inverse_layer_idx": True, "activation_function": "relu"}),
    ("gpt_neox", {"use_parallel_residual": False}),
]


def theirs(ids, folder):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        return model(torch.tensor([ids])).logits[0].numpy()


@pytest.mark.parametrize(("family", "changes"), VARIANTS)
def test_a_folder_gives_transformers_logits(family, changes, tmp_path):
    source, ids = write_model(tmp_path / "model", family, **changes), prompt(70)
    wanted = theirs(ids, source)
    assert error(logits(ropewalk.compile_model(source, tmp_path / "f32", **in_f32()), ids), wanted) < 2e-5
    model = ropewalk.compile_model(source, tmp_path / "q8_0")
    found = logits(model, ids, "rtl")
    assert error(found, wanted) < 0.06 and np.array_equal(found, logits(model, ids))


@pytest.mark.parametrize("family", ["llama", "qwen2", "qwen3"])
@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0", "Q5_0"])
def test_a_gguf_file_gives_transformers_logits_of_the_values_that_gguf_reads(family, kind, tmp_path):
    source, ids = write_model(tmp_path / "model", family, **IN_BLOCKS, head_dim=16), prompt(40)
    save_file(write_gguf(tmp_path / "a.gguf", *read_model(source), lambda _: kind), source / "model.safetensors")
    model = ropewalk.compile_model(tmp_path / "a.gguf", tmp_path / "out")
    found = logits(model, ids, "rtl")
    assert error(found, theirs(ids, source)) < 0.05 and np.array_equal(found, logits(model, ids))
