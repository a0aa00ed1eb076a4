"""`rope.scaling`: how a model stretches its frequencies for long contexts, under transformers' keys."""

from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from ropewalk.base import limits
from ropewalk.config.section import Section, key

TRAINED, LONGEST = "original_max_position_embeddings", "max_position_embeddings"

# For each kind, the keys that it needs and those that it may have.
KINDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "default": ((), ()),
    "linear": (("factor",), ()),
    "dynamic": (("factor",), (LONGEST, TRAINED)),
    "llama3": (("factor", "low_freq_factor", "high_freq_factor", TRAINED), ()),
    "yarn": (
        (TRAINED,),
        ("factor", LONGEST, "attention_factor", "mscale", "mscale_all_dim", "beta_fast", "beta_slow", "truncate"),
    ),
    "longrope": (("short_factor", "long_factor", TRAINED), ("factor", LONGEST, "attention_factor")),
}

_NO_SECTIONS = "a token has one position here, not one for each axis of an image; for text alone"
_REMEDIES = {
    "mrope": f'{_NO_SECTIONS}, write "default"',
    "mrope_section": f"{_NO_SECTIONS}, remove the mrope keys",
    "mrope_interleaved": f"{_NO_SECTIONS}, remove the mrope keys",
    "rope_theta": "write it as rope.theta",
    "partial_rotary_factor": "write the number of elements that rotate as rope.rotary_dim",
}
_OWN_TABLES = "for other tables, give sin and cos in the input"


def _number(value: Any) -> float:
    if not isinstance(value, bool):
        with suppress(TypeError, ValueError, OverflowError):
            return float(value)
    raise ValueError("expected a number")


def _kind(keys: dict[str, Any]) -> str:
    names = {str(keys[name]).lower() for name in ("rope_type", "type") if name in keys} or {"default"}
    for name in sorted(names - KINDS.keys()):
        remedy = _REMEDIES.get(name, f"the kinds are {', '.join(KINDS)}; {_OWN_TABLES}")
        raise ValueError(f'the kind "{name[: limits.NAME_LENGTH]}" is not supported; {remedy}')
    if len(names) > 1:
        raise ValueError(f"rope_type and type disagree ({' and '.join(sorted(names))}); keep one")
    return names.pop()


Number = BeforeValidator(_number)
Factor = Annotated[float, Field(ge=1e-6, le=1e9, allow_inf_nan=False), Number]
Gain = Annotated[float, Field(ge=0, le=1000, allow_inf_nan=False), Number]
Length = Annotated[int, Field(ge=2, le=1 << 32), Number]


class Scaling(Section):
    """It means [the same as in the transformers library](configs.md#scaling)."""

    rope_type: str = key(
        "The kind of scaling: `default`, `linear`, `dynamic`, `llama3`, `yarn` or `longrope`.", "default"
    )
    factor: Factor | None = None
    original_max_position_embeddings: Length | None = None
    max_position_embeddings: Length | None = None
    low_freq_factor: Factor | None = None
    high_freq_factor: Factor | None = None
    attention_factor: Gain | None = None
    mscale: Gain | None = None
    mscale_all_dim: Gain | None = None
    beta_fast: Factor | None = None
    beta_slow: Factor | None = None
    truncate: bool | None = None
    short_factor: list[Factor] | None = None
    long_factor: list[Factor] | None = None

    @model_validator(mode="before")
    @classmethod
    def _keys_of_the_kind(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        keys = {name: value for name, value in given.items() if value is not None}
        kind = _kind(keys)
        needed, optional = KINDS[kind]
        known = ("rope_type", *needed, *optional)
        keys.pop("type", None)
        for name in keys:
            if name not in known:
                remedy = _REMEDIES.get(name, f"its keys are {', '.join(known)}; {_OWN_TABLES}")
                if kind == "default" and name in cls.model_fields:
                    remedy = f"set rope_type to one of {', '.join(x for x in KINDS if x != kind)}"
                raise ValueError(f'the kind {kind} does not support "{str(name)[: limits.NAME_LENGTH]}"; {remedy}')
        if missing := [name for name in needed if name not in keys]:
            raise ValueError(f"the kind {kind} needs {' and '.join(missing)}; add what is missing")
        return keys | {"rope_type": kind}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        lengths = {self.max_position_embeddings, self.original_max_position_embeddings} - {None}
        if self.rope_type == "dynamic" and len(lengths) != 1:
            raise ValueError(f"the kind dynamic needs one length past which it scales; give {LONGEST} alone")
        stretched = self.factor or self.max_position_embeddings
        if self.rope_type == "yarn" and not stretched:
            raise ValueError(f"the kind yarn needs factor or {LONGEST}; add one")
        if self.rope_type == "longrope" and not stretched and self.attention_factor is None:
            raise ValueError(f"the kind longrope needs factor, {LONGEST} or attention_factor; add one")
        if self.low_freq_factor and self.high_freq_factor and self.low_freq_factor > self.high_freq_factor:
            raise ValueError("low_freq_factor is above high_freq_factor; swap them")
        if self.turns[0] < self.turns[1]:
            raise ValueError("beta_fast is below beta_slow; their defaults are 32 and 1")
        return self

    @property
    def trained_length(self) -> int:
        """The context that the unscaled frequencies were trained on; 0 for a kind that names none."""
        return self.original_max_position_embeddings or self.max_position_embeddings or 0

    @property
    def stretch(self) -> float:
        """How many times longer the context has become."""
        longest = self.max_position_embeddings
        return self.factor or (longest / self.trained_length if longest else 1.0)

    @property
    def turns(self) -> tuple[float, float]:
        """YaRN's beta_fast and beta_slow."""
        return self.beta_fast or 32.0, self.beta_slow or 1.0

    def misfit(self, rotary_dim: int, theta: float) -> str | None:
        """Why there are no such tables of this size, if there are none."""
        for name, factors in (("short_factor", self.short_factor), ("long_factor", self.long_factor)):
            if factors is not None and len(factors) != rotary_dim // 2:
                return f"{name} has {len(factors)} entries, but {rotary_dim // 2} pairs rotate; give one for each pair"
        if self.rope_type == "yarn" and theta == 1:
            return "the kind yarn needs frequencies that differ; raise theta above 1"
        return None
