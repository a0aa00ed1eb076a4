"""The graph of one pass of a language model: a batch of new tokens, which attend to those in the cache."""

import logging
from dataclasses import dataclass
from functools import cache

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError, LimitError
from ropewalk.dtypes import BLOCK, F32, Array, ElementType, whole
from ropewalk.dtypes.elements import Q4_0, Q8_0
from ropewalk.graph.operations import ModelGraph, constant
from ropewalk.graph.sizes import most, rounded_down
from ropewalk.graph.tensors import Tensor, View
from ropewalk.importers.language.model import LanguageModel
from ropewalk.models.tables import rope_tables

_log = logging.getLogger(__name__)

_DEFAULT_CONTEXT = 2048
# Enough for the weights of a pass to cost less than its arithmetic, and few enough for its scores to stay small.
_BATCH = 64


@dataclass(frozen=True)
class Built:
    """The host copies rows of the region `embeddings` to `rows`, and reads `logits` or the greedy `choice`.

    A pass has `tokens` new tokens, which make `length` in all, and gives results for the last `outputs` of them.
    """

    graph: ModelGraph
    regions: dict[str, Tensor]
    context: int
    batch: int


def build_graph(
    model: LanguageModel, weights: ElementType, *, context: int | None = None, layers: int | None = None
) -> Built:
    context = min(model.longest, _DEFAULT_CONTEXT) if context is None else whole("context", context)
    layers = model.layers if layers is None else whole("layers", layers)
    if not 1 <= layers <= model.layers:
        raise InputError(f"--layers is {layers}, and the model has {model.layers}; give 1 to that")
    limits.check("the number of layers", layers, limits.WORKLOAD_LAYERS)
    if model.heads % model.kv_heads:
        raise InputError(f"its {model.heads} heads do not fall into groups for {model.kv_heads} heads of keys")
    longest = min(model.window or limits.CONTEXT, limits.CONTEXT) if model.rope else model.longest
    if not 1 <= context <= longest:
        cause = "its sliding window" if model.window else "the limit" if model.rope else "its table of positions"
        raise LimitError(f"the context is {context:,}, and {cause} allows 1 to {longest:,}; give such a --context")
    if context > model.longest:
        _log.warning("the context of %d is longer than the %d that the model was trained for", context, model.longest)
    scaling = model.rope and model.rope.scaling
    if (
        scaling
        and scaling.short_factor != scaling.long_factor
        and context > (scaling.original_max_position_embeddings or 0)
    ):
        _log.warning("with a context of %d, RoPE takes its long factors even for a short prompt", context)
    return _Decoder(model, weights, context).build(layers)


