"""Expressions, conditions and calls."""

import ast
from inspect import Parameter, Signature, signature
from typing import Any

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue

from ropewalk.base.errors import InputError
from ropewalk.isa.compiler.builder import Builder, Edge, Value
from ropewalk.isa.compiler.dialect import UNALLOCATED, CallOp
from ropewalk.isa.compiler.intrinsics import INTRINSICS, inline_assembly
from ropewalk.isa.compiler.operators import EXACT, binary, fails
from ropewalk.isa.compiler.scope import Function, assigned, unsupported
from ropewalk.isa.compiler.timed import Timed

# Where paths keep the value of an expression until they meet. No Python name has a blank.
_RESULT = "the result"
_TEXT_LENGTH = 1 << 16


def value_of(builder: Builder, node: ast.expr) -> Value:
    outer, builder.module.line = builder.module.line, node.lineno
    builder.module.spend(1)
    value = _value(builder, node)
    builder.module.line = outer
    return value


def _value(builder: Builder, node: ast.expr) -> Value:
    match node:
        case ast.Constant(value=int(value) | str(value)):
            if isinstance(value, int) and value.bit_length() > 64:
                raise InputError("the constant does not fit in 32 bits; give a smaller one")
            return value
        case ast.Name(id=name):
            return _variable(builder, name)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in EXACT:
            return binary(builder, op, value_of(builder, left), value_of(builder, right))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Invert() as op, operand=operand):
            # +x is 0 + x, -x is 0 - x, and ~x is -1 - x.
            sign = ast.Add() if isinstance(op, ast.UAdd) else ast.Sub()
            return binary(builder, sign, -1 if isinstance(op, ast.Invert) else 0, value_of(builder, operand))
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _truth(builder, fails(builder, ast.Eq(), value_of(builder, operand), 0))
        case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in EXACT:
            return _truth(builder, fails(builder, op, value_of(builder, left), value_of(builder, right)))
        case ast.Compare():
            holds, not_so = condition(builder, node)
            return _meet(builder, [*_giving(holds, True), *_giving(not_so, False)])
        case ast.IfExp(test=test, body=body, orelse=orelse):
            ends = []
            for edges, arm in zip(condition(builder, test), (body, orelse), strict=True):
                if edges:
                    builder.join(edges)
                    result = value_of(builder, arm)
                    ends += _giving(builder.leave(), result)
            return _meet(builder, ends)
        case ast.BoolOp():
            return _first_that_decides(builder, node)
        case ast.JoinedStr(values=parts):
            return _formatted(builder, parts)
        case ast.Call():
            return call(builder, node, 1)[0]
    raise unsupported(node)


def _variable(builder: Builder, name: str) -> Value:
    if name in builder.variables:
        return builder.variables[name]
    if name in builder.own_names:
        raise InputError(f"{name} may have no value here, or differing timed blocks; set it on every path before")
    if name in builder.module.constants:
        return builder.module.constants[name]
    if name in builder.module.names:
        raise InputError(f"{name} is a variable of the top level, not a constant; pass it as an argument")
    raise InputError(f"no variable is named {name}; assign it first, or put a CSR's name in quotes")


def _truth(builder: Builder, failed: SSAValue | bool) -> Value:
    return not failed if isinstance(failed, bool) else builder.compute("ADD", failed, 1)


def _giving(edges: list[Edge], value: Value) -> list[Edge]:
    return [Edge(block, variables | {_RESULT: value}) for block, variables in edges]


def _meet(builder: Builder, edges: list[Edge]) -> Value:
    builder.join(edges)
    if _RESULT not in builder.variables:
        raise InputError("only numbers can be chosen at run time; use an if statement")
    return builder.variables.pop(_RESULT)


def _first_that_decides(builder: Builder, node: ast.BoolOp) -> Value:
    ends = []
    for operand in node.values:
        value = value_of(builder, operand)
        if operand is node.values[-1]:
            ends += _giving(builder.leave(), value)
            break
        holds, not_so = _split(builder, fails(builder, ast.NotEq(), value, 0))
        decided, going = (holds, not_so) if isinstance(node.op, ast.Or) else (not_so, holds)
        ends += _giving(decided, value)
        if not going:
            break
        builder.join(going)
    return _meet(builder, ends)


def _formatted(builder: Builder, parts: list[ast.expr]) -> str:
    text = ""
    for part in parts:
        if isinstance(part, ast.FormattedValue) and (part.format_spec or part.conversion != -1):
            raise InputError("an f-string here takes no format or conversion; write {name} alone")
        value = value_of(builder, part.value if isinstance(part, ast.FormattedValue) else part)
        text += value if isinstance(value, str) else str(builder.constant(value, "a value in an f-string"))
        if len(text) > _TEXT_LENGTH:
            raise InputError(f"the text grows past {_TEXT_LENGTH:,} characters; shorten it")
    return text


