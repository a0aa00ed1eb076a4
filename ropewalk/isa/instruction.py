"""The 30 instructions as one table of forms, which both encodes and decodes."""

from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from ropewalk.isa.machine import CSRS, WORD_BITS, Alu

WORD_MASK = (1 << WORD_BITS) - 1
FLAGS = "-HP"
NOP_WORD = 0x00D00000
CSR_AT = {csr.address: csr for csr in CSRS.values()}
PTR, LNK, RSM, EXC, EHN, STK, TIM = (CSRS[name].address for name in ("PTR", "LNK", "RSM", "EXC", "EHN", "STK", "TIM"))
ICA, ICD = CSRS["ICA"].address, CSRS["ICD"].address
PRODUCTS, QUOTIENTS = ("PLO", "PHI"), ("DIV", "MOD")


def signed(value: int, bits: int = WORD_BITS) -> int:
    half = 1 << (bits - 1)
    return (value + half) % (2 * half) - half


def fits(value: int, bits: int) -> bool:
    """Whether a word is its own low `bits`, sign-extended."""
    return signed(value) == signed(value, bits)


class Field(Enum):
    """What an operand is, in the words of a message."""

    REGISTER = "a register ($hh)"
    CSR = "a CSR (a name or &hh)"
    MEMBER = "a member (a name or &hh)"
    SHIFTED = "an X.P immediate"
    BYTE = "a number from -128 to 127"
    LOW = "a number"
    HIGH = "a 32-bit number"

    @property
    def mask(self) -> int:
        return 0xFFFFF if self is Field.LOW else 0xFFF if self is Field.HIGH else 0xFF


class Operand(NamedTuple):
    field: Field
    bits: int

    @property
    def constant(self) -> int | None:
        """The 32 bits that an 8-bit operand always has, where it has any."""
        if self.field is Field.SHIFTED:
            return (self.bits >> 4) << 2 * (self.bits & 15) & WORD_MASK
        if self.field is Field.BYTE:
            return signed(self.bits, 8) & WORD_MASK
        if self.field is Field.REGISTER and self.bits < 2:
            return -self.bits & WORD_MASK
        return None

    @property
    def may_add(self) -> bool:
        """As the mask of an AMK to a numeric CSR. On PTR, that makes the jump relative."""
        return self.constant is None or self.constant & 3 == 3


@dataclass(frozen=True)
class Form:
    mnemonic: str
    flag: str
    pattern: int
    # Each operand's kind and lowest bit.
    slots: tuple[tuple[Field, int], ...]

    def encode(self, operands: list[int]) -> int:
        return self.pattern | sum(bits << shift for bits, (_, shift) in zip(operands, self.slots, strict=True))


def _forms() -> list[Form]:
    register, csr = Field.REGISTER, Field.CSR
    to_register, to_csr = (register, 24), (csr, 24)
    either = list(enumerate((Field.BYTE, register)))
    forms = [
        Form("CHI", "-", 0x800000, (to_csr, (Field.HIGH, 0))),
        Form("SFS", "-", 0x880000, (to_csr, (Field.MEMBER, 0))),
        Form("SFS", "-", 0x890000, (to_csr, (register, 0))),
        Form("GLO", "-", 0x200000, (to_register, (Field.LOW, 0))),
        Form("GHI", "-", 0x05 << 18, (to_register, (Field.HIGH, 0))),
        Form("CSR", "-", 0x04 << 18, (to_register, (csr, 0))),
        *(Form("OPL", "-", 0x07 << 18 | (2 + t1) << 16, ((register, 8), (b, 0))) for t1, b in either),
        *(Form(name, "-", 0x07 << 18 | n, (to_register,)) for n, name in enumerate(PRODUCTS + QUOTIENTS)),
    ]
    for f, flag in enumerate(FLAGS):
        forms.append(Form("CLO", flag, (0x9 + f) << 20, (to_csr, (Field.LOW, 0))))
        # Before AMK, which has the same word.
        forms.append(Form("NOP", flag, (0xD + f) << 20, ()))
        sources = ((0, Field.SHIFTED), (1, Field.BYTE), (4, csr), (5, register))
        for (t0, a), (select, b) in product(enumerate((Field.SHIFTED, register)), sources):
            forms.append(Form("AMK", flag, (0xD + f) << 20 | t0 << 17 | select << 16, (to_csr, (a, 8), (b, 0))))
    for op, (t0, a), (t1, b) in product(Alu, either, either):
        forms.append(Form(op.name, "-", op << 18 | t0 << 17 | t1 << 16, (to_register, (a, 8), (b, 0))))
    return forms


_ALL = _forms()
FORMS = {form.mnemonic: [other for other in _ALL if other.mnemonic == form.mnemonic] for form in _ALL}
_FIXED_BITS = [(WORD_MASK - sum(field.mask << shift for field, shift in form.slots), form) for form in _ALL]


@dataclass(frozen=True)
class Instruction:
    mnemonic: str
    flag: str
    operands: tuple[Operand, ...]
    # The register or the CSR that it may change, and those that it reads.
    register: int | None
    csr: int | None
    registers_read: tuple[int, ...]
    csr_read: int | None

    @property
    def jumps(self) -> bool:
        return self.csr == PTR and self.mnemonic in ("CLO", "AMK")


@lru_cache(maxsize=1 << 16)
def decode(word: int) -> Instruction | None:
    """None for a word that is no instruction."""
    form = next((form for fixed, form in _FIXED_BITS if word & fixed == form.pattern), None)
    if form is None:
        return None
    operands = tuple(Operand(field, word >> shift & field.mask) for field, shift in form.slots)
    sources = operands if form.mnemonic == "OPL" else operands[1:]
    written = {operand.field: operand.bits for operand in operands[: len(operands) - len(sources)]}
    mask = operands[1].constant if form.mnemonic == "AMK" else None
    if mask is not None and not mask & (2 if operands[0].bits == PTR else WORD_MASK):
        written = {}
    return Instruction(
        form.mnemonic,
        form.flag,
        operands,
        written.get(Field.REGISTER),
        written.get(Field.CSR),
        tuple(operand.bits for operand in sources if operand.field is Field.REGISTER),
        next((operand.bits for operand in sources if operand.field is Field.CSR), None),
    )


def register_name(index: int) -> str:
    return f"${index:02X}"


def shifted_text(bits: int) -> str:
    return f"{bits >> 4:X}.{bits & 15:X}"


def csr_name(address: int) -> str:
    return CSR_AT[address].name if address in CSR_AT else f"&{address:02X}"
