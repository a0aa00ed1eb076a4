"""Tiny random language models of each family, as Hugging Face folders and GGUF files, and their logits in float64."""

import json
import math

import gguf
import numpy as np
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

import ropewalk

CORPUS = "The capital of France is Paris. It's 20 km from the café to the river, and 2025 was a good year."
TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant:{% endif %}"
)
VOCABULARY, END = 301, 1
# No size is a multiple of a block, a tile or a bus word.
_SIZES = {"vocab_size": VOCABULARY, "eos_token_id": END, "bos_token_id": 0}
_COMMON = _SIZES | {"hidden_size": 42, "intermediate_size": 53, "num_hidden_layers": 2, "max_position_embeddings": 100}
_GROUPED = _COMMON | {"num_attention_heads": 3, "num_key_value_heads": 1, "rms_norm_eps": 1e-5, "rope_theta": 500.0}
CONFIGS = {
    "llama": _GROUPED | {"tie_word_embeddings": True},
    "qwen2": _GROUPED | {"num_key_value_heads": 3},
    "qwen3": _GROUPED | {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 18},
    "gpt2": _SIZES | {"n_embd": 39, "n_head": 3, "n_layer": 2, "n_positions": 100, "tie_word_embeddings": True},
    "gpt_neox": _COMMON | {"hidden_size": 36, "num_attention_heads": 3, "rotary_pct": 0.5, "rotary_emb_base": 500},
}
# GGUF's blocks need rows that are multiples of 32.
IN_BLOCKS = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2}


def tokenizer():
    made = Tokenizer(models.BPE())
    made.pre_tokenizer, made.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    known = {"special_tokens": ["<s>", "</s>"], "initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    made.train_from_iterator([CORPUS], trainers.BpeTrainer(vocab_size=VOCABULARY, show_progress=False, **known))
    return made


def _layer_shapes(config):
    """The shape of each part of a layer, and whether it has a bias."""
    family, width = config["model_type"], config.get("hidden_size") or config["n_embd"]
    if family == "gpt2":
        matrices = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
        shapes = {name: (rows * width, columns * width) for name, (rows, columns) in matrices.items()}
        return {name: (shape, True) for name, shape in (shapes | {"ln_1": (width,), "ln_2": (width,)}).items()}
    hidden, heads = config["intermediate_size"], config["num_attention_heads"]
    norms = dict.fromkeys(("input_layernorm", "post_attention_layernorm"), (width,))
    if family == "gpt_neox":
        shapes = {"attention.query_key_value": (3 * width, width), "attention.dense": (width, width)}
        shapes |= {"mlp.dense_h_to_4h": (hidden, width), "mlp.dense_4h_to_h": (width, hidden)}
        return {name: (shape, True) for name, shape in (shapes | norms).items()}
    size, biased = config.get("head_dim", width // heads), config.get("attention_bias", False)
    rows = {"q": heads * size} | dict.fromkeys("kv", config["num_key_value_heads"] * size)
    parts = {f"self_attn.{x}_proj": ((n, width), biased or family == "qwen2") for x, n in rows.items()}
    parts["self_attn.o_proj"] = ((width, heads * size), biased)
    mlp = {"gate": (hidden, width), "up": (hidden, width), "down": (width, hidden)}
    parts |= {f"mlp.{x}_proj": (shape, config.get("mlp_bias", False)) for x, shape in mlp.items()}
    norms |= {f"self_attn.{x}_norm": (size,) for x in "qk" if family == "qwen3"}
    return parts | {name: (shape, False) for name, shape in norms.items()}


def _names(family):
    """Of the embedding, the layers, the last norm and the head."""
    return {
        "gpt2": ("transformer.wte", "transformer.h", "transformer.ln_f", "lm_head"),
        "gpt_neox": ("gpt_neox.embed_in", "gpt_neox.layers", "gpt_neox.final_layer_norm", "embed_out"),
    }.get(family, ("model.embed_tokens", "model.layers", "model.norm", "lm_head"))


def write_model(folder, family, shards=1, **changes):
    config, rng = {"model_type": family} | CONFIGS[family] | changes, np.random.default_rng(0)
    (embedding, layers, norm, head), width = _names(family), config.get("hidden_size") or config["n_embd"]
    count = config.get("num_hidden_layers") or config["n_layer"]
    parts = {f"{layers}.{n}.{name}": x for n in range(count) for name, x in _layer_shapes(config).items()}
    parts |= {embedding: ((config["vocab_size"], width), False), norm: ((width,), family.startswith("gpt"))}
    parts |= {} if config.get("tie_word_embeddings") else {head: parts[embedding]}
    parts |= {"transformer.wpe": ((config["n_positions"], width), False)} if family == "gpt2" else {}
    tensors = {}
    for name, (shape, is_biased) in parts.items():
        is_transposed = family == "gpt2" and name.startswith(layers)
        spread = shape[0 if is_transposed else -1] ** -0.5
        tensors[f"{name}.weight"] = rng.normal(0, spread, shape) if len(shape) > 1 else rng.normal(1, 0.2, shape)
        tensors |= {f"{name}.bias": rng.normal(0, 0.3, shape[-1 if is_transposed else 0])} if is_biased else {}

    folder.mkdir(parents=True, exist_ok=True)
    files = {x: f"model-{n % shards}.safetensors" if shards > 1 else "model.safetensors" for n, x in enumerate(tensors)}
    for file in set(files.values()):
        save_file({x: y.astype(np.float32) for x, y in tensors.items() if files[x] == file}, folder / file)
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE, "eos_token": "</s>"}))
    tokenizer().save(str(folder / "tokenizer.json"))
    return folder


