"""Whole ONNX networks on the RTL behind 40 cycles of latency: three at 224x224 on `vision`, and MiniLM on `chat`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from measuring import Result, report
from tokenizers import Tokenizer

import ropewalk

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import classify
import networks

MULTIPLIERS, ENCODER = 256, "Xenova/all-MiniLM-L6-v2"
SENTENCE = "A systolic array passes its operands from one processing element to the next."


def measured(
    name: str, path: Path | str, inputs: networks.Tensors, cycles: int | None = None, error: float | None = None
) -> Iterator[Result]:
    """With the targets for its `cycles`, and for its `error` against onnxruntime."""
    shapes = {key: x.shape for key, x in inputs.items()}
    model = ropewalk.compile_model(path, classify.FOLDER / name, shapes=shapes)
    with ropewalk.Runtime(model) as rtl, ropewalk.Runtime(model, on="model") as golden:
        ((key, found),) = rtl.run(inputs).items()
        spent, predicted, jobs = rtl.cycles, rtl.machine.predicted, rtl.machine.emulator.work
        same = np.array_equal(found, golden.run(inputs)[key])
    expected = networks.reference(path, inputs)[key]
    off, work = np.linalg.norm(found - expected) / np.linalg.norm(expected), sum(jobs[x] for x in model.design.counted)
    share = f", {work / spent / MULTIPLIERS:.1%} of {MULTIPLIERS} multipliers; target {cycles:,}" if cycles else ""
    yield f"{name}: {spent:,} cycles{share}", spent <= (cycles or spent)
    yield (
        f"{name}: predicted {predicted:,}, {predicted / spent - 1:+.2%}; target 3%",
        abs(predicted / spent - 1) <= 0.03,
    )
    target = f"; target {error:.0%}" if error else ""
    yield f"{name}: {off:.1%} by norm from onnxruntime{target}", off <= (error or off)
    yield f"{name}: the RTL {'equals' if same else 'differs from'} the golden models", same


def resnet18() -> Iterator[Result]:
    samples = classify.views()
    return measured("resnet18", classify.pretrained("resnet18", samples), samples[0], 8_300_000)


def resnet50() -> Iterator[Result]:
    samples = classify.views()
    return measured("resnet50", classify.pretrained("resnet50", samples), samples[0], 20_000_000)


def mobilenet() -> Iterator[Result]:
    samples, network = classify.views(), networks.mobilenet(np.random.default_rng(0))
    path = networks.quantised(network.save(classify.FOLDER / "mobilenet.onnx"), samples, per_channel=True)
    return measured("mobilenet", path, samples[0], 3_700_000)


def minilm() -> Iterator[Result]:
    """The sentence is padded, so that the mask matters."""
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    tokenizer.enable_padding(length=24)
    text = tokenizer.encode(SENTENCE)
    given = {"input_ids": text.ids, "attention_mask": text.attention_mask, "token_type_ids": text.type_ids}
    inputs = {name: np.int64([x]) for name, x in given.items()}
    return measured("minilm", hf_hub_download(ENCODER, "onnx/model.onnx"), inputs, error=0.08)


if __name__ == "__main__":
    report(resnet18, resnet50, mobilenet, minilm)
