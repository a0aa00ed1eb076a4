"""What becomes of a finished sum."""

import numpy as np

from ropewalk.dtypes import Array
from ropewalk.nest.kernel import OutputStage


def finish(stage: OutputStage, sums: Array, bias: Array | None = None, scale: Array | None = None) -> Array:
    """relu((sums + bias) x scale) in `stage.type`. The operands broadcast against the sums."""
    exact = bias is None and scale is None and sums.dtype.kind in "iu" and not stage.type.is_float
    with np.errstate(all="ignore"):
        values: Array = sums.astype(np.int64 if exact else np.float32)
        if bias is not None:
            values = values + bias.astype(np.float32)
        if scale is not None:
            values = values * scale.astype(np.float32)
        if stage.relu:
            values = np.where(values <= 0, 0, values)
        if not stage.type.is_float:
            # float64 holds the limits of every integer type, as float32 does not.
            whole = np.rint(np.nan_to_num(values.astype(np.float64), nan=0))
            values = np.clip(whole, stage.type.values[0], stage.type.values[-1])
        return np.asarray(values).astype(stage.type.storage)
