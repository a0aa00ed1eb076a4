"""Chooses the reader of a model, and the type of its weights."""

from pathlib import Path

from ropewalk.base.errors import InputError
from ropewalk.dtypes import ElementType, element_type
from ropewalk.importers.language.model import LanguageModel


def is_onnx(source: str | Path) -> bool:
    return Path(source).suffix.lower() == ".onnx" and not Path(source).is_dir()


def weight_type(name: str) -> ElementType:
    try:
        element = element_type(name)
    except ValueError as error:
        raise InputError(f"--weights: {error}") from None
    if not element.is_float:
        raise InputError(f"--weights: {element} has no scale; give a block type such as q8_0, or a float")
    return element


def read_language_model(source: str | Path) -> LanguageModel:
    """What is neither a folder nor a file here is a name on the Hugging Face hub."""
    path = Path(source)
    if path.suffix.lower() == ".gguf" and not path.is_dir():
        from ropewalk.importers.language.gguf_model import read_gguf

        return read_gguf(path)
    if path.is_file():
        raise InputError("is a file of another kind; give a Hugging Face model's folder or name, a .gguf or an .onnx")
    from ropewalk.importers.language.huggingface_model import read_huggingface

    return read_huggingface(source)