class _Decoder:
    def __init__(self, model: LanguageModel, weights: ElementType, context: int) -> None:
        self.model, self.weights, self.context, self.graph = model, weights, context, ModelGraph()
        self.batch = min(context, _BATCH)
        self.tokens = self.graph.argument("tokens", 1, self.batch)
        self.length = self.graph.argument("length", 1, context)
        self.outputs = self.graph.argument("outputs", 0, self.batch)
        self.new = slice(self.length - self.tokens, self.length)
        # With rows of whole blocks, a softmax sums in the same order whether its token comes alone or in a batch.
        self.span, self.capacity = rounded_down(self.length + BLOCK - 1, BLOCK), -(-context // BLOCK) * BLOCK
        self.positions = constant(
            "positions", (self.capacity,), lambda: np.arange(self.capacity, dtype=np.float32), F32
        )
        self.tables = self._tables()
        self.layer = 0

    def build(self, layers: int) -> Built:
        model, graph, shape = self.model, self.graph, (self.model.vocabulary, self.model.width)
        # These lose far more to four bits than the other matrices do.
        outer = Q8_0 if self.weights == Q4_0 else self.weights
        embeddings = self._constant("token_embd.weight", shape, outer)
        rows = Tensor("rows", (self.tokens, model.width), "input", embeddings.type).whole
        if "position_embd.weight" in model.names:
            table = self._constant("position_embd.weight", (model.longest, model.width))
            x = graph.compute("embed", "x + position", x=rows, position=table[self.new])
        else:
            x = graph.compute("embed", "x", x=rows)

        for self.layer in range(layers):
            attended = self._attention(self._norm("attn_norm", x))
            early = self._norm("ffn_norm", x) if model.parallel else None
            self._add("attn_residual", x, *self._linear("attn_output", attended, model.width))
            self._add("ffn_residual", x, *self._mlp(early or self._norm("ffn_norm", x)))

        last = self._norm("output_norm", x[self.tokens - self.outputs :])
        head = self._constant("output.weight", shape, outer) if "output.weight" in model.names else embeddings
        logits = Tensor("logits", (self.outputs, model.vocabulary), "output")
        choice = Tensor("choice", (self.outputs, 1), "output", F32)
        graph.contract("output", "td,od->to", last, head, into=logits.whole)
        graph.compute("choice", "argmax(x)", x=logits.whole, into=choice.whole)
        regions = {"embeddings": embeddings.tensor, "rows": rows.tensor, "logits": logits, "choice": choice}
        return Built(graph, regions, self.context, self.batch)

    def _attention(self, x: View) -> View:
        """A head of keys serves its whole group of queries in one product, so that it is read once."""
        model, graph, name = self.model, self.graph, self._name
        grouped = (model.kv_heads, model.heads // model.kv_heads)
        keys = Tensor(name("keys"), (model.kv_heads, self.capacity, model.head_dim), "state").whole
        values = Tensor(name("values"), (model.kv_heads, model.head_dim, self.capacity), "state").whole
        scale = model.head_dim ** (-0.5 * model.scales_by_head) / (self.layer + 1) ** model.scales_by_layer
        fused = (
            self._linear("attn_qkv", x, 3 * model.heads * model.head_dim) if "attn_qkv.weight" in model.names else None
        )

        # Keys come first, so that each of the three is finished while the array makes the next.
        k = self._rotated("attn_k", self._heads("attn_k", x, fused, model.kv_heads))
        graph.compute(name("store_keys"), "x", x=k.transpose(1, 0, 2), into=keys[:, self.new])
        q = self._rotated("attn_q", self._heads("attn_q", x, fused, model.heads))
        q = graph.compute(name("queries"), f"x * {scale}", x=q.split(1, *grouped).transpose(1, 0, 2, 3))
        v = self._heads("attn_v", x, fused, model.kv_heads)
        graph.compute(name("store_values"), "x", x=v.transpose(1, 2, 0), into=values[:, :, self.new])

        scores = graph.contract(name("scores"), "ktgd,ksd->ktgs", q, keys[:, : self.span])
        places = {"key": self.positions[: self.span], "query": self.positions[self.new, None, None]}
        scores = graph.compute(name("mask"), "where(key <= query, x, -inf)", x=scores, **places)
        shares = graph.compute(name("softmax"), "e = exp(x - max(x)); e / sum(e)", x=scores)
        mixed = graph.contract(name("mix"), "ktgs,kds->ktgd", shares, values[:, :, : self.span])
        joined = Tensor(name("join_heads"), (self.tokens, model.heads * model.head_dim)).whole
        graph.compute(
            joined.tensor.name, "x", x=mixed.transpose(1, 0, 2, 3), into=joined.split(1, *grouped, model.head_dim)
        )
        return joined

    def _heads(self, part: str, x: View, fused: tuple[View, ...] | None, count: int) -> View:
        """The queries, keys or values, as [tokens, heads, head]."""
        size, which = self.model.head_dim, "qkv".index(part[-1])
        if not fused:
            terms = [y.split(1, count, size) for y in self._linear(part, x, count * size)]
        elif self.model.qkv_by_head:
            terms = [y.split(1, count, 3, size)[:, :, which] for y in fused]
        else:
            terms = [y.split(1, 3, count, size)[:, which] for y in fused]
        heads = self._biased(part, *terms)
        return self._norm(f"{part}_norm", heads) if f"{part}_norm.weight" in self.model.names else heads

    def _rotated(self, part: str, x: View) -> View:
        rope = self.model.rope
        return self.graph.rotate(self._name(f"{part}_rope"), rope.style, x, **self.tables) if rope else x

    def _tables(self) -> dict[str, View]:
        if not (rope := self.model.rope):
            return {}
        size, ids = rope.rotary_dim or rope.head_dim, np.arange(self.context, dtype=np.int32)

        @cache
        def waves() -> tuple[Array, Array]:
            return rope_tables(ids, size, rope.theta, F32, rope.scaling)

        return {
            "pos_ids": constant("pos_ids", (self.context,), lambda: ids)[self.new],
            "sin": constant("sin", (self.context, size // 2), lambda: waves()[0]),
            "cos": constant("cos", (self.context, size // 2), lambda: waves()[1]),
        }

    def _mlp(self, x: View) -> tuple[View, ...]:
        model, name = self.model, self._name("ffn_activation")
        if "ffn_gate.weight" in model.names:
            gate, up = (self._biased(part, *self._linear(part, x, model.hidden)) for part in ("ffn_gate", "ffn_up"))
            hidden = self.graph.compute(name, f"{model.activation.format('gate')} * up", gate=gate, up=up)
        else:
            up = self._biased("ffn_up", *self._linear("ffn_up", x, model.hidden))
            hidden = self.graph.compute(name, model.activation.format("up"), up=up)
        return self._linear("ffn_down", hidden, model.width)

    def _linear(self, part: str, x: View, size: int) -> tuple[View, ...]:
        """The product and, if there is one, the bias that is yet to be added to it."""
        shape, has_bias = (size, self._width(x)), f"{part}.bias" in self.model.names
        matrix = self._constant(f"{part}.weight", shape, self.weights, transposed=self.model.transposed)
        product = self.graph.contract(self._name(part), "td,od->to", x, matrix)
        return (product, self._constant(f"{part}.bias", (size,))[None]) if has_bias else (product,)

    def _biased(self, part: str, x: View, bias: View | None = None) -> View:
        return self.graph.compute(self._name(f"{part}_bias"), "x + bias", x=x, bias=bias) if bias else x

    def _add(self, name: str, x: View, *terms: View) -> None:
        """In place, so that every layer finds its input at the same address."""
        named = dict(zip(("term", "bias"), terms, strict=False))
        self.graph.compute(self._name(name), " + ".join([*named, "x"]), into=x, x=x, **named)

    def _norm(self, part: str, x: View) -> View:
        found = (key for key in ("weight", "bias") if key == "weight" or f"{part}.{key}" in self.model.names)
        learnt = {key: self._constant(f"{part}.{key}", (self._width(x),)) for key in found}
        centred = "x - mean(x)" if self.model.centred else "x"
        formula = f"c = {centred}; c * rsqrt(mean(c * c) + {self.model.epsilon}) * {' + '.join(learnt)}"
        return self.graph.compute(part if part == "output_norm" else self._name(part), formula, x=x, **learnt)

    def _constant(
        self, part: str, shape: tuple[int, ...], type: ElementType | None = None, *, transposed: bool = False
    ) -> View:
        """`type` is for a matrix that does not come in blocks."""
        name, expected = self.model.names[part].format(self.layer), shape[::-1] if transposed else shape
        if (stored := self.model.tensor(name)) is None:
            raise InputError(f"the tensor {name} is missing; give the model's whole files")
        if stored.shape != expected:
            raise InputError(
                f"the tensor {name} has shape {list(stored.shape)}, and the model's sizes call for {list(expected)}"
            )
        return constant(name, shape, (lambda: stored.load().T) if transposed else stored.load, stored.type or type)

    def _name(self, operation: str) -> str:
        return f"layers.{self.layer}.{operation}"

    @staticmethod
    def _width(x: View) -> int:
        return most(x.shape[-1])
