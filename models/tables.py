"""RoPE's sin and cos tables, plain or scaled for long contexts.

Frequencies and angles are f32, as in transformers; in f64 they would differ from its tables far more. Powers and sines
are taken in f64 and rounded, so that they do not depend on the processor. A far position multiplies the last bit of a
frequency, so the order of the f32 steps matters too.
"""

from math import ceil, floor, log, sqrt, tau

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.config.scaling import Scaling
from ropewalk.dtypes import Array, ElementType


def rope_tables(
    positions: Array,
    rotary_dim: int,
    theta: float,
    element: ElementType,
    scaling: Scaling | None = None,
    *,
    length: int | None = None,
) -> tuple[Array, Array]:
    """`sin` and `cos`, one row of `rotary_dim / 2` for each position.

    `length` is the sequence's, on which dynamic and longrope depend; by default, the largest position + 1.
    """
    length = length or int(positions.max(initial=0)) + 1
    angles = np.outer(positions.astype(np.float32), frequencies(rotary_dim, theta, scaling, length)).astype(np.float64)
    gain = np.float32(attention_factor(scaling))
    sin, cos = ((wave(angles).astype(np.float32) * gain).astype(element.storage) for wave in (np.sin, np.cos))
    return sin, cos


@np.errstate(over="ignore")  # a period too long for f32 is a frequency of 0
def frequencies(rotary_dim: int, theta: float, scaling: Scaling | None = None, length: int = 1) -> Array:
    """Each pair's angle per position, in a sequence of this length."""
    scaling = scaling or Scaling()
    if reason := scaling.misfit(rotary_dim, theta):
        raise InputError(f"rope.scaling: {reason}")
    is_long = length > scaling.trained_length
    periods = _periods(rotary_dim, theta)
    match scaling.rope_type:
        case "linear":
            return 1 / periods / scaling.stretch
        case "dynamic" if is_long and rotary_dim > 2:
            return 1 / _periods(rotary_dim, _grown_theta(rotary_dim, theta, scaling, length))
        case "llama3":
            return _llama3(1 / periods, scaling)
        case "yarn":
            kept = 1 - _yarn_ramp(rotary_dim, theta, scaling)
            return (1 - kept) * (1 / (periods * scaling.stretch)) + kept * (1 / periods)
        case "longrope":
            return 1 / (periods * np.array(scaling.long_factor if is_long else scaling.short_factor, np.float32))
    return 1 / periods


def attention_factor(scaling: Scaling | None) -> float:
    """What yarn and longrope multiply both tables by, to keep attention as sharp over the longer context."""
    if scaling is None:
        return 1.0
    if scaling.attention_factor is not None:
        return scaling.attention_factor
    growth = log(max(scaling.stretch, 1))
    match scaling.rope_type:
        case "yarn" if scaling.mscale and scaling.mscale_all_dim:
            # DeepSeek moves the divisor into the softmax's scale, where it covers the whole head.
            return (1 + scaling.mscale * growth / 10) / (1 + scaling.mscale_all_dim * growth / 10)
        case "yarn":
            return 1 + growth / 10
        case "longrope":
            return sqrt(1 + growth / log(scaling.trained_length))
    return 1.0


def _periods(rotary_dim: int, theta: float) -> Array:
    """Positions per radian, for each pair: theta^(2i / rotary_dim)."""
    exponents = np.arange(0, rotary_dim, 2, dtype=np.float32) / np.float32(rotary_dim)
    return (float(np.float32(theta)) ** exponents.astype(np.float64)).astype(np.float32)


def _grown_theta(rotary_dim: int, theta: float, scaling: Scaling, length: int) -> float:
    """Dynamic NTK: the base that slows the last pair by `slowdown` and leaves the first alone."""
    slowdown = np.float32(length) * scaling.stretch / scaling.trained_length - (scaling.stretch - 1)
    return float(np.float32(max(float(slowdown), 1) ** (rotary_dim / (rotary_dim - 2))) * theta)


def _llama3(plain: Array, scaling: Scaling) -> Array:
    """Pairs that turn often within the trained length stay, those that turn seldom slow down, and the rest blend."""
    seldom, often = scaling.low_freq_factor, scaling.high_freq_factor
    assert seldom and often
    wavelengths = 1 / plain * tau
    turns = 1 / wavelengths * scaling.trained_length
    kept = np.clip((turns - seldom) / (often - seldom), 0, 1) if often > seldom else np.float32(turns >= often)
    return (1 - kept) * plain / scaling.stretch + kept * plain


def _yarn_ramp(rotary_dim: int, theta: float, scaling: Scaling) -> Array:
    """0 up to the pair that turns beta_fast times within the trained length, 1 from the one that turns beta_slow."""
    first, last = (rotary_dim / 2 * log(scaling.trained_length / (tau * turns), theta) for turns in scaling.turns)
    if scaling.truncate is not False:
        first, last = floor(first), ceil(last)
    # The bound is the last element, not the last pair: models were trained so.
    first, last = max(first, 0), min(last, rotary_dim - 1)
    return np.clip((np.arange(rotary_dim // 2, dtype=np.float32) - first) / (last - first or 0.001), 0, 1)
