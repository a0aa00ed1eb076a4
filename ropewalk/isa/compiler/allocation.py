"""Register allocation: colours each function's values with temporaries first, then with its frame."""

from collections import defaultdict
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ropewalk.isa.compiler.dialect import (
    CallOp,
    ComputeOp,
    FunctionOp,
    JumpOp,
    RegisterType,
    ReturnOp,
    WriteOp,
    constant_of,
    functions,
    number,
)
from ropewalk.isa.compiler.errors import LineError
from ropewalk.isa.compiler.immediates import as_byte
from ropewalk.isa.compiler.liveness import REGISTER_NAMES, find_conflicts, too_many
from ropewalk.isa.instruction import PRODUCTS, QUOTIENTS
from ropewalk.isa.linker import SCRATCH
from ropewalk.isa.machine import WINDOW

_TEMPORARIES = range(2, SCRATCH)


@dataclass(frozen=True)
class AllocateRegisters(ModulePass):
    """`registers`: the size of the register file."""

    name = "rtmq-allocate-registers"
    registers: int = REGISTER_NAMES

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        sizes = {function: _allocate(function, min(self.registers, REGISTER_NAMES)) for function in functions(op)}
        _check_depth(sizes, self.registers)


def _is_immediate(value: SSAValue) -> bool:
    """Whether every use can take the value as part of an instruction, or load it for itself."""
    constant = constant_of(value)
    if constant is None:
        return False
    for use in value.uses:
        op = use.operation
        if isinstance(op, ComputeOp):
            if not as_byte(constant) or (use.index == 0 and op.mnemonic.data in PRODUCTS + QUOTIENTS):
                return False
        elif isinstance(op, WriteOp):
            if use.index or (not as_byte(constant) and (op.add or op.mask is not None or op.variable_mask)):
                return False
        elif not isinstance(op, JumpOp | CallOp | ReturnOp):
            return False
    return True


def _allocate(function: FunctionOp, limit: int) -> int:
    """Gives the entry after the last one that the function uses."""
    values: list[SSAValue] = []
    for block in function.body.blocks:
        values += [*block.args, *(result for op in block.ops for result in op.results if not _is_immediate(result))]
    conflicts = find_conflicts(function, values)
    partners: dict[SSAValue, list[SSAValue]] = defaultdict(list)
    for op in function.body.walk():
        if isinstance(op, JumpOp):
            for given, taker in zip(op.arguments, op.target.args, strict=True):
                partners[given].append(taker)
                partners[taker].append(given)
    chosen: dict[SSAValue, int] = {}
    # What calls must keep goes first, for small frames; a shared register saves a jump its move.
    for value in sorted(values, key=lambda value: value not in conflicts.framed):
        taken = {chosen.get(rival) for rival in conflicts.rivals[value]}
        wanted = [chosen[partner] for partner in partners[value] if partner in chosen]
        least = WINDOW if value in conflicts.framed else 0
        options = (each for group in (wanted, _TEMPORARIES, range(WINDOW, limit)) for each in group)
        register = next((each for each in options if each >= least and each not in taken), None)
        if register is None:
            raise too_many(value.owner)
        chosen[value] = register
    for call, kept in conflicts.kept_across.items():
        call.properties["frame"] = number(max((chosen[value] + 1 - WINDOW for value in kept), default=0))
    for value, register in chosen.items():
        Rewriter.replace_value_with_new_type(value, RegisterType(register))
    return max([WINDOW, *(register + 1 for register in chosen.values())])


def _check_depth(sizes: dict[FunctionOp, int], registers: int) -> None:
    """Frames along any chain of calls must fit. Recursion counts once, as only a run tells its depth."""
    named = {function.label.data: function for function in sizes if function.label}
    needs: dict[FunctionOp, int] = {}

    def need(function: FunctionOp) -> int:
        if function not in needs:
            needs[function] = deepest = sizes[function]
            for op in function.body.walk():
                if isinstance(op, CallOp) and op.frame is not None and op.callee.data in named:
                    deepest = max(deepest, op.frame.value.data + need(named[op.callee.data]))
                    if deepest > registers:
                        raise LineError(
                            op, f"this call's frames need more than {registers} registers; keep fewer values"
                        )
            needs[function] = deepest
        return needs[function]

    for function in sizes:
        need(function)
