"""What the tasks' results come to, as JUnit XML and as text."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from ropewalk.regress.cross import Case
from ropewalk.regress.mutation import MUTATED

COVERAGE_FLOOR = 0.95
# By block, the arms that no stimulus can take. They show as missed, but fail no block.
_UNREACHABLE = {
    # No int32 overflows an f32.
    "arith.IntegerToFloat": r"not_finite \? <then>8'd255",
    # A normal f32 has no leading zero to shift out, and no exponent below those of bf16.
    "arith.Narrower": r"^(narrowed|vector).* once_more \? s2_window<then>|^vector.*normalised\[9\] \? <then>",
    # A unit asks only for words that it has room for. The loader's reader, `reader_unit`, does wait.
    "bus.Reader": r"^(?!commands\S* in reader_unit:).*<else>if \(moves\)",
    # The sequencer takes every word as it loads.
    "commands.Loader": r"<else>if \(moves\)",
    # The launcher has no tensor of its own, and leaves a unit's registers to that unit. An argument has any value.
    "control.SpanCheck": r"^launcher\S* in span_check_unit:.*>if \((\|?index|shifts|adds|\|\(stride)",
    "control.Unit": r"^launcher.*<then>if \((array|rope)_\w+_bad\)|^commands.*<then>if \(argument\d_bad\)"
    r"|^launcher\S* in unit:.*(check_\w+|\|refusal_choice\)) \? <then>",
    # A piece has an element or more, so it completes a row that had all but one.
    "memory.Aligner": r"^(launcher.*keeps\[[01]|rope_axi.*keeps\[[23])\] & ~emits\) \? held<then>",
    # This ring is written a beat at a time, read at a stride of two, and never made to wait.
    "memory.Banks": r"^ring\S* in banks:",
    # An operator with one core gives it a command that only reset ends.
    "rope.RopeUnit": r"^(launcher|rope_axi).*<then>if \(.*m_axis_y_last\) busy",
    # Two bits choose among three readers.
    "rope_operator.Core": r"\(turn == 2'd0\) \? <else>",
    # A system refuses a program that is too long before it loads.
    "sequencer.ProgramMemory": r"^commands.*<else>if \(~filled\[\d+\]\)",
    # There is no fifth state.
    "sequencer._Runner": r"<else>if \(fsm_state == RUN\)",
    # The end of the outermost axis is the end of the descriptor, so that axis never starts again. A vector unit
    # counts its own transfers, and marks none as the last.
    "tensor.AddressGenerator": r"at_last0 \? (\(\S+ )?<then>|^vector.*<then>if \(.*i_ends_job\)",
    # Only the launcher's X is padded, and no other tensor has a box outside it.
    "tiles.Boxes": r"^(?!launcher\S* in read_boxes:.*memory0_none).*_none \? <then>",
}


@dataclass(frozen=True)
class Verdict:
    """`details` of a case is its replay; of a measure, what it missed."""

    part: str
    name: str
    passed: bool
    summary: str = ""
    details: Sequence[str] = ()

    def __str__(self) -> str:
        headline = f"{'PASS' if self.passed else 'FAIL'} {self.part} {self.name}: {self.summary}"
        return "\n  ".join([headline, *(() if self.passed else self.details)])


def of_case(case: Case, complaint: str | None) -> Verdict:
    return Verdict("cross", case.name, complaint is None, complaint or "", [shlex.join(case.command)])


def of_coverage(subjects: Mapping[str, Mapping[str, Any]]) -> Iterator[Verdict]:
    """One for each block, over all the subjects that hold it."""
    blocks: dict[str, dict[str, Any]] = defaultdict(dict)
    for subject, tallies in subjects.items():
        for block, tally in tallies.items():
            blocks[block][subject] = tally
    for block, held in sorted(blocks.items()):
        choices, toggles, toggled = (sum(x[key] for x in held.values()) for key in ("choices", "toggles", "toggled"))
        missed = [f"{subject}.v:{line}" for subject, x in held.items() for line in x["missed"]]
        covered = choices - len(missed)
        summary = f"choices {_share(covered, choices)}, toggles {_share(toggled, toggles)}"
        excused = sum(bool(re.search(_UNREACHABLE[block], x)) for x in missed if block in _UNREACHABLE)
        summary += f"; {excused} choices have an unreachable arm" if excused else ""
        yield Verdict("coverage", block, covered >= COVERAGE_FLOOR * (choices - excused), summary, missed)


def of_mutation(name: str, faults: Sequence[Mapping[str, Any]]) -> Verdict:
    harmful = [x for x in faults if not x["harmless"]]
    survivors = [x["fault"] for x in harmful if not x["caught"]]
    caught = len(harmful) - len(survivors)
    summary = f"caught {_share(caught, len(harmful))}; {len(faults) - len(harmful)} more are proved harmless"
    return Verdict("mutation", name, 100 * caught >= MUTATED[name].floor * len(harmful), summary, survivors)


def junit(verdicts: Sequence[Verdict], seed: int) -> bytes:
    failures = sum(not verdict.passed for verdict in verdicts)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name=f"regress seed {seed}", tests=str(len(verdicts)), failures=str(failures)
    )
    for verdict in verdicts:
        entry = ElementTree.SubElement(suite, "testcase", classname=verdict.part, name=verdict.name)
        # XML has no way to write most control characters, and a tool's message may hold them.
        summary = re.sub(r"[\0-\10\13-\37]", "?", verdict.summary)
        if verdict.passed:
            ElementTree.SubElement(entry, "system-out").text = "\n".join([summary, *verdict.details]).strip()
        else:
            ElementTree.SubElement(entry, "failure", message=summary).text = "\n".join(verdict.details)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "none"