def read_model(folder):
    tensors = {name: x for file in folder.glob("*.safetensors") for name, x in load_file(file).items()}
    return json.loads((folder / "config.json").read_text()), tensors


def exact_logits(config, tensors, ids):
    family, count = config["model_type"], len(ids)
    (embedding, layers, last, head), is_gpt = _names(family), family.startswith("gpt")
    heads = config.get("num_attention_heads") or config["n_head"]

    def linear(name, x):
        weight = tensors[f"{name}.weight"]
        return x @ (weight if family == "gpt2" else weight.T) + tensors.get(f"{name}.bias", 0)

    def norm(name, x):
        x = x - is_gpt * x.mean(-1, keepdims=True)
        scaled = x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)
        return scaled * tensors[f"{name}.weight"] + tensors.get(f"{name}.bias", 0)

    def rotated(x):
        half = int(x.shape[-1] * config.get("rotary_pct", 1)) // 2
        positions = np.arange(count)[:, None, None] / config.get("rope_scaling", {}).get("factor", 1)
        turned = (x[..., :half] + 1j * x[..., half : 2 * half]) * np.exp(1j * positions / 500 ** (np.r_[:half] / half))
        return np.concatenate([turned.real, turned.imag, x[..., 2 * half :]], -1)

    def attend(q, k, v):
        k, v = (np.repeat(x, heads // x.shape[1], 1) for x in (k, v))
        shares = np.exp(np.einsum("thd,shd->hts", q, k) / q.shape[-1] ** 0.5) * np.tri(count)
        return np.einsum("hts,shd->thd", shares / shares.sum(-1, keepdims=True), v).reshape(count, -1)

    def gpt2(at, x):
        qkv = linear(f"{at}.attn.c_attn", norm(f"{at}.ln_1", x)).reshape(count, 3, heads, -1)
        x = x + linear(f"{at}.attn.c_proj", attend(*qkv.swapaxes(0, 1)))
        up = linear(f"{at}.mlp.c_fc", norm(f"{at}.ln_2", x))
        return x + linear(f"{at}.mlp.c_proj", up / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (up + 0.044715 * up**3))))

    def gpt_neox(at, x):
        qkv = linear(f"{at}.attention.query_key_value", norm(f"{at}.input_layernorm", x)).reshape(count, heads, 3, -1)
        q, k, v = np.moveaxis(qkv, 2, 0)
        attended = x + linear(f"{at}.attention.dense", attend(rotated(q), rotated(k), v))
        source = x if config.get("use_parallel_residual", True) else attended
        up = linear(f"{at}.mlp.dense_h_to_4h", norm(f"{at}.post_attention_layernorm", source))
        return attended + linear(f"{at}.mlp.dense_4h_to_h", up / 2 * (1 + np.vectorize(math.erf)(up / 2**0.5)))

    def llama(at, x):
        normal, size = norm(f"{at}.input_layernorm", x), config.get("head_dim", x.shape[-1] // heads)
        q, k, v = (linear(f"{at}.self_attn.{y}_proj", normal).reshape(count, -1, size) for y in "qkv")
        if family == "qwen3":
            q, k = norm(f"{at}.self_attn.q_norm", q), norm(f"{at}.self_attn.k_norm", k)
        x = x + linear(f"{at}.self_attn.o_proj", attend(rotated(q), rotated(k), v))
        gate, up = (linear(f"{at}.mlp.{y}_proj", norm(f"{at}.post_attention_layernorm", x)) for y in ("gate", "up"))
        return x + linear(f"{at}.mlp.down_proj", gate / (1 + np.exp(-gate)) * up)

    x = tensors[f"{embedding}.weight"][ids].astype(float)
    x += tensors["transformer.wpe.weight"][:count] if family == "gpt2" else 0
    for n in range(config.get("num_hidden_layers") or config["n_layer"]):
        x = {"gpt2": gpt2, "gpt_neox": gpt_neox}.get(family, llama)(f"{layers}.{n}", x)
    return norm(last, x) @ tensors.get(f"{head}.weight", tensors[f"{embedding}.weight"]).T


def write_gguf(path, config, tensors, kind, extra=None):
    """`kind` gives a matrix's type from its name. Returns the values that the file holds, by Hugging Face's names."""
    family, heads, words = (
        config["model_type"],
        config["num_attention_heads"],
        json.loads(tokenizer().to_str())["model"],
    )
    writer, size = gguf.GGUFWriter(path, family), config.get("head_dim", config["hidden_size"] // heads)
    sizes = {"block_count": "num_hidden_layers", "embedding_length": "hidden_size", "head_count": "num_attention_heads"}
    sizes |= {"feed_forward_length": "intermediate_size", "head_count_kv": "num_key_value_heads"}
    sizes |= {
        "context_length": "max_position_embeddings",
        "rope_freq_base": "rope_theta",
        "eos_token_id": "eos_token_id",
    }
    keys = {ours: config[theirs] for ours, theirs in sizes.items()} | {"key_length": size, "layer_norm_rms_eps": 1e-5}
    keys |= {"tokenizer_model": "gpt2", "tokenizer_pre": "gpt-2", "chat_template": TEMPLATE}
    keys |= {"token_list": sorted(words["vocab"], key=words["vocab"].get), "token_types": [3, 3] + [1] * 299}
    keys |= {"token_merges": [" ".join(pair) for pair in words["merges"]]}
    for key, value in (keys | (extra or {})).items():
        getattr(writer, f"add_{key}")(value)

    names, held = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], config["num_hidden_layers"]), {}
    for name, values in tensors.items():
        theirs = names.get_name(name, (".weight", ".bias")) or name
        code = gguf.GGMLQuantizationType[kind(theirs) if values.ndim > 1 else "F32"]
        stored = gguf.quantize(values, code)
        held[name] = gguf.dequantize(stored, code)
        if family == "llama" and ("q_proj" in name or "k_proj" in name):
            stored = stored.reshape(-1, 2, size // 2, *stored.shape[1:]).swapaxes(1, 2).reshape(stored.shape)
        writer.add_tensor(theirs, stored, raw_dtype=code)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return held


def prompt(count):
    return np.random.default_rng(1).integers(2, VOCABULARY, count).tolist()


def logits(model, ids, on="model"):
    with ropewalk.Runtime(model, on=on) as runtime:
        return runtime.infer(ids)


def error(ours, exact):
    """Root mean square, as a share of the logits' own."""
    return np.linalg.norm(ours - exact) / np.linalg.norm(exact)


def in_f32():
    """Options for `compile_model` that leave no rounding to hide a wrong formula."""
    changes = ["kernel.types={X: f32, W: f32, Y: f32}", "spacetime.simd={d: 2}", "spacetime.tile.d=64"]
    return {"design": ropewalk.load_design("chat", changes), "weights": "f32"}
