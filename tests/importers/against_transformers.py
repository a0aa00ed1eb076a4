"""Imported configs against transformers itself. `make regress` runs this file; with -s it prints the differences."""

import copy
import re
from importlib import import_module

import numpy as np
import pytest
import torch
from model_configs import LLAMA, LONGROPE, SCALINGS, YARN, sample, written
from support import check
from transformers import CONFIG_MAPPING, AutoConfig, AutoModel

import ropewalk
from ropewalk.base.errors import InputError
from ropewalk.dtypes import BF16, F16, F32
from ropewalk.explore.readers import load_workload
from ropewalk.importers.configs import import_file
from ropewalk.importers.huggingface.families import FAMILIES
from ropewalk.models.tables import attention_factor, frequencies, rope_tables

MODELS = ["deepseek-v3", "gpt-j-6b", "gpt-oss-20b", "llama-3.1-8b", "phi-4-multimodal-longrope", "pythia-70m"]
MODELS += ["qwen3-0.6b", "qwen3.5-27b", "smollm2-135m-instruct"]
LENGTHS = [256, 257, 4096, 4097, 131072]
TORCH_TYPES = {F32: torch.float32, F16: torch.float16, BF16: torch.bfloat16}
PLAIN = {"rope_type": "default", "rope_theta": 50.0}
ROTATING = [name for name, family in FAMILIES.items() if family.style]
# What these families need beside two sizes, before transformers accepts them.
NEEDED = {
    "granitemoehybrid": {"position_embedding_type": "rope"},
    "glm4v": {"partial_rotary_factor": 0.5},
    "glm_ocr": {"partial_rotary_factor": 0.5},
    "glm5_next": {"num_key_value_heads": 8},
}
# Transformers' default sizes for these do not make a model.
SIZES = {
    "ministral": {"head_dim": 128},
    "nemotron": {"num_key_value_heads": 8},
    "glm4_moe": {"head_dim": 128},
    "deepseek_v2": {"num_experts_per_tok": 6},
}


def own_name(family):
    """What transformers calls the family's text model. Phi-4-multimodal's file names the code published with it."""
    return f"{family}_text" if f"{family}_text" in CONFIG_MAPPING else family.replace("phi4mm", "phi4_multimodal")


class Theirs:
    """A model's own config class, rotary module and apply function."""

    def __init__(self, document):
        keys = copy.deepcopy(document)
        model_type = keys.pop("model_type") if "text_config" in keys else own_name(keys.pop("model_type"))
        self.config = AutoConfig.for_model(model_type, **keys).get_text_config()
        self.code = import_module(type(self.config).__module__.replace(".configuration_", ".modeling_"))

    def module(self):
        (name,) = (name for name in vars(self.code) if name.endswith("RotaryEmbedding") and "Vision" not in name)
        return getattr(self.code, name)(self.config)

    def waves(self, positions, dtype=torch.float32):
        """What the model hands to its apply function, and the module that made it."""
        if hasattr(self.code, "create_sinusoidal_positions"):
            self.config.n_positions = int(positions.max()) + 1
            return self.module()(torch.zeros(1, dtype=dtype), torch.tensor(positions)[None])[::-1], None
        module, ids = self.module(), torch.tensor(positions)[None]
        layer = [name for name in ("full_attention", "sliding_attention") if self.config.rope_parameters.get(name)][:1]
        ids = ids.expand(3, 1, -1) if hasattr(module, "mrope_section") else ids
        return module(torch.zeros(1, dtype=dtype), ids, *layer), module

    def tables(self, positions, pairs):
        """sin and cos in f32, with one column for each pair."""
        waves, _ = self.waves(positions)
        cos, sin = (waves.real, waves.imag) if torch.is_tensor(waves) else waves
        # Some families repeat each column, and others the whole row.
        columns = slice(0, None, 2) if torch.equal(sin[..., 0], sin[..., 1]) else slice(pairs)
        return sin[0, :, columns].numpy(), cos[0, :, columns].numpy()

    def rotate(self, x, positions):
        """x is [seq, heads, head_dim]. Each model's attention cuts out the part that rotates in its own way."""
        code, y = self.code, x.clone()
        waves, module = self.waves(positions, x.dtype)
        if module is None:
            part = y[None, ..., : self.config.rotary_dim]
            part[:] = code.apply_rotary_pos_emb(part, *waves[::-1])
            return y
        part = y.transpose(0, 1)[None, ..., getattr(self.config, "qk_nope_head_dim", 0) :]
        if self.config.model_type == "llama4_text":
            y[None] = code.apply_rotary_emb(x[None], x[None], waves)[0]
        elif self.config.model_type == "deepseek_v2":
            part[:] = code.apply_rotary_emb(part, part, waves)[0]
        elif hasattr(code, "apply_rotary_pos_emb_interleave") and getattr(self.config, "rope_interleave", True):
            # It leaves the pairs' first elements before their second ones, in queries and keys alike.
            halves = code.apply_rotary_pos_emb_interleave(part, part, *waves)[0].chunk(2, -1)
            part[..., 0::2], part[..., 1::2] = halves
        else:
            if self.config.model_type in ("phi", "persimmon", "stablelm"):
                part = part[..., : waves[0].shape[-1]]
            part[:] = code.apply_rotary_pos_emb(part, part, *waves)[0]
        return y


