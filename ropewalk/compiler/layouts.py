"""Lets a tensor be made where it is needed: inside a border, a concatenation or an output."""

from ropewalk.graph.operations import Copy, ModelGraph
from ropewalk.graph.tensors import STILL, View


def remove_copies(graph: ModelGraph) -> None:
    """From the last, so that a concatenation has found its own place before its parts move into it."""
    for copy in [x for x in reversed(graph.operations) if isinstance(x, Copy)]:
        source = copy.inputs["x"].tensor
        if home := _home(copy.inputs["x"], copy.outputs["y"]):
            graph.operations.remove(copy)
            for views in (side for x in graph.operations for side in (x.inputs, x.outputs)):
                views |= {
                    name: home.through(x.shape, x.starts, x.moves) for name, x in views.items() if x.tensor is source
                }


def _home(source: View, target: View) -> View | None:
    """The source's whole tensor as a view of the target's, unless its rows would no longer be adjacent elements."""
    tensor = source.tensor
    places = {move: n for n, (size, move) in enumerate(zip(source.shape, source.moves, strict=True)) if size != 1}
    spanned = {(axis, 1): size for axis, size in enumerate(tensor.shape) if size != 1}
    is_whole = {move: source.shape[n] for move, n in places.items()} == spanned
    if not is_whole or sum(size != 1 for size in source.shape) != len(places):
        return None
    if tensor.role != "temporary" or tensor.type not in (None, target.type):
        return None
    moves = [(places[axis, 1], 1) if (axis, 1) in places else STILL for axis in range(len(tensor.shape))]
    home = target.through(tensor.shape, [0] * len(target.shape), moves)
    return home if home.strides[-1] <= 1 else None
