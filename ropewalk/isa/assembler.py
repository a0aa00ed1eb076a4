"""Assembly text to a checked program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ropewalk.base.errors import InputError, LimitError
from ropewalk.isa.hazards import find_hazards
from ropewalk.isa.instruction import decode
from ropewalk.isa.jumps import Code, Jump, find_jumps
from ropewalk.isa.linker import Listing, lay_out, link
from ropewalk.isa.machine import SequencerSpec
from ropewalk.isa.padding import insert_nops
from ropewalk.isa.parser import Extension, parse
from ropewalk.isa.source import Place, Source
from ropewalk.isa.timing.duration import Clock
from ropewalk.isa.timing.steps import LateWrite, WindowOverflow, WrongFrame
from ropewalk.isa.usage import check_usage

__all__ = ["Extension", "Program", "Source", "assemble"]


@dataclass(frozen=True)
class Program:
    words: tuple[int, ...]
    # The file and line of each word.
    places: tuple[Place, ...]
    # Names in lower case, without the compiler's own.
    labels: Mapping[str, int]
    # From the first word to the end or a halt. Where that is None, `remark` says why.
    cycles: int | None
    remark: str | None = None

    def hex(self) -> str:
        return "".join(f"{word:08X}\n" for word in self.words)


def assemble(
    sources: str | Source | Sequence[Source] | Mapping[str, str],
    *,
    pad: bool = False,
    unchecked: bool = False,
    extension: Extension | None = None,
    spec: SequencerSpec | None = None,
) -> Program:
    """Assembles a program for the sequencer.

    - `sources` is the text of a program, or several texts by name, which are linked in their order.
    - `pad` inserts NOPs between instructions that are too close together, which would otherwise be refused.
    - `unchecked` only encodes, and skips the checks of usage and timing.
    - `extension` expands further mnemonics, such as a system's commands. `spec` describes the sequencer.

    The result has the program's `words`, its `labels` and its `cycles`. Where `cycles` is None, `remark` says why.
    """
    if isinstance(sources, str):
        sources = Source("<text>", sources)
    if isinstance(sources, Source):
        sources = [sources]
    if isinstance(sources, Mapping):
        sources = [Source(name, text) for name, text in sources.items()]
    listing = lay_out(link([parse(source, extension) for source in sources]), {})
    code, jumps = _analysed(listing)
    if not unchecked:
        check_usage(listing, code, jumps)
    hazards = find_hazards(listing, code, jumps)
    padding = {index: hazard.cure for index, hazard in hazards.items() if pad or listing.compiled[index]}
    if not unchecked and (broken := hazards.keys() - padding.keys()):
        raise InputError(hazards[min(broken)].message(listing, min(broken)))
    if padding:
        listing = insert_nops(listing, code, jumps, padding)
        code, jumps = _analysed(listing)
    clock = Clock(listing, code, jumps, spec or SequencerSpec(), gaps_kept=len(padding) == len(hazards))
    for span in () if unchecked else listing.spans:
        clock.verify(span)
    duration = clock.whole()
    if isinstance(duration.cause, WrongFrame) and not unchecked:
        raise InputError(f"{duration.remark}; put `NOP P` between them, or copy the address below $20 first")
    if isinstance(duration.cause, LateWrite) and not unchecked:
        raise InputError(str(duration.remark))
    if isinstance(duration.cause, WindowOverflow) and spec and any(listing.compiled):
        raise LimitError(f"{duration.remark}; nest fewer calls, or raise sequencer.registers")
    labels = {name: address for name, address in listing.labels.items() if not name.startswith("__")}
    return Program(tuple(listing.words), tuple(listing.places), labels, duration.cycles, duration.remark)


def _analysed(listing: Listing) -> tuple[Code, dict[int, Jump]]:
    code = [decode(word) for word in listing.words]
    return code, find_jumps(code)
