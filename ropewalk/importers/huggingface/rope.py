"""A RoPE unit for the text model of a Hugging Face config.json."""

import json
import shlex
from contextlib import nullcontext
from typing import Any

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.config.scaling import KINDS, LONGEST, TRAINED
from ropewalk.design.kinds import parse_config
from ropewalk.dtypes import element_type
from ropewalk.importers.huggingface.keys import (
    FRACTION,
    HEADS,
    INTERLEAVED,
    LAYERS_WITHOUT,
    PARAMETERS,
    THETA,
    ModelKeys,
    mapping,
    number,
)

Keys = dict[str, Any]

_LANES = 4
_OUTSIDE_THE_TABLES = {"finetuned": "has no effect", "llama_4_scaling_beta": "scales the queries after the rotation"}
# These share the pairs among a token's three positions, which for text are equal.
_MROPE = ("mrope_section", "mrope_interleaved", "interleaved")
# What rounding the tables costs, as tests/importers/against_transformers.py measures it: the largest change in a value,
# as a percentage of its pair's length.
_ROUNDED_TABLES = {"bf16": 0.8, "f16": 0.1}


def read_model_config(content: bytes) -> tuple[Keys, list[str]]:
    """The config's keys, and notes on where each came from."""
    model = ModelKeys(content)
    notes = ["the text model, under text_config"] if model.is_nested else []
    with located("text_config") if model.is_nested else nullcontext():
        model.check_rotary()
        heads_key, heads = model.size(*HEADS)
        unit = {"dtype": _dtype(model, notes), "head_dim": _head_dim(model, notes), "lanes": _LANES}
        unit |= {"style": _style(model, notes), "shape": {"heads": heads}} | _arithmetic(model, unit["dtype"], notes)
        notes.append(f"heads: {heads} for queries, from {heads_key}")
        if model.has("num_key_value_heads") and (key_heads := model.size("num_key_value_heads")[1]) != heads:
            notes.append(f"for keys: --set rope.shape.heads={key_heads}")
        (key, parameters), *others = _layer_types(model).items()
        tables = _tables(model, unit, key, parameters, notes)
        for other, parameters in others:
            theirs = _tables(model, unit, other, parameters, [])
            changed = [name for name in tables | theirs if tables.get(name) != theirs.get(name)]
            options = [f"--set {shlex.quote(f'rope.{name}={json.dumps(theirs.get(name))}')}" for name in changed]
            notes.append(f"these tables are for {key}; for {other}: {' '.join(options) or 'the same'}")
    notes += [f"{key}: some layers may not rotate at all" for key in LAYERS_WITHOUT if key in model.given][:1]
    for key in model.indexer_keys():
        notes.append(f"{key[: limits.NAME_LENGTH]}: not read; it is for the indexer, which needs a unit of its own")
    return {"rope": unit | tables}, notes


def _dtype(model: ModelKeys, notes: list[str]) -> Any:
    if found := model.float_type():
        key, name = found
        notes.append(f"dtype: {name}, from {key}")
        return name
    notes.append("dtype: the file names none, so f32; change rope.dtype if the model runs in 16 bits")
    return "f32"


def _head_dim(model: ModelKeys, notes: list[str]) -> int:
    source, size = model.head_dim()
    if size % 2:
        raise InputError(f"{source}: heads of {size} are odd; pairs need an even size")
    notes.append(f"head_dim: {size}, from {source}")
    return size


def _style(model: ModelKeys, notes: list[str]) -> str:
    key, interleaved = model.find(*INTERLEAVED)
    if interleaved is not None:
        if not isinstance(interleaved, bool):
            raise InputError(f"{key}: expected true or false")
        style, source = "gptj" if interleaved else "neox", f"from {key}"
        if model.family.style and style != model.family.style and INTERLEAVED[0] not in model.family.defaults:
            raise InputError(
                f"{key}: asks for {style} pairs, but transformers gives {model.model_type} {model.family.style} pairs "
                "whatever this key says; remove it, and set rope.style to suit the weights"
            )
    elif model.family.style:
        style, source = model.family.style, f"as in every {model.model_type} model"
    else:
        style = "gptj" if model.has("qk_rope_head_dim") else "neox"
        source = f'ASSUMED: the file does not say, and model_type "{model.model_type}" is unknown; check its code'
    notes.append(f"style: {style}, {source}")
    return style


def _arithmetic(model: ModelKeys, dtype: str, notes: list[str]) -> Keys:
    """Where the family's code rounds or turns otherwise than Llama's."""
    keys: Keys = {}
    if model.family.inverse:
        keys["inverse"] = True
        notes.append(f"inverse: true, as {model.model_type} turns each pair the other way")
    if model.family.f32:
        keys["rounding"] = "once"
        notes.append(f"rounding: once, as {model.model_type} rotates in f32")
    if model.family.f32 == "tables" and (cost := _ROUNDED_TABLES.get(element_type(dtype).name)):
        notes.append(
            f"NOT BIT FOR BIT: transformers keeps {model.model_type}'s sin and cos in f32, so about 25% of "
            f"rotated values differ, by at most {cost}% of their pair's length; "
            "for its values, use --set rope.dtype=f32 and round the output"
        )
    if model.family.f64_angles:
        notes.append(
            f"OTHER TABLES: transformers takes {model.model_type}'s angles in f64, so its sin and cos differ from "
            "ours by up to 0.016 at position 500,000; for its values, give its sin and cos in the input"
        )
    return keys


