"""The sizes of an array's job: from its tensors' shapes to loop bounds, and from those to a checked kernel."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.config.nest import check_bounds
from ropewalk.design.values import holds_bytes, require, value_shape
from ropewalk.dtypes import Tensors, whole
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Access, Bounds
from ropewalk.spacetime.dependence import check_uniform, describe
from ropewalk.spacetime.mapping import Mapping as ArrayMapping

Shape = tuple[int, ...]


def shapes_of(
    kernel: Kernel, tensors: Tensors, bounds: Bounds, strides: Bounds, given: Mapping[str, Shape]
) -> dict[str, Shape]:
    """In elements. Bytes leave open how much of a last cell is used.

    `given` says that, unless `bounds` or another tensor asks for less. With none of these, the config does.
    """
    shapes = {name: tensors[name].shape for name in kernel.inputs}
    stored = [name for name in shapes if holds_bytes(tensors[name], kernel.types[name])]
    if stored:
        batch_of(kernel, shapes)
        spans = ((x, axis, loop) for x in kernel.accesses for axis, loop in _spanned(kernel, x))
        known = {loop: shapes[x.tensor][axis] for x, axis, loop in spans if x.tensor in shapes.keys() - stored}
        known |= _whole_bounds(bounds)
        ends = ((x.tensor, x.subscripts[-1].lone_loop) for x in kernel.accesses if x.tensor not in kernel.shapes)
        cut = {name for name, loop in ends if name in given and loop in known and known[loop] < given[name][-1]}
        expected = _varied(kernel, {**kernel.loops, **known}, strides, {x: given[x] for x in given.keys() - cut})
    for name in stored:
        shapes[name] = value_shape(name, kernel.types[name], shapes[name], expected.shape(name)[-1])
    return shapes


def with_choices(kernel: Kernel, types: Mapping[str, str]) -> Kernel:
    """With the types that a job takes from the config's lists."""
    chosen = {}
    for tensor, name in types.items():
        options = {x.name: x for x in kernel.listed.get(tensor) or filter(None, [kernel.types.get(tensor)])}
        if name not in options:
            raise InputError(f"{tensor} cannot be {name} in this design; list that type in kernel.types.{tensor}")
        chosen[tensor] = options[name]
    return replace(kernel, types={**kernel.types, **chosen}) if chosen else kernel


def batch_of(kernel: Kernel, shapes: Mapping[str, Shape]) -> Shape:
    """With one axis more, a recurrence's inputs hold several problems."""
    first = kernel.inputs[0]
    batch = shapes[first][: not kernel.is_sum and len(shapes[first]) == len(kernel.shape(first)) + 1]
    if 0 in batch:
        raise InputError("the inputs' first axis is empty; give at least one problem")
    for access in (x for x in kernel.accesses if x.tensor in shapes):
        shape, axes = shapes[access.tensor], len(batch) + len(access.subscripts)
        if len(shape) != axes or 0 in shape:
            reason = f", as {first} holds {batch[0]} problems" if batch else ""
            raise InputError(
                f"{access.tensor} has shape {list(shape)}; {access} needs {axes} axes, none of them empty{reason}"
            )
    return batch


