"""Constant folding. What it leaves unused is for dead-code removal."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ropewalk.isa.arithmetic import evaluate
from ropewalk.isa.compiler.dialect import (
    BranchOp,
    ComputeOp,
    ConstantOp,
    FunctionOp,
    JumpOp,
    WriteOp,
    constant_of,
    functions,
    jumps_to,
    number,
    reachable,
)
from ropewalk.isa.instruction import WORD_MASK

_COMMUTING = ("ADD", "AND", "BOR", "XOR", "PLO")
# Second operands that leave the first as it is, and those that are the result.
_NEUTRAL = {"ADD": 0, "SUB": 0, "BOR": 0, "XOR": 0, "SHL": 0, "SAR": 0, "AND": -1, "PLO": 1}
_ABSORBING = {"AND": 0, "PLO": 0, "BOR": -1}


@dataclass(frozen=True)
class FoldConstants(ModulePass):
    name = "rtmq-fold-constants"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            while _sweep(function):
                pass


def _sweep(function: FunctionOp) -> bool:
    """Whether anything was folded."""
    live, changed = reachable(function), False
    for block in function.body.blocks:
        # A branch that this sweep folded may have cut the block off.
        if block is not function.body.first_block and all(use.operation.parent not in live for use in block.uses):
            live.discard(block)
        if block in live:
            changed |= _fold_arguments(block, live)
            for op in list(block.ops):
                changed |= _fold(op)
    return changed


def _fold_arguments(block: Block, live: set[Block]) -> bool:
    """An argument that gets one value on every path is that value."""
    changed, jumps = False, [jump for jump in jumps_to(block) if jump.parent in live]
    for argument in block.args:
        values = {jump.arguments[argument.index] for jump in jumps} - {argument}
        constants = {constant_of(value) for value in values}
        if argument.first_use is None or len(constants) != 1:
            continue
        if (constant := constants.pop()) is not None:
            first, new = block.first_op, ConstantOp.of(constant)
            assert first
            new.attributes.update(first.attributes)
            block.insert_op_before(new, first)
            values = {new.result}
        if len(values) == 1:
            argument.replace_all_uses_with(values.pop())
            changed = True
    return changed


def _fold(op: Operation) -> bool:
    if isinstance(op, ComputeOp):
        return _fold_computation(op)
    if isinstance(op, BranchOp) and (holds := constant_of(op.condition)) is not None:
        return _replace(op, [JumpOp(operands=[[]], successors=[op.taken if holds else op.untaken])])
    if isinstance(op, WriteOp) and op.variable_mask and (mask := constant_of(op.variable_mask)) is not None:
        properties = op.properties | {"mask": number(mask & WORD_MASK)}
        return _replace(op, [WriteOp(operands=[op.value, None], properties=properties)])
    return False


def _fold_computation(op: ComputeOp) -> bool:
    mnemonic, a, b = op.mnemonic.data, op.a, op.b
    if mnemonic in _COMMUTING and constant_of(b) is None:
        a, b = b, a
    left, right = constant_of(a), constant_of(b)
    if right is None:
        return False
    if left is not None:
        value = evaluate(mnemonic, left, right)
        return value is not None and _replace(op, [ConstantOp.of(value)])
    if _NEUTRAL.get(mnemonic) == right or _ABSORBING.get(mnemonic) == right:
        return _replace(op, [], a if _NEUTRAL[mnemonic] == right else b)
    if mnemonic == "PLO" and right > 0 and right.bit_count() == 1:
        count = ConstantOp.of(right.bit_length() - 1)
        return _replace(op, [count, ComputeOp.of("SHL", a, count.result)])
    return False


def _replace(op: Operation, ops: list[Operation], value: SSAValue | None = None) -> bool:
    for each in ops:
        each.attributes.update(op.attributes)
    Rewriter.replace_op(op, ops, None if value is None else [value])
    return True
