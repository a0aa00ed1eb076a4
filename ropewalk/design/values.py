"""Tensors for a job: the user's, brought to the design's types, or seeded ones."""

import logging
from collections.abc import Callable, Container

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.dtypes import BF16, Array, ElementType, Outline
from ropewalk.models.rounding import round_to

_log = logging.getLogger(__name__)

_SLICE = 1 << 16


def in_slices(compute: Callable[..., Array], shape: tuple[int, ...], element: ElementType, *sources: Array) -> Array:
    """A tensor from `compute(count, *parts of the sources)`, a slice at a time, so that no temporary is as large."""
    result, rows = np.empty(shape, element.storage), [source.reshape(-1) for source in sources]
    for start in range(0, result.size, _SLICE):
        part = result.reshape(-1)[start : start + _SLICE]
        part[...] = compute(part.size, *(row[start : start + _SLICE] for row in rows))
    return result


def require(tensors: Container[str], names: tuple[str, ...]) -> None:
    for name in names:
        if name not in tensors:
            raise InputError(f'no tensor named "{name}"; the input must hold {", ".join(names)}')


def convert(name: str, values: Array, element: ElementType) -> Array:
    """Floats are rounded, with a notice if one changes. A value that an integer type lacks is refused."""
    limits.check_tensor(name, values.shape)
    if isinstance(values, Outline):
        return Outline.of(values.shape, element.storage)
    if values.dtype == element.storage and element.bits >= 8:
        return np.ascontiguousarray(values)
    if values.dtype.kind not in "iuf" and values.dtype.name != BF16.numpy_name:
        raise InputError(f"{name} has type {values.dtype}, which is no real number; save it as {_saved_as(element)}")
    done = changed = 0

    @np.errstate(all="ignore")
    def nearest(count: int, part: Array) -> Array:
        nonlocal done, changed
        wide = part.astype(np.float64)
        if element.is_float:
            rounded = round_to(wide, element)
            changed += int(np.count_nonzero((rounded.astype(np.float64) != wide) & ~np.isnan(wide)))
            return rounded
        fits = (wide >= element.values[0]) & (wide <= element.values[-1]) & (wide == np.floor(wide))
        if not fits.all():
            index = tuple(int(n) for n in np.unravel_index(done + fits.argmin(), values.shape))
            raise InputError(
                f"{name}{list(index)} is {values[index]}, which does not fit {element}; "
                f"use whole numbers from {element.values[0]} to {element.values[-1]}, or change the type"
            )
        done += count
        return wide

    converted = in_slices(nearest, values.shape or (1,), element, values)
    if changed:
        _log.warning("%s: %d of %d values changed in rounding to %s", name, changed, values.size, element)
    return converted


def random_values(rng: np.random.Generator, shape: tuple[int, ...], element: ElementType, *, terms: int = 1) -> Array:
    """Ordinary values, with extremes mixed in.

    A NaN, an infinity or a huge value hides every other term of its sum, so the more `terms` a sum has,
    the rarer those are.
    """
    if not element.is_float:
        low, high = element.values[0], element.values[-1]
        values = rng.integers(low, high, shape, element.storage, endpoint=True)
        return _sprinkle(rng, values, np.array([low, high, 0, 1, high - 1, low + 1], element.storage), 0.1)

    def spread(count: int, exponents: Array) -> Array:
        return np.asarray(rng.standard_normal(count, np.float32) * np.exp2(exponents, dtype=np.float32))

    least, least_normal, greatest = _landmarks(element)
    # Bytes are drawn whole, as numpy would draw others in slices.
    values = in_slices(spread, shape, element, rng.integers(-3, 3, shape, np.int8))
    subnormals = element.from_bits(rng.integers(1, 1 << (element.precision - 1), 4))
    small = np.array([0, least, least_normal, 1, *subnormals], element.storage)
    large = np.array([np.inf, np.nan, greatest], element.storage)
    values = _sprinkle(rng, values, np.concatenate([small, -small]), 0.1)
    return _sprinkle(rng, values, np.concatenate([large, -large]), 0.04 / terms)


def with_extremes(rng: np.random.Generator, values: Array, element: ElementType) -> Array:
    """Makes a few of the values extreme, unless they are so few that each decides much of a result."""
    if values.size < 8:
        return values
    if not element.is_float:
        return _sprinkle(rng, values, np.array([element.values[0], element.values[-1], 0], element.storage), 0.07)
    least, _, greatest = _landmarks(element)
    pool = np.array([0, least, greatest, np.inf, np.nan], element.storage)
    return _sprinkle(rng, values, np.concatenate([pool, -pool]), 0.07)


def _landmarks(element: ElementType) -> Array:
    """The least positive value, the least normal one and the greatest finite one."""
    unit = 1 << (element.precision - 1)
    return element.from_bits(np.array([1, unit, (1 << (element.bits - 1)) - unit - 1]))


def _sprinkle(rng: np.random.Generator, values: Array, pool: Array, share: float) -> Array:
    count = rng.binomial(values.size, share)
    if values.size * share >= 1:
        count = max(count, 1)
    values.reshape(-1)[rng.integers(0, values.size, count)] = np.resize(rng.permutation(pool), count)
    return values


def _saved_as(element: ElementType) -> str:
    return "float32, or as bfloat16 in .safetensors" if element == BF16 else str(element.storage)
