"""A Llama-family model on a system like `configs/system.yaml`.

Every product and rotation is a job of a program. Norms, softmax, SiLU and residual sums are the host's, and round
to bf16 where transformers does.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ropewalk.design.graph import Graph
from ropewalk.design.programmed import ProgrammedSystem
from ropewalk.dtypes import BF16, Array, Tensors
from ropewalk.models.tables import rope_tables

# Runs a program's text on these tensors, and returns its outputs.
Execute = Callable[[str, Tensors], Tensors]


@dataclass(frozen=True)
class Sizes:
    tokens: int
    hidden: int
    heads: int
    key_heads: int
    head_dim: int
    theta: float = 10000
    epsilon: float = 1e-5

    def key_head(self, head: int) -> int:
        return head * self.key_heads // self.heads


def linear(graph: Graph, x: Array, name: str, features: int) -> Array:
    """The output `name`, of x and the input `w_name`."""
    weights = graph.input(f"w_{name}", "bf16", (features, x.shape[1]))
    y = graph.output(name, "bf16", (len(x), features))
    graph.array({"X": x, "W": weights, "Y": y})
    return y


def attention_scores(system: ProgrammedSystem, sizes: Sizes) -> Graph:
    """Q, K and V; RoPE on Q and K, each while the array makes the next; and every head's scores."""
    graph, tokens = system.graph(), sizes.tokens
    x = graph.input("x", "bf16", (tokens, sizes.hidden))
    tables = {name: graph.input(name, "bf16", (tokens, sizes.head_dim // 2)) for name in ("sin", "cos")}
    tables["pos_ids"] = graph.input("pos_ids", "int32", (tokens,), below=max(tokens, 2))

    def rotated(name: str, heads: int) -> Array:
        y = linear(graph, x, name, heads * sizes.head_dim).reshape(tokens, heads, sizes.head_dim)
        graph.rope({"x": y, "y": y, **tables})
        return y

    q, k = rotated("q", sizes.heads), rotated("k", sizes.key_heads)
    linear(graph, x, "v", sizes.key_heads * sizes.head_dim)
    scores = graph.output("scores", "bf16", (sizes.heads, tokens, tokens))
    for head in range(sizes.heads):
        graph.array({"X": q[:, head], "W": k[:, sizes.key_head(head)], "Y": scores[head]})
    return graph


def attention_output(system: ProgrammedSystem, sizes: Sizes) -> Graph:
    graph, tokens = system.graph(), sizes.tokens
    weights = graph.input("p", "bf16", (sizes.heads, tokens, tokens))
    v = graph.input("v", "bf16", (tokens, sizes.key_heads * sizes.head_dim)).reshape(tokens, sizes.key_heads, -1)
    mixed = graph.output("mixed", "bf16", (tokens, sizes.heads, sizes.head_dim))
    for head in range(sizes.heads):
        graph.array({"X": weights[head], "W": v[:, sizes.key_head(head)].T, "Y": mixed[:, head]})
    linear(graph, mixed.reshape(tokens, -1), "o", sizes.hidden)
    return graph


class Llama:
    """`weights` has the names of a Hugging Face checkpoint."""

    def __init__(self, system: ProgrammedSystem, sizes: Sizes, weights: Mapping[str, Array], execute: Execute) -> None:
        self.system, self.sizes, self.weights, self.execute = system, sizes, weights, execute
        self.scores, self.output = (build(system, sizes).assembly() for build in (attention_scores, attention_output))
        positions = np.arange(sizes.tokens, dtype=np.int32)
        sin, cos = rope_tables(positions, sizes.head_dim, sizes.theta, BF16)
        self.tables = {"pos_ids": positions, "sin": sin, "cos": cos}

    def embed(self, ids: list[int]) -> Array:
        return self.weights["model.embed_tokens.weight"][ids]

    def layer(self, n: int, x: Array) -> Array:
        def weights(block: str, *names: str) -> Tensors:
            return {f"w_{name}": self.weights[f"model.layers.{n}.{block}.{name}_proj.weight"] for name in names}

        normal = self._norm(x, f"model.layers.{n}.input_layernorm.weight")
        first = self.execute(self.scores, {"x": normal, **self.tables, **weights("self_attn", "q", "k", "v")})
        attended = {"p": self._softmax(first["scores"]), "v": first["v"]}
        x = x + self.execute(self.output, attended | weights("self_attn", "o"))["o"]

        normal = self._norm(x, f"model.layers.{n}.post_attention_layernorm.weight")
        gate, up = self._linears(normal, weights("mlp", "gate", "up"))
        wide = gate.astype(np.float32)
        with np.errstate(over="ignore"):
            activated = (wide / (1 + np.exp(-wide))).astype(BF16.storage) * up
        return x + self._linears(activated, weights("mlp", "down"))[0]

    def logits(self, x: Array) -> Array:
        head = self.weights.get("lm_head.weight", self.weights["model.embed_tokens.weight"])
        return self._linears(self._norm(x, "model.norm.weight"), {"w_logits": head})[0]

    def _linears(self, x: Array, weights: Tensors) -> list[Array]:
        graph, names = self.system.graph(), [name.removeprefix("w_") for name in weights]
        source = graph.input("x", "bf16", x.shape)
        for name, values in zip(names, weights.values(), strict=True):
            linear(graph, source, name, len(values))
        outputs = self.execute(graph.assembly(), {"x": x, **weights})
        return [outputs[name] for name in names]

    def _norm(self, x: Array, name: str) -> Array:
        wide = x.astype(np.float32)
        scale = 1 / np.sqrt(np.mean(wide * wide, axis=-1, keepdims=True) + np.float32(self.sizes.epsilon))
        return self.weights[name] * (wide * scale).astype(BF16.storage)

    def _softmax(self, scores: Array) -> Array:
        scaled = (scores.astype(np.float32) * self.sizes.head_dim**-0.5).astype(BF16.storage).astype(np.float32)
        masked = np.where(np.tri(self.sizes.tokens, dtype=bool), scaled, -np.inf)
        powers = np.exp(masked - masked.max(axis=-1, keepdims=True))
        return (powers / powers.sum(axis=-1, keepdims=True)).astype(BF16.storage)
