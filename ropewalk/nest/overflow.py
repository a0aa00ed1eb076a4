"""How large an integer sum can grow, whatever its inputs hold."""

from math import prod

from ropewalk.nest.kernel import Kernel


def term_range(kernel: Kernel) -> tuple[int, int]:
    """The least and the greatest product."""
    ends = [1]
    for factor in kernel.statement.factors:
        values = kernel.types[factor.tensor].values
        span = values[-1] - values[0]
        own = (-span, span) if factor.tensor in kernel.zero_points else (values[0], values[-1])
        ends = [end * x for end in ends for x in own]
    return min(ends), max(ends)


def sum_length(kernel: Kernel) -> int:
    return prod(kernel.loops[loop] for loop in kernel.reduction_loops)


def bits_needed(kernel: Kernel) -> int:
    """For a sum that starts at 0. It includes a sign, unless neither the accumulator nor any term has one."""
    low, high = (sum_length(kernel) * end for end in term_range(kernel))
    signed = low < 0 or kernel.types[kernel.output.tensor].signed
    return max(high, -low - 1).bit_length() + signed


def longest_safe_sum(kernel: Kernel) -> int:
    """The most terms that cannot overflow the accumulator, from 0."""
    values = kernel.types[kernel.output.tensor].values
    return min(limit // end for limit, end in zip((values[0], values[-1]), term_range(kernel), strict=True) if end)
