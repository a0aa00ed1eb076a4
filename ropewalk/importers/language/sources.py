"""Chooses the reader of a model."""

from pathlib import Path

from ropewalk.base.errors import InputError
from ropewalk.importers.language.model import LanguageModel


def is_onnx(source: str | Path) -> bool:
    return Path(source).suffix.lower() == ".onnx" and not Path(source).is_dir()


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
