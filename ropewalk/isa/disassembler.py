"""Words as assembly text, which assembles to the same words."""

from collections.abc import Iterable

from ropewalk.isa.instruction import (
    CSR_AT,
    Field,
    Instruction,
    Operand,
    csr_name,
    decode,
    register_name,
    shifted_text,
    signed,
)


def disassemble(words: Iterable[int]) -> list[str]:
    """Returns a line of assembly for each word of a program. A word that is no instruction is shown in hexadecimal."""
    return [_line(instruction) if (instruction := decode(word)) else f"0x{word:08X}" for word in words]


def _line(instruction: Instruction) -> str:
    operands = [_operand(operand, instruction) for operand in instruction.operands]
    return " ".join([instruction.mnemonic, instruction.flag, *operands])


def _operand(operand: Operand, instruction: Instruction) -> str:
    bits = operand.bits
    match operand.field:
        case Field.REGISTER:
            return register_name(bits)
        case Field.CSR:
            return csr_name(bits)
        case Field.MEMBER:
            csr = CSR_AT.get(instruction.operands[0].bits)
            return next((name for name, at in (csr.members if csr else ()) if at == bits), f"&{bits:02X}")
        case Field.SHIFTED:
            return shifted_text(bits)
        case Field.BYTE:
            return str(signed(bits, 8))
        case Field.HIGH:
            return f"0x{bits << 20:08X}"
        case Field.LOW:
            return str(signed(bits, 20)) if instruction.mnemonic == "GLO" else f"0x{bits:05X}"
