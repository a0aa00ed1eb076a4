"""What an array computes, in terms of its loops' bounds."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from ropewalk.design.specification import Specification, Tensor
from ropewalk.design.summary import pairs
from ropewalk.dtypes import BlockType, ElementType
from ropewalk.nest.kernel import Kernel, SumDigit
from ropewalk.nest.overflow import longest_safe_sum
from ropewalk.nest.statements import NEGATE, Access, Affine, Condition, Expression, Operation, Statement
from ropewalk.spacetime import latency
from ropewalk.spacetime.buffers import KEEP
from ropewalk.spacetime.cycles import first_load, predict
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.report import buffers, flows, output_stage


def array_specification(kernel: Kernel, mapping: Mapping, sized: Collection[str] = ()) -> Specification:
    """The tensors in `sized` have registers for their shapes."""
    names = dict.fromkeys((*kernel.inputs, *kernel.outputs))
    moves = "; ".join(f"{name}: {flow['text']}" for name, flow in flows(mapping).items())
    lanes = f", each with {mapping.simd.lanes} lanes on {mapping.simd.loop}" if mapping.simd.loop else ""
    grid = f"A grid of PEs over {{{pairs(mapping.space)}}}{lanes}. {moves}."
    if kernel.is_sum:
        order = "; within that ".join(map(sum_level, mapping.reduction_order)) or "one term each"
        grid += f" Tiles are {{{pairs(mapping.tiles)}}}. The order of summation is {order}."
    grid += "".join(f" {x.flow.name} crosses its port once, into {x.text}." for x in mapping.buffers)
    steps = " * ".join(f"ceil({x}_bound / {n})" if (n := mapping.width(x)) > 1 else f"{x}_bound" for x in mapping.loops)
    load = f" Loading the PEs first takes {cycles} cycles." if (cycles := first_load(mapping)) else ""
    return Specification(
        "systolic array",
        _sum(kernel, mapping) if kernel.is_sum else _recurrence(kernel, mapping),
        tuple(_tensor(kernel, name, sized) for name in names),
        "A lane past a loop's bound, or with no element, is padding: any value will do in an input, and none is "
        "promised in an output. Send 0 for an element outside its tensor's shape"
        + (", or its zero point if it has one." if kernel.zero_points else ".")
        + " A tensor that crosses its port once has neither, except that its last beat may be part full."
        * bool(mapping.buffers),
        grid,
        f"A job is {steps} steps, at most one a cycle. A result leaves the core "
        f"{mapping.transit + latency.OUTPUT_FIFO} cycles after the step that releases it.{load}",
        {
            "settings": {**kernel.loops, **dict(zip(kernel.strides, kernel.variant, strict=True))},
            "shapes": {name: list(kernel.shape(name)) for name in names},
            "cycles": predict(mapping, kernel.loops).cycles,
        },
    )


def command_notes(mapping: Mapping) -> str:
    """For the data sheet of a design with buffers."""
    most = ", ".join(f"`{loop}` at most {bound}" for loop, bound in mapping.largest.items())
    effects = "; ".join(f"`{name}` {x['with_keep']}" for name, x in buffers(mapping).items())
    return f"The buffers are built for {most}. " * bool(most) + (
        f"`{KEEP}` is no bound: 1 goes on from the last job, with the same bounds but for `{mapping.digits[0].loop}`. "
        f"Then {effects}. A tensor that continues sends only the new indices of its first axis, and a loop that "
        "widens its window must then have its greatest bound, if the tensor's shape depends on it."
    )


def sum_level(digit: SumDigit) -> str:
    if digit.tree:
        return f"{digit.count} of {digit.loop} as a balanced tree"
    count = f"{digit.count} of " if digit.count else ""
    return f"{count}{digit.loop} ascending" + (f" by {digit.step}" if digit.step > 1 else "")


def _bodies(kernel: Kernel) -> dict[tuple[int, ...], tuple[Statement, ...]]:
    """Sorted, so that it does not matter which strides are the default."""
    return dict(sorted(kernel.variants.items())) if kernel.strides else {(): kernel.statements}


def _sum(kernel: Kernel, mapping: Mapping) -> tuple[str, ...]:
    over = f"sum over {', '.join(kernel.reduction_loops)} of " if kernel.reduction_loops else ""
    lines = []

    def factor(access: Access) -> str:
        return (
            f"({access} - {kernel.zero_points[access.tensor]})" if access.tensor in kernel.zero_points else str(access)
        )

    for variant, (statement,) in _bodies(kernel).items():
        total = f"{statement.output} + " * kernel.accumulate + over + " * ".join(map(factor, statement.factors))
        if kernel.stage and (finished := output_stage(mapping)["formula"]) != "sum":
            total = f"{finished}, where sum = {total}"
        strides = " and ".join(f"{name} = {n}" for name, n in zip(kernel.strides, variant, strict=True))
        lines.append(f"{statement.output} = {total}" + f", if {strides}" * bool(strides))
    accumulator = kernel.types[kernel.output.tensor]
    types = f"Sums are kept in {accumulator.name}"
    types += (
        "."
        if accumulator.is_float
        else f", and wrap around. The longest safe sum has {longest_safe_sum(kernel):,} terms."
    )
    if kernel.block_loop:
        types += " A block's 32 products are summed exactly; that times both scales is rounded once, and is one term."
    elif any(kernel.types[x.tensor].scale_bits for x in kernel.statement.factors):
        types += " A block's element times its scale is first rounded to f32."
    if stage := kernel.stage:
        how = "to nearest even" + ("" if stage.type.is_float else ", with saturation")
        working = "in f32" if mapping.working_type.is_float else "exactly"
        types += f" They are finished {working}, and rounded to {stage.type.name}: {how}."
    packed = (x for tensor in kernel.inputs for x in kernel.port_type(tensor).options if x.is_packed)
    layouts = map(_layout, dict.fromkeys(packed))
    return (*lines, "for " + ", ".join(f"0 <= {loop} < {loop}_bound" for loop in kernel.loops), types, *layouts)


def _layout(element: ElementType) -> str:
    if not isinstance(element, BlockType):
        return f"{element} is two neighbours along the last axis to a byte, the first in the low half."
    value = f"(element - {element.offset})" if element.offset else "element"
    value += f" / {1 << -element.exponent}" * (element.exponent < 0)
    nibbles = " Their byte n holds element n low and element n + 16 high." * (element.bits == 4)
    return (
        f"{element} is blocks of {element.cell_bytes} bytes along the last axis, whose values are scale * {value}: "
        f"the scale in {element.scale}, and then {element.per_cell} elements in {element.element}.{nibbles}"
    )


def _recurrence(kernel: Kernel, mapping: Mapping) -> tuple[str, ...]:
    ranges = (f"0 <= {x} < {f'{x}_bound <= ' * (x in mapping.loops)}{n}" for x, n in kernel.loops.items())
    lines = [f"for each problem, whose largest shapes are below, and {', '.join(ranges)}, in order:"]
    for statement in kernel.statements:
        guard = " and ".join(map(_condition, statement.guard))
        lines.append(f"{statement.output} = {_expression(statement.value)}" + f" if {guard}" * bool(guard))
    return tuple(lines)


def _expression(value: Expression, *, inner: bool = False) -> str:
    if not isinstance(value, Operation):
        return str(value)
    operands = [_expression(x, inner=True) for x in value.operands]
    text = f"-{operands[0]}" if value.symbol == NEGATE else f" {value.symbol} ".join(operands)
    return f"({text})" if inner else text


def _condition(condition: Condition) -> str:
    left = Affine(tuple(term for term in condition.value.terms if term[1] > 0))
    return f"{left} {condition.relation} {left - condition.value}"


def _tensor(kernel: Kernel, name: str, sized: Collection[str]) -> Tensor:
    bodies = (replace(kernel, statements=body) for body in _bodies(kernel).values())
    accesses: list[Access] = [x for body in bodies for x in body.accesses if x.tensor == name]
    axes = list(zip(*(x.subscripts for x in accesses), strict=True))
    if not kernel.is_sum:
        shape = tuple(map(str, kernel.points.shape(name)))
    else:
        shape = tuple(f"{name}_size{n}" if name in sized else _either(map(_reach, x)) for n, x in enumerate(axes))
    if kernel.shapes_follow and name in kernel.shapes:
        shape = tuple(map(in_bounds, kernel.sizes(name)))
    written = name in kernel.outputs
    role = " and ".join(["input"] * (name in kernel.inputs) + ["output"] * written)
    element = kernel.result_type if written and kernel.is_sum else kernel.port_type(name)
    return Tensor(name, role, element.name, shape, tuple(_either(x) for x in axes))


def in_bounds(size: Affine) -> str:
    return str(Affine(tuple((f"{loop}_bound", factor) for loop, factor in size.terms), size.offset))


def _reach(subscript: Affine) -> Affine:
    """One more than its greatest value."""
    rising = [(f"{loop}_bound", factor) for loop, factor in subscript.terms if factor > 0]
    return Affine(tuple(rising), subscript.offset + 1 - sum(factor for _, factor in rising))


def _either(values: Iterable[Affine]) -> str:
    return " or ".join(dict.fromkeys(map(str, values)))