def bounds_from(kernel: Kernel, shapes: Mapping[str, Shape]) -> dict[str, int]:
    """Guards may leave the end of an axis unread, so there the longest axis gives the bound."""
    if all(shape == kernel.shape(name) for name, shape in shapes.items()):
        return {}
    bounds: dict[str, int] = {}
    first_seen: dict[str, str] = {}
    for access in (x for x in kernel.accesses if x.tensor in shapes):
        shape = shapes[access.tensor]
        for axis, loop in _spanned(kernel, access):
            described = f"{access} has {_described(kernel, access.tensor, shape)}, so {loop} is {shape[axis]}"
            if kernel.is_sum and bounds.get(loop, shape[axis]) != shape[axis]:
                raise InputError(f"{first_seen[loop]}, but {described}; make the shapes agree")
            bounds[loop] = max(shape[axis], bounds.get(loop, 0))
            first_seen.setdefault(loop, described)
    for name in shapes if kernel.shapes_follow else ():
        for size, found in zip(kernel.sizes(name), shapes[name], strict=True):
            for loop, factor in (x for x in size.terms[-1:] if x[0] not in bounds):
                bounds[loop] = max((found - size.at({**kernel.loops, **bounds, loop: 0})) // factor, 1)
    return bounds


def least_bounds(kernel: Kernel) -> dict[str, int]:
    """With which no shape that follows them is empty."""
    least = dict.fromkeys(kernel.loops, 1)
    for size in (x for name in kernel.shapes for x in kernel.sizes(name) if kernel.shapes_follow):
        for loop, factor in size.terms:
            least[loop] = max(least[loop], -((size.offset - 1) // factor))
    return least


def check_kept(config: Kernel, mapping: ArrayMapping, before: Bounds, bounds: Bounds) -> None:
    """A job with `keep` may change only the outermost bound, and a stream continues only in the config's window."""
    outer = mapping.digits[0].loop
    for loop in (x for x in bounds if x != outer and bounds[x] != before[x]):
        raise InputError(
            f"{loop} would be {bounds[loop]}, and was {before[loop]} in the job before; only {outer} may change"
        )
    for buffer in (x for x in mapping.buffers if x.overlap is not None):
        for loop, _ in (*buffer.sizes[0].terms, *(term for size in buffer.sizes[1:] for term in size.terms[:-1])):
            if loop != outer and bounds[loop] != config.loops[loop]:
                raise InputError(
                    f"{buffer.flow.name} can continue only with the config's {loop} of {config.loops[loop]}"
                )


def check_shape(kernel: Kernel, tensor: str, shape: Shape, batch: Shape) -> None:
    """An axis may also span a loop that stands alone in it: a strict triangle is given as a square."""
    sizes = [{size} for size in (*batch, *kernel.shape(tensor))]
    for access in (x for x in kernel.accesses if x.tensor == tensor):
        for axis, loop in _spanned(kernel, access):
            sizes[len(batch) + axis].add(max(kernel.loops[loop], kernel.shape(tensor)[axis]))
    if any(size not in allowed for size, allowed in zip(shape, sizes, strict=True)):
        loops = ", ".join(f"{loop}: {bound}" for loop, bound in kernel.loops.items())
        keys = ", kernel.loops or kernel.shapes" if kernel.is_sum else " or kernel.loops"
        raise InputError(
            f"{tensor} has {_described(kernel, tensor, shape)}, but loops {{{loops}}} need "
            f"{[*batch, *kernel.shape(tensor)]}; change the tensor{keys}"
        )


def _described(kernel: Kernel, tensor: str, shape: Shape) -> str:
    element = kernel.types[tensor]
    return f"shape {list(shape)}" + f" in {element} elements (only uint8 is taken as its bytes)" * element.is_packed


def resized(kernel: Kernel, largest: Bounds, bounds: Bounds, strides: Bounds, given: Mapping[str, Shape]) -> Kernel:
    """The kernel of one job. A shape in the config follows the loops that span its axes, unless it is `given`."""
    bounds = _whole_bounds(bounds)
    for loop, bound in bounds.items():
        if loop not in kernel.loops or bound < 1:
            raise InputError(f"{loop}: {bound} is no bound; the loops are {', '.join(kernel.loops)}, from 1 up")
        limits.check(f"the bound of {loop}", bound, limits.BOUND)
        if bound > largest.get(loop, bound):
            most = ", ".join(f"{x}: {n}" for x, n in largest.items())
            raise InputError(f"{loop} would be {bound}, and this array is for up to {{{most}}}; build a larger one")
    loops = {**kernel.loops, **bounds}
    kernel = _varied(kernel, loops, strides, given)
    check_bounds(kernel)
    with located(f"with loops of {describe(loops)}, the config is refused"):
        check_uniform(kernel)
    _check_size(kernel)
    return kernel


def _whole_bounds(bounds: Bounds) -> dict[str, int]:
    return {loop: whole(f"the bound of {loop}", bound) for loop, bound in bounds.items()}


def _varied(kernel: Kernel, loops: Bounds, strides: Bounds, given: Mapping[str, Shape]) -> Kernel:
    strides = {name: whole(f"the stride {name}", value) for name, value in strides.items()}
    shapes = {}
    for tensor, shape in kernel.shapes.items():
        spanned = dict(x for access in kernel.accesses if access.tensor == tensor for x in _spanned(kernel, access))
        shapes[tensor] = tuple(loops[spanned[axis]] if axis in spanned else size for axis, size in enumerate(shape))
        if kernel.shapes_follow:
            shapes[tensor] = tuple(x.at(loops) for x in kernel.sizes(tensor))
            if min(shapes[tensor]) < 1:
                raise InputError(f"with loops of {describe(dict(loops))}, {tensor} would be empty; give larger bounds")
    variant = tuple({**dict(zip(kernel.strides, kernel.variant, strict=True)), **strides}.values())
    if variant not in kernel.variants:
        raise InputError(f"strides {dict(strides)} are not among the config's; add them to kernel.strides")
    return replace(
        kernel, loops=loops, shapes={**shapes, **given}, statements=kernel.variants[variant], variant=variant
    )


def check_for_any_mapping(kernel: Kernel, tensors: Tensors | None, macs: int | None) -> None:
    """The limits that no mapping can ease, for inputs of these shapes and, with `macs`, for a simulation."""
    # A recurrence needs no search, and is checked with its job.
    if not kernel.is_sum:
        return
    if tensors is not None:
        require(tensors, kernel.inputs)
        shapes = shapes_of(kernel, tensors, {}, {}, {})
        batch_of(kernel, shapes)
        kernel = resized(kernel, {}, bounds_from(kernel, shapes), {}, {})
    _check_size(kernel)
    if macs:
        least = -(-kernel.iterations // macs)
        limits.check("the number of cycles to simulate, with no multiplier ever idle,", least, limits.SIM_CYCLES)


def _check_size(kernel: Kernel) -> None:
    for tensor in (*kernel.inputs, *kernel.outputs):
        limits.check_tensor(tensor, kernel.shape(tensor))
    limits.check("the number of iterations", kernel.iterations, limits.MODEL_ITERATIONS)
    limits.check("the length of a sum", prod(kernel.loops[x] for x in kernel.reduction_loops), limits.MODEL_TERMS)


def _spanned(kernel: Kernel, access: Access) -> list[tuple[int, str]]:
    """The axes in which a loop stands alone, each with that loop. In a sum, a shape of another length is padding."""
    return [
        (axis, loop)
        for axis, (subscript, size) in enumerate(zip(access.subscripts, kernel.shape(access.tensor), strict=True))
        if (loop := subscript.lone_loop) and (size == kernel.loops[loop] or not kernel.is_sum)
    ]
