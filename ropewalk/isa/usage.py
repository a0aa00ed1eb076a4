"""Legal words that make bad programs."""

from collections.abc import Mapping

from ropewalk.base.errors import InputError
from ropewalk.isa.instruction import CSR_AT, ICD, TIM, Instruction, register_name
from ropewalk.isa.jumps import Code, Jump
from ropewalk.isa.linker import Listing
from ropewalk.isa.machine import LEAST_TIMER, Kind

# The all-zero NOP, and the start-up code of cores whose $00 and $01 are not wired.
_HARMLESS = (0x00000000, 0x00200000, 0x00140000, 0x012FFFFF, 0x01140FFF)


def check_usage(listing: Listing, code: Code, jumps: Mapping[int, Jump]) -> None:
    long_timer = False
    writes_code = any(instruction and instruction.csr == ICD for instruction in code)
    for index, (word, instruction) in enumerate(zip(listing.words, code, strict=True)):
        if instruction and instruction.csr == TIM and instruction.mnemonic == "CHI":
            long_timer = instruction.operands[1].bits != 0
        if instruction is None:
            fault: str | None = f"0x{word:08X} is no instruction; correct it"
        elif index in jumps:
            fault = _jump_fault(instruction, jumps[index], len(listing.words), writes_code)
        else:
            fault = None if word in _HARMLESS else _write_fault(instruction, long_timer)
        if fault:
            raise InputError(f"{listing.places[index]}: {fault}, or encode it as it is with --unchecked")


def _jump_fault(instruction: Instruction, jump: Jump, length: int, writes_code: bool) -> str | None:
    if instruction.flag != "P":
        return "a write to PTR is a jump, which needs the flag P; give it that flag"
    if jump.target is not None and (jump.target < 0 or (jump.target > length and not writes_code)):
        return f"the jump leads to address {jump.target}, outside the program's {length} words; name a label"
    return None


def _write_fault(instruction: Instruction, long_timer: bool) -> str | None:
    if instruction.register in (0, 1):
        return f"{register_name(instruction.register)} is a constant and cannot be written; use a register from $02 up"
    csr = CSR_AT.get(instruction.csr) if instruction.csr is not None else None
    if csr is None:
        return None
    if csr.kind is Kind.READ_ONLY:
        return f"{csr.name} is read-only; write another CSR"
    if instruction.mnemonic == "SFS" and csr.kind is not Kind.SUBFILE:
        return f"{csr.name} is no sub-file, so SFS has nothing to select; name a sub-file"
    if csr.address == TIM and (count := _loaded(instruction, long_timer)) is not None and count < LEAST_TIMER:
        return f"the timer counts at least {LEAST_TIMER} cycles, not {count}; wait with NOPs"
    return None


def _loaded(instruction: Instruction, high_bits: bool) -> int | None:
    """The constant that an instruction loads into a numeric CSR."""
    if instruction.mnemonic == "CLO" and not high_bits:
        return instruction.operands[1].bits
    if instruction.mnemonic == "AMK" and (instruction.operands[1].constant or 0) & 3 == 2:
        return instruction.operands[2].constant
    return None
