"""Compares the hardware's output with the golden model's, bit for bit."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ropewalk.dtypes import Array, ElementType, Tensors

_SHOWN = 5


@dataclass(frozen=True)
class Comparison:
    mismatches: int
    # A line for each of the first few.
    examples: tuple[str, ...] = ()


def compare_all(types: Mapping[str, ElementType], hardware: Tensors, model: Tensors) -> Comparison:
    each = [compare(name, element, hardware[name], model[name]) for name, element in types.items()]
    return Comparison(sum(x.mismatches for x in each), tuple(line for x in each for line in x.examples)[:_SHOWN])


def compare(tensor: str, element: ElementType, hardware: Array, model: Array) -> Comparison:
    """Any NaN equals any NaN; the two zeros differ."""
    found, wanted = element.to_bits(hardware), element.to_bits(model)
    differs = found != wanted
    if element.is_float:
        with np.errstate(invalid="ignore"):
            differs &= ~(np.isnan(hardware) & np.isnan(model))
    examples = []
    for flat in np.flatnonzero(differs)[:_SHOWN]:
        index = tuple(int(n) for n in np.unravel_index(flat, differs.shape))
        values = [
            f"{who} {array[index].item()!r} (0x{int(bits[index]):0{-(-element.bits // 4)}x})"
            for who, array, bits in (("hardware", hardware, found), ("model", model, wanted))
        ]
        examples.append(f"{tensor}{list(index)}: {', '.join(values)}")
    return Comparison(int(np.count_nonzero(differs)), tuple(examples))
