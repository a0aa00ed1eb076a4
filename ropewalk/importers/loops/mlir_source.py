"""Reads the `affine.for` nest of an MLIR function. Each SSA value becomes a scalar, assigned once."""

import re
from collections.abc import Sequence
from functools import partial, reduce
from itertools import chain, count
from pathlib import Path
from string import ascii_uppercase

from xdsl import ir
from xdsl.dialects import affine, arith, builtin, cf, func, memref
from xdsl.ir.affine import AffineBinaryOpExpr, AffineConstantExpr, AffineDimExpr, AffineExpr, AffineMap, AffineSymExpr
from xdsl.rewriter import InsertPoint, Rewriter

from ropewalk import dtypes
from ropewalk.base.errors import InputError
from ropewalk.dtypes import ElementType
from ropewalk.importers.loops.mlir_parser import LOWERING, IfOp, parse
from ropewalk.importers.loops.program import (
    F64,
    IF_FORM,
    INT64,
    UINT32,
    Assign,
    Convert,
    Expression,
    If,
    Line,
    Loop,
    Operation,
    Program,
    Read,
    Statement,
    Unknown,
    Variable,
    fill,
    number,
    unused_name,
)

_SIGNED = {"i4": dtypes.INT4, "i8": dtypes.INT8, "i16": dtypes.INT16, "i32": dtypes.INT32, "i64": INT64}
_UNSIGNED = {"i8": dtypes.UINT8, "i16": dtypes.UINT16, "i32": UINT32}
_TYPES = _SIGNED | {"index": INT64} | {x.name: x for x in (dtypes.F16, dtypes.BF16, dtypes.F32, F64)}
_OPERATORS = {"addi": "+", "addf": "+", "muli": "*", "mulf": "*", "subi": "-", "subf": "-", "divsi": "/", "remsi": "%"}
_CONVERSIONS = ("extsi", "extf", "trunci", "truncf", "index_cast", "sitofp", "fptosi")
_AFFINE = {"Add": "+", "Mul": "*", "Mod": "mod", "FloorDiv": "floordiv", "CeilDiv": "ceildiv"}
_STORAGE = ("memref.alloc", "memref.alloca", "memref.get_global")
_NO_EFFECT = ("affine.yield", "func.return", "memref.dealloc")


def read_mlir(path: Path) -> Program:
    module, lines = parse(path)
    nests = [op for op in module.walk() if isinstance(op, affine.ForOp)]
    homes = list(dict.fromkeys(op.parent_op() for op in nests if isinstance(op.parent_op(), func.FuncOp)))
    if len(homes) > 1 and homes[1]:
        raise lines[homes[1]].refusal("a second function with loops; a config holds one nest, so keep one")
    if not nests:
        raise InputError(f"{path}: no affine.for; {LOWERING}")
    home = homes[0] if homes and homes[0] else module
    return _Reader(lines, lines.get(home, lines[nests[0]])).program(home)


