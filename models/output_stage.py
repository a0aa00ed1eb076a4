"""What becomes of a finished sum."""

import numpy as np

from ropewalk.dtypes import Array, integer
from ropewalk.models.rounding import round_to
from ropewalk.nest.kernel import OutputStage


def finish(
    stage: OutputStage,
    sums: Array,
    bias: Array | None = None,
    scale: Array | None = None,
    zero_point: Array | None = None,
) -> Array:
    """relu((sums + bias) x scale) + zero_point in `stage.type`. The operands broadcast against the sums."""
    # Python's integers where numpy's could wrap.
    bits = max(8 * x.itemsize for x in (sums, bias, stage.type.storage) if x is not None)
    wide = object if max(bits, stage.shift or 0) > 32 else np.int64
    plain = bias is None and scale is None and sums.dtype.kind in "iu" and not stage.type.is_float
    if plain or stage.shift is not None:
        values = _shifted(sums.astype(wide) + (0 if bias is None else bias.astype(wide)), stage.shift or 0)
        values = np.maximum(values, 0) if stage.relu else values
    else:
        values = _in_f32(stage, sums, bias, scale)
        if zero_point is None:
            return round_to(values, stage.type)
        # Anything further out saturates whatever the zero point.
        reach = float(integer(stage.type.bits + 2).values.stop)
        whole = np.clip(np.rint(np.nan_to_num(values.astype(np.float64), nan=0)), -reach, reach)
        values = np.frompyfunc(int, 1, 1)(whole) if wide is object else whole.astype(wide)
    values = np.asarray(values + (0 if zero_point is None else zero_point.astype(wide)), wide)
    return np.asarray(np.clip(values, stage.type.values[0], stage.type.values[-1])).astype(stage.type.storage)


def _shifted(values: Array, shift: int) -> Array:
    """Over 2^shift, to nearest even."""
    if shift == 0:
        return values
    half = 1 << (shift - 1)
    return (values + (half - 1) + ((values >> shift) & 1)) >> shift


@np.errstate(all="ignore")
def _in_f32(stage: OutputStage, sums: Array, bias: Array | None, scale: Array | None) -> Array:
    values: Array = sums.astype(np.float32)
    if bias is not None:
        values = values + bias.astype(np.float32)
    if scale is not None:
        values = values * scale.astype(np.float32)
    return np.asarray(np.where(values <= 0, 0, values) if stage.relu else values)