def ulps(ours, theirs, element=F32):
    """How many representable values apart they are."""
    sign = 1 << (element.bits - 1)
    a, b = (element.to_bits(values.astype(element.storage)).astype(np.int64) for values in (ours, theirs))
    return np.abs(np.where(a & sign, sign - a, a) - np.where(b & sign, sign - b, b))


def compare_tables(document, folder):
    rope, theirs = ropewalk.import_config(written(document, folder)).rope, Theirs(document)
    size, gain = rope.rotary_dim or rope.head_dim, attention_factor(rope.scaling)
    worst = dict.fromkeys(["frequency", "pairs with another frequency", "f32", "f16", "bf16", "absolute"], 0)
    for length in LENGTHS:
        positions = np.unique(np.linspace(0, length - 1, 200).astype(np.int64))
        ours = frequencies(size, rope.theta, rope.scaling, length)
        _, module = theirs.waves(positions)
        apart = np.zeros(size // 2, int)
        if module is not None:
            apart = ulps(ours, module.inv_freq.numpy())
            assert np.float32(gain) == np.float32(module.attention_scaling)
        found = {"frequency": apart.max(), "pairs with another frequency": np.count_nonzero(apart)}
        for element, dtype in TORCH_TYPES.items():
            (cos, sin), _ = theirs.waves(positions, dtype)
            wanted = torch.stack([sin, cos])[:, 0, :, : size // 2].float().numpy()
            tables = np.stack(rope_tables(positions, size, rope.theta, element, rope.scaling))
            found[element.name] = ulps(tables, wanted, element)[..., apart == 0].max()
            if element is F32:
                # A frequency's last bit grows with the position; the angle's own rounding adds one more.
                angles = np.outer(positions, ours)
                assert (np.abs(tables - wanted) <= gain * 2**-23 * (2 + angles * (apart + 1) * (apart > 0))).all()
                found["absolute"] = np.abs(tables - wanted).max()
        worst = {key: max(value, found[key]) for key, value in worst.items()}
    print(", ".join(f"{key} {value:.2g}" for key, value in worst.items()))
    assert worst["frequency"] <= 2
    assert worst["f32"] <= (1 if gain == 1 else 2)
    assert max(worst["f16"], worst["bf16"]) <= 1


@pytest.mark.parametrize("name", MODELS)
def test_tables_of_real_models(name, tmp_path):
    compare_tables(sample(name), tmp_path)


@pytest.mark.parametrize("head_dim", [16, 128])
@pytest.mark.parametrize("name", SCALINGS)
def test_tables_of_each_kind(name, head_dim, tmp_path):
    scaling = {
        key: value * (head_dim // 16) if isinstance(value, list) else value for key, value in SCALINGS[name].items()
    }
    compare_tables(LLAMA | {"head_dim": head_dim, "rope_scaling": scaling}, tmp_path)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "phi-4-multimodal-longrope"])
def test_a_file_that_transformers_has_saved_again_gives_the_same_config(name, tmp_path):
    before = ropewalk.import_config(written(sample(name), tmp_path))
    AutoConfig.from_pretrained(tmp_path).save_pretrained(tmp_path)
    assert ropewalk.import_config(tmp_path / "config.json") == before


def compare_rotation(document, folder):
    design = ropewalk.build_design(ropewalk.import_config(written(document, folder)))
    x = torch.randn(3, 1, design.section.head_dim, generator=torch.Generator().manual_seed(0))
    positions = np.array([1, 7, 300])
    ours = design.job({"x": x.numpy(), "pos_ids": positions}).expected()
    assert ours == pytest.approx(Theirs(document).rotate(x, positions).numpy(), abs=2e-4)


def smallest_file(family):
    return {"model_type": family, "hidden_size": 1024, "num_attention_heads": 8} | NEEDED.get(family, {})


@pytest.mark.parametrize("family", ROTATING)
def test_each_family_s_pairing_and_defaults(family, tmp_path):
    compare_rotation(smallest_file(family), tmp_path)


def rotate_on_their_tables(config, theirs, x, positions):
    """The golden model on torch's sines, which differ from ours in the last bit of an f32."""
    design = ropewalk.build_design(config)
    tables = theirs.tables(positions, (config.rope.rotary_dim or config.rope.head_dim) // 2)
    sin, cos = (table.astype(design.spec.dtype.storage) for table in tables)
    job = design.job({"x": x.float().numpy(), "pos_ids": np.arange(len(positions)), "sin": sin, "cos": cos})
    return job.expected().astype(np.float32)


@pytest.mark.parametrize("element", TORCH_TYPES, ids=lambda element: element.name)
@pytest.mark.parametrize("family", ROTATING)
def test_each_family_is_bit_for_bit_or_differs_as_import_says(family, element, tmp_path):
    document = smallest_file(family) | {"dtype": str(TORCH_TYPES[element]).removeprefix("torch.")}
    imported, theirs = import_file(written(document, tmp_path)), Theirs(document)
    rope, positions = imported.config.rope, np.arange(0, 4096, 16)
    x = torch.randn(len(positions), 4, rope.head_dim, generator=torch.Generator().manual_seed(0))
    x = x.to(TORCH_TYPES[element])
    ours = rotate_on_their_tables(imported.config, theirs, x, positions)
    wanted = theirs.rotate(x, positions).float().numpy()
    if warning := "".join(note for note in imported.notes if note.startswith("NOT BIT FOR BIT")):
        share, most = map(float, re.findall(r"([\d.]+)%", warning))
        part = slice(rope.rotary_offset, rope.rotary_offset + (rope.rotary_dim or rope.head_dim))
        shape, axis = ((-1, 2), -1) if rope.style == "gptj" else ((2, -1), -2)
        error, pairs = (values[..., part].reshape(*x.shape[:2], *shape) for values in (ours - wanted, wanted))
        changed = 100 * np.mean(error != 0)
        largest = 100 * np.max(np.abs(error) / np.linalg.norm(pairs, axis=axis, keepdims=True))
        print(f"{family} {element.name}: {changed:.1f}% differ, by at most {largest:.3f}% of their pair's length")
        assert changed == pytest.approx(share, abs=4)
        assert 0.9 * most < largest <= most
        # The note's remedy.
        in_f32 = ropewalk.import_config(written(document | {"dtype": "float32"}, tmp_path))
        ours = rotate_on_their_tables(in_f32, theirs, x, positions)
    assert np.count_nonzero(ulps(ours, wanted, element)) == 0


@pytest.mark.parametrize("family", ROTATING)
def test_each_family_s_far_tables_are_ours_or_differ_as_import_says(family, tmp_path):
    imported, theirs = import_file(written(smallest_file(family), tmp_path)), Theirs(smallest_file(family))
    rope, positions = imported.config.rope, np.arange(499_900, 500_001)
    size = rope.rotary_dim or rope.head_dim
    ours, wanted = rope_tables(positions, size, rope.theta, F32, rope.scaling), theirs.tables(positions, size // 2)
    largest = np.abs(np.stack(ours) - np.stack(wanted)).max(axis=(0, 1))
    if warning := "".join(note for note in imported.notes if note.startswith("OTHER TABLES")):
        print(f"{family}: the tables differ by at most {largest.max():.4f}")
        most = float(re.search(r"up to ([\d.]+)", warning)[1])
        assert 0.9 * most < largest.max() <= most
    else:
        # A few frequencies differ in their last bit, which grows with the position; compare_tables bounds that.
        assert np.mean(largest <= 2**-22) >= 0.9


@pytest.mark.parametrize("family", [name for name in FAMILIES if name not in ROTATING])
def test_the_other_families_have_no_rope(family, tmp_path):
    document = smallest_file(family)
    assert not [name for name in vars(Theirs(document).code) if re.fullmatch(r"(?!.*Vision).*RotaryEmbedding", name)]
    with pytest.raises(InputError, match=r"does not use RoPE|no RoPE settings"):
        ropewalk.import_config(written(document, tmp_path))


@pytest.mark.parametrize("family", [name for name, family in FAMILIES.items() if family.mlp])
def test_each_family_s_layers_hold_the_model_s_weights(family, tmp_path):
    config = AutoConfig.for_model(own_name(family), **SIZES.get(family, {}))
    with torch.device("meta"):
        weights = dict(AutoModel.from_config(config).named_parameters())
    matrices = [w for name, w in weights.items() if w.ndim > 1 and not re.search("bias|conv1d|_embed\\.|wpe", name)]
    config.save_pretrained(tmp_path)
    # So many tokens reach every expert. The output head is as large as the embedding.
    layers = [x for x in load_workload(tmp_path / "config.json", tokens=1001).layers if "attention" not in x.name]
    assert sum(x.loops["o"] * x.loops["i"] * x.repeats for x in layers) == sum(w.numel() for w in matrices)


@pytest.mark.parametrize(
    "keys",
    [
        {"model_type": "deepseek_v3", "rope_interleave": False},
        {"model_type": "gemma3_text", "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
        {"model_type": "qwen2_vl", "rope_scaling": {"type": "mrope", "mrope_section": [2, 3, 3]}},
        {"model_type": "qwen2_5_vl", "rope_scaling": YARN | {"mrope_section": [2, 3, 3]}},
        {"model_type": "ergo", "rope_parameters": {"full_attention": None, "sliding_attention": PLAIN}},
        {"model_type": "olmo3", "rope_scaling": YARN},
        {"model_type": "phi3", "rope_scaling": LONGROPE | {"rope_type": "su"}, "max_position_embeddings": 8192},
        {"rope_scaling": YARN, "original_max_position_embeddings": 64},
        {"rope_parameters": {"rope_theta": 50.0}, "rope_theta": 70.0},
        {"rope_scaling": SCALINGS["dynamic"] | {"original_max_position_embeddings": 8}, "max_position_embeddings": 64},
    ],
    ids=str,
)
def test_which_key_wins(keys, tmp_path):
    compare_rotation(LLAMA | keys, tmp_path)


@pytest.mark.parametrize("name", ["pythia-70m", "gpt-j-6b", "deepseek-v3", "cohere", "nanochat", "minicpm3"])
def test_the_simulated_unit_rotates_as_the_model_does_bit_for_bit(name, tmp_path):
    document = smallest_file(name) | {"dtype": "bfloat16"} if name in FAMILIES else sample(name)
    keys = ropewalk.import_config(written(document, tmp_path)).model_dump()
    keys["rope"]["lanes"] = 1
    design, theirs = ropewalk.build_design(ropewalk.parse_config(keys)), Theirs(document)
    element, positions = design.spec.dtype, np.array([1, 37])
    x = torch.randn(2, 2, design.section.head_dim, generator=torch.Generator().manual_seed(0)).to(TORCH_TYPES[element])
    tensors = {"x": x.float().numpy(), "pos_ids": positions}
    if element is F32:
        # Only a 16-bit type hides the last bit of torch's sines.
        (cos, sin), _ = theirs.waves(np.arange(38))
        tensors |= {"sin": sin[0].numpy(), "cos": cos[0].numpy()}
    output = check(design, [design.job(tensors)]).jobs[0].output
    assert not ulps(output, theirs.rotate(x, positions).float().numpy(), element).any()
