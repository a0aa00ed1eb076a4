"""Parses a vector unit's body, such as `y = x * rsqrt(mean(x * x))`. Python's parser reads it; nothing evaluates it."""

import ast
import math
import textwrap
import warnings
from collections.abc import Collection, Mapping, Sequence
from functools import partial, reduce
from itertools import pairwise

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.base.wording import counted
from ropewalk.vector.values import AXES, FUNCTIONS, OPERATORS, Graph, Shape, Value, broadcast

_CONSTANTS = {"inf": math.inf}
_LANGUAGE = "a body has only numbers, names, + - * /, comparisons and calls, as in y = x * sigmoid(x)"


def _place(node: ast.expr | ast.stmt) -> str:
    return f"line {node.lineno}, column {node.col_offset + 1}"


def _refusal(node: ast.expr | ast.stmt, cause: str) -> InputError:
    return InputError(f"{_place(node)}: {cause}")


class Body:
    """Assignments, one to a line. Of the `tensors`, those that it assigns are `outputs`, in the order of the text.

    One that it reads before any assignment is among the `inputs`. Any other name is a temporary.
    """

    def __init__(self, lines: str | Sequence[str], tensors: Collection[str]) -> None:
        self.statements = _statements(textwrap.dedent("\n".join([lines] if isinstance(lines, str) else lines)))
        self.inputs: dict[str, ast.Name] = {}
        self.outputs: dict[str, ast.Name] = {}
        assigned: set[str] = set()
        for target, value in self.statements:
            called = {node.func for node in ast.walk(value) if isinstance(node, ast.Call)}
            names = (x for x in ast.walk(value) if isinstance(x, ast.Name) and x not in called and x.id not in assigned)
            for name in sorted(names, key=lambda x: (x.lineno, x.col_offset)):
                if name.id in tensors:
                    self.inputs.setdefault(name.id, name)
                elif name.id not in _CONSTANTS:
                    known = ", ".join(dict.fromkeys([*tensors, *sorted(assigned)]))
                    raise _refusal(
                        name, f'no value named "{name.id}"; assign it first, or give it a type. There are {known}'
                    )
            assigned.add(target.id)
            if target.id in tensors:
                self.outputs.setdefault(target.id, target)
        for role, found, most in (
            ("inputs", self.inputs, limits.VECTOR_INPUTS),
            ("outputs", self.outputs, limits.VECTOR_OUTPUTS),
        ):
            for name in list(found.values())[most:]:
                raise _refusal(name, f"{name.id} is past the limit of {most} {role}; split the body into two jobs")
        if not self.outputs:
            raise InputError("it assigns to no tensor; give the result a type")

    def refusal(self, tensor: str, cause: str) -> InputError:
        """With the place where it is first named."""
        return _refusal(self.inputs.get(tensor) or self.outputs[tensor], cause)

    def job_shape(self, shapes: Mapping[str, Shape]) -> Shape:
        """What the inputs broadcast to."""
        whole: Shape = (1,)
        for name, node in self.inputs.items():
            shape = shapes[name]
            if len(shape) > AXES or 0 in shape:
                raise _refusal(node, f"{name} has shape {list(shape)}; give at most {AXES} axes, none of them empty")
            if any(a != b and 1 not in (a, b) for a, b in zip(shape[::-1], whole[::-1], strict=False)):
                raise _refusal(node, f"{name} has shape {list(shape)}, which does not broadcast with {list(whole)}")
            whole = broadcast(whole, shape)
        return whole

    def values(self, shapes: Mapping[str, Shape], whole: Shape) -> tuple[Graph, dict[str, Value]]:
        """The graph of a job, and each output in it."""
        graph = Graph(whole)
        known = {name: graph.constant(number) for name, number in _CONSTANTS.items()}
        known |= {name: graph.leaf("input", n, shapes[name], varies=True) for n, name in enumerate(self.inputs)}
        lowering = _Lowering(graph, known)
        for target, value in self.statements:
            known[target.id] = lowering.value(value)
        return graph, {name: known[name] for name in self.outputs}

    def text(self, rank: int) -> str:
        """On one line, and with axes counted from the end, so that it means the same at any rank."""
        tree = ast.parse("; ".join(f"{target.id} = {ast.unparse(value)}" for target, value in self.statements))
        for call in (x for x in ast.walk(tree) if isinstance(x, ast.Call) and ast.unparse(x.func) == "index"):
            call.args = [ast.Constant(_axis(call, rank))]
        return "; ".join(map(ast.unparse, tree.body))


