"""Configs from other tools' files. The file's suffix chooses the importer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ropewalk.base import limits
from ropewalk.base.errors import InputError, ToolError, located
from ropewalk.base.files import check_file
from ropewalk.config.loader import module_name
from ropewalk.config.schema import Config
from ropewalk.design.kinds import parse_config
from ropewalk.importers.loops.nest import nest_document

# A config's keys, all but its name, and notes for the user.
Reading = tuple[dict[str, Any], list[str]]


@dataclass(frozen=True)
class Imported:
    config: Config
    notes: tuple[str, ...]


def _from_c(
    path: Path, sa_sizes: str | None, include_dirs: Sequence[str | Path] = (), defines: Sequence[str] = ()
) -> Reading:
    from ropewalk.importers.loops.c_source import read_c
    from ropewalk.importers.loops.preprocess import naming_headers, preprocess

    text, missing = preprocess(path, include_dirs, defines)
    with naming_headers(missing):
        document, notes = nest_document(read_c(text, path), sa_sizes)
    skipped = [f"<{header}> was not found and is skipped" for header in missing]
    return document, [*(f"-D {macro}" for macro in defines), *skipped, *notes]


def _from_mlir(path: Path, sa_sizes: str | None) -> Reading:
    if find_spec("xdsl") is None:
        raise ToolError(f"{path}: reading MLIR needs xdsl; install Ropewalk's mlir extra, or run pip install xdsl")
    from ropewalk.importers.loops.mlir_source import read_mlir

    return nest_document(read_mlir(path), sa_sizes)


def _from_model(path: Path, sa_sizes: str | None) -> Reading:
    from ropewalk.importers.huggingface.rope import read_model_config

    with located(path):
        if sa_sizes is not None:
            raise InputError("--sa-sizes is for loop nests, and a model's config gives a RoPE unit; leave it out")
        return read_model_config(path.read_bytes())


def _from_scalesim(path: Path, sa_sizes: str | None) -> Reading:
    from ropewalk.importers.scalesim.array import read_array

    with located(path):
        if sa_sizes is not None:
            raise InputError("--sa-sizes is for loop nests, and a .cfg gives its own array; leave it out")
        return read_array(path.read_bytes())


IMPORTERS: dict[str, Callable[[Path, str | None], Reading]] = {
    ".c": _from_c,
    ".mlir": _from_mlir,
    ".json": _from_model,
    ".cfg": _from_scalesim,
}


def read_source(path: Path) -> bytes:
    """Another tool's text file, if it is within the limit."""
    try:
        # An importer, or the preprocessor, opens it again.
        check_file(path, limits.MODEL_CONFIG_BYTES if path.suffix.lower() == ".json" else limits.IMPORT_BYTES)
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{error.strerror}; give a file to read") from None
    if b"\0" in content:
        raise InputError("is UTF-16 or binary; save it as UTF-8 text")
    return content


def import_config(
    path: str | Path,
    sa_sizes: str | None = None,
    *,
    include_dirs: Sequence[str | Path] = (),
    defines: Sequence[str] = (),
) -> Config:
    """Makes a config for `build_design` from another tool's file, and names it after that file.

    The file is a loop nest (`.c` or `.mlir`), a Hugging Face model's config (`.json`) or a SCALE-Sim array (`.cfg`).
    `sa_sizes` is AutoSA's `--sa-sizes`. `include_dirs` and `defines`, such as `["N=64"]`, are a C compiler's -I and -D.
    """
    if isinstance(include_dirs, str | Path) or isinstance(defines, str):
        raise InputError('include_dirs and defines are lists; put a single one in brackets, as in ["N=64"]')
    return import_file(Path(path), sa_sizes, include_dirs=include_dirs, defines=defines).config


def import_file(
    path: Path,
    sa_sizes: str | None = None,
    *,
    name: str | None = None,
    include_dirs: Sequence[str | Path] = (),
    defines: Sequence[str] = (),
) -> Imported:
    """The config, with notes on how the file and the sizes were read."""
    importer = IMPORTERS.get(path.suffix.lower())
    if importer is None:
        raise InputError(f"{path}: cannot tell what this file holds; its name must end in {' or '.join(IMPORTERS)}")
    if importer is _from_c:
        importer = partial(_from_c, include_dirs=include_dirs, defines=defines)
    elif include_dirs or defines:
        raise InputError(f"{path}: -I and -D are for C files; leave them out")
    with located(path):
        read_source(path)
    try:
        document, notes = importer(path, sa_sizes)
    except RecursionError:
        raise InputError(f"{path}: its blocks or expressions nest too deeply; simplify them") from None
    with located(path):
        return Imported(parse_config({"name": module_name(name or path.stem)} | document), tuple(notes))
