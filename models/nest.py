"""A sum-of-products nest, one term at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from math import prod
from typing import Any

import numpy as np

from ropewalk.base.progress import progress_bar
from ropewalk.dtypes import BLOCK, F32, Array, BlockType, ElementType, Tensors
from ropewalk.dtypes.elements import MXFP8, Q4_0
from ropewalk.models.output_stage import finish
from ropewalk.models.quantization import block_values, dequantize
from ropewalk.models.rounding import round_to
from ropewalk.nest.kernel import Kernel, SumDigit
from ropewalk.nest.overflow import bits_needed, sum_length
from ropewalk.nest.statements import Access

Index = Mapping[str, Any]

# Sums that are worked on together. Their float64 temporaries stay in the processor's cache.
_SLICE = 1 << 16
# A row of blocks is worked out whole, and kept while other reduction loops take their turns.
_ROWS_KEPT = 128
# With this many iterations, or terms in a sum, a job takes long enough for a progress bar.
_MANY_ITERATIONS, _MANY_TERMS = 1 << 26, 1 << 14


def evaluate(kernel: Kernel, inputs: Tensors, order: Sequence[SumDigit] | None = None) -> Array:
    """The output tensor. Terms join each sum in `order`; by default, in the nest's own order."""
    return evaluate_with_overflow(kernel, inputs, order)[0]


def evaluate_with_overflow(
    kernel: Kernel, inputs: Tensors, order: Sequence[SumDigit] | None = None
) -> tuple[Array, int]:
    """The output tensor, and how many of its integer sums wrapped around."""
    output, stage, element = kernel.output, kernel.stage, kernel.types[kernel.output.tensor]
    result, wrapped = np.zeros(kernel.shape(output.tensor), kernel.result_type.storage), 0
    if kernel.accumulate:
        result[...] = inputs[output.tensor]
    inputs = unpacked(kernel, inputs)
    is_long = kernel.iterations >= _MANY_ITERATIONS or sum_length(kernel) >= _MANY_TERMS
    with progress_bar("golden model", kernel.iterations if is_long else None) as advance:
        most = _SLICE * BLOCK // max(kernel.loops.get(kernel.block_loop or "", 0), BLOCK)
        for index in _slices({loop: range(kernel.loops[loop]) for loop in kernel.parallel_loops}, max(most, 1)):
            values = sums_of(kernel, inputs, order, index, advance)
            if not element.is_float:
                wrapped += int(np.count_nonzero((values < element.values[0]) | (values > element.values[-1])))
                values = element.from_bits(
                    np.asarray(values % (1 << 64), np.uint64) if values.dtype == object else values
                )
            if stage:
                values = finish(
                    stage, values, **{x: read(inputs[y.tensor], y, index) for x, y in stage.operands.items()}
                )
            result[tuple(subscript.at(index) for subscript in output.subscripts)] = values
    return result, wrapped


def unpacked(kernel: Kernel, inputs: Tensors) -> Tensors:
    """With one value to an element. Blocks that meet blocks stay as bytes."""
    kept = [x.tensor for x in kernel.statement.factors if kernel.block_loop]
    return {
        name: x if name in kept else dequantize(kernel.types[name], x)[tuple(map(slice, kernel.shape(name)))]
        for name, x in inputs.items()
        if name in kernel.types
    }


