"""Correct rounding to any scalar type."""

import numpy as np

from ropewalk.dtypes import F32, Array, ElementType


def largest(element: ElementType) -> float:
    """The greatest finite value."""
    return float(element.from_bits(np.array(element.largest_bits))) if element.is_float else element.values[-1]


def round_to(values: Array, element: ElementType) -> Array:
    """Rounds float64 or narrower to nearest even, once. An integer saturates, and takes NaN for 0."""
    with np.errstate(all="ignore"):
        if not element.is_float:
            # The limit past the greatest value is a power of two, which float64 holds exactly.
            whole, fitting = np.rint(np.nan_to_num(values.astype(np.float64), nan=0)), element.values
            below = np.clip(whole, fitting.start, np.nextafter(float(fitting.stop), 0)).astype(element.storage)
            return np.where(whole >= float(fitting.stop), element.storage.type(fitting[-1]), below)
        if element.saturates:
            values = np.clip(values.astype(np.float64), -largest(element), largest(element))
        single = values.astype(np.float32)
        if element == F32 or values.dtype.itemsize <= 4:
            return single.astype(element.storage)
        # A cast to bf16 goes through f32. Rounding to odd on the way keeps that from rounding twice.
        bits = single.view(np.uint32) - (np.abs(single) > np.abs(values))
        odd = bits | ((single != values) & ~np.isnan(values))
        return np.asarray(odd, np.uint32).view(np.float32).astype(element.storage)
