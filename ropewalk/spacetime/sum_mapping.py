"""The array of a sum of products: one kind of PE, which multiplies its operands and adds the product to a sum.

Each link leaves the edge already delayed to the stage where PEs use it, so a PE only passes it on.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

from ropewalk.spacetime import latency
from ropewalk.spacetime.fabric import (
    STEPS,
    Arithmetic,
    Beat,
    Datapath,
    Draft,
    Exit,
    Fabric,
    Field,
    Join,
    Link,
    Live,
    Resident,
    Results,
    Ring,
    Select,
    Slice,
    Slot,
    Source,
    Tap,
)
from ropewalk.spacetime.flows import Flow, Movement
from ropewalk.spacetime.mapping import Mapping

# The running sum if the output travels, and finished sums on their way out if it stays.
SUM = "sum"


@dataclass(frozen=True)
class Stages:
    """When a sum's PE acts on a token, in cycles after its operands arrive."""

    factors: tuple[int, ...]  # each factor meets a multiplier
    read: int  # the ring is read
    inject: int  # the start of a sum replaces what was read
    add: int
    sum: int  # the adder's result is in its register
    drain: int  # a held result joins the drain chain
    leaves: int  # a sum goes to the next PE


@dataclass(frozen=True)
class SumMapping(Mapping):
    packed: bool = False  # each two SIMD lanes share a multiplier

    @cached_property
    def fabric(self) -> Fabric:
        """It is drawn up only when it is asked for, as a search weighs thousands of mappings without it."""
        return _fabric(self)

    @property
    def exit_stage(self) -> int:
        return self.stages.leaves

    @cached_property
    def _product_stages(self) -> tuple[int, ...]:
        """When each factor meets a multiplier, and then when the product is whole."""
        stages, partial = [0, 0], self.factors[0].type
        for factor in self.factors[1:]:
            stages.append(stages[-1] + latency.multiply(partial, factor.type))
            partial = self.output.type
        return tuple(stages)

    @property
    def factor_stages(self) -> tuple[int, ...]:
        return self._product_stages[:-1]

    @property
    def term_stage(self) -> int:
        return self._product_stages[-1] + latency.tree(self.output.type, self.tree_terms)

    @cached_property
    def stages(self) -> Stages:
        add = self.term_stage
        total, first_add = add + self.add_cycles, add + (self.adding_pes - 1) * self.axes[self.output.along].hop
        drain = total + (self.group_size > 1)
        return Stages(
            factors=self.factor_stages,
            read=first_add - max(self.store_latency - 1, 0),
            inject=first_add - min(self.store_latency, 1),
            add=add,
            sum=total,
            drain=drain,
            leaves=drain + 1 if self.drains else total,
        )

    @property
    def sum_wait(self) -> int:
        """The part of `add_cycles` for which a new sum only waits."""
        return 0

    def kinds(self, links: dict[str, Link]) -> list[Datapath]:
        """The datapath of each of `adding_pes`."""
        return [Element(self, links, in_grid=True).drawn()]


def _fabric(mapping: SumMapping) -> Fabric:
    stages, output = mapping.stages, mapping.output
    stage = stages.drain if mapping.drains else stages.add
    links = {SUM: Link(output.lane_bits, STEPS[output.along], stage=stage, registered=False)}
    places, closer = mapping.kinds(links), None
    if not mapping.drains:
        edge = Element(mapping, links, in_grid=False)
        ring = edge.ring(output.along)
        edge.feed(ring, i=edge.arrival(SUM))
        closer = edge.sending(ring)
    kinds = tuple(dict.fromkeys(places))
    numbers, (rows, columns) = [kinds.index(x) for x in places], (range(axis.pes) for axis in mapping.axes)
    pes = {position: numbers[position[output.along] % len(places)] for position in product(rows, columns)}
    return Fabric(links, kinds, pes, (Exit(SUM, stages.leaves),), closer)


