"""The first half of attention, written by hand as a `Graph` for a system like `configs/system.yaml`."""

from dataclasses import dataclass

from ropewalk.design.graph import Graph
from ropewalk.design.programmed import ProgrammedSystem
from ropewalk.dtypes import Array


@dataclass(frozen=True)
class Sizes:
    tokens: int
    hidden: int
    heads: int
    key_heads: int
    head_dim: int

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
