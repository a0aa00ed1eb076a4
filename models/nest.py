"""A sum-of-products nest, one term at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from ropewalk.base.progress import progress_bar
from ropewalk.dtypes import Array, ElementType, Tensors
from ropewalk.models.output_stage import finish
from ropewalk.models.rounding import round_to
from ropewalk.nest.kernel import Kernel, SumDigit
from ropewalk.nest.statements import Access

Index = Mapping[str, Any]

# Sums that are worked on together. Their float64 temporaries stay in the processor's cache.
_SLICE = 1 << 16
# With this many iterations, or terms in a sum, a job takes long enough for a progress bar.
_MANY_ITERATIONS, _MANY_TERMS = 1 << 26, 1 << 14


def evaluate(kernel: Kernel, inputs: Tensors, order: Sequence[SumDigit] | None = None) -> Array:
    """The output tensor. Terms join each sum in `order`; by default, in the nest's own order."""
    output, stage = kernel.output, kernel.stage
    result = np.zeros(kernel.shape(output.tensor), kernel.result_type.storage)
    if kernel.accumulate:
        result[...] = inputs[output.tensor]
    terms = prod(kernel.loops[loop] for loop in kernel.reduction_loops)
    is_long = kernel.iterations >= _MANY_ITERATIONS or terms >= _MANY_TERMS
    with progress_bar("golden model", kernel.iterations if is_long else None) as advance:
        for index in _slices({loop: range(kernel.loops[loop]) for loop in kernel.parallel_loops}):
            values = sums_of(kernel, inputs, order, index, advance)
            if stage:
                bias, scale = (read(inputs[x.tensor], x, index) if x else None for x in (stage.bias, stage.scale))
                values = finish(stage, values, bias, scale)
            result[tuple(subscript.at(index) for subscript in output.subscripts)] = values
    return result


def _slices(ranges: Mapping[str, range]) -> Iterator[Index]:
    """Halves the longest side, as a square slice reads the fewest operands for its sums."""
    if prod(map(len, ranges.values())) <= _SLICE:
        yield _grid(ranges)
        return
    loop, values = max(ranges.items(), key=lambda item: len(item[1]))
    for half in (values[: len(values) // 2], values[len(values) // 2 :]):
        yield from _slices({**ranges, loop: half})


def _grid(ranges: Mapping[str, range]) -> Index:
    return dict(zip(ranges, np.ix_(*(np.arange(x.start, x.stop) for x in ranges.values())), strict=True))


def parallel_indices(kernel: Kernel) -> Index:
    """Each parallel loop's values, along an axis of its own."""
    return _grid({loop: range(kernel.loops[loop]) for loop in kernel.parallel_loops})


def sums_of(
    kernel: Kernel,
    inputs: Tensors,
    order: Sequence[SumDigit] | None = None,
    parallel: Index | None = None,
    advance: Callable[[int], None] = lambda iterations: None,
) -> Array:
    """The finished sums in the accumulator's type, with an axis for each parallel loop: all, or those at `parallel`."""
    if order is None:
        order = [SumDigit(loop) for loop in kernel.reduction_loops]
    output, element = kernel.output, kernel.types[kernel.output.tensor]
    multiply, add = _operations(element)
    serial, tree = [d for d in order if not d.tree], [d for d in order if d.tree]
    parallel = parallel or parallel_indices(kernel)

    def term(index: Index) -> Array:
        return reduce(multiply, (read(inputs[f.tensor], f, {**parallel, **index}) for f in kernel.statement.factors))

    sums = np.zeros([values.size for values in parallel.values()], element.storage)
    if kernel.accumulate:
        sums[...] = read(inputs[output.tensor], output, parallel)
    with np.errstate(all="ignore"):
        for base in _indices(kernel, serial, dict.fromkeys(kernel.reduction_loops, 0)):
            terms = [term(index) for index in _indices(kernel, tree, base)]
            advance(len(terms) * sums.size)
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
    nearest, inside = locate(tensor.shape, access, index)
    return np.where(inside, tensor[nearest], np.zeros((), tensor.dtype))


def locate(shape: tuple[int, ...], access: Access, index: Index) -> tuple[tuple[Array, ...], Array]:
    """The nearest element of a tensor to each access, and whether that is the one accessed."""
    wanted = [subscript.at(index) for subscript in access.subscripts]
    nearest = tuple(np.minimum(np.maximum(at, 0), size - 1) for at, size in zip(wanted, shape, strict=True))
    return nearest, reduce(np.logical_and, map(np.equal, wanted, nearest))
