"""What an array accelerator takes of an xc7 or ECP5 part, without synthesis.

`costs` counts the bits that each block of the RTL builds. DSPs and block RAMs follow Yosys's rules. The LUTs a bit,
and the fixed parts, were read from netlists of small designs whose cells were given to the registers that they feed.
`bench/resource_error.py` measures the error on other designs.
"""

from ropewalk.hardware.resources import Resources
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime.costs import core, tiles
from ropewalk.spacetime.costs.arithmetic import product
from ropewalk.spacetime.costs.cells import Cost, total
from ropewalk.spacetime.tiles.tiling import Tiling


def dsps_per_mac(kernel: Kernel, family: str) -> int:
    """Without `pack`. It is 0 for a product that is small enough to be made of LUTs."""
    factors = [kernel.types[x.tensor].unpacked for x in kernel.statement.factors]
    return 1 if kernel.block_loop else product(factors, kernel.types[kernel.output.tensor]).on(family).dsps


def estimate(tiling: Tiling, family: str = "xc7") -> Resources:
    cost = total(_by_block(tiling).values())
    return cost.on(family)


def _by_block(tiling: Tiling) -> dict[str, Cost]:
    mapping, inputs, outputs = tiling.mapping, tiling.inputs, (tiling.output,)
    parallel = [loop for loop in mapping.loops if not mapping.reduces(loop)]
    return {
        "control": tiles.control(tiling).in_carry_chains(),
        "bus": tiles.bus_half(tiling, inputs) + tiles.bus_half(tiling, outputs),
        "addresses": tiles.addresses(tiling, inputs, mapping.loops) + tiles.addresses(tiling, outputs, parallel),
        "walks": total(tiles.walk(tiling, memory) for memory in tiling.memories).in_carry_chains(),
        "buffers": total(tiles.buffer(tiling, memory) for memory in tiling.memories),
        "sequencer": core.sequencer(mapping).in_carry_chains(),
        "grid": core.input_stage(mapping) + core.arithmetic(mapping) + core.stores(mapping) + core.links(mapping),
        "results": core.results(mapping),
    }
