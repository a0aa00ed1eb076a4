"""A new kind of unit, from outside Ropewalk: y = -x, for a strided matrix of int8."""

import numpy as np
from amaranth import Const, Module
from amaranth.lib.wiring import connect, flipped

import ropewalk
from ropewalk.config.section import Section, Whole, key
from ropewalk.design.base import Job, Port
from ropewalk.design.memory import Operand
from ropewalk.design.unit import DecodedJob, Unit
from ropewalk.design.values import convert, require
from ropewalk.dtypes import INT8
from ropewalk.hardware.bus import Place, Traffic
from ropewalk.hardware.registers import Register, RegisterMap, byte_register
from ropewalk.hardware.resources import Resources
from ropewalk.rtl.control.engine import Engine, Span
from ropewalk.rtl.tensor.descriptor import Elements, Pattern, describe
from ropewalk.rtl.tensor.reader import TensorReader
from ropewalk.rtl.tensor.writer import TensorWriter
from ropewalk.spacetime import bus_timing

MOST_ROWS = 4096


class NegateSection(Section):
    """A unit that negates a matrix."""

    columns: Whole = key("the longest row", 64, ge=1, le=1024)


class NegateEngine(Engine):
    """Negates an element a cycle."""

    def __init__(self, bus, registers, columns):
        rows, elements = Pattern(bus, longest=columns, counts=(MOST_ROWS,)), Elements(size=1, lanes=1)
        self.x, self.y = TensorReader(rows, elements), TensorWriter(rows, elements)
        super().__init__(bus, registers, read=rows.run, write=rows.run)
        for name in "xy":
            axes = [(self.job.rows - 1, self.job[f"{name}_stride"]), (self.job.columns - 1, Const(1))]
            self.spans.append(Span(self.job[f"{name}_address"], 1, axes))

    def elaborate(self, platform):
        m = Module()
        m.submodules.x, m.submodules.y = x, y = self.x, self.y
        connect(m, x.reads, flipped(self.reads))
        connect(m, y.writes, flipped(self.writes))
        for port, span in zip((x.tensors, y.tensors), self.spans, strict=True):
            m.d.comb += describe(port.payload, span.address, self.job.columns, span.axes[:1])
            m.d.comb += port.valid.eq(self.start)
        m.d.comb += [y.i.valid.eq(x.o.valid), y.i.payload[0].eq(-x.o.payload.data[0]), x.o.ready.eq(y.i.ready)]
        m.d.comb += self.finished.eq(y.finished)
        return m


class NegateJob(Job):
    def __init__(self, x):
        self.inputs, self.output_shape, self.work = {"x": x}, x.shape, x.size

    def expected(self):
        return -self.inputs["x"]


class Negate(Unit):
    kind, title = "negate", "negation unit"
    input_names, ports = ("x",), (Port("y", "y", INT8, is_output=True),)

    def __init__(self, config):
        super().__init__(config)
        self.columns = config.negate.columns
        rows = Register("rows", "of the matrix", allowed=range(1, MOST_ROWS + 1))
        columns = Register("columns", "of the matrix", allowed=range(1, self.columns + 1))
        places = (byte_register(f"{x}_{y}", "in bytes", self.bus) for x in "xy" for y in ("address", "stride"))
        self.registers = RegisterMap((rows, columns, *places))

    def engine(self):
        return NegateEngine(self.bus, self.registers, self.columns)

    def job(self, tensors):
        require(tensors, self.input_names)
        if tensors["x"].ndim != 2 or not 0 < tensors["x"].shape[1] <= self.columns:
            raise ropewalk.InputError(f"x must be a matrix of 1 to {self.columns} columns")
        return NegateJob(convert("x", tensors["x"], INT8))

    def random_job(self, rng, *, vary=False):
        columns = rng.integers(1, self.columns + 1) if vary else self.columns
        return NegateJob(rng.integers(-128, 128, (3, columns), np.int8))

    def settings(self, job, places):
        settings = dict(zip(("rows", "columns"), job.output_shape, strict=True))
        for name, place in places.items():
            if place.strides[1] != 1 and settings["columns"] > 1:
                raise ropewalk.InputError(f"a row of {name} has gaps; give a contiguous one")
            settings |= {f"{name}_address": place.address, f"{name}_stride": place.strides[0]}
        return settings

    def decode(self, settings):
        matrix = Operand((settings["rows"], settings["columns"]), INT8.storage)
        places = {x: Place(settings[f"{x}_address"], (settings[f"{x}_stride"], 1)) for x in "xy"}
        return DecodedJob(dict.fromkeys("xy", matrix), places)

    def predict(self, job, places, timing):
        """The check of both tensors, two trips to memory, an element a cycle, the last row and the pipeline."""
        rows, columns = job.output_shape
        cycles = bus_timing.opening([(rows - 1, columns - 1)] * 2) + 2 * timing.latency + job.work
        return Traffic(cycles + -(-columns // self.bus.bytes) + 19, job.work, job.work, "compute")

    def cost(self, family="xc7"):
        """Roughly; `synth` counts."""
        return Resources(luts=1500 + 8 * self.bus.width, ffs=1500 + 10 * self.bus.width, dsps=0, brams=0)


ropewalk.register_kind(ropewalk.UnitKind("negate", {"negate": NegateSection}, Negate))

if __name__ == "__main__":
    units = {"first": {"negate": {}}, "second": {"negate": {"columns": 8}}}
    config = {"name": "twice", "units": units, "sequencer": {"instructions": 256}, "bus": {"width": 32}}
    system = ropewalk.build_design(ropewalk.parse_config(config))
    graph = system.graph()
    x, y, z = graph.input("x", "int8", (3, 8)), graph.output("y", "int8", (3, 8)), graph.output("z", "int8", (3, 4))
    graph.add("first", {"x": x, "y": y})
    graph.add("second", {"x": y[:, 2:6], "y": z})
    job = system.assembly_job(graph.assembly())
    result = ropewalk.simulate(system, [job], simulator="icarus")
    assert result.passed and (result.jobs[0].outputs["z"] == job.inputs["x"][:, 2:6]).all()
