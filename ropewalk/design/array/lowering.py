"""A graph's contraction as jobs of an array, whose kernel is matched to it by their subscripts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from math import inf, prod

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.dtypes import ElementType
from ropewalk.graph.axes import Axis, joined, offsets
from ropewalk.graph.operations import Contraction, Operation
from ropewalk.graph.sizes import Size, most
from ropewalk.graph.tensors import Placed, View
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Access
from ropewalk.spacetime.cycles import compute_steps
from ropewalk.spacetime.mapping import Mapping as ArrayMapping

# So that the golden model, which takes a job whole, stays within its limits.
_ELEMENTS = limits.TENSOR_ELEMENTS // 2
# Roughly the cycles that any job takes to start and to end.
_OVERHEAD = 300


@dataclass(frozen=True)
class Fit:
    """The axis that each loop takes, those that are `left` over, and the strides that make each access follow them.

    `kernel` has the largest bounds of its jobs, and their variant. `strides` are by tensor.
    """

    kernel: Kernel
    taken: dict[str, Axis]
    left: tuple[Axis, ...]
    strides: dict[str, tuple[int, ...]]

    @property
    def jobs(self) -> int:
        return prod(most(x.size) for x in self.left)

    def effort(self, mapping: ArrayMapping) -> int:
        return self.jobs * (_OVERHEAD + compute_steps(mapping, self.kernel.loops))


def operand_types(kernel: Kernel, operation: Operation) -> dict[str, Sequence[ElementType]] | None:
    if not (accesses := _roles(kernel, operation)):
        return None
    types = {name: [view.type] for name, view in operation.inputs.items() if view.type}
    types |= {name: sorted(kernel.port_type(x.tensor).options, key=lambda x: -x.bits) for name, x in accesses.items()}
    return {name: types.get(name, [kernel.result_type]) for name in operation.inputs} | {"y": [kernel.result_type]}


def _roles(kernel: Kernel, operation: Operation) -> dict[str, Access] | None:
    """The kernel's access for each view. The factors that have the outputs' last axes are paired."""
    if not (isinstance(operation, Contraction) and kernel.is_sum and len(kernel.statement.factors) == 2):
        return None
    factors, output, stage, indices = kernel.statement.factors, kernel.output, kernel.stage, operation.indices
    is_straight = factors[1].uses(output.subscripts[-1].lone_loop) == (indices["y"][-1] in indices["b"])
    roles = dict(zip("ab" if is_straight else "ba", factors, strict=True))
    roles |= {
        f"{name}_zero": kernel.zero_points[x.tensor] for name, x in roles.items() if x.tensor in kernel.zero_points
    }
    roles |= {role.replace("zero_point", "y_zero"): x for role, x in (stage.operands if stage else {}).items()}
    has_extras = kernel.accumulate or kernel.shapes or (stage and (stage.relu or stage.shift))
    if has_extras or len(roles) != len(kernel.inputs) or not roles.keys() <= operation.inputs.keys():
        return None
    if kernel.result_type.is_float == operation.is_quantised:
        return None
    # A zero point or a bias of 0 needs no hardware.
    unused = (view.tensor.load for name, view in operation.inputs.items() if name not in roles)
    return None if any(load and load().any() for load in unused) else roles | {"y": output}


def effort(kernel: Kernel, mapping: ArrayMapping, operation: Operation) -> float:
    return min((x.effort(mapping) for x in _fits(kernel, operation, operation.views)), default=inf)


def best_fits(kernel: Kernel, mapping: ArrayMapping, operation: Operation, views: Mapping[str, Placed]) -> list[Fit]:
    """Those that take the fewest steps. They differ in what they ask of the memory."""
    if not (fits := list(_fits(kernel, operation, views))):
        raise InputError(
            f"the kernel {kernel.statement} has too few loops for it, or other strides; "
            "use one such as those of the configs chat and vision"
        )
    least = min(x.effort(mapping) for x in fits)
    return [x for x in fits if x.effort(mapping) == least]


def _fits(kernel: Kernel, operation: Operation, views: Mapping[str, Placed | View]) -> Iterator[Fit]:
    """A loop takes an axis that the same factors have. Both keep their order, so that rows stay rows."""
    accesses = _roles(kernel, operation)
    assert accesses and isinstance(operation, Contraction)
    named = (loop for name in "yab" for x in accesses[name].subscripts for loop, _ in x.terms)
    groups: dict[frozenset[str], list[str]] = {}
    for loop in dict.fromkeys([*named, *kernel.loops]):
        groups.setdefault(frozenset(name for name in "aby" if accesses[name].uses(loop)), []).append(loop)

    for axes in _joinings(_axes(operation.indices, views)):
        choices = [
            list(_pairings(loops, [x for x in axes if x.strides.keys() & set("aby") == users]))
            for users, loops in groups.items()
        ]
        for pairs, (variant, statements) in product(product(*choices), kernel.variants.items()):
            taken = dict.fromkeys(kernel.loops, Axis(1, {})) | {loop: x for each in pairs for loop, x in each.items()}
            left = tuple(x for x in axes if not any(x is y for y in taken.values()))
            if all("y" in x.strides and isinstance(x.size, int) for x in left):
                loops = {loop: most(x.size) for loop, x in taken.items()}
                job = replace(kernel, loops=loops, variant=variant, statements=statements)
                strides = {x.tensor: _strides(name, x, taken) for name, x in (_roles_of(job, accesses)).items()}
                if None not in strides.values():
                    yield Fit(job, taken, left, {name: x for name, x in strides.items() if x})


def _roles_of(variant: Kernel, accesses: Mapping[str, Access]) -> dict[str, Access]:
    return {name: next(y for y in variant.accesses if y.tensor == x.tensor) for name, x in accesses.items()}


def _axes(indices: Mapping[str, str], views: Mapping[str, Placed | View]) -> list[Axis]:
    axes = []
    for letter in dict.fromkeys(indices["y"] + indices["a"]):
        places = {name: letters.index(letter) for name, letters in indices.items() if letter in letters}
        size = next(views[name].shape[n] for name, n in places.items())
        axes += [Axis(size, {name: views[name].strides[n] for name, n in places.items()})] * (size != 1)
    return axes


def _joinings(axes: list[Axis]) -> Iterator[list[Axis]]:
    """Every choice of the neighbours that become one."""
    if len(axes) < 2:
        yield axes
        return
    if both := joined(*axes[:2]):
        yield from _joinings([both, *axes[2:]])
    yield from ([axes[0], *rest] for rest in _joinings(axes[1:]))


def _pairings(loops: Sequence[str], axes: Sequence[Axis]) -> Iterator[dict[str, Axis]]:
    count = min(len(loops), len(axes))
    return (dict(zip(*pair, strict=True)) for pair in product(combinations(loops, count), combinations(axes, count)))


def _strides(name: str, access: Access, taken: Mapping[str, Axis]) -> tuple[int, ...] | None:
    """None if there are none with which each loop steps through this operand as its axis does."""
    steps = {loop: x.strides.get(name, 0) for loop, x in taken.items() if x.size != 1}
    strides = tuple(next((steps[x] // n for x, n in each.terms if x in steps), 0) for each in access.subscripts)
    terms = [(x, n * stride) for each, stride in zip(access.subscripts, strides, strict=True) for x, n in each.terms]
    follows = all(step == sum(n for x, n in terms if x == loop) for loop, step in steps.items())
    return strides if follows and min(strides) >= 0 and not any(x.offset for x in access.subscripts) else None


def jobs(fit: Fit, operation: Operation, views: Mapping[str, Placed]) -> Iterator[dict[str, Size]]:
    kernel, accesses = fit.kernel, _roles(fit.kernel, operation)
    assert accesses
    for offset, parts in product(offsets(fit.left, list(accesses)), list(_parts(fit))):
        settings = {f"{loop}_bound": len(parts[loop]) if loop in parts else x.size for loop, x in fit.taken.items()}
        settings |= {f"{name}_value": value for name, value in zip(kernel.strides, kernel.variant, strict=True)}
        for name, access in accesses.items():
            view, tensor = views[name], access.tensor
            skipped = sum(x.start * fit.taken[loop].strides.get(name, 0) for loop, x in parts.items())
            *outer, last = fit.strides[tensor]
            strides = (*outer, view.type.cell_bytes if view.type.is_packed else last)
            settings[f"{tensor}_address"] = view.address + offset[name] + skipped
            settings |= {f"{tensor}_stride{n}": stride for n, stride in enumerate(strides)}
            if tensor in kernel.listed:
                settings[f"{tensor}_type"] = next(x.code for x in kernel.listed[tensor] if x == view.type)
        yield settings


def _parts(fit: Fit, parts: Mapping[str, range] | None = None) -> Iterator[Mapping[str, range]]:
    """Halves the longest loop of the largest tensor until the job is small enough."""
    known = (loop for loop in fit.kernel.parallel_loops if isinstance(fit.taken[loop].size, int))
    parts = parts or {loop: range(fit.kernel.loops[loop]) for loop in known}
    kernel = replace(fit.kernel, loops={**fit.kernel.loops, **{loop: len(x) for loop, x in parts.items()}})
    largest = max(kernel.accesses, key=lambda x: prod(kernel.shape(x.tensor)))
    loop = max(filter(largest.uses, parts), key=lambda x: len(parts[x]), default="")
    is_small = prod(kernel.shape(largest.tensor)) <= _ELEMENTS and kernel.iterations <= limits.MODEL_ITERATIONS
    if is_small or len(whole := parts.get(loop, range(1))) == 1:
        yield parts
        return
    for half in (whole[: len(whole) // 2], whole[len(whole) // 2 :]):
        yield from _parts(fit, {**parts, loop: half})
