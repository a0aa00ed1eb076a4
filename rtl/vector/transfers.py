"""Where each chunk of each tensor lies."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.dtypes import BLOCK, ElementType
from ropewalk.rtl.control.engine import Engine
from ropewalk.rtl.pipeline import held, named
from ropewalk.rtl.systolic.odometer import Odometer
from ropewalk.rtl.systolic.stores import Bank
from ropewalk.rtl.tensor.descriptor import Pattern
from ropewalk.spacetime.flows import Digit
from ropewalk.vector import program
from ropewalk.vector.spec import INPUTS, OUTPUTS, VectorSpec, type_code
from ropewalk.vector.values import AXES

# The digits of a job: its outer axes, the passes over a row, and the chunks of a pass.
PASS, CHUNK = AXES - 1, AXES


def chunk_pattern(spec: VectorSpec, **tags: range) -> Pattern:
    return Pattern(spec.bus, spec.longest_run, (max(spec.chunk, program.LINES),), packet_axes=1, tags=tags)


def chunk_odometer(m: Module, spec: VectorSpec, job: data.View, passes: Value, start: Value) -> Odometer:
    loops = [*(f"axis{n}" for n in range(AXES - 1)), "passes", "row"]
    bounds = [*(job[f"size{n}"] for n in range(AXES - 1)), passes, job[f"size{AXES - 1}"]]
    digits = [Digit(loop, spec.chunk if loop == "row" else 1) for loop in loops]
    most = {loop: (1 << len(bound)) - 1 for loop, bound in zip(loops, bounds, strict=True)}
    m.submodules.odometer = odometer = Odometer(loops, [digits], sums={}, lanes={"row": spec.chunk}, most=most)
    m.d.comb += [odometer.bounds.valid.eq(start), *(odometer.bounds.payload[n].eq(x) for n, x in enumerate(bounds))]
    return odometer


def format_of(job: data.View, tensor: str, formats: Sequence[ElementType]) -> Value:
    """One-hot, or 0 if the job has no such tensor."""
    return Cat(job[f"{tensor}_type"] == type_code(x) for x in formats)


def among(choice: Value, formats: Sequence[ElementType], wanted: Sequence[ElementType]) -> Value:
    return Cat(bit for bit, x in zip(choice, formats, strict=True) if x in wanted).any()


def request_layout(spec: VectorSpec, names: Sequence[str], formats: Sequence[ElementType]) -> data.StructLayout:
    """`first` says which digits are at their first value, and so which has stepped since the tensor's last chunk."""
    fields = {"tensor": range(len(names)), "format": len(formats), "first": CHUNK + 1, "count": range(spec.chunk + 1)}
    return data.StructLayout(fields)