class _Reader:
    def __init__(self, lines: dict[ir.Operation, Line], start: Line) -> None:
        self.lines, self.line = lines, start
        self.variables: dict[ir.SSAValue, Variable] = {}
        self.globals: dict[str, Variable] = {}
        self.indices: list[str] = []
        self.names: set[str] = set()
        self.renamed: list[str] = []
        self.order: dict[ir.Operation, int] = {}

    def program(self, home: ir.Operation) -> Program:
        start, first = self.line, self.straightened(home.regions[0])
        self.names = {x.name_hint or "" for op in home.walk() for x in (*op.operands, *op.results)}
        self.order = {op: n for n, op in enumerate(home.walk())}
        for argument in first.args:
            if argument.uses:
                self.variable(argument)
        body = self.block(first)
        return Program(tuple(body), start, (", ".join(self.renamed),) if self.renamed else ())

    def straightened(self, region: ir.Region) -> ir.Block:
        """Joins the blocks that `cf.br` leads through, and drops those that it never reaches."""
        first = region.blocks[0]
        while isinstance(jump := first.last_op, cf.BranchOp):
            line, target, arguments = self.lines.get(jump, self.line), jump.successor, tuple(jump.arguments)
            if target is first or target.parent is not region:
                raise line.refusal(f"this cf.br repeats code, which is not affine; {LOWERING}")
            if jump.arguments.types != target.arg_types:
                raise line.refusal("this cf.br does not pass the arguments that its block takes; correct it")
            Rewriter.erase_op(jump)
            Rewriter.inline_block(target, InsertPoint.at_end(first), arguments)
        for unreached in list(region.blocks)[1:]:
            region.erase_block(unreached, safe_erase=False)
        return first

    def block(self, block: ir.Block) -> list[Statement]:
        return [statement for op in block.ops for statement in self.operation(op)]

    def operation(self, op: ir.Operation) -> list[Statement]:
        line = self.line = self.lines.get(op, self.line)
        match op:
            case affine.ForOp():
                return self.loop(op)
            case IfOp():
                return self.branch(op)
            case affine.StoreOp() | memref.StoreOp():
                return [Assign(self.element(op), self.read(op.value), line)]
            case memref.GetGlobalOp():
                name = op.name_.root_reference.data
                op.memref.name_hint = re.sub(r"\W|^(?=\d)", "_", name, flags=re.A)
                self.globals[name] = self.variables[op.memref] = self.globals.get(name) or self.variable(op.memref)
                return []
            case memref.CopyOp() if self.is_move(op):
                self.variables[op.destination] = self.variable(op.source)
                return []
            case memref.CopyOp() if loops := fill(self.variable(op.destination), self.variable(op.source), line):
                return [loops]
            case memref.CastOp() if all(use.operation.name in _NO_EFFECT for use in op.dest.uses):
                return []
        if op.name in _NO_EFFECT or op.name in _STORAGE or isinstance(op, memref.GlobalOp):
            return []
        value = self.result(op)
        return [Assign(self.read(op.results[0]), value, line)]

    def is_move(self, copy: memref.CopyOp) -> bool:
        """Bufferization copies a buffer that is done with into a fresh one; the two are one tensor."""
        before, after = (
            [self.order[use.operation] for use in value.uses if use.operation.name != "memref.dealloc"]
            for value in (copy.source, copy.destination)
        )
        is_fresh = isinstance(copy.destination.owner, memref.AllocOp | ir.Block)
        return is_fresh and not self.indices and max(before) == min(after)

    def result(self, op: ir.Operation) -> Expression:
        name = op.op_name.data if isinstance(op, builtin.UnregisteredOp) else op.name
        kind = op.name.removeprefix("arith.")
        match op:
            case affine.LoadOp() | memref.LoadOp():
                return self.element(op)
            case affine.ApplyOp():
                return self.apply(op.map.data, op.operands)[0]
            case arith.ConstantOp(value=builtin.IntegerAttr() as constant):
                return int(constant.value.data)
            case arith.ConstantOp(value=builtin.FloatAttr() as constant):
                return number(constant.value.data)
            case memref.DimOp() if isinstance(axis := op.index.owner, arith.ConstantOp):
                sizes = dict[Expression, Expression | None](enumerate(self.variable(op.source).shape))
                return sizes.get(self.result(axis)) or Unknown("a memref's size is dynamic; give it static sizes")
            case arith.ExtUIOp() if unsigned := _UNSIGNED.get(str(op.input.type)):
                # MLIR's integers have no sign: how a loaded value is widened tells the tensor's.
                if isinstance(load := op.input.owner, affine.LoadOp | memref.LoadOp):
                    self.variable(load.memref).type = self.variable(op.input).type = unsigned
                return Convert(unsigned, self.read(op.input))
        if kind in _OPERATORS:
            return Operation(_OPERATORS[kind], *map(self.read, op.operands))
        if kind in _CONVERSIONS:
            return Convert(self.type(op.operands[0].type), self.read(op.operands[0]))
        if name in ("llvm.mlir.undef", "ub.poison"):
            return Unknown("the sum starts from an undefined value; start it from 0")
        raise self.line.refusal(f"{name} is no part of an affine sum of products; remove it, or {LOWERING}")

    def loop(self, op: affine.ForOp) -> list[Statement]:
        line, block = self.line, op.body.block
        starts = self.apply(op.lowerBoundMap.data, op.lowerBoundOperands)
        stops = self.apply(op.upperBoundMap.data, op.upperBoundOperands)
        if len(starts) != 1 or len(stops) != 1:
            raise line.refusal("this loop's bound is a min or a max; the nest must be a box, so import it untiled")
        letters = (x for x in chain("ijklmnpq", (f"i{n}" for n in count())) if x not in {*self.indices, *self.names})
        index = self.variables[block.args[0]] = Variable(_own_name(block.args[0]) or next(letters), INT64, line)
        carried = [self.read(argument) for argument in block.args[1:]]
        before = [Assign(x, self.read(first), line) for x, first in zip(carried, op.inits, strict=True)]
        self.indices.append(index.name)
        body = self.region(op.body, op)
        self.indices.pop()

        # All the yields happen at once, so they go by way of the results.
        results = [self.read(result) for result in op.results]
        body += [Assign(x, value, self.line) for x, value in zip(carried, results, strict=True)]
        loop = Loop(index, starts[0], Operation("<", Read(index), stops[0]), op.step.value.data, tuple(body), line)
        return [*before, loop, *(Assign(x, value, line) for x, value in zip(results, carried, strict=True))]

    def branch(self, op: IfOp) -> list[Statement]:
        line, condition = self.line, op.condition.data
        if not all(isinstance(x, arith.ConstantOp | affine.YieldOp) for x in op.else_region.walk()):
            raise line.refusal(f"an else may only yield 0 or the sum so far; {IF_FORM}")
        # xdsl moves all of a constraint to its left side.
        sides = AffineMap(condition.num_dims, condition.num_symbols, tuple(x.lhs for x in condition.constraints))
        pairs = zip(condition.constraints, self.apply(sides, op.args), strict=True)
        tests = [Operation(x.kind.value, side, 0) for x, side in pairs] or [Operation(">=", 0, 0)]
        otherwise, body = self.region(op.else_region, op), self.region(op.then_region, op)
        return [*otherwise, If(reduce(partial(Operation, "&&"), tests), tuple(body), line)]

    def region(self, region: ir.Region, op: ir.Operation) -> list[Statement]:
        """Its statements, and then those that give what it yields to the results of `op`."""
        body = [statement for block in region.blocks for statement in self.block(block)]
        last = region.last_block and region.last_block.last_op
        yielded = last.operands if isinstance(last, affine.YieldOp) else ()
        if len(yielded) != len(op.results):
            raise self.lines[op].refusal(f"this {op.name} does not yield one value for each of its results; correct it")
        return body + [Assign(self.read(x), self.read(y), self.line) for x, y in zip(op.results, yielded, strict=True)]

    def element(self, op: affine.LoadOp | affine.StoreOp | memref.LoadOp | memref.StoreOp) -> Read:
        array = self.variable(op.memref)
        mapped = isinstance(op, affine.LoadOp | affine.StoreOp) and self.apply(op.map.data, op.indices)
        subscripts = mapped or tuple(map(self.read, op.indices))
        if array.shape and len(subscripts) != len(array.shape):
            raise self.line.refusal(f"{array.name} has {len(array.shape)} dimensions; give a subscript for each")
        return Read(array, subscripts if array.shape else ())

    def apply(self, function: AffineMap, operands: Sequence[ir.SSAValue]) -> tuple[Expression, ...]:
        def convert(node: AffineExpr) -> Expression:
            match node:
                case AffineDimExpr():
                    return self.read(operands[node.position])
                case AffineSymExpr():
                    return self.read(operands[function.num_dims + node.position])
                case AffineBinaryOpExpr():
                    return Operation(_AFFINE[node.kind.name], convert(node.lhs), convert(node.rhs))
            assert isinstance(node, AffineConstantExpr)
            return node.value

        return tuple(map(convert, function.results))

    def read(self, value: ir.SSAValue) -> Read:
        return Read(self.variable(value))

    def variable(self, value: ir.SSAValue) -> Variable:
        if value not in self.variables:
            name, kind = f"%{value.name_hint}" if value.name_hint else "a value", value.type
            shape: tuple[int | None, ...] = ()
            if isinstance(kind, builtin.MemRefType):
                # Polygeist keeps a scalar of C's in a memref of one element.
                if not (isinstance(value.owner, memref.AllocaOp) and set(kind.get_shape()) <= {1}):
                    shape = tuple(size if size > 0 else None for size in kind.get_shape())
                name, kind = self.tensor_name(value) if shape else name, kind.element_type
            self.variables[value] = Variable(name, self.type(kind), self.line, shape)
        return self.variables[value]

    def tensor_name(self, value: ir.SSAValue) -> str:
        taken = {variable.name for variable in self.variables.values() if variable.shape}
        letter = next((x for x in ascii_uppercase if x not in taken | self.names), "T")
        name = unused_name(_own_name(value) or letter, taken)
        if name != value.name_hint and isinstance(value, ir.BlockArgument):
            self.renamed.append(f"{name} is argument {value.index}")
        return name

    def type(self, kind: ir.Attribute) -> ElementType:
        if str(kind) not in _TYPES:
            raise self.line.refusal(f"no array computes in {kind}; use memrefs of i4, i8, i16, i32, f16, bf16 or f32")
        return _TYPES[str(kind)]


def _own_name(value: ir.SSAValue) -> str | None:
    """The name that a person gave the value; a printer's %arg3 or %alloc says nothing."""
    hint = value.name_hint or ""
    return None if re.fullmatch(r"(arg|alloca?)?\d*", hint) else re.sub(r"\W", "_", hint)
