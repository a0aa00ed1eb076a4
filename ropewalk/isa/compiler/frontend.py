"""Reads a Python file, without running it, into a module of the `rtmq` dialect."""

import ast
import warnings
from collections import Counter

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, SSAValue

from ropewalk.base import limits
from ropewalk.base.errors import InputError, LimitError
from ropewalk.isa.compiler.builder import Builder
from ropewalk.isa.compiler.dialect import ARGUMENTS, UNALLOCATED, ExitOp, FunctionOp, number
from ropewalk.isa.compiler.expressions import call, value_of
from ropewalk.isa.compiler.scope import Function, Module, assigned
from ropewalk.isa.compiler.statements import Statements, returned
from ropewalk.isa.machine import SequencerSpec
from ropewalk.isa.source import Place, Source


def read_python(source: Source, spec: SequencerSpec, *, first: bool = True) -> ModuleOp:
    """In the `first` file of a program, a `main` that nothing calls runs after the top level."""
    if len(source.text) > limits.PYTHON_PROGRAM_BYTES:
        raise LimitError(f"{source.name}: is past the limit of {limits.PYTHON_PROGRAM_BYTES:,} bytes; split it")
    module = Module(spec, constants={"__name__": "__main__" if first else "linked"})
    try:
        return _lower(module, _parse(module, source), first)
    except (RecursionError, MemoryError):
        raise InputError(f"{Place(source.name, module.line)}: is nested too deeply; split it up") from None
    except InputError as error:
        error.args = (f"{Place(source.name, module.line)}: {error}",)
        raise


def _parse(module: Module, source: Source) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            # Only compiling finds a misplaced break or return, and a repeated parameter.
            compile(source.text, "program", "exec", dont_inherit=True)
            return ast.parse(source.text)
    except SyntaxError as error:
        module.line = error.lineno or 1
        raise InputError(f"is not Python ({error.msg}); correct it") from None


def _lower(module: Module, tree: ast.Module, first: bool) -> ModuleOp:
    top = [node for node in tree.body if not isinstance(node, ast.FunctionDef)]
    module.names = set(assigned(top))
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            module.line = node.lineno
            module.functions[node.name] = _declare(module, node)
    calls_main = any(isinstance(node, ast.Name) and node.id == "main" for node in ast.walk(tree))
    ops = [_top_level(module, top, run_main=first and "main" in module.functions and not calls_main)]
    compiled = [each for each in module.functions.values() if each.results is not None and not each.timed]
    return ModuleOp([*ops, *(_function(module, function) for function in compiled)])


def _declare(module: Module, node: ast.FunctionDef) -> Function:
    shape, decorators = node.args, [ast.unparse(decorator) for decorator in node.decorator_list]
    if shape.vararg or shape.kwarg or shape.kwonlyargs or shape.posonlyargs or shape.defaults:
        raise InputError(f"{node.name} may have only plain parameters; drop its defaults, * and /")
    if decorators not in ([], ["timed"]):
        raise InputError("the only decorator is @timed; drop the others")
    if len(shape.args) > len(ARGUMENTS) and not decorators:
        raise InputError(f"{node.name} has more than {len(ARGUMENTS)} parameters; pass the rest in data memory")
    if node.name.lower() in map(str.lower, module.functions) or node.name in module.names or node.name[:2] == "__":
        raise InputError(f"the name {node.name} is taken (as a label, case does not count); choose another")
    body = node.body[1:] if ast.get_docstring(node) is not None else node.body
    counts = {len(returned(each)) for each in ast.walk(node) if isinstance(each, ast.Return)}
    if len(counts) > 1:
        raise InputError(f"{node.name} returns differing numbers of values; make them agree")
    elsewhere = [ast.unparse(statement) for statement in body[:2]] == ["..."]
    results = None if elsewhere else max(counts, default=0)
    return Function(node, [parameter.arg for parameter in shape.args], body, results, bool(decorators))


def _top_level(module: Module, body: list[ast.stmt], *, run_main: bool) -> FunctionOp:
    """A name that is assigned once, outside any if or loop, to a constant expression, is a constant."""
    builder = Builder(module, set(module.names))
    builder.enter(Block(), {})
    statements, assignments = Statements(builder), Counter(assigned(body))
    for node in (single for each in body for single in _singly(each, assignments)):
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=right)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as right)
            ) if assignments[name] == 1 and builder.block is not None:
                value = value_of(builder, right)
                if isinstance(value, SSAValue):
                    builder.variables[name] = value
                else:
                    module.constants[name] = value
                    builder.own_names.remove(name)
            case _:
                statements.run([node])
    if builder.block is not None:
        if run_main:
            module.line = module.functions["main"].node.lineno
            call(builder, ast.Call(ast.Name("main"), [], []), 0)
        builder.add(ExitOp())
    return FunctionOp(regions=[builder.region], attributes={"line": number(1)})


def _singly(node: ast.stmt, assignments: Counter[str]) -> list[ast.stmt]:
    """`A, B = 0, 1` as two assignments, so that each name can be a constant."""
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)) if len(targets) == len(values):
            names = {target.id for target in targets if isinstance(target, ast.Name) and assignments[target.id] == 1}
            read = {each.id for each in ast.walk(node.value) if isinstance(each, ast.Name)}
            if len(names) == len(targets) and not names & read:
                pairs = zip(targets, values, strict=True)
                return [ast.copy_location(ast.Assign([target], value), node) for target, value in pairs]
    return [node]


def _function(module: Module, function: Function) -> FunctionOp:
    node, entry = function.node, Block(arg_types=[UNALLOCATED] * (1 + len(function.parameters)))
    builder = Builder(module, {*function.parameters, *assigned(function.body)})
    builder.enter(entry, dict(zip(function.parameters, entry.args[1:], strict=True)))
    statements = Statements(builder)
    statements.run(function.body)
    if builder.block is not None:
        module.line = node.end_lineno or node.lineno
        if function.results:
            raise InputError(f"{node.name} can end without returning its value; add a return")
        statements.give([])
    label = StringAttr(node.name)
    return FunctionOp(properties={"label": label}, regions=[builder.region], attributes={"line": number(node.lineno)})
