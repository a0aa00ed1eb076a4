"""A vector unit's body on whole tensors. It knows nothing of programs, passes or chunks."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import cache, reduce

import numpy as np

from ropewalk.dtypes import BLOCK, Array, ElementType
from ropewalk.dtypes.cells import join_cells
from ropewalk.dtypes.elements import Q8_0
from ropewalk.models.functions import table_function
from ropewalk.models.quantization import quantize
from ropewalk.models.rounding import round_to
from ropewalk.vector.spec import PARTIAL_SUMS, SCALE_PRECISION
from ropewalk.vector.values import AXES, WHOLE, Shape, Value


def _maximum(a: Array, b: Array) -> Array:
    """+0 is greater than -0."""
    return np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


_ELEMENTWISE: dict[str, Callable[..., Array]] = {
    "negate": np.negative,
    "abs": np.abs,
    "add": np.add,
    "multiply": np.multiply,
    "gate": lambda share, x: share * np.where((share == 0) & np.isinf(x), np.sign(x), x),
    "maximum": _maximum,
    "minimum": lambda a, b: -_maximum(-a, -b),
    "less": np.less,
    "less_equal": np.less_equal,
    "equal": np.equal,
    "where": np.where,
    "copysign": np.copysign,
}


@np.errstate(all="ignore")
def evaluate(outputs: Sequence[Value], inputs: Sequence[Array], shape: Shape, lanes: int) -> list[Array]:
    """Each output in float32, broadcast to the job's shape."""

    @cache
    def of(value: Value) -> Array:
        return np.asarray(worked_out(value, *map(of, value.operands))).astype(np.float32)

    def worked_out(value: Value, *operands: Array) -> Array:
        match value.operation:
            case "input":
                return inputs[value.number]
            case "constant":
                return np.array(value.number, np.uint32).view(np.float32)
            case "index" if value.number == AXES:
                return np.array(WHOLE + shape[-1])
            case "index":
                return WHOLE + np.arange(shape[value.number - AXES]).reshape(-1, *[1] * (AXES - 1 - value.number))
            case "sum" | "max" | "argmax":
                rows = np.broadcast_to(operands[0], (*operands[0].shape[:-1], shape[-1]))
                return _reduced(value.operation, rows, lanes)[..., None]
            case name if name in _ELEMENTWISE:
                return _ELEMENTWISE[name](*operands)
        return table_function(value.operation, operands[0])

    return [np.broadcast_to(of(x), shape) for x in outputs]


def _reduced(kind: str, rows: Array, lanes: int) -> Array:
    if kind == "argmax":
        return WHOLE + rows.argmax(axis=-1)
    if kind == "max":
        most = rows.max(axis=-1)
        return np.where(most == 0, np.where(np.signbit(rows).all(axis=-1), -0.0, 0.0), most)
    terms = _padded(rows, lanes, -0.0)
    while terms.shape[-1] > 1:
        terms = terms[..., 0::2] + terms[..., 1::2]
    beats = terms.shape[-2]
    rounds = _padded(terms[..., 0], PARTIAL_SUMS, -0.0)
    partial = reduce(np.add, np.moveaxis(rounds, -2, 0))
    waiting = deque(partial[..., n % PARTIAL_SUMS] for n in range(max(beats - PARTIAL_SUMS, 0), beats))
    while len(waiting) > 1:
        waiting.append(waiting.popleft() + waiting.popleft())
    return np.asarray(waiting[0])


def _padded(rows: Array, size: int, filler: float) -> Array:
    """With the last axis cut into groups of `size`."""
    spare = np.full((*rows.shape[:-1], -rows.shape[-1] % size), filler, rows.dtype)
    return np.concatenate([rows, spare], axis=-1).reshape(*rows.shape[:-1], -1, size)


@np.errstate(all="ignore")
def stored(values: Array, element: ElementType) -> Array:
    """float32 results as an output holds them."""
    if element != Q8_0:
        return quantize(element, values) if element.is_packed else round_to(values, element)
    blocks = _padded(values, BLOCK, 0).astype(np.float64)
    peak = abs(blocks).max(axis=-1)
    half, exponent = np.frexp(np.where(peak < 2.0**-126, 0, peak))
    # A little less than peak / 127. The next f16 above it keeps every element in range, even if it is subnormal.
    below = np.ldexp(np.floor(np.ldexp(half, SCALE_PRECISION)), exponent - SCALE_PRECISION) * (2**-7 + 2**-14 + 2**-21)
    nearest = below.astype(np.float16)
    scales = np.where((nearest <= below) & (below > 0), np.nextafter(nearest, np.float16(np.inf)), nearest)
    scales = np.where(np.isnan(peak), np.float16(np.nan), scales)
    quotients = np.nan_to_num(blocks / scales[..., None], nan=0, posinf=0, neginf=0)
    elements = np.trunc(quotients + np.copysign(0.5, quotients)).astype(np.int8)
    return join_cells(Q8_0, Q8_0.element.to_bits(elements), Q8_0.scale.to_bits(scales))
