"""An ONNX node as its importer sees it, with its operands already in the graph."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from ropewalk.base.errors import InputError
from ropewalk.dtypes import INT8, Array
from ropewalk.graph.tensors import View

Sizes = tuple[int, ...]


class Quantisation(NamedTuple):
    """An int8 of q stands for (q - zero) x scale. A uint8 is held as the int8 that is 128 less."""

    scale: float
    zero: float

    @classmethod
    def of(cls, scale: Any, zero: Any, dtype: np.dtype[Any]) -> "Quantisation":
        """From the operands of a QuantizeLinear or a DequantizeLinear."""
        if dtype not in (np.int8, np.uint8):
            raise InputError(f"its values are {dtype}; quantise activations to int8 or uint8")
        if not isinstance(scale, np.ndarray) or isinstance(zero, Value) or scale.size != 1 or not 0 < scale < np.inf:
            raise InputError("an activation needs one constant scale above 0; quantise with quantize_static")
        return cls(scale.item(), (0 if zero is None else zero.item()) - 128 * (dtype == np.uint8))


@dataclass(frozen=True)
class Value:
    """A tensor of the model, which is (view - zero) x scale. So dequantising, or applying a number, takes no job.

    `erf_of` is set while the view holds the error function of that value.
    """

    view: View
    scale: float = 1
    zero: float = 0
    erf_of: "Value | None" = field(default=None, compare=False)

    @property
    def shape(self) -> Sizes:
        return tuple(size for size in self.view.shape if isinstance(size, int))

    @property
    def is_quantised(self) -> bool:
        return self.view.type == INT8 and self.scale > 0 and self.zero == round(self.zero) and -128 <= self.zero < 128

    def seen(self, view: View) -> Self:
        return replace(self, view=view, erf_of=None)


class Weights(NamedTuple):
    """A constant before its DequantizeLinear. `scale` and `zero` have its rank, and broadcast to it."""

    values: Array
    scale: Array
    zero: Array


Operand = Value | Array


@dataclass(frozen=True)
class Node:
    """`shape` and `dtype` are of its first output. `target` is the quantisation which all that output's readers apply.

    `inputs` has None for an optional one that is left out, and `weights` is by an input's number.
    """

    name: str
    proto: onnx.NodeProto
    opset: int
    inputs: list[Any]
    dtypes: list[np.dtype[Any]]
    weights: dict[int, Weights]
    shape: Sizes
    dtype: np.dtype[Any]
    target: Quantisation | None

    @property
    def operator(self) -> str:
        return self.proto.op_type

    def attribute(self, name: str, default: Any = None) -> Any:
        found = next((onnx.helper.get_attribute_value(x) for x in self.proto.attribute if x.name == name), default)
        return found.decode(errors="replace") if isinstance(found, bytes) else found

    def setting(self, number: int, attribute: str, default: Any = None) -> Any:
        """A constant input, which older operator sets have as an attribute."""
        found = self.inputs[number] if number < len(self.inputs) else None
        if isinstance(found, Value):
            raise InputError(f"its {attribute} must be constant")
        return self.attribute(attribute, default) if found is None else found.tolist()


def first(inputs: list[Any], count: int) -> list[Any]:
    """With None for each that a node leaves out at the end."""
    return [*inputs, *[None] * count][:count]


def evaluate(proto: onnx.NodeProto, opset: int, inputs: list[Any]) -> list[Array]:
    """By onnx's own reference, for constants."""
    feeds = {name: x for name, x in zip(proto.input, inputs, strict=True) if name}
    # A node alone would be run by the newest operator set.
    given, made = ([onnx.helper.make_empty_tensor_value_info(x) for x in names] for names in (feeds, proto.output))
    graph = onnx.helper.make_graph([proto], "", given, made)
    with np.errstate(all="ignore"):
        return [np.asarray(x) for x in ReferenceEvaluator(graph, opsets={"": opset}).run(None, feeds)]
