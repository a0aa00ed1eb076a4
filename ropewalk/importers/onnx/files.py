"""Opens an ONNX file, and fixes the sizes of its inputs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import inliner

from ropewalk.base import limits
from ropewalk.base.errors import InputError, LimitError
from ropewalk.base.files import check_file
from ropewalk.dtypes import whole
from ropewalk.importers.onnx.nodes import Sizes


def load_model(path: Path) -> onnx.ModelProto:
    """With its external data, and with its own functions written out."""
    try:
        check_file(path, limits.ONNX_BYTES)
        model = onnx.load(path, "protobuf", load_external_data=False)
        if not model.graph.output:
            raise DecodeError
        model = inliner.inline_local_functions(model) if model.functions else model
    except OSError as error:
        raise InputError(f"cannot read it ({error.strerror}); give an .onnx file") from None
    except (DecodeError, RuntimeError, onnx.checker.ValidationError):
        raise InputError("is no ONNX model, or is cut short; export or download it again") from None
    if len(model.graph.node) > limits.ONNX_NODES:
        raise LimitError(f"has {len(model.graph.node):,} nodes, past the limit of {limits.ONNX_NODES:,}")
    try:
        # onnx follows no link. In Hugging Face's cache the model is one, and its data is one into the same folder.
        real = path.resolve().parent
        for entry in (x for tensor in model.graph.initializer for x in tensor.external_data if x.key == "location"):
            if (target := (path.parent / entry.value).resolve()).parent == real:
                entry.value = target.name
        onnx.load_external_data_for_model(model, str(real))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(f"cannot read its external data, which must be an ordinary file beside it: {error}") from None
    return model


def has_convolutions(model: onnx.ModelProto) -> bool:
    return any("Conv" in node.op_type for node in model.graph.node)


def printable(name: str | bytes) -> str:
    """A name goes into comments, tables and messages."""
    return "".join(x if x.isprintable() else "?" for x in str(name)[: limits.ONNX_NAME])


def input_types(model: onnx.ModelProto, shapes: Mapping[str, Sequence[int]]) -> dict[str, tuple[Sizes, np.dtype[Any]]]:
    """`shapes` gives an input's shape or a symbolic size. Either fixes that symbol for all inputs."""
    constants = {x.name for x in model.graph.initializer}
    inputs = {x.name: x.type.tensor_type for x in model.graph.input if x.name not in constants}
    given = {name: tuple(whole(f"a size of {name}", x) for x in sizes) for name, sizes in shapes.items()}
    declared: dict[str, list[int | str]] = {
        name: [x.dim_value if x.dim_value > 0 else x.dim_param or f"{name}[{n}]" for n, x in enumerate(type.shape.dim)]
        if type.HasField("shape")
        else [*given.get(name, ["?"])]
        for name, type in inputs.items()
    }
    symbols = {x: [x] for sizes in declared.values() for x in sizes if isinstance(x, str)}
    known: dict[int | str, int] = {x: x for sizes in declared.values() for x in sizes if isinstance(x, int)}
    for name, sizes in given.items():
        if (axes := (symbols | declared).get(name)) is None:
            raise InputError(f'--shape: no input named "{name}"; they are {", ".join(map(printable, inputs))}')
        fits = len(axes) == len(sizes) and all(known.setdefault(x, n) == n for x, n in zip(axes, sizes, strict=True))
        if not fits or min(sizes, default=1) < 1:
            wanted = printable("x".join(str(known.get(x, x)) for x in axes))
            raise InputError(
                f"--shape: {name} is {wanted}, which {'x'.join(map(str, sizes))} is not; each is 1 or more"
            )

    found = {}
    for name, axes in declared.items():
        if not known.keys() >= set(axes):
            example = "x".join(str(known.get(x, 1 if n == 0 else 16)) for n, x in enumerate(axes))
            shape = "x".join(str(known.get(x, x)) for x in axes)
            raise InputError(printable(f"the input {name} is {shape}; fix its sizes, as in --shape {name}={example}"))
        element = inputs[name].elem_type
        dtype = (
            onnx.helper.tensor_dtype_to_np_dtype(element) if element in onnx.helper.get_all_tensor_dtypes() else None
        )
        if dtype is None or dtype.kind not in "biuf":
            raise InputError(f"the input {printable(name)} is no tensor of plain numbers")
        found[name] = tuple(known[x] for x in axes), dtype
        limits.check_tensor(printable(name), found[name][0])
    return found
