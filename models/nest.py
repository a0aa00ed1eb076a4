"""A sum-of-products nest, one term at a time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ropewalk.dtypes import Array, ElementType, Tensors
from ropewalk.kernel import Kernel, SumDigit
from ropewalk.models.output_stage import finish
from ropewalk.models.rounding import round_to
from ropewalk.statements import Access

Index = Mapping[str, Any]


def evaluate(kernel: Kernel, inputs: Tensors, order: Sequence[SumDigit] | None = None) -> Array:
    """The output tensor. Terms join each sum in `order`; by default, in the nest's own order."""
    output, stage, index = kernel.output, kernel.stage, parallel_indices(kernel)
    values = sums_of(kernel, inputs, order)
    if stage:
        bias, scale = (read(inputs[x.tensor], x, index) if x else None for x in (stage.bias, stage.scale))
        values = finish(stage, values, bias, scale)
    result = np.zeros(kernel.shape(output.tensor), kernel.result_type.storage)
    if kernel.accumulate:
        result[...] = inputs[output.tensor]
    result[tuple(subscript.at(index) for subscript in output.subscripts)] = values
    return result


def parallel_indices(kernel: Kernel) -> Index:
    """Each parallel loop's values, along an axis of its own."""
    ranges = (np.arange(kernel.loops[loop]) for loop in kernel.parallel_loops)
    return dict(zip(kernel.parallel_loops, np.ix_(*ranges), strict=True))


def sums_of(kernel: Kernel, inputs: Tensors, order: Sequence[SumDigit] | None = None) -> Array:
    """The finished sums in the accumulator's type, with an axis for each parallel loop."""
    if order is None:
        order = [SumDigit(loop) for loop in kernel.reduction_loops]
    output, element = kernel.output, kernel.types[kernel.output.tensor]
    multiply, add = _operations(element)
    serial, tree = [d for d in order if not d.tree], [d for d in order if d.tree]
    parallel = parallel_indices(kernel)

    def term(index: Index) -> Array:
        return reduce(multiply, (read(inputs[f.tensor], f, {**parallel, **index}) for f in kernel.statement.factors))

    sums = np.zeros([kernel.loops[loop] for loop in kernel.parallel_loops], element.storage)
    if kernel.accumulate:
        sums[...] = read(inputs[output.tensor], output, parallel)
    with np.errstate(all="ignore"):
        for base in _indices(kernel, serial, dict.fromkeys(kernel.reduction_loops, 0)):
            terms = [term(index) for index in _indices(kernel, tree, base)]
            while len(terms) > 1:
                terms = [reduce(add, terms[n : n + 2]) for n in range(0, len(terms), 2)]
            sums = add(sums, terms[0])
    return np.asarray(sums if element.is_float else element.from_bits(sums))


def _operations(element: ElementType) -> tuple[Any, Any]:
    if not element.is_float:
        # Wrapping at 64 bits and then at the accumulator's width is the same as wrapping every step.
        return (lambda a, b: a.astype(np.int64) * b), (lambda a, b: a.astype(np.int64) + b)

    # A product is exact in float64, and a sum rounded to it first still rounds correctly to 24 bits.
    def rounded(operation: np.ufunc) -> Any:
        return lambda a, b: round_to(np.asarray(operation(a.astype(np.float64), b.astype(np.float64))), element)

    return rounded(np.multiply), rounded(np.add)


def _indices(kernel: Kernel, digits: Sequence[SumDigit], base: Index) -> Iterator[Index]:
    if not digits:
        yield base
        return
    digit = digits[0]
    for value in range(base[digit.loop], kernel.loops[digit.loop], digit.step)[: digit.count]:
        yield from _indices(kernel, digits[1:], {**base, digit.loop: value})


def read(tensor: Array, access: Access, index: Index) -> Array:
    """Zero outside the tensor."""
    wanted = [subscript.at(index) for subscript in access.subscripts]
    nearest = [np.minimum(np.maximum(at, 0), size - 1) for at, size in zip(wanted, tensor.shape, strict=True)]
    inside = reduce(np.logical_and, map(np.equal, wanted, nearest))
    return np.where(inside, tensor[tuple(nearest)], np.zeros((), tensor.dtype))
