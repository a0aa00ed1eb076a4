"""Writes convolutional networks as ONNX files, and quantises and runs such files with onnxruntime."""

from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime import quantization

Tensors = Mapping[str, np.ndarray]
# MobileNet v1's pairs of a depthwise and a pointwise layer: the channels that each gives, and its stride.
MOBILENET = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]


class Network:
    """A call adds a node, and returns its output's name. An operand is such a name, or a constant's values."""

    def __init__(self, **inputs: Iterable[int | str]) -> None:
        self.inputs = [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, list(y)) for x, y in inputs.items()]
        self.nodes, self.constants = [], []

    def __call__(self, operator: str, *operands: object, name: str = "", outputs: int = 1, **attributes: object) -> str:
        name = name or f"{operator}{len(self.nodes)}"
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        results = [name, *(f"{name}.{n}" for n in range(1, outputs))]
        self.nodes.append(helper.make_node(operator, names, results, name, **attributes))
        return name

    def _constant(self, values: object) -> str:
        values = np.asarray(values)
        values = values.astype(np.float32) if values.dtype == np.float64 else values
        self.constants.append(numpy_helper.from_array(values, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def save(self, path: Path, *outputs: str, opset: int = 17) -> Path:
        """By default, the output is that of the last node."""
        results = [helper.make_empty_tensor_value_info(x) for x in outputs or [self.nodes[-1].output[0]]]
        graph = helper.make_graph(self.nodes, path.stem, self.inputs, results, self.constants)
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", opset)])
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(onnx.shape_inference.infer_shapes(model), path)
        return path


def resnet(weights: Tensors) -> Network:
    """Of any depth, from weights that are named as in torchvision and timm."""
    add = Network(image=[1, 3, 224, 224])

    def conv(x: str, name: str, norm: str, stride: int) -> str:
        """With its batch norm folded in."""
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        taps = weights[f"{name}.weight"] * gain[:, None, None, None]
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        return add("Conv", x, taps, bias, name=name, strides=[stride] * 2, pads=[taps.shape[-1] // 2] * 4)

    x = add("Relu", conv("image", "conv1", "bn1", 2))
    x = add("MaxPool", x, name="maxpool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, number in ((stage, number) for stage in (1, 2, 3, 4) for number in range(64)):
        block, stride = f"layer{stage}.{number}", 2 if stage > 1 and number == 0 else 1
        if depth := sum(f"{block}.conv{n}.weight" in weights for n in (1, 2, 3)):
            y = x
            for n in range(1, depth + 1):
                y = conv(
                    add("Relu", y) if n > 1 else y, f"{block}.conv{n}", f"{block}.bn{n}", stride ** (n == depth - 1)
                )
            if f"{block}.downsample.0.weight" in weights:
                x = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            x = add("Relu", add("Add", x, y, name=f"{block}.add"))
    return _classifier(add, x, weights["fc.weight"], weights["fc.bias"])


def mobilenet(rng: np.random.Generator) -> Network:
    """Version 1, with random weights."""
    add, numbers = Network(image=[1, 3, 224, 224]), count()

    def conv(x: str, kind: str, shape: tuple[int, ...], stride: int = 1, group: int = 1) -> str:
        taps, bias = rng.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape), rng.normal(0, 0.1, shape[0])
        window = {"strides": [stride] * 2, "pads": [shape[-1] // 2] * 4, "group": group}
        return add("Relu", add("Conv", x, taps, bias, name=f"{kind}.{next(numbers)}", **window))

    x, channels = conv("image", "stem", (32, 3, 3, 3), 2), 32
    for wider, stride in MOBILENET:
        x = conv(x, "depthwise", (channels, 1, 3, 3), stride, channels)
        x, channels = conv(x, "pointwise", (wider, channels, 1, 1)), wider
    return _classifier(add, x, rng.normal(0, channels**-0.5, (1000, channels)), np.zeros(1000))


def _classifier(add: Network, x: str, weight: np.ndarray, bias: np.ndarray) -> Network:
    add("Gemm", add("Flatten", add("GlobalAveragePool", x, name="pool")), weight, bias, name="logits", transB=1)
    return add


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, samples: Iterable[Tensors]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Tensors | None:
        return next(self.samples, None)


def quantised(path: Path, samples: Iterable[Tensors], **options: object) -> Path:
    """The `samples` are typical inputs, which set the range of each activation."""
    result = path.with_suffix(".int8.onnx")
    quantization.quantize_static(path, result, _Samples(samples), **options)
    return result


def reference(path: Path | str, inputs: Tensors) -> dict[str, np.ndarray]:
    """What onnxruntime gives, node by node as the file has them."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    return dict(zip((x.name for x in session.get_outputs()), session.run(None, dict(inputs)), strict=True))