def condition(builder: Builder, node: ast.expr) -> tuple[list[Edge], list[Edge]]:
    """The paths on which `node` is true, and those on which it is false."""
    left_early: list[Edge] = []
    match node:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            holds, not_so = condition(builder, operand)
            return not_so, holds
        case ast.BoolOp(op=op, values=operands):
            either, going = isinstance(op, ast.Or), builder.leave()
            for operand in operands:
                if going:
                    builder.join(going)
                    holds, not_so = condition(builder, operand)
                    going = not_so if either else holds
                    left_early += holds if either else not_so
            return (left_early, going) if either else (going, left_early)
        case ast.Compare(left=first, ops=comparisons, comparators=others):
            if any(type(comparison) not in EXACT for comparison in comparisons):
                raise unsupported(node)
            left = value_of(builder, first)
            going = builder.leave()
            for comparison, other in zip(comparisons, others, strict=True):
                if going:
                    builder.join(going)
                    right = value_of(builder, other)
                    going, not_so = _split(builder, fails(builder, comparison, left, right))
                    left, left_early = right, left_early + not_so
            return going, left_early
    return _split(builder, fails(builder, ast.NotEq(), value_of(builder, node), 0))


def _split(builder: Builder, failed: SSAValue | bool) -> tuple[list[Edge], list[Edge]]:
    if isinstance(failed, bool):
        return ([], builder.leave()) if failed else (builder.leave(), [])
    not_so, holds = builder.branch(failed)
    return holds, not_so


def call(builder: Builder, node: ast.Call, wanted: int) -> list[Value]:
    """The `wanted` results of a call; with 0, they are dropped."""
    if not isinstance(node.func, ast.Name) or any(keyword.arg is None for keyword in node.keywords):
        raise unsupported(node)
    name, function = node.func.id, builder.module.functions.get(node.func.id)
    if name in builder.own_names | builder.module.names:
        raise InputError(f"{name} is a variable, so it cannot be called; rename the variable")
    if not function and name not in (*INTRINSICS, "asm"):
        raise InputError(
            f"no function is named {name}; define it, or declare one from another file as `def {name}(a, b): ...`"
        )
    arguments = [value_of(builder, argument) for argument in node.args]
    keywords = {str(keyword.arg): value_of(builder, keyword.value) for keyword in node.keywords}
    if function:
        parameters = [Parameter(each, Parameter.POSITIONAL_OR_KEYWORD) for each in function.parameters]
        bound = _bind(name, Signature(parameters), arguments, keywords)
        results = [_timed_call(builder, function, bound)] if function.timed else _call(builder, function, bound, wanted)
    else:
        if name == "asm":
            result = _assembly(builder, node, arguments, keywords)
        else:
            _bind(name, signature(INTRINSICS[name]), [builder, *arguments], keywords)
            result = INTRINSICS[name](builder, *arguments, **keywords)
            builder.module.spend(len(result.changes) // 16 if isinstance(result, Timed) else 0)
        results = [] if result is None else [result]
    if not wanted and results and isinstance(results[0], Timed):
        raise InputError(f"the timed block from {name} is never played; write play({name}(...))")
    if wanted and wanted != len(results):
        raise InputError(f"{name} gives {len(results)} values, and this line takes {wanted}; make them agree")
    return results


def _bind(name: str, shape: Signature, arguments: list[Any], keywords: dict[str, Value]) -> dict[str, Value]:
    try:
        return dict(shape.bind(*arguments, **keywords).arguments)
    except TypeError as error:
        raise InputError(f"wrong call of {name} ({error}); correct its arguments") from None


def _assembly(builder: Builder, node: ast.Call, arguments: list[Value], keywords: dict[str, Value]) -> Value | None:
    if len(arguments) != 1:
        raise InputError('asm takes one text, then values by name; write it as asm("AMK - TTL $01 {x}", x=x)')
    text, outer = node.args[0], builder.module.line
    builder.module.line = text.lineno
    verbatim = str(arguments[0]).count("\n") == (text.end_lineno or 0) - text.lineno
    result = inline_assembly(builder, arguments[0], keywords, verbatim=verbatim)
    builder.module.line = outer
    return result


def _call(builder: Builder, function: Function, arguments: dict[str, Value], wanted: int) -> list[Value]:
    op = CallOp(
        operands=[[builder.register(arguments[name]) for name in function.parameters]],
        properties={"callee": StringAttr(function.node.name)},
        result_types=[[UNALLOCATED] * (wanted if function.results is None else function.results)],
    )
    return list(builder.add(op).outputs)


def _timed_call(builder: Builder, function: Function, arguments: dict[str, Value]) -> Value:
    """Works the function's body out in place, with its own variables."""
    outer = builder.variables, builder.own_names
    builder.variables, builder.own_names = arguments, {*arguments, *assigned(function.body)}
    for statement in function.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=node):
                value = value_of(builder, node)
                builder.variables[name] = value
            case ast.Return(value=ast.expr() as node) if isinstance(block := value_of(builder, node), Timed):
                builder.variables, builder.own_names = outer
                return block
            case _:
                break
    builder.module.line = function.node.lineno
    raise InputError("a @timed function holds assignments, then returns a timed block; reduce it to those")
