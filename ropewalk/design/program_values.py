"""Values for the inputs that a program declares."""

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.design.values import convert, holds_bytes, random_values, require
from ropewalk.dtypes import Array, Tensors
from ropewalk.system.tensors import Declared, Layout

# An input of one of these may hold position ids, so it is seeded with zeros, which lie in any table.
_POSITION_TYPES = ("uint32", "int64", "uint64")


def given_values(layout: Layout, tensors: Tensors) -> Tensors:
    inputs = {x.name: x for x in layout.values() if x.is_input}
    require(tensors, tuple(inputs))
    values = {}
    for name, declared in inputs.items():
        element, given = declared.element, tensors[name]
        if given.shape != (wanted := declared.shape if holds_bytes(given, element) else declared.sizes):
            raise InputError(f"{name} has shape {list(given.shape)}, but the program declares {list(wanted)}")
        values[name] = convert(name, given, element)
    return values


def seeded_values(layout: Layout, rng: np.random.Generator) -> Tensors:
    return {x.name: _seeded(x, rng) for x in layout.values() if x.is_input}


def _seeded(tensor: Declared, rng: np.random.Generator) -> Array:
    if tensor.below or tensor.type in _POSITION_TYPES:
        return rng.integers(0, tensor.below or 1, tensor.shape, tensor.dtype)
    # A NaN spreads through every later operation, so they are kept rare.
    return random_values(rng, tensor.sizes, tensor.element, terms=16 * tensor.sizes[-1])
