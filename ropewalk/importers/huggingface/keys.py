"""The keys of a Hugging Face config.json that describe its text model."""

import json
import re
from typing import Any

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.importers.huggingface.families import find_family

# Spellings of one setting, today's first.
WIDTH = ("hidden_size", "n_embd")
HEADS = ("num_attention_heads", "n_head")
THETA = ("rope_theta", "rotary_emb_base")
FRACTION = ("partial_rotary_factor", "rotary_pct", "rope_pct")
PARAMETERS = ("rope_parameters", "rope_scaling")
INTERLEAVED = ("rope_interleave", "rope_interleaved")
LAYERS_WITHOUT = ("no_rope_layers", "no_rope_layer_interval")

_READ = {*THETA, *FRACTION, *PARAMETERS, *INTERLEAVED, *LAYERS_WITHOUT}
_READ |= {"rotary", "rotary_dim", "qk_rope_head_dim", "rope_local_base_freq"}
_ABOUT_ROPE = re.compile(r"(^|_)(m?rope|rotary|ntk|yarn)(_|$)|^(per_layer_config|global_head_dim)$", re.IGNORECASE)
# Flags such as use_mem_rope and use_rotary_embedding, and those that say the opposite, such as mla_use_nope.
_ROPE_ON = re.compile(r"((^|_)(use|apply|enable)_(mem_)?|^)(rope|rotary)(_pos(ition)?)?(_emb(eddings?)?)?$")
_ROPE_OFF = re.compile(r"(^|_)(nope|alibi|(no|disable)_rope)$")
_POSITION_TYPE = re.compile(r"position(al)?_(embedding|encoding)s?_type")
# Sparse attention's indexer chooses the keys to attend to, with heads and a rotation of its own.
_INDEXER = re.compile(r"(^|_)index(er)?_")


class ModelKeys:
    """Looks settings up under all their spellings. A null counts as left out."""

    def __init__(self, content: bytes) -> None:
        self.outer = _parse(content)
        self.is_nested = self.outer.get("text_config") is not None
        self.given = mapping("text_config", self.outer["text_config"] if self.is_nested else self.outer)
        model_type = self.given.get("model_type") or self.outer.get("model_type") or ""
        self.model_type = str(model_type)[: limits.NAME_LENGTH].lower()
        self.family = find_family(self.model_type)

    def find(self, *spellings: str) -> tuple[str, Any]:
        """Where the setting comes from, and its value: the file's, else the family's, else None."""
        found = [(key, self.given[key]) for key in spellings if self.given.get(key, {}) != {}]
        for key, value in found[1:]:
            if value != found[0][1]:
                raise InputError(f"{found[0][0]} and {key} disagree; keep one")
        if found:
            return found[0]
        default = self.family.defaults.get(spellings[0])
        return spellings[0] if default is None else f"{self.model_type}'s default {spellings[0]}", default

    def size(self, *spellings: str, least: int = 1) -> tuple[str, int]:
        key, value = self.find(*spellings)
        if value is None:
            raise InputError(f"{key}: this key is missing; add it")
        if number(key, value, least, limits.BOUND) % 1:
            raise InputError(f"{key}: expected a whole number, not {value}")
        return key, int(value)

    def has(self, *spellings: str) -> bool:
        return self.find(*spellings)[1] is not None

    def float_type(self) -> tuple[str, str] | None:
        """The key that names the model's type, and the type."""
        for keys in (self.given, self.outer):
            for key in ("dtype", "torch_dtype"):
                if keys.get(key) is not None:
                    name = str(keys[key]).lower().removeprefix("torch.")
                    if name not in ("float16", "bfloat16", "float32"):
                        raise InputError(f'{key}: "{name[:60]}" is not supported; write float16, bfloat16 or float32')
                    return key, name
        return None

    def head_dim(self) -> tuple[str, int]:
        """Where the size of a query head comes from, and the size."""
        if self.has("qk_rope_head_dim"):
            size = self.size("qk_nope_head_dim", least=0)[1] + self.size("qk_rope_head_dim")[1]
            return "qk_nope_head_dim + qk_rope_head_dim", size
        if self.has("head_dim", "kv_channels"):
            return self.size("head_dim", "kv_channels")
        (width_key, width), (heads_key, heads) = self.size(*WIDTH), self.size(*HEADS)
        source = f"{width_key} / {heads_key}"
        if width % heads:
            raise InputError(f"{source}: {width} / {heads} is no whole number; add head_dim")
        return source, width // heads

    def indexer_keys(self) -> list[str]:
        return [key for key in self.given if _INDEXER.search(key) and _ABOUT_ROPE.search(key)]

    def check_rotary(self) -> None:
        """Refuses a model without RoPE, or with a setting of it that is not read."""
        keys = {key: value for key, value in (self.family.defaults | self.given).items() if not _INDEXER.search(key)}
        for key, value in keys.items():
            if _turns_rope_off(key, value):
                source = self.find(key)[0] if key in self.family.defaults else key[: limits.NAME_LENGTH]
                raise InputError(f"{source}: says that the model does not use RoPE; import one that does")
        for key, value in keys.items():
            is_harmless = value is False or value == {} or (value is True and _ROPE_ON.search(key))
            if _ABOUT_ROPE.search(key) and key not in _READ and not is_harmless:
                raise InputError(
                    f"{key[: limits.NAME_LENGTH]}: this key is not supported, and may change the rotation; "
                    "remove it if it does not, or else write the config by hand and give sin and cos in the input"
                )
        if not self.family.style and not _READ & self.given.keys():
            raise InputError(
                "no RoPE settings, such as rope_parameters or rope_theta; "
                "give the config.json of a Hugging Face model that uses RoPE"
            )


def _turns_rope_off(key: str, value: Any) -> bool:
    if _POSITION_TYPE.fullmatch(key):
        return not re.search("rope|rotary", str(value), re.IGNORECASE)
    if key == "no_rope_layers":
        # Despite its name, a 1 marks a layer that rotates. An empty list leaves the choice to the interval.
        return isinstance(value, list) and bool(value) and not any(value)
    if _ROPE_OFF.search(key):
        return bool(value)
    return value == 0 and bool(key == "qk_rope_head_dim" or _ROPE_ON.search(key))


def mapping(key: str, value: Any) -> dict[str, Any]:
    """The keys that have a value."""
    if not isinstance(value, dict):
        raise InputError(f"{key}: expected keys and values in braces")
    return {name: entry for name, entry in value.items() if entry is not None}


def number(key: str, value: Any, least: float, most: float) -> float:
    if type(value) not in (int, float) or not least <= value <= most:
        raise InputError(f"{key}: expected a number from {least:,} to {most:,}, not {json.dumps(value)[:60]}")
    return value


def _parse(content: bytes) -> dict[str, Any]:
    try:
        document = json.loads(content, object_pairs_hook=_unrepeated)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise InputError("the file is empty; give a Hugging Face model's config.json") from None
        raise InputError(
            f"line {error.lineno}, column {error.colno}: not JSON: {error.msg}; "
            "remove any comment, Markdown fence, or comma before a bracket"
        ) from None
    except UnicodeDecodeError as error:
        raise InputError(f"not text at position {error.start}; save it as UTF-8") from None
    except ValueError:
        raise InputError("a number has thousands of digits; shorten it") from None
    if not isinstance(document, dict):
        raise InputError("expected keys and values in braces; give a Hugging Face model's config.json")
    return document


def _unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for key, value in pairs:
        if keys.setdefault(key, value) is not value and keys[key] != value:
            raise InputError(f'the key "{key[: limits.NAME_LENGTH]}" is repeated with another value; keep one')
    return keys
