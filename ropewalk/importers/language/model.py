"""A language model as any importer gives it. Its parts have GGUF's names, such as `attn_q` and `ffn_up`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ropewalk.config.rope import RopeSection
from ropewalk.dtypes import Array, ElementType
from ropewalk.importers.language.text import Text


class Stored(NamedTuple):
    """A tensor in a file. With a `type`, it is to have that one, and `load` may give its bytes."""

    shape: tuple[int, ...]
    load: Callable[[], Array]
    type: ElementType | None = None


@dataclass(frozen=True)
class LanguageModel:
    """A stack of transformer decoders.

    `names` has the file's name for each part that the model has, as `PART.weight` and `PART.bias`, with `{}` for the
    layer. `tensor` finds one by that name. With no `output`, the head is the embedding.
    """

    layers: int
    width: int
    heads: int
    kv_heads: int
    head_dim: int
    hidden: int
    vocabulary: int
    # The context that it was trained for.
    longest: int
    epsilon: float
    rope: RopeSection | None
    names: Mapping[str, str]
    tensor: Callable[[str], Stored | None]
    text: Text | None = None
    end_ids: list[int] = field(default_factory=list)
    # In the vector unit's language, with `{0}` for its operand.
    activation: str = "silu({0})"
    # LayerNorm, not RMSNorm.
    centred: bool = False
    # Attention and the MLP both read the layer's input.
    parallel: bool = False
    # A layer's matrices are [inputs, outputs].
    transposed: bool = False
    # In `attn_qkv`, each head has its query, key and value together.
    qkv_by_head: bool = False
    # Whether scores are divided by the root of the head's size, and by the layer's number from 1.
    scales_by_head: bool = True
    scales_by_layer: bool = False
    # Some layers attend only to so many of the latest tokens.
    window: int | None = None
