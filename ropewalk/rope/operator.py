"""What a RoPE operator is built for, and the registers that describe one of its jobs."""

from dataclasses import dataclass
from functools import cached_property

from ropewalk.base import limits
from ropewalk.hardware.bus import Bus
from ropewalk.hardware.registers import Register, RegisterMap, byte_register
from ropewalk.hardware.status import Status
from ropewalk.rope.unit import RopeSpec, Style

AXES = ("batch", "seq", "head")
# As numpy spells them, in the order of `pos_ids_type`: two bits for the size's logarithm, and one for no sign.
ID_TYPES = ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")


@dataclass(frozen=True)
class OperatorSpec:
    """Fixed at build. `unit.head_dim` is the longest chunk; a job's heads may be longer."""

    unit: RopeSpec
    cores: int
    bus: Bus

    @property
    def element_bytes(self) -> int:
        return self.unit.dtype.bits // 8

    @property
    def chunk_bytes(self) -> int:
        return self.unit.head_dim * self.element_bytes

    @cached_property
    def registers(self) -> RegisterMap:
        def size(name: str, meaning: str, least: int, most: int) -> Register:
            return Register(name, meaning, allowed=range(least, most + 1), refusal=Status.BAD_TENSOR_SHAPE)

        def place(tensor: str, axes: int) -> list[Register]:
            steps = zip(AXES[:axes], ("batch", "token", "head"), strict=False)
            return [
                byte_register(f"{tensor}_address", f"of the first element of {tensor}", self.bus),
                *(
                    byte_register(f"{tensor}_{axis}_stride", f"bytes from one {step} of {tensor} to the next", self.bus)
                    for axis, step in steps
                ),
            ]

        return RegisterMap(
            (
                size("batch", "sequences; 1 for tensors of three axes", 1, limits.BOUND),
                size("seq", "tokens in a sequence", 1, limits.BOUND),
                size("heads", "heads of a token", 1, limits.BOUND),
                size("head_dim", "elements in a head", 2, limits.HEAD_DIM),
                size("rotary_dim", "how many of them rotate; even", 2, limits.HEAD_DIM),
                size("rotary_offset", "the first that rotates", 0, limits.HEAD_DIM - 2),
                size("table_rows", "rows of sin and of cos", 1, limits.POSITIONS),
                Register("style", "0 for GPT-J, 1 for NeoX", allowed=range(len(Style))),
                Register("inverse", "1 negates sin", allowed=range(2)),
                Register(
                    "pos_ids_type",
                    "0 to 3 for int8, int16, int32, int64; 4 to 7 for the same without a sign",
                    allowed=range(len(ID_TYPES)),
                    refusal=Status.BAD_TENSOR_DTYPE,
                ),
                *place("x", 3),
                *place("y", 3),
                *place("pos_ids", 2),
                *place("sin", 0),
                *place("cos", 0),
            )
        )