class Transfers(wiring.Component):
    """Turns each request for the next chunk of a tensor into a descriptor, three cycles later."""

    def __init__(self, engine: Engine, spec: VectorSpec, pattern: Pattern, *, reads: bool) -> None:
        names, side = (INPUTS, "input") if reads else (OUTPUTS, "output")
        self.spec, self.names, self.reads = spec, names, reads
        outer = ("address", *(f"stride{n}" for n in range(PASS)))
        self.outer = engine.lookup(f"{side}_step", [f"{name}_{x}" for name in names for x in outer])
        self.stride = engine.lookup(f"{side}_stride", [f"{name}_stride{PASS}" for name in names])
        self.formats = spec.formats if reads else spec.written
        self.request = request_layout(spec, names, self.formats)
        ports = {"i": In(stream.Signature(self.request)), "o": Out(stream.Signature(pattern.descriptor))}
        super().__init__(ports | {"idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, advance = self.spec, self.i.ready
        m.d.comb += advance.eq(self.o.ready | ~self.o.valid)
        asked = data.View(self.request, held(m, self.i.payload.as_value(), advance, 1, "asked"))
        # One-hot: the digit that has stepped, or none at the job's start.
        stepped = Cat(~self.i.payload.first[n] & self.i.payload.first[n + 1 :].all() for n in range(CHUNK + 1))
        level = held(m, stepped, advance, 1, "level")
        valid = [held(m, self.i.valid, advance, 1, "is_asked", reset=True)]
        valid.append(held(m, valid[0], advance, 1, "is_found", reset=True))
        m.d.comb += self.idle.eq(~Cat(*valid, self.o.valid).any())

        tensors, steps = [asked.tensor == n for n in range(len(self.names))], Cat(~level.any(), level[:PASS])
        m.d.comb += [
            self.outer.chosen.eq(Cat(x & y for x in tensors for y in steps)),
            self.stride.chosen.eq(Cat(tensors)),
        ]
        m.d.comb += [self.outer.enable.eq(advance), self.stride.enable.eq(advance)]
        outer, stride = self.outer.value, self.stride.value
        found = data.View(self.request, held(m, asked.as_value(), advance, 1, "found"))
        level = held(m, level, advance, 1, "found_level")

        in_blocks = among(found.format, self.formats, [x for x in self.formats if x.is_packed])
        inner = Mux(
            in_blocks, stride.shift_left(exact_log2(spec.chunk // BLOCK)), stride.shift_left(exact_log2(spec.chunk))
        )
        address = self._stepped(m, found.tensor, level, Mux(level[CHUNK], inner, outer), advance & valid[1])

        described = Signal.like(self.o.payload, name="described", reset_less=True)
        with m.If(advance):
            m.d.sync += [
                self.o.valid.eq(valid[1]),
                described.run.address.eq(address),
                described.axis0.stride.eq(stride),
            ]
            self._cut(m, described, found, stride)
        m.d.comb += self.o.payload.eq(described)
        return m

    def _stepped(self, m: Module, tensor: Value, level: Value, step: Value, moves: Value) -> Value:
        """An axis keeps where its present slice began, once it has stepped. Until then that is an outer axis's."""
        m.submodules.starts = starts = Bank(len(step), AXES * len(self.names), registered=False)
        m.submodules.has_stepped = flags = Bank(AXES, len(self.names), registered=False)
        # Another pass is a step of 0 on the last outer axis, and a job's start one from 0 on the first.
        axis = Cat(level[0] | ~level.any(), level[1], level[2] | level[PASS], level[CHUNK])
        known = named(m, flags.o & Cat(axis[n:].any() for n in range(AXES)), "known")
        source = Cat(known[3] | (known[1] & ~known[2]), known[2:].any())
        address = named(m, (Mux(level.any(), starts.o, 0) + step)[: len(step)], "address")
        m.d.comb += [
            starts.read_address.eq(Cat(source, tensor)),
            starts.write_address.eq(Cat(axis[1] | axis[3], axis[2:].any(), tensor)),
            starts.i.eq(address),
            Cat(flags.read_address, flags.write_address).eq(tensor.replicate(2)),
            flags.i.eq(known | axis),
            Cat(starts.write, flags.write).eq(moves.replicate(2)),
        ]
        return address

    def _cut(self, m: Module, described: data.View, found: data.View, stride: Value) -> None:
        """A run is the whole chunk, unless it has gaps or is of blocks. An input with no stride is read once."""
        run, last, count = described.run, described.axis0.last, found["count"]
        is_small = ~stride[4:].any()
        for chosen, element in zip(found.format, self.formats, strict=True):
            size = element.cell_bytes
            with m.If(chosen):
                m.d.sync += [run.length.eq(size), last.eq((count - 1).shift_right(exact_log2(element.per_cell)))]
                if self.reads:
                    # A block's elements then start a beat.
                    m.d.sync += run.tag.lead.eq(-element.scale_bits // 8 % self.spec.read_bytes // self.spec.read_unit)
                if not element.is_packed:
                    with m.If(is_small & (stride[:4] == size)):
                        m.d.sync += [run.length.eq(count.shift_left(exact_log2(size))), last.eq(0)]
                    with m.If(is_small & (stride[:4] == 0) & self.reads):
                        m.d.sync += last.eq(0)
