"""What the address generators derive from a job's registers. These hold still while it runs."""

from collections.abc import Callable, Sequence
from functools import cache

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import data
from amaranth.utils import exact_log2

from ropewalk.base import limits
from ropewalk.dtypes import BlockType
from ropewalk.hardware.status import Status
from ropewalk.nest.statements import Affine
from ropewalk.rtl.arith.bits import weighted_sum
from ropewalk.rtl.control.engine import Span
from ropewalk.rtl.pipeline import one_of
from ropewalk.rtl.systolic.walk import Walk
from ropewalk.spacetime.flows import Digit
from ropewalk.spacetime.mapping import Mapping
from ropewalk.spacetime.tiles.tiling import Box, TileMemory, Tiling


class Settings:
    """Makes its registers when asked for a value, and drives them all from `module`."""

    def __init__(self, tiling: Tiling, job: data.View) -> None:
        self.tiling, self.job, self.module = tiling, job, Module()
        # For the comment above its Verilog.
        self.module.__doc__ = __doc__
        self._lasts = {
            x: self.derive(f"{x}_last", job[f"{x}_bound"] - 1, limits.BOUND_BITS) for x in tiling.mapping.loops
        }
        shapes = [job.tile_shape == n for n in range(len(tiling.mapping.shapes))]
        # Like `variant`, which counts every shape's boxes, it is one-hot.
        self.shape = self.derive("shape", Cat(shapes)) if shapes else Const(1)
        matches = (
            Cat(*shape, *(job[f"{name}_value"] == x for name, x in zip(tiling.strides, values, strict=True))).all()
            for shape in [[x] for x in shapes] or [[]]
            for values in tiling.variants
        )
        self.variant = self.derive("variant", Cat(matches))
        self._choices = {
            memory.flow.access.tensor: self.derive(f"{memory.flow.name}_choice", self._matches(memory))
            for memory in tiling.checked
            if memory.flow.type.options[1:]
        }
        self.side_stride = cache(self._side_stride)
        self.spans = [self._span(memory) for memory in tiling.checked]

    def derive(self, name: str, value: Value, shape: Shape | int | None = None) -> Signal:
        register = Signal(value.shape() if shape is None else shape, name=name, reset_less=True)
        self.module.d.sync += register.eq(value)
        return register

    def of_box(self, memory: TileMemory, value: Callable[[Box], Value | int]) -> Value:
        """The value for the job's variant."""
        return one_of(self.variant, [value(box) for box in memory.boxes])

    def _matches(self, memory: TileMemory) -> Value:
        code = self.job[f"{memory.flow.access.tensor}_type"]
        return Cat(code == x.code for x in memory.flow.type.options if isinstance(x, BlockType))

    def choice(self, memory: TileMemory) -> Value:
        """The job's type, one-hot."""
        return self._choices.get(memory.flow.access.tensor, Const(1))

    def of_size(self, memory: TileMemory, value: Callable[[int], Value | int]) -> Value:
        """The value for the bytes that a cell has in this job."""
        return one_of(self.choice(memory), [value(x.cell_bytes) for x in memory.flow.type.options])

    def bounds(self, loops: Sequence[str]) -> Value:
        return Cat(self.job[f"{loop}_bound"] for loop in loops)

    def walk(self, m: Module, digits_of: Callable[[Mapping], Sequence[tuple[Digit, bool]]], start: Value) -> Walk:
        """Over the digits of the job's shape of tile."""
        shapes = [digits_of(x) for x in self.tiling.mapping.shaped]
        return Walk(m, shapes, self.bounds, start, shape=self.shape if shapes[1:] else None)

    def address(self, memory: TileMemory) -> Value:
        return self.job[f"{memory.flow.access.tensor}_address"]

    def stride(self, memory: TileMemory, axis: int) -> Value:
        return self.job[f"{memory.flow.access.tensor}_stride{axis}"]

    def distance(self, memory: TileMemory, name: str, terms: Callable[[Box], Sequence[tuple[Value, int]]]) -> Signal:
        """A weighted sum of bytes. Addresses wrap, so a step back is a large step on."""
        total = self.of_box(memory, lambda box: weighted_sum(terms(box)))
        return self.derive(f"{memory.flow.name}_{name}", total, self.tiling.bus.address_bits)

    def _side_stride(self, memory: TileMemory, side: int) -> Signal:
        """The bytes of one step along a side of the box."""
        return self.distance(
            memory, f"pitch{side}", lambda box: [(self.stride(memory, x), k) for x, k in box.dimensions[side].axes]
        )

    def last_index(self, memory: TileMemory, axis: int, index: Callable[[Box], Affine]) -> Value:
        """The greatest that `index` may be: by the tensor's given shape, or else by the bounds."""
        name = f"{memory.flow.name}_last{axis}"
        if memory.padded:
            return self.derive(name, self.job[f"{memory.flow.access.tensor}_size{axis}"] - 1, limits.BOUND_BITS)
        most = max(index(box).reach(dict.fromkeys(self._lasts, limits.BOUND))[-1] for box in memory.boxes)
        return self.derive(name, self.of_box(memory, lambda box: self._end(index(box), 1)), most.bit_length())

    def refusal(self) -> Value:
        """Bounds can take a subscript that counts down below 0."""
        below = [
            self.derive("below_zero", self.variant[n] & (self._end(subscript, -1) < 0))
            for memory in self.tiling.checked
            for n, box in enumerate(memory.boxes)
            for subscript in box.access.subscripts
            if not memory.padded and any(factor < 0 for _, factor in subscript.terms)
        ]
        refusal = Mux(self.variant.any(), Mux(Cat(below).any(), Status.BAD_TENSOR_SHAPE, 0), Status.BAD_PARAM)
        return Mux(Cat(x.any() for x in self._choices.values()).all(), refusal, Status.BAD_TENSOR_DTYPE)

    def _end(self, index: Affine, sign: int) -> Value:
        return weighted_sum(((self._lasts[loop], n) for loop, n in index.terms if n * sign > 0), index.offset)

    def _span(self, memory: TileMemory) -> Span:
        def axis(n: int) -> tuple[Value, Value]:
            return self.last_index(memory, n, lambda box: box.access.subscripts[n]), self.stride(memory, n)

        *axes, (last, stride) = (axis(n) for n in range(len(memory.flow.access.subscripts)))
        axes.append((last.shift_right(exact_log2(memory.flow.type.per_cell)), stride))
        if memory.in_blocks:
            # A block may lie anywhere, so its bytes are one more axis.
            return Span(self.address(memory), 1, [*axes, (self.of_size(memory, lambda size: size - 1), Const(1))])
        return Span(self.address(memory), memory.cell_bytes, axes)
