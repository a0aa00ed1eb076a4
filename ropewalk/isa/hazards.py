"""The idle cycles that the sequencer needs between a write and its use, along every path through a program."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ropewalk.base.wording import counted
from ropewalk.isa.instruction import CSR_AT, PRODUCTS, PTR, QUOTIENTS, STK, Field, Instruction, csr_name, register_name
from ropewalk.isa.jumps import Code, Jump
from ropewalk.isa.linker import Listing, Padding
from ropewalk.isa.machine import CSRS, JUMP_CYCLES, PAUSE_CYCLES, WINDOW, Gap, Kind

_WINDOW_READ, _WINDOW_WRITE = "reading the register window", "writing the register window"
_PRODUCT, _QUOTIENT = "taking the product", "taking the quotient or remainder"
_DATA_AFTER = {"ICA": ("ICD", Gap.INSTRUCTION_READ), "DCA": ("DCD", Gap.DATA_READ)}
_SHARED_SELECT = {"WCL": "WCH", "WCH": "WCL"}
_SCRATCHPAD_READ = 7


class Wait(NamedTuple):
    """`left` more of the `gap` idle cycles that word `writer` asks for."""

    left: int
    gap: int
    writer: int


# By the use that must wait, in the words of a message.
Waits = dict[str, Wait]


class Hazard(NamedTuple):
    use: str
    wait: Wait
    cure: Padding

    def message(self, listing: Listing, index: int) -> str:
        here, there = listing.places[index], listing.places[self.wait.writer]
        writer = f"line {there.line}" if there.file == here.file else there
        left, gap, _ = self.wait
        return (
            f"{here}: hazard: {self.use} needs a gap of {counted(gap, 'idle cycle')} after {writer}, and has "
            f"{gap - left}; move other work between them, or let --pad insert NOPs"
        )


def find_hazards(listing: Listing, code: Code, jumps: Mapping[int, Jump]) -> dict[int, Hazard]:
    """Each word that comes too early, given that those before it are padded. NOPs go as late as they can."""
    # A computed jump is a return, or leads to a label whose address was taken; a relative one may lead anywhere.
    anywhere = any(jump.target is None and jump.relative for jump in jumps.values())
    unknown_landings = {index + 1 for index, jump in jumps.items() if jump.calls or jump.target is None}
    unknown_landings |= {link.target for index, link in listing.links.items() if index not in jumps}
    arriving: dict[int | None, Waits] = {}
    while True:
        before = dict(arriving)
        hazards: dict[int, Hazard] = {}
        waits: Waits = {}
        member = None
        for index, instruction in enumerate(code):
            landing = arriving.get(index, {})
            if anywhere or index in unknown_landings:
                landing = _longest(landing, arriving.get(None, {}))
            if (waits or landing) and (hazard := _hazard(code, index, waits, landing)):
                hazards[index] = hazard
                waits, landing = _after(waits, sum(hazard.cure)), _after(landing, hazard.cure.after_label)
            waits = _after(_longest(waits, landing), 1)
            if instruction is None:
                continue
            if instruction.mnemonic == "SFS":
                member = instruction.operands[1]
            in_memory = member is None or member.field is Field.REGISTER or member.bits == 0
            waits = _longest(waits, {use: Wait(gap, gap, index) for use, gap in _delays(instruction, in_memory)})
            if jump := jumps.get(index):
                arriving[jump.target] = _longest(arriving.get(jump.target, {}), _after(waits, JUMP_CYCLES - 1))
                waits = waits if jump.conditional else {}
            if instruction.flag == "P":
                waits = _after(waits, PAUSE_CYCLES - 1)
        if all(landing == before.get(target, {}) for target, landing in arriving.items()):
            return hazards


def returns_through_old_window(code: Code, index: int) -> bool:
    """A jump straight after a write to STK still reads the frame being left, as oasm's functions expect."""
    if not 0 < index < len(code) or not (jump := code[index]) or not (move := code[index - 1]):
        return False
    moves = move.csr == STK and move.flag == "-" and move.mnemonic != "CHI"
    return moves and jump.jumps and jump.mnemonic == "AMK" and jump.operands[1].constant == 2


def _hazard(code: Code, index: int, waits: Waits, landing: Waits) -> Hazard | None:
    instruction = code[index]
    uses = set(_uses(instruction)) if instruction else set()
    if returns_through_old_window(code, index):
        uses.discard(_WINDOW_READ)
    pending = [(wait, use) for use, wait in _longest(waits, landing).items() if use in uses]
    # No NOP may part that pair, so the frame must have settled before it.
    if returns_through_old_window(code, index + 1) and (wait := _after(waits, 1).get(_WINDOW_READ)):
        following = code[index + 1]
        if following and _WINDOW_READ in _uses(following):
            pending.append((wait, _WINDOW_READ))
    if not pending:
        return None
    wait, use = max(pending)
    landed = max((landing[use].left for use in uses & landing.keys()), default=0)
    return Hazard(use, wait, Padding(wait.left - landed, landed))


def _uses(instruction: Instruction) -> Iterator[str]:
    for register in instruction.registers_read:
        yield f"reading {register_name(register)}"
        if register >= WINDOW:
            yield _WINDOW_READ
    if instruction.register is not None and instruction.register >= WINDOW:
        yield _WINDOW_WRITE
    if instruction.csr_read is not None:
        yield f"reading {csr_name(instruction.csr_read)}"
    if instruction.mnemonic in PRODUCTS + QUOTIENTS:
        yield _PRODUCT if instruction.mnemonic in PRODUCTS else _QUOTIENT


def _delays(instruction: Instruction, in_memory: bool) -> Iterator[tuple[str, int]]:
    """`in_memory`: member 0 may be the selected one, which in SCP is the scratchpad."""
    if instruction.register is not None:
        yield f"reading {register_name(instruction.register)}", Gap.REGISTER
    if instruction.mnemonic == "OPL":
        yield from ((_PRODUCT, Gap.PRODUCT), (_QUOTIENT, Gap.QUOTIENT))
    if instruction.csr is None or instruction.csr == PTR:
        return
    name, selects = csr_name(instruction.csr), instruction.mnemonic == "SFS"
    if instruction.csr == CSRS["SCP"].address and in_memory and not selects:
        yield f"reading {name}", _SCRATCHPAD_READ
    elif selects or (instruction.csr in CSR_AT and CSR_AT[instruction.csr].kind is Kind.SUBFILE):
        yield from ((f"reading {each}", Gap.SUBFILE) for each in (name, _SHARED_SELECT.get(name, name)))
    else:
        yield f"reading {name}", Gap.CSR
    if instruction.csr == STK:
        yield from ((_WINDOW_READ, Gap.WINDOW_READ), (_WINDOW_WRITE, Gap.WINDOW_WRITE))
    if name in _DATA_AFTER:
        data, gap = _DATA_AFTER[name]
        yield f"reading {data}", gap


def _after(waits: Waits, cycles: int) -> Waits:
    return {use: Wait(left - cycles, gap, writer) for use, (left, gap, writer) in waits.items() if left > cycles}


def _longest(first: Waits, second: Waits) -> Waits:
    return first | {use: wait for use, wait in second.items() if use not in first or wait > first[use]}
