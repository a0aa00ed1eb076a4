"""The vector unit's table functions, on float32."""

from functools import cache

import numpy as np

from ropewalk.dtypes import Array
from ropewalk.vector import tables
from ropewalk.vector.tables import ARGUMENT_BITS, START_BITS, STEP_BITS, TABLES
from ropewalk.vector.values import EXPONENT_OFFSET

_ONE = 1 << ARGUMENT_BITS


@np.errstate(all="ignore")
def table_function(name: str, x: Array) -> Array:
    """A result below 2^-126 is 0."""
    x = np.asarray(x, np.float64)
    is_ordinary = np.isfinite(x) & (x != 0)
    half, exponent = np.frexp(np.where(is_ordinary, abs(x), 1))
    fraction, exponent = ((2 * half - 1) * _ONE).astype(np.int64), exponent - 1
    fixed = np.floor(np.fmin(abs(x), 1 << tables.WHOLE_BITS) * _ONE).astype(np.int64)
    match name:
        case "exp":
            power = np.sum([sign * (fixed >> shift) for sign, shift in tables.LOG2_E], axis=0)
            is_negative, whole = np.signbit(x), power >> ARGUMENT_BITS
            result = np.ldexp(_read(name, power % _ONE, is_negative), np.where(is_negative, -whole, whole))
        case "recip":
            result = np.where(is_ordinary, np.copysign(np.ldexp(_read(name, fraction), -exponent), x), 1 / x)
        case "sqrt" | "rsqrt":
            sign = 1 if name == "sqrt" else -1
            root = np.ldexp(_read(name, fraction, exponent % 2), sign * (exponent // 2))
            result = np.where(is_ordinary & (x > 0), root, np.sqrt(x) if sign > 0 else 1 / np.sqrt(x))
        case "log_fraction":
            result = np.where(is_ordinary & (x > 0), _read(name, fraction), np.log(x))
        case "log_exponent":
            # Of what has no exponent, any finite value will do, as the fraction's logarithm is not finite.
            return np.asarray(exponent + EXPONENT_OFFSET, np.float32)
        case _:
            result = _read(name, np.minimum(fixed, (_ONE << TABLES[name].whole_bits) - 1))
    return np.where(np.isnan(x), x, np.where(abs(result) < 2.0**-126, 0 * result, result)).astype(np.float32)


@cache
def _columns() -> Array:
    return np.array(tables.segments()).T


def _read(name: str, argument: Array, second: Array | int = 0) -> Array:
    """Every product and the result are cut short, not rounded. `second` chooses the table that follows."""
    table = TABLES[name]
    index, step = np.divmod(argument >> ARGUMENT_BITS + table.whole_bits - table.index_bits - STEP_BITS, 1 << STEP_BITS)
    start, slope, bow, exponent = _columns()[:, tables.STARTS[name] + second * (1 << table.index_bits) + index]
    shape = np.array(tables.SHAPES)[step >> STEP_BITS - tables.COARSE_BITS]
    value = start + (slope * step >> tables.SLOPE_BITS + STEP_BITS - START_BITS)
    value += bow * shape >> tables.BOW_BITS + tables.SHAPE_BITS - START_BITS
    spare = np.where(value >> START_BITS, START_BITS - 23, START_BITS - 24)
    return np.ldexp((value >> spare << spare).astype(np.float64), (exponent - START_BITS).astype(np.int32))
