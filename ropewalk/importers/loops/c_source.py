"""Reads the nest between `#pragma scop` and `#pragma endscop` of a C file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pycparser import c_ast
from pycparser.c_lexer import CLexer
from pycparser.c_parser import CParser, ParseError

from ropewalk.base.errors import InputError
from ropewalk.dtypes import INT32
from ropewalk.importers.loops.c_scope import BUILT_IN_TYPES, Scope, line_of, negated, quoted
from ropewalk.importers.loops.preprocess import as_typed, up_to_the_nest
from ropewalk.importers.loops.program import (
    IF_FORM,
    Assign,
    Expression,
    If,
    Line,
    Loop,
    Operation,
    Program,
    Read,
    Statement,
    Variable,
    fill,
    not_ascii,
)

_LOOP_FORM = "write it as for (int i = 0; i < N; i++)"


class _LineLexer(CLexer):
    """Knows how far it has come, as some of the parser's errors give no line."""

    line: Line | None = None

    def token(self) -> Any:
        if token := super().token():
            self.line = Line(self.filename, token.lineno)
        return token


def read_c(preprocessed: str, path: Path) -> Program:
    text = "".join(f"typedef struct built_in {name};" for name in BUILT_IN_TYPES)
    text += "\n" + up_to_the_nest(preprocessed)
    parser = CParser(lexer=_LineLexer)
    try:
        unit = parser.parse(text, str(path))
    except ParseError as error:
        found = re.fullmatch(r"(.*?:\d+)(?::\d+)?: (.*)", str(error), re.S)
        place, cause = found.groups() if found else (parser.clex.line, str(error).rpartition(": ")[2])
        if cause.startswith("Illegal character") and (reason := not_ascii(as_typed(text))):
            raise InputError(f"{place}: {reason}") from None
        raise InputError(
            f"{place}: cannot parse this as C ({cause[:80]}); correct it, or typedef a type that a system header gives"
        ) from None
    marks = list(_marks(unit))
    if not marks:
        raise InputError(f"{path}: no #pragma scop; put it before the loop nest, and #pragma endscop after")
    if len(marks) > 1:
        raise line_of(marks[1][-1]).refusal("a second #pragma scop; a config holds one nest, so keep one")
    return _Reader().program(marks[0], unit.ext[len(BUILT_IN_TYPES) :])


def _is_pragma(node: Any, word: str) -> bool:
    return isinstance(node, c_ast.Pragma) and str(node.string).split()[:1] == [word]


def _marks(node: Any) -> Iterator[list[Any]]:
    """For each `#pragma scop`, the nodes that lead down to it."""
    for child in node:
        if _is_pragma(child, "scop"):
            yield [child]
        yield from ([child, *rest] for rest in _marks(child))


def _items(node: Any) -> list[Any]:
    return _in_running_order(list(node) if isinstance(node, c_ast.Compound) else [node])


def _in_running_order(items: list[Any]) -> list[Any]:
    """A block's statements without their labels, following each goto that stays in the block and repeats nothing."""
    labels, plain = dict[str, int](), list[Any]()
    for item in items:
        while isinstance(item, c_ast.Label):
            labels[item.name], item = len(plain), item.stmt
        plain.append(item)
    ran: dict[int, Any] = {}
    place = 0
    while place < len(plain):
        item = ran[place] = plain[place]
        if isinstance(item, c_ast.Goto):
            jump, target = item, labels.get(item.name, place)
            passed = plain[min(place, target) : max(place, target)]
            if any(isinstance(x, c_ast.Decl | c_ast.Typedef) for x in passed):
                raise line_of(jump).refusal(f"{quoted(jump)} jumps over a declaration; declare it before the jump")
            place = target
        else:
            place += 1
        if place in ran:
            raise line_of(jump).refusal(f"{quoted(jump)} repeats code or leaves its block; use for loops instead")
    return [item for item in ran.values() if not isinstance(item, c_ast.Goto)]