class Element(Draft):
    """A PE, or what closes a ring. It adds the links that it needs to `links`."""

    def __init__(self, mapping: SumMapping, links: dict[str, Link], *, in_grid: bool) -> None:
        super().__init__()
        self.mapping, self.links, self.in_grid = mapping, links, in_grid
        self.fastest = min((1, 0), key=lambda n: mapping.axes[n].hop)
        # Along this axis, a link meets PEs with the same part of a sum, so the edge can decode it for them.
        self.across = next((1 - n for n, x in enumerate(mapping.axes) if mapping.reduces(x.loop)), self.fastest)
        self.passed: dict[str, Tap] = {}

    def drawn(self) -> Datapath:
        mapping, terms = self.mapping, self.terms()
        if not mapping.drains:
            return self.sending(Tap(self.added(self.arrival(SUM), terms).node, mapping.sum_wait))
        ring = self.ring(self.fastest)
        total = self.added(ring, terms)
        self.feed(ring, i=total)
        return self.sending(Tap(self.drained(total).node, mapping.stages.leaves - mapping.stages.drain))

    def sending(self, sums: Tap) -> Datapath:
        return self.datapath([*self.passed.items(), (SUM, sums)])

    def terms(self) -> list[Tap]:
        """What a step adds to each of the PE's sums."""
        mapping, live = self.mapping, self.live()
        stages = zip(mapping.factors, mapping.stages.factors, strict=True)
        factors = [self.operand(flow, stage) for flow, stage in stages]
        pairs = mapping.packed * (mapping.simd.lanes // 2)
        terms = [term for n in range(pairs) for term in self._two_products(factors, live, 2 * n)]
        terms += [self._product(factors, live, lane) for lane in range(2 * pairs, mapping.simd.lanes)]
        return [self.tree(terms)] if mapping.tree_terms > 1 else terms

    def added(self, sums: Tap, terms: list[Tap]) -> Tap:
        bits = self.mapping.output.type.bits
        names = [f"accumulator{n if terms[1:] else ''}" for n in range(len(terms))]
        totals = [self.adder(names[n], term, self.add(Slice.word(n, bits), i=sums)) for n, term in enumerate(terms)]
        return self.add(Join(), "", **{f"word{n}": total for n, total in enumerate(totals)})

    def ring(self, along: int) -> Tap:
        """Its controls are timed for the first PE on it."""
        mapping, stages = self.mapping, self.mapping.stages
        ports = self.fields("ring_{}", along, stages.inject, first=(("first",), 2))
        if mapping.store_latency:
            closes = stages.sum + (mapping.ring_pes - 1) * mapping.axes[along].hop
            address = (("address",), mapping.ring_depth)
            ports |= self.fields("ring_{}", along, stages.read, read_address=address)
            ports |= self.fields("ring_{}", along, closes, write=(("compute",), 2), write_address=address)
        if mapping.initial:
            ports["initial"] = self.operand(mapping.initial, stages.inject)
        return self.add(Ring(mapping.output.lane_bits, mapping.ring_depth, mapping.store_latency), "ring", **ports)

    def drained(self, total: Tap) -> Tap:
        mapping, size = self.mapping, self.mapping.group_size
        ports = self.fields(
            "hold_{}",
            self.fastest,
            mapping.stages.sum,
            write=(("release",), 2),
            write_address=(("result",), size),
            read_address=(("drain", "word"), size),
        )
        held = self.add(Results(mapping.output.lane_bits, size), "hold", i=total, **ports)
        turn = self._link("drain", 1, 1 - mapping.output.along, Slot(("drain",)), mapping.stages.drain)
        return self.add(Select(), "draining", when=turn, then=held, otherwise=self.arrival(SUM))

    def _link(self, name: str, width: int, along: int, source: Source, stage: int) -> Tap:
        self.links[name] = Link(width, STEPS[along], source, stage, registered=self.in_grid)
        arrived = self.arrival(name)
        if self.in_grid:
            self.passed[name] = Tap(arrived.node, self.mapping.axes[along].hop - 1)
        return arrived

    def fields(self, pattern: str, along: int, stage: int, **ports: tuple[tuple[str, ...], int]) -> dict[str, Tap]:
        """Each port is given its field of the token, and how many values that takes. `pattern` names its link."""
        return {
            port: self._link(pattern.format(port), (values - 1).bit_length(), along, Field(path), stage)
            for port, (path, values) in ports.items()
            if values > 1
        }

    def live(self) -> Tap:
        return self._link("live", self.mapping.tree_terms, self.across, Live(), self.mapping.stages.factors[-1])

    def operand(self, flow: Flow, stage: int) -> Tap:
        """Every name here starts with a word of ours, so that none can be another tensor's."""
        if flow.movement is not Movement.RESIDENT:
            beat = Beat(flow.name, laned=flow.movement is Movement.PASSED)
            return self._link(f"operand_{flow.name}", flow.lane_bits, flow.along, beat, stage)
        own = ("residents", flow.name)
        ports = {
            "i": self._link(f"load_{flow.name}", flow.lane_bits, flow.along, Beat(flow.name), stage - 1),
            "take": self._link(f"take_{flow.name}", 1, 1 - flow.along, Slot((*own, "load")), stage - 1),
        }
        banked = {
            "bank": ((*own, "bank"), 2),
            "write_word": ((*own, "load", "word"), flow.depth),
            "read_word": (("member",), flow.depth),
        }
        fields = banked if flow.depth > 1 else {"swap": ((*own, "swap"), 2)}
        ports |= self.fields(f"{{}}_of_{flow.name}", self.fastest, stage - 1, **fields)
        return self.add(Resident(flow.lane_bits, flow.depth), f"resident_{flow.name}", **ports)

    def _word(self, factor: Tap, flow: Flow, lane: int) -> Tap:
        return self.add(Slice.word(lane % flow.words, flow.type.bits), i=factor)

    def _product(self, factors: list[Tap], live: Tap, lane: int) -> Tap:
        flows, element = self.mapping.factors, self.mapping.output.type
        words = [self._word(factor, flow, lane) for factor, flow in zip(factors, flows, strict=True)]
        mask = {"live": self.add(Slice.word(lane % self.mapping.tree_terms, 1), i=live)}
        value, value_type = words[0], flows[0].type
        for n in range(1, len(flows)):
            unit, ports = Arithmetic("*", value_type, flows[n].type, element), mask if n == len(flows) - 1 else {}
            name = f"multiplier{lane if self.mapping.simd.lanes > 1 else ''}" + f"_{n}" * (len(flows) > 2)
            value, value_type = self.add(unit, name, a=value, b=words[n], **ports), element
        return value

    def _two_products(self, factors: list[Tap], live: Tap, lane: int) -> list[Tap]:
        element = self.mapping.output.type
        (a, shared), (b, laned) = sorted(zip(factors, self.mapping.factors, strict=True), key=lambda x: x[1].words)
        b0, b1 = (self._word(b, laned, lane + n) for n in (0, 1))
        unit = Arithmetic("*", shared.type, laned.type, element, packed=True)
        both = self.add(unit, f"multiplier{lane}", a=a, b0=b0, b1=b1, live=live)
        return [self.add(Slice.word(n, element.bits), i=both) for n in (0, 1)]

    def tree(self, terms: list[Tap]) -> Tap:
        """Adds neighbours in pairs until one sum is left; an odd one out waits for the next level."""
        for level in range((len(terms) - 1).bit_length()):
            odd = [Tap(x.node, x.wait + latency.add(self.mapping.output.type)) for x in terms[len(terms) // 2 * 2 :]]
            terms = [self.adder(f"tree{level}_{n}", *terms[2 * n : 2 * n + 2]) for n in range(len(terms) // 2)] + odd
        return terms[0]

    def adder(self, name: str, a: Tap, b: Tap) -> Tap:
        element = self.mapping.output.type
        return self.add(Arithmetic("+", element, element, element), name, a=a, b=b)
