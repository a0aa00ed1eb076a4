"""The matrix products of one pass through the language model of a Hugging Face config.json."""

from contextlib import nullcontext

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.config.array import KernelSection
from ropewalk.importers.huggingface.families import FAMILIES
from ropewalk.importers.huggingface.keys import HEADS, WIDTH, ModelKeys
from ropewalk.importers.workload import Layer, Workload

_BODY = "Y[t, o] += X[t, i] * W[o, i]"
_LAYER_TYPES = ("full_attention", "sliding_attention", "linear_attention")
_EXPERTS = ("num_local_experts", "num_experts", "n_routed_experts")
_LEFT_OUT = {
    "the image or audio encoders": ("vision_config", "audio_config", "audio_processor", "embd_layer"),
    "the LoRA adapters": ("vision_lora", "speech_lora"),
    "the blocks that predict further tokens": ("num_nextn_predict_layers", "mtp_num_hidden_layers"),
}


def read_model(content: bytes, tokens: int, name: str | None) -> Workload:
    """Without a `name`, the workload is named after the model's type."""
    model = ModelKeys(content)
    with located("text_config") if model.is_nested else nullcontext():
        _check_known(model)
        walk = _Pass(model, tokens)
        walk.through_model()
        element = _element_type(model, walk.notes)
    layers = walk.layers()
    kernel = KernelSection(loops=layers[0].loops, body=_BODY, types={"X": element, "W": element, "Y": "f32"})
    return Workload(name or model.model_type, kernel, layers, notes=tuple(walk.notes))


def _check_known(model: ModelKeys) -> None:
    if not model.model_type:
        raise InputError("model_type: this key is missing; give the config.json of a Hugging Face language model")
    if not model.family.mlp:
        raise InputError(
            f'model_type: the layers of "{model.model_type}" are not known; list them in a CSV of name, M, N, K, '
            f"or give one of {', '.join(sorted(name for name, family in FAMILIES.items() if family.mlp))}"
        )


def _element_type(model: ModelKeys, notes: list[str]) -> str:
    found = model.float_type()
    if found is None:
        notes.append("the file names no float type, so the default is bf16")
    if model.outer.get("quantization_config") or model.has("quantization_config"):
        notes.append("quantization_config is not read; for other types, set kernel.types")
    return found[1] if found else "bf16"


