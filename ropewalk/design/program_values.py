"""Values for the inputs that a program declares."""

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.design.values import convert, random_values, require
from ropewalk.dtypes import Array, ElementType, Tensors
from ropewalk.system.tensors import Declared, Layout


def given_values(layout: Layout, tensors: Tensors) -> Tensors:
    inputs = {x.name: x for x in layout.values() if x.is_input}
    require(tensors, tuple(inputs))
    for name, declared in inputs.items():
        if tensors[name].shape != declared.shape:
            raise InputError(
                f"{name} has shape {list(tensors[name].shape)}, but the program declares {list(declared.shape)}"
            )
    return {name: convert(name, tensors[name], _element(x)) for name, x in inputs.items()}


def seeded_values(layout: Layout, rng: np.random.Generator) -> Tensors:
    return {x.name: _seeded(x, rng) for x in layout.values() if x.is_input}


def _seeded(tensor: Declared, rng: np.random.Generator) -> Array:
    if tensor.below or not tensor.element:
        return rng.integers(0, tensor.below or 1, tensor.shape, tensor.dtype)
    # A NaN spreads through every later operation, so they are kept rare.
    return random_values(rng, tensor.shape, tensor.element, terms=16 * tensor.shape[-1])


def _element(tensor: Declared) -> ElementType:
    return tensor.element or ElementType(tensor.type, 8 * tensor.dtype.itemsize, tensor.type, tensor.dtype.kind == "i")
