"""SCALE-Sim's files: how their text and numbers are read, and the array that a .cfg describes."""

import configparser
import io
import re
from collections.abc import Mapping
from typing import Any

from ropewalk.base import limits
from ropewalk.base.errors import InputError

# SCALE-Sim's M, N and K are i, j and k.
GEMM = {"body": "C[i, j] += A[i, k] * B[k, j]", "types": {"A": "int8", "B": "int8", "C": "int32"}}

_SECTION = "architecture_presets"
_SRAMS = ("IfmapSramSzkB", "FilterSramSzkB", "OfmapSramSzkB")
# For each dataflow, the loop on the rows and the loop on the columns.
_SPACE = {"os": ("i", "j"), "ws": ("k", "j"), "is": ("k", "i")}
_JOB_SIZE = 256


def decoded(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: not UTF-8; save the file as UTF-8 text") from None


def whole(key: str, text: str) -> int:
    """A spreadsheet may write 64 as 64.0 or 64.00, but 64.000 may mean thousands."""
    match = re.fullmatch(r"\+?([0-9]{1,12})(\.00?)?", text)
    if match is None or not 1 <= int(match[1]) <= limits.BOUND:
        raise InputError(f'{key}: expected a whole number from 1 to {limits.BOUND}, in plain digits, not "{text[:60]}"')
    return int(match[1])


def read_array(content: bytes) -> tuple[dict[str, Any], list[str]]:
    """The config's keys, and notes on where each came from."""
    presets = _presets(decoded(content))
    height, width = (whole(key, _required(presets, key)) for key in ("ArrayHeight", "ArrayWidth"))
    dataflow = _required(presets, "Dataflow").lower()
    if dataflow not in _SPACE:
        raise InputError(f'Dataflow: expected {" or ".join(_SPACE)}, not "{dataflow[:60]}"')
    rows, columns = min(height, limits.PES_PER_AXIS), min(width, limits.PES_PER_AXIS)
    down, across = _SPACE[dataflow]
    notes = [f"Dataflow {dataflow}: {down} on {rows} rows, {across} on {columns} columns; M, N, K are i, j, k"]
    if (rows, columns) != (height, width):
        notes.append(
            f"SMALLER THAN THE FILE'S ARRAY: {rows}x{columns} PEs for its {height}x{width}, "
            f"as an axis may have {limits.PES_PER_AXIS}"
        )
    spacetime = {"space": {down: rows, across: columns}} | _memory(presets, notes)
    notes.append("a .cfg holds no layers, so tiles are chosen for kernel.loops; set those to your usual job")
    notes.append("not read: bandwidth, banks, offsets, layout and sparsity; the bus is the default")
    kernel = {"loops": dict.fromkeys("ijk", _JOB_SIZE)} | GEMM
    return {"kernel": kernel, "spacetime": spacetime, "interface": "axi"}, notes


def _presets(text: str) -> Mapping[str, str]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        # No value spans lines, so an indented line is a key like any other.
        parser.read_file(line.strip() for line in io.StringIO(text, newline=None))
    except (configparser.DuplicateOptionError, configparser.DuplicateSectionError) as error:
        raise InputError(f"line {error.lineno}: repeats an earlier key or section; keep one") from None
    except configparser.MissingSectionHeaderError as error:
        raise InputError(f"line {error.lineno}: expected a section, such as [{_SECTION}]") from None
    except configparser.ParsingError as error:
        raise InputError(f"line {error.errors[0][0]}: expected a key and a value, as in ArrayHeight: 32") from None
    if _SECTION not in parser:
        raise InputError(f"has no [{_SECTION}] section; give a SCALE-Sim config")
    return parser[_SECTION]


def _required(presets: Mapping[str, str], key: str) -> str:
    if key not in presets:
        raise InputError(f"{key}: this key is missing; add it under [{_SECTION}]")
    return presets[key]


def _memory(presets: Mapping[str, str], notes: list[str]) -> dict[str, int]:
    if not any(key in presets for key in _SRAMS):
        notes.append(f"on_chip_bytes: the default, as the file has none of {', '.join(_SRAMS)}")
        return {}
    total = sum(whole(key, _required(presets, key)) for key in _SRAMS)
    allowed = min(total, limits.ON_CHIP_BYTES // 1024)
    cut = f", CUT to the limit of {allowed:,} KiB" if allowed < total else ""
    notes.append(f"on_chip_bytes: the three SRAMs' {total:,} KiB as one budget{cut}")
    return {"on_chip_bytes": allowed * 1024}
