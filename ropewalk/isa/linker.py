"""Joins files into one listing, and gives its words their addresses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from ropewalk.base.errors import InputError
from ropewalk.isa.instruction import FORMS, NOP_WORD, Field, fits
from ropewalk.isa.parser import Span, Unit, number_bits
from ropewalk.isa.source import Place, check_length

# The address after the last word: a jump there ends the program.
END_LABEL = "__end"
# Compiled code leaves this register to the linker, for the offset of a far branch.
SCRATCH = 0x0F
_LOAD_SCRATCH = FORMS["GLO"][0].encode([SCRATCH, 0])
# Turns an AMK's signed byte into that register.
_FROM_SCRATCH = 1 << 18 | SCRATCH


class Link(NamedTuple):
    """An operand that holds the address of word `target`, less that of word `origin`."""

    field: Field
    target: int
    origin: int | None


class Padding(NamedTuple):
    """NOPs in front of a word: those that only the word before runs into, and those that jumps land on too."""

    before_label: int = 0
    after_label: int = 0


@dataclass
class Listing:
    """A whole program. The operands in `links` are right only in the listing that `lay_out` returns."""

    words: list[int] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    compiled: list[bool] = field(default_factory=list)
    links: dict[int, Link] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)


def link(units: Sequence[Unit]) -> Listing:
    """A file's own label comes first; any other must be in exactly one file."""
    starts = [0, *accumulate(len(unit.statements) for unit in units)]
    homes: dict[str, list[tuple[int, Place]]] = {}
    for unit, start in zip(units, starts, strict=False):
        for name, (index, place) in unit.labels.items():
            homes.setdefault(name, []).append((start + index, place))
    listing = Listing(labels={name: found[0][0] for name, found in homes.items()})
    homes.setdefault(END_LABEL, [(starts[-1], Place("", 0))])

    def find(name: str, unit: Unit, start: int, place: Place) -> int:
        if name in unit.labels:
            return start + unit.labels[name][0]
        if name not in homes:
            raise InputError(f"{place}: the label #{name} is undefined; define it, or add the file that does")
        if len(homes[name]) > 1:
            both = " and ".join(str(home) for _, home in homes[name][:2])
            raise InputError(f"{place}: the label #{name} is defined at both {both}; rename one")
        return homes[name][0][0]

    for unit, start in zip(units, starts, strict=False):
        listing.spans += [span._replace(start=start + span.start, stop=start + span.stop) for span in unit.spans]
        for index, (place, word, reference) in enumerate(unit.statements, start):
            check_length(index + 1, place)
            listing.words.append(word)
            listing.places.append(place)
            listing.compiled.append(unit.source.origins is not None)
            if reference:
                origin = find(reference.origin, unit, start, place) if reference.origin else None
                target = find(reference.label, unit, start, place)
                listing.links[index] = Link(reference.field, target, index if reference.relative else origin)
    return listing


def lay_out(listing: Listing, padding: Mapping[int, Padding]) -> Listing:
    """Inserts the NOPs, lengthens compiled branches that cannot reach, and fills in every address."""
    far: set[int] = set()
    while True:
        entries, addresses = _addresses(len(listing.words), padding, far)
        values = {
            index: entries[target] - (0 if origin is None else addresses[origin])
            for index, (_, target, origin) in listing.links.items()
        }
        too_far = {i for i, link in listing.links.items() if link.field is Field.BYTE and not fits(values[i], 8)}
        if too_far <= far:
            break
        for index in sorted(too_far - far):
            if not (listing.compiled[index] and listing.links[index].origin == index):
                raise InputError(
                    f"{listing.places[index]}: the label's offset {values[index]} does not fit in -128 to 127; "
                    "jump with `CLO P PTR #label`, or load the offset into a register"
                )
        far |= too_far
    result = Listing(labels={name: entries[index] for name, index in listing.labels.items()})
    for span in listing.spans:
        stop = addresses[span.stop - 1] + 1 if span.stop > span.start else entries[span.start]
        result.spans.append(span._replace(start=entries[span.start], stop=stop))
    for index, word in enumerate(listing.words):
        words = [NOP_WORD] * sum(padding.get(index, ()))
        if link := listing.links.get(index):
            kind = Field.LOW if index in far else link.field
            origin = None if link.origin is None else addresses[link.origin]
            result.links[len(result.words) + len(words)] = Link(kind, entries[link.target], origin)
            word &= ~link.field.mask
            if index in far:
                words += [_LOAD_SCRATCH | number_bits(values[index], kind), NOP_WORD]
            word |= _FROM_SCRATCH if index in far else number_bits(values[index], kind)
        words.append(word)
        result.words += words
        result.places += [listing.places[index]] * len(words)
        result.compiled += [listing.compiled[index]] * len(words)
        check_length(len(result.words), listing.places[index])
    return result


def _addresses(count: int, padding: Mapping[int, Padding], far: set[int]) -> tuple[list[int], list[int]]:
    """For each word and for the end: where a jump to it lands, and where it stands itself."""
    entries, addresses, address = [], [], 0
    for index in range(count + 1):
        before, after = padding.get(index, (0, 0))
        entries.append(address + before)
        addresses.append(address + before + after + 2 * (index in far))
        address = addresses[-1] + 1
    return entries, addresses
