"""Where a program's jumps lead, as far as its words tell."""

from collections.abc import Sequence
from typing import NamedTuple

from ropewalk.isa.instruction import LNK, Field, Instruction, signed

Code = Sequence[Instruction | None]
# A function copies LNK, and a far jump loads its offset, within this many words.
_REACH = 64


class Jump(NamedTuple):
    conditional: bool
    relative: bool
    # None where it is computed at run time.
    target: int | None
    # The word that holds the target's number: the jump itself, or a GLO before it.
    carrier: int
    calls: bool = False


def find_jumps(code: Code) -> dict[int, Jump]:
    jumps = {index: _direct(index, each) for index, each in enumerate(code) if each and each.jumps}
    landings = {jump.target for jump in jumps.values()}
    for index, jump in jumps.items():
        if jump.target is None:
            jump = _through_register(code, index, jump, landings)
        indirect = jump.target is None and not jump.relative
        jumps[index] = jump._replace(calls=not indirect and _reads_link(code, jump.target))
    return jumps


def _direct(index: int, instruction: Instruction) -> Jump:
    if instruction.mnemonic == "CLO":
        return Jump(False, False, instruction.operands[1].bits, index)
    _, mask, source = instruction.operands
    target = None if source.constant is None else signed(source.constant) + index * mask.may_add
    return Jump(mask.constant is None, mask.may_add, target, index)


def _through_register(code: Code, index: int, jump: Jump, landings: set[int | None]) -> Jump:
    """A jump through a register has a known target if the straight code before it loads a constant."""
    instruction = code[index]
    assert instruction
    source = instruction.operands[2]
    for earlier in reversed(range(max(index - _REACH, 0), index)):
        writer = code[earlier]
        if source.field is not Field.REGISTER or earlier + 1 in landings or writer is None or writer.jumps:
            break
        if writer.register == source.bits:
            if writer.mnemonic == "GLO":
                target = signed(writer.operands[1].bits, 20) + index * jump.relative
                return jump._replace(target=target, carrier=earlier)
            break
    return jump


def _reads_link(code: Code, start: int | None) -> bool:
    """Whether the code at `start` takes its return address, which makes a jump there a call."""
    if start is None or start < 0:
        return False
    for instruction in code[start : start + _REACH]:
        if instruction and (instruction.csr_read == LNK or instruction.jumps):
            return instruction.csr_read == LNK
    return False