class _Reader:
    def __init__(self) -> None:
        self.scope = Scope()
        self.parameters: list[Variable | None] = []

    def program(self, trail: list[Any], siblings: list[Any]) -> Program:
        constants: list[Assign] = []
        for node in trail:
            for earlier in siblings[: siblings.index(node)]:
                constants += self.declaration(earlier, in_nest=False)
            if isinstance(node, c_ast.FuncDef) and node.decl.type.args:
                for parameter in node.decl.type.args.params:
                    self.declaration(parameter, in_nest=False)
                self.parameters = [self.scope.variables.get(getattr(x, "name", "")) for x in node.decl.type.args.params]
            following, siblings = siblings[siblings.index(node) + 1 :], list(node)
        line = line_of(trail[-1])
        ends = [n for n, node in enumerate(following) if _is_pragma(node, "endscop")]
        if not ends:
            raise line.refusal("no #pragma endscop in the same block; put one after the loop nest")
        nest = _in_running_order(following[: ends[0]])
        return Program((*constants, *(s for node in nest for s in self.statement(node))), line)

    def declaration(self, node: Any, *, in_nest: bool) -> list[Assign]:
        """Outside the nest, only a constant keeps its initial value."""
        if not isinstance(node, c_ast.Decl | c_ast.Typedef):
            return []
        assigned = list(self.enumerators(node))
        variable = self.scope.declare(node)
        if variable is None or node.init is None:
            return assigned
        if in_nest and (variable.shape or "static" in node.storage):
            raise variable.line.refusal(f"{variable.name} is storage of the nest's own; use a plain scalar")
        if in_nest:
            assigned.append(Assign(Read(variable), self.scope.expression(node.init), variable.line))
        elif "const" in node.quals and not variable.shape:
            # An array may have changed between here and the nest.
            value = self.scope.constant(node.init)
            assigned += [] if "[" in quoted(node.init) else [Assign(Read(variable), value, variable.line)]
        return assigned

    def enumerators(self, node: Any) -> Iterator[Assign]:
        while isinstance(node, c_ast.Decl | c_ast.Typedef | c_ast.TypeDecl):
            node = node.type
        value: Expression = 0
        for entry in node.values if isinstance(node, c_ast.Enum) and node.values else ():
            value = self.scope.constant(entry.value) if entry.value else value
            variable = self.scope.variables[entry.name] = Variable(entry.name, INT32, line_of(entry))
            yield Assign(Read(variable), value, variable.line)
            value = Operation("+", Read(variable), 1)

    @contextmanager
    def block(self) -> Iterator[None]:
        outer = self.scope.variables
        self.scope.variables = outer.new_child()
        yield
        self.scope.variables = outer

    def statement(self, node: Any) -> list[Statement]:
        match node:
            case c_ast.Pragma() | c_ast.EmptyStatement():
                return []
            case c_ast.Label():
                return self.statement(node.stmt)
            case c_ast.Compound():
                with self.block():
                    return [statement for item in _items(node) for statement in self.statement(item)]
            case c_ast.Decl() | c_ast.Typedef():
                return [*self.declaration(node, in_nest=True)]
            case c_ast.For():
                with self.block():
                    return [self.loop(node)]
            case c_ast.Assignment() | c_ast.UnaryOp(op="++" | "p++" | "--" | "p--"):
                return [self.assignment(node)]
            case c_ast.If(iffalse=None):
                return [If(self.scope.expression(node.cond), tuple(self.statement(node.iftrue)), line_of(node))]
            case c_ast.If():
                raise line_of(node).refusal(f"an else is not systolic; {IF_FORM}")
            case c_ast.FuncCall(name=c_ast.ID(name="memset" | "memcpy")):
                return [self.whole_array(node)]
        raise line_of(node).refusal(f"{quoted(node)} is not affine; the nest may hold only for loops and assignments")

    def assignment(self, node: Any) -> Assign:
        if isinstance(node, c_ast.UnaryOp):
            target = self.scope.read(node.expr)
            return Assign(target, Operation(node.op[-1], target, 1), line_of(node))
        target, value = self.scope.read(node.lvalue), self.scope.expression(node.rvalue)
        return Assign(target, value if node.op == "=" else Operation(node.op[:-1], target, value), line_of(node))

    def loop(self, node: Any) -> Loop:
        line = line_of(node)
        starts = node.init.decls if isinstance(node.init, c_ast.DeclList) else [node.init]
        if not all(isinstance(part, c_ast.Decl | c_ast.Assignment) for part in starts):
            raise line.refusal(f"this loop does not start one index; {_LOOP_FORM}")
        match [statement for part in starts for statement in self.statement(part)]:
            case [Assign(Read(index, ()), start)] if not index.type.is_float:
                pass
            case _:
                raise line.refusal(f"this loop does not start one integer index; {_LOOP_FORM}")
        condition = self.scope.expression(node.cond) if node.cond else None
        if not isinstance(condition, Operation) or condition.operator not in ("<", "<=", ">", ">=", "!="):
            raise line.refusal(f"this loop's condition is not one comparison; {_LOOP_FORM}")
        own = Read(index)
        step: Expression
        match self.statement(node.next) if node.next else None:
            case [Assign(target, Operation("+", left, right))] if target == own and own in (left, right):
                step = right if left == own else left
            case [Assign(target, Operation("-", left, right))] if target == own == left:
                step = Operation("-", 0, right)
            case _:
                raise line.refusal(f"this loop does not add a constant to {index.name}, so is not affine; {_LOOP_FORM}")
        with self.block():
            return Loop(index, start, condition, step, tuple(self.loop_body(_items(node.stmt))), line)

    def loop_body(self, items: list[Any]) -> list[Statement]:
        statements: list[Statement] = []
        for n, item in enumerate(items):
            match item:
                case c_ast.If(iffalse=None) if [type(x) for x in _items(item.iftrue)] == [c_ast.Continue]:
                    test = negated(self.scope.expression(item.cond))
                    return [*statements, If(test, tuple(self.loop_body(items[n + 1 :])), line_of(item))]
            statements += self.statement(item)
        return statements

    def whole_array(self, node: Any) -> Statement:
        line, array, source, measured = line_of(node), None, None, None
        match node.name.name, *(node.args or ()):
            case "memset", c_ast.ID(name=to), c_ast.Constant(value="0"), c_ast.UnaryOp(
                op="sizeof", expr=c_ast.ID(name=of)
            ):
                array, measured = map(self.scope.variables.get, (to, of))
            case "memcpy", c_ast.ID(name=to), c_ast.ID(name=name), c_ast.UnaryOp(op="sizeof", expr=c_ast.ID(name=of)):
                if source := self.scope.variables.get(name):
                    array, measured = map(self.scope.variables.get, (to, of))
        if measured and measured in self.parameters:
            raise line.refusal(f"{measured.name} is a parameter, so its sizeof is a pointer's; write this as loops")
        if array and array.shape and measured and measured in (array, source) and (loops := fill(array, source, line)):
            return loops
        raise line.refusal(
            "only memset(C, 0, sizeof C) and memcpy(C, B, sizeof C) of whole, like arrays are understood; write loops"
        )
