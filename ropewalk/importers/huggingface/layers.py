"""The graph of one pass through the language model of a Hugging Face config.json, with shapes and no weights."""

from contextlib import nullcontext

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.base.wording import counted
from ropewalk.dtypes import F32, ElementType, element_type
from ropewalk.dtypes.elements import Q4_0, Q8_0
from ropewalk.graph.operations import ModelGraph
from ropewalk.graph.tensors import Tensor, View
from ropewalk.importers.huggingface.families import FAMILIES
from ropewalk.importers.huggingface.keys import HEADS, WIDTH, ModelKeys
from ropewalk.importers.workload import Passes

_LAYER_TYPES = ("full_attention", "sliding_attention", "linear_attention")
_EXPERTS = ("num_local_experts", "num_experts", "n_routed_experts")
_LEFT_OUT = {
    "the image or audio encoders": ("vision_config", "audio_config", "audio_processor", "embd_layer"),
    "the LoRA adapters": ("vision_lora", "speech_lora"),
    "the blocks that predict further tokens": ("num_nextn_predict_layers", "mtp_num_hidden_layers"),
}
_NORM, _SOFTMAX = "x * rsqrt(mean(x * x) + 1e-6) * weight", "e = exp(x - max(x)); e / sum(e)"


class Sketch:
    """`blocks` has a graph for each kind of block, which runs as often as the model has one.

    The `tokens` are the last of the `context`. Without `weights`, matrices have the file's type, which is `element`.
    """

    def __init__(self, content: bytes, tokens: int, context: int, weights: ElementType | None) -> None:
        self.model = model = ModelKeys(content)
        self.family, self.tokens, self.context, self.weights = model.family, tokens, context, weights
        self.is_hybrid = self.family.attention == "hybrid"
        self.blocks: list[Passes] = []
        cached = f"{context - tokens:,}" if context > tokens else "no"
        self.notes = [
            f"one pass over {counted(tokens, 'token')} with {cached} cached keys; the head runs on each",
            "each block counts with RMSNorm, and SiLU or GELU; no embedding or bias counts",
            "projections that a checkpoint fuses, such as q, k and v, are separate jobs",
        ]
        with located("text_config") if model.is_nested else nullcontext():
            self.check_known()
            self.width = self.size(*WIDTH)
            self.through_model()
            self.element = weights or self.float_type()

    def check_known(self) -> None:
        if not self.model.model_type:
            raise InputError("model_type: this key is missing; give the config.json of a Hugging Face language model")
        if not self.family.mlp:
            raise InputError(
                f'model_type: the layers of "{self.model.model_type}" are not known; list them in a CSV of name, '
                f"M, N, K, or give one of {', '.join(sorted(name for name, family in FAMILIES.items() if family.mlp))}"
            )

    def float_type(self) -> ElementType:
        if (found := self.model.float_type()) is None:
            self.notes.append("the file names no float type, so the default is bf16")
        if self.model.outer.get("quantization_config") or self.model.has("quantization_config"):
            self.notes.append("quantization_config is not read; for other types, give --weights or set kernel.types")
        return element_type(found[1] if found else "bf16")

    def size(self, *spellings: str, default: int | None = None, least: int = 1) -> int:
        if default is not None and not self.model.has(*spellings):
            return default
        return self.model.size(*spellings, least=least)[1]

    def begin(self, count: int, tokens: int | None = None) -> View:
        """A new graph, and its input."""
        self.graph = ModelGraph()
        self.blocks += [Passes(self.graph, [({}, count)])] * bool(count)
        return Tensor("x", (tokens or self.tokens, self.width), "input").whole

    def linear(self, name: str, x: View, outputs: int) -> View:
        inputs = x.shape[-1]
        assert isinstance(inputs, int)
        if max(inputs, outputs) > limits.BOUND:
            raise InputError(f"{name}: {outputs:,}x{inputs:,} weights are past the limit of {limits.BOUND:,} a side")
        element = Q8_0 if name == "lm_head" and self.weights == Q4_0 else self.weights
        return self.graph.contract(name, "td,od->to", x, Tensor(name, (outputs, inputs), "constant", element).whole)

    def norm(self, x: View) -> View:
        return self.graph.compute("norm", _NORM, x=x, weight=Tensor("weight", x.shape[1:], "constant").whole)

    def residual(self, x: View, term: View) -> None:
        self.graph.compute("residual", "x + term", x=x, term=term)

    def rotated(self, x: View, heads: int, size: int) -> View:
        """As [tokens, heads, size]."""
        x, pairs = x.split(1, heads, size), min(self.size("qk_rope_head_dim", default=size), size) // 2
        if not self.family.style or size % 2 or not 0 < 2 * pairs <= size <= limits.HEAD_DIM:
            return x
        tables = {name: Tensor(name, (1, pairs), "constant", F32).whole for name in ("sin", "cos")}
        ids = Tensor("pos_ids", (self.tokens,), "constant").whole
        return self.graph.rotate("rope", self.family.style, x, pos_ids=ids, **tables)

    def through_model(self) -> None:
        key, depth = self.model.size("num_hidden_layers", "n_layer")
        if depth > limits.WORKLOAD_LAYERS:
            raise InputError(f"{key}: {depth:,} is past the limit of {limits.WORKLOAD_LAYERS:,}")
        if linear := self.linear_blocks(depth):
            x = self.begin(linear)
            self.residual(x, self.linear_attention(self.norm(x), linear))
        if depth > linear:
            x, attention = self.begin(depth - linear), self.family.attention
            self.residual(x, (self.latent_attention if attention == "latent" else self.attention)(self.norm(x)))
        mixtures = self.mixture_blocks(depth)
        if depth > mixtures:
            x, default = self.begin(depth - mixtures), 4 * self.width if self.family.mlp == "fourfold" else None
            self.residual(x, self.mlp("", self.norm(x), self.size("intermediate_size", "n_inner", default=default)))
        if mixtures:
            self.mixture(mixtures)
        logits = self.linear("lm_head", self.norm(self.begin(1)), self.size("vocab_size"))
        self.graph.compute("choice", "argmax(x)", x=logits[self.tokens - 1 :], into=Tensor("choice", (1, 1)).whole)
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

    def attention(self, x: View) -> View:
        heads, size = self.size(*HEADS), self.model.head_dim()[1]
        key_heads = self.size("num_key_value_heads", default=heads)
        if "num_key_value_heads" not in self.model.given:
            self.notes.append(f"the file has no num_key_value_heads, so keys and values have {key_heads} heads")
        queries = self.linear("q_proj", x, heads * size * (2 if self.is_hybrid else 1))
        keys, values = (self.linear(name, x, key_heads * size) for name in ("k_proj", "v_proj"))
        self.store(self.rotated(keys, key_heads, size), values.split(1, key_heads, size))
        # Reading a long cache once for each group of queries is what makes generating quick.
        group = heads // key_heads if self.context > self.tokens and heads % key_heads == 0 else 1
        return self.attend(self.rotated(queries, heads, size), heads // group, group, size)

    def latent_attention(self, x: View) -> View:
        heads, size = self.size(*HEADS), self.model.head_dim()[1]
        rotary, rank = self.size("qk_rope_head_dim"), self.size("kv_lora_rank")
        value_size = self.size("v_head_dim", default=self.width // heads or None)
        if query_rank := self.size("q_lora_rank", default=0, least=0):
            queries = self.linear("q_b_proj", self.norm(self.linear("q_a_proj", x, query_rank)), heads * size)
        else:
            queries = self.linear("q_proj", x, heads * size)
        latent, own = self.linear("kv_a_proj", x, rank + rotary), size - rotary
        self.rotated(latent[:, rank:], 1, rotary)
        both = self.linear("kv_b_proj", self.norm(latent[:, :rank]), heads * (own + value_size))
        self.store(
            *(both.split(1, heads, own + value_size)[:, :, part] for part in (slice(own or 1), slice(own, None)))
        )
        self.notes.append("latent attention caches keys and values for every head; kv_b_proj is not absorbed")
        return self.attend(self.rotated(queries, heads, size), heads, 1, value_size)

    def store(self, keys: View, values: View) -> None:
        self.graph.compute("store keys", "x", x=keys.transpose(1, 0, 2))
        self.graph.compute("store values", "x", x=values.transpose(1, 2, 0))

    def attend(self, queries: View, heads: int, group: int, value_size: int) -> View:
        """Each of the `heads` of the cache serves a `group` of queries."""
        graph = self.graph
        keys = Tensor("keys", (heads, self.context, queries.shape[-1]), "state").whole
        values = Tensor("values", (heads, value_size, self.context), "state").whole
        queries = graph.compute("queries", "x * 0.125", x=queries.split(1, heads, group).transpose(1, 0, 2, 3))
        shares = graph.compute(
            "softmax", _SOFTMAX, x=graph.contract("attention scores", "ktgd,ksd->ktgs", queries, keys)
        )
        mixed = graph.contract("attention values", "ktgs,kds->ktgd", shares, values)
        joined = Tensor("heads", (self.tokens, heads * group * value_size)).whole
        graph.compute("join heads", "x", x=mixed.transpose(1, 0, 2, 3), into=joined.split(1, heads, group, value_size))
        self.notes.append(
            "attention is a full rectangle for each query head, with values stored transposed; "
            "a causal mask or a sliding window saves nothing"
        )
        return self.linear("o_proj", joined, self.width)

    def linear_attention(self, x: View, count: int) -> View:
        heads = self.size("linear_num_value_heads")
        keys = self.size("linear_num_key_heads") * self.size("linear_key_head_dim")
        values = heads * self.size("linear_value_head_dim")
        sizes = {"qkv": 2 * keys + values, "z": values, "b": heads, "a": heads}
        qkv, gate, *_ = (self.linear(f"in_proj_{name}", x, outputs) for name, outputs in sizes.items())
        self.notes.append(f"left out: the recurrence and the short convolution of {count} linear-attention blocks")
        gated = self.graph.compute("activation", "silu(gate) * x", gate=gate, x=qkv[:, 2 * keys :])
        return self.linear("out_proj", gated, self.width)

    def mlp(self, prefix: str, x: View, width: int) -> View:
        gate = {"gate": self.linear(f"{prefix}gate_proj", x, width)} if self.family.mlp == "gated" else {}
        up = self.linear(f"{prefix}up_proj", x, width)
        hidden = self.graph.compute(f"{prefix}activation", "silu(gate) * up" if gate else "gelu(up)", **gate, up=up)
        return self.linear(f"{prefix}down_proj", hidden, self.width)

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
        scores = self.linear("router", self.norm(self.begin(count)), experts)
        self.graph.compute("router softmax", _SOFTMAX, x=scores)
        each, fuller = divmod(self.tokens * chosen, experts)
        for tokens, among in ((each + 1, fuller), (each, (experts - fuller) * bool(each))):
            x = self.begin(count * among, tokens)
            self.residual(x, self.mlp("expert ", self.graph.compute("expert tokens", "x", x=x), width))
        shared = self.size("n_shared_experts", default=0, least=0) * width
        gated = self.size("shared_expert_intermediate_size", default=0, least=0)
        for shared_width in filter(None, (shared, gated)):
            x = self.begin(count)
            self.residual(x, self.mlp("shared ", self.graph.compute("shared tokens", "x", x=x), shared_width))
        if gated:
            self.linear("shared_expert_gate", self.begin(count), 1)
        self.notes.append(
            f"each token goes to {chosen} of {experts} experts; the load is assumed to be even, and choosing to be free"
        )
