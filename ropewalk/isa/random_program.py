"""Seeded programs that use all of the core. They keep every gap, mostly with no cycle to spare, and end by themselves.

A program reads nothing that it has not written, so what ran before it does not matter.
"""

from collections.abc import Callable
from random import Random

from ropewalk.isa.machine import LEAST_TIMER, PAUSE_CYCLES, WINDOW, Alu, Gap, SequencerSpec

_VALUES = ("$02", "$03", "$04", "$05", "$06")
_CORNERS = (0, 1, 2, 31, 32, 0xFFFF, 0x8000, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFE, 0xFFFF_FFFF)
_TIMES = ("NOW", "BGN", "END")
_DATA_BYTES = 64
# DCF's sizes, and their bytes.
_UNITS = {0: 4, 1: 1, 2: 2}
# To an address that only the run can tell, as the assembler refuses one that it sees to be outside the program.
_STRAY = ("CSR - $07 ICF", "NOP -", "BOR - $07 $07 -64", "NOP -", "AMK P PTR 2.0 $07")
# Adds `CLO - EXC 1`, a halt, where the program would have ended.
_APPEND = ("CHI - ICA #end", "CLO - ICA #end", "CHI - ICD 0x3900001", "CLO - ICD 1", "CLO P PTR #end", "#end:")
_HANDLER = ("CSR - $0E LNK", "CSR - $0F EXC", "AMK - EHN $01 EHN", "AMK P PTR 2.0 $0E")


def random_program(rng: Random, spec: SequencerSpec, words: int) -> str:
    """Assembly text of at most that many words, which must be 40 or more."""
    return _Writer(rng, spec).program(words)


