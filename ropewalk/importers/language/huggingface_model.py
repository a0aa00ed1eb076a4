"""A language model from a Hugging Face folder, or from the hub by its name."""

import json
import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.base.files import read_file
from ropewalk.design.kinds import parse_config
from ropewalk.dtypes import Array
from ropewalk.dtypes.tensor_files import opened_tensors
from ropewalk.importers.huggingface.families import FAMILIES, Parts
from ropewalk.importers.huggingface.keys import HEADS, WIDTH, ModelKeys, number
from ropewalk.importers.huggingface.rope import read_model_config
from ropewalk.importers.language.model import LanguageModel, Stored
from ropewalk.importers.language.text import Text

_log = logging.getLogger(__name__)

_WEIGHTS = "model.safetensors"
_ACTIVATIONS = {"silu": "silu({0})", "swish": "silu({0})", "gelu": "gelu({0})", "relu": "maximum({0}, 0)"}
_ACTIVATIONS |= dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), "gelu_tanh({0})")
# A file of the model by its name, or None if it has none.
Finder = Callable[[str], Path | None]


def read_huggingface(source: str | Path) -> LanguageModel:
    find = partial(_in_folder, Path(source)) if Path(source).is_dir() else partial(_download, str(source))
    if (content := _read(find, "config.json")) is None:
        raise InputError("has no config.json; give a Hugging Face model's folder or name, or a .gguf file")
    with located("config.json"):
        keys = ModelKeys(content)
        if not (parts := keys.family.parts) or keys.is_nested:
            known = ", ".join(name for name, family in FAMILIES.items() if family.parts)
            raise InputError(
                f'model_type: the family "{keys.model_type}" cannot be compiled; those that can are {known}'
            )
        keys.given = parts.defaults | keys.given
        sizes = _sizes(keys)
        rope = parse_config({"name": "model", **read_model_config(content)[0]}).rope if keys.family.style else None
        if rope and (rope.rotary_dim or rope.head_dim) < rope.head_dim and not parts.may_rotate_part:
            _log.warning("%s rotates whole heads in transformers, so its partial RoPE is ignored", keys.model_type)
            rope = rope.model_copy(update={"rotary_dim": None})
    tensors, generation = dict(_tensors(find)), _json(find, "generation_config.json")
    text = _text(find)
    ends = [keys.given.get("eos_token_id"), generation.get("eos_token_id")]
    ends += [text.tokenizer.token_to_id(text.special_tokens.get("eos_token", ""))] if text else []
    return LanguageModel(
        **sizes,
        rope=rope,
        names=dict(_names(keys, parts, tensors)),
        tensor=tensors.get,
        text=text,
        end_ids=sorted({x for end in ends for x in (end if isinstance(end, list) else [end]) if type(x) is int}),
        centred=parts.centred,
        transposed=parts.transposed,
        qkv_by_head=parts.qkv_by_head,
    )


def _sizes(keys: ModelKeys) -> dict[str, Any]:
    def size(*spellings: str, default: int | None = None) -> int:
        return default if default and not keys.has(*spellings) else keys.size(*spellings)[1]

    key, activation = keys.find("hidden_act" if keys.has("hidden_act") and keys.family.style else "activation_function")
    if str(activation) not in _ACTIVATIONS:
        raise InputError(
            f'{key}: "{str(activation)[:60]}" is not supported; the activations are {", ".join(_ACTIVATIONS)}'
        )
    if keys.has("quantization_config"):
        raise InputError("quantization_config: such weights are not read; give the model in floats, or a .gguf file")
    layers, width, heads = size("num_hidden_layers", "n_layer"), size(*WIDTH), size(*HEADS)
    assert keys.family.parts
    return {
        "layers": layers,
        "width": width,
        "heads": heads,
        "kv_heads": heads if "attn_qkv" in keys.family.parts.names else size("num_key_value_heads", default=heads),
        "head_dim": keys.head_dim()[1],
        "hidden": size("intermediate_size", "n_inner", default=4 * width * (keys.family.mlp == "fourfold")),
        "vocabulary": size("vocab_size"),
        "longest": size("max_position_embeddings", "n_positions", default=2048 if keys.family.style else 1024),
        "epsilon": number(*keys.find(keys.family.parts.epsilon), 0, 1),
        "activation": _ACTIVATIONS[activation],
        "parallel": keys.family.parts.may_be_parallel and bool(keys.given["use_parallel_residual"]),
        "scales_by_head": bool(keys.given.get("scale_attn_weights", True)),
        "scales_by_layer": bool(keys.given.get("scale_attn_by_inverse_layer_idx")),
        "window": size("sliding_window") if _slides(keys, layers) else None,
    }


