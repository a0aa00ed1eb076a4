"""What a RoPE unit is built for, and what one of its jobs asks."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from ropewalk.dtypes import F32, ElementType

Rounding = Literal["bang", "once"]
TABLES = ("sin", "cos")


class Style(IntEnum):
    """Which elements form a pair. The numbers are InfiniCore's `algo`."""

    GPTJ = 0
    NEOX = 1


@dataclass(frozen=True)
class RopeSpec:
    """Fixed at build."""

    dtype: ElementType
    head_dim: int
    lanes: int
    rounding: Rounding = "bang"

    @property
    def working_type(self) -> ElementType:
        """What products and sums are rounded to."""
        return self.dtype if self.rounding == "bang" else F32


@dataclass(frozen=True)
class RopeCommand:
    """Set per job. The fields are those of the command beat, in its order."""

    tokens: int
    heads: int
    head_dim: int
    rotary_dim: int
    rotary_offset: int = 0
    style: Style = Style.NEOX
    inverse: bool = False

    @property
    def pairs(self) -> int:
        return self.tokens * self.heads * self.rotary_dim // 2
