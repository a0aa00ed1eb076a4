"""What a spacetime section may say of guarded statements, which are not tiled."""

from collections.abc import Mapping as Table
from contextlib import suppress

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.config.array import SpacetimeSection
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime.auto import Finalist
from ropewalk.spacetime.cycles import predict
from ropewalk.spacetime.dependence import presets
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.recurrence.dependences import find_dependences
from ropewalk.spacetime.recurrence.place import place
from ropewalk.spacetime.schedule import Schedule


def legal_arrays(kernel: Kernel) -> dict[str, Mapping]:
    """Only placing an array shows whether it is legal."""
    found: dict[str, Mapping] = {}
    for preset, loops in presets(kernel).items():
        with suppress(InputError):
            if max(kernel.loops[loop] for loop in loops) <= limits.PES_PER_AXIS:
                found[preset] = place(kernel, {loop: kernel.loops[loop] for loop in loops})
    return found


def check_untiled(kernel: Kernel, section: SpacetimeSection, space: Table[str, int]) -> None:
    for key in ("simd", "latency", "tile", "order", "pack"):
        if getattr(section, key):
            raise InputError(f"spacetime.{key}: a list of statements is not tiled, and has one lane a PE; remove it")
    key = "spacetime.shape" if section.preset else "spacetime.space"
    if space and len(space) != len(kernel.loops) - 1:
        raise InputError(f"{key}: name all of the loops {', '.join(kernel.loops)} but one, which is time")
    for loop, pes in space.items():
        if pes < kernel.loops[loop]:
            raise InputError(f"{key}: a list of statements is not tiled; give {loop} its {kernel.loops[loop]} PEs")


def ranked(kernel: Kernel, pes: int) -> list[Finalist]:
    """The legal arrays of at most so many PEs, from the quickest on."""
    # A fault of the body is no reason to try another array.
    find_dependences(kernel)
    arrays = [
        Finalist(Schedule(x.space, tuple(kernel.loops)), predict(x, kernel.loops).cycles, x.macs, 0)
        for x in legal_arrays(kernel).values()
    ]
    if not (fitting := [x for x in arrays if x.macs <= pes]):
        least = min((x.macs for x in arrays), default=None)
        remedy = f"the smallest has {least}" if least else "give space, to see why one is not legal"
        raise InputError(f"spacetime.auto: no legal array has at most {pes} PEs; {remedy}")
    return sorted(fitting, key=lambda x: x.rank)
