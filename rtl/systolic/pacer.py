"""Turns the odometer's points into tokens, meeting each hazard with idle ones."""

from collections.abc import Iterable

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.rtl.pipeline import held, named
from ropewalk.rtl.systolic.counters import Countdown, Transfer
from ropewalk.rtl.systolic.loader import Loader, command_layout
from ropewalk.rtl.systolic.token import reads, token_layout, transfer_layout
from ropewalk.spacetime.flows import Flow, Movement
from ropewalk.spacetime.mapping import Cause, Mapping


class Pacer(wiring.Component):
    """One token a cycle, with no latency. A point is held until every run that it ends is long enough.

    A job opens with tokens that only load (`priming`) and closes with tokens that only drain (`flushing`).
    With buffers, tokens that are `filling` those come first of all. A `command` may then be given with `accept` while
    the pacer `is_free`.
    """

    def __init__(self, mapping: Mapping, point: data.StructLayout) -> None:
        self.mapping = mapping
        members = {"i": In(stream.Signature(point)), "o": Out(stream.Signature(token_layout(mapping)))}
        job = {"command": In(command_layout(mapping)), "accept": In(1), "is_free": Out(1)}
        super().__init__(members | (job if mapping.buffers else {}))
        self._priming = Signal(init=bool(mapping.residents), name="priming")
        self._flushing = Signal(name="flushing")
        self._step = Signal(name="step")  # a token leaves that is not flushing
        self._advance = Signal(name="advance")  # and it is the last for this point, or for priming

    def _ends(self, level: int) -> Value:
        return self._priming | self.i.payload.ends[level]

    def _restarts(self, level: int) -> Value:
        return self._advance & self._ends(level)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mapping, point, token = self.mapping, self.i.payload, self.o.payload
        priming, working = self._priming, self.i.valid & ~self._flushing
        self._paused, loaders = self._flushing, self._loaders(m) if mapping.buffers else []
        if loaders:
            self._paused = self._flushing | loaders[0].filling
            working = named(m, self.i.valid & ~self._paused, "working")
        first = named(m, _all(point.first, mapping.reduction_levels), "first")
        release = named(m, _all(point.last, mapping.reduction_levels), "release")
        job_ends = point.ends[0] & ~priming

        blocked = short = Const(0)
        for n, hazard in enumerate(mapping.hazards):
            m.submodules[f"{hazard.cause}_timer{n}"] = timer = Countdown(hazard.min_steps)
            m.d.comb += [timer.step.eq(self._step), timer.restart.eq(self._restarts(hazard.level))]
            if hazard.cause is Cause.DRAIN:
                blocked |= ~timer.done & release
            elif hazard.cause is Cause.RING:
                short |= ~timer.done & point.ends[hazard.level] & ~release & ~priming
            else:
                short |= ~timer.done & self._ends(hazard.level) & ~job_ends

        for loader in loaders:
            blocked, short = blocked | loader.blocked, short | (loader.short & ~priming)
            m.d.comb += [loader.working.eq(working & ~priming), loader.computes.eq(token.compute)]

        computed = Signal()
        compute = named(m, working & ~priming & ~computed & ~blocked, "compute")
        m.d.comb += [
            self.o.valid.eq(self.i.valid | self._flushing),
            self._step.eq(working & self.o.ready),
            self._advance.eq(self._step & (priming | computed | ~blocked) & ~short),
            self.i.ready.eq(self._advance & ~priming),
        ]
        with m.If(self._step):
            m.d.sync += computed.eq((computed | compute) & ~self._advance)
        if mapping.residents:
            with m.If(self._advance):
                m.d.sync += priming.eq(job_ends)

        m.d.comb += [
            token.compute.eq(compute),
            token.first.eq(compute & first),
            token.release.eq(compute & release),
            token.live.eq(point.live),
            token.address.eq(point.sums.address),
            token.member.eq(point.sums.member),
            token.step.eq(point.sums.step),
        ]
        if (level := mapping.block_level) is not None:
            m.d.comb += [token.opens.eq(compute & point.first[level]), token.closes.eq(point.last[level])]
        for n, flow in enumerate(mapping.inputs):
            if flow.movement is Movement.RESIDENT:
                takes = self._load(m, flow)
            else:
                takes = token.first if flow is mapping.initial else compute
            m.d.comb += token.takes[n].eq(takes)
        if mapping.drains:
            self._drain(m, release)
        else:
            m.d.comb += [token.yields.eq(token.release), token.final.eq(job_ends)]
        return m

    def _loaders(self, m: Module) -> list[Loader]:
        """They start a job as the last token of the one before leaves, or once it is accepted if that is later."""
        mapping, token, leaves = self.mapping, self.o.payload, self.o.valid & self.o.ready
        pending, busy, opening = (Signal(name=x) for x in ("pending", "busy", "opening"))
        finishes = leaves & token.yields & token.final
        start = named(m, pending & (~busy | finishes), "start")
        m.d.sync += [pending.eq(self.accept | (pending & ~start)), busy.eq(start | (busy & ~finishes))]
        m.d.sync += opening.eq(start | (opening & ~self._step))
        m.d.comb += self.is_free.eq(~pending & (~busy | self.command.keep if mapping.chains else ~busy))

        loaders = [Loader(mapping, buffer, self.i.payload.shape()) for buffer in mapping.buffers]
        filling = named(m, self.i.valid & opening & ~Cat(x.filled for x in loaders).all(), "filling")
        keeps = held(m, self.command.keep, self.accept, 1, "keeps")
        for loader, flow in ((x, x.buffer.flow) for x in loaders):
            m.submodules[f"loader_{flow.name}"] = loader
            m.d.comb += [loader.command.eq(self.command), loader.accept.eq(self.accept), loader.start.eq(start)]
            m.d.comb += [loader.keeps.eq(keeps), loader.filling.eq(filling), loader.leaves.eq(leaves)]
            m.d.comb += [loader.point.eq(self.i.payload), loader.advances.eq(self.i.ready)]
            m.d.comb += [loader.reads.eq(reads(mapping, token, flow)), token.buffers[flow.name].eq(loader.o)]
        return loaders

    def _load(self, m: Module, flow: Flow) -> Value:
        """During each window, carries in the words of the next window, if that needs any."""
        mapping, point, token = self.mapping, self.i.payload, self.o.payload.residents[flow.name]
        outer = set(range(flow.window))
        # Initial values are needed only by a pass that starts its sums. Asked for any sooner than in the window before,
        # they would wait on a bus behind tiles that have no room until the array goes on.
        at_first = outer & set(mapping.reduction_levels) if flow is mapping.initial else set()
        first_next = (
            Mux(_all(point.last, range(x + 1, flow.window)), point.last[x], point.first[x]) for x in sorted(at_first)
        )
        has_next = self._priming | (Cat(first_next).all() & ~_all(point.last, outer))

        layout = transfer_layout(mapping, flow, flow.depth)
        transfer = Transfer(layout, slots=mapping.chain(flow), starts_active=True)
        m.submodules[f"load_{flow.name}"] = transfer
        opens, bank = Signal(name=f"opens_{flow.name}"), Signal(name=f"bank_{flow.name}")
        with m.If(self._step):
            m.d.sync += opens.eq(transfer.start)
        with m.If(transfer.start & has_next):
            m.d.sync += bank.eq(~bank)
        m.d.comb += [
            transfer.step.eq(self._step),
            transfer.start.eq(self._restarts(flow.window)),
            transfer.last_word.eq(flow.depth - 1),
            token.load.eq(transfer.o),
            token.load.active.eq(transfer.o.active & has_next & ~self._paused),
            token.swap.eq(opens),
            token.bank.eq(bank),
        ]
        return token.load.active

    def _drain(self, m: Module, release: Value) -> None:
        """After a pass that releases, carries its results out on whichever tokens follow."""
        mapping, token = self.mapping, self.o.payload
        layout = transfer_layout(mapping, mapping.output, mapping.group_size)
        transfer = Transfer(layout, slots=mapping.chain(mapping.output), starts_active=False)
        m.submodules.drain = transfer
        result = Signal(range(mapping.group_size))
        with m.If(self.i.ready):
            m.d.sync += result.eq(Mux(self.i.payload.ends[mapping.group_level], 0, result + 1))
        m.d.comb += [
            transfer.step.eq(self.o.valid & self.o.ready),
            transfer.start.eq(self.i.ready & self.i.payload.ends[mapping.pass_level] & release),
            token.result.eq(result),
            token.drain.eq(transfer.o),
            token.yields.eq(transfer.o.active),
            token.final.eq(self._flushing & transfer.ending),
        ]
        # The last results must not wait for the next job's inputs, which may depend on them.
        with m.If(transfer.start):
            m.d.sync += [transfer.last_word.eq(result), self._flushing.eq(self.i.payload.ends[0])]
        with m.Elif(transfer.step & transfer.ending):
            m.d.sync += self._flushing.eq(0)


def _all(flags: Value, levels: Iterable[int]) -> Value:
    return Cat(flags[level] for level in sorted(levels)).all()
