"""The facts of an RTMQ v2 sequencer that hardware and tools both read: sizes, CSRs, opcodes and cycle costs."""

from dataclasses import dataclass
from enum import Enum, IntEnum

WORD_BITS = 32
# Entries of the register file from here up are moved by STK.
WINDOW = 0x20

# Cycles of an instruction with the flag P, and of a jump that is taken.
PAUSE_CYCLES = 7
JUMP_CYCLES = 10
# The least count that a program may give TIM. The core itself goes down to SHORTEST_TIMER.
LEAST_TIMER = 10


@dataclass(frozen=True)
class SequencerSpec:
    """Fixed at build. The three sizes count words, and are powers of two."""

    instructions: int = 4096
    registers: int = 256
    data: int = 1024
    ttl_pins: int = 32
    multiplier: bool = True
    divider: bool = True
    signed: bool = True


class Kind(Enum):
    NUMERIC = "numeric"
    FLAG = "flag"
    SUBFILE = "sub-file"
    READ_ONLY = "read only"


@dataclass(frozen=True)
class Csr:
    name: str
    address: int
    kind: Kind
    # Of a sub-file: name and address.
    members: tuple[tuple[str, int], ...] = ()


_CLOCK = (("NOW", 0), ("BGN", 1), ("END", 2))
CORE_CSRS = (
    Csr("PTR", 0x00, Kind.NUMERIC),
    Csr("LNK", 0x01, Kind.READ_ONLY),
    Csr("RSM", 0x02, Kind.FLAG),
    Csr("EXC", 0x03, Kind.FLAG),
    Csr("EHN", 0x04, Kind.FLAG),
    Csr("STK", 0x05, Kind.NUMERIC),
    Csr("ICF", 0x06, Kind.FLAG),
    Csr("ICA", 0x07, Kind.NUMERIC),
    Csr("ICD", 0x08, Kind.FLAG),
    Csr("DCF", 0x09, Kind.FLAG),
    Csr("DCA", 0x0A, Kind.NUMERIC),
    Csr("DCD", 0x0B, Kind.FLAG),
    Csr("TIM", 0x0F, Kind.NUMERIC),
    Csr("WCL", 0x10, Kind.SUBFILE, _CLOCK),
    Csr("WCH", 0x11, Kind.SUBFILE, _CLOCK),
    Csr("TTL", 0x14, Kind.FLAG),
)
# Other RTMQ nodes have these. They assemble, but nothing answers at their addresses here.
FOREIGN_CSRS = (
    Csr("NEX", 0x0C, Kind.SUBFILE, (("ADR", 0x20), ("BCE", 0x21), ("RTA", 0x22), ("RTD", 0x23))),
    Csr("FRM", 0x0D, Kind.SUBFILE, (("PL1", 0), ("PL0", 1), ("TAG", 2), ("DST", 3))),
    Csr("SCP", 0x0E, Kind.SUBFILE, (("MEM", 0), ("TGM", 1), ("CDM", 2), ("COD", 3))),
    Csr("LED", 0x12, Kind.FLAG),
    Csr("TRM", 0x13, Kind.FLAG),
)
# What an accelerator adds around the core.
SYSTEM_CSRS = (
    Csr("BAR", 0x15, Kind.READ_ONLY),
    Csr("PRD", 0x16, Kind.FLAG),
    Csr("RES", 0x17, Kind.NUMERIC),
    *(Csr(f"CMD{n}", 0x18 + n, Kind.NUMERIC) for n in range(4)),
    *(Csr(f"ARG{n}", 0x1C + n, Kind.READ_ONLY) for n in range(4)),
)
CSRS = {csr.name: csr for csr in (*CORE_CSRS, *FOREIGN_CSRS, *SYSTEM_CSRS)}


class Resume(IntEnum):
    """Bits of RSM."""

    MASTER = 0
    TIMER = 2
    COMMAND_TAKEN = 3
    WAKE = 4
    TRIGGER = 5


class Event(IntEnum):
    """Bits of EXC."""

    HALT = 0
    EARLY_RESUME = 1
    REGISTER_RANGE = 2
    DIVISION_BY_ZERO = 3
    FETCH_RANGE = 4
    DATA_RANGE = 5
    MISALIGNED = 6


class Alu(IntEnum):
    """Bits 23:18 of an instruction that computes on two operands."""

    AND = 0x00
    IAN = 0x01
    BOR = 0x02
    XOR = 0x03
    SGN = 0x06
    ADD = 0x0C
    SUB = 0x0D
    CAD = 0x0E
    CSB = 0x0F
    NEQ = 0x10
    EQU = 0x11
    LST = 0x12
    LSE = 0x13
    SHL = 0x14
    SHR = 0x15
    ROL = 0x16
    SAR = 0x17


class Gap:
    """Idle cycles between a write and the first instruction that may count on it."""

    REGISTER = 1
    CSR = 3
    SUBFILE = 5
    WINDOW_WRITE = 1
    WINDOW_READ = 4
    PRODUCT = 7
    QUOTIENT = 35
    INSTRUCTION_READ = 7
    DATA_READ = 9


class Delay:
    """Cycles in this core, which RTMQ leaves open. A run's cycle 0 is the one in which its first instruction issues."""

    START_TO_ISSUE = 5
    # To the first cycle in which a CSR's value, its strobes and the TTL pins show an instruction.
    ISSUE_TO_STROBE = 4
    # To the cycle in which an instruction takes the value that a CSR shows.
    ISSUE_TO_SAMPLE = 1
    # To the first cycle in which an event is recorded and can call the handler.
    ISSUE_TO_EVENT = 5
    # From a pulse on a resume channel to the instruction after the hold.
    REQUEST_TO_ISSUE = 2
    # From the cycle count of a run to the first cycle with `running` low.
    END_TO_IDLE = 5
    # Of a sequencer on streams: from its `trigger` pin to the request, and through the queue of its trace.
    TRIGGER_TO_REQUEST = 3
    TRACE_QUEUE = 2


# A smaller value in TIM counts as this.
SHORTEST_TIMER = 8
# The low bits of DCF that count a burst's steps.
BURST_BITS = 20


class Effect(IntEnum):
    """What a line of the trace tells of."""

    NONE = 0
    REGISTER = 1
    # GHI: the value's low 20 bits are 0.
    REGISTER_HIGH = 2
    CSR = 3
    JUMP = 4
    EXCEPTION = 5
    END = 6


class Tracing(IntEnum):
    """Which lines a sequencer on streams sends, besides the last."""

    END = 0
    PIN_CHANGES = 1
    EVERY_STEP = 2


# The words of such a line, from the low bits.
TRACE_FIELDS = ("cycle", "address", "effect", "target", "value", "ttl", "events")
