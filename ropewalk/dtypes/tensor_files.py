"""Tensors in `.npz` and `.safetensors` files."""

import io
import json
import logging
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from ropewalk.base import limits
from ropewalk.base.errors import InputError, LimitError, located
from ropewalk.base.files import check_file, check_writable, write_files
from ropewalk.dtypes import Array, Outline, Tensors
from ropewalk.dtypes.elements import BF16, FP8_E4M3, FP8_E5M2, is_small_float

_log = logging.getLogger(__name__)
_DAMAGED = (zipfile.BadZipFile, zlib.error, tokenize.TokenError, safetensors.SafetensorError, EOFError)
# An .npy header is shorter than this, or numpy refuses it.
_NPY_HEADER_BYTES = 1 << 14
# Tensors of fewer bytes are read sooner than their outlines are judged.
_QUICK_BYTES = 32 << 20

_SMALL_FLOATS = {"BF16": BF16, "F8_E4M3": FP8_E4M3, "F8_E5M2": FP8_E5M2}

Header = tuple[Sequence[int], np.dtype[Any]]


class _Contents(NamedTuple):
    """An open file: its tensors' names, and how to read the header and the values of one."""

    names: Collection[str]
    header: Callable[[str], Header]
    tensor: Callable[[str], Array]


def load_tensors(
    path: str | Path, names: Collection[str] | None = None, *, preview: Callable[[Tensors], object] | None = None
) -> Tensors:
    """Reads a `.npz` or `.safetensors` file, and returns its tensors by name. A pickle is never loaded.

    With `names`, it reads only those of them that the file has. Before large tensors are read, `preview` is called with
    an `Outline` of each, which has its shape and type, and may raise to refuse them.
    """
    with opened_tensors(Path(path)) as contents:
        note_unused(contents.names, names)
        headers = _headers(contents, names)
        if preview and _bytes(headers) > _QUICK_BYTES:
            preview({name: Outline.of(*header) for name, header in headers.items()})
        return {name: contents.tensor(name) for name in headers}


def tensor_outlines(path: Path, names: Collection[str]) -> Tensors:
    """From the headers alone."""
    with opened_tensors(path) as contents:
        return {name: Outline.of(*header) for name, header in _headers(contents, names).items()}


@contextmanager
def opened_tensors(path: Path) -> Iterator[_Contents]:
    """With no limit on a tensor's size."""
    check_tensor_file(path)
    with located(path):
        try:
            with (_npz if _format(path) == ".npz" else _safetensors)(path) as contents:
                yield contents
        except OSError as error:
            raise InputError(f"cannot read it ({error.strerror or error})") from None
        except (*_DAMAGED, ValueError, TypeError, AttributeError, RuntimeError, MemoryError) as error:
            raise InputError(f"not a {_format(path)} file of plain numeric tensors ({error}); save it again") from None


def check_tensor_file(path: Path) -> None:
    """Refuses what its name, kind or size rules out."""
    with located(path), suppress(OSError):  # reading it names that cause
        _format(path)
        check_file(path, limits.TENSOR_FILE_BYTES)


def check_destination(path: Path) -> None:
    with located(path):
        _format(path)
    check_writable(path)


def save_tensors(files: Mapping[Path, Tensors] | Mapping[str, Tensors]) -> None:
    """Writes tensors to `.npz` or `.safetensors` files: either all of the files, or none.

    `files` maps each path to the tensors that it is to hold, by name.
    """
    write_files({Path(path): _writer(Path(path), tensors) for path, tensors in files.items()})


def _format(path: Path) -> str:
    if path.suffix.lower() not in (".npz", ".safetensors"):
        raise InputError("the name must end in .npz or .safetensors")
    return path.suffix.lower()


def note_unused(present: Collection[str], names: Collection[str] | None) -> None:
    if names is not None and (unused := [name for name in present if name not in names]):
        _log.warning("ignoring %s in the input; the design reads %s", ", ".join(unused[:8]), ", ".join(names) or "none")


def _headers(contents: _Contents, names: Collection[str] | None) -> dict[str, Header]:
    wanted = [name for name in contents.names if names is None or name in names]
    limits.check("the number of tensors", len(wanted), limits.TENSORS_READ)
    headers = {name: contents.header(name) for name in wanted}
    for name, (shape, _) in headers.items():
        if min(shape, default=0) < 0:
            raise ValueError(f"{name} has a negative size")
        limits.check_tensor(name, shape)
    limits.check("the number of bytes in the tensors", _bytes(headers), limits.TENSOR_BYTES_READ)
    return headers


