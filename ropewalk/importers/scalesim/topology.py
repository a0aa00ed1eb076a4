"""The layers of a SCALE-Sim topology: a CSV file of convolutions or of matrix products."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.config.array import KernelSection
from ropewalk.importers.scalesim.array import GEMM, decoded, whole
from ropewalk.importers.workload import DEPTHWISE, PRODUCT, Layer, Workload, convolution_kind

_GEMM = ("M", "N", "K")
_CONVOLUTION = ("IFMAP Height", "IFMAP Width", "Filter Height", "Filter Width", "Channels", "Num Filter", "Strides")
_FORMS = f"a name and then {', '.join(_GEMM)}, or a name and then {', '.join(_CONVOLUTION)}"
_NUMBER = re.compile(r"[-+]?[0-9][0-9.]*")
_SPARSITY = re.compile(r"([0-9]{1,9}) *: *([0-9]{1,9})")
_TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_NOTE = re.compile(r"(^|\s)#")
_LISTED = 5

# A line's number and its cells.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class _Columns:
    """Where a row holds what. Other columns that have a title are `unread`."""

    name: int
    sizes: dict[str, int]
    unread: dict[int, str]


def read_topology(content: bytes, name: str) -> Workload:
    header, rows, titles = _table(decoded(content))
    notes: list[str] = []
    if _form(header):
        columns = _by_title(header, notes)
    else:
        with located(f"line {rows[0][0]}"):
            columns = _by_place(_without_note(rows[0][1], 1))
    layers: list[Layer] = []
    sparse, rounded, multiplied, summed, remarked = [], [], [], [], []
    last = max(columns.name, *columns.sizes.values())
    for line, cells in rows:
        with located(f"line {line}"):
            cells = _without_note(cells, max(last, columns.name + 1))
            sizes = _sizes(cells, columns)
            label = _one_line(cells[columns.name]) or f"line {line}"
            if line == rows[-1][0] and layers and _TOTALS.fullmatch(label):
                raise InputError(f'"{label}" looks like a row of totals; delete it, or rename it if it is a layer')
            # SCALE-Sim drops what follows the last comma. A number there may be a value that has shifted.
            if len(cells) - 1 > max([last, *columns.unread]) and _is_text(cells[-1]):
                remarked.append(label)
                cells.pop()
            if _is_sparse(cells, columns):
                sparse.append(label)
            if len(sizes) == len(_GEMM):
                layers.append(Layer(label, dict(zip("ijk", sizes, strict=True)), kind=PRODUCT))
                continue
            layers.append(_convolution(label, sizes))
            height, width, filter_height, filter_width, channels, filters, stride = sizes
            if (height - filter_height) % stride or (width - filter_width) % stride:
                rounded.append(label)
            if "DP" in label and filters > 1:
                multiplied.append(label)
            if "DP" not in label and filters == 1 and channels > 1 and filter_height * filter_width > 1:
                summed.append(label)
    for names, what in (
        (titles, "rows that hold only a title are skipped"),
        (remarked, "the text after the last value is not read"),
        (summed, "these have one filter and count as dense, summing their channels; if depthwise, put DP in the name"),
        (sparse, "sparsity is not used, so these count as dense"),
        (rounded, "SCALE-Sim counts one more output row or column where the stride does not divide"),
        (multiplied, "as in SCALE-Sim, each channel of a DP layer gets all of Num Filter; plain depthwise has 1"),
    ):
        if names:
            more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
            notes.append(f"{what}: {', '.join(names[:_LISTED])}{more}")
    if len(columns.sizes) == len(_GEMM):
        kernel = KernelSection.model_validate({"loops": layers[0].loops} | GEMM)
        return Workload(name, kernel, tuple(layers), notes=tuple(notes))
    return _convolutions(name, layers, notes)


def together(topologies: Sequence[Workload]) -> Workload:
    """For one array. Beside convolutions, a matrix product is one with a 1x1 filter."""
    first, layers = topologies[0], [layer for x in topologies for layer in x.layers]
    notes = [f"{x.name}: {note}" if topologies[1:] else note for x in topologies for note in x.notes]
    if all(x.kind == PRODUCT for x in layers):
        return replace(first, layers=tuple(layers), notes=tuple(notes))
    for n, layer in enumerate(layers):
        if layer.kind == PRODUCT:
            rows, columns, terms = layer.loops.values()
            layer = replace(layer, loops={"o": columns, "r": 1, "c": rows, "i": terms, "p": 1, "q": 1})
        layers[n] = replace(layer, strides=layer.strides or {"s": 1})
    return _convolutions(first.name, layers, notes)


def _table(text: str) -> tuple[list[str], list[Row], list[str]]:
    """The header, the rows of layers, and the titles among them.

    A header without SCALE-Sim's titles is the last row before any number.
    """
    readings = [_rows(text, delimiter) for delimiter in ",;\t"]
    rows, fault = max(readings, key=lambda reading: sum(_numbers(cells) for _, cells in reading[0]))
    if fault:
        raise InputError(fault)
    top = next((line for line, cells in rows if _form(cells)), 0)
    titles = [_one_line("".join(cells))[:60] for line, cells in rows if line > top and _is_title(cells)]
    rows = [row for row in rows if not _is_title(row[1])]
    titled = (index + 1 for index, (line, _) in enumerate(rows) if line == top)
    numbered = (index for index, (_, cells) in enumerate(rows) if _numbers(cells))
    first = next(titled, None) or next(numbered, len(rows))
    header = rows[first - 1][1] if first else []
    for line, cells in rows[:first]:
        if _numbers(cells) >= len(_GEMM):
            raise InputError(f"line {line}: a layer stands above the header; move the header to the top")
    layers = [row for row in rows[first:] if row[1] != header and not _is_comment(row)]
    if not layers:
        raise InputError(f"has no layers; each row needs {_FORMS}, with commas between them")
    if len(layers) > limits.TOPOLOGY_LAYERS:
        raise InputError(f"{len(layers):,} layers are past the limit of {limits.TOPOLOGY_LAYERS:,}; split the file")
    return header, layers, titles


def _is_text(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def _is_title(cells: list[str]) -> bool:
    """One cell of text, but no comment, and no layer that a stray quote or another separator has run together."""
    text, *others = filter(None, cells)
    if others or text.startswith("#") or _NUMBER.fullmatch(text):
        return False
    return _numbers(re.split(r"[,;|\s]+", text)) < len(_GEMM)


def _without_note(cells: list[str], first: int) -> list[str]:
    """Up to a # in column `first` or later."""
    for column, cell in enumerate(cells[first:], first):
        if found := _NOTE.search(cell):
            return _trimmed([*cells[:column], cell[: found.start()]])
    return cells


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_comment(row: Row) -> bool:
    line, cells = row
    if cells[0].startswith("#") and _numbers(cells) >= len(_GEMM):
        raise InputError(f"line {line}: starts with # like a comment, but holds a layer; delete the # or the row")
    return cells[0].startswith("#")


