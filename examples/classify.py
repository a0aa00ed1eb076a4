"""Names what a picture shows, with ResNet-18 on the RTL of `vision`: `python examples/classify.py [PICTURE]`.

It downloads the weights, writes them as ONNX, quantises that with onnxruntime, compiles it, and runs one pass.
"""

import json
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from matplotlib.cbook import get_sample_data
from networks import Tensors, quantised, reference, resnet
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import ropewalk

FOLDER = Path("build/vision")
# Of ImageNet's red, green and blue.
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def views(path: str | None = None) -> list[Tensors]:
    """The whole picture, and then closer crops. The default is a portrait that comes with matplotlib."""
    picture = ImageOps.exif_transpose(Image.open(path or get_sample_data("grace_hopper.jpg"))).convert("RGB")
    crops = [ImageOps.fit(picture, (224, 224), bleed=bleed) for bleed in np.linspace(0, 0.35, 8)]
    return [{"image": ((np.float32(x) / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None]} for x in crops]


def pretrained(name: str, samples: list[Tensors]) -> Path:
    """For real use, take the `samples` from a few hundred pictures."""
    network = resnet(load_file(hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors")))
    return quantised(network.save(FOLDER / f"{name}.onnx"), samples, per_channel=True)


if __name__ == "__main__":
    samples = views(*sys.argv[1:])
    path = pretrained("resnet18", samples)
    # timm's files do not name ImageNet's classes.
    labels = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_bytes())["id2label"]
    with ropewalk.Runtime(ropewalk.compile_model(path, FOLDER / "resnet18"), progress=True) as runtime:
        ours, theirs = (
            labels[str(x["logits"].argmax())] for x in (runtime.run(samples[0]), reference(path, samples[0]))
        )
    print(f"the RTL says: {ours}, after {runtime.cycles:,} cycles\nonnxruntime says: {theirs}")
    sys.exit(ours != theirs)