def _slides(keys: ModelKeys, layers: int) -> bool:
    """Whether any layer attends through a sliding window."""
    if not (keys.given.get("use_sliding_window") and keys.has("sliding_window")):
        return False
    if isinstance(kinds := keys.given.get("layer_types"), list):
        return "sliding_attention" in kinds
    return keys.given.get("max_window_layers", 28) < layers


def _names(keys: ModelKeys, parts: Parts, tensors: dict[str, Stored]) -> Iterator[tuple[str, str]]:
    """A file that was saved without the head has no prefix."""
    prefix = parts.prefix * any(name.startswith(parts.prefix) for name in tensors)
    for part, name in parts.names.items():
        yield f"{part}.weight", f"{prefix}{name}.weight"
        if any(part in biased.split() and (not key or keys.given.get(key)) for key, biased in parts.biases.items()):
            yield f"{part}.bias", f"{prefix}{name}.bias"
    head = "embed_out.weight" if "embed_out.weight" in tensors else "lm_head.weight"
    both = [tensors[x] for x in (head, f"{prefix}{parts.names['token_embd']}.weight") if x in tensors]
    # As in transformers, a stored head that differs from the embedding unties them.
    if not keys.given.get("tie_word_embeddings") or (both[1:] and not np.array_equal(both[0].load(), both[1].load())):
        yield "output.weight", head


def _tensors(find: Finder) -> Iterator[tuple[str, Stored]]:
    """From the headers of one file, or of the shards that an index lists."""
    shards = {} if find(_WEIGHTS) else _json(find, f"{_WEIGHTS}.index.json").get("weight_map")
    for name in sorted({*map(str, shards.values())}) if isinstance(shards, dict) and shards else [_WEIGHTS]:
        if Path(name).name != name or (path := find(name)) is None:
            raise InputError(
                f"{name[:100]} is missing; weights are read only from safetensors files, never from a pickle"
            )
        with opened_tensors(path) as contents:
            for tensor in contents.names:
                yield tensor, Stored(tuple(contents.header(tensor)[0]), partial(_load, path, tensor))


def _load(path: Path, name: str) -> Array:
    with opened_tensors(path) as contents:
        if contents.header(name)[1].kind != "f":
            raise InputError(
                f"the tensor {name} holds no floats of 16 bits or more; give a model that does, or a .gguf file"
            )
        return contents.tensor(name)


def _text(find: Finder) -> Text | None:
    if (tokenizer := _read(find, "tokenizer.json")) is None:
        _log.warning("the model has no tokenizer.json, so its prompts must be given as --ids")
        return None
    settings = _json(find, "special_tokens_map.json") | _json(find, "tokenizer_config.json")
    tokens = {
        key: x.get("content") if isinstance(x, dict) else x for key, x in settings.items() if key.endswith("_token")
    }
    template = (_read(find, "chat_template.jinja") or b"").decode("utf-8-sig", "replace") or settings.get(
        "chat_template"
    )
    if isinstance(template, list):
        template = next(
            (x.get("template") for x in template if isinstance(x, dict) and x.get("name") == "default"), None
        )
    special = {key: x for key, x in tokens.items() if isinstance(x, str)}
    with located("tokenizer.json"):
        return Text(tokenizer.decode("utf-8-sig", "replace"), template if isinstance(template, str) else None, special)


def _json(find: Finder, name: str) -> dict[str, Any]:
    """Empty if the model has no such file."""
    try:
        return dict(json.loads(b"{}" if (content := _read(find, name)) is None else content))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{name}: not JSON with keys and values ({error}); give the model's whole files") from None


def _read(find: Finder, name: str) -> bytes | None:
    path = find(name)
    with located(name):
        try:
            return read_file(path, limits.TOKENIZER_BYTES) if path else None
        except OSError as error:
            raise InputError(f"cannot read it ({error.strerror})") from None


def _in_folder(folder: Path, name: str) -> Path | None:
    return folder / name if (folder / name).exists() else None


def _download(model: str, name: str) -> Path | None:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(model, name))
    except errors.LocalEntryNotFoundError as error:
        # Without a network, only the files that were fetched before are known.
        if name == "config.json":
            raise InputError(f"is no folder here, and cannot be fetched from the Hugging Face hub ({error})") from None
    except errors.EntryNotFoundError:
        pass
    except (OSError, errors.HFValidationError, errors.HfHubHTTPError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"is no folder here, and the Hugging Face hub does not give its {name} ({cause})") from None
    return None
