"""The state of the sequencer's model, and what reading and writing each CSR does to it."""

from collections.abc import Callable, Sequence
from typing import Protocol

from ropewalk.isa.machine import CORE_CSRS, SHORTEST_TIMER, Csr, Delay, Effect, Event, Kind, Resume, SequencerSpec
from ropewalk.models.sequencer_memory import Storage
from ropewalk.models.sequencer_state import Requests, Timeline
from ropewalk.models.sequencer_words import LOW, MASK

# Takes a channel and the cycle of a pulse on it.
Request = Callable[[int, int], None]


class Peripherals(Protocol):
    """What stands behind added CSRs. Cycles are those at the core's ports."""

    def read(self, name: str, cycle: int) -> int:
        """What a read-only CSR shows in that cycle."""

    def set_high(self, name: str, value: int, cycle: int) -> None:
        """`CHI` makes this the CSR's value from that cycle on, with no strobe."""

    def write(self, name: str, value: int, cycle: int, request: Request) -> None:
        """A write strobe in that cycle. `request(channel, cycle)` sends a resume request, then or later."""


class Machine:
    """`cycle` and `address` are those of the instruction that issues, and `steps` counts those before it."""

    def __init__(
        self, words: Sequence[int], spec: SequencerSpec, csrs: Sequence[Csr], peripherals: Peripherals | None
    ) -> None:
        self.words, self.spec, self.peripherals = words, spec, peripherals
        self.edges: list[tuple[int, int]] = []
        self.csrs = {csr.address: csr for csr in (*CORE_CSRS, *csrs)}
        self.added = {csr.name for csr in csrs} if peripherals else set()
        self.storage, self.requests = Storage(spec, self.signal), Requests()
        # CSRs as written, by name, and in small letters what else shows only after a delay.
        self.state: Timeline[str, int] = Timeline(0)
        self.patches: Timeline[int, int | None] = Timeline(None)
        # The addresses at which a run ends: after the program, and after the last word of all.
        self.ends = {len(words)}
        # By address, the step that last rewrote a word, unless a jump has followed.
        self.fresh: dict[int, int] = {}
        self.csrs_read: set[str] = set()
        self.cycle = self.address = self.steps = 0
        # Masks of events: those that this instruction raises, those that it reads, and those that await the handler.
        self.raised = self.seen = self.waiting = 0
        # What WCH shows since WCL was last read, and the cycle of the timer's request.
        self.upper_time = self.expiry = 0
        self.armed = self.halted = False

    def signal(self, event: Event) -> None:
        self.raised |= 1 << event

    def record_events(self, cycle: int) -> None:
        shows = cycle + Delay.ISSUE_TO_EVENT
        if self.raised or self.seen:
            self.state.write("events", self.state.latest("events") & ~self.seen | self.raised, shows)
            self.waiting = self.waiting & ~self.seen | self.raised & self.state.latest("EXC")
            self.raised = self.seen = 0
        if (due := self.armed and self.waiting != 0) != self.state.latest("due"):
            self.state.write("due", due, shows)

    def pins(self) -> int:
        return self.state.latest("TTL") % (1 << self.spec.ttl_pins)

    def jump(self, effect: Effect, target: int, *, link: int) -> tuple[Effect, int, int]:
        self.state.write("LNK", link, self.cycle + Delay.ISSUE_TO_STROBE)
        self.fresh.clear()
        return effect, 0, target

    def instruction(self, address: int, cycle: int) -> int:
        if (patch := self.patches.at(address, cycle)) is not None:
            return patch
        if address < len(self.words):
            return self.words[address]
        self.storage.unwritten[f"instruction {address}"] = None
        return 0

    def read_csr(self, csr: Csr) -> int:
        state, cycle, sampled = self.state, self.cycle, self.cycle + Delay.ISSUE_TO_SAMPLE
        self.csrs_read.add(csr.name)
        match csr.name:
            case "PTR":
                return self.address
            case "RSM":
                return state.at("RSM", sampled) & ~1
            case "EXC":
                self.seen = state.at("events", sampled)
                return self.seen
            case "ICD":
                address = state.at("ICA", cycle)
                return self.instruction(address, cycle) if address < self.spec.instructions else 0
            case "DCA":
                return state.at("after_burst", sampled)
            case "DCD":
                return self.storage.read_data(state.at("DCF", sampled + 1), cycle)
            case "WCL":
                times = (cycle + state.at("epoch", cycle), state.at("begin", cycle), state.at("end", cycle))
                time = times[member] if (member := state.at("member", sampled)) < len(times) else 0
                self.upper_time = time >> 32
                return time
            case "WCH":
                return self.upper_time
        if self.peripherals and csr.name in self.added and csr.kind == Kind.READ_ONLY:
            return self.peripherals.read(csr.name, sampled)
        return state.at(csr.name, sampled)

    def write_csr(self, csr: Csr, name: str, a: int, b: int) -> tuple[Effect, int, int]:
        old = self.address if csr.name == "PTR" else self.state.latest(csr.name)
        old &= ~1 if csr.name == "RSM" else MASK
        if name == "AMK" and csr.kind == Kind.NUMERIC:
            new, strobes = (old, old, b, (old + b) & MASK)[a % 4], a % 4 >= 2
        else:
            mask = {"CHI": MASK - LOW, "CLO": LOW, "AMK": a}[name]
            new, strobes = old & ~mask | b & mask, name != "CHI" and mask != 0
        if csr.name == "PTR":
            return self.jump(Effect.JUMP, new, link=old + 1) if strobes else (Effect.NONE, 0, 0)

        pins, shows = self.pins(), self.cycle + Delay.ISSUE_TO_STROBE
        self.state.write(csr.name, new, shows)
        if self.pins() != pins:
            self.edges.append((shows, self.pins()))
        if csr.name == "RSM":
            self.requests.set_channels(new, self.cycle, discard=strobes)
        if strobes:
            self._strobe(csr.name, new, shows)
        elif name == "CHI" and self.peripherals and csr.name in self.added:
            self.peripherals.set_high(csr.name, new, shows)
        return Effect.CSR, csr.address, new

    def _patch(self, address: int, word: int, shows: int) -> None:
        self.patches.write(address, word, shows)
        ends = {max(*self.ends, address + 1)} | (set() if len(self.words) in self.patches else {len(self.words)})
        self.fresh |= dict.fromkeys({address, *(self.ends - ends)}, self.steps)
        self.ends = ends

    def _strobe(self, name: str, value: int, shows: int) -> None:
        state, cycle = self.state, self.cycle
        match name:
            case "RSM" if value & 1:
                self.requests.add(Resume.MASTER, shows)
            case "EXC":
                self.halted = bool(value & 1)
            case "EHN":
                self.armed = True
            case "ICD" if (address := state.latest("ICA")) < self.spec.instructions:
                self._patch(address, value, shows)
            case "DCA":
                state.write("after_burst", self.storage.start_burst(value, state.latest("DCF"), cycle), shows + 1)
            case "DCD":
                self.storage.write_data(value, state.latest("DCF"), cycle)
            case "TIM":
                if self.expiry > shows:
                    self.requests.withdraw(Resume.TIMER, self.expiry)
                self.expiry = cycle + max(value, SHORTEST_TIMER) - Delay.REQUEST_TO_ISSUE
                self.requests.add(Resume.TIMER, self.expiry)
                state.write("begin", cycle + state.latest("epoch") + 1, shows)
                state.write("end", cycle + state.latest("epoch") + value, shows)
            case "WCL":
                state.write("epoch", (state.latest("WCH") << 32 | value) - (cycle + 1), shows + 1)
            case _ if self.peripherals and name in self.added:
                self.peripherals.write(name, value, shows, self.requests.add)
