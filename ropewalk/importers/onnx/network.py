"""Walks an ONNX model's nodes: it folds those that depend on no input, and hands each other to its operator."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.dtypes import F32, Array, ElementType
from ropewalk.dtypes.elements import Q4_0, Q8_0
from ropewalk.graph.operations import ModelGraph
from ropewalk.graph.tensors import Tensor, View
from ropewalk.importers.onnx import elementwise, movement, products, windows
from ropewalk.importers.onnx.builder import Builder, laid_out, memory_order, table
from ropewalk.importers.onnx.files import input_types, printable
from ropewalk.importers.onnx.nodes import Node, Operand, Quantisation, Sizes, Value, Weights, evaluate, first

_OPERATORS: dict[str, Callable[[Builder, Node], Value | list[Value]]] = {
    **dict.fromkeys(elementwise.FORMULAS, elementwise.formula),
    **dict.fromkeys(elementwise.FOLDS, elementwise.fold),
    **dict.fromkeys(elementwise.SYMBOLS, elementwise.arithmetic),
    **dict.fromkeys(movement.MOVES, movement.move),
    **dict.fromkeys(windows.POOLS, windows.pool),
    **dict.fromkeys(windows.REDUCTIONS, windows.reduction),
    **dict.fromkeys(("Clip", "Relu"), elementwise.clip),
    **dict.fromkeys(("Cast", "CastLike"), elementwise.cast),
    **dict.fromkeys(("Gemm", "MatMul"), products.matrix_product),
    "BatchNormalization": elementwise.batch_norm,
    "Concat": movement.concat,
    "Conv": products.convolution,
    "DequantizeLinear": elementwise.dequantise,
    "Erf": elementwise.erf,
    "Gelu": elementwise.gelu,
    "LayerNormalization": elementwise.layer_norm,
    "Pad": movement.pad,
    "Pow": elementwise.power,
    "QuantizeLinear": elementwise.quantise,
    "Softmax": elementwise.softmax,
}
_OF_SHAPES = ("Shape", "Size")
_OLDEST_OPSET = 7
# A constant with more elements is no list of sizes, so shape inference is not shown it.
_SIZES = 64


@dataclass
class Port:
    """An input or an output. Its `tensor` holds it in f32, with the axes in this `order`.

    For each of an input's `lookups`, the host copies the rows of a table that it picks to the second tensor.
    """

    dtype: np.dtype[Any]
    shape: Sizes
    order: list[int]
    tensor: Tensor
    lookups: list[tuple[Tensor, Tensor]] = field(default_factory=list)


@dataclass(frozen=True)
class Network:
    graph: ModelGraph
    inputs: dict[str, Port]
    outputs: dict[str, Port]


def build_network(
    model: onnx.ModelProto, shapes: Mapping[str, Sequence[int]], weights: ElementType, *, integers: bool
) -> Network:
    """`weights` and `integers` are as for `Builder`."""
    return _Walk(model, Builder(weights, integers=integers)).network(shapes)


class _Walk:
    def __init__(self, model: onnx.ModelProto, builder: Builder) -> None:
        self.model, self.builder = model, builder
        self.opset = max((x.version for x in model.opset_import if x.domain in ("", "ai.onnx")), default=0)
        if not _OLDEST_OPSET <= self.opset <= (newest := onnx.defs.onnx_opset_version()):
            raise InputError(f"its operator set is {self.opset}; export it with one from {_OLDEST_OPSET} to {newest}")
        self.readers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for proto in model.graph.node:
            for name in proto.input:
                self.readers[name].append(proto)
        self.results = [x.name for x in model.graph.output]
        self.values: dict[str, Operand] = {}
        self.dtypes: dict[str, np.dtype[Any]] = {}
        self.weights: dict[str, Weights] = {}
        self.ports: dict[str, Port] = {}
        # What a refused node left unknown, each with whether it depends on an input's values.
        self.lost: dict[str, bool] = {}
        # The nodes that were refused, by the reason.
        self.refused: dict[str, list[str]] = defaultdict(list)

    def network(self, shapes: Mapping[str, Sequence[int]]) -> Network:
        for name, (shape, dtype) in input_types(self.model, shapes).items():
            channels = self._channel_axis(name, len(shape))
            order = sorted(range(len(shape)), key=lambda n: n == channels)
            view = laid_out(printable(name), shape, order, role="input", type=F32)
            self.values[name], self.dtypes[name], self.ports[name] = (
                Value(view),
                dtype,
                Port(dtype, shape, order, view.tensor),
            )
        for tensor in self.model.graph.initializer:
            try:
                self.values[tensor.name] = values = numpy_helper.to_array(tensor)
            except (ValueError, TypeError, KeyError):
                raise InputError(f"the constant {printable(tensor.name)} is damaged; export the model again") from None
            self.dtypes[tensor.name] = values.dtype
        # Constants come first, as a node looks ahead to the scale of its result.
        for proto in sorted(self.model.graph.node, key=lambda x: x.op_type != "Constant"):
            self._visit(proto)
        for name in (x for x in self.results if x not in self.values and x not in self.lost):
            self.refused["no node makes this output"].append(printable(name))
        if self.refused:
            reasons = (f"{', '.join(names)}: {reason}" for reason, names in self.refused.items())
            raise InputError("\n  ".join(["these nodes cannot be compiled:", *reasons]))
        outputs = {name: self._output(name) for name in self.results}
        self.builder.graph.prune()
        return Network(self.builder.graph, self.ports, outputs)

    def _visit(self, proto: onnx.NodeProto) -> None:
        """A refusal does not end the walk, so that one message can name them all."""
        name, operator = printable(proto.name or next(iter(proto.output), "")), printable(proto.op_type)
        varies = operator not in _OF_SHAPES and any(
            self.lost.get(x, isinstance(self.values.get(x), Value))
            for x in proto.input[: 1 if operator == "CastLike" else None]
        )
        self.lost |= dict.fromkeys(proto.output, varies)
        try:
            is_standard = proto.domain in ("", "ai.onnx") or operator in ("QuantizeLinear", "DequantizeLinear")
            if not is_standard or (varies and operator not in _OPERATORS) or operator in ("If", "Loop", "Scan"):
                is_quantised = "QLinear" in operator or "Integer" in operator or "Quantize" in operator
                hint = "; quantise the float model with quantize_static, in its default QDQ format" * is_quantised
                self._stand_in(proto)
                raise InputError(f"Ropewalk has no operator {operator}{hint}")
            if not any(x in self.lost for x in proto.input):
                self._import(name, proto, varies=varies)
        except InputError as error:
            self.refused[str(error)].append(name)
        # onnx and numpy have many ways to say that a node's operands or attributes make no sense.
        except Exception as error:
            self.refused[f"this {operator} is malformed ({printable(repr(error))})"].append(name)

    def _import(self, name: str, proto: onnx.NodeProto, *, varies: bool) -> None:
        for missing in (x for x in proto.input if x and x not in self.values):
            raise InputError(f"no earlier node makes its input {printable(missing)}")
        inputs, types = [self.values.get(x) for x in proto.input], self._inferred(proto)
        if not varies:
            results: Sequence[Operand] = self._folded(proto, inputs)
            dtypes = [x.dtype for x in results if isinstance(x, np.ndarray)]
        else:
            self._stand_in(proto)
            weights = {n: self.weights[x] for n, x in enumerate(proto.input) if x in self.weights}
            given, target = [self.dtypes[x] for x in proto.input if x], self._target(proto.output[0])
            node = Node(name, proto, self.opset, inputs, given, weights, *types[proto.output[0]], target)
            made = self._lookup(node) or _OPERATORS[proto.op_type](self.builder, node)
            results, dtypes = made if isinstance(made, list) else [made], [node.dtype] * len(proto.output)
            if any(x in self.results or self.readers[x] for x in filter(None, proto.output[len(results) :])):
                raise InputError("only its first output can be used")
        for output, result, dtype in zip(proto.output, results, dtypes, strict=False):
            self.values[output], self.dtypes[output] = result, dtype
            self.lost.pop(output, None)

    def _inferred(self, proto: onnx.NodeProto) -> dict[str, tuple[Sizes, np.dtype[Any]]]:
        """The shape and the type of each output, by onnx's own rules. An unknown size is 0."""
        given = {x: self.values[x] for x in proto.input if x}
        types = {
            name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(self.dtypes[name]), x.shape)
            for name, x in given.items()
        }
        sizes = {
            name: numpy_helper.from_array(x)
            for name, x in given.items()
            if isinstance(x, np.ndarray) and x.size <= _SIZES
        }
        # onnxruntime's own QuantizeLinear has the newer attributes.
        opset = self.opset if proto.domain in ("", "ai.onnx") else onnx.defs.onnx_opset_version()
        standard = helper.make_node(proto.op_type, proto.input, proto.output)
        standard.attribute.extend(proto.attribute)
        schema, imports = onnx.defs.get_schema(proto.op_type, opset), [helper.make_opsetid("", opset)]
        found = {}
        for name, type in onnx.shape_inference.infer_node_outputs(
            schema, standard, types, sizes, opset_imports=imports
        ).items():
            shape = tuple(x.dim_value for x in type.tensor_type.shape.dim)
            if proto.op_type not in ("Constant", "DequantizeLinear", "Transpose", "Cast"):
                limits.check_tensor("its result", shape)
            found[name] = shape, helper.tensor_dtype_to_np_dtype(type.tensor_type.elem_type)
        return found

    def _stand_in(self, proto: onnx.NodeProto) -> None:
        """Lets the walk go on past a node that may be refused, if onnx knows the shapes of its results."""
        try:
            types = self._inferred(proto)
        except Exception:
            return
        for name, (shape, dtype) in types.items():
            if all(shape):
                self.values[name], self.dtypes[name] = Value(laid_out("", shape, range(len(shape)))), dtype
                self.lost.pop(name, None)

    def _folded(self, proto: onnx.NodeProto, inputs: list[Any]) -> list[Array]:
        if proto.op_type != "DequantizeLinear":
            outlines = (
                np.broadcast_to(np.zeros((), self.dtypes[name]), x.shape) if isinstance(x, Value) else x
                for name, x in zip(proto.input, inputs, strict=True)
            )
            return evaluate(proto, self.opset, list(outlines))
        values, scale, zero = first(inputs, 3)
        axis = next((x.i for x in proto.attribute if x.name == "axis"), 1) % max(values.ndim, 1)
        if scale.ndim > 1:
            raise InputError("its scales are by block; quantise by tensor or by channel")
        zero = np.zeros(1, np.int32) if zero is None else zero.astype(np.int32)
        scale, zero = (x.reshape([-1 if n == axis else 1 for n in range(values.ndim)]) for x in (scale, zero))
        if values.dtype.itemsize == 1 and "int" in values.dtype.name:
            offset = 128 * (values.dtype == np.uint8)
            self.weights[proto.output[0]] = Weights(
                (values.astype(np.int16) - offset).astype(np.int8), scale, zero - offset
            )
        return [np.asarray((values.astype(np.float32) - zero.astype(np.float32)) * scale, scale.dtype)]

    def _target(self, name: str) -> Quantisation | None:
        """It looks past a ReLU or a clip, as those give the same before and after rounding."""
        found = set()
        for reader in self.readers[name]:
            if reader.op_type in ("Relu", "Clip"):
                found.add(self._target(reader.output[0]))
            elif reader.op_type == "QuantizeLinear" and all(x in self.values for x in filter(None, reader.input[1:])):
                scale, zero = (*(self.values.get(x) for x in reader.input[1:]), None)[:2]
                named = next(
                    (x.i for x in reader.attribute if x.name == "output_dtype" and x.i), onnx.TensorProto.UINT8
                )
                dtype = helper.tensor_dtype_to_np_dtype(named) if zero is None else self.dtypes[reader.input[2]]
                found.add(Quantisation.of(scale, zero, dtype))
            elif reader.op_type not in _OF_SHAPES:
                return None
        return found.pop() if len(found) == 1 and name not in self.results else None

    def _channel_axis(self, name: str, rank: int) -> int | None:
        """Of an input, if a convolution or a pool is the first to care about its layout."""
        axes = list(range(rank))
        for _ in self.model.graph.node:
            if not (reader := next((x for x in self.readers[name] if x.op_type not in _OF_SHAPES), None)):
                break
            if "Conv" in reader.op_type or reader.op_type in windows.POOLS:
                return next(iter(axes[1:]), None)
            if reader.op_type == "Transpose":
                order = next((x.ints for x in reader.attribute if x.name == "perm"), range(rank)[::-1])
                axes = [axes[n] for n in order if 0 <= n < len(axes)]
            elif reader.op_type in (*movement.MOVES, "Gemm", "MatMul"):
                break
            name = next(iter(reader.output), "")
        return None

    def _lookup(self, node: Node) -> Value | None:
        """An embedding: the rows of a constant that an input picks."""
        values, ids = first(node.inputs, 2)
        if node.operator != "Gather" or isinstance(values, Value) or not isinstance(ids, Value):
            return None
        port = next((x for x in self.ports.values() if x.tensor is ids.view.tensor), None)
        if not port or values.ndim != 2 or node.attribute("axis", 0) % 2 or (ids.scale, ids.zero) != (1, 0):
            return None
        # These lose far more to four bits than the other matrices do.
        element = Q8_0 if self.builder.weights == Q4_0 else self.builder.weights
        source = table(f"{node.name}.table", values.astype(np.float32), element).tensor
        rows = Tensor(node.name, (*port.tensor.shape, values.shape[1]), "input", element)
        port.lookups.append((source, rows))
        view = View(rows, node.shape, (*ids.view.starts, 0), (*ids.view.moves, (len(port.tensor.shape), 1)))
        return self.builder.compute(node.name, "{x}", x=Value(view), along=len(node.shape) - 1)

    def _output(self, name: str) -> Port:
        x = self.builder.real(f"{printable(name)}.result", self.values[name])
        shape, order = Value(x).shape, memory_order(x)
        y = self.builder.copy(printable(name), x, laid_out(printable(name), shape, order, role="output", type=F32))
        return Port(self.dtypes[name], shape, order, y.tensor)
