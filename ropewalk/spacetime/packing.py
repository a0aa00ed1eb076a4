"""`pack`: two products that share a factor go through one multiplier."""

from collections.abc import Mapping as Table

from ropewalk.base.errors import InputError
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime.flows import Simd

_MOST_BITS = 8


def paired(kernel: Kernel, space: Table[str, int], simd: Simd) -> tuple[Table[str, int], Simd]:
    """A grid as wide as this one whose PEs have lanes in pairs. Without SIMD, two neighbours become one PE."""
    factors = kernel.offset_factors
    bits = [kernel.types[x.tensor].bits + (x.tensor in kernel.zero_points) for x in factors]
    if len(factors) > 2 or max(bits) > _MOST_BITS or kernel.types[kernel.output.tensor].is_float:
        wider = ", and a zero point adds one" * bool(kernel.zero_points)
        raise InputError(
            f"spacetime.pack: only a product of two integers of 8 bits or fewer is packed{wider}; leave pack out"
        )
    sharing = [loop for loop in kernel.parallel_loops if sum(x.uses(loop) for x in factors) == 1]
    remedy = f"one of {', '.join(sharing)}" if sharing else "a parallel loop that one factor ignores, and there is none"
    if simd.loop:
        if simd.loop not in sharing:
            raise InputError(f"spacetime.pack: the lanes on {simd.loop} share no factor; simd must be on {remedy}")
        return space, simd
    # Loads and drains run along the other, shorter axis, so their ports stay as wide as they were.
    for loop in sorted(space, key=space.__getitem__)[::-1]:
        if loop in sharing and space[loop] % 2 == 0:
            return {**space, loop: space[loop] // 2}, Simd(loop, 2)
    raise InputError(f"spacetime.pack: no two PEs share a factor; it takes an even number of PEs, or simd, on {remedy}")
