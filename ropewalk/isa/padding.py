"""Inserts NOPs so that every jump still leads where it did."""

from collections.abc import Mapping
from dataclasses import replace

from ropewalk.base.errors import InputError
from ropewalk.isa.instruction import EHN, Field
from ropewalk.isa.jumps import Code, Jump
from ropewalk.isa.linker import Link, Listing, Padding, lay_out

# AMK's two bits that say what its last operand is, and their value for a signed byte.
_SOURCE_BITS, _BYTE_SOURCE = 0x50000, 0x10000


def insert_nops(listing: Listing, code: Code, jumps: Mapping[int, Jump], padding: Mapping[int, Padding]) -> Listing:
    """Addresses that were written as numbers first become links, which move with their words."""
    words, links = list(listing.words), dict(listing.links)
    padded_files = {listing.places[index].file for index in padding}
    registers = _loaded_only_with_numbers(listing, code)
    for index, jump in jumps.items():
        instruction = code[index]
        assert instruction
        if jump.target is None:
            numbered = registers.intersection(instruction.registers_read)
            if (jump.relative and listing.places[index].file in padded_files) or (numbered and not jump.relative):
                raise InputError(
                    f"{listing.places[index]}: NOPs would move the target of this computed jump; "
                    "jump to a label's address, or write the NOPs yourself"
                )
        elif jump.carrier not in links and 0 <= jump.target <= len(code):
            in_byte = jump.carrier == index and instruction.mnemonic == "AMK"
            if in_byte:
                words[index] = words[index] & ~_SOURCE_BITS | _BYTE_SOURCE
            origin = index if jump.relative else None
            links[jump.carrier] = Link(Field.BYTE if in_byte else Field.LOW, jump.target, origin)
    for index, instruction in enumerate(code):
        if instruction and (instruction.mnemonic, instruction.csr) == ("CLO", EHN):
            links.setdefault(index, Link(Field.LOW, min(instruction.operands[1].bits, len(code)), None))
    return lay_out(replace(listing, words=words, links=links), padding)


def _loaded_only_with_numbers(listing: Listing, code: Code) -> set[int]:
    """Registers that can hold neither a label's address nor a return address."""
    numbered: set[int] = set()
    others: set[int] = set()
    for index, instruction in enumerate(code):
        if instruction and instruction.register is not None:
            plain = index not in listing.links and not instruction.registers_read and instruction.csr_read is None
            (numbered if plain else others).add(instruction.register)
    return numbered - others
