"""What `explain` says only of an array whose PEs differ."""

from collections import Counter
from typing import Any

from ropewalk.nest.kernel import Kernel
from ropewalk.spacetime.cycles import predict
from ropewalk.spacetime.fabric import Hold
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.recurrence.dependences import find_dependences

_UNITS = {"+": "adders", "-": "adders", "*": "multipliers", "/": "dividers"}


def details(kernel: Kernel, mapping: Mapping) -> dict[str, Any]:
    fabric = mapping.fabric
    one, two = (predict(mapping, mapping.command(kernel.loops, problems)).cycles for problems in (1, 2))
    return {
        "dependences": [
            {"reader": x.reader, "access": str(x.access), "writer": x.writer, "distance": x.distance}
            for x in find_dependences(kernel)
        ],
        "hops": {axis.loop: axis.hop for axis in mapping.axes if axis.loop},
        "pes": [
            {"at": list(x[: len(mapping.space)]), "operators": fabric.kinds[n].operators} for x, n in fabric.pes.items()
        ],
        **units(mapping),
        "cycles_per_matrix": two - one,
    }


def units(mapping: Mapping) -> dict[str, int]:
    fabric = mapping.fabric
    counts = Counter(_UNITS[x] for kind in fabric.pes.values() for x in fabric.kinds[kind].operators)
    return {name: counts[name] for name in _UNITS.values()}


def inner_flows(mapping: Mapping) -> dict[str, dict[str, Any]]:
    """How the tensors that stay on the chip move."""
    units = (node.unit for kind in mapping.fabric.kinds for node in kind.nodes)
    found = {x.written.tensor: {"kind": "stays", "along": [], "text": "stays"} for x in units if isinstance(x, Hold)}
    for link in mapping.fabric.links.values():
        if link.carries:
            along = [axis.loop for axis, step in zip(mapping.axes, link.step, strict=True) if step and axis.loop]
            found[link.carries.tensor] = {"kind": "passed", "along": along, "text": f"along {' and '.join(along)}"}
    return found
