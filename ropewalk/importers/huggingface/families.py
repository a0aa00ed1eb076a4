"""What a Hugging Face config.json leaves to the model's code: how it rotates, its matrices, and its defaults."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal


@dataclass(frozen=True)
class Parts:
    """What compiling a family needs. `names` gives its name for each of GGUF's, after the `prefix`.

    `biases` lists the parts that have one, by the key that turns it on, if any. `epsilon` is the key of the norms'.
    `language.model.LanguageModel` explains the rest.
    """

    names: dict[str, str]
    biases: dict[str, str]
    defaults: dict[str, Any]
    prefix: str = "model."
    epsilon: str = "rms_norm_eps"
    centred: bool = False
    transposed: bool = False
    qkv_by_head: bool = False
    may_be_parallel: bool = False
    may_rotate_part: bool = False


def _layered(layer: str, **parts: str) -> dict[str, str]:
    return {part: f"{layer}.{{}}.{name}" for part, name in parts.items()}


_LLAMA = Parts(
    {"token_embd": "embed_tokens", "output_norm": "norm"}
    | _layered(
        "layers", attn_norm="input_layernorm", ffn_norm="post_attention_layernorm", attn_output="self_attn.o_proj"
    )
    | _layered("layers", **{f"attn_{x}": f"self_attn.{x}_proj" for x in "qkv"})
    | _layered("layers", **{f"ffn_{x}": f"mlp.{x}_proj" for x in ("gate", "up", "down")}),
    {"attention_bias": "attn_q attn_k attn_v attn_output", "mlp_bias": "ffn_gate ffn_up ffn_down"},
    {"hidden_act": "silu", "rms_norm_eps": 1e-6},
)
_QWEN2 = replace(_LLAMA, biases={"": "attn_q attn_k attn_v"})
_QWEN3 = replace(
    _LLAMA,
    names=_LLAMA.names | _layered("layers", attn_q_norm="self_attn.q_norm", attn_k_norm="self_attn.k_norm"),
    biases={"attention_bias": _LLAMA.biases["attention_bias"]},
)
_GPT2 = Parts(
    {"token_embd": "wte", "position_embd": "wpe", "output_norm": "ln_f"}
    | _layered("h", attn_norm="ln_1", attn_qkv="attn.c_attn", attn_output="attn.c_proj")
    | _layered("h", ffn_norm="ln_2", ffn_up="mlp.c_fc", ffn_down="mlp.c_proj"),
    {"": "attn_norm attn_qkv attn_output ffn_norm ffn_up ffn_down output_norm"},
    {"activation_function": "gelu_new", "layer_norm_epsilon": 1e-5, "tie_word_embeddings": True},
    prefix="transformer.",
    epsilon="layer_norm_epsilon",
    centred=True,
    transposed=True,
)
_GPT_NEOX = Parts(
    {"token_embd": "embed_in", "output_norm": "final_layer_norm"}
    | _layered(
        "layers", attn_norm="input_layernorm", attn_qkv="attention.query_key_value", attn_output="attention.dense"
    )
    | _layered("layers", ffn_norm="post_attention_layernorm", ffn_up="mlp.dense_h_to_4h", ffn_down="mlp.dense_4h_to_h"),
    {"": "attn_norm ffn_norm ffn_up ffn_down output_norm", "attention_bias": "attn_qkv attn_output"},
    {"hidden_act": "gelu", "layer_norm_eps": 1e-5, "attention_bias": True, "use_parallel_residual": True},
    prefix="gpt_neox.",
    epsilon="layer_norm_eps",
    centred=True,
    qkv_by_head=True,
    may_be_parallel=True,
    may_rotate_part=True,
)


@dataclass(frozen=True)
class Family:
    # The pairing; None for a model that has no RoPE, or is not known.
    style: str | None = "neox"
    defaults: dict[str, Any] = field(default_factory=dict)
    # What a 16-bit model keeps in f32 while it rotates: its products, or its sin and cos as well.
    f32: Literal["products", "tables"] | None = None
    f64_angles: bool = False
    inverse: bool = False
    # Older names of scaling kinds.
    renamed: dict[str, str] = field(default_factory=dict)
    # Scaling is for the layers of full attention; the sliding ones go without.
    plain_sliding_layers: bool = False
    # It has mrope sections even if the file names none.
    mrope: bool = False
    # "fourfold" is plain, and by default four times as wide as the model. None if the blocks are not known.
    mlp: Literal["gated", "plain", "fourfold"] | None = "gated"
    # "hybrid" gates each head's output, and by default has a gated delta rule in three of four blocks.
    attention: Literal["plain", "latent", "hybrid"] = "plain"
    # The key for the width of one expert, in a mixture of them.
    expert_width: str | None = None
    # None if it cannot be compiled.
    parts: Parts | None = None


_WIDE, _NARROW = "intermediate_size", "moe_intermediate_size"
_HEAD_128, _HEAD_256 = {"head_dim": 128}, {"head_dim": 256}
_HALF, _QUARTER = {"partial_rotary_factor": 0.5}, {"partial_rotary_factor": 0.25}
_THETA_5E5, _THETA_1E6 = {"rope_theta": 5e5}, {"rope_theta": 1e6}
_LATENT = {"qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}
_YARN = {"rope_type": "yarn", "factor": 32, "truncate": False, "original_max_position_embeddings": 4096}
_GEMMA3 = {"rope_local_base_freq": 1e4, "num_attention_heads": 8, "num_key_value_heads": 4, "vocab_size": 262208}

_GROUPS = {
    "llama": Family(parts=_LLAMA),
    "qwen2": Family(parts=_QWEN2),
    "mistral ministral granite": Family(),
    "falcon": Family(mlp=None),
    "starcoder2": Family(mlp="plain"),
    "nanochat": Family(inverse=True, mlp="plain"),
    "smollm3": Family("neox", {"rope_theta": 2e6}),
    "qwen3": Family("neox", _HEAD_128, parts=_QWEN3),
    "gemma gemma2": Family("neox", _HEAD_256),
    "gemma3": Family("neox", _GEMMA3 | _HEAD_256 | _THETA_1E6, plain_sliding_layers=True),
    "stablelm": Family("neox", _QUARTER),
    "gpt_neox": Family("neox", _QUARTER, mlp="plain", parts=_GPT_NEOX),
    "phi persimmon nemotron": Family("neox", _HALF, mlp="plain"),
    "phi3 phi4mm phi4_multimodal": Family(
        "neox", {"original_max_position_embeddings": 4096}, renamed={"su": "longrope", "yarn": "longrope"}
    ),
    "olmo olmo2": Family(f32="tables"),
    "olmo3": Family("neox", _THETA_5E5, f32="tables", plain_sliding_layers=True),
    "olmoe granitemoe": Family(expert_width=_WIDE),
    "granitemoehybrid": Family("neox", {"position_embedding_type": "nope"}, mlp=None),
    "mixtral phimoe": Family("neox", _THETA_1E6, expert_width=_WIDE),
    "gpt_oss": Family("neox", {"rope_theta": 150000, "head_dim": 64, "rope_parameters": _YARN}, expert_width=_WIDE),
    "qwen2_moe qwen3_moe": Family(expert_width=_NARROW),
    "qwen2_vl qwen2_5_vl": Family("neox", _THETA_1E6, mrope=True),
    "qwen3_vl": Family("neox", _THETA_5E5 | _HEAD_128, mrope=True),
    "qwen3_vl_moe": Family("neox", _THETA_5E5, mrope=True, expert_width=_NARROW),
    "qwen3_next": Family("neox", _HEAD_256 | _QUARTER, attention="hybrid", expert_width=_NARROW),
    "qwen3_5": Family("neox", _HEAD_256 | _QUARTER, mrope=True, attention="hybrid"),
    "qwen3_5_moe": Family("neox", _HEAD_256 | _QUARTER, mrope=True, attention="hybrid", expert_width=_NARROW),
    "glm glm4": Family("gptj", _HEAD_128 | _HALF),
    "glm4v glm_ocr": Family("gptj", mrope=True, mlp=None),
    "glm4v_moe": Family("neox", _HALF, mrope=True, mlp=None),
    "glm4_moe": Family("neox", _HALF, expert_width=_NARROW),
    "gptj": Family("gptj", {"rotary_dim": 64}, mlp="fourfold"),
    "codegen": Family("gptj", {"rotary_dim": 64}, f32="tables", mlp="fourfold"),
    "helium": Family("gptj", _HEAD_128 | {"rope_theta": 1e5}),
    "cohere": Family("gptj", _THETA_5E5, f32="products"),
    "cohere2": Family("gptj", f32="products"),
    "cohere2_moe": Family("gptj", _HEAD_128, f32="products", mlp=None),
    "ergo": Family("gptj", _THETA_1E6, f32="products", f64_angles=True, mlp=None),
    "ernie4_5": Family("gptj", _THETA_5E5 | _HEAD_128, f32="tables"),
    "ernie4_5_moe": Family("gptj", _THETA_5E5, f32="tables", mlp=None),
    "ernie4_5_vl_moe": Family("gptj", _THETA_5E5, f32="tables", mrope=True, mlp=None),
    "llama4": Family("gptj", _THETA_5E5 | _HEAD_128, f32="tables", mlp=None),
    "minicpm3": Family("neox", {"qk_nope_head_dim": 64, "qk_rope_head_dim": 32}, attention="latent"),
    "deepseek_v2": Family("gptj", _LATENT, f32="tables", attention="latent", expert_width=_NARROW),
    "deepseek_v3": Family("gptj", _LATENT | {"rope_interleave": True}, attention="latent", expert_width=_NARROW),
    "deepseek_v32": Family("gptj", _LATENT, mlp=None),
    "glm_moe_dsa": Family("gptj", {"qk_nope_head_dim": 192, "qk_rope_head_dim": 64}, mlp=None),
    "gpt2": Family(None, mlp="fourfold", parts=_GPT2),
    "kimi_linear": Family(None, {"mla_use_nope": True}, mlp=None),
    "glm5_next": Family(None, {"qk_rope_head_dim": 0}, mlp=None),
}
FAMILIES = {name: family for names, family in _GROUPS.items() for name in names.split()}


def find_family(model_type: str) -> Family:
    """A multimodal model's file names the whole, or its text model."""
    return FAMILIES.get(model_type.removesuffix("_text"), Family(None, mlp=None))
