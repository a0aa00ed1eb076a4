"""Lays numpy arrays out in an accelerator's memory as they lie in the host's."""

from collections.abc import Collection, Mapping

import numpy as np

from ropewalk.design.base import Job
from ropewalk.design.memory import MemoryDesign, Operand, Places, dense_places
from ropewalk.dtypes import Array
from ropewalk.hardware.bus import PAGE_BYTES, Place
from ropewalk.sim.image import extent


def places_of(
    design: MemoryDesign, job: Job, inputs: Mapping[str, Array], out: Array | None, kept: Collection[str] = ()
) -> Places:
    """Each view keeps its strides, and its offset from the start of the array that it was cut from.

    Tensors get pages of their own, so an output that overlaps an input spoils nothing, as in numpy. The exception is
    a job that the design can do in place. Tensors in `kept` have a place already, and get none.
    """
    if design.fixes_places:
        return design.places(job)
    operands, output = design.operands(job), next(reversed(design.outputs(job)))
    # A sum's initial value goes where the output is to be.
    arrays = {**inputs, output: out}
    places, free = {}, PAGE_BYTES
    for name, operand in operands.items():
        if name in kept:
            continue
        array = arrays.get(name)
        if array is not None and _addressable(array, operand):
            strides = [stride * (size > 1) for size, stride in zip(array.shape, array.strides, strict=True)]
            places[name] = operand.place(free + _offset(array) % PAGE_BYTES, strides)
        else:
            places[name] = Place(free, dense_places({name: operand})[name].strides)
        free = -(-extent(operand, places[name]).stop // PAGE_BYTES) * PAGE_BYTES
    for name in (x for x in design.in_place_inputs(job) if x in places):
        if out is not None and _layout(out) == _layout(inputs[name]):
            places[output] = places[name]
    return places


def _addressable(array: Array, operand: Operand) -> bool:
    """Strides in registers are unsigned, and elements aligned."""
    ascends = all(stride >= 0 or size == 1 for size, stride in zip(array.shape, array.strides, strict=True))
    is_whole = array.flags.aligned and (operand.block == 1 or array.strides[-1] == 1)
    return (array.shape, array.dtype) == (operand.shape, operand.dtype) and ascends and is_whole


def _offset(array: Array) -> int:
    """Unlike the host's own address, this is the same in every run, and so are the cycles."""
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    offset = array.ctypes.data - owner.ctypes.data
    return offset - offset % array.itemsize


def _layout(array: Array) -> tuple[object, ...]:
    return array.ctypes.data, array.shape, array.strides, array.dtype