class _Writer:
    def __init__(self, rng: Random, spec: SequencerSpec) -> None:
        self.rng, self.spec = rng, spec
        self.lines: list[str] = []
        self.has_data = False
        self.spare = range(0)

    def program(self, words: int) -> str:
        # The end's own address, and two words for `routine`.
        words = min(words, self.spec.instructions - 3)
        self.spare = range(words + 1, self.spec.instructions - 1)
        self.put("CLO P PTR #main", "#handler:", *_HANDLER, "#main:", "CLO - EHN #handler", "CLO - RSM 4")
        for register in _VALUES:
            self.constant(register)
        self.exceptions()
        pieces: list[Callable[[], None]] = [self.arithmetic, self.products, self.timer] * 2 + [self.pins]
        pieces += [self.branch, self.loop, self.call, self.window, self.data, self.data, self.patch, self.clock]
        pieces += [self.csr, self.fault, self.stray, self.resume, self.exceptions, self.routine]
        endings = [("NOP -",), ("AMK - EXC 1.0 1", "CLO - TTL 1"), ("CLO - EXC 0", *_STRAY), _APPEND]
        for piece in (x for _ in range(words // 100 + 1) for x in self.rng.sample(pieces, len(pieces))):
            kept, had_data = len(self.lines), self.has_data
            piece()
            if sum(not line.endswith(":") for line in self.lines) > words - max(map(len, endings)):
                self.lines, self.has_data = self.lines[:kept], had_data
        return "\n".join([*self.lines, *self.rng.choice(endings)]) + "\n"

    def put(self, *lines: str) -> None:
        """With a NOP wherever a line would read the register that the one before writes."""
        for line in lines:
            before = next((x.split() for x in reversed(self.lines) if not x.endswith(":")), [])
            sources = line.split()[2 if line.startswith("OPL") else 3 :]
            if len(before) > 2 and before[0] != "OPL" and before[2].startswith("$") and before[2] in sources:
                self.lines.append("NOP -")
            self.lines.append(line)

    def label(self) -> str:
        return f"#at{len(self.lines)}"

    def value(self) -> str:
        return self.rng.choice(_VALUES)

    def operand(self) -> str:
        return self.rng.choice([*_VALUES, *_VALUES, "$00", "$01", str(self.rng.randint(-128, 127))])

    def number(self) -> int:
        short = self.rng.randint(-999, 999)
        return self.rng.choice([self.rng.choice(_CORNERS), self.rng.getrandbits(32), short % (1 << 32)])

    def constant(self, register: str) -> None:
        number = self.number()
        self.put(f"GLO - {register} {number:#x}", f"GHI - {register} {number:#x}")

    def set_csr(self, name: str, number: int) -> None:
        self.put(f"CHI - {name} {number:#x}", f"CLO - {name} {number:#x}")

    def work(self, cycles: int) -> None:
        """Exactly that many words."""
        goal = len(self.lines) + cycles
        while len(self.lines) < goal:
            self.put(f"{self.rng.choice(list(Alu)).name} - {self.value()} {self.operand()} {self.operand()}")
        del self.lines[goal:]

    def arithmetic(self) -> None:
        for _ in range(4):
            self.constant(self.value())
            self.work(4)

    def products(self) -> None:
        self.constant("$02")
        self.constant("$03")
        self.put(f"OPL - $02 {self.rng.choice(['$03', '$03', self.operand()])}")
        self.work(Gap.PRODUCT)
        self.put(*(f"{name} - {self.value()}" for name in self.rng.sample(["PLO", "PHI"], 2)))
        self.put(*["NOP P"] * 3, *["NOP -"] * (Gap.QUOTIENT - Gap.PRODUCT - 2 - 3 * PAUSE_CYCLES))
        self.put(*(f"{name} - {self.value()}" for name in self.rng.sample(["DIV", "MOD"], 2)), "NOP P")

    def masked(self, name: str) -> str:
        spread = [f"{self.rng.randrange(16):X}.{self.rng.randrange(15):X}" for _ in range(2)]
        mask, bits = self.rng.choice([spread[0], self.value()]), self.rng.choice([spread[1], self.operand()])
        return f"AMK - {name} {mask} {bits}"

    def pins(self) -> None:
        self.set_csr("TTL", self.number())
        self.put(self.masked("TTL"), self.masked("TTL"))

    def csr(self) -> None:
        name = self.rng.choice(["TTL", "ICF", "ICA"])
        self.set_csr(name, self.number())
        self.put(self.masked(name), f"AMK - {name} {self.rng.randrange(4)}.0 {self.value()}")
        self.work(Gap.CSR)
        self.put(f"CSR - {self.value()} {name}", f"AMK - TTL $01 {self.rng.choice(['PTR', 'LNK', 'RSM', 'EHN'])}")

    def exceptions(self) -> None:
        """Chooses the events that call the handler, always with the fetch's among them."""
        self.put(f"CLO - EXC {self.rng.getrandbits(6) << 1 | self.rng.getrandbits(6) << 1 | 0x10:#x}")

    def timer(self) -> None:
        """Its work leaves time over, just fits, or overruns."""
        period = self.rng.randint(LEAST_TIMER, 16)
        if self.rng.random() < 0.3:
            self.put(f"CLO H TIM {period * self.rng.randint(1, 6)}")
            return
        self.put(f"CLO - TIM {period}")
        self.work(period - self.rng.choice([1, 2, 2, 3, 8]))
        self.put("NOP H", self.masked("TTL"), "NOP P")

    def resume(self) -> None:
        self.put(*self.rng.choice([["AMK H RSM 1.0 1"], ["CLO - RSM 5", "NOP P", "NOP H"]]), "NOP P")

    def branch(self) -> None:
        skipped = self.rng.randint(1, 3)
        self.put(f"{self.rng.choice(['LST', 'CSB', 'NEQ'])} - $07 {self.value()} {self.operand()}")
        self.put(f"AMK P PTR $07 {skipped + 1}")
        self.work(skipped)
        self.put("NOP -", f"CSR - {self.value()} LNK")

    def loop(self) -> None:
        self.put(f"GLO - $08 {self.rng.randint(1, 3)}", "NOP -", "SUB - $08 $08 1")
        self.work(2)
        self.put("NEQ - $07 $08 0", "NOP -", "AMK P PTR $07 -5")

    def call(self) -> None:
        """The return reads its link through the window that it has just left. The handler may be due at any point."""
        name, frame = self.label(), self.rng.randint(2, min(127, self.spec.registers - WINDOW - 2))
        self.put(f"CLO P PTR {name}_call", f"{name}:", "CSR - $09 LNK", f"AMK - STK 3.0 {frame}")
        self.work(Gap.WINDOW_WRITE)
        self.put("ADD - $20 $09 0", f"XOR - $21 {self.value()} $09")
        self.put(*self.rng.choice([[], ["ADD - $07 $02 $03"], ["CLO - DCA 0x80000", "CLO - DCD 1"]]))
        self.work(self.rng.randint(2, 4))
        self.put(f"SUB - {self.value()} $21 $20", f"AMK - STK 3.0 {-frame}", "AMK P PTR 2.0 $20")
        self.put(f"{name}_call:", *self.rng.choice([[], ["CLO - DCA 0x80000", "CLO - DCD 1"]]))
        self.put(f"CLO P PTR {name}", "NOP P")

    def window(self) -> None:
        """One physical entry under two names, or one just past the last."""
        entry = self.rng.choice([self.rng.randrange(WINDOW + 16, self.spec.registers), self.spec.registers])
        first, second = (self.rng.randint(WINDOW, 0xFF) for _ in range(2))
        self.set_csr("STK", (entry - first) % (1 << 32))
        self.work(Gap.WINDOW_WRITE)
        self.constant(f"${first:02X}")
        self.set_csr("STK", (entry - second) % (1 << 32))
        self.work(Gap.WINDOW_READ)
        self.put(f"ROL - {self.value()} ${second:02X} {self.operand()}", "AMK P STK 2.0 0")

    def data(self) -> None:
        if not self.has_data:
            self.set_csr("DCF", _DATA_BYTES // 4)
            self.put("CLO - DCA 0", *(f"AMK - DCD $01 {x}" for x in self.rng.choices(_VALUES, k=_DATA_BYTES // 4)))
            self.has_data = True
        for writes in (True, False):
            size, unit = self.rng.choice(list(_UNITS.items()))
            steps = self.rng.randrange(4)
            self.set_csr("DCF", size << 30 | steps)
            self.put(f"CLO - DCA {unit * self.rng.randrange(_DATA_BYTES // unit - steps)}")
            if writes:
                self.put(*(f"AMK - DCD $01 {self.value()}" for _ in range(steps + 1)))
            else:
                self.work(Gap.DATA_READ)
                reads = [f"CSR - {self.value()} DCD", "AMK - TTL $01 DCD"]
                self.put(*self.rng.choices(reads, k=steps + 2), f"CSR - {self.value()} DCA")

    def patch(self) -> None:
        """Rewrites a NOP as a GLO, reads it back and runs it."""
        name = self.label()
        self.put(f"CHI - ICA {name}", f"CLO - ICA {name}")
        self.set_csr("ICD", 0x0320_0000 | self.rng.getrandbits(20))
        self.work(Gap.INSTRUCTION_READ - 2)
        self.put(f"CSR - {self.value()} ICD", f"CLO P PTR {name}", f"{name}:", "NOP -", "NOP -")

    def routine(self) -> None:
        """Writes a GLO and a jump back into the memory past the program, reads one back and runs them."""
        name, start = self.label(), self.rng.choice([self.rng.choice(self.spare), self.spare[-1]])
        self.set_csr("ICA", start)
        self.set_csr("ICD", 0x0320_0000 | self.rng.getrandbits(20))
        self.put("AMK - ICA 3.0 1", "CHI - ICD 0xB00000", f"CLO - ICD {name}")
        self.work(Gap.INSTRUCTION_READ - 2)
        self.put(f"CSR - {self.value()} ICD", f"CLO P PTR {start}", f"{name}:", "NOP -")

    def clock(self) -> None:
        if self.rng.random() < 0.5:
            self.put(f"SFS - WCL {self.rng.choice(_TIMES)}")
            self.set_csr("WCH", self.number())
            self.set_csr("WCL", self.rng.choice([self.number(), 0xFFFF_FFFA]))
        member = self.rng.choice(_TIMES)
        self.put(*self.rng.choice([[f"SFS - WCL {member}"], [f"GLO - $07 {self.rng.randrange(3)}", "SFS - WCL $07"]]))
        self.work(Gap.SUBFILE)
        self.put(f"CSR - {self.value()} WCL", f"CSR - {self.value()} WCH")

    def fault(self) -> None:
        address = self.rng.choice([1, 2, 4 * self.spec.data])
        self.set_csr("DCF", 0)
        self.put(f"CLO - DCA {address}", "CLO - DCD 7")
        self.work(Gap.DATA_READ - 1)
        self.put(f"CSR - {self.value()} DCD", "OPL - $02 0", *["NOP P"] * 5, f"MOD - {self.value()}")
        self.work(6)
        self.put(f"CSR - {self.value()} EXC")

    def stray(self) -> None:
        name = self.label()
        self.put(f"CLO - EHN {name}", *_STRAY, f"{name}:")
        self.put("CSR - $02 LNK", "CSR - $03 EXC", "CLO P EHN #handler")
