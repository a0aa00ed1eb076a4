"""Builds one function's blocks, and keeps each Python variable's SSA value on the way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from xdsl.ir import Block, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from ropewalk.base.errors import InputError
from ropewalk.isa.arithmetic import evaluate
from ropewalk.isa.compiler.dialect import UNALLOCATED, BranchOp, ComputeOp, ConstantOp, JumpOp, RtmqOp, number
from ropewalk.isa.compiler.scope import Module
from ropewalk.isa.compiler.timed import Timed
from ropewalk.isa.instruction import WORD_MASK, signed

# All but the SSA value are known while compiling.
Value = SSAValue | int | str | Timed
Op = TypeVar("Op", bound=RtmqOp)


class Edge(NamedTuple):
    """A path that has yet to lead somewhere: its last block, and the variables that are set on it."""

    block: Block
    variables: dict[str, Value]


@dataclass
class Builder:
    module: Module
    # Names that the function assigns anywhere.
    own_names: set[str]
    region: Region = field(default_factory=Region)
    # None where no path leads.
    block: Block | None = None
    variables: dict[str, Value] = field(default_factory=dict)
    # Values that straight code has fixed, which can then size a timed block.
    known: dict[SSAValue, int] = field(default_factory=dict)

    def add(self, op: Op, block: Block | None = None) -> Op:
        block = self.block if block is None else block
        assert block is not None
        self.module.spend(1 + len(op.operands))
        op.attributes["line"] = number(self.module.line)
        try:
            op.verify_()
        except VerifyException as error:
            raise InputError(str(error)) from None
        block.add_op(op)
        return op

    def register(self, value: Value) -> SSAValue:
        if isinstance(value, SSAValue):
            return value
        if not isinstance(value, int):
            what = "text" if isinstance(value, str) else "a timed block"
            raise InputError(f"{what} stands where a number is needed; give an integer")
        if not -(1 << 31) <= value <= WORD_MASK:
            raise InputError("the constant does not fit in 32 bits; give -2147483648 to 4294967295")
        result = self.add(ConstantOp.of(value)).result
        self.known[result] = signed(value)
        return result

    def fixed(self, value: Value) -> int | None:
        if isinstance(value, SSAValue):
            return self.known.get(value)
        return value if isinstance(value, int) else None

    def constant(self, value: Value, what: str) -> int:
        if (result := self.fixed(value)) is None:
            raise InputError(f"{what} must be an integer that is known while compiling; give a constant")
        return int(result)

    def compute(self, mnemonic: str, a: Value, b: Value) -> SSAValue:
        x, y = self.register(a), self.register(b)
        result = self.add(ComputeOp.of(mnemonic, x, y)).result
        value = evaluate(mnemonic, self.known[x], self.known[y]) if x in self.known and y in self.known else None
        if value is not None:
            self.known[result] = signed(value)
        return result

    def enter(self, block: Block, variables: dict[str, Value]) -> None:
        """Blocks are laid out in the order in which they are entered."""
        if block.parent is None:
            self.region.add_block(block)
        self.block, self.variables = block, variables

    def leave(self) -> list[Edge]:
        block, self.block = self.block, None
        return [] if block is None else [Edge(block, self.variables)]

    def branch(self, condition: SSAValue) -> tuple[list[Edge], list[Edge]]:
        """The path on which `condition` is -1 and the jump taken, then the other."""
        taken, untaken = Block(), Block()
        self.add(BranchOp(operands=[condition], successors=[taken, untaken]))
        self.block = None
        self.module.spend(len(self.variables) // 16)
        return [Edge(taken, dict(self.variables))], [Edge(untaken, dict(self.variables))]

    def join(self, edges: Sequence[Edge]) -> None:
        """Goes on where the paths meet. A variable stays set only if it is on all of them."""
        if len(edges) < 2:
            self.block = None
            for edge in edges:
                self.enter(*edge)
            return
        first = edges[0].variables
        same = {name for name, value in first.items() if all(edge.variables.get(name) == value for edge in edges)}
        names = [name for name in first if name not in same and all(_is_number(edge, name) for edge in edges)]
        self.start(edges, names, {name: value for name, value in first.items() if name in same})

    def start_loop(self, changed: Iterable[str]) -> tuple[Block, list[str]]:
        """Opens a loop's first block, whose arguments are the variables that the loop changes."""
        (edge,), changed = self.leave(), set(changed)
        names = [name for name in edge.variables if name in changed and _is_number(edge, name)]
        kept = {name: value for name, value in edge.variables.items() if name not in changed}
        return self.start([edge], names, kept), names

    def start(self, edges: Sequence[Edge], names: list[str], kept: dict[str, Value]) -> Block:
        block = Block(arg_types=[UNALLOCATED] * len(names))
        self.jump(edges, block, names)
        self.enter(block, kept | dict(zip(names, block.args, strict=True)))
        return block

    def jump(self, edges: Sequence[Edge], target: Block, names: list[str]) -> None:
        for edge in edges:
            self.enter(*edge)
            if unset := [name for name in names if not _is_number(edge, name)]:
                raise InputError(f"{unset[0]} is a number before this loop, but not after a turn; use two names")
            self.add(JumpOp(operands=[[self.register(edge.variables[name]) for name in names]], successors=[target]))
        self.block = None


def _is_number(edge: Edge, name: str) -> bool:
    return isinstance(edge.variables.get(name), SSAValue | int)
