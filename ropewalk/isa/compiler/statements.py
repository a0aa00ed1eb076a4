"""Assignments, if, loops and returns."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field

from xdsl.ir import SSAValue

from ropewalk.base.errors import InputError
from ropewalk.isa.compiler.builder import Builder, Edge, Value
from ropewalk.isa.compiler.dialect import ReturnOp
from ropewalk.isa.compiler.expressions import call, condition, value_of
from ropewalk.isa.compiler.operators import EXACT, binary, check_signed
from ropewalk.isa.compiler.scope import assigned, unsupported


@dataclass
class _Loop:
    breaks: list[Edge] = field(default_factory=list)
    continues: list[Edge] = field(default_factory=list)


class Statements:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.loops: list[_Loop] = []

    def run(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            if self.builder.block is not None:
                self.builder.module.line = node.lineno
                self._statement(node)

    def give(self, values: Sequence[Value]) -> None:
        builder = self.builder
        link = builder.region.blocks[0].args[0]
        builder.add(ReturnOp(operands=[link, [builder.register(value) for value in values]]))
        builder.leave()

    def _statement(self, node: ast.stmt) -> None:
        builder = self.builder
        match node:
            case ast.Pass() | ast.Expr(value=ast.Constant(value=str())):
                pass
            case ast.Expr(value=ast.Call() as called):
                call(builder, called, 0)
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Call() as called) if targets:
                self._assign(targets, call(builder, called, len(targets)))
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                self._assign(targets, [value_of(builder, value) for value in values])
            case ast.Assign(targets=targets, value=value):
                self._assign(targets, [value_of(builder, value)] * len(targets))
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign([target], [value_of(builder, value)])
            case ast.AugAssign(target=target, op=op, value=value) if type(op) in EXACT:
                self._assign([target], [binary(builder, op, value_of(builder, target), value_of(builder, value))])
            case ast.If():
                self._if(node)
            case ast.While():
                self._while(node)
            case ast.For(target=ast.Name(id=name), iter=ast.Call(func=ast.Name(id="range"), keywords=[]) as counted):
                self._for(node, name, [value_of(builder, bound) for bound in counted.args])
            case ast.Break():
                self.loops[-1].breaks += builder.leave()
            case ast.Continue():
                self.loops[-1].continues += builder.leave()
            case ast.Return():
                self.give([value_of(builder, value) for value in returned(node)])
            case _:
                raise unsupported(node)

    def _assign(self, targets: Sequence[ast.expr], values: Sequence[Value]) -> None:
        if len(targets) != len(values):
            raise InputError(f"{len(values)} values go to {len(targets)} names; make them agree")
        for target, value in zip(targets, values, strict=True):
            if not isinstance(target, ast.Name):
                raise unsupported(target)
            self.builder.variables[target.id] = self.builder.register(value) if isinstance(value, int) else value

    def _arm(self, edges: list[Edge], body: Sequence[ast.stmt]) -> list[Edge]:
        if not body:
            return edges
        self.builder.join(edges)
        self.run(body)
        return self.builder.leave()

    def _if(self, node: ast.If) -> None:
        holds, not_so = condition(self.builder, node.test)
        self.builder.join(self._arm(holds, node.body) + self._arm(not_so, node.orelse))

    def _turn(self, edges: list[Edge], node: ast.While | ast.For) -> tuple[list[Edge], list[Edge]]:
        """The paths that reach the end of a loop's body, and those that break out."""
        self.loops.append(_Loop())
        ends = self._arm(edges, node.body)
        loop = self.loops.pop()
        self.builder.module.line = node.lineno
        return ends + loop.continues, loop.breaks

    def _while(self, node: ast.While) -> None:
        head, names = self.builder.start_loop(assigned(node.body))
        holds, done = condition(self.builder, node.test)
        ends, breaks = self._turn(holds, node)
        self.builder.jump(ends, head, names)
        self.builder.join(self._arm(done, node.orelse) + breaks)

    def _for(self, node: ast.For, name: str, bounds: list[Value]) -> None:
        """Tests once before the first turn, and then at the end of each."""
        builder = self.builder
        if "range" in builder.own_names | builder.module.names | builder.module.functions.keys():
            raise InputError("range has been given another meaning; rename that variable or function")
        if not 1 <= len(bounds) <= 3:
            raise InputError("range takes a stop, or a start, a stop and perhaps a step; correct its arguments")
        check_signed(*bounds)
        start, stop = (builder.register(bound) for bound in ([0, *bounds] if len(bounds) == 1 else bounds[:2]))
        step = builder.constant(bounds[2], "the step of a range") if len(bounds) == 3 else 1
        if step == 0:
            raise InputError("the step of a range is 0; give another")
        empty = builder.compute("LSE", *((stop, start) if step > 0 else (start, stop)))
        skipped, entering = ([], builder.leave()) if builder.fixed(empty) == 0 else builder.branch(empty)
        builder.join(entering)
        counter = f"counter {len(self.loops)}"
        builder.variables[counter] = start
        head, names = builder.start_loop([counter, name, *assigned(node.body)])
        builder.variables[name] = count = builder.variables[counter]
        ends, breaks = self._turn(builder.leave(), node)
        builder.join(ends)
        done: list[Edge] = []
        if ends:
            again, done = builder.branch(self._count(counter, count, stop, step))
            builder.jump(again, head, names)
        builder.join(self._arm(done + skipped, node.orelse) + breaks)
        builder.variables.pop(counter, None)

    def _count(self, counter: str, count: Value, stop: SSAValue, step: int) -> SSAValue:
        """Steps the counter, and gives whether another turn follows."""
        builder = self.builder
        if abs(step) == 1:
            builder.variables[counter] = following = builder.compute("ADD", count, step)
            return builder.compute("NEQ", following, stop)
        # A longer step could wrap around, so the distance that is left decides.
        left = builder.compute("SUB", *((stop, count) if step > 0 else (count, stop)))
        builder.variables[counter] = builder.compute("ADD", count, step)
        return builder.compute("CSB", abs(step), left)


def returned(node: ast.Return) -> list[ast.expr]:
    match node.value:
        case None | ast.Constant(value=None):
            return []
        case ast.Tuple(elts=values):
            return values
        case value:
            return [value]
