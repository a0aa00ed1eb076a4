"""The host's part in running an ONNX network: it converts the inputs and the outputs, and looks up embeddings."""

from collections.abc import Mapping
from math import prod

import numpy as np

from ropewalk.base.errors import InputError
from ropewalk.compiler.folder import CompiledModel, Port
from ropewalk.compiler.machines import Machine
from ropewalk.dtypes import F32, Array, Tensors

# Every integer up to here is an f32.
_EXACT = 1 << 24


def writes(model: CompiledModel, inputs: Mapping[str, Array]) -> dict[int, Array]:
    """The bytes that these inputs put at each address."""
    regions, data = model.manifest.regions, {}
    for name, port in model.manifest.inputs.items():
        values = _checked(name, port, inputs).transpose(port.order)
        if port.region:
            data[regions[port.region].address] = np.ascontiguousarray(values, np.float32).reshape(-1).view(np.uint8)
        for table, region in port.lookups:
            rows = model.rows(table)
            for index in values[(values < -len(rows)) | (values >= len(rows))][:1]:
                raise InputError(f"{name} holds {index}, and its table has {len(rows):,} rows; give numbers below that")
            data[regions[region].address] = rows[values.astype(np.int64)].ravel()
    return data


def _checked(name: str, port: Port, inputs: Mapping[str, Array]) -> Array:
    expected = f"{port.dtype} of shape {port.shape}"
    if name not in inputs:
        raise InputError(f"expected a tensor named {name}: {expected}")
    values = np.asarray(inputs[name])
    if list(values.shape) != port.shape:
        raise InputError(f"{name} has shape {list(values.shape)}; give {expected}, or compile with another --shape")
    if not np.can_cast(values.dtype, np.float64, "same_kind"):
        raise InputError(f"{name} is {values.dtype}; give {expected}")
    with np.errstate(all="ignore"):
        converted = values.astype(port.dtype)
    if converted.dtype.kind != "f" and not (np.array_equal(converted, values) and np.all(abs(values + 0.0) <= _EXACT)):
        raise InputError(f"{name} has values that are no {port.dtype}, or are past {_EXACT:,}; give {expected}")
    return converted


def read_outputs(model: CompiledModel, machine: Machine) -> Tensors:
    outputs = {}
    for name, port in model.manifest.outputs.items():
        assert port.region
        data = machine.read(model.manifest.regions[port.region].address, F32.cell_bytes * prod(port.shape))
        values = data.view(np.float32).reshape([port.shape[n] for n in port.order])
        outputs[name] = values.transpose(np.argsort(port.order)).astype(port.dtype, order="C")
    return outputs


def seeded_inputs(model: CompiledModel, rng: np.random.Generator) -> Tensors:
    """Any will do for counting cycles, and every table has a row 0."""
    ports = model.manifest.inputs.items()
    return {name: (rng.random(x.shape) * (not x.lookups)).astype(x.dtype) for name, x in ports}
