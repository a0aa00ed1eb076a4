"""The array of a product of two block types, whose 32 products are summed exactly before one step in f32.

A step covers a part of a block, a block or several. Where it covers a part, an exact ring collects the parts. Where
a block lies across several PEs, they hand its exact sum on, and only the last has any float arithmetic.
"""

from collections.abc import Mapping as Table
from dataclasses import dataclass
from functools import cached_property, reduce

from ropewalk.base.errors import InputError
from ropewalk.dtypes import BLOCK, F32, ElementType
from ropewalk.spacetime import latency
from ropewalk.spacetime.decoded import Decoded, exact_type
from ropewalk.spacetime.fabric import STEPS, Arithmetic, Datapath, Dot, Join, Link, Ring, Scale, Slice, Tap
from ropewalk.spacetime.flows import Simd
from ropewalk.spacetime.sum_mapping import SUM, Element, SumMapping


def fits_blocks(width: int) -> bool:
    return BLOCK % width == 0 or width % BLOCK == 0


def along_blocks(loop: str, space: Table[str, int], simd: Simd) -> tuple[Table[str, int], Simd]:
    """A grid as wide as this one, none of whose PEs has a part of two blocks."""
    lanes = simd.lanes if simd.loop == loop else 1
    width = space.get(loop, 1) * lanes
    if not fits_blocks(width):
        nearest = round(width / BLOCK) * BLOCK or 1 << width.bit_length() - 1
        raise InputError(
            f"spacetime: PEs x lanes on {loop} is {width}, which would break the exact sum of a block; "
            f"make it divide {BLOCK} or be a multiple of it, such as {nearest}"
        )
    return (space, simd) if fits_blocks(lanes) else ({**space, loop: width // BLOCK}, Simd(loop, BLOCK))


def add_cycles(loop: str, simd: Simd) -> int:
    """A PE with two blocks adds one after the other."""
    return latency.add(F32) * max(simd.lanes // BLOCK * (simd.loop == loop), 1)


def block_hop(loop: str, pes: int, simd: Simd) -> int:
    """Along the blocks' loop, the PEs of one block share the time that the sum in f32 takes."""
    sharing = max(BLOCK // (simd.lanes if simd.loop == loop else 1), 1)
    return 1 if 1 < pes <= sharing else -(-add_cycles(loop, simd) // sharing)


@dataclass(frozen=True)
class BlockMapping(SumMapping):
    @property
    def formats(self) -> tuple[Decoded, ...]:
        return tuple(flow.type for flow in self.factors if isinstance(flow.type, Decoded))

    @property
    def exact(self) -> ElementType:
        return exact_type(self.formats)

    @property
    def dot_terms(self) -> int:
        """The products of one block that a PE makes in a step."""
        return min(self.simd.lanes, BLOCK) if self.simd.loop == self.block_loop else 1

    @cached_property
    def adding_pes(self) -> int:
        return min(self.space.get(self.block_loop or "", 1), BLOCK // self.dot_terms)

    @property
    def factor_stages(self) -> tuple[int, ...]:
        return (0, 0)

    @property
    def exact_stage(self) -> int:
        """When a PE has the exact sum of a step."""
        return latency.dot(self.formats, self.dot_terms) + (self.adding_pes > 1)

    @property
    def scale_stage(self) -> int:
        return self.exact_stage + (self.block_level is not None)

    @property
    def term_stage(self) -> int:
        tree = latency.tree(F32, 1 if self.simd.loop == self.block_loop else self.tree_terms)
        return self.scale_stage + latency.scale(self.formats, BLOCK) + tree

    @property
    def add_cycles(self) -> int:
        # The last of several blocks' PEs is like the others, so it waits as they do.
        shared = self.adding_pes * self.axes[self.output.along].hop
        return shared if self.ring_pes > self.adding_pes else add_cycles(self.block_loop or "", self.simd)

    @property
    def sum_wait(self) -> int:
        return self.add_cycles - add_cycles(self.block_loop or "", self.simd)

    def kinds(self, links: dict[str, Link]) -> list[Datapath]:
        return [_BlockElement(self, links, place).drawn() for place in range(self.adding_pes)]


class _BlockElement(Element):
    """The PE at one `place` among those that share a block."""

    mapping: BlockMapping

    def __init__(self, mapping: BlockMapping, links: dict[str, Link], place: int) -> None:
        super().__init__(mapping, links, in_grid=True)
        self.is_first, self.is_last = place == 0, place == mapping.adding_pes - 1

    def drawn(self) -> Datapath:
        if self.is_last:
            return super().drawn()
        mapping = self.mapping
        hop = mapping.axes[mapping.output.along].hop
        for n, parts in enumerate(self._dots()):
            for name, tap in parts.items():
                self.passed[f"{name}_of_block{n}"] = Tap(tap.node, tap.wait + hop - (name == "i"))
        return self.sending(self.arrival(SUM))

    def terms(self) -> list[Tap]:
        mapping, dots, closes = self.mapping, self._dots(), {}
        if mapping.block_level is not None:
            closes = self.fields("block_{}", self.across, mapping.scale_stage, closes=(("closes",), 2))
        terms = []
        for n, (parts, exact) in enumerate(zip(dots, self._collected([x["i"] for x in dots]), strict=True)):
            waited = {name: Tap(tap.node, mapping.scale_stage) for name, tap in parts.items()} | {"i": exact}
            terms.append(self.add(Scale(mapping.formats, BLOCK), f"scaler{n if dots[1:] else ''}", **waited, **closes))
        return [self.tree(terms)] if mapping.tree_terms > 1 and mapping.simd.loop != mapping.block_loop else terms

    def added(self, sums: Tap, terms: list[Tap]) -> Tap:
        if self.mapping.simd.loop != self.mapping.block_loop:
            return super().added(sums, terms)
        late = [Tap(term.node, n * latency.add(F32)) for n, term in enumerate(terms)]
        return reduce(lambda total, n: self.adder(f"accumulator{n or ''}", late[n], total), range(len(late)), sums)

    def _dots(self) -> list[dict[str, Tap]]:
        """For each block of a step: the ports of its scaler. Its first PE alone is sure to lie within the bound."""
        mapping, live, terms = self.mapping, self.live(), self.mapping.dot_terms
        factors = [(self.operand(flow, 0), flow) for flow in mapping.factors]
        found, count = [], mapping.simd.lanes // terms
        for n in range(count):
            first, suffix = n * terms, n if count > 1 else ""
            ports = {"live": self.add(Slice(first % mapping.tree_terms, terms), i=live)}
            parts = {"live": self.add(Slice.word(first % mapping.tree_terms, 1), i=live)}
            for number, (tap, flow) in enumerate(factors):
                word, bits, scale = first % flow.words, flow.type.bits, flow.type.scale_bits
                ports["ab"[number]] = self.add(Slice(word * bits, terms * bits), i=tap)
                parts[f"scale{number}"] = self.add(Slice(flow.words * bits + word // flow.group * scale, scale), i=tap)
            exact = self.add(Dot(mapping.formats, terms), f"dot{suffix}", **ports)
            if not self.is_first:
                widths = {"live": 1, "i": mapping.exact.bits}
                widths |= {f"scale{number}": x.scale_bits for number, x in enumerate(mapping.formats)}
                parts = {name: self._handed(f"{name}_of_block{n}", width) for name, width in widths.items()}
                exact = self._exact_adder(f"partial{suffix}", exact, parts["i"])
            elif mapping.adding_pes > 1:
                exact = Tap(exact.node, 1)
            found.append(parts | {"i": exact})
        return found

    def _handed(self, name: str, width: int) -> Tap:
        self.links[name] = Link(width, STEPS[self.mapping.output.along], registered=False)
        return self.arrival(name)

    def _collected(self, parts: list[Tap]) -> list[Tap]:
        """Each block's exact sum so far, if it takes several steps."""
        mapping = self.mapping
        if mapping.block_level is None:
            return parts
        depth, bits, stage = mapping.group_size, mapping.exact.bits, mapping.exact_stage
        store, member = latency.store(depth, 1), (("member",), depth)
        ports = self.fields("block_{}", self.across, stage - min(store, 1), first=(("opens",), 2))
        if store:
            ports |= self.fields("block_{}", self.across, stage - store + 1, read_address=member)
            ports |= self.fields("block_{}", self.across, stage + 1, write=(("compute",), 2), write_address=member)
        ring = self.add(Ring(len(parts) * bits, depth, store), "block_ring", **ports)
        totals = [self._exact_adder(f"exact{n}", x, self.add(Slice.word(n, bits), i=ring)) for n, x in enumerate(parts)]
        self.feed(ring, i=self.add(Join(), "", **{f"word{n}": total for n, total in enumerate(totals)}))
        return totals

    def _exact_adder(self, name: str, a: Tap, b: Tap) -> Tap:
        exact = self.mapping.exact
        return self.add(Arithmetic("+", exact, exact, exact), name, a=a, b=b)
