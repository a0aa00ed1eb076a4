"""What the tasks' results come to, as JUnit XML and as text."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from ropewalk.regress.cross import Case

TARGET = 0.95
# Lines with an arm that no stimulus can take. They show as missed, but fail no block.
_UNREACHABLE = (
    r"assign fault = \w+ \? failure ",  # only a system has units that follow another
    r"narrowed.v.* \? convert_result_s2_window\[10:0\]",  # a normal f32 has no leading zero for `Narrower` to shift out
    # The launcher has no tensor of its own to check, and leaves a unit's registers for that unit to check.
    r"launcher.v.*(= unit_check_(misaligned|wraps|index|term) |1'h1 : unit_check_)",
    r"launcher.v.*\bunit_(array|rope)_\w+_bad ",
    r"commands.v.* : unit_engine_loader_(o__\w+|lane);",  # the sequencer takes every word that `Loader` offers
    r"commands.v.*\bunit_argument\d_bad ",  # an argument may have any value
    r"_boxes_s2_before\w* : 1'h0;",  # a box starts before its tensor only on a padded side
    r"= _\d+_\[2\] \? 2'h2 : 2'h0;",  # in `Gather`, a run cannot start past the last element of its word
)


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
        lines, toggles, toggled = (sum(x[key] for x in held.values()) for key in ("lines", "toggles", "toggled"))
        missed = [f"{subject}.v:{line}" for subject, x in held.items() for line in x["missed"]]
        covered = lines - len(missed)
        summary = f"lines {_share(covered, lines)}, toggles {_share(toggled, toggles)}"
        reachable = lines - sum(any(re.search(pattern, line) for pattern in _UNREACHABLE) for line in missed)
        summary += f"; {lines - reachable} lines are unreachable" if reachable < lines else ""
        yield Verdict("coverage", block, covered >= TARGET * reachable, summary, missed)


def of_mutation(name: str, faults: Sequence[Mapping[str, Any]]) -> Verdict:
    harmful = [x for x in faults if not x["harmless"]]
    survivors = [x["fault"] for x in harmful if not x["caught"]]
    caught = len(harmful) - len(survivors)
    summary = f"caught {_share(caught, len(harmful))}; {len(faults) - len(harmful)} more are proved harmless"
    return Verdict("mutation", name, caught >= TARGET * len(harmful), summary, survivors)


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
