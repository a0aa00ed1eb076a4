"""A graph's rotation as a job of the RoPE operator."""

from collections.abc import Mapping, Sequence

from ropewalk.dtypes import ElementType, element_type
from ropewalk.graph.operations import Operation, Rotation
from ropewalk.graph.sizes import Size
from ropewalk.graph.tensors import Placed
from ropewalk.rope.operator import ID_TYPES
from ropewalk.rope.unit import TABLES, Style

_IDS = element_type("int32")


def operand_types(element: ElementType, operation: Operation) -> dict[str, Sequence[ElementType]] | None:
    if not isinstance(operation, Rotation):
        return None
    return {name: [_IDS if name == "pos_ids" else element] for name in operation.views}


def lower(operation: Operation, views: Mapping[str, Placed]) -> dict[str, Size]:
    assert isinstance(operation, Rotation)
    rows, pairs = views[TABLES[0]].shape
    settings = dict(zip(("batch", "seq", "heads", "head_dim"), (1, *views["x"].shape), strict=True))
    settings |= {"rotary_dim": 2 * pairs, "rotary_offset": 0, "table_rows": rows, "inverse": 0}
    settings |= {"style": Style[operation.style.upper()].value, "pos_ids_type": ID_TYPES.index(_IDS.storage.str[1:])}
    for name, view in views.items():
        settings[f"{name}_address"] = view.address
        strides = () if name in TABLES else zip(("batch", "seq", "head"), (0, *view.strides[:2]), strict=False)
        settings |= {f"{name}_{axis}_stride": stride for axis, stride in strides}
    return settings
