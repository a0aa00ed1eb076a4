"""A graph's elementwise work as a job of the vector unit."""

from collections.abc import Callable, Mapping, Sequence

from ropewalk.design.vector.job import Compiled
from ropewalk.dtypes import ElementType
from ropewalk.graph.operations import Compute, Operation
from ropewalk.graph.sizes import Size
from ropewalk.graph.tensors import Placed
from ropewalk.vector import program
from ropewalk.vector.body import Body
from ropewalk.vector.spec import INPUTS, OUTPUTS, VectorSpec, type_code
from ropewalk.vector.values import AXES


def operand_types(spec: VectorSpec, operation: Operation) -> dict[str, Sequence[ElementType]] | None:
    if not isinstance(operation, Compute) or len(operation.shape) > AXES:
        return None
    read, written = (sorted(x, key=lambda x: (not x.is_float, -x.bits)) for x in (spec.formats, spec.written))
    return {**dict.fromkeys(operation.inputs, read), **dict.fromkeys(operation.outputs, written)}


def lower(operation: Operation, views: Mapping[str, Placed], constant: Callable[[str], int]) -> dict[str, Size]:
    """The registers of a slot that it does not use keep their values, but for the type."""
    assert isinstance(operation, Compute)
    body, shape = Body(operation.body, views), (*[1] * AXES, *operation.shape)[-AXES:]
    inputs = ", ".join(name + "[1]" * (views[name].strides[-1] == 0 and shape[-1] != 1) for name in body.inputs)
    text = f"{inputs} -> {', '.join(body.outputs)}: {body.text(len(operation.shape))}"
    compiled = Compiled.of_text(text)
    settings = {f"size{n}": size for n, size in enumerate(shape)}
    settings |= {"body_address": constant(text), "body_lines": len(compiled.encoded) // program.LINE_BYTES}
    settings |= {"body_passes": compiled.passes, **{f"{slot}_type": 0 for slot in (*INPUTS, *OUTPUTS)}}
    for slot, name in (*zip(INPUTS, body.inputs, strict=False), *zip(OUTPUTS, body.outputs, strict=False)):
        element, _, address, strides = views[name]
        settings |= {f"{slot}_type": type_code(element), f"{slot}_address": address}
        settings |= {f"{slot}_stride{n}": stride for n, stride in enumerate((*[0] * AXES, *strides)[-AXES:])}
    return settings
