"""A graph's elementwise work as jobs of the vector unit."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from ropewalk.base import limits
from ropewalk.design.vector.job import Compiled
from ropewalk.dtypes import ElementType
from ropewalk.graph.axes import Axis, joined, offsets
from ropewalk.graph.operations import OF_ROWS, Compute, Operation
from ropewalk.graph.sizes import Size, most
from ropewalk.graph.tensors import Placed
from ropewalk.vector import program
from ropewalk.vector.body import Body
from ropewalk.vector.spec import INPUTS, OUTPUTS, VectorSpec, type_code
from ropewalk.vector.values import AXES


def operand_types(spec: VectorSpec, operation: Operation) -> dict[str, Sequence[ElementType]] | None:
    if not isinstance(operation, Compute):
        return None
    read, written = (sorted(x, key=lambda x: (not x.is_float, -x.bits)) for x in (spec.formats, spec.written))
    return {**dict.fromkeys(operation.inputs, read), **dict.fromkeys(operation.outputs, written)}


def lower(
    operation: Operation, views: Mapping[str, Placed], constant: Callable[[str], int]
) -> Iterator[dict[str, Size]]:
    """The registers of a slot that it does not use keep their values, but for the type."""
    assert isinstance(operation, Compute)
    body, axes = Body(operation.body, views), [Axis(1, dict.fromkeys(views, 0))] * AXES + _axes(operation, views)
    row = axes[-1]
    inputs = ", ".join(name + "[1]" * (row.strides[name] == 0 and row.size != 1) for name in body.inputs)
    text = f"{inputs} -> {', '.join(body.outputs)}: {body.text(len(operation.shape))}"
    compiled = Compiled.of_text(text)
    for offset in offsets(axes[:-AXES], list(views)):
        settings = {f"size{n}": x.size for n, x in enumerate(axes[-AXES:])}
        settings |= {"body_address": constant(text), "body_lines": len(compiled.encoded) // program.LINE_BYTES}
        settings |= {"body_passes": compiled.passes, **{f"{slot}_type": 0 for slot in (*INPUTS, *OUTPUTS)}}
        for slot, name in (*zip(INPUTS, body.inputs, strict=False), *zip(OUTPUTS, body.outputs, strict=False)):
            view = views[name]
            settings |= {f"{slot}_type": type_code(view.type), f"{slot}_address": view.address + offset[name]}
            settings |= {f"{slot}_stride{n}": x.strides[name] for n, x in enumerate(axes[-AXES:])}
        yield settings


def _axes(operation: Compute, views: Mapping[str, Placed]) -> list[Axis]:
    """With rows as long as they can be, since a short one leaves the lanes waiting for their own results."""
    rank = len(operation.shape)
    strides = {name: (*[0] * rank, *view.strides)[-rank:] for name, view in views.items()}
    axes = [Axis(size, {name: x[n] for name, x in strides.items()}) for n, size in enumerate(operation.shape)]
    if not (operation.calls & OF_ROWS or any(view.type.is_packed for view in views.values())):
        while axes[1:] and (row := joined(*axes[-2:])) and most(row.size) <= limits.VECTOR_SIZE:
            axes[-2:] = [row]
    return axes