def _layer_types(model: ModelKeys) -> dict[str, Keys]:
    """The parameters of each type of layer, by their place in the file; those of full attention come first."""
    key, given = model.find(*PARAMETERS)
    parameters = mapping(key, {} if given is None else given)
    sliding = {"rope_theta": model.find("rope_local_base_freq")[1]}
    if parameters and all(isinstance(value, dict) for value in parameters.values()):
        names = sorted(parameters, key=lambda name: name != "full_attention")
        layers = {f"{key}.{name}": parameters[name] for name in names}
        if "sliding_attention" in parameters:
            layers[f"{key}.sliding_attention"] = sliding | parameters["sliding_attention"]
        return layers
    if model.family.plain_sliding_layers or model.has("rope_local_base_freq"):
        return {f"{key} (full_attention)" if parameters else "full_attention": parameters, "sliding_attention": sliding}
    return {key: parameters}


def _tables(model: ModelKeys, unit: Keys, place: str, given: Keys, notes: list[str]) -> Keys:
    """Which elements rotate, and how fast, in one type of layer."""
    parameters = mapping(place, given)

    def take(spellings: tuple[str, ...]) -> tuple[str, Any]:
        inner = spellings[0]
        return (f"{place}.{inner}", parameters.pop(inner)) if inner in parameters else model.find(*spellings)

    tables = _rotary_part(model, unit["head_dim"], *take(FRACTION), notes)
    key, theta = take(THETA)
    tables["theta"] = 10000 if theta is None else number(key, theta, 1, 1e30)
    notes.append(f"theta: {tables['theta']:.10g}, {'the usual default' if theta is None else f'from {key}'}")
    section = unit | tables | {"scaling": _scaling(model, parameters, notes)}
    try:
        rope = parse_config({"name": "model", "rope": section}).rope
    except InputError as error:
        raise InputError(str(error).replace("rope.scaling", place, 1)) from None
    assert rope and rope.scaling
    scaling = rope.scaling
    if reason := scaling.misfit(rope.rotary_dim or rope.head_dim, rope.theta):
        raise InputError(f"{place}: {reason}")
    if scaling.rope_type == "default":
        notes.append("scaling: none")
        return tables
    notes.append(f"scaling: {scaling.rope_type}, from {place}")
    return tables | {"scaling": scaling.model_dump(exclude_none=True)}


def _rotary_part(model: ModelKeys, head_dim: int, key: str, fraction: Any, notes: list[str]) -> Keys:
    sizes = dict(model.size(name) for name in ("qk_rope_head_dim", "rotary_dim") if model.has(name))
    # With latent attention, a fraction of 1 means all of the part that rotates.
    if fraction is not None and not (fraction == 1 and model.has("qk_rope_head_dim")):
        sizes[key] = int(head_dim * number(key, fraction, 0, 1))
    if len(set(sizes.values())) > 1:
        raise InputError(f"{' and '.join(sizes)} disagree on how many elements rotate; keep one")
    if not sizes:
        return {}
    source, size = next(iter(sizes.items()))
    if size % 2 or not 2 <= size <= head_dim:
        raise InputError(f"{source}: rotates {size} elements; expected an even number from 2 to {head_dim}")
    is_last = model.has("qk_rope_head_dim")
    notes.append(f"rotary_dim: the {'last' if is_last else 'first'} {size} of {head_dim}, from {source}")
    return {"rotary_dim": size} | ({"rotary_offset": head_dim - size} if is_last else {})


def _scaling(model: ModelKeys, parameters: Keys, notes: list[str]) -> Keys:
    """The parameters, with the lengths that transformers takes from the rest of the file."""
    # Alone, "interleaved" could as well mean the pairing.
    sections = _MROPE if "mrope_section" in parameters else _MROPE[:2]
    keys = {key: value for key, value in parameters.items() if key not in sections}
    for key in keys.keys() & {"rope_type", "type"}:
        if (kind := str(keys.pop(key)).lower()) != "mrope":
            keys[key] = model.family.renamed.get(kind, kind)
    if model.family.mrope or len(keys) < len(parameters):
        notes.append("mrope_section: TEXT ONLY; image and video tokens have three positions, and need their own tables")
    notes += [f"{key}: not in the tables; it {why}" for key, why in _OUTSIDE_THE_TABLES.items() if keys.pop(key, None)]
    kind = str(keys.get("rope_type", keys.get("type"))).lower()
    needed, optional = KINDS.get(kind, ((), ()))
    repeated = keys.pop(LONGEST, None)
    longest = model.find(LONGEST, "n_positions")[1] or repeated
    if kind == "dynamic" and longest and keys.pop(TRAINED, longest) != longest:
        notes.append(f"{TRAINED}: not used; as in transformers, dynamic scales past {LONGEST}")
    if TRAINED in needed:
        source, trained = model.find(TRAINED)
        if trained and keys.get(TRAINED, trained) != trained:
            notes.append(f"{TRAINED}: as in transformers, {source} wins over the value among the parameters")
        keys[TRAINED] = trained or keys.get(TRAINED, longest)
    if LONGEST in optional and (kind == "dynamic" or "factor" not in keys):
        keys[LONGEST] = longest
    return keys
