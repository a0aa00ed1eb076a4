"""A compiled model's folder: writing it whole, and checking it as it is opened."""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Final, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.base.files import read_file, write_files
from ropewalk.design import load_design
from ropewalk.design.programmed import ProgrammedSystem
from ropewalk.dtypes import Array, element_type
from ropewalk.graph.sizes import parse
from ropewalk.importers.language.text import Text
from ropewalk.system.steps import Step

MANIFEST, CONFIG, WEIGHTS = "manifest.json", "config.yaml", "weights.bin"
PROGRAM, SOURCE, STEPS, TOKENIZER = "program.hex", "program.s", "steps.json", "tokenizer.json"
_FORMAT: Final = 1
_AGAIN = "compile the model again"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)


class Region(_Record):
    """A tensor that the host reads or writes. `shape` counts elements, and is the largest."""

    address: int
    type: str
    shape: list[int]


class Fill(_Record):
    """Bytes, in hexadecimal, that are repeated through a region before the first pass."""

    address: int
    size: int
    pattern: str


class Made(_Record):
    """A constant that a unit made from a text."""

    unit: str
    text: str
    address: int


class Language(_Record):
    """`batch` is the most tokens in a pass. `special_tokens` are variables of the `chat_template`."""

    context: int
    batch: int
    end_ids: list[int]
    chat_template: str | None
    special_tokens: dict[str, str]


class Port(_Record):
    """An input or an output of an ONNX network. Its `region` holds it in f32, with the axes in this `order`.

    Each of an input's `lookups` names a table, and the region for the rows of it that the input picks.
    """

    dtype: str
    shape: list[int]
    order: list[int]
    region: str | None
    lookups: list[list[str]]


class Manifest(_Record):
    """Addresses count from the start of the model's memory. The weights' file lies at `weights_address`.

    A language model has `language`, and an ONNX network its `inputs` and `outputs`.
    """

    format: Literal[1] = _FORMAT
    model: str
    build: int
    memory_bytes: int
    weight_bytes: int
    weights_address: int
    arguments: list[str]
    regions: dict[str, Region]
    fills: list[Fill]
    made: list[Made]
    language: Language | None = None
    inputs: dict[str, Port] = {}
    outputs: dict[str, Port] = {}


class CompiledModel:
    """A folder that `compile_model` wrote, opened and checked against its checksums.

    `manifest` describes its contents, and `design` is the hardware that it was compiled for.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        with located(self.folder):
            self.manifest, self._files = _checked(self.folder)
            design = load_design(self.folder / CONFIG)
            if not isinstance(design, ProgrammedSystem) or design.build != self.manifest.build:
                raise InputError(f"{CONFIG} no longer gives the hardware that it was compiled for; {_AGAIN}")
        self.design = design

    @cached_property
    def weights(self) -> Array:
        return np.memmap(self.folder / WEIGHTS, np.uint8, "r")

    def rows(self, table: str) -> Array:
        """The bytes of each row of a region among the weights."""
        region = self.manifest.regions[table]
        element = element_type(region.type)
        count, width = element.stored_shape(region.shape)
        data = self.weights[region.address - self.manifest.weights_address :]
        return data[: count * width * element.storage.itemsize].reshape(count, -1)

    @property
    def language(self) -> Language:
        if not self.manifest.language:
            raise InputError(f"{self.folder}: is an ONNX network, which has no tokens; run it with infer")
        return self.manifest.language

    @cached_property
    def words(self) -> list[int]:
        return [int(word, 16) for word in (self.folder / PROGRAM).read_text("ascii").split()]

    @cached_property
    def steps(self) -> list[Step]:
        """The program's jobs with no loops, for the golden models and for profiles."""

        def size(value: int | str) -> Any:
            return parse(value) if isinstance(value, str) else value

        return [
            Step(x["unit"], {key: size(y) for key, y in x["settings"].items()}, name=x["name"], when=size(x["when"]))
            for x in json.loads((self.folder / STEPS).read_bytes())
        ]

    @cached_property
    def text(self) -> Text | None:
        """The model's tokenizer, with `encode` and `decode`, or None if the model came without one."""
        if TOKENIZER not in self._files:
            return None
        language = self.language
        return Text((self.folder / TOKENIZER).read_text("utf-8"), language.chat_template, language.special_tokens)


def steps_text(steps: list[Step]) -> bytes:
    """A line for each, with its formulas as text."""
    records = ({"name": x.name, "unit": x.unit, "when": x.when, "settings": x.settings} for x in steps)
    return ("[\n" + ",\n".join(json.dumps(x, default=str) for x in records) + "\n]\n").encode()


def check_destination(folder: Path) -> None:
    """Another program's files of the same names, such as the model's own tokenizer, must not be lost."""
    names = (MANIFEST, CONFIG, WEIGHTS, PROGRAM, SOURCE, STEPS, TOKENIZER)
    taken = [name for name in names if (folder / name).exists()]
    if taken and len({PROGRAM, SOURCE, STEPS, WEIGHTS} & set(taken)) < 3:
        raise InputError(f"{folder}: holds {taken[0]} and is no compiled model; give a new folder")


def write_folder(folder: Path, manifest: Manifest, files: Mapping[str, bytes | Callable[[Path], None]]) -> None:
    """The manifest comes last, with the checksum of each file and of itself."""
    checksums: dict[str, str] = {}

    def summed(name: str, content: bytes | Callable[[Path], None]) -> Callable[[Path], None]:
        def write(path: Path) -> None:
            content(path) if callable(content) else path.write_bytes(content)
            checksums[name] = _file_checksum(path)

        return write

    def write_manifest(path: Path) -> None:
        document = manifest.model_dump() | {"files": checksums}
        path.write_text(json.dumps(document | {"checksum": _checksum(document)}, indent=1) + "\n", "ascii")

    write_files({folder / name: summed(name, x) for name, x in files.items()} | {folder / MANIFEST: write_manifest})
    if TOKENIZER not in files:
        (folder / TOKENIZER).unlink(missing_ok=True)


def _checked(folder: Path) -> tuple[Manifest, dict[str, str]]:
    name = MANIFEST
    try:
        document = json.loads(read_file(folder / MANIFEST, limits.MODEL_CONFIG_BYTES))
        if document["format"] != _FORMAT:
            raise InputError(
                f"its format is {document['format']}, and this Ropewalk reads {_FORMAT}; upgrade, or {_AGAIN}"
            )
        if document.pop("checksum") != _checksum(document):
            raise ValueError
        for name, checksum in document["files"].items():
            if _file_checksum(folder / name) != checksum:
                raise ValueError
        return Manifest.model_validate(document), document["files"]
    except OSError as error:
        raise InputError(f"cannot read {name} ({error.strerror}); give a whole folder from ropewalk compile") from None
    except (ValueError, LookupError, TypeError, ValidationError, RecursionError):
        raise InputError(f"{name} is damaged, cut short or changed; {_AGAIN}") from None


def _checksum(document: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def _file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
