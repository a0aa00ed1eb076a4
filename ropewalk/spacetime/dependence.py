"""Dependence distances of a nest, and the arrays that they allow."""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import combinations

import islpy as isl

from ropewalk.base.errors import InputError
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Access, Affine

Distance = dict[str, int]


def candidates(kernel: Kernel) -> list[tuple[str, ...]]:
    return list(presets(kernel).values())


def presets(kernel: Kernel) -> dict[str, tuple[str, ...]]:
    """The choices of space loops, numbered as AutoSA does: each loop, then each pair. Untiled, one loop is time."""
    loops = [loop for loop in kernel.loops if blocking_distance(kernel, loop) is None]
    every = [*combinations(loops, 1), *combinations(loops, 2)]
    return {f"ST{n}": x for n, x in enumerate(every) if kernel.is_sum or len(x) == len(kernel.loops) - 1}


def blocking_distance(kernel: Kernel, loop: str) -> Distance | None:
    """A dependence of a sum that does not go to the same PE or the next, were `loop` laid out in space."""
    name = f"d{list(kernel.loops).index(loop)}"
    return _sample(kernel, f"{name} < 0 or {name} > 1")


def check_uniform(kernel: Kernel) -> None:
    """Refuses an output that two values of its own loops both write, such as `Y[i + j]`."""
    moved = [f"d{n} != 0" for n, loop in enumerate(kernel.loops) if kernel.output.uses(loop)]
    if moved and (distance := _sample(kernel, " or ".join(moved))):
        raise InputError(
            f"kernel.body: the sum into {kernel.output} has dependence distance {describe(distance)}, which "
            "no systolic link carries; give each output subscript a loop of its own, and move the "
            "arithmetic to the inputs' subscripts: Y[2*t + p] += X[t] * W[p] becomes "
            "Y[u, r] += X[u - q] * W[2*q + r], where r has a bound of 2 and kernel.shapes gives X's size"
        )


def describe(distance: Distance) -> str:
    return "(" + ", ".join(f"{loop}: {step}" for loop, step in distance.items()) + ")"


def isl_names(loops: Iterable[str]) -> dict[str, str]:
    """A user's names may be keywords to isl."""
    return {loop: f"d{n}" for n, loop in enumerate(loops)}


def isl_affine(value: Affine, names: Mapping[str, str]) -> str:
    return " + ".join([f"({value.offset})", *(f"({factor}*{names[loop]})" for loop, factor in value.terms)])


def coordinates(points: isl.Set | isl.UnionSet, loops: Iterable[str]) -> dict[str, int]:
    """Of the first point."""
    point = points.lexmin().sample_point()
    return {loop: point.get_coordinate_val(isl.dim_type.set, n).to_python() for n, loop in enumerate(loops)}


def _sample(kernel: Kernel, condition: str) -> Distance | None:
    if not kernel.is_sum:
        return None
    # A job may lengthen a reduction, so one of length 1 must not hide its dependence.
    loops = tuple((loop, n if kernel.output.uses(loop) else max(n, 2)) for loop, n in kernel.loops.items())
    names = ", ".join(f"d{n}" for n in range(len(loops)))
    found = _distances(loops, kernel.output).intersect(isl.Set(f"{{ [{names}] : {condition} }}"))
    return None if found.is_empty() else coordinates(found, kernel.loops)


@cache
def _distances(loops: tuple[tuple[str, int], ...], output: Access) -> isl.Set:
    """From each iteration to the next one that updates the same element."""
    names = isl_names(loop for loop, _ in loops)
    cells = ", ".join(isl_affine(subscript, names) for subscript in output.subscripts)
    domain = " and ".join(f"0 <= {names[loop]} < {bound}" for loop, bound in loops)
    writes = isl.Map(f"{{ [{', '.join(names.values())}] -> [{cells}] : {domain} }}")
    same_element = writes.apply_range(writes.reverse())
    later = same_element.intersect(isl.Map.lex_lt(writes.domain().get_space()))
    return later.lexmin().deltas()