def _rows(text: str, delimiter: str) -> tuple[list[Row], str | None]:
    """The rows that hold anything, without their empty last cells, and why reading stopped early."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    try:
        for row in reader:
            if cells := _trimmed(row):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        return rows, f"line {line}: not CSV: {error}"
    return rows, None


def _one_line(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", unicodedata.normalize("NFC", text)).split())


def _numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _plain(title: str) -> str:
    return re.sub("[^a-z]", "", title.lower()).removesuffix("s")


def _form(header: list[str]) -> tuple[str, ...]:
    """The form whose titles all stand in this row, if any."""
    titles = [_plain(title) for title in header]
    forms = (form for form in (_CONVOLUTION, _GEMM) if len(titles) >= len(form))
    return next((form for form in forms if all(titles.count(_plain(title)) == 1 for title in form)), ())


def _by_title(header: list[str], notes: list[str]) -> _Columns:
    titles = [_plain(title) for title in header]
    sizes = {title: titles.index(_plain(title)) for title in _form(header)}
    others = [column for column in range(len(header)) if column not in sizes.values()]
    if not others:
        raise InputError(f"the header has no column for the layers' names; expected {_FORMS}")
    name = next((column for column in others if re.search("layer|name", titles[column])), others[0])
    unread = {column: header[column] for column in others if column != name and titles[column] not in ("", "sparsity")}
    if list(sizes.values()) != list(range(1, len(sizes) + 1)):
        notes.append("columns are read by their titles; SCALE-Sim goes by their places, which differ here")
    if unread:
        notes.append(f"columns that are not read: {_one_line(', '.join(list(unread.values())[:_LISTED]))}")
    return _Columns(name, sizes, unread)


def _by_place(cells: list[str]) -> _Columns:
    values = _trimmed(cells[1:-1] if _is_text(cells[-1]) else cells[1:])
    count = len(values) - any(map(_SPARSITY.fullmatch, values[-1:]))
    for form in (_CONVOLUTION, _GEMM):
        if count == len(form):
            return _Columns(0, {title: column for column, title in enumerate(form, 1)}, {})
    raise InputError(f"has {count} values after the name; expected {_FORMS}")


def _sizes(cells: list[str], columns: _Columns) -> list[int]:
    for title, column in ({"the name": columns.name} | columns.sizes).items():
        if column >= len(cells):
            raise InputError(f"{title} is missing; each row needs a name and {', '.join(columns.sizes)}")
    return [whole(title, cells[column]) for title, column in columns.sizes.items()]


def _is_sparse(cells: list[str], columns: _Columns) -> bool:
    """Any cell that is left must be a sparsity, or else the row's values may have shifted."""
    taken = {columns.name, *columns.sizes.values(), *columns.unread}
    is_sparse = False
    for column, cell in enumerate(cells):
        if cell and column not in taken:
            ratio = _SPARSITY.fullmatch(cell)
            if ratio is None:
                raise InputError(
                    f'column {column + 1}: "{cell[:60]}" is one value too many; '
                    f"only a sparsity such as 2:4 may follow {', '.join(columns.sizes)}"
                )
            is_sparse |= int(ratio[1]) != int(ratio[2])
    return is_sparse


