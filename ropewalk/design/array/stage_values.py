"""Seeded biases and scales. They are fitted to the sums, as a saturated result would hide a wrong one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ropewalk.design.values import in_slices, random_values, with_extremes
from ropewalk.dtypes import INT8, Array, ElementType, Tensors
from ropewalk.models.nest import locate, parallel_indices, read, sums_of, unpacked
from ropewalk.models.quantization import dequantize, quantize
from ropewalk.models.rounding import round_to
from ropewalk.nest.kernel import Kernel, SumDigit
from ropewalk.nest.statements import Access

# About this many sums stand for all of a job's.
_SAMPLES = 256
# A typical result, as a share of an integer type's greatest value.
_TYPICAL = 0.4


def with_stage_values(rng: np.random.Generator, kernel: Kernel, inputs: Tensors, order: Sequence[SumDigit]) -> Tensors:
    """Adds the output stage's operands to the nest's own `inputs`. One that is also a factor keeps its values."""
    stage = kernel.stage
    if stage is None:
        return inputs
    corner, inputs = _corner(kernel), dict(inputs)
    wanted = 1 if stage.type.is_float else _TYPICAL * stage.type.values[-1]
    wanted *= 1 << (stage.shift or 0)
    sums = _sums(corner, inputs, order)
    if not (stage.scale or stage.type.is_float) and _typical(sums) > wanted:
        # With no scale to bring the sums into range, the factors must.
        shrink = (wanted / _typical(sums)) ** (1 / len(kernel.statement.factors))
        inputs = {name: _scaled(values, shrink, kernel.types[name]) for name, values in inputs.items()}
        sums = _sums(corner, inputs, order)

    values: Tensors = {}
    for access in (x for x in stage.accesses if x.tensor not in inputs):
        shape, element = kernel.shape(access.tensor), kernel.types[access.tensor].unpacked
        if access is stage.scale:
            values[access.tensor] = _scales(rng, shape, element, _typical(sums), wanted)
        elif access is stage.bias:
            values[access.tensor] = _biases(rng, shape, element, _typical(sums))
        else:
            values[access.tensor] = random_values(rng, shape, element) // 2 + element.values[-1] // 4 * (
                not element.signed
            )
    if (last := stage.scale or stage.bias) and last.tensor in values:
        _aim_at_ties(rng, corner, last, unpacked(corner, inputs) | values, sums)
    types = kernel.types
    return inputs | {x: quantize(types[x], with_extremes(rng, y, types[x].unpacked)) for x, y in values.items()}


def _sums(kernel: Kernel, inputs: Tensors, order: Sequence[SumDigit]) -> Array:
    return _as_real(sums_of(kernel, unpacked(kernel, inputs), order))


def _scaled(stored: Array, factor: float, element: ElementType) -> Array:
    values, scalar = dequantize(element, stored), element.unpacked
    return quantize(
        element, in_slices(lambda _, x: round_to(_as_real(x) * factor, scalar), values.shape, scalar, values)
    )


def _biases(rng: np.random.Generator, shape: tuple[int, ...], element: ElementType, typical: float) -> Array:
    return in_slices(lambda count: round_to(rng.normal(0, typical / 2, (count,)), element), shape, element)


def _scales(
    rng: np.random.Generator, shape: tuple[int, ...], element: ElementType, typical: float, wanted: float
) -> Array:
    def scales(count: int, signs: Array) -> Array:
        values = signs * np.exp2(rng.uniform(-1, 1, count)) * wanted / typical
        return round_to(values if element.is_float else np.copysign(np.ceil(abs(values)), values), element)

    return in_slices(scales, shape, element, in_slices(lambda count: rng.choice([1, 1, 1, -1], count), shape, INT8))


def _corner(kernel: Kernel) -> Kernel:
    """The first few values of each parallel loop, on the same tensors."""
    side = round(_SAMPLES ** (1 / max(len(kernel.parallel_loops), 1)))
    loops = {loop: min(bound, side) if kernel.output.uses(loop) else bound for loop, bound in kernel.loops.items()}
    return replace(kernel, loops=loops, shapes={tensor: kernel.shape(tensor) for tensor in kernel.types})


@np.errstate(all="ignore")
def _aim_at_ties(rng: np.random.Generator, kernel: Kernel, access: Access, inputs: Tensors, sums: Array) -> None:
    """Nudges an operand until a result that it serves lies halfway between two values of its type."""
    stage, index = kernel.stage, parallel_indices(kernel)
    assert stage

    def operand(access: Access | None, default: int) -> Array:
        return _as_real(read(inputs[access.tensor], access, index)) if access else np.array(default)

    biased = sums + operand(stage.bias, 0)
    unit = 1 << (stage.shift or 0)
    results = biased * operand(stage.scale, 1) / unit
    step = np.ldexp(1.0, np.frexp(results)[1] - stage.type.precision) if stage.type.is_float else 1
    ties = (np.floor(results / step) + 0.5) * step
    aimed = ties / biased if stage.scale else ties * unit - sums

    tensor = inputs[access.tensor]
    nearest, inside = locate(tensor.shape, access, index)
    places = np.ravel_multi_index(nearest, tensor.shape)
    places, inside, aimed, results = (x.reshape(-1) for x in np.broadcast_arrays(places, inside, aimed, results))
    visible = (results > 1) & (results < (np.inf if stage.type.is_float else stage.type.values[-1]))
    chosen = rng.permutation(np.flatnonzero(inside & visible))
    tensor.reshape(-1)[places[chosen]] = round_to(aimed[chosen], kernel.types[access.tensor].unpacked)


@np.errstate(all="ignore")
def _as_real(values: Array) -> Array:
    return values.astype(np.float64)


def _typical(sums: Array) -> float:
    ordinary = abs(sums[np.isfinite(sums) & (sums != 0)])
    return float(np.quantile(ordinary, 0.7, method="lower")) if ordinary.size else 1