class _Pass:
    """Collects the products of each kind of block; `count` is always how often one occurs in the whole model."""

    def __init__(self, model: ModelKeys, tokens: int) -> None:
        self.model, self.family, self.tokens = model, model.family, tokens
        self.is_hybrid = self.family.attention == "hybrid"
        self.width = self.size(*WIDTH)
        self.products: dict[tuple[int, int, int], list[tuple[str, int]]] = {}
        self.notes = [
            f"one pass over {tokens:,} token{'s' * (tokens > 1)} with no cached keys; the output head runs on each",
            "only matrix products count: no embedding, bias, norm, RoPE, softmax or activation",
            "projections that a checkpoint fuses, such as q, k and v, are separate jobs",
        ]

    def layers(self) -> tuple[Layer, ...]:
        """Products of equal sizes are one layer."""
        layers = []
        names = [", ".join(dict.fromkeys(name for name, _ in uses)) for uses in self.products.values()]
        for name, (sizes, uses) in zip(names, self.products.items(), strict=True):
            # Experts may differ only in their share of the tokens.
            name += f" (t = {sizes[0]})" if names.count(name) > 1 else ""
            layers.append(Layer(name, dict(zip("toi", sizes, strict=True)), repeats=sum(count for _, count in uses)))
        return tuple(layers)

    def size(self, *spellings: str, default: int | None = None, least: int = 1) -> int:
        if default is not None and not self.model.has(*spellings):
            return default
        return self.model.size(*spellings, least=least)[1]

    def add(self, name: str, inputs: int, outputs: int, count: int, tokens: int | None = None) -> None:
        if max(inputs, outputs) > limits.BOUND:
            raise InputError(f"{name}: {outputs:,}x{inputs:,} weights are past the limit of {limits.BOUND:,} a side")
        if count:
            self.products.setdefault((tokens or self.tokens, outputs, inputs), []).append((name, count))

    def through_model(self) -> None:
        key, depth = self.model.size("num_hidden_layers", "n_layer")
        if depth > limits.WORKLOAD_LAYERS:
            raise InputError(f"{key}: {depth:,} is past the limit of {limits.WORKLOAD_LAYERS:,}")
        if linear := self.linear_blocks(depth):
            self.linear_attention(linear)
        if depth > linear:
            (self.latent_attention if self.family.attention == "latent" else self.attention)(depth - linear)
        mixtures = self.mixture_blocks(depth)
        if depth > mixtures:
            default = 4 * self.width if self.family.mlp == "fourfold" else None
            self.mlp("", self.size("intermediate_size", "n_inner", default=default), depth - mixtures)
        if mixtures:
            self.mixture(mixtures)
        self.add("lm_head", self.width, self.size("vocab_size"), 1)
        given = self.model.outer | self.model.given
        self.notes += [f"left out: {what}" for what, keys in _LEFT_OUT.items() if any(map(given.get, keys))]
        if given.get("architectures") and not any(x in str(given["architectures"]) for x in ("LM", "Generation")):
            self.notes.append("architectures names no language model, but the head counted is a language model's")

    def linear_blocks(self, depth: int) -> int:
        kinds = self.model.find("layer_types")[1]
        if kinds is None:
            interval = self.size("full_attention_interval", default=4) if self.is_hybrid else 1
            return depth - depth // interval
        if not isinstance(kinds, list) or len(kinds) != depth:
            raise InputError(f"layer_types: expected a list with one entry for each of the {depth} layers")
        known = _LAYER_TYPES if self.is_hybrid else _LAYER_TYPES[:-1]
        for kind in kinds:
            if kind not in known:
                raise InputError(f'layer_types: "{str(kind)[:60]}" is not known; expected {" or ".join(known)}')
        return kinds.count("linear_attention")

    def attention(self, count: int) -> None:
        heads, head_dim = self.size(*HEADS), self.model.head_dim()[1]
        key_heads = self.size("num_key_value_heads", default=heads)
        if "num_key_value_heads" not in self.model.given:
            self.notes.append(f"the file has no num_key_value_heads, so keys and values have {key_heads} heads")
        self.add("q_proj", self.width, heads * head_dim * (2 if self.is_hybrid else 1), count)
        self.add("k_proj", self.width, key_heads * head_dim, count)
        self.add("v_proj", self.width, key_heads * head_dim, count)
        self.attend(heads, head_dim, head_dim, count)

    def latent_attention(self, count: int) -> None:
        heads, head_dim = self.size(*HEADS), self.model.head_dim()[1]
        rotary, rank = self.size("qk_rope_head_dim"), self.size("kv_lora_rank")
        value_dim = self.size("v_head_dim", default=self.width // heads or None)
        if query_rank := self.size("q_lora_rank", default=0, least=0):
            self.add("q_a_proj", self.width, query_rank, count)
            self.add("q_b_proj", query_rank, heads * head_dim, count)
        else:
            self.add("q_proj", self.width, heads * head_dim, count)
        self.add("kv_a_proj", self.width, rank + rotary, count)
        self.add("kv_b_proj", rank, heads * (head_dim - rotary + value_dim), count)
        self.notes.append("latent attention expands keys and values for every head; kv_b_proj is not absorbed")
        self.attend(heads, head_dim, value_dim, count)

    def attend(self, heads: int, head_dim: int, value_dim: int, count: int) -> None:
        self.add("attention scores", head_dim, self.tokens, heads * count)
        self.add("attention values", self.tokens, value_dim, heads * count)
        self.add("o_proj", heads * value_dim, self.width, count)
        self.notes.append(
            "attention is a full square for each query head, with values stored transposed; "
            "a causal mask or a sliding window saves nothing"
        )

    def linear_attention(self, count: int) -> None:
        heads = self.size("linear_num_value_heads")
        keys = self.size("linear_num_key_heads") * self.size("linear_key_head_dim")
        values = heads * self.size("linear_value_head_dim")
        for name, outputs in {"qkv": 2 * keys + values, "z": values, "b": heads, "a": heads}.items():
            self.add(f"in_proj_{name}", self.width, outputs, count)
        self.add("out_proj", values, self.width, count)
        self.notes.append(f"left out: the recurrence and the short convolution of {count} linear-attention blocks")

    def mlp(self, prefix: str, width: int, count: int, tokens: int | None = None) -> None:
        if self.family.mlp == "gated":
            self.add(f"{prefix}gate_proj", self.width, width, count, tokens)
        self.add(f"{prefix}up_proj", self.width, width, count, tokens)
        self.add(f"{prefix}down_proj", width, self.width, count, tokens)

    def mixture_blocks(self, depth: int) -> int:
        if self.family.expert_width is None:
            key, experts = self.model.find(*_EXPERTS)
            if experts:
                raise InputError(f"{key}: a {self.model.model_type} model has no experts; check model_type")
            return 0
        dense = self.model.find("mlp_only_layers")[1] or []
        if not isinstance(dense, list) or any(type(block) is not int for block in dense):
            raise InputError("mlp_only_layers: expected a list of layers' numbers")
        first = self.size("first_k_dense_replace", default=0, least=0)
        # DeepSeek counts its period from block 0, and Qwen from block 1.
        period, step = self.size("moe_layer_freq", default=1), self.size("decoder_sparse_step", default=1)
        return len({block for block in range(first, depth) if block % period == 0 == (block + 1) % step} - set(dense))

    def mixture(self, count: int) -> None:
        assert self.family.expert_width
        width, experts = self.size(self.family.expert_width), self.size(*_EXPERTS)
        chosen = self.size("num_experts_per_tok", "experts_per_token")
        if chosen > experts:
            raise InputError(f"num_experts_per_tok: {chosen} is more than the {experts} experts")
        self.add("router", self.width, experts, count)
        each, fuller = divmod(self.tokens * chosen, experts)
        self.mlp("expert ", width, count * fuller, each + 1)
        if each:
            self.mlp("expert ", width, count * (experts - fuller), each)
        if shared := self.size("n_shared_experts", default=0, least=0):
            self.mlp("shared ", shared * width, count)
        if shared_width := self.size("shared_expert_intermediate_size", default=0, least=0):
            self.mlp("shared ", shared_width, count)
            self.add("shared_expert_gate", self.width, 1, count)
        self.notes.append(f"each token goes to {chosen} of {experts} experts, and the load is assumed to be even")
