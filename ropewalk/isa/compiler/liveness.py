"""Which of a function's values are alive together, and which must outlive a call or inline assembly."""

from dataclasses import dataclass, field

from xdsl.ir import Block, Operation, SSAValue

from ropewalk.isa.compiler.dialect import AssemblyOp, CallOp, FunctionOp
from ropewalk.isa.compiler.errors import LineError

# An instruction can name this many registers.
REGISTER_NAMES = 256


@dataclass
class Conflicts:
    # For each value that needs a register, those that are alive while it is.
    rivals: dict[SSAValue, set[SSAValue]]
    framed: set[SSAValue] = field(default_factory=set)
    kept_across: dict[CallOp, set[SSAValue]] = field(default_factory=dict)

    def define(self, values: set[SSAValue], alive: set[SSAValue]) -> None:
        for value in values:
            for other in (alive | values) - {value}:
                self.rivals[value].add(other)
                self.rivals[other].add(value)


def find_conflicts(function: FunctionOp, values: list[SSAValue]) -> Conflicts:
    needy = set(values)
    conflicts = Conflicts({value: set() for value in values})
    for block, alive in _alive_at_ends(function, needy).items():
        for op in reversed(block.ops):
            results, operands = needy.intersection(op.results), needy.intersection(op.operands)
            alive -= results
            if isinstance(op, CallOp):
                conflicts.kept_across[op] = set(alive)
                conflicts.framed |= alive
            if isinstance(op, AssemblyOp):
                # Its lines may use any temporary, and write the result before they read an input.
                alive |= operands
                conflicts.framed |= alive | results
            conflicts.define(results, alive)
            alive |= operands
            if len(alive) > REGISTER_NAMES:
                raise too_many(op)
        conflicts.define(set(block.args), alive)
    return conflicts


def too_many(op: Operation | Block) -> LineError:
    return LineError(op, "more values are alive here than there are registers; keep some in data memory with store")


def _alive_at_ends(function: FunctionOp, values: set[SSAValue]) -> dict[Block, set[SSAValue]]:
    at_end: dict[Block, set[SSAValue]] = {block: set() for block in function.body.blocks}
    for value in values:
        home = value.owner if isinstance(value.owner, Block) else value.owner.parent
        waiting = [use.operation.parent for use in value.uses]
        while waiting:
            block = waiting.pop()
            for use in block.uses if block is not None and block is not home else ():
                earlier = use.operation.parent
                if earlier is not None and value not in at_end[earlier]:
                    at_end[earlier].add(value)
                    waiting.append(earlier)
                    if len(at_end[earlier]) > REGISTER_NAMES:
                        raise too_many(earlier)
    return at_end
