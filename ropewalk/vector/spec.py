"""What a vector unit is built for, and the registers of its jobs."""

from dataclasses import dataclass
from functools import cached_property

from ropewalk.base import limits
from ropewalk.dtypes import BLOCK, BlockType, ElementType
from ropewalk.dtypes.elements import BF16, F16, F32, FP8_E4M3, FP8_E5M2, Q4_0
from ropewalk.hardware.bus import Bus
from ropewalk.hardware.registers import Register, RegisterMap, byte_register
from ropewalk.hardware.status import Status
from ropewalk.vector import program
from ropewalk.vector.values import AXES

# A beat is an element for each lane. A chunk of a row has this many, which hides the latency of an instruction.
CHUNK_BEATS = 32
# Chunks that the unit holds of each input. A longer row is read again in each pass.
CHUNKS_HELD = 32
# The beats of a row go round this many sums, which hides the latency of an adder.
PARTIAL_SUMS = 8
# The bits of a block's largest magnitude that decide its scale in q8_0.
SCALE_PRECISION = 14

INPUTS = tuple(f"in{n}" for n in range(limits.VECTOR_INPUTS))
OUTPUTS = tuple(f"out{n}" for n in range(limits.VECTOR_OUTPUTS))
_FLOAT_CODES = {F16: 64, BF16: 65, F32: 66, FP8_E4M3: 67, FP8_E5M2: 68}


def type_code(element: ElementType) -> int:
    """What stands for it in a register, in every build. 0 stands for no tensor."""
    if isinstance(element, BlockType):
        return element.code
    return _FLOAT_CODES[element] if element.is_float else (256 if element.signed else 384) + element.bits


@dataclass(frozen=True)
class VectorSpec:
    """`formats` are in the order of their codes."""

    lanes: int
    formats: tuple[ElementType, ...]
    bus: Bus

    @property
    def written(self) -> tuple[ElementType, ...]:
        return tuple(x for x in self.formats if x != Q4_0)

    @property
    def chunk(self) -> int:
        return CHUNK_BEATS * self.lanes

    @property
    def block_beats(self) -> int:
        return BLOCK // self.lanes

    def alignment(self, element: ElementType) -> int:
        """Of a tensor's address and strides. A block's is that of its scale."""
        return element.scale_bits // 8 if element.is_packed else element.cell_bytes

    @property
    def widest(self) -> int:
        """The bytes of an element."""
        return max(x.storage.itemsize for x in self.formats)

    @property
    def read_bytes(self) -> int:
        """What the unit takes in at once: two beats, as a sum has two inputs, or an entry of its program."""
        return max(2 * self.lanes * self.widest, program.ENTRY_BYTES)

    @property
    def read_unit(self) -> int:
        """The bytes that are moved as one on the way in."""
        return min(map(self.alignment, self.formats))

    @property
    def write_unit(self) -> int:
        return min(min(self.alignment(x), self.lanes) if x.is_packed else x.cell_bytes for x in self.written)

    @property
    def longest_run(self) -> int:
        return max(self.chunk * self.widest, program.LINE_BYTES)

    @cached_property
    def registers(self) -> RegisterMap:
        sizes, lines = range(1, limits.VECTOR_SIZE + 1), range(1, program.LINES + 1)
        registers = [
            *(Register(f"size{n}", f"of the job on axis {n}", 1, sizes, Status.BAD_TENSOR_SHAPE) for n in range(AXES)),
            byte_register("body_address", "of the compiled body, a multiple of 8", self.bus),
            Register("body_lines", f"its length, in lines of {program.LINE_BYTES} bytes", allowed=lines),
            Register("body_passes", "its passes over a row", allowed=range(1, 2 * limits.VECTOR_OPERATIONS)),
        ]
        for tensor in (*INPUTS, *OUTPUTS):
            formats = self.formats if tensor in INPUTS else self.written
            codes = (0, *map(type_code, formats))
            meaning = ", ".join(["0 for none", *(f"{type_code(x)} for {x}" for x in formats)])
            registers += [
                Register(f"{tensor}_type", meaning, 1, range(max(codes) + 1), Status.BAD_TENSOR_DTYPE, choices=codes),
                byte_register(f"{tensor}_address", "of its first element", self.bus),
                *(byte_register(f"{tensor}_stride{n}", f"bytes a step on axis {n}", self.bus) for n in range(AXES)),
            ]
        return RegisterMap(tuple(registers))
