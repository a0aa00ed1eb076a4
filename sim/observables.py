"""Judges what an accelerator shows beside memory: its result registers, and the edges on its pins."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from ropewalk.design.memory import Observables


def disagreements(wanted: Observables, registers: Mapping[str, int], edges: Sequence[tuple[int, int]]) -> Iterator[str]:
    for name, value in wanted.registers.items():
        if registers[name] != value:
            yield f"the register {name} holds {registers[name]:#x}, where the model has {value:#x}"
    if wanted.edges is None:
        return
    for n, (found, model) in enumerate(zip_longest(edges, wanted.edges)):
        if not found or not model or found[1] != model[1]:
            levels = (f"{edge[1]:#x}" if edge else "none" for edge in (found, model))
            yield "edge {} of ttl is to {}, where the model has {}".format(n, *levels)
        elif wanted.is_timed and (late := found[0] - edges[0][0] - (model[0] - wanted.edges[0][0])):
            yield f"edge {n} of ttl is {abs(late)} cycles {'later' if late > 0 else 'sooner'} than in the model"