def _convolution(name: str, sizes: list[int]) -> Layer:
    height, width, p, q, channels, filters, stride = sizes
    if p > height or q > width:
        raise InputError(f"the {p}x{q} filter is larger than the {height}x{width} input; add the padding to the input")
    repeats = channels if "DP" in name else 1
    rows, columns = (height - p) // stride + 1, (width - q) // stride + 1
    loops = {"o": filters, "r": rows, "c": columns, "i": channels // repeats, "p": p, "q": q}
    return Layer(name, loops, {"s": stride}, repeats, DEPTHWISE if "DP" in name else convolution_kind(p * q))


def _convolutions(name: str, layers: list[Layer], notes: list[str]) -> Workload:
    strides = list(dict.fromkeys(layer.strides["s"] for layer in layers))
    if len(strides) > limits.VARIANTS:
        raise InputError(f"{len(strides)} different strides are past the limit of {limits.VARIANTS}; split the file")
    keys = {"loops": layers[0].loops, "types": {"X": "int8", "W": "int8", "Y": "int32"}}
    if strides == [1]:
        step, layers = "", [replace(layer, strides={}) for layer in layers]
    else:
        step, keys = "s*", keys | {"strides": {"s": strides}}
    body = f"Y[r, c, o] += X[{step}r + p, {step}c + q, i] * W[o, p, q, i]"
    return Workload(name, KernelSection.model_validate(keys | {"body": body}), tuple(layers), notes=tuple(notes))
