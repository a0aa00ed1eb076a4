"""Which statement gives each read its value, and from how far."""

from collections.abc import Iterator
from dataclasses import dataclass

import islpy as isl

from ropewalk.base.errors import InputError
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Access
from ropewalk.spacetime.dependence import Distance, coordinates, describe, isl_affine, isl_names


@dataclass(frozen=True)
class Dependence:
    """Where statement `reader` takes `access` from statement `writer`, that ran `distance` iterations before."""

    reader: int
    access: Access
    writer: int
    distance: Distance

    def __str__(self) -> str:
        return f"{self.access} in kernel.body.{self.reader} depends on kernel.body.{self.writer}"


def find_dependences(kernel: Kernel) -> list[Dependence]:
    """For each read, the latest writer first. Refuses one that has no writer, or none at a fixed distance."""
    names = isl_names(kernel.loops)
    point = ", ".join(names.values())

    def accesses(n: int, access: Access) -> str:
        limits = [f"0 <= {names[loop]} < {bound}" for loop, bound in kernel.loops.items()]
        limits += [
            f"{isl_affine(x.value, names)} {x.relation.replace('==', '=')} 0" for x in kernel.statements[n].guard
        ]
        return (
            f"S{n}[{point}] -> [{', '.join(isl_affine(x, names) for x in access.subscripts)}] : {' and '.join(limits)}"
        )

    def union(maps: Iterator[str]) -> isl.UnionMap:
        return isl.UnionMap(f"{{ {'; '.join(maps)} }}")

    targets = [statement.output for statement in kernel.statements]
    order = union(f"S{n}[{point}] -> [{point}, {n}]" for n in range(len(targets)))
    found = []
    for reader, statement in enumerate(kernel.statements):
        for access in (x for x in statement.reads if x.tensor not in kernel.inputs):
            writes = union(accesses(n, x) for n, x in enumerate(targets) if x.tensor == access.tensor)
            question = isl.UnionAccessInfo.from_sink(union(iter([accesses(reader, access)])))
            flow = question.set_must_source(writes).set_schedule_map(order).compute_flow()
            if not (unwritten := flow.get_may_no_source().domain()).is_empty():
                raise InputError(
                    f"kernel.body.{reader}: {access} is read at {describe(coordinates(unwritten, kernel.loops))} "
                    f"before anything writes it; add a statement that copies it from an input, or a guard"
                )
            maps: list[isl.Map] = []
            flow.get_may_dependence().foreach_map(maps.append)
            found += [_uniform(kernel, reader, access, x) for x in maps if not x.is_empty()]
    return sorted(found, key=lambda x: (x.reader, *x.distance.values(), -x.writer))


def _uniform(kernel: Kernel, reader: int, access: Access, pairs: isl.Map) -> Dependence:
    writer = int(pairs.get_tuple_name(isl.dim_type.in_)[1:])
    distances = pairs.reset_tuple_id(isl.dim_type.in_).reset_tuple_id(isl.dim_type.out).deltas()
    least, most = (coordinates(x, kernel.loops) for x in (distances, distances.lexmax()))
    dependence = Dependence(reader, access, writer, least)
    if least != most:
        loop = next(loop for loop in least if least[loop] != most[loop])
        raise InputError(
            f"kernel.body: {dependence} at distances from {describe(least)} to {describe(most)}, which is not uniform; "
            f"pass the value on from {loop} - 1 to {loop} in a statement of its own"
        )
    return dependence
