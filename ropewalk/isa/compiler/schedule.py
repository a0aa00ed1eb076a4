"""A timed block as instructions, one for each cycle that has work, with counted waits between them."""

from collections.abc import Iterator, Sequence

from ropewalk.base.errors import InputError
from ropewalk.isa.compiler.immediates import as_mask, as_source, load
from ropewalk.isa.compiler.timed import Change, Timed
from ropewalk.isa.instruction import register_name
from ropewalk.isa.linker import SCRATCH
from ropewalk.isa.machine import JUMP_CYCLES, PAUSE_CYCLES, Gap

# Registers for masks and levels that no immediate can give. Past these, idle cycles reload them.
_CONSTANTS = 64
_TURN = 2 + JUMP_CYCLES
# A shorter wait takes fewer words as NOPs.
_LOOP_FROM = 6 * PAUSE_CYCLES


def registers_needed(block: Timed) -> int:
    """The first counts the turns of long waits."""
    constants = {each for change in block.changes for each in _operands(change) if isinstance(each, int)}
    return 1 + min(len(constants), _CONSTANTS) if constants or block.cycles >= _LOOP_FROM else 0


def schedule(block: Timed, registers: Sequence[str]) -> list[str]:
    """Set-up code, then the block inside a declared duration, which the assembler proves."""
    setup, work = _place(block, registers[1:])
    if registers:
        # Whatever came before, the registers must be usable from the block's first cycle.
        setup += ["NOP -"] * max(Gap.REGISTER, Gap.WINDOW_READ - len(setup))
    lines, cycle = [], 0
    for at in sorted(work):
        lines += [*_idle(at - cycle, registers), work[at]]
        cycle = at + 1
    return [*setup, f".duration {max(cycle, block.cycles)}", *lines, *_idle(block.cycles - cycle, registers), ".end"]


def _operands(change: Change) -> tuple[str | int, str | int]:
    """AMK's operands: text, or a constant that needs a register."""
    levels = "$01" if change.levels == change.mask else as_source(change.levels)
    return as_mask(change.mask) or change.mask, levels or change.levels


def _place(block: Timed, registers: Sequence[str]) -> tuple[list[str], dict[int, str]]:
    """Loads each constant as early as the register that has waited longest allows."""
    setup: list[str] = []
    work = {change.cycle: "" for change in block.changes}
    unused = list(reversed(registers))
    # Each constant's register and last use, oldest first.
    held: dict[int, tuple[str, int]] = {}
    free = 0
    for change in block.changes:
        names = []
        for operand in _operands(change):
            if isinstance(operand, str):
                names.append(operand)
                continue
            if operand in held:
                name, _ = held.pop(operand)
            elif unused:
                name = unused.pop()
                setup += load(name, operand)
            else:
                name, last_use = held.pop(next(iter(held)))
                for line in load(name, operand):
                    free = max(free, last_use)
                    while free in work:
                        free += 1
                    work[free] = line
                if free + Gap.REGISTER >= change.cycle:
                    raise InputError(
                        f"the pins change in more than {_CONSTANTS} patterns up to cycle {change.cycle} of the block, "
                        "with too few idle cycles to load them; spread the edges out"
                    )
            held[operand] = (name, change.cycle)
            names.append(name)
        work[change.cycle] = f"AMK - TTL {' '.join(names)}"
    return setup, work


def _idle(cycles: int, registers: Sequence[str]) -> Iterator[str]:
    if cycles >= _LOOP_FROM:
        # The three words before the loop make up for its last jump, which is not taken.
        turns, cycles = divmod(cycles, _TURN)
        count, more = registers[0], register_name(SCRATCH)
        yield from (f"GLO - {count} {turns - 1}", f"GHI - {count} {turns - 1}", "NOP -")
        yield from (f"NEQ - {more} {count} 0", f"SUB - {count} {count} 1", f"AMK P PTR {more} -2")
    pauses, rest = divmod(max(cycles, 0), PAUSE_CYCLES)
    yield from ["NOP P"] * pauses + ["NOP -"] * rest
