"""The vector unit's functions, on its Verilog, against float64."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ropewalk.design import load_design
from ropewalk.dtypes import BF16, F16, F32, Array, ElementType
from ropewalk.models.rounding import largest
from ropewalk.sim.device import Device

F32_INPUTS = 10**8
_BATCH = 1 << 21


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _gated(share: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda x: np.where(x == -np.inf, 0, x * share(x))


REFERENCES: dict[str, Callable[[Array], Array]] = {
    "exp": np.exp,
    "recip": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "log": np.log,
    "tanh": np.tanh,
    "sigmoid": _sigmoid,
    "silu": _gated(_sigmoid),
    "gelu": _gated(lambda x: np.fromiter(map(math.erfc, (-x / math.sqrt(2)).tolist()), float) / 2),
    "gelu_tanh": _gated(lambda x: _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x))),
}
# These promise a relative error in f32. Every function promises one unit in the last place of a 16-bit type.
_PRECISE, _MOST_RELATIVE = ("exp", "recip", "sqrt", "rsqrt"), 2.0**-18


@dataclass(frozen=True)
class Errors:
    """The worst: in units in the last place for bf16 and for f16, and as a share of the true value for f32."""

    function: str
    bf16: float
    f16: float
    f32: float

    @property
    def passed(self) -> bool:
        return max(self.bf16, self.f16) <= 1 and self.f32 <= (_MOST_RELATIVE if self.function in _PRECISE else 1)

    def __str__(self) -> str:
        worst = f"bf16 {self.bf16:.3f} ulp, f16 {self.f16:.3f} ulp, f32 2^{math.log2(self.f32):.1f}"
        return f"{'PASS' if self.passed else 'FAIL'} {self.function}: {worst}"


def function_device() -> Device:
    return Device(load_design("softmax", ["vector.formats=[bf16, f16, f32]"]))


def measure(device: Device, function: str, f32_inputs: int = F32_INPUTS) -> Errors:
    """Each job is also held to the golden model, bit for bit."""

    def worst(element: ElementType, bits: Array) -> float:
        x, types = element.from_bits(bits), dict.fromkeys("xy", element.name)
        return _worst(function, element, x, device({"x": x}, body=f"y = {function}(x)", types=types, check=True))

    bf16, f16 = (worst(element, np.arange(1 << 16)) for element in (BF16, F16))
    return Errors(function, bf16, f16, max(worst(F32, bits) for bits in _spread(f32_inputs)))


def _spread(count: int) -> Iterator[Array]:
    """Bit patterns, a random one from each of `count` equal ranges."""
    rng = np.random.default_rng(0)
    for start in range(0, count, _BATCH):
        ranges = np.arange(start, min(start + _BATCH, count))
        yield ((ranges + rng.random(len(ranges))) * (2**32 / count)).astype(np.int64)


@np.errstate(all="ignore")
def _worst(function: str, element: ElementType, x: Array, y: Array) -> float:
    """A wrong NaN or infinity is an infinite error. An infinity stands for any value past the type's largest."""
    wanted, found, top = REFERENCES[function](x.astype(np.float64)), y.astype(np.float64), largest(element)
    exact = (
        (found == wanted)
        | (np.isnan(found) & np.isnan(wanted))
        | (np.isinf(found) & (found * wanted > 0) & (abs(wanted) > top))
    )
    error = abs(found - wanted)
    unit = np.ldexp(1.0, np.maximum(np.frexp(wanted)[1], 2 - element.bias) - element.precision)
    negligible = error <= (2.0**-126 if element == F32 and function in _PRECISE else 2.0**-100)
    scaled = np.nan_to_num(error / (abs(wanted) if element == F32 else unit), nan=np.inf, posinf=np.inf)
    return float(np.where(exact | negligible, 0, scaled).max())
