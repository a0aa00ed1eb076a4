"""Tensors for a job: the user's, brought to the design's types, or seeded ones."""

import logging
from collections.abc import Callable, Container

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.dtypes import Array, BlockType, ElementType, Outline
from ropewalk.dtypes.cells import join_cells
from ropewalk.dtypes.elements import E8M0, is_small_float
from ropewalk.dtypes.formats import Specials
from ropewalk.models.quantization import quantize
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


def holds_bytes(values: Array, element: ElementType) -> bool:
    """A packed tensor is given as it lies in memory, or else as values."""
    return element.is_packed and values.dtype == np.uint8


def value_shape(name: str, element: ElementType, stored: tuple[int, ...], expected: int) -> tuple[int, ...]:
    """Of a tensor that is given as bytes. Its last size is the `expected` one, if that ends in its last cell."""
    if stored[-1] % element.cell_bytes:
        raise InputError(
            f"{name} has {stored[-1]} bytes on its last axis, which are not whole {element} blocks of "
            f"{element.cell_bytes}; give whole blocks as uint8, or values as float32, which are then quantised"
        )
    *outer, room = element.value_shape(stored)
    return (*outer, expected if 0 <= room - expected < element.per_cell else room)


def convert(name: str, values: Array, element: ElementType) -> Array:
    """Floats are rounded or quantised, with a notice if one changes. A value that an integer type lacks is refused."""
    limits.check_tensor(name, values.shape)
    as_stored = holds_bytes(values, element)
    if isinstance(values, Outline):
        return Outline.of(values.shape if as_stored else element.stored_shape(values.shape), element.storage)
    fills = values.dtype == element.storage and element.bits == 8 * values.itemsize and not element.is_packed
    if as_stored or fills:
        return np.ascontiguousarray(values)
    if values.dtype.kind not in "iuf" and not is_small_float(values.dtype.name):
        raise InputError(f"{name} has type {values.dtype}, which is no real number; save it as {_saved_as(element)}")
    scalar, done, changed = element.unpacked, 0, 0

    @np.errstate(all="ignore")
    def nearest(count: int, part: Array) -> Array:
        nonlocal done, changed
        if scalar.is_float:
            wide = part.astype(np.float64)
            # Rounding saturates an infinity, but one that the type holds needs none.
            rounded = np.where(
                np.isinf(wide) & (scalar.specials is Specials.IEEE), wide.astype(scalar.storage), round_to(wide, scalar)
            )
            changed += int(np.count_nonzero((rounded.astype(np.float64) != wide) & ~np.isnan(wide)))
            return rounded
        # numpy compares any of its integers with Python's exactly, and float64 holds a power of two.
        wide = part if part.dtype.kind in "iu" else part.astype(np.float64)
        fits = (wide >= scalar.values.start) & (wide < scalar.values.stop) & (wide == np.floor(wide))
        if not fits.all():
            index = tuple(int(n) for n in np.unravel_index(done + fits.argmin(), values.shape))
            raise InputError(
                f"{name}{list(index)} is {values[index]}, which does not fit {element}; "
                f"use whole numbers from {scalar.values[0]} to {scalar.values[-1]}, or change the type"
            )
        done += count
        return wide

    converted = in_slices(nearest, values.shape or (1,), scalar, values)
    if isinstance(element, BlockType):
        _log.warning(
            "%s: its %s values are quantised to %s; to give blocks as they are, use uint8", name, values.dtype, element
        )
    elif changed:
        _log.warning("%s: %d of %d values changed in rounding to %s", name, changed, values.size, element)
    return quantize(element, converted)


def random_values(rng: np.random.Generator, shape: tuple[int, ...], element: ElementType, *, terms: int = 1) -> Array:
    """Ordinary values, with extremes mixed in.

    A NaN, an infinity or a huge value hides every other term of its sum, so the more `terms` a sum has,
    the rarer those are.
    """
    if isinstance(element, BlockType):
        return _random_blocks(rng, shape, element, terms)
    if element.is_packed:
        return rng.integers(0, 256, element.stored_shape(shape), np.uint8)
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


def _random_blocks(rng: np.random.Generator, shape: tuple[int, ...], block: BlockType, terms: int) -> Array:
    """The unused end of a last block is as random as the rest."""
    cells = (*shape[:-1], -(-shape[-1] // block.per_cell))
    codes = rng.integers(0, 1 << block.bits, (*cells, block.per_cell), np.uint8)
    if block.element.is_float and block.element.specials is Specials.ONE_NAN:
        nans = np.array([0x7F, 0xFF], np.uint8)
        codes = _sprinkle(rng, codes - np.isin(codes, nans), nans, 0.02 / terms)
    rare = max(terms // block.per_cell, 1)
    if block.scale != E8M0:
        return join_cells(block, codes, block.scale.to_bits(random_values(rng, cells, block.scale, terms=rare)))
    scales = _sprinkle(rng, rng.integers(E8M0.bias - 6, E8M0.bias + 3, cells), np.array([0, 1, 60]), 0.1)
    return join_cells(block, codes, _sprinkle(rng, scales, np.array([190, 254, 255]), 0.04 / rare))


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
    return element.from_bits(np.array([1, 1 << (element.precision - 1), element.largest_bits]))


def _sprinkle(rng: np.random.Generator, values: Array, pool: Array, share: float) -> Array:
    count = rng.binomial(values.size, share)
    if values.size * share >= 1:
        count = max(count, 1)
    values.reshape(-1)[rng.integers(0, values.size, count)] = np.resize(rng.permutation(pool), count)
    return values


def _saved_as(element: ElementType) -> str:
    storage = element.unpacked.storage.name
    return f"float32, or as {storage} in .safetensors" if is_small_float(storage) else storage
