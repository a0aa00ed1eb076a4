"""What a RoPE unit computes, in terms of a job's settings."""

from ropewalk.design.specification import Specification, Tensor
from ropewalk.rope.unit import TABLES, RopeSpec


def rope_specification(title: str, spec: RopeSpec, tokens: dict[str, str], rows: dict[str, str]) -> Specification:
    """`tokens` and `rows` are the axes of x before the head's, and of a table before the pair's, with their sizes."""

    def tensor(name: str, role: str, axes: dict[str, str]) -> Tensor:
        return Tensor(name, role, spec.dtype.name, tuple(axes.values()), tuple(axes))

    heads, table = tokens | {"head": "heads", "element": "head_dim"}, rows | {"pair": "rotary_dim / 2"}
    return Specification(
        title,
        (
            "y[a] = x[a] * cos[p] - x[b] * sin[p]",
            "y[b] = x[a] * sin[p] + x[b] * cos[p]",
            "for each head, with its token's row of sin and cos, and each pair 0 <= p < rotary_dim / 2.",
            "With style 0 (GPT-J), a = rotary_offset + 2*p and b = a + 1.",
            "With style 1 (NeoX), a = rotary_offset + p and b = a + rotary_dim / 2.",
            "Other elements are copied, and inverse negates sin.",
            f"Products and sums are rounded to {spec.working_type.name}, and results to {spec.dtype.name}.",
        ),
        (tensor("x", "input", heads), *(tensor(x, "input", table) for x in TABLES), tensor("y", "output", heads)),
    )
