"""Reads AutoSA's `--sa-sizes` string as a spacetime section."""

import re
from collections.abc import Sequence
from typing import Any

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime.dependence import candidates

_KEYS = ("space_time", "array_part", "latency", "simd")
_ENTRY = re.compile(r"kernel\[0?\]->(\w+)\[((?:-?[0-9]{1,9}(?:,-?[0-9]{1,9})*)?)\]")
_EXAMPLE = "{kernel[]->space_time[3];kernel[]->array_part[16,16,16];kernel[]->latency[8,8];kernel[]->simd[2]}"


def read_sizes(text: str, kernel: Kernel) -> tuple[dict[str, Any], list[str]]:
    """The section, and a line for each entry that tells how it was read."""
    entries = _entries(text)
    arrays = candidates(kernel)
    match entries.get("space_time"):
        case [number] if 0 <= number < len(arrays):
            space = arrays[number]
        case _:
            legal = ", ".join(f"{n} [{', '.join(loops)}]" for n, loops in enumerate(arrays))
            raise InputError(f"space_time must give the number of one of this nest's arrays: {legal}")

    band = list(dict.fromkeys([*space, *(loops[0] for loops in arrays if len(loops) == 1)]))
    parallel = [loop for loop in band if loop in kernel.parallel_loops]
    parts, latency = _by_loop(entries, "array_part", band), _by_loop(entries, "latency", parallel)
    vectorisable = _vectorisable(kernel, space, band, latency)
    simd = _simd(entries.get("simd", []), vectorisable)

    tile, grid = {}, {}
    for loop, bound in kernel.loops.items():
        unit = latency.get(loop, 1) * simd.get(loop, 1)
        tile[loop] = parts.get(loop, -(-bound // unit) * unit)
        if tile[loop] % unit:
            raise InputError(f"array_part gives {loop} {tile[loop]}; use a multiple of its latency x simd, {unit}")
        if loop in space:
            grid[loop] = tile[loop] // unit
            if grid[loop] > limits.PES_PER_AXIS:
                raise InputError(
                    f"{loop} gets {grid[loop]:,} PEs, past the limit of {limits.PES_PER_AXIS}; lower its array_part"
                )

    readings = {
        "space_time": f"space loops {', '.join(space)}",
        "array_part": ", ".join(f"{x} {parts.get(x, 'untiled')}" for x in band) + _extra(entries, "array_part", band),
        "latency": (", ".join(f"{x} {latency.get(x, 1)}" for x in parallel)) + _extra(entries, "latency", parallel),
        "simd": ", ".join(f"{x} {simd.get(x, 1)}" for x in vectorisable) or "no loop",
    }
    notes = [f"{key}{numbers}: {readings.get(key, 'ignored')}" for key, numbers in entries.items()]
    notes.append(f"grid: {'x'.join(map(str, grid.values()))} PEs")
    latency = {loop: latency[loop] for loop in kernel.loops if latency.get(loop, 1) > 1}
    return {"space": grid, "simd": simd, "latency": latency, "tile": tile}, notes


def _entries(text: str) -> dict[str, list[int]]:
    # Spaces between digits stay, so that "1 6" is not read as 16.
    compact = re.sub(r"(?<![0-9\s])\s+|\s+(?![0-9\s])", "", text).strip("\"'").removeprefix("{").removesuffix("}")
    entries: dict[str, list[int]] = {}
    for entry in filter(None, compact.split(";")):
        match = _ENTRY.fullmatch(entry)
        if match is None:
            raise InputError(f'cannot read "{entry[:60]}"; write it, in quotes, as {_EXAMPLE}')
        key = match[1]
        if key not in _KEYS and key != "array_part_L2" and not key.startswith("hbm"):
            raise InputError(f'no entry named "{key[:60]}"; the entries are {", ".join(_KEYS)}')
        if key in entries:
            raise InputError(f"{key} is given twice; keep one")
        entries[key] = [int(number) for number in match[2].split(",") if number]
        if key in _KEYS[1:] and any(number < 1 and number != -1 for number in entries[key]):
            raise InputError(f"{key}{entries[key]} holds a size below 1; give 1 or more, or -1 for none")
    return entries


def _by_loop(entries: dict[str, list[int]], key: str, loops: Sequence[str]) -> dict[str, int]:
    sizes = entries.get(key, [])
    if 0 < len(sizes) < len(loops) and sizes != [-1]:
        raise InputError(f"{key}{sizes} is too short; give a size for each of {', '.join(loops)}, in that order")
    return {loop: size for loop, size in zip(loops, sizes, strict=False) if size != -1}


def _extra(entries: dict[str, list[int]], key: str, loops: Sequence[str]) -> str:
    return "; the rest is ignored" * (len(entries.get(key, [])) > len(loops))


def _vectorisable(kernel: Kernel, space: Sequence[str], band: Sequence[str], latency: dict[str, int]) -> list[str]:
    """The loops that `simd` counts, in its order: the inner band, then the outer."""
    # AutoSA's examples pass --simd-touch-space exactly when the reduction is in space.
    touch_space = any(loop in kernel.reduction_loops for loop in space)

    def has_unit_stride(loop: str) -> bool:
        accesses = kernel.statement.accesses
        return all([n for s in a.subscripts for x, n in s.terms if x == loop] in ([], [1]) for a in accesses)

    loops = [*(loop for loop in kernel.loops if loop not in band), *band]
    return [x for x in loops if has_unit_stride(x) and latency.get(x, 1) == 1 and (touch_space or x not in space)]


def _simd(factors: Sequence[int], loops: Sequence[str]) -> dict[str, int]:
    chosen = {loop: lanes for loop, lanes in zip(loops, factors, strict=False) if lanes > 1}
    if len(chosen) > 1:
        raise InputError(f"simd{list(factors)} puts lanes on {' and '.join(chosen)}; keep one factor above 1")
    if chosen or max(factors, default=1) <= 1:
        return chosen
    if not loops:
        raise InputError(f"simd{list(factors)} finds no loop of stride 1 that latency leaves whole; use simd[1]")
    # AutoSA's convolution strings lead with one more 1 than this count has loops, and mean the last.
    return {loops[-1]: next(lanes for lanes in factors if lanes > 1)}