def _bytes(headers: Mapping[str, Header]) -> int:
    return sum(prod(shape) * dtype.itemsize for shape, dtype in headers.values())


def _check_index(size: int) -> None:
    if size > limits.TENSOR_INDEX_BYTES:
        raise LimitError(
            f"its list of tensors is damaged, or past the limit of {limits.in_units(limits.TENSOR_INDEX_BYTES)}; "
            "save it again, with only the tensors that the design reads"
        )


class _Archive(io.FileIO):
    """zipfile takes in its whole index with one read, and numpy a tensor with many small ones."""

    def read(self, size: int | None = -1, /) -> bytes:
        _check_index(size or 0)
        return super().read(size)


@contextmanager
def _npz(path: Path) -> Iterator[_Contents]:
    def header(name: str) -> Header:
        # zipfile unpacks the other methods with no bound.
        if members[name].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is compressed in a way that numpy never writes")
        with archive.open(members[name]) as file:
            start = io.BytesIO(file.read(_NPY_HEADER_BYTES))
        short = np.lib.format.read_magic(start) == (1, 0)
        shape, _, dtype = (np.lib.format.read_array_header_1_0 if short else np.lib.format.read_array_header_2_0)(start)
        if dtype.itemsize > np.dtype(np.clongdouble).itemsize:
            raise ValueError(f"an element has {dtype.itemsize:,} bytes")
        return shape, dtype

    def tensor(name: str) -> Array:
        with archive.open(members[name]) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    with _Archive(path) as raw, zipfile.ZipFile(raw) as archive:
        members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
        yield _Contents(members, header, tensor)


@contextmanager
def _safetensors(path: Path) -> Iterator[_Contents]:
    def header(name: str) -> Header:
        part = file.get_slice(name)
        return part.get_shape(), _stand_in(part.get_dtype())

    def tensor(name: str) -> Array:
        if (element := _SMALL_FLOATS.get(file.get_slice(name).get_dtype())) is None:
            return file.get_tensor(name)
        # The library has checked the index, but can give only numpy's own types.
        with path.open("rb") as raw:
            entry = json.loads(raw.read(8 + index_bytes)[8:])[name]
            raw.seek(entry["data_offsets"][0], io.SEEK_CUR)
            return np.fromfile(raw, element.storage, prod(entry["shape"])).reshape(entry["shape"])

    with path.open("rb") as raw:
        # Other kinds of file start with a number past their own end, and the library names that fault.
        index_bytes = int.from_bytes(raw.read(8), "little")
        _check_index(index_bytes if index_bytes < path.stat().st_size else 0)
    with safetensors.safe_open(path, framework="numpy") as file:
        yield _Contents(file.keys(), header, tensor)


def _stand_in(code: str) -> np.dtype[Any]:
    """A type as wide as safetensors' `I8`, `BF16` or `F32`, and of its kind if numpy has that."""
    size = next((bits // 8 for bits in (16, 32, 64) if code.endswith(str(bits))), 1)
    return np.dtype(f"{'f' if 'F' in code and size > 1 else 'u' if code.startswith('U') else 'i'}{size}")


def _writer(path: Path, tensors: Tensors) -> Callable[[Path], None]:
    with located(path):
        if _format(path) == ".npz":
            return partial(_write_npz, tensors)
        if "__metadata__" in tensors:
            raise InputError("the format reserves the name __metadata__; rename that tensor, or save to .npz")
    return partial(_write_safetensors, tensors)


def _write_safetensors(tensors: Tensors, path: Path) -> None:
    path.touch()
    # The library makes the file anew, for its owner alone.
    mode = path.stat().st_mode
    try:
        safetensors.numpy.save_file({name: np.ascontiguousarray(value) for name, value in tensors.items()}, path)
    except safetensors.SafetensorError as error:
        raise OSError(0, str(error)) from None
    path.chmod(mode)


def _write_npz(tensors: Tensors, path: Path) -> None:
    """numpy's savez takes names as keywords, and so cannot save a tensor named `file`. bf16 and fp8 are widened."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in tensors.items():
            dtype = np.dtype(np.float32) if is_small_float(value.dtype.name) else value.dtype
            with archive.open(f"{name}.npy", "w") as file:
                header = {"descr": dtype.str, "fortran_order": False, "shape": value.shape}
                np.lib.format.write_array_header_1_0(file, header)
                for part in np.array_split(value.reshape(-1), 16):
                    file.write(part.astype(dtype).tobytes())