def _statements(text: str) -> list[tuple[ast.Name, ast.expr]]:
    if len(text) > limits.VECTOR_BODY_LENGTH:
        raise InputError(f"is past the limit of {limits.VECTOR_BODY_LENGTH:,} characters; split it into two jobs")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except SyntaxError as error:
        raise InputError(f"line {error.lineno or 1}, column {error.offset or 1}: {error.msg}; {_LANGUAGE}") from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError(f"cannot be parsed; {_LANGUAGE}") from None
    lines = text.encode().splitlines()
    for node in (x for x in ast.walk(tree) if isinstance(x, ast.expr | ast.stmt)):
        # Python counts bytes, and an editor characters.
        node.col_offset = len(lines[node.lineno - 1][: node.col_offset].decode())
    found, operations = [], 0
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name() as target], value):
                found.append((target, value))
            case ast.AugAssign(ast.Name() as target, operator, value):
                found.append((target, ast.copy_location(ast.BinOp(target, operator, value), statement)))
            case _:
                raise _refusal(statement, "expected a name, = and a value")
        for node in (
            x for x in ast.walk(found[-1][1]) if isinstance(x, ast.BinOp | ast.UnaryOp | ast.Compare | ast.Call)
        ):
            operations += len(node.ops) if isinstance(node, ast.Compare) else _number(node) is None
            if operations > limits.VECTOR_OPERATIONS:
                raise _refusal(node, f"is past the limit of {limits.VECTOR_OPERATIONS} operations; split the body")
    return found


def _number(node: ast.expr) -> int | float | None:
    match node:
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            return number if abs(number) < 1e39 else math.inf
        case ast.UnaryOp(ast.USub(), ast.Constant() as inner) if (size := _number(inner)) is not None:
            return -size if size else -0.0
    return None


def _axis(call: ast.Call, rank: int) -> int:
    axis = _number(call.args[0]) if len(call.args) == 1 and not call.keywords else None
    if axis is None or axis not in range(-rank, rank):
        raise _refusal(call, f"index takes one axis of the job, from {-rank} to {rank - 1}")
    return int(axis) % rank - rank


class _Lowering:
    def __init__(self, graph: Graph, known: Mapping[str, Value]) -> None:
        self.graph, self.known = graph, known

    def value(self, node: ast.expr) -> Value:
        graph = self.graph
        if (number := _number(node)) is not None:
            return graph.constant(number)
        match node:
            case ast.Name(name):
                return self.known[name]
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.value(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return graph("negate", *self._operands(node, [operand]))
            case ast.BinOp(left, operator, right) if type(operator).__name__ in OPERATORS:
                return OPERATORS[type(operator).__name__](graph, *self._operands(node, [left, right]))
            case ast.Compare(left, relations, rights) if all(type(x).__name__ in OPERATORS for x in relations):
                pairs = zip(relations, pairwise(self._operands(node, [left, *rights])), strict=True)
                return reduce(
                    partial(graph, "multiply"), (OPERATORS[type(x).__name__](graph, *pair) for x, pair in pairs)
                )
            case ast.Call(ast.Name("index")):
                self._operands(node, [])
                return graph.index(_axis(node, len(graph.shape)))
            case ast.Call(ast.Name(name), operands, keywords):
                if name not in FUNCTIONS:
                    raise _refusal(node, f'no function named "{name}"; they are {", ".join(FUNCTIONS)} and index')
                count, make = FUNCTIONS[name]
                if len(operands) != count or keywords:
                    hint = ". Of two values, use maximum or minimum" * (name in ("max", "min"))
                    raise _refusal(node, f"{name} takes {counted(count, 'operand')}, with no names{hint}")
                return make(graph, *self._operands(node, operands))
        raise _refusal(node, _LANGUAGE)

    def _operands(self, node: ast.expr, operands: Sequence[ast.expr]) -> list[Value]:
        """What the graph makes next belongs to `node`."""
        values = [self.value(x) for x in operands]
        self.graph.place = _place(node)
        return values