def _slices(ranges: Mapping[str, range], most: int) -> Iterator[Index]:
    """Halves the longest side, as a square slice reads the fewest operands for its sums."""
    if prod(map(len, ranges.values())) <= most:
        yield _grid(ranges)
        return
    loop, values = max(ranges.items(), key=lambda item: len(item[1]))
    for half in (values[: len(values) // 2], values[len(values) // 2 :]):
        yield from _slices({**ranges, loop: half}, most)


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
    """The finished sums of `unpacked` inputs, with an axis for each parallel loop: all, or those at `parallel`.

    Floats are in the accumulator's type. Integers are exact, and have yet to wrap.
    """
    if order is None:
        order = [SumDigit(loop, BLOCK if loop == kernel.block_loop else 1) for loop in kernel.reduction_loops]
    output, element = kernel.output, kernel.types[kernel.output.tensor]
    multiply, add = _rounding_operations(element) if element.is_float else (np.multiply, np.add)
    serial, tree = [d for d in order if not d.tree], [d for d in order if d.tree]
    parallel = parallel or parallel_indices(kernel)
    working = element.storage if element.is_float else _exact_integers(kernel)

    @lru_cache(maxsize=_ROWS_KEPT)
    def block_terms(loop: str, *others: tuple[str, int]) -> Array:
        return _block_terms(kernel, inputs, {**parallel, **dict(others)}, loop)

    def term(index: Index) -> Array:
        if loop := kernel.block_loop:
            return block_terms(loop, *(x for x in index.items() if x[0] != loop))[..., index[loop] // BLOCK]
        factors = (_factor(kernel, inputs, x, {**parallel, **index}, working) for x in kernel.statement.factors)
        return reduce(multiply, factors)

    sums = np.zeros([values.size for values in parallel.values()], working)
    if kernel.accumulate:
        sums[...] = read(inputs[output.tensor], output, parallel).astype(working)
    with np.errstate(all="ignore"):
        for base in _indices(kernel, serial, dict.fromkeys(kernel.reduction_loops, 0)):
            terms = [term(index) for index in _indices(kernel, tree, base)]
            advance(len(terms) * sums.size * (BLOCK if kernel.block_loop else 1))
            while len(terms) > 1:
                terms = [reduce(add, terms[n : n + 2]) for n in range(0, len(terms), 2)]
            sums = add(sums, terms[0])
    return np.asarray(sums, working)


def _exact_integers(kernel: Kernel) -> np.dtype[Any]:
    """Python's where int64 could wrap."""
    initial = kernel.accumulate * kernel.types[kernel.output.tensor].bits
    return np.dtype(np.int64 if max(bits_needed(kernel), initial) < 63 else object)


def _factor(kernel: Kernel, inputs: Tensors, access: Access, index: Index, working: np.dtype[Any]) -> Array:
    element, tensor = kernel.types[access.tensor], inputs[access.tensor]
    nearest, inside = locate(tensor.shape, access, index)
    if element.is_float:
        # Outside its tensor, a block is all zero bytes. For q4_0 that is -0.
        return np.where(inside, tensor[nearest], np.array(-0.0 if element is Q4_0 else 0.0, tensor.dtype))
    values = np.asarray(tensor[nearest]).astype(working)
    if zero_point := kernel.zero_points.get(access.tensor):
        values = np.asarray(values - read(inputs[zero_point.tensor], zero_point, index).astype(working), working)
    return np.where(inside, values, np.zeros((), working))


def _block_terms(kernel: Kernel, inputs: Tensors, index: Index, loop: str) -> Array:
    """With a last axis for the blocks of `loop`. Their sums are exact, and so are those times the scales in float64."""
    elements, scales, (count, spare) = [], [], (-(-kernel.loops[loop] // BLOCK), -kernel.loops[loop] % BLOCK)
    for access in kernel.statement.factors:
        block, stored = kernel.types[access.tensor], inputs[access.tensor]
        assert isinstance(block, BlockType)
        nearest, inside = locate(stored.shape, access, {**index, loop: 0})
        rows = stored[..., : count * block.cell_bytes][nearest[:-1]]
        if not np.all(inside) or rows.shape[-1] < count * block.cell_bytes:
            # Outside its tensor, a block is all zero bytes.
            beyond = [(0, 0)] * (rows.ndim - 1) + [(0, count * block.cell_bytes - rows.shape[-1])]
            rows = np.pad(rows, beyond) * np.asarray(inside)[..., None]
        values, scale = block_values(block, rows)
        values[..., -1, BLOCK - spare :] = 0
        # Only fp8's products span more bits than a float32 has.
        elements.append(values.astype(np.float64) if block is MXFP8 else values)
        scales.append(scale)
    return np.asarray((np.einsum("...n,...n", *elements) + 0.0) * scales[0] * scales[1]).astype(np.float32)


def _rounding_operations(element: ElementType) -> tuple[Any, Any]:
    # A product is exact in float64, and a sum rounded to it first still rounds correctly to 24 bits.
    def rounded(operation: np.ufunc) -> Any:
        return lambda a, b: round_to(np.asarray(operation(a.astype(np.float64), b.astype(np.float64))), element)

    return rounded(np.multiply), np.add if element == F32 else rounded(np.add)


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
