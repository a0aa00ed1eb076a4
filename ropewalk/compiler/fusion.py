"""Joins chains of elementwise work into one body."""

import ast
from collections import Counter
from math import prod

from ropewalk.base import limits
from ropewalk.graph.operations import OF_ROWS, Compute, ModelGraph
from ropewalk.graph.sizes import most
from ropewalk.graph.tensors import View


def fuse(graph: ModelGraph) -> None:
    """An operation that is the only reader of the last one's result works that out itself."""
    uses = Counter(view.tensor for x in graph.operations for view in (*x.inputs.values(), *x.outputs.values()))
    kept = graph.operations[:1]
    for operation in graph.operations[1:]:
        earlier = kept[-1]
        if isinstance(earlier, Compute) and isinstance(operation, Compute):
            result, *others = earlier.outputs.values()
            is_private = result.tensor.role == "temporary" and uses[result.tensor] == 2 and not result.tensor.type
            if is_private and not others and result == result.tensor.whole and (both := _joined(earlier, operation)):
                kept[-1] = both
                continue
        kept.append(operation)
    graph.operations = kept


def _joined(first: Compute, second: Compute) -> Compute | None:
    """None if it would not fit, or would cost more: a body with a reduction works its values out again in each pass."""
    ((output, result),) = first.outputs.items()
    name, view = next(((x, y) for x, y in second.inputs.items() if y.tensor is result.tensor), (None, result))
    keeps_rows = view.moves[-1] == (len(result.shape) - 1, 1) and view.shape[-1] == result.shape[-1]
    overwrites = {x.tensor for x in second.outputs.values()} & {x.tensor for x in first.inputs.values()}
    repeats = prod(map(most, second.shape)) > prod(map(most, view.shape))
    if not name or overwrites or repeats or second.calls & OF_ROWS or "index" in first.calls:
        return None
    if first.calls & OF_ROWS and not keeps_rows:
        return None
    tree, prefix = ast.parse(first.body), f"{name}_"
    functions = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node not in functions and node.id != "inf":
            node.id = name if node.id == output else prefix + node.id

    def seen(source: View) -> View:
        return source.broadcast(result.shape).through(view.shape, view.starts, view.moves)

    inputs = {prefix + x: seen(y) for x, y in first.inputs.items()} | second.inputs
    del inputs[name]
    body = "; ".join([*map(ast.unparse, tree.body), second.body])
    operations = sum(isinstance(x, ast.BinOp | ast.UnaryOp | ast.Compare | ast.Call) for x in ast.walk(ast.parse(body)))
    if len(inputs) > limits.VECTOR_INPUTS or operations > limits.VECTOR_OPERATIONS:
        return None
    return Compute(first.name, inputs, second.outputs, body)
