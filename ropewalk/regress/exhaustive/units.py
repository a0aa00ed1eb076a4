"""The units that are checked, and the program that checks one."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ropewalk.base.errors import ToolError
from ropewalk.base.processes import capture
from ropewalk.dtypes import BF16, F16, F32, ElementType
from ropewalk.flow.verilog import verilog_file
from ropewalk.rtl.arith.adder import Adder
from ropewalk.rtl.arith.multiplier import Multiplier
from ropewalk.sim.native.harness import build_program
from ropewalk.spacetime import latency

_HERE = Path(__file__).parent
_COPIES = 8
# Pairs for each run of the program: a few seconds' worth.
_SHARE = 1 << 25
_SHOWN = 5


@dataclass(frozen=True)
class Unit:
    operation: Literal["multiply", "add"]
    operand: ElementType
    result: ElementType

    @property
    def name(self) -> str:
        return f"{self.operation}-{self.operand}" + f"-{self.result}" * (self.result != self.operand)

    @property
    def pairs(self) -> int:
        """All that there are of 16 bits, and a sample of f32."""
        return 1 << (32 if self.operand.bits == 16 else 27)

    def verilog(self) -> bytes:
        def component() -> Adder | Multiplier:
            return (
                Adder(self.result) if self.operation == "add" else Multiplier(self.operand, self.operand, self.result)
            )

        return verilog_file("unit", self, component).read_bytes()

    @property
    def latency(self) -> int:
        return latency.add(self.result) if self.operation == "add" else latency.multiply(self.operand, self.operand)

    @property
    def fields(self) -> list[str]:
        """Those of `Operation` in reference.h."""
        formats = [bits for x in (self.operand, self.result) for bits in (x.exponent_bits, x.precision - 1)]
        return [str(x) for x in (int(self.operation == "multiply"), *formats)]


UNITS = {
    unit.name: unit
    for unit in (
        *(Unit("multiply", x, x) for x in (BF16, F16, F32)),
        *(Unit("add", x, x) for x in (BF16, F16, F32)),
        *(Unit("multiply", x, F32) for x in (BF16, F16)),
    )
}


@dataclass(frozen=True)
class Tally:
    pairs: int = 0
    mismatches: int = 0
    examples: tuple[str, ...] = ()

    def __add__(self, other: "Tally") -> "Tally":
        examples = (self.examples + other.examples)[:_SHOWN]
        return Tally(self.pairs + other.pairs, self.mismatches + other.mismatches, examples)


def build_checker(unit: Unit, verilog: bytes) -> Path:
    macros = {"COPIES": _COPIES, "OPERAND_BITS": unit.operand.bits, "RESULT_BITS": unit.result.bits}
    defines = "".join(f"`define {name} {value}\n" for name, value in (macros | {unit.operation.upper(): 1}).items())
    facts = f"#define OPERATION {', '.join(unit.fields)}\n#define LATENCY {unit.latency}\n"
    files = {"defines.v": defines.encode(), "unit.v": verilog, "unit.h": facts.encode()}
    files |= {name: (_HERE / name).read_bytes() for name in ("copies.v", "check.cpp", "operands.h", "reference.h")}
    return build_program(files, "copies", optimize="-O3")


def check(program: Path, pairs: int, *, jobs: int, report: Callable[[Tally], object]) -> Tally:
    """Compares the first `pairs`, in `jobs` processes. `report` gets the tally so far."""

    def check_share(first: int) -> Tally:
        command = [str(program), str(first), str(min(_SHARE, pairs - first))]
        process = capture(command)
        if process.returncode:
            raise ToolError(f"{' '.join(command)} ended with status {process.returncode}: {process.stderr}")
        *examples, counts = process.stdout.splitlines()
        compared, mismatches = map(int, counts.split())
        return Tally(compared, mismatches, tuple(examples))

    total = Tally()
    with ThreadPoolExecutor(jobs) as pool:
        for tally in pool.map(check_share, range(0, pairs, _SHARE)):
            total += tally
            report(total)
    return total
