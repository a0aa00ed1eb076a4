"""A language model from a GGUF file, the format of llama.cpp."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.base.files import check_file
from ropewalk.config.rope import RopeSection
from ropewalk.design.kinds import parse_config
from ropewalk.dtypes import Array
from ropewalk.dtypes.elements import MXFP4, Q4_0, Q8_0
from ropewalk.importers.huggingface.families import FAMILIES
from ropewalk.importers.huggingface.keys import number
from ropewalk.importers.language.gguf_text import end_ids, read_text
from ropewalk.importers.language.model import LanguageModel, Stored

_log = logging.getLogger(__name__)

# llama.cpp reorders the rows of a Llama's queries and keys, so that it rotates neighbours.
_STYLES = {"llama": "gptj", "qwen2": "neox", "qwen3": "neox"}
_KEPT = {x.code: x for x in (Q8_0, Q4_0, MXFP4)}
_FLOATS = ("F32", "F16", "BF16", "F64")
_FACTORS = "rope_freqs.weight"
_UNSUPPORTED_SCALING = ("attn_factor", "yarn_attn_factor", "yarn_ext_factor", "yarn_log_multiplier")


def read_gguf(path: Path) -> LanguageModel:
    try:
        check_file(path, limits.TENSOR_FILE_BYTES)
        file = gguf.GGUFReader(path)
        keys = {name: field.contents() for name, field in file.fields.items()}
    except OSError as error:
        raise InputError(f"cannot read it ({error.strerror})") from None
    except (ValueError, LookupError, OverflowError, MemoryError):
        raise InputError("is truncated, or is no GGUF file; fetch it again") from None
    family = str(keys.get("general.architecture"))[: limits.NAME_LENGTH]
    if family not in _STYLES:
        raise InputError(
            f'general.architecture: the family "{family}" cannot be compiled; those that can are {", ".join(_STYLES)}'
        )
    if file.byte_order != "I" or keys.get("split.count", 1) not in (0, 1) or keys.get(f"{family}.expert_count"):
        raise InputError("is big-endian, is one part of several, or holds experts; give a plain file of a dense model")

    def size(key: str, default: int | None = None) -> int:
        if (value := keys.get(f"{family}.{key}", default)) is None:
            raise InputError(f"{family}.{key}: this key is missing; give the model's whole file")
        return int(number(f"{family}.{key}", value, 1, limits.BOUND))

    tensors = {x.name: _stored(x) for x in file.tensors}
    if converted := [x for x in file.tensors if x.tensor_type not in _KEPT and x.tensor_type.name not in _FLOATS]:
        types = ", ".join(sorted({x.tensor_type.name for x in converted}))
        _log.warning("converting %s to q8_0: %s and %d more tensors", types, converted[0].name, len(converted) - 1)
    width, heads = size("embedding_length"), size("attention.head_count")
    head_dim, epsilon = size("attention.key_length", width // heads), f"{family}.attention.layer_norm_rms_epsilon"
    return LanguageModel(
        layers=size("block_count"),
        width=width,
        heads=heads,
        kv_heads=size("attention.head_count_kv", heads),
        head_dim=head_dim,
        hidden=size("feed_forward_length"),
        vocabulary=tensors["token_embd.weight"].shape[0] if "token_embd.weight" in tensors else 1,
        longest=size("context_length"),
        window=size("attention.sliding_window") if keys.get(f"{family}.attention.sliding_window") else None,
        epsilon=number(epsilon, keys.get(epsilon), 0, 1),
        rope=_rope(lambda key: keys.get(f"{family}.rope.{key}"), _STYLES[family], head_dim, tensors.get(_FACTORS)),
        names=_names(family, tensors),
        tensor=tensors.get,
        text=read_text(keys),
        end_ids=end_ids(keys),
    )


def _stored(tensor: gguf.ReaderTensor) -> Stored:
    shape, code = tuple(tensor.shape[::-1].tolist()), tensor.tensor_type
    if len(shape) > 1 and code in _KEPT:
        return Stored(shape, lambda: tensor.data, _KEPT[code])
    return Stored(shape, partial(_values, tensor), Q8_0 if len(shape) > 1 and code.name not in _FLOATS else None)


def _values(tensor: gguf.ReaderTensor) -> Array:
    try:
        return tensor.data if tensor.data.dtype.kind == "f" else gguf.dequantize(tensor.data, tensor.tensor_type)
    except NotImplementedError:
        raise InputError(
            f"the tensor {tensor.name} is {tensor.tensor_type.name}, which the gguf package cannot read"
        ) from None


def _names(family: str, tensors: dict[str, Stored]) -> dict[str, str]:
    """A bias or a head is part of the model if the file has it."""
    parts = FAMILIES[family].parts
    assert parts
    names = {"output.weight": "output.weight"} if "output.weight" in tensors else {}
    for part, name in parts.names.items():
        layer = "blk.{}." * ("{}" in name)
        names[f"{part}.weight"] = f"{layer}{part}.weight"
        if any(x.endswith(f".{part}.bias") or x == f"{part}.bias" for x in tensors):
            names[f"{part}.bias"] = f"{layer}{part}.bias"
    return names


def _rope(key: Callable[[str], Any], style: str, head_dim: int, factors: Stored | None) -> RopeSection:
    """A file holds Llama 3's scaling as a divisor of each frequency, which is what longrope has."""
    kind, factor = key("scaling.type") or "linear", key("scaling.factor") or key("scale_linear")
    scaling = {"rope_type": kind, "factor": factor} if factor and kind != "none" else None
    if scaling and kind == "yarn":
        scaling["original_max_position_embeddings"] = key("scaling.original_context_length")
        scaling |= {x: beta for x in ("beta_fast", "beta_slow") if (beta := key(f"scaling.yarn_{x}"))}
    for name in (x for x in _UNSUPPORTED_SCALING if key(f"scaling.{x}") not in (None, 1)):
        raise InputError(f"rope.scaling.{name}: this key is not supported; give the Hugging Face model")
    if factors:
        if scaling:
            raise InputError(f"it scales RoPE both by {_FACTORS} and by a factor, which is not supported")
        divisors = dict.fromkeys(("short_factor", "long_factor"), np.ravel(factors.load()).tolist())
        scaling = {"rope_type": "longrope", "attention_factor": 1, "original_max_position_embeddings": 2, **divisors}
    section = {"dtype": "f32", "head_dim": head_dim, "lanes": 1, "style": style, "scaling": scaling}
    section |= {"rotary_dim": key("dimension_count"), "theta": key("freq_base") or 10000}
    rope: RopeSection = parse_config({"name": "model", "rope": section}).rope
    if (size := rope.rotary_dim or head_dim) % 2 or size > head_dim:
        raise InputError(f"rope.dimension_count: {size} elements are no pairs in a head of {head_dim}")
    return rope
